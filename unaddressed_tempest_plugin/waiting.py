# SPDX-License-Identifier: Apache-2.0
"""Waiting for a condition, with a deadline, keeping the last observation for the message."""

import logging
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

import tenacity

from unaddressed_tempest_plugin import phases

LOG = logging.getLogger(__name__)
T = TypeVar("T")

API_INTERVAL = 2.0  # seconds between the first looks at a server or a volume


class Timeout(AssertionError):
    """What was waited for did not happen in time."""


def ticks(timeout: float, interval: float, growth: float = 1) -> Iterator[None]:
    """Yield at once, and then after each interval until the time is up."""
    for attempt in tenacity.Retrying(
        retry=tenacity.retry_always,
        stop=tenacity.stop_after_delay(timeout),
        wait=tenacity.wait_exponential(multiplier=interval, exp_base=growth, max=2 * interval),
        sleep=time.sleep,
        retry_error_callback=lambda retry_state: None,
    ):
        yield
        with attempt:  # tenacity reads the clock here, after the caller's look
            pass


def until(
    what: str,
    look: Callable[[], T],
    timeout: float,
    good: Callable[[T], object] = bool,
    interval: float = 0.5,
    *,
    growth: float = 1,
) -> T:
    """Call `look` until `good` accepts what it returns, and return that. Else raise `Timeout`.

    In a test class, that counts as a failed assertion.

    what: ends the words "waited for" in the log and in the error.
    look: observes the present state. An error that it raises ends the wait.
    timeout: the seconds after which to give up.
    good: says whether an observation is the wanted one. By default, any true value is.
    interval: the seconds between two looks.
    growth: the factor by which each interval exceeds the last, up to twice the first.
    """
    LOG.info("Waiting up to %g s for %s", timeout, what)
    phases.enter(what, timeout)
    began = time.monotonic()
    try:
        for looks, _ in enumerate(ticks(timeout, interval, growth), 1):
            if good(seen := look()):
                LOG.info("Waited %.1f s for %s; checks: %d", time.monotonic() - began, what, looks)
                return seen
    finally:
        phases.end_wait()
    LOG.warning("Gave up after %g s of waiting for %s; last saw %.500r", timeout, what, seen)
    raise Timeout(f"waited {timeout:g} s for {what}; last saw {seen!r}")
