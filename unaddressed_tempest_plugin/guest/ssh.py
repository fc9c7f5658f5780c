# SPDX-License-Identifier: Apache-2.0
"""Keys, and waiting until a guest gives a root shell over SSH."""

import contextlib
import functools
import logging
import os
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path

import paramiko

from unaddressed_tempest_plugin.guest.connection import (
    ERRORS,
    Connection,
    KeyRefused,
    NoForwarding,
    NoRootShell,
)
from unaddressed_tempest_plugin.guest.jump import Gateway, JumpHost, JumpHostError
from unaddressed_tempest_plugin.guest.shell import GuestError, ManagementError, Shell

LOG = logging.getLogger(__name__)
ATTEMPT_TIMEOUT = 60.0  # after this long, a new connection has a better chance than a stalled one
REFUSAL_TIMEOUT = 55.0  # a guest whose SSH server starts before its key is in place needs some time
PAUSE = 0.3  # between attempts
# OpenSSH 9.8 adds 5 s to a source's penalty for each refusal, and drops one that has 15 s to go.
PAUSES_AFTER_REFUSALS = 1, 2, 4, 6
NO_SATA_DRIVER = (
    "\nIts kernel has no driver for SATA, where Nova puts the config drive on a q35 machine. That "
    "is so of Debian 12's genericcloud image: use its generic one, or Debian 13, or give the "
    "image the properties hw_cdrom_bus=scsi and hw_scsi_model=virtio-scsi"
)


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
        connection.within(timeout, lambda: connection.open_jump_host(jump))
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
    console: Callable[[], str] = str,
) -> Shell:
    """A root shell in a guest that may still be booting.

    name: the guest's name, for messages.
    timeout: for all attempts together, in seconds.
    jump: the SSH server to go through, if any.
    cancel: another thread sets it to end the wait at once, with a ManagementError.
    gateway: the guest to go through, after the jump host.
    console: gives the server's console log, which may explain a failure.
    """
    cancel, began = cancel or threading.Event(), time.monotonic()
    deadline = began + timeout
    way = " and ".join(str(hop) for hop in (jump, gateway) if hop)
    target = f"{user} at {address}" + (f" through {way}" if way else "")
    connection, seen, error_type = Connection(jump, gateway), "", GuestError
    refusals: list[float] = []  # when each came, since the last failure of another kind
    try:
        while not cancel.is_set():
            if connection.closed:
                connection = Connection(jump, gateway)
            seconds = max(1, min(deadline - time.monotonic(), ATTEMPT_TIMEOUT))
            try:
                log_in = functools.partial(connection.open, address, user, key.private)
                connection.within(seconds, log_in, cancel)
                LOG.info("%s: SSH as %s after %.1f s", name, target, time.monotonic() - began)
                return Shell(name, connection, answers=connection.answers)
            except JumpHostError as error:
                raise Refused(name, str(error)) from None
            except NoForwarding as error:
                raise ManagementError(name, str(error)) from None
            except ERRORS as error:
                if isinstance(error, NoRootShell) and "sudo" in str(error):
                    raise NoSudo(name, f"{user} needs sudo with no password: {error}") from None
                now = time.monotonic()
                # A penalty, and an attempt that the deadline cut short, say less than the last one.
                penalised = refusals and connection.got_no_banner
                if not (penalised or (seen and connection.closed and now >= deadline)):
                    refused = isinstance(error, KeyRefused | NoRootShell)
                    refusals = [*refusals, now] if refused else []
                    error_type = GuestError if isinstance(error, NoRootShell) else TimedOut
                    if seen != connection.explain(error):
                        seen = connection.explain(error)
                        LOG.info("%s: no SSH yet as %s: %s", name, target, seen)
            if refusals and now - refusals[0] >= REFUSAL_TIMEOUT:
                problem = f"no SSH as {target}: for {REFUSAL_TIMEOUT:g} s, {seen}"
                raise Refused(name, problem + why_no_config_drive(console))
            if now >= deadline:
                problem = f"no SSH as {target} within {timeout:g} s: {seen}"
                raise error_type(name, problem + why_no_config_drive(console))
            pauses = [PAUSE, *PAUSES_AFTER_REFUSALS[: len(refusals)]]
            cancel.wait(min(pauses[-1], deadline - now))
        raise ManagementError(name, f"the wait for SSH as {target} was cancelled")
    except BaseException:
        connection.close()
        raise


def why_no_config_drive(kernel_log: Callable[[], str]) -> str:
    """Words to add, if the kernel saw a SATA controller (its PCI class), and no drive on it."""
    with contextlib.suppress(Exception):  # it must not hide the failure
        if "class 0x010601" in (log := kernel_log()) and not re.search(r"\b(ahci|sr0)\b", log):
            return NO_SATA_DRIVER
    return ""
