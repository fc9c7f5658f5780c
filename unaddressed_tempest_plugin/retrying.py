"""The one retry."""

import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

import tenacity

T = TypeVar("T")


def call(
    attempt: Callable[[], T],
    is_transient: Callable[[Any], object],
    note: Callable[[Any], object],
    timeout: float = math.inf,
    tries: float = math.inf,
    longest_pause: float = 8,
) -> T:
    """What `attempt` returns, or else its last error.

    is_transient: whether to try again after this error. note: is given each one that is retried.
    timeout, longest_pause: in seconds. Pauses double from 0.5, or last an error's `retry_after`.
    """
    deadline = time.monotonic() + timeout
    doubling = tenacity.wait_exponential(multiplier=0.5, max=longest_pause)

    def pause(state: Any) -> float:
        return max(doubling(state), getattr(state.outcome.exception(), "retry_after", 0))

    def is_last(state: Any) -> bool:
        return state.attempt_number >= tries or time.monotonic() + pause(state) > deadline

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(
            lambda e: isinstance(e, Exception) and bool(is_transient(e))
        ),
        stop=is_last,
        wait=pause,
        before_sleep=lambda state: note(state.outcome and state.outcome.exception()),
        sleep=time.sleep,
        reraise=True,
    )(attempt)
