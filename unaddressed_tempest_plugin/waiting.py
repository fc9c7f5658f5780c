"""Waiting for a condition, with a deadline, keeping the last observation for the message."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")


class Timeout(AssertionError):
    pass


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
    for _ in ticks(timeout, interval):
        if good(seen := look()):
            return seen
    raise Timeout(f"waited {timeout:g} s for {what}; last saw {seen!r}")
