"""Lint the playbooks and scripts, and run the playbooks here with Zuul's own zuul_return."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import zuul

ROOT = Path(__file__).resolve().parents[2]

# Stands in for `unaddressed-tempest report --html=FILE --json=FILE`.
REPORT = '#!/bin/sh\necho page >"${2#--html=}"\necho data >"${3#--json=}"\n'


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


class Build:
    def __init__(self, folder):
        self.folder = folder
        self.tempest = folder / "stack/tempest"
        self.command = self.tempest / ".tox/tempest/bin/unaddressed-tempest"
        self.logs = folder / "work/logs"
        self.logs.mkdir(parents=True)
        self.returned = folder / "work/results.json"
        self.returned.touch()
        # Never ask this machine's own switch.
        for name in "ovs-vsctl", "ovs-ofctl", "ovs-appctl":
            script(folder / "bin" / name, "#!/bin/sh\necho br-int\n")
        for name in "ovn-nbctl", "ovn-sbctl":
            script(folder / "bin" / name, "#!/bin/sh\nexit 1\n")

    def play(self, playbook, group="tempest"):
        variables = {
            "ansible_become": False,
            "ansible_connection": "local",
            "ansible_python_interpreter": sys.executable,
            "ansible_user_dir": str(self.folder / "home"),
            "devstack_base_dir": str(self.folder / "stack"),
            "zuul": {"executor": {"log_root": str(self.logs)}},
        }
        inventory = self.folder / "inventory.ini"
        inventory.write_text(f"[{group}]\ncontroller\n")
        env = {
            **os.environ,
            "ANSIBLE_ACTION_PLUGINS": str(Path(zuul.__path__[0]) / "ansible/base/action"),
            "ANSIBLE_GATHERING": "explicit",
            "ANSIBLE_HOME": str(self.folder / "ansible"),
            "PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}",
            "ZUUL_JOBDIR": str(self.folder),
        }
        command = ["ansible-playbook", "-i", inventory, "-e", json.dumps(variables)]
        return subprocess.run(
            [*command, ROOT / "playbooks" / playbook],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )


@pytest.fixture
def build(tmp_path):
    return Build(tmp_path / "a build")


@pytest.mark.parametrize("code", [0, 1, 2])
def test_every_report_is_published_and_only_a_pass_succeeds(build, code):
    script(build.command, f"{REPORT}exit {code}\n")
    assert build.play("pre.yaml").returncode == 0
    post = build.play("post.yaml")

    assert (post.returncode == 0) == (code == 0), post.stdout + post.stderr
    assert ("The verdict is not a pass" in post.stdout) == (code != 0)
    artifacts = json.loads(build.returned.read_text())["data"]["zuul"]
    published = {(build.logs / each["url"]).read_text() for each in artifacts["artifacts"]}
    assert published == {"page\n", "data\n"}
    switch = (build.logs / "unaddressed/switch-controller.txt").read_text()
    assert "dump-flows br-int" in switch
    assert "lflow-list\n(exit code 1)" in switch


def test_a_build_with_no_report_fails_whatever_an_earlier_one_left(build):
    for stale in build.tempest / ".stestr/0", build.folder / "home/unaddressed-output/report.html":
        script(stale, "a pass")
    assert build.play("pre.yaml").returncode == 0
    post = build.play("post.yaml")

    assert post.returncode != 0
    assert "There is no report" in post.stdout
    assert not (build.tempest / ".stestr").exists()
    assert not build.returned.read_text()


def test_a_nodeset_with_no_tempest_node_is_refused(build):
    pre = build.play("pre.yaml", group="other")
    assert pre.returncode != 0
    assert "no group named tempest" in pre.stdout


def test_ansible_lint(tmp_path):
    # On a copy, since it leaves files behind.
    shutil.copytree(ROOT / "playbooks", tmp_path / "playbooks")
    (tmp_path / ".ansible-lint").write_text("---\nmock_modules: [zuul_return]\n")
    command = ["ansible-lint", "--offline", "--strict", "--profile=production", "playbooks"]
    subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, check=True)


def test_shellcheck():
    scripts = ["devstack/settings", "devstack/plugin.sh", *ROOT.glob("playbooks/files/*.sh")]
    subprocess.run(["shellcheck", *scripts], cwd=ROOT, check=True)
