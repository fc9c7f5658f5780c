# SPDX-License-Identifier: Apache-2.0
"""Tells `unaddressed-tempest run` what this worker is doing, such as "booting" or "deleting".

The subunit stream cannot carry it, since a test's attachments are sent only when it ends.
"""

import os
import time
from typing import NamedTuple

from unaddressed_tempest_plugin import hook


class Phase(NamedTuple):
    worker: int = 0
    test: str = ""  # empty until the worker has begun one
    name: str = ""  # empty as a test begins
    waits_for: str = ""
    deadline: float = 0  # of that wait, as time.time() counts


_last = Phase()


def begin(test_id: str) -> None:
    """The phases that follow are this test's."""
    _tell(Phase(os.getpid(), test_id.partition("[")[0]))


def enter(name: str, timeout: float | None = None) -> None:
    """Start a phase, or a wait inside the present one.

    name: the phase; or, with a timeout, what the worker waits for.
    timeout: seconds until it gives up.
    """
    if timeout is None:
        _tell(Phase(os.getpid(), _last.test, name))
    else:
        _tell(Phase(os.getpid(), _last.test, _last.name, name, time.time() + timeout))


def end_wait() -> None:
    """The wait is over, and its phase goes on."""
    enter(_last.name)


def _tell(phase: Phase) -> None:
    global _last
    if phase != _last:
        _last = phase
        hook.current().show_progress(phase)
