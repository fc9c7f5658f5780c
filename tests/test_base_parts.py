# SPDX-License-Identifier: Apache-2.0
"""The helpers of the base class that need no tempest.conf."""

import shlex
import subprocess
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

from unaddressed_tempest_plugin.cloud import kept, marks
from unaddressed_tempest_plugin.cloud.errors import ServerError
from unaddressed_tempest_plugin.guest.jump import JumpHost
from unaddressed_tempest_plugin.guest.ssh import Key
from unaddressed_tempest_plugin.tests import base, recorder
from unaddressed_tools import worker


def build_ends(status, fault=""):
    server = mock.Mock()
    server.wait.return_value = {"status": status, "fault": {"message": fault}}
    base.ServerTest("assertBuildFailsOnPorts").assertBuildFailsOnPorts(server)


@pytest.mark.parametrize(
    "expected",
    [
        "Exceeded maximum number of retries. Last exception: Binding failed for port 3f2a",
        "Exceeded maximum number of retries. Exhausted all hosts available for retrying build",
    ],
)
@pytest.mark.parametrize("other", ["No valid host was found.", "Image 91c0 is unacceptable", ""])
def test_only_the_expected_refusal_of_a_build_passes(expected, other):
    build_ends("ERROR", expected)
    with pytest.raises(ServerError, match="not because of its port"):
        build_ends("ERROR", other)
    with pytest.raises(AssertionError, match="should have been refused"):
        build_ends("ACTIVE")


def test_evidence_that_cannot_be_read_hides_no_failure():
    server = SimpleNamespace(
        name="one", private=False, logged_in=False, console=mock.Mock(side_effect=OSError("down"))
    )
    assert list(recorder.consoles_and_states([server])) == [
        ("one-console", "Could not be read: down")
    ]


def cloud_with_a_server(jump=None):
    image = SimpleNamespace(user="tiny")
    server = SimpleNamespace(name="one", id="1", address="2001:db8::9", image=image, gateway=None)
    return mock.Mock(
        servers=[server], management=mock.Mock(key=Key("ecdsa")), settings=mock.Mock(jump_host=jump)
    )


def test_the_ssh_line_through_a_jump_host(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    jump = JumpHost("192.0.2.1", "me", 2222, Path("/my keys/it's $HOME"))
    (line,) = kept.logins(cloud_with_a_server(jump))
    show_words = 'ssh() { printf "%s\\n" "$@"; }; '

    def words(command):
        return subprocess.check_output(["sh", "-c", show_words + command], text=True).splitlines()

    *_, proxy, target = words(line.removeprefix("one: "))
    assert target == "tiny@2001:db8::9"
    wanted = ["-i", "/my keys/it's $HOME", "-p", "2222", "-l", "me", "192.0.2.1", "-W", "[%h]:%p"]
    assert words(proxy.removeprefix("ProxyCommand=")) == wanted


def test_a_key_that_cannot_be_saved_gives_the_fix(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    (line,) = kept.logins(cloud_with_a_server())
    assert "Set XDG_STATE_HOME" in line


def test_the_cleanup_line_names_the_cloud_in_place_of_a_temporary_file(monkeypatch, under_run):
    monkeypatch.setenv(worker.CLEANUP_FLAGS, "--os-cloud 'my cloud'")
    words = shlex.split(kept.cleanup_command("/tmp/gone.conf"))
    assert words[2:] == ["--os-cloud", "my cloud", "--run", marks.this_run(), "--yes"]
