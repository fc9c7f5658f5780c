# SPDX-License-Identifier: Apache-2.0
"""The SSH servers through which guests are reached, where they cannot be reached directly."""

import base64
import contextlib
import hashlib
import shlex
import socket
from dataclasses import dataclass
from pathlib import Path

import paramiko
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey

from unaddressed_tempest_plugin import causes

KNOWN_HOSTS = "/etc/ssh/ssh_known_hosts", "~/.ssh/known_hosts"
# What paramiko raises for a damaged key, in a file of its own or on a line of known_hosts.
_DAMAGED = AssertionError, IndexError, ValueError, InvalidHostKey, paramiko.SSHException


@dataclass(frozen=True)
class JumpHost:
    """The user's own SSH server."""

    host: str
    user: str
    port: int = 22
    key_file: Path | None = None  # by default the user's SSH agent and usual key files

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.user}@{host}:{self.port}"


class JumpHostError(causes.Stopped):
    """The jump host cannot be used, and trying again will not help."""

    cause = causes.MANAGEMENT


@dataclass(frozen=True)
class Gateway:
    """A guest through which the others are reached. It takes the same key as they do."""

    name: str
    address: str
    user: str

    def __str__(self) -> str:
        return f"the guest {self.name} at {self.address}"


def log_in(jump: JumpHost, client: paramiko.SSHClient, link: socket.socket) -> paramiko.Transport:
    """Log the client in over this TCP connection. The host's key must be in known_hosts."""
    client.set_missing_host_key_policy(_KnownHosts(jump, client))
    file = str(jump.key_file.expanduser()) if jump.key_file else None
    try:
        client.connect(
            jump.host.lower(),  # as OpenSSH writes it in known_hosts
            jump.port,
            jump.user,
            key_filename=file,
            allow_agent=not file,
            look_for_keys=not file,
            sock=link,
        )
    except paramiko.BadHostKeyException as error:
        raise JumpHostError(
            f"the jump host {jump} has the host key {_fingerprint(error.key)}, but known_hosts "
            f"lists {_fingerprint(error.expected_key)}. If its key really changed, correct "
            "known_hosts"
        ) from None
    except (OSError, *_DAMAGED) as error:
        transport = client.get_transport()
        if not (transport and transport.is_active() and transport.initial_kex_done):
            raise  # the connection broke, so another one may work
        tried = f"the key in {file}" if file else "the keys of the SSH agent and of ~/.ssh"
        why = f" ({error.strerror})" if isinstance(error, OSError) else ""
        raise JumpHostError(
            f"cannot log in to the jump host {jump} with {tried}{why}: check the user, and name a "
            "key file that the host accepts. It must be a private key with no passphrase. For a "
            "key with a passphrase, add it to the SSH agent and name no key file"
        ) from None
    if not (transport := client.get_transport()):
        raise EOFError("the connection is closed")  # by another thread, when its time ran out
    transport.set_keepalive(30)  # firewalls forget a connection that is idle while a server moves
    return transport


def _fingerprint(key: paramiko.PKey) -> str:
    """As OpenSSH prints it. PKey.fingerprint needs paramiko 3.2."""
    digest = hashlib.sha256(key.asbytes()).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")


class _KnownHosts(paramiko.MissingHostKeyPolicy):
    """Gives the client the keys of known_hosts, and refuses any other.

    Line by line, since paramiko's own loader stops at @cert-authority, @revoked or a damaged line.
    """

    def __init__(self, jump: JumpHost, client: paramiko.SSHClient) -> None:
        lines = []
        for file in KNOWN_HOSTS:
            with contextlib.suppress(OSError):  # OpenSSH also goes on without a file
                text = Path(file).expanduser().read_text("utf-8-sig", errors="replace")
                lines += [line.split() for line in text.splitlines()]
        self.jump = jump
        self.revoked = {word for words in lines if words[:1] == ["@revoked"] for word in words[3:4]}
        name = (jump.host if jump.port == 22 else f"[{jump.host}]:{jump.port}").lower()
        for words in filter(self.revoked.isdisjoint, lines):
            with contextlib.suppress(*_DAMAGED):
                if _lists(words[0], name) and (entry := HostKeyEntry.from_line(" ".join(words))):
                    client.get_host_keys().add(name, entry.key.get_name(), entry.key)

    def missing_host_key(
        self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey
    ) -> None:
        if key.get_base64() in self.revoked:
            raise JumpHostError(
                f"known_hosts lists the key of the jump host {self.jump} as revoked"
            )
        line = shlex.quote(f"{hostname} {key.get_name()} {key.get_base64()}")
        raise JumpHostError(
            f"the jump host {self.jump} is not in ~/.ssh/known_hosts. If {_fingerprint(key)} is "
            f"the fingerprint of its key, run: mkdir -p ~/.ssh && echo {line} >> ~/.ssh/known_hosts"
        )


def _lists(names: str, name: str) -> bool:
    if names.startswith("|1|"):
        return paramiko.HostKeys.hash_host(name, names) == names
    return name in names.lower().split(",")
