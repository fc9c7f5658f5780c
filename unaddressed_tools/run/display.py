# SPDX-License-Identifier: Apache-2.0
"""Where progress is shown: a live bar on a terminal, and plain lines anywhere else."""

import sys
from typing import NamedTuple

from rich.console import Console, Group
from rich.live import Live
from rich.padding import Padding
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from unaddressed_tools import words

_STYLES = {"passed": "green", "FAILED": "bold red", "skipped": "yellow"}
_STATE = 12  # columns, for "passed" or "logging in"
_WHY = 11 + _STATE  # a reason starts under its test's name


class Activity(NamedTuple):
    """What one worker is doing."""

    phase: str
    name: str
    wait: str  # what it waits for, with its deadline
    seconds: float | None  # since the test began; None between tests


class Plain:
    """A line for each event, with no control codes: for a log, or a pipe."""

    _tally = ""  # starts a line

    def show(self, ended: int, listed: int, activities: list[Activity]) -> None:
        """How far the run is, and what goes on."""
        self._tally = f"{ended}/{listed}".rjust(7).center(11)

    def ended(self, state: str, text: str, why: str) -> None:
        self.going(state, text)
        if why:
            self.say(f"{'':{_WHY}}{why}")

    def going(self, state: str, text: str) -> None:
        """A test has started, is in another phase, or is slow."""
        self.say(f"{self._tally}{state:{_STATE - 1}} {text}")

    def say(self, text: str) -> None:
        print(words.printable(text))

    def close(self) -> None:
        pass


class Bar(Plain):
    """A line for each worker and a bar, which stay below the tests that have ended."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._live = Live(
            console=console, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._live.start()
        console.show_cursor()  # or Ctrl-Z and kill -9 would leave the shell without one

    def ended(self, state: str, text: str, why: str) -> None:
        start = self._tally, (f"{state:{_STATE}}", _STYLES[state])
        self._console.print(Text.assemble(*start, _text(text)), soft_wrap=True)
        if why:
            self._console.print(Padding(_text(why), (0, 0, 0, _WHY), expand=False))

    def going(self, state: str, text: str) -> None:
        """The live lines show it."""

    def show(self, ended: int, listed: int, activities: list[Activity]) -> None:
        super().show(ended, listed, activities)
        lines = []
        for phase, name, wait, seconds in activities:
            took = "" if seconds is None else f"{seconds:.0f} s"
            start = (f"  {took:>7}  ", "dim"), _text(f"{phase:{_STATE - 1}} ", "cyan")
            lines.append(Text.assemble(*start, _text(name), no_wrap=True, overflow="crop"))
            if wait:
                lines.append(Text(f"{'':{_WHY}}{words.printable(wait)}", "dim", no_wrap=True))
        bar = Table.grid(*(Column(no_wrap=True, overflow="crop") for _ in range(2)))
        bar.add_row(Text(self._tally), ProgressBar(listed or 1, ended, width=30))
        self._live.update(Group(*lines, bar))

    def say(self, text: str) -> None:
        self._console.print(_text(text), soft_wrap=True)

    def close(self) -> None:
        self._live.stop()


def for_stdout() -> Plain:
    if sys.stdout and sys.stdout.isatty():  # rich would also take FORCE_COLOR for a terminal
        console = Console(file=sys.stdout)
        if console.is_interactive:
            return Bar(console)
    return Plain()


def _text(text: str, style: str = "") -> Text:
    """Never a str, in which rich would read markup."""
    return Text(words.printable(text), style)
