# SPDX-License-Identifier: Apache-2.0
"""Tries a call again after a transient error, with longer and longer pauses."""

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

    def pause(retry_state: Any) -> float:  # old releases of tenacity go by this parameter's name
        asked = getattr(retry_state.outcome.exception(), "retry_after", 0)
        return max(doubling(retry_state=retry_state), asked)

    def is_last(retry_state: Any) -> bool:
        late = time.monotonic() + pause(retry_state) > deadline
        return late or retry_state.attempt_number >= tries

    def before_sleep(retry_state: Any) -> None:
        note(retry_state.outcome.exception())

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda error: bool(is_transient(error))),
        stop=is_last,
        wait=pause,
        before_sleep=before_sleep,
        sleep=time.sleep,
        reraise=True,
    )(attempt)
