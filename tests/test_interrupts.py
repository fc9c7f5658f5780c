# SPDX-License-Identifier: Apache-2.0
"""Real signals, each sent by a child process to itself. test_base.py has whole tests."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PRELUDE = """
import contextlib, signal, threading
from signal import SIGHUP, SIGINT, SIGTERM, raise_signal
from unaddressed_tempest_plugin import interrupts

signal.signal(SIGINT, signal.default_int_handler)
signal.signal(SIGHUP, signal.SIG_DFL)
scope = contextlib.ExitStack()

@contextlib.contextmanager
def noting():
    try:
        yield
    except KeyboardInterrupt:
        print("interrupted")
"""


def prints(program):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(program)]
    root = Path(__file__).parents[1]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=50)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_it_interrupts_once_and_again_at_the_release(name):
    program = f"""
        before = signal.getsignal({name})
        scope.enter_context(interrupts.caught())
        interrupts.allow()
        with noting():
            raise_signal({name})
        with interrupts.held():
            raise_signal({name})
        raise_signal({name})
        print("cleaned")
        with noting():
            scope.close()
        print(signal.getsignal({name}) == before, interrupts.requested())
    """
    assert prints(program) == ["interrupted", "cleaned", "interrupted", "True", "False"]


def test_a_signal_waits_for_the_outermost_hold():
    program = """
        scope.enter_context(interrupts.caught())
        interrupts.allow()
        with noting(), interrupts.held():
            with interrupts.held():
                raise_signal(SIGTERM)
            print("finished")
        with contextlib.suppress(KeyboardInterrupt):
            scope.close()
    """
    assert prints(program) == ["finished", "interrupted"]


def test_a_hold_in_another_thread_holds_nothing():
    program = """
        scope.enter_context(interrupts.caught())
        interrupts.allow()
        hold = interrupts.held()
        thread = threading.Thread(target=hold.__enter__)
        thread.start()
        thread.join()
        with noting():
            raise_signal(SIGTERM)
    """
    assert prints(program) == ["interrupted"]


def test_under_nohup_a_hangup_stays_ignored():
    program = """
        signal.signal(SIGHUP, signal.SIG_IGN)
        scope.enter_context(interrupts.caught())
        interrupts.allow()
        raise_signal(SIGHUP)
        scope.close()
        print(threading.active_count())
    """
    assert prints(program) == ["1"]
