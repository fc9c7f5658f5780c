# SPDX-License-Identifier: Apache-2.0
"""The base class of the Tempest tests: sharing, evidence, keeping, and real signals.

Each run is a child process, since Tempest reads its configuration only once.
"""

import contextlib
import json
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from unaddressed_tools.report.raised import Raised

ACCOUNT = "- {username: u, project_name: p, password: x, roles: [member]}"
CONF = """
[auth]
use_dynamic_credentials = false
test_accounts_file = accounts.yaml
[oslo_concurrency]
lock_path = locks
[identity]
uri_v3 = http://keystone.invalid/v3
[service_available]
neutron = true
[compute]
image_ref = image
[validation]
image_ssh_user = tiny
[DEFAULT]
debug = true
log_file = tempest.log
[unaddressed]
keep_on_failure = {keep}
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "it's a folder").mkdir()
    return tmp_path / "it's a folder"


@pytest.fixture
def start(folder):
    with contextlib.ExitStack() as stack:

        def start(*classes, keep=False):
            (folder / "tempest.conf").write_text(CONF.format(keep=keep))
            (folder / "accounts.yaml").write_text(ACCOUNT)
            env = {
                "TEMPEST_CONFIG_DIR": str(folder),
                "XDG_STATE_HOME": str(folder),
                "PYTHONPATH": str(Path(__file__).parents[1]),
            }
            command = [sys.executable, "-Wignore", "-m", "tests.base_child", *classes]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            child = stack.enter_context(subprocess.Popen(command, cwd=folder, env=env, **pipes))
            stack.callback(child.kill)
            return child

        yield start


def finish(child):
    """Its results, and the lines in which it said what it did."""
    out, err = child.communicate(timeout=50)
    events = [line for line in err.splitlines() if line.startswith(("using", "deleted", "went on"))]
    return [json.loads(line) for line in (out or "").splitlines()], events


def locked_accounts(folder):
    return [file for file in folder.glob("locks/*") if re.fullmatch("[0-9a-f]{32}", file.name)]


def test_a_shared_set_is_made_again_after_any_trouble(start):
    results, events = finish(start("Sharing"))
    assert [each["status"] for each in results] == [
        "success",
        "skip",
        "fail",
        "skip",
        "fail",
        "success",
    ]
    assert events == [
        *["using network-1"] * 3,
        "deleted /networks/network-1",
        "deleted /networks/network-2",
        "using network-3",
        "deleted /networks/network-3",
        "using network-4",
        "deleted /networks/network-4",
    ]
    assert "network-3" in results[4]["resources"]


@pytest.mark.parametrize("tests", ["LackingATool", "LosingTraffic"])
def test_a_harmless_error_keeps_a_shared_set_that_is_whole(start, tests):
    results, events = finish(start(tests))
    assert [each["status"] for each in results] == ["fail", "fail", "success"]
    assert events == [
        *["using network-1"] * 2,
        "deleted /networks/network-1",
        "using network-2",
        "deleted /networks/network-2",
    ]


def test_a_failure_lists_its_ids_and_leaves_nothing(start, folder):
    (result,), events = finish(start("Failing"))
    lines = result["resources"].splitlines()
    assert lines[0] == "server   server-1  middle (created by req-boot)"
    assert [line.split()[1] for line in lines[1:-1]] == [
        "network-1",
        "network-2",
        "port-1",
        "port-2",
    ]
    assert lines[3].endswith("unaddressed)")
    assert lines[-1] == "request  req-failed  failed with HTTP 500"
    assert "middle-console" in result and "kept" not in result
    assert events[-1] == "deleted /networks/network-1"
    assert not locked_accounts(folder) and not (folder / "unaddressed-tempest").exists()


def test_an_error_in_explaining_a_failure_does_not_stop_the_class(start):
    (failed, passed), _ = finish(start("Unexplained"))
    assert (failed["status"], passed["status"]) == ("fail", "success")
    assert "wrong" in failed["traceback"] and "a bug in a control" in failed["explaining"]


def test_a_server_is_counted_in_one_record(start):
    results, _ = finish(start("OnlyAServer", "Passing"))
    records = [json.loads(each["unaddressed-record"]) for each in results]
    assert [each["counts"]["servers"] for each in records] == [1, 0]


def test_keep_on_failure(start, folder):
    (failed, only_a_server, passed), events = finish(
        start("Failing", "OnlyAServer", "Passing", keep=True)
    )
    assert events == ["deleted /networks/network-1"] and "kept" not in passed
    assert "one: has no SSH address" in only_a_server["kept"]
    assert not locked_accounts(folder)

    (key,) = folder.glob("unaddressed-tempest/*/*")
    assert (key.stat().st_mode & 0o777, key.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert key.read_text() == (folder / "expected-key").read_text()
    log = (folder / "tempest.log").read_text()
    assert "Waiting up to" in log
    assert key.read_text().splitlines()[1] not in json.dumps(failed) + log

    heading, _, login, _, cleanup, _ = failed["kept"].splitlines()
    assert "in project p" in heading
    words = shlex.split(login)
    assert (words[:4], words[-1]) == (["middle:", "ssh", "-i", str(key)], "tiny@203.0.113.9")
    source = ["--config-file", str(folder / "tempest.conf")]
    wanted = ["unaddressed-tempest", "cleanup", *source, "--run", key.parent.name, "--yes"]
    assert shlex.split(cleanup) == wanted


@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "the runner dies"])
def test_an_interrupt_cleans_up_and_gives_the_account_back(start, folder, how):
    child = start("Waiting", "Passing", keep=True)
    assert "waiting\n" in child.stderr  # reads up to that line
    assert locked_accounts(folder)
    if how == "the runner dies":
        child.stdout.close()
        child.stdout = None
    else:
        child.send_signal(signal.Signals[how])
    results, events = finish(child)
    assert events == ["deleted /networks/network-2", "deleted /networks/network-1"]
    assert child.returncode and not locked_accounts(folder)
    assert "success" not in [each["status"] for each in results]


@pytest.mark.parametrize(
    "name, wanted", [("SignalInRequest", ["deleted /networks/network-1"]), ("SignalInSetUp", [])]
)
def test_an_interrupt_at_a_bad_moment(start, folder, name, wanted):
    child = start(name, "Passing")
    assert finish(child)[1] == wanted
    assert child.returncode == -signal.SIGINT and not locked_accounts(folder)


def test_another_packages_failed_set_up_has_a_type_that_the_report_knows(start):
    out, _ = start("FailingInSetUp").communicate(timeout=50)
    raised = Raised(json.loads(out)["traceback"])
    assert raised.type == "unaddressed_tempest_plugin.causes.Stopped"
