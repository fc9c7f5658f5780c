# SPDX-License-Identifier: Apache-2.0
"""Logging in to a guest, directly and through a jump host. No wait lasts for ever."""

import base64
import concurrent.futures
import contextlib
import hashlib
import logging
import socket
import subprocess
import threading
from unittest import mock

import paramiko
import pytest

from tests.ssh_servers import HOST, Server
from unaddressed_tempest_plugin.guest import connection, jump, shell, ssh, vm
from unaddressed_tempest_plugin.guest.shell import GuestError, ManagementError

KEY, JUMP_KEY = ssh.Key("ecdsa"), ssh.Key("ecdsa")


@pytest.fixture
def guest(request, monkeypatch):
    def start(**how):
        server = Server(KEY, **how)
        request.addfinalizer(server.close)
        monkeypatch.setattr(connection, "SSH_PORT", server.port)
        return server

    return start


@pytest.fixture
def no_guest(monkeypatch):
    with socket.socket() as held:  # bound, so that no other program has the port
        held.bind((HOST, 0))
        monkeypatch.setattr(connection, "SSH_PORT", held.getsockname()[1])
        yield


@pytest.fixture
def known_hosts(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    monkeypatch.setattr(jump, "KNOWN_HOSTS", ["~/.ssh/known_hosts"])
    (tmp_path / ".ssh").mkdir()
    return tmp_path / ".ssh/known_hosts"


@pytest.fixture
def bastion(known_hosts, tmp_path):
    with contextlib.closing(Server(JUMP_KEY)) as server:
        JUMP_KEY.save(tmp_path / "key")
        server.jump = jump.JumpHost(HOST, "me", server.port, tmp_path / "key")
        server.line = f"[{HOST}]:{server.port} {public(server.host_key)}"
        known_hosts.write_text(server.line + "\n")
        yield server


def public(key):
    return f"{key.get_name()} {key.get_base64()}"


def connect(timeout=30, key=KEY, **more):
    return contextlib.closing(ssh.connect("first", HOST, "tiny", key, timeout, **more))


@pytest.mark.parametrize(
    "step, words",
    [
        ("banner", "no SSH banner"),
        ("key exchange", "did not finish the key exchange"),
        ("login", "did not answer the login"),
        ("session", "no shell started"),
        ("exec", "no shell started"),
        ("shell", "no shell started"),
    ],
)
def test_a_server_that_stalls(guest, step, words):
    guest(stall=step)
    with pytest.raises(ManagementError, match=f"management path to first.*{words}"):
        connect(timeout=1.5)


def test_no_tcp_answer(no_guest):
    with pytest.raises(ManagementError, match=f"tiny at {HOST} .*no TCP answer"):
        connect(timeout=0)


def test_a_refused_key_points_to_the_image(guest):
    guest()
    with pytest.raises(ManagementError, match=r"refused the key.*tiny is the image's user"):
        connect(timeout=1.5, key=JUMP_KEY)


def test_a_steady_refusal_does_not_wait_for_the_timeout(guest, monkeypatch):
    guest()
    monkeypatch.setattr(ssh, "REFUSAL_TIMEOUT", 1)
    with pytest.raises(ManagementError, match="for 1 s, the SSH server refused the key"):
        connect(timeout=3600, key=JUMP_KEY)


@pytest.mark.parametrize("timeout, error", [(30, ssh.Refused), (3, ssh.TimedOut)])
def test_a_server_that_drops_us_after_a_refusal_has_still_refused(
    guest, monkeypatch, timeout, error
):
    guest().drops_after = 1
    monkeypatch.setattr(ssh, "REFUSAL_TIMEOUT", 2 if error is ssh.Refused else 3600)
    with pytest.raises(error, match=r"refused the key.*tiny is the image's user"):
        connect(timeout, key=JUMP_KEY)


def test_refusals_never_add_up_to_a_penalty_of_openssh(guest):
    """By its defaults, each adds 5 s, and a source that has more than 15 s to go is dropped."""
    server, penalties = guest(), [0]

    class Pauses(threading.Event):
        def wait(self, seconds):
            penalties.append(penalties[-1] + 5)
            penalties.append(max(0, penalties[-1] - seconds))
            if server.refusals == 8:
                server.key = JUMP_KEY  # cloud-init has put it in place at last

    with connect(3600, JUMP_KEY, cancel=Pauses()):
        assert server.refusals == 8
    assert max(penalties) < 15


SATA = "[    0.5] pci 0000:00:1f.2: [8086:2922] type 00 class 0x010601\n"


@pytest.mark.parametrize(
    "console, blamed",
    [
        (SATA, True),
        (SATA + "[    1.2] ahci 0000:00:1f.2: AHCI 0001.0000 32 slots 6 ports\n", False),
        (SATA + "[    1.2] sr 0:0:0:1: Attached scsi CD-ROM sr0\n", False),
        ("[    0.5] pci 0000:00:01.1: [8086:7010] type 00 class 0x010180\n", False),
        (OSError("Nova is down"), False),
    ],
)
def test_a_kernel_that_cannot_see_the_config_drive_is_named(no_guest, console, blamed):
    with pytest.raises(ssh.TimedOut, match="no TCP answer") as caught:
        connect(timeout=0, console=mock.Mock(side_effect=[console]))
    assert ("hw_cdrom_bus=scsi" in str(caught.value)) == blamed


def test_a_user_who_is_sent_away_does_not_wait_for_the_timeout(guest, monkeypatch):
    guest(shell="read line; echo Please login as the user debian")
    monkeypatch.setattr(ssh, "REFUSAL_TIMEOUT", 1)
    with pytest.raises(ssh.Refused, match="login as the user debian"):
        connect(timeout=30)


def test_no_sudo_is_the_images_problem(guest):
    guest(shell="read line; echo sudo: a password is required")
    with pytest.raises(GuestError, match=r"in the guest first.*a password is required"):
        connect(timeout=3600)


def test_cancel_ends_the_wait(guest):
    server, cancel = guest(stall="login"), threading.Event()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        waiting = pool.submit(connect, 3600, cancel=cancel)
        server.reached.wait(30)
        cancel.set()
        with pytest.raises(ManagementError, match="cancelled"):
            waiting.result(30)


def test_output_that_never_ends_is_the_guests_problem(guest):
    guest()
    with connect() as root, pytest.raises(GuestError, match=r"in the guest.*did not end within"):
        root.run("while :; do echo .; sleep 0.02; done", timeout=0.3)


def test_output_has_a_limit(guest, monkeypatch):
    guest()
    monkeypatch.setattr(shell, "MAX_OUTPUT", 10_000)
    with connect() as root, pytest.raises(GuestError, match="more than 10000 bytes"):
        root.run("yes")


def test_input_that_is_never_read(guest):
    guest()
    with connect() as root, pytest.raises(GuestError, match=r"in the guest.*sleep 600"):
        root.run("sleep 600", timeout=0.5, stdin=bytes(20_000_000))


def test_a_path_that_goes_silent_is_the_management_path(guest, monkeypatch):
    guest(stall="keepalive")
    monkeypatch.setattr(connection, "KEEPALIVE_TIMEOUT", 0.2)
    with connect() as root:
        for script in "sleep 600", "true":  # the second finds it closed, and says why
            with pytest.raises(ManagementError, match=r"no answer for 0\.2 s"):
                root.run(script, timeout=0.2)


def test_a_lost_connection_is_the_management_path(guest):
    server = guest()
    with connect() as root, pytest.raises(ManagementError, match="lost its SSH connection"):
        server.transports[0].close()
        root.run("true")


def test_a_job_that_cannot_start(guest, monkeypatch, tmp_path):
    guest(shell=f"TMPDIR={tmp_path} exec sh")
    monkeypatch.setattr(vm, "SPAWN_TIMEOUT", 1)
    with connect() as root:
        first = vm.Guest("first", lambda: root)
        first.run(f"rmdir {first.path('')}")
        with pytest.raises(GuestError, match="did not start"):
            first.spawn("true")
        assert first.run("echo still here") == "still here\n"


def test_commands_are_logged_without_their_data(guest, caplog):
    guest()
    caplog.set_level(logging.DEBUG, shell.__name__)
    with connect() as root:
        assert root.run("cat", stdin=b"secret") == b"secret"
        with pytest.raises(GuestError):
            root.run(f"exit 3 {' ' * 5000} # long")
    first, second = (each.getMessage() for each in caplog.records if each.name == shell.__name__)
    assert first.startswith("first: exit code 0 after ") and first.endswith("6 out: cat")
    assert "exit code 3" in second and len(second) < 600


def test_a_saved_key_is_private(tmp_path):
    file = tmp_path / "key"
    file.write_text("old")
    file.chmod(0o644)
    KEY.save(file)
    assert file.stat().st_mode & 0o777 == 0o600
    assert paramiko.ECDSAKey.from_private_key_file(str(file)) == KEY.private


def test_through_a_jump_host(guest, bastion):
    guest()
    with connect(jump=bastion.jump) as root:
        assert root.run("cat", stdin=bytes(100_000)) == bytes(100_000)
    assert len(bastion.transports) == 1


def test_one_jump_login_serves_every_attempt(no_guest, bastion):
    with pytest.raises(ManagementError, match="the jump host got no TCP answer"):
        connect(timeout=1.5, jump=bastion.jump)
    assert len(bastion.transports) == 1


@pytest.mark.parametrize("step", ["banner", "login", "forward"])
def test_a_jump_host_that_stalls(no_guest, bastion, step):
    bastion.stall = step
    with pytest.raises(ManagementError, match="the jump host"):
        connect(timeout=0, jump=bastion.jump)


def test_a_jump_host_that_does_not_forward(no_guest, bastion):
    bastion.forwards = False
    with pytest.raises(ManagementError, match="AllowTcpForwarding"):
        connect(timeout=3600, jump=bastion.jump)


def test_an_unknown_jump_host_is_refused_with_a_cure_that_works(no_guest, bastion, known_hosts):
    known_hosts.unlink()
    with pytest.raises(ManagementError, match=r"not in ~/\.ssh/known_hosts") as caught:
        connect(timeout=3600, jump=bastion.jump)
    digest = base64.b64encode(hashlib.sha256(bastion.host_key.asbytes()).digest()).decode()
    assert f"SHA256:{digest[:43]} is" in str(caught.value)
    subprocess.run(str(caught.value).split("run: ")[1], shell=True, check=True)
    ssh.check_jump_host(bastion.jump)


def test_a_changed_or_revoked_host_key_is_refused(bastion, known_hosts):
    known_hosts.write_text(f"[{HOST}]:{bastion.port} {KEY.public}")
    with pytest.raises(jump.JumpHostError, match="but known_hosts lists"):
        ssh.check_jump_host(bastion.jump)
    known_hosts.write_text(f"{bastion.line}\n@revoked * {public(bastion.host_key)}")
    with pytest.raises(jump.JumpHostError, match="revoked"):
        ssh.check_jump_host(bastion.jump)


def test_known_hosts_as_people_have_it(bastion, known_hosts):
    hashed = paramiko.HostKeys.hash_host(f"[{HOST}]:{bastion.port}")
    lines = ["# mine", f"@cert-authority *.example.org {KEY.public}", "cut ssh-rsa AAA", ""]
    lines += [f"|1|cut {KEY.public}", f"{hashed}\t{public(bastion.host_key)} a comment"]
    known_hosts.write_text("\r\n".join(lines), "utf-8-sig")
    ssh.check_jump_host(bastion.jump)
    assert bastion.user == "me"


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_each_kind_of_key_that_openssh_makes(bastion, kind):
    file = bastion.jump.key_file
    file.unlink()
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-f", file], check=True)
    line = "host " + " ".join(file.with_suffix(".pub").read_text().split()[:2])
    bastion.key = mock.Mock(private=paramiko.hostkeys.HostKeyEntry.from_line(line).key)
    ssh.check_jump_host(bastion.jump)
    assert (bastion.user, bastion.refusals) == ("me", 0)


def test_the_usual_key_files_are_the_default(bastion, known_hosts):
    default = jump.JumpHost(HOST, "me", bastion.port)
    with pytest.raises(jump.JumpHostError, match="keys of the SSH agent"):
        ssh.check_jump_host(default)
    JUMP_KEY.save(known_hosts.with_name("id_ecdsa"))
    ssh.check_jump_host(default)


@pytest.mark.parametrize(
    "spoil, words",
    [
        (lambda file: file.unlink(), "No such file"),
        (lambda file: file.write_text(KEY.public), "must be a private key"),
        (lambda file: KEY.private.write_private_key_file(file, "word"), "no passphrase"),
        (lambda file: file.write_text(""), "must be a private key"),
        (KEY.save, "cannot log in to the jump host"),
        (ssh.Key("rsa").save, "cannot log in to the jump host"),
    ],
)
def test_a_wrong_key_file(no_guest, bastion, spoil, words):
    spoil(bastion.jump.key_file)
    with pytest.raises(ManagementError, match=words):
        connect(timeout=3600, jump=bastion.jump)
