"""Keys, and waiting until a guest gives a root shell over SSH."""

import functools
import logging
import os
import threading
import time
from pathlib import Path

import paramiko

from unaddressed_tempest_plugin.guest.connection import ERRORS, Connection, NoRootShell
from unaddressed_tempest_plugin.guest.jump import Gateway, GatewayError, JumpHost, JumpHostError
from unaddressed_tempest_plugin.guest.shell import GuestError, ManagementError, Shell

LOG = logging.getLogger(__name__)
ATTEMPT_TIMEOUT = 60.0  # after this long, a new connection has a better chance than a stalled one
REFUSAL_TIMEOUT = 55.0  # a guest whose SSH server starts before its key is in place needs some time


class Refused(ManagementError):
    """The guest steadily refuses the login, or the jump host cannot be used."""


class NoSudo(GuestError):
    """The login works, but gives no root shell."""


class TimedOut(ManagementError):
    """No login worked in the time allowed."""


class Key:
    """Made here, so that the private half never crosses the network or reaches a log."""

    def __init__(self, kind: str) -> None:
        self.private: paramiko.PKey = (
            paramiko.RSAKey.generate(2048) if kind == "rsa" else paramiko.ECDSAKey.generate()
        )
        self.public = f"{self.private.get_name()} {self.private.get_base64()}"

    def save(self, path: str | Path) -> None:
        """Write the private half, for `ssh -i`, to a file that only its owner can read."""
        Path(path).unlink(missing_ok=True)  # an old file would keep its mode, or be a link
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            self.private.write_private_key(file)


def check_jump_host(jump: JumpHost, timeout: float = 20) -> None:
    """Log in to the jump host once, or raise JumpHostError with the reason."""
    connection = Connection(jump)
    try:
        connection.within(timeout, connection.open_jump_host)
    except ERRORS as error:
        raise JumpHostError(connection.explain(error)) from None
    finally:
        connection.close()


def connect(
    name: str,
    address: str,
    user: str,
    key: Key,
    timeout: float,
    jump: JumpHost | None = None,
    cancel: threading.Event | None = None,
    gateway: Gateway | None = None,
) -> Shell:
    """A root shell in a guest that may still be booting.

    name: the guest's name, for messages.
    timeout: for all attempts together, in seconds.
    jump: the SSH server to go through, if any.
    cancel: another thread sets it to end the wait at once, with a ManagementError.
    gateway: the guest to go through, after the jump host.
    """
    cancel, began = cancel or threading.Event(), time.monotonic()
    deadline = began + timeout
    way = " and ".join(str(hop) for hop in (jump, gateway) if hop)
    target = f"{user} at {address}" + (f" through {way}" if way else "")
    connection, seen, blamed = Connection(jump, gateway), "", GuestError
    not_refused = began
    try:
        while not cancel.is_set():
            if connection.closed:
                connection = Connection(jump, gateway)
            seconds = max(1, min(deadline - time.monotonic(), ATTEMPT_TIMEOUT))
            try:
                log_in = functools.partial(connection.open, address, user, key.private)
                connection.within(seconds, log_in, cancel)
            except JumpHostError as error:
                raise Refused(name, str(error)) from None
            except GatewayError as error:
                raise ManagementError(name, str(error)) from None
            except ERRORS as error:
                if isinstance(error, NoRootShell) and "sudo" in str(error):
                    raise NoSudo(name, f"{user} needs sudo with no password: {error}") from None
                # An attempt that the deadline cut short says less than the one before it.
                cut_short = connection.closed and time.monotonic() >= deadline
                if not (seen and cut_short) and seen != connection.explain(error):
                    seen = connection.explain(error)
                    blamed = GuestError if isinstance(error, NoRootShell) else TimedOut
                    LOG.info("%s: no SSH yet as %s: %s", name, target, seen)
            else:
                LOG.info("%s: SSH as %s after %.1f s", name, target, time.monotonic() - began)
                return Shell(name, connection, answers=connection.answers)
            if not connection.refused:
                not_refused = time.monotonic()
            elif time.monotonic() - not_refused >= REFUSAL_TIMEOUT:
                raise Refused(name, f"no SSH as {target}: for {REFUSAL_TIMEOUT:g} s, {seen}")
            if time.monotonic() >= deadline:
                raise blamed(name, f"no SSH as {target} within {timeout:g} s: {seen}")
            cancel.wait(0.3)
        raise ManagementError(name, f"the wait for SSH as {target} was cancelled")
    except BaseException:
        connection.close()
        raise
