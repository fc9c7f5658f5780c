# SPDX-License-Identifier: Apache-2.0
"""Follows a run, from the subunit stream of `tempest run` and the phases that its workers tell."""

import collections
import json
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

import psutil
import testtools

from unaddressed_tempest_plugin import record
from unaddressed_tempest_plugin.phases import Phase
from unaddressed_tools import advice, words
from unaddressed_tools.report.raised import Raised
from unaddressed_tools.run.display import Activity, Plain

_REMINDER = 30  # seconds without news of a test, after which a line says that it is still going
_ENDINGS = {
    "success": "passed",
    "xfail": "passed",
    "skip": "skipped",
    "fail": "FAILED",
    "uxsuccess": "FAILED",
}


class Progress(testtools.StreamResult):
    """One thread calls `status`, and another `tick`."""

    def __init__(self, display: Plain | None = None, flags: advice.Flags | None = None) -> None:
        super().__init__()
        self.failed = False
        self.listed: set[str] = set()
        self.ended: set[str] = set()
        self._display, self._flags = display or Plain(), flags
        self._lock = threading.Lock()
        self._running: dict[str, float] = {}  # when each test started
        self._mentioned: dict[str, float] = {}  # when a line last named it
        self._phases: dict[int, Phase] = {}  # each worker's latest
        self._files: dict[str, dict[str, bytes]] = collections.defaultdict(dict)  # by test and name

    def status(
        self, test_id: str | None = None, test_status: str | None = None, *_: Any, **event: Any
    ) -> None:
        name = (test_id or "").partition("[")[0]
        with self._lock:
            if file := event.get("file_name"):
                files = self._files[name]
                files[file] = files.get(file, b"") + bytes(event["file_bytes"])
            if test_status == "exists":
                self.listed.add(name)
            elif test_status == "inprogress" and name in self.listed:
                self._running[name] = time.monotonic()
                self._mention("started", name)
            elif test_status in _ENDINGS:
                self._end(name, _ENDINGS[test_status])

    def tick(self, told: Iterable[Phase]) -> None:
        """told: the phases since the last tick. One that is over already is not shown."""
        with self._lock:
            for phase in {each.worker: each for each in told}.values():
                if phase.name and phase.name != self._phase_of(phase.test).name:
                    self._mention(phase.name, phase.test)
                self._phases[phase.worker] = phase
            for name, started in self._running.items():
                if time.monotonic() - self._mentioned[name] >= _REMINDER:
                    phase = self._phase_of(name)
                    news = f"{time.monotonic() - started:.0f} s so far", _wait(phase)
                    more = f" ({'; '.join(filter(None, news))})"
                    self._mention(phase.name or "running", name, more)
            self._show()

    def stray_output(self) -> bytes:
        """What Tempest printed outside any test, such as why it could not find the tests."""
        return b"".join(self._files[""].values())

    def _end(self, name: str, ending: str) -> None:
        self.failed |= ending == "FAILED"
        step, _, owner = name.removesuffix(")").partition(" (")  # as in "setUpClass (pkg.Class)"
        names = {name} & self.listed
        if step == "setUpClass":
            names = {each for each in self.listed if each.startswith(f"{owner}.")}
        self.ended |= names
        text = f"{owner.rpartition('.')[2]}.{step}" if owner else words.short(name)
        if started := self._running.pop(name, None):
            text += f" ({time.monotonic() - started:.0f} s)"
        files = self._files.pop(name, {})
        why = "" if ending == "passed" else advice.with_flags(_why(files), self._flags)
        self._show()
        self._display.ended(ending, text, why)

    def _mention(self, state: str, name: str, more: str = "") -> None:
        self._mentioned[name] = time.monotonic()
        self._show()
        self._display.going(state, self._label(name) + more)

    def _show(self) -> None:
        self._display.show(len(self.ended), len(self.listed), list(self._activities()))

    def _activities(self) -> Iterator[Activity]:
        for name, started in self._running.items():
            phase, seconds = self._phase_of(name), time.monotonic() - started
            yield Activity(phase.name or "running", self._label(name), _wait(phase), seconds)
        for phase in self._phases.values():
            if phase.name and phase.test not in self._running and psutil.pid_exists(phase.worker):
                yield Activity(phase.name, self._label(phase.test), _wait(phase), None)

    def _phase_of(self, name: str) -> Phase:
        return next((each for each in self._phases.values() if each.test == name), Phase())

    def _label(self, name: str) -> str:
        """After a test's end, its worker is busy with the class, as with the VMs that it shares."""
        short = words.short(name)
        return short.partition(".")[0] if name in self.ended else short or "a class's set-up"


def _wait(phase: Phase) -> str:
    """The deadline comes first, since a narrow terminal cuts the line."""
    left = max(phase.deadline - time.time(), 0)
    return phase.waits_for and f"waits up to {left:.0f} s more for {phase.waits_for}"


def _why(files: dict[str, bytes]) -> str:
    texts = {name: data.decode(errors="replace") for name, data in files.items()}
    try:
        problem = json.loads(texts[record.ATTACHMENT])["problem"]
    except (KeyError, ValueError):  # a class's set-up, or a test of another package
        problem = ""
    raised = words.first_line(str(Raised(texts["traceback"]))) if "traceback" in texts else ""
    return words.one_line(texts.get("reason", "")) or words.first_line(problem) or raised
