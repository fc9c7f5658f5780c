"""Keys and SSH connections: the only user of paramiko."""

import socket
from dataclasses import dataclass
from pathlib import Path

import paramiko

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.guest.shell import GuestError, Shell


@dataclass(frozen=True)
class JumpHost:
    """An SSH server through which the guests are reached."""

    host: str
    user: str
    port: int = 22
    key_file: Path | None = None  # by default the user's SSH agent and usual key files


class Key:
    """Made here, so that the private half never crosses the network or reaches a log."""

    def __init__(self, kind: str) -> None:
        self.private: paramiko.PKey = (
            paramiko.RSAKey.generate(2048) if kind == "rsa" else paramiko.ECDSAKey.generate()
        )
        self.public = f"{self.private.get_name()} {self.private.get_base64()}"


def connect(name: str, address: str, user: str, key: Key, timeout: float) -> Shell:
    for _ in waiting.ticks(timeout, 0.3):
        transport = None
        try:
            # A short time-out, since TCP's own retries back off while the guest boots.
            link = socket.create_connection((address, 22), timeout=1)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            transport = paramiko.Transport(link)
            transport.connect(username=user, pkey=key.private)
            channel = transport.open_session(timeout=60)
            channel.set_combine_stderr(True)
            channel.exec_command("sudo -n sh")
            return Shell(name, channel, transport.close)
        except (OSError, EOFError, paramiko.SSHException) as error:
            last = error
            if transport:
                transport.close()
    raise GuestError(name, f"no SSH as {user} at {address} within {timeout:g} s; last: {last!r}")
