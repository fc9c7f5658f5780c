"""Waits for what is the cloud's to do. The longer that takes, the less often the cloud is asked."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from unaddressed_tempest_plugin.cloud.errors import ServerError

LOG = logging.getLogger(__name__)
T = TypeVar("T")

FIRST, LONGEST = 2.0, 4.0  # pause, in seconds
GROWTH = 1.1


def ticks(timeout: float, asked: float = -math.inf) -> Iterator[None]:
    """Yield after ever longer pauses, until the time is up.

    asked: when the cloud was given the work, by time.monotonic. The first pause counts from then.
    """
    deadline, pause = time.monotonic() + timeout, FIRST
    time.sleep(max(0, min(asked + pause, deadline) - time.monotonic()))
    yield
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(pause * GROWTH, LONGEST)
        yield


def until(
    what: str,
    look: Callable[[], T],
    timeout: float,
    good: Callable[[T], object],
    asked: float = -math.inf,
) -> None:
    """As waiting.until, but its time-out disproves nothing by itself."""
    LOG.info("Waiting up to %g s for %s", timeout, what)
    began = time.monotonic()
    for looks, _ in enumerate(ticks(timeout, asked), 1):
        if good(seen := look()):
            LOG.info("Waited %.1f s for %s; checks: %d", time.monotonic() - began, what, looks)
            return
    LOG.warning("Gave up after %g s of waiting for %s; last saw %.500r", timeout, what, seen)
    raise ServerError(f"waited {timeout:g} s for {what}; last saw {seen!r}")
