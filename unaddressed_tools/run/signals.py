# SPDX-License-Identifier: Apache-2.0
"""Makes Ctrl-C, SIGTERM and a closed terminal all unwind the run, so that it cleans up."""

import contextlib
import math
import signal
import time
from collections.abc import Iterator

_REPEAT = 1  # seconds. A wrapper such as tox passes on a Ctrl-C that has already reached us


class Interrupted(KeyboardInterrupt):
    """A signal, such as SIGTERM, that ends the command as Ctrl-C does."""

    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.signal_number = signal_number


@contextlib.contextmanager
def interrupting() -> Iterator[None]:
    """The first signal raises Interrupted. After it, only another Ctrl-C does."""
    last = math.inf

    def handle(number: int, _: object) -> None:
        nonlocal last
        if last == math.inf or (number == signal.SIGINT and time.monotonic() - last > _REPEAT):
            last = time.monotonic()
            raise Interrupted(number)

    others = signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM
    numbers = [signal.SIGINT, signal.SIGTERM]
    numbers += [each for each in others if signal.getsignal(each) != signal.SIG_IGN]  # as by nohup
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
