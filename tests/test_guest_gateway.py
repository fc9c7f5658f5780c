# SPDX-License-Identifier: Apache-2.0
"""Logging in to a guest through another one, which has the only floating IP."""

import contextlib
import subprocess
from types import SimpleNamespace
from unittest import mock

import pytest

from tests.ssh_servers import HOST, Server
from tests.test_guest_ssh import KEY, bastion, connect, known_hosts  # noqa: F401
from unaddressed_tempest_plugin.cloud import kept
from unaddressed_tempest_plugin.guest import connection, ssh, vm
from unaddressed_tempest_plugin.guest.jump import Gateway
from unaddressed_tempest_plugin.guest.shell import ManagementError

GATEWAY = Gateway("third", "127.0.0.2", "gate")


@pytest.fixture
def guests(monkeypatch):
    """The guest, and its gateway on the same port of another loopback address."""
    with contextlib.closing(Server(KEY)) as guest:
        monkeypatch.setattr(connection, "SSH_PORT", guest.port)
        with contextlib.closing(Server(KEY, at=(GATEWAY.address, guest.port))) as gateway:
            yield guest, gateway


@pytest.mark.parametrize("jumps", [False, True])
def test_a_shell_and_a_new_one(guests, bastion, jumps):  # noqa: F811
    jump = bastion.jump if jumps else None
    guest = vm.Guest(
        "first", lambda: ssh.connect("first", HOST, "tiny", KEY, 30, jump, None, GATEWAY)
    )
    guest.reconnect()
    with contextlib.closing(guest.shell):
        assert guest.run("echo hello") == "hello\n"
    assert [(each.user, len(each.transports)) for each in guests] == [("tiny", 2), ("gate", 2)]
    assert len(bastion.transports) == 2 * jumps


def test_a_gateway_that_forbids_forwarding(guests):
    guests[1].forwards = False
    with pytest.raises(ManagementError, match=r"guest third .* does not allow TCP forwarding"):
        connect(timeout=3600, gateway=GATEWAY)


@pytest.mark.parametrize(
    "down, words",
    [(0, "the guest third at 127.0.0.2 got no TCP answer"), (1, "on the way to the guest third")],
)
def test_the_message_says_which_of_the_two_is_down(guests, down, words):
    guests[down].close()
    with pytest.raises(ssh.TimedOut, match=words):
        connect(timeout=2, gateway=GATEWAY)


@pytest.mark.parametrize("jumps", [False, True])
def test_the_ssh_line_of_a_kept_guest(guests, bastion, jumps, tmp_path, monkeypatch):  # noqa: F811
    """With OpenSSH's client, which is only told the servers' port and the jump host's key."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "a b"))
    (tmp_path / "config").write_text(
        f"Port {guests[0].port}\nUserKnownHostsFile {tmp_path}/.ssh/known_hosts\nBatchMode yes\n"
    )
    (tmp_path / "ssh").write_text(f'#!/bin/sh\nexec /usr/bin/ssh -F {tmp_path}/config "$@"\n')
    (tmp_path / "ssh").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")

    def server(name, address, user, gateway=None):
        image = SimpleNamespace(user=user)
        return SimpleNamespace(name=name, id=name, address=address, image=image, gateway=gateway)

    first = server("first", HOST, "tiny", server("third", GATEWAY.address, "gate"))
    settings = mock.Mock(jump_host=bastion.jump if jumps else None)
    (line,) = kept.logins(
        mock.Mock(servers=[first], management=mock.Mock(key=KEY), settings=settings)
    )
    guests[0].shell = "echo hello; read line"
    command = f"exec {line.removeprefix('first: ')} true"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, shell=True, **pipes) as client:
        assert client.stdout.readline() == b"hello\n"
        client.terminate()
    assert [each.user for each in (*guests, bastion)] == ["tiny", "gate", "me" if jumps else None]
