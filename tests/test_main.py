# SPDX-License-Identifier: Apache-2.0
"""The command line as a whole."""

import shlex
import subprocess
import sys

import pytest

from unaddressed_tempest_plugin.cloud import kept, marks
from unaddressed_tools import credentials
from unaddressed_tools.cleanup import command as cleanup
from unaddressed_tools.main import main


@pytest.mark.parametrize("command", ["run", "check", "report", "cleanup"])
def test_help_gives_the_exit_codes(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert "Exit code: 0" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("run --workers 0", "--workers: '0' is not a whole number"),
        ("run --image ''", "--image: it is empty"),
        ("run --set debug", "like validation.ping_timeout=60"),
        ("run --os-cloud a --config-file b", "not allowed with"),
        ("run -- --list-tests", "unrecognized arguments: --list-tests"),
        ("cleanup --run 12", "no run's id"),
    ],
)
def test_a_bad_flag_gives_2(line, said, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(shlex.split(line))
    assert said in capsys.readouterr().err


def test_help_loads_neither_tempest_nor_the_sdk():
    command = [sys.executable, "-X", "importtime", "-m", "unaddressed_tools", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert loaded & {"argparse", "tempest", "openstack"} == {"argparse"}


def test_the_command_that_a_kept_failure_prints_is_accepted(monkeypatch):
    monkeypatch.setattr(credentials, "connections", lambda cloud, path, region, cacert: str(path))
    monkeypatch.setattr(cleanup, "run", lambda *given: given)
    printed = shlex.split(kept.cleanup_command("/my lab/tempest.conf"))
    assert main(printed[1:]) == ("/my lab/tempest.conf", True, marks.this_run())
