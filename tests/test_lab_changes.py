# SPDX-License-Identifier: Apache-2.0
"""--patch and --source, on small made-up projects and with real git. No lab is started."""

import os
import shutil
import subprocess

import pytest

from unaddressed_lab import host, projects
from unaddressed_lab.changes import Changes
from unaddressed_lab.host import LabError
from unaddressed_lab.shape import Shape

CODE = {
    "boat/__init__.py": "",
    "boat/sail.py": "size = 1\n\ncolour = 'grün'\n",
    "boat/oar.py": "pairs = 2\n",
    "boat/tests/test_sail.py": "pass\n",
    "boat/db/migration/versions/one.py": "pass\n",
}
OTHERS = {"setup.py": "", "requirements.txt": "", ".zuul.yaml": "[]\n", "doc/index.rst": "Boat\n"}
BIGGER = {"boat/sail.py": CODE["boat/sail.py"].replace("1", "2")}


def write(folder, files):
    """None deletes a file."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink() if text is None else (folder / name).write_text(text, "utf-8")


def read(folder):
    return {name: (folder / name).read_bytes() for name in projects.files_in(folder)}


class Developer:
    def __init__(self, home):
        self.root, self.checkout = home / "cache/rootfs", home / "my boat"
        self.changes, self.file = Changes(home / "cache/state"), home / "my fix.patch"
        site = self.root / "opt/openstack/lib/python3.13/site-packages"
        for name, files in ("boat", CODE), ("car", {"car/wheel.py": "count = 4\n"}):
            info = {"METADATA": f"Name: {name}\nVersion: 1.0\n", "RECORD": ",,\n".join(files)}
            write(site, files)
            write(site / f"{name}-1.0.dist-info", info)
        write(self.checkout, {**CODE, **OTHERS})
        (self.changes.state / "logs").mkdir(parents=True)
        self.git("init", "--initial-branch=main")
        self.commit({})
        self.git("tag", "stock")

    def git(self, *words):
        me = ["-c", "user.name=Me", "-c", "user.email=me@example.org"]
        return subprocess.check_output(["git", *me, *words], cwd=self.checkout)

    def commit(self, files):
        write(self.checkout, files)
        self.git("add", "--all")
        self.git("commit", "--message=A change\n\n--- with a line that looks like a patch's")

    def patch(self, *commits, how=("diff",)):
        for files in commits:
            self.commit(files)
        self.file.write_bytes(self.git(*how, "stock"))
        self.git("reset", "--hard", "stock")

    def up(self, source=False):
        """Whether it passes or fails, the stock files and the checkout must stay as they were."""
        sources = (str(self.checkout),) if source else ()
        shape = Shape(sources=sources, patches=(str(self.file),) if self.file.exists() else ())
        before = read(self.root), read(self.checkout)
        try:
            return self.changes.make(self.root, shape)
        finally:
            assert (read(self.root), read(self.checkout)) == before

    def code(self):
        found = read(projects.site_packages(self.changes.venv))
        return {name: data.decode() for name, data in found.items() if name.startswith("boat/")}


def uninstall(changes, *_):
    """The first step of Changes._install. The rest needs a whole root file system."""
    shutil.rmtree(projects.site_packages(changes.venv) / "boat")


@pytest.fixture
def me(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setattr(host, "TETHER", [])  # it needs root
    monkeypatch.setattr(host, "require_space", lambda *_: None)
    monkeypatch.setattr(Changes, "_install", uninstall)
    return Developer(tmp_path)


def changed(*commits):
    files = dict(CODE)
    for commit in commits:
        files.update(commit)
    return {name: text for name, text in files.items() if text is not None}


@pytest.mark.parametrize("source", [False, True])
@pytest.mark.parametrize(
    "how",
    ["diff", "diff --no-prefix", "format-patch --stdout", "format-patch --stdout --no-prefix"],
)
def test_several_commits_with_new_deleted_and_renamed_files(me, how, source):
    commits = [
        {**BIGGER, "boat/new mast.py": "height = 1\n", "boat/__init__.py": None},
        {"boat/oar.py": None, "boat/paddle.py": CODE["boat/oar.py"]},
        {"boat/new mast.py": "height = 2\n", "boat/sail.py": "size = 3\n"},
    ]
    me.patch(*commits, how=how.split())
    assert me.up(source) is False
    assert me.code() == changed(*commits)
    assert me.changes.described()[0].endswith("patched by my fix.patch")


def test_only_a_rename_with_no_prefix(me):
    renamed = {"boat/oar.py": None, "boat/paddle.py": CODE["boat/oar.py"]}
    me.patch(renamed, how=["diff", "--no-prefix"])
    me.up()
    assert me.code() == changed(renamed)


SAVED = {
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "BOM": lambda data: b"\xef\xbb\xbf" + data,
    "no last newline": bytes.rstrip,
    "no spaces at the ends of lines": lambda data: data.replace(b" \n", b"\n"),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_patch_as_people_save_it(me, saved):
    me.patch(BIGGER)
    me.file.write_bytes(SAVED[saved](me.file.read_bytes()))
    me.up()
    assert me.code() == changed(BIGGER)


@pytest.mark.parametrize("source", [False, True])
def test_files_that_the_lab_does_not_run_are_no_obstacle(me, source):
    me.patch({**BIGGER, ".zuul.yaml": "[job]\n", "doc/index.rst": "Ship\n", "doc/[new].rst": "A\n"})
    me.up(source)
    assert me.code() == changed(BIGGER)


def test_a_cache_inside_a_git_repository(me, tmp_path):
    me.git("init", str(tmp_path))
    me.patch(BIGGER)
    me.up()
    assert me.code() == changed(BIGGER)


@pytest.mark.parametrize(
    "files, said",
    [
        ({}, "is not what `git diff`"),
        ({"doc/index.rst": "Ship\n"}, "has no code of Nova"),
        ({"boat/tests/test_sail.py": "assert 1\n"}, "only tests"),
        ({**BIGGER, "requirements.txt": "rope\n"}, "changes requirements.txt.*--source"),
    ],
)
def test_a_patch_that_cannot_work_is_refused(me, files, said):
    me.patch(*[files] if files else [])
    with pytest.raises(LabError, match=f"my fix.patch.*{said}"):
        me.up()


def test_a_patch_for_two_projects_is_refused(me):
    me.patch(BIGGER)
    car = "--- a/car/wheel.py\n+++ b/car/wheel.py\n@@ -1 +1 @@\n-count = 4\n+count = 3\n"
    me.file.write_bytes(me.file.read_bytes() + car.encode())
    with pytest.raises(LabError, match="boat and car"):
        me.up()


@pytest.mark.parametrize("source, to", [(False, "boat 1.0"), (True, ".*my boat")])
def test_a_patch_that_does_not_apply(me, source, to):
    me.patch(BIGGER)
    me.file.write_bytes(me.file.read_bytes().replace(b"-size = 1", b"-size = 7"))
    with pytest.raises(LabError, match=f"does not apply to {to}:\n.*boat/sail.py"):
        me.up(source)


def test_a_new_migration_asks_for_new_databases(me):
    me.patch({"boat/db/migration/versions/two.py": "pass\n"})
    assert me.up() is True


def test_a_checkout_with_a_src_folder_and_a_virtual_environment(me):
    (me.checkout / "src").mkdir()
    shutil.move(me.checkout / "boat", me.checkout / "src")
    write(me.checkout / "src", BIGGER)
    write(me.checkout, {"venv/pyvenv.cfg": "", "build/lib/old.py": ""})
    (me.checkout / "broken").symlink_to("nowhere")
    me.up(source=True)
    assert me.code() == changed(BIGGER)
    copied = {path.name for path in (me.changes.trees / "boat").iterdir()}
    assert copied == {"doc", "requirements.txt", "setup.py", "src"}


def test_a_patch_does_not_write_through_a_link_in_the_checkout(me):
    me.patch(BIGGER)
    (me.checkout / "boat/sail.py").rename(me.checkout / "sail.py")
    (me.checkout / "boat/sail.py").symlink_to(me.checkout / "sail.py")
    me.up(source=True)
    assert me.code() == changed(BIGGER)


def test_a_restart_takes_up_edits_and_keeps_the_patch(me):
    me.patch(BIGGER)
    me.up(source=True)
    me.file.unlink()
    assert me.changes.refresh() == []
    write(projects.site_packages(me.changes.venv), {"boat/__pycache__/oar.cpython-313.pyc": ""})
    for edit in {"boat/oar.py": "pairs = 3\n", "boat/keel.py": ""}, {"boat/keel.py": None}:
        write(me.checkout, edit)
        assert me.changes.refresh() == sorted(edit)
    assert me.code() == changed(BIGGER, {"boat/oar.py": "pairs = 3\n"})


@pytest.mark.parametrize("file", ["requirements.txt", "boat/db/migration/versions/two.py"])
def test_a_restart_refuses_what_it_cannot_take_up(me, file):
    me.up(source=True)
    write(me.checkout, {**BIGGER, file: "new\n"})
    with pytest.raises(LabError, match=f"{file} changed.*down"):
        me.changes.refresh()
    assert me.code() == CODE
