"""A root shell that stays open. Under emulation, a new session and sudo cost more than a probe."""

import contextlib
import re
import secrets
import shlex
from collections.abc import Callable
from typing import Any, Protocol


class GuestError(Exception):
    """A guest's own problem. It says nothing about the cloud's data path."""

    def __init__(self, guest: str, problem: str) -> None:
        super().__init__(f"Problem in the guest {guest}, not on the data path: {problem}")
        self.guest = guest


class ManagementError(GuestError):
    """A guest cannot be reached. That says nothing about the guest, or about the data path."""

    def __init__(self, guest: str, problem: str) -> None:
        Exception.__init__(
            self, f"Problem on the management path to {guest}, not on the data path: {problem}"
        )
        self.guest = guest


class Stream(Protocol):
    """The input and output of `sh`: an SSH channel, or a socket."""

    def sendall(self, data: bytes, /) -> Any: ...
    def recv(self, size: int, /) -> bytes: ...
    def settimeout(self, seconds: float, /) -> Any: ...
    def close(self) -> Any: ...


class Shell:
    def __init__(self, name: str, stream: Stream, on_close: Callable[[], Any] = bool) -> None:
        self.name, self.stream, self.on_close = name, stream, on_close
        self.open = True

    def run(self, script: str, timeout: float = 60, stdin: bytes = b"") -> bytes:
        """The output of a script, which stops at its first failing command."""
        command = f"(set -e; eval {shlex.quote(script)}) 2>&1"
        return self._call(command, script, timeout, stdin)

    def builtins(self, script: str) -> str:
        """A cheaper `run`, for the shell's own commands: it does not fork, and ignores errors."""
        return self._call(f"{{ {script}; }} 2>/dev/null || :", script, 60).decode()

    def peek(self, *paths: str) -> list[str]:
        """Each file's first line, or "" while it has none. One echo makes one SSH packet."""
        each = 'read -r line <$f || line=; all="$all$line|"'
        said = self.builtins(f'all=; for f in {" ".join(paths)}; do {each}; done; echo "$all"')
        return said.split("|")[:-1]

    def _call(self, command: str, script: str, timeout: float, stdin: bytes = b"") -> bytes:
        if not self.open:
            raise GuestError(self.name, "its SSH connection is gone")
        mark = secrets.token_hex(8)
        line = f"{command}; echo {mark} $?\n"
        try:
            self.stream.settimeout(timeout)
            if stdin:  # sent only once the shell has read its line, or the shell would take it
                self._exchange(f"echo {mark} 0; head -c {len(stdin)} | {line}".encode(), mark)
            body, code = self._exchange(stdin or f"{{ {line} }} </dev/null\n".encode(), mark)
        except (OSError, EOFError) as error:
            self.close()
            problem = f"lost its SSH connection ({error!r}) while running: {script[:200]}"
            raise GuestError(self.name, problem) from None
        if code:
            said = body.decode(errors="replace").strip()[-1000:]
            raise GuestError(self.name, f"exit code {code} ({said}) from: {script[:500]}")
        return body

    def _exchange(self, data: bytes, mark: str) -> tuple[bytes, int]:
        end, output = re.compile(rf"{mark} (\d+)\n$".encode()), bytearray()
        self.stream.sendall(data)
        while not (status := end.search(output, max(0, len(output) - 32))):
            if not (chunk := self.stream.recv(65536)):
                raise EOFError(output.decode(errors="replace")[-300:] or "no output")
            output += chunk
        return bytes(output[: status.start()]), int(status[1])

    def close(self) -> None:
        self.open = False
        with contextlib.suppress(OSError, EOFError):
            self.stream.close()
        self.on_close()
