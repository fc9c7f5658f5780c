# SPDX-License-Identifier: Apache-2.0
"""Lint the playbooks and scripts, and run the playbooks here with Zuul's own zuul_return."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import zuul
from tenant import HOME, ROOT, Tenant
from test_jobs import UPSTREAM

ROLES = [name for kind, name, _ in UPSTREAM if kind == "role"]
# Stands in for `unaddressed-tempest report --html=FILE --json=FILE --junit=FILE ...`.
REPORT = """#!/bin/sh
if [ "$1" = workers ]; then echo "a plan for $2"; exit; fi
echo page >"${2#--html=}"; echo data >"${3#--json=}"; echo tests >"${4#--junit=}"
shift 4; echo "$@" >more-flags
"""
# Stands in for `python3 -m venv FOLDER`, and for the two programs that the pre-run uses there.
PYTHON = """#!/bin/sh
mkdir -p "$3/bin"; ln -sf "$0-pip" "$3/bin/pip"; ln -sf "$0-lab" "$3/bin/python"
"""
PIP = '#!/bin/sh\necho "$@" >"$ZUUL_JOBDIR/pip-flags"\n'
BUILDER = '#!/bin/sh\necho "$3 in $PYTHONPATH from $UNADDRESSED_LAB_MIRROR" >"$6"\n'


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def last_pre_runs():
    return {job.pre_run[-1].path for job in Tenant().jobs(HOME, "main").values()}


class Build:
    def __init__(self, folder):
        self.folder = folder
        self.work = folder / "opt"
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
        script(folder / "bin/python3", PYTHON)
        script(folder / "bin/python3-pip", PIP)
        script(folder / "bin/python3-lab", BUILDER)
        for role in ROLES:
            task = {"raw": f'echo {role} >>"{folder}/roles-run"'}
            script(folder / "roles" / role / "tasks/main.yaml", json.dumps([task]))
        self.zuul = {
            "branch": "master",
            "executor": {"log_root": str(self.logs)},
            "project": {"src_dir": "src"},
            "projects": {HOME: {"short_name": "ours", "checkout": "main", "src_dir": "src"}},
        }
        self.use_job("unaddressed-tempest-ovn")

    def use_job(self, name):
        self.variables = json.loads(json.dumps(Tenant().jobs(HOME, "main")[name].variables))
        # As in DevStack's own job, where only its own playbook defines this variable.
        localrc = self.variables.setdefault("devstack_localrc", {})
        localrc["PUBLIC_BRIDGE_MTU"] = "{{ external_bridge_mtu }}"

    def finish_tempest(self, report_exit_code):
        script(self.tempest / ".stestr/0", "a run")
        script(self.command, f"{REPORT}exit {report_exit_code}\n")
        (self.folder / "home/unaddressed-output").mkdir(parents=True, exist_ok=True)

    def told_zuul(self):
        return json.loads(self.returned.read_text() or '{"data": {"zuul": {}}}')["data"]["zuul"]

    def play(self, playbook, group="tempest", **extra):
        variables = {
            **self.variables,
            "ansible_become": False,
            "ansible_connection": "local",
            "ansible_python_interpreter": sys.executable,
            "ansible_user_dir": str(self.folder / "home"),
            "devstack_base_dir": str(self.folder / "stack"),
            "unaddressed_tempest_user": str(os.getuid()),
            "unaddressed_work_dir": str(self.work),
            "zuul": self.zuul,
            **extra,
        }
        inventory = self.folder / "inventory.json"
        groups = {group: {"hosts": {"controller": {}}}} if group else {}
        inventory.write_text(json.dumps({"all": {"vars": variables, "children": groups}}))
        env = {
            **os.environ,
            "ANSIBLE_ACTION_PLUGINS": str(Path(zuul.__path__[0]) / "ansible/base/action"),
            "ANSIBLE_GATHERING": "explicit",
            "ANSIBLE_HOME": str(self.folder / "ansible"),
            "ANSIBLE_PIPELINING": "true",
            "ANSIBLE_ROLES_PATH": str(self.folder / "roles"),
            "PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}",
            "ZUUL_JOBDIR": str(self.folder),
        }
        command = ["ansible-playbook", "-i", inventory, "--skip-tags=packages"]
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


@pytest.mark.parametrize(
    ("tempest_succeeded", "code", "post_fails"),
    [
        pytest.param(True, 0, False, id="a pass"),
        pytest.param(True, 2, True, id="every test skipped"),
        pytest.param(True, 1, True, id="a failure that Tempest missed"),
        pytest.param(False, 1, False, id="a failed test stays a FAILURE"),
    ],
)
def test_every_report_is_published_and_only_a_pass_succeeds(
    build, tempest_succeeded, code, post_fails
):
    build.finish_tempest(code)
    post = build.play("post.yaml", zuul_success=str(tempest_succeeded))

    assert (post.returncode != 0) == post_fails, post.stdout + post.stderr
    assert ("The verdict is not a pass" in post.stdout) == (code != 0)
    published = {(build.logs / each["url"]).read_text() for each in build.told_zuul()["artifacts"]}
    assert published == {"page\n", "data\n", "tests\n"}
    assert (build.tempest / "more-flags").read_text() == f"{build.tempest}/.stestr/0\n"
    switch = (build.logs / "unaddressed/switch-controller.txt").read_text()
    assert "dump-flows br-int" in switch
    assert "lflow-list\n(exit code 1)" in switch


@pytest.mark.parametrize("last", ["10", "tmpkilled"])
def test_the_report_is_given_the_last_run_by_name(build, last):
    build.finish_tempest(0)
    for time, name in enumerate(["0", "9", last, "times.dbm", "next-stream"]):
        script(build.tempest / ".stestr" / name, "")
        os.utime(build.tempest / ".stestr" / name, (time, time))
    assert build.play("post.yaml", zuul_success="True").returncode == 0
    assert (build.tempest / "more-flags").read_text() == f"{build.tempest}/.stestr/{last}\n"


@pytest.mark.parametrize("code", [0, 1])
def test_added_tests_join_the_jobs_results_and_their_failure_fails_it(build, code):
    build.finish_tempest(0)
    tempest = f'#!/bin/sh\nprintf "%s\\n" "$@" >flags; exit {code}\n'
    script(build.command.with_name("tempest"), tempest)
    regex = r"^ours\..*\[.*\bsmoke\b|a b"
    post = build.play("post.yaml", zuul_success="True", unaddressed_test_regex=regex)

    assert (post.returncode == 0) == (code == 0), post.stdout
    flags = (build.tempest / "flags").read_text().splitlines()
    plan = "unaddressed-workers.json"
    workers = "--concurrency=2", f"--worker-file={plan}"
    assert flags == ["run", "--combine", *workers, f"--regex={regex}"]
    assert (build.tempest / plan).read_text() == "a plan for 2\n"
    assert (build.logs / "unaddressed/report.html").exists()


@pytest.mark.parametrize(("added_tests", "verdict"), [(0, 0), (1, 0), (0, 2)])
def test_a_regression_fails_the_run_playbook_and_not_the_post_run(build, added_tests, verdict):
    """So Zuul's result is FAILURE. It gives the run playbook's success to the post-run."""
    build.finish_tempest(verdict)
    script(build.command.with_name("tempest"), f"#!/bin/sh\necho ran >>runs; exit {added_tests}\n")
    run = build.play("run.yaml", unaddressed_test_regex="ours")
    assert bool(run.returncode) == bool(added_tests or verdict), run.stdout + run.stderr
    assert (build.folder / "roles-run").read_text().split() == [
        "orchestrate-devstack",
        "setup-tempest-run-dir",
        "setup-tempest-data-dir",
        "acl-devstack-files",
        "run-tempest",
    ]

    success = str(not run.returncode)
    post = build.play("post.yaml", zuul_success=success, unaddressed_test_regex="ours")
    assert post.returncode == 0, post.stdout
    assert (build.tempest / "runs").read_text() == "ran\n"
    assert len(build.told_zuul()["artifacts"]) == 3


def test_a_failed_devstack_stays_a_failure(build):
    post = build.play("post.yaml", zuul_success="False", unaddressed_test_regex="ours")
    assert post.returncode == 0, post.stdout
    assert "There is no report" in post.stdout


def test_a_two_node_job_requires_its_claim_and_publishes_captures_but_no_key(build):
    build.use_job("unaddressed-tempest-ovs-multinode")
    assert build.play("pre.yaml").returncode == 0
    build.finish_tempest(1)
    artifacts = build.work / "artifacts"
    (artifacts / "a test").mkdir()
    (artifacts / "a test/first.pcap").write_bytes(b"\xd4\xc3\xb2\xa1\0")
    (artifacts / "a test/login").write_text("-----BEGIN OPENSSH PRIVATE KEY-----\n")
    assert build.play("post.yaml", zuul_success="False").returncode == 0

    assert (build.tempest / "more-flags").read_text().startswith("--require=N7 ")
    assert "unaddressed/captures.tar.gz" in [each["url"] for each in build.told_zuul()["artifacts"]]
    with tarfile.open(build.logs / "unaddressed/captures.tar.gz") as archive:
        assert archive.getnames() == ["./a test/first.pcap"]


def test_a_build_with_no_report_fails_whatever_an_earlier_one_left(build):
    for stale in (
        build.tempest / ".stestr/0",
        build.tempest / "unaddressed-workers.json",
        build.folder / "home/unaddressed-output/report.html",
        build.work / "artifacts/first.pcap",
    ):
        script(stale, "a pass")
    assert build.play("pre.yaml").returncode == 0
    post = build.play("post.yaml", zuul_success="True")

    assert post.returncode != 0
    assert "There is no report" in post.stdout
    assert not list(build.tempest.iterdir())
    assert not build.told_zuul()


@pytest.mark.parametrize("playbook", sorted(last_pre_runs()))
def test_every_job_refuses_a_nodeset_with_no_nodes(build, playbook):
    pre = build.play(Path(playbook).name, group=None)
    assert pre.returncode != 0
    assert "nodeset has no nodes" in pre.stdout
    assert build.told_zuul() == {"retry": False}


def test_a_nodeset_with_no_tempest_node_is_refused(build):
    pre = build.play("pre.yaml", group="other")
    assert pre.returncode != 0
    assert "no group named tempest" in pre.stdout
    assert build.told_zuul() == {"retry": False}


@pytest.mark.parametrize(
    ("job", "devstack", "nova", "wrong"),
    [
        ({"override_checkout": "stable/2026.2"}, "master", "stable/2026.2", "master of devstack"),
        ({"branch": "stable/2026.2"}, "stable/2026.2", "master", "master of nova"),
        ({"branch": "stable/2025.1"}, "unmaintained/2025.1", "stable/2025.1", None),
        ({"branch": "main"}, "stable/2026.2", "master", "master of nova"),
        ({"override_checkout": "unmaintained/zed"}, "unmaintained/zed", "unmaintained/zed", None),
        ({"branch": "stable/1.0"}, "master", "master", None),
        ({"branch": "stable/lts"}, "master", "master", None),
    ],
)
def test_a_job_that_finds_the_wrong_release_fails_at_once(build, job, devstack, nova, wrong):
    build.zuul.update(job)
    for name, checkout in ("devstack", devstack), ("nova", nova), ("tempest", "master"):
        build.zuul["projects"][name] = {"short_name": name, "checkout": checkout}
    pre = build.play("pre.yaml", devstack_localrc={})

    assert (pre.returncode != 0) == bool(wrong), pre.stdout
    if wrong:
        assert f"is for stable/2026.2, but Zuul checked out {wrong}" in pre.stdout
        assert build.told_zuul() == {"retry": False}


def test_a_job_can_accept_any_release(build):
    build.zuul["branch"] = "stable/2026.2"
    build.zuul["projects"]["devstack"] = {"short_name": "devstack", "checkout": "master"}
    assert build.play("pre.yaml", devstack_localrc={}, unaddressed_any_release=True).returncode == 0


def test_the_pre_run_builds_the_image_that_devstack_is_given(build):
    build.variables["devstack_localrc"]["UNADDRESSED_LAB_MIRROR"] = "a mirror"
    pre = build.play("pre.yaml")
    assert pre.returncode == 0, pre.stdout
    built = f"unaddressed_lab in {build.folder}/home/src from a mirror\n"
    assert (build.work / "forwarder.qcow2").read_text() == built
    assert (build.folder / "pip-flags").read_text() == "install Jinja2 psutil uv\n"


def test_a_mirror_that_is_down_fails_the_pre_run_and_lets_zuul_try_again(build):
    script(build.folder / "bin/python3-lab", "#!/bin/sh\necho no mirror; exit 1\n")
    pre = build.play("pre.yaml")
    assert pre.returncode != 0
    assert "no mirror" in pre.stdout
    assert not build.told_zuul()


def test_a_job_that_names_its_own_image_builds_none(build):
    build.variables["devstack_localrc"]["UNADDRESSED_IMAGE_URL"] = "file:///mine.qcow2"
    assert build.play("pre.yaml").returncode == 0
    assert not (build.work / "forwarder.qcow2").exists()


@pytest.mark.parametrize("code", [0, 1])
def test_the_unit_job_runs_tox_and_then_the_tests_that_need_root(build, code):
    build.use_job("unaddressed-tox-unit")
    source = build.folder / "home/src"
    script(source / ".tox/unit/bin/pytest", f'#!/bin/sh\necho "$@" >flags; exit {code}\n')
    unit = build.play("unit.yaml")
    assert (unit.returncode == 0) == (code == 0), unit.stdout
    assert (build.folder / "roles-run").read_text() == "tox\n"
    assert (source / "flags").read_text() == "-m root\n"


def test_ansible_lint(tmp_path):
    # On a copy, since it leaves files behind.
    shutil.copytree(ROOT / "playbooks", tmp_path / "playbooks")
    settings = {"mock_modules": ["zuul_return"], "mock_roles": ROLES}
    (tmp_path / ".ansible-lint").write_text(json.dumps(settings))
    command = ["ansible-lint", "--offline", "--strict", "--profile=production", "playbooks"]
    subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, check=True)


def test_shellcheck():
    scripts = [*(ROOT / "devstack").glob("[hps]*"), *ROOT.glob("playbooks/files/*.sh")]
    subprocess.run(["shellcheck", *scripts], cwd=ROOT, check=True)
