# SPDX-License-Identifier: Apache-2.0
"""Keeps a command going, to its own exit code, whatever becomes of its output."""

import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def tolerant() -> Iterator[None]:
    """Escapes what the terminal cannot show, and drops what nobody reads, as after `| head`."""
    out: Any = sys.stdout and _Stream(sys.stdout)  # None if the shell closed it
    err: Any = sys.stderr and _Stream(sys.stderr)
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        yield


class _Stream:
    def __init__(self, stream: Any) -> None:
        self._stream = stream
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        """Flushes too: a pipe shows progress at once, and nothing is left to fail at exit."""
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if error.errno not in (errno.EPIPE, errno.EIO):  # EIO: the terminal was closed
                raise
        return len(text)
