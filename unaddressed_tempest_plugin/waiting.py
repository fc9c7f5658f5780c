"""Waiting for a condition, with a deadline, keeping the last observation for the message."""

import logging
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

LOG = logging.getLogger(__name__)
T = TypeVar("T")


class Timeout(AssertionError):
    """What was waited for did not happen in time."""


def ticks(timeout: float, interval: float) -> Iterator[None]:
    """Yield at once, and then after each interval until the time is up."""
    deadline = time.monotonic() + timeout
    yield
    while time.monotonic() < deadline:
        time.sleep(interval)
        yield


def until(
    what: str,
    look: Callable[[], T],
    timeout: float,
    good: Callable[[T], object] = bool,
    interval: float = 0.5,
) -> T:
    """Call `look` until `good` accepts what it returns, and return that.

    what: ends the words "waited for" in the log and in the error.
    timeout, interval: in seconds.
    """
    LOG.info("Waiting up to %g s for %s", timeout, what)
    began = time.monotonic()
    for looks, _ in enumerate(ticks(timeout, interval), 1):
        if good(seen := look()):
            LOG.info("Waited %.1f s for %s; checks: %d", time.monotonic() - began, what, looks)
            return seen
    LOG.warning("Gave up after %g s of waiting for %s; last saw %.500r", timeout, what, seen)
    raise Timeout(f"waited {timeout:g} s for {what}; last saw {seen!r}")
