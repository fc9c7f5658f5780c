"""Tells `unaddressed-tempest run` what this worker is doing, such as "booting" or "deleting".

The subunit stream cannot carry it, since a test's attachments are sent only when it ends. So each
worker appends lines to the file that the variable names. Under plain Tempest, nothing happens.
"""

import contextlib
import json
import os
from typing import IO, NamedTuple

VARIABLE = "UNADDRESSED_PHASES"


class Phase(NamedTuple):
    worker: int
    test: str  # empty until the worker has begun one
    name: str  # empty as a test begins


_last = Phase(0, "", "")


def begin(test_id: str) -> None:
    """The phases that follow are this test's."""
    _tell(Phase(os.getpid(), test_id.partition("[")[0], ""))


def enter(name: str, timeout: float | None = None) -> None:
    """name: what the worker now does or waits for. timeout: seconds until it gives up."""
    _tell(Phase(os.getpid(), _last.test, name))


def _tell(phase: Phase) -> None:
    global _last
    path = os.environ.get(VARIABLE)
    if not path or phase == _last:
        return
    _last = phase
    with contextlib.suppress(OSError):  # no test fails for the sake of a progress line
        file = os.open(path, os.O_WRONLY | os.O_APPEND)
        try:
            os.write(file, f"{json.dumps(phase)}\n".encode())  # one write, so workers do not mix
        finally:
            os.close(file)


def read(file: IO[bytes]) -> list[Phase]:
    """What was told since the last call. A line that is still being written waits for the next."""
    found = []
    while (line := file.readline()).endswith(b"\n"):
        with contextlib.suppress(ValueError, TypeError):
            found.append(Phase(*json.loads(line)))
    file.seek(-len(line), os.SEEK_CUR)
    return found
