# SPDX-License-Identifier: Apache-2.0
"""The operator's maintenance command: it may hold secrets, and must never be cut short."""

import logging
import os
import re
import signal
import stat
import traceback

import pytest

from unaddressed_tempest_plugin import hook, waiting
from unaddressed_tempest_plugin.causes import ConfigError
from unaddressed_tempest_plugin.settings import maintenance

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")  # the command outlives `run`


@pytest.fixture(autouse=True)
def output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    return lambda: next(tmp_path.glob("unaddressed-tempest/maintenance-*.log"))


def test_it_runs_in_a_shell_with_no_input_and_none_of_tempests_variables(monkeypatch, output):
    monkeypatch.setenv(hook.VARIABLE, "socket")
    monkeypatch.setenv("KUBECONFIG", "mine")
    monkeypatch.setenv("OS_CLOUD", "theirs")
    monkeypatch.setenv("OS_DEFAULT__LOG_DIR", "tempests")
    maintenance.run(f"cat && echo $KUBECONFIG ${hook.VARIABLE} $OS_CLOUD $OS_DEFAULT__LOG_DIR", 30)
    assert output().read_text() == "mine theirs\n"


def test_its_output_goes_only_to_a_private_file(caplog, capfd, output):
    caplog.set_level(logging.DEBUG)
    command = "echo s3cret; echo s3cret >&2; exit 3"
    with pytest.raises(ConfigError, match="exit code 3") as caught:
        maintenance.run(command, 30)
    shown = [*traceback.format_exception(caught.value), caplog.text, *capfd.readouterr()]
    assert "s3cret" not in "".join(shown)
    assert str(output()) in str(caught.value)
    assert output().read_text() == "s3cret\ns3cret\n"
    assert stat.S_IMODE(output().stat().st_mode) == 0o600


@pytest.mark.parametrize("interrupted", [False, True], ids=["timeout", "Ctrl-C"])
def test_it_is_never_killed(capfd, output, interrupted):
    os.mkfifo("go")
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.5 if interrupted else 0)
    try:
        with pytest.raises(KeyboardInterrupt if interrupted else ConfigError) as caught:
            maintenance.run("cat go; echo finished $$", 30 if interrupted else 0)
    finally:
        signal.signal(signal.SIGALRM, before)
    said = capfd.readouterr().err if interrupted else str(caught.value)
    assert str(output()) in said
    os.close(waiting.until("the command to read", _open_go, 10, interval=0.02))
    pid = re.search(r"still runs, as process (\d+)", said)[1]
    assert waiting.until("its end", output().read_text, 10, interval=0.02) == f"finished {pid}\n"


def _open_go():
    try:
        return os.open("go", os.O_WRONLY | os.O_NONBLOCK)
    except OSError:  # it has no reader yet
        return None


def test_it_does_not_start_if_its_output_would_be_lost(tmp_path):
    (tmp_path / "unaddressed-tempest").touch()
    with pytest.raises(ConfigError, match="XDG_STATE_HOME"):
        maintenance.run("touch started", 30)
    assert not (tmp_path / "started").exists()
