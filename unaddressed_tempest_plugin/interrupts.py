# SPDX-License-Identifier: Apache-2.0
"""Ctrl-C, SIGTERM and the test runner's death interrupt a test only where it can still clean up.

Within `caught`, a signal is noted and waits. It becomes one KeyboardInterrupt as
soon as that is allowed. Later signals do nothing, so that they cannot cut the cleanup short.
"""

import contextlib
import os
import select
import signal
import stat
import threading
from collections.abc import Iterator

_NOTICE = b"Interrupted: deleting the test's resources. kill -9 stops at once, but leaves them.\n"
_STDOUT, _STDERR = 1, 2

_requested = False
_allowed = False


@contextlib.contextmanager
def caught() -> Iterator[None]:
    """Take over the signals. One that is ignored, as under nohup, stays ignored.

    At the end this raises KeyboardInterrupt if one came, so that no more tests start.
    """
    global _requested
    try:
        with contextlib.ExitStack() as restore:
            for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
                if _in_main_thread() and signal.getsignal(number) not in (signal.SIG_IGN, None):
                    restore.callback(signal.signal, number, signal.signal(number, _on_signal))
            if signal.getsignal(signal.SIGTERM) is _on_signal:
                restore.enter_context(_watching_the_runner())
            restore.callback(allow, False)
            yield
    finally:
        if _requested:
            _requested = False
            raise KeyboardInterrupt


def requested() -> bool:
    return _requested


def allow(allowed: bool = True) -> None:
    """Say whether a signal may interrupt from now on. If so, one that has waited does so now."""
    global _allowed
    _allowed = allowed
    if _allowed and _requested:
        _allowed = False
        raise KeyboardInterrupt


@contextlib.contextmanager
def held() -> Iterator[None]:
    """A step that must not be cut in two, such as making a resource and noting its deletion."""
    if not _in_main_thread():  # signals interrupt no other thread
        yield
        return
    before = _allowed
    allow(False)
    try:
        yield
    finally:
        allow(before)


def _on_signal(*_: object) -> None:
    global _requested
    if not _requested:
        _requested = True
        with contextlib.suppress(OSError):
            os.write(_STDERR, _NOTICE)
    allow(_allowed)


@contextlib.contextmanager
def _watching_the_runner() -> Iterator[None]:
    """`tempest run` passes no signal on. When it dies, our pipe for results loses its reader."""
    if not stat.S_ISFIFO(os.fstat(_STDOUT).st_mode):
        yield
        return
    stopped, stop = os.pipe()

    def watch() -> None:
        poll = select.poll()
        poll.register(_STDOUT, select.POLLERR)
        poll.register(stopped, select.POLLIN)
        if _STDOUT in dict(poll.poll()):
            os.kill(os.getpid(), signal.SIGTERM)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        os.write(stop, b"\n")
        watcher.join()
        os.close(stop)
        os.close(stopped)


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
