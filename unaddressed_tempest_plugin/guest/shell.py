# SPDX-License-Identifier: Apache-2.0
"""A root shell that stays open. Under emulation, a new session and sudo cost more than a probe."""

import contextlib
import logging
import re
import secrets
import shlex
import time
from collections.abc import Callable
from typing import Any, Protocol

from unaddressed_tempest_plugin import causes

LOG = logging.getLogger(__name__)
MAX_OUTPUT = 256 * 2**20  # bytes from one command


class GuestError(causes.Stopped):
    """A guest's own problem. It says nothing about the cloud's data path."""

    cause = causes.GUEST
    _where = "in the guest"

    def __init__(self, guest: str, problem: str) -> None:
        super().__init__(f"Problem {self._where} {guest}, not on the data path: {problem}")
        self.guest = guest


class ManagementError(GuestError):
    """A guest cannot be reached. That says nothing about the guest, or about the data path."""

    cause = causes.MANAGEMENT
    _where = "on the management path to"


class Stream(Protocol):
    """The input and output of `sh`: an SSH channel, or a socket."""

    def sendall(self, data: bytes, /) -> Any: ...
    def recv(self, size: int, /) -> bytes: ...
    def settimeout(self, seconds: float, /) -> Any: ...
    def close(self) -> Any: ...


class Shell:
    """Runs one command at a time, each with a deadline.

    name: the guest's name, for messages.
    answers: says whether the guest can still be reached. When a command takes too long, this tells
        a command that hangs from a management path that is dead.
    """

    def __init__(
        self, name: str, stream: Stream, answers: Callable[[], bool] = lambda: True
    ) -> None:
        self.name, self.stream, self._answers = name, stream, answers
        self.open = True
        self._why_closed: GuestError = ManagementError(name, "its SSH connection is closed")

    def run(self, script: str, timeout: float = 60, stdin: bytes = b"") -> bytes:
        """The output of a script, which stops at its first failing command.

        The script is logged, and `stdin` and the output are not: pass secrets and data by `stdin`.
        """
        command = f"(set -e; eval {shlex.quote(script)}) 2>&1"
        return self._call(command, script, timeout, stdin)

    def builtins(self, script: str) -> str:
        """A cheaper `run`, for the shell's own commands: it does not fork, and ignores errors."""
        command = f"{{ {script}; }} 2>/dev/null || :"
        return self._call(command, script, 60).decode(errors="replace")

    def peek(self, *paths: str) -> list[str]:
        """Each file's first line, or "" while it has none. One echo makes one SSH packet."""
        each = 'read -r line <$f || line=; all="$all$line|"'
        said = self.builtins(f'all=; for f in {" ".join(paths)}; do {each}; done; echo "$all"')
        return said.split("|")[:-1]

    def close(self) -> None:
        self.open = False
        with contextlib.suppress(OSError, EOFError):
            self.stream.close()

    def _call(self, command: str, script: str, timeout: float, stdin: bytes = b"") -> bytes:
        if not self.open:
            raise self._why_closed
        mark, began, summary = secrets.token_hex(8), time.monotonic(), _one_line(script)
        line, deadline = f"{command}; echo {mark} $?\n", began + timeout
        try:
            if stdin:  # sent only once the shell has read its line, or the shell would take it
                reader = f"echo {mark} 0; head -c {len(stdin)} | {line}"
                self._exchange(reader.encode(), mark, deadline)
                body, code = self._exchange(stdin, mark, deadline)
            else:
                body, code = self._exchange(f"{{ {line} }} </dev/null\n".encode(), mark, deadline)
        except (OSError, EOFError, OverflowError) as error:
            self._why_closed = self._explain(error, summary, timeout)
            LOG.info("%s: after %.3f s: %s", self.name, time.monotonic() - began, self._why_closed)
            self.close()
            raise self._why_closed from None
        took, sizes = time.monotonic() - began, f"{len(stdin)} bytes in, {len(body)} out"
        LOG.info("%s: exit code %d after %.3f s, %s: %s", self.name, code, took, sizes, summary)
        if code:
            said = body[-1000:].decode(errors="replace").strip()
            raise GuestError(self.name, f"exit code {code} ({said}) from: {summary}")
        return body

    def _explain(self, error: Exception, script: str, timeout: float) -> GuestError:
        if isinstance(error, OverflowError):
            return GuestError(self.name, f"more than {MAX_OUTPUT} bytes of output from: {script}")
        if not isinstance(error, TimeoutError):
            seen = str(error) or type(error).__name__
        elif self._answers():
            return GuestError(self.name, f"a command did not end within {timeout:g} s: {script}")
        else:
            seen = f"no answer for {timeout:g} s"
        return ManagementError(self.name, f"lost its SSH connection ({seen}) during: {script}")

    def _exchange(self, data: bytes, mark: str, deadline: float) -> tuple[bytes, int]:
        """Send the data, and read until the mark. Gives the output and the exit code."""
        end, output = re.compile(rf"{mark} (\d+)\n$".encode()), bytearray()
        self._limit_to(deadline)
        self.stream.sendall(data)
        while not (status := end.search(output, max(0, len(output) - 32))):
            self._limit_to(deadline)
            if not (chunk := self.stream.recv(65536)):
                raise EOFError(output[-300:].decode(errors="replace").strip() or "it was closed")
            output += chunk
            if len(output) > MAX_OUTPUT:
                raise OverflowError
        return bytes(output[: status.start()]), int(status[1])

    def _limit_to(self, deadline: float) -> None:
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self.stream.settimeout(left)


def _one_line(script: str) -> str:
    line = "; ".join(part.strip() for part in script.splitlines() if part.strip())
    return line if len(line) <= 500 else f"{line[:500]}..."
