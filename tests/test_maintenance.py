"""The operator's maintenance command: it may hold secrets, and must not outlive its test."""

import contextlib
import logging
import os
import signal
import subprocess
import traceback

import pytest

from unaddressed_tempest_plugin.settings import maintenance
from unaddressed_tempest_plugin.settings.configured import ConfigError


def test_it_runs_in_a_shell_with_no_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    maintenance.run("cat && echo done >file", 30)
    assert (tmp_path / "file").read_text() == "done\n"


@pytest.mark.parametrize(
    "end, timeout, said", [("exit 3", 30, "exit code 3"), ("sleep 99", 0, "maintenance_timeout")]
)
def test_a_failure_shows_neither_command_nor_output(caplog, capfd, end, timeout, said):
    caplog.set_level(logging.DEBUG)
    command = f"echo s3cret; echo s3cret >&2; {end}"
    with pytest.raises(ConfigError, match=said) as caught:
        maintenance.run(command, timeout)
    shown = [*traceback.format_exception(caught.value), caplog.text, *capfd.readouterr()]
    assert "s3cret" not in "".join(shown)


@pytest.mark.parametrize(
    "event, raised",
    [(subprocess.TimeoutExpired("", 1), ConfigError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_its_children_end_with_it(tmp_path, monkeypatch, event, raised):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("pipe")
    real_wait, seen = subprocess.Popen.wait, {}

    def wait(process, timeout):
        monkeypatch.setattr(subprocess.Popen, "wait", real_wait)
        seen.update(process=process, pipe=stack.enter_context(open("pipe")))  # noqa: SIM115
        raise event

    monkeypatch.setattr(subprocess.Popen, "wait", wait)
    with contextlib.ExitStack() as stack:
        with pytest.raises(raised):
            maintenance.run("(sleep 20; echo survived) >pipe & wait", 30)
        assert seen["pipe"].read() == ""
    assert seen["process"].wait() == -signal.SIGKILL
