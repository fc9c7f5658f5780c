"""The SSH server through which guests are reached, where they cannot be reached directly."""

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


@dataclass(frozen=True)
class JumpHost:
    """An SSH server through which the guests are reached."""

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


class GatewayError(causes.Stopped):
    """The gateway forwards nothing, and trying again will not help."""

    cause = causes.MANAGEMENT


def log_in(jump: JumpHost, client: paramiko.SSHClient, link: socket.socket) -> paramiko.Transport:
    """Log the client in over this TCP connection. The host's key must be in known_hosts."""
    host = jump.host.lower()  # as OpenSSH writes it in known_hosts
    listed_as = host if jump.port == 22 else f"[{host}]:{jump.port}"
    revoked = _load_known_hosts(client.get_host_keys(), listed_as)
    client.set_missing_host_key_policy(_RefuseUnknownKey(jump, revoked))
    key = _read_key(jump.key_file) if jump.key_file else None
    try:
        client.connect(
            host,
            jump.port,
            jump.user,
            pkey=key,
            allow_agent=not key,
            look_for_keys=not key,
            sock=link,
        )
    except paramiko.BadHostKeyException as error:
        raise JumpHostError(
            f"the jump host {jump} has the host key {_fingerprint(error.key)}, but known_hosts "
            f"lists {_fingerprint(error.expected_key)}. If its key really changed, correct "
            "known_hosts"
        ) from None
    except paramiko.SSHException as error:
        transport = client.get_transport()
        if not (transport and transport.is_active() and transport.initial_kex_done):
            raise  # the connection broke, so another one may work
        tried = f"the key in {jump.key_file}" if key else "the keys of the SSH agent and of ~/.ssh"
        raise JumpHostError(
            f"cannot log in to the jump host {jump} with {tried} ({error}): "
            "check the user, and name a key file that the host accepts"
        ) from None
    transport = client.get_transport()
    assert transport
    transport.set_keepalive(30)  # firewalls forget a connection that is idle while a server moves
    return transport


def _read_key(file: Path) -> paramiko.PKey:
    """With its certificate, if it has one. PKey.from_path does this, but needs paramiko 3.2."""
    problem: str | None = (
        "it must be a private key with no passphrase. "
        "For a key with a passphrase, add it to the SSH agent and name no key file"
    )
    path = file.expanduser()
    for kind in paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey:
        try:
            key = kind.from_private_key_file(str(path))
            if Path(certificate := f"{path}-cert.pub").exists():
                key.load_certificate(certificate)
            return key
        except OSError as error:
            problem = error.strerror
        except (IndexError, TypeError, ValueError, paramiko.SSHException):
            continue  # another kind of key, or no key
    raise JumpHostError(f"cannot use {file} as the key for the jump host: {problem}")


def _fingerprint(key: paramiko.PKey) -> str:
    """As OpenSSH prints it. PKey.fingerprint needs paramiko 3.2."""
    digest = hashlib.sha256(key.asbytes()).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")


def _load_known_hosts(known: paramiko.HostKeys, name: str) -> set[str]:
    """Add the keys listed for this name, and return the revoked keys, in base64.

    Line by line, since paramiko's own loader stops at a line such as @cert-authority.
    """
    lines = []
    for file in KNOWN_HOSTS:
        with contextlib.suppress(OSError):  # OpenSSH also goes on without a file
            text = Path(file).expanduser().read_text("utf-8-sig", errors="replace")
            lines += [line.split() for line in text.splitlines()]
    revoked = {words[3] for words in lines if len(words) > 3 and words[0] == "@revoked"}
    for words in lines:
        # What paramiko raises for a damaged line, which OpenSSH skips too.
        with contextlib.suppress(AssertionError, ValueError, InvalidHostKey, paramiko.SSHException):
            if len(words) < 3 or words[2] in revoked or not _lists(words[0], name):
                continue
            if entry := HostKeyEntry.from_line(" ".join(words)):
                known.add(name, entry.key.get_name(), entry.key)
    return revoked


def _lists(names: str, name: str) -> bool:
    if names.startswith("|1|"):
        return paramiko.HostKeys.hash_host(name, names) == names
    return name in names.lower().split(",")


class _RefuseUnknownKey(paramiko.MissingHostKeyPolicy):
    def __init__(self, jump: JumpHost, revoked: set[str]) -> None:
        self.jump, self.revoked = jump, revoked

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
