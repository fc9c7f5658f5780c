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
from unaddressed_tools.run.display import Activity, Plain, Standing
from unaddressed_tools.run.estimate import Estimate

_REMINDER = 60  # seconds without news of a test, after which a line says that it is still going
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
        self.failed = self.started = False
        self.listed: set[str] = set()
        self.ended: set[str] = set()
        self._display, self._estimate = display or Plain(), Estimate()
        self._flags = flags
        self._lock = threading.Lock()
        self._stopping = False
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
            if test_status == "exists":  # each worker lists its share, under stestr's tag for it
                self.listed.add(name)
                worker = " ".join(sorted(event.get("test_tags") or ()))
                self._estimate.listed(name, worker, time.monotonic())
            elif test_status == "inprogress" and name in self.listed:
                self.started = True
                self._running[name] = time.monotonic()
                self._mention("started", name)
            elif test_status in _ENDINGS:
                self._end(name, _ENDINGS[test_status])

    def tick(self, told: Iterable[Phase]) -> None:
        """told: the phases since the last tick. One that is over already is not shown."""
        with self._lock:
            for phase in {each.worker: each for each in told}.values():
                self._phases[phase.worker] = phase
                if phase.name:
                    self._mention(phase.name, phase.test)
            for name, started in self._running.items():
                if time.monotonic() - self._mentioned[name] >= _REMINDER:
                    so_far = f" ({time.monotonic() - started:.0f} s so far)"
                    self._mention(self._phase_of(name), name, so_far)
            self._show()

    def stopping(self, message: str) -> None:
        """The run is interrupted, so its estimate no longer holds."""
        with self._lock:
            self._stopping = True
            self._display.say(message)

    def chatter(self) -> bytes:
        """What Tempest printed outside any test, such as why it could not find the tests."""
        return b"".join(self._files[""].values())

    def _end(self, name: str, ending: str) -> None:
        self.failed |= ending == "FAILED"
        step, _, owner = name.removesuffix(")").partition(" (")  # as in "setUpClass (pkg.Class)"
        names = {name} & self.listed
        if step == "setUpClass":
            names = {each for each in self.listed if each.startswith(f"{owner}.")}
        self.ended |= names
        self._estimate.ended(names, ending == "passed", time.monotonic())
        text = f"{owner.rpartition('.')[2]}.{step}" if owner else words.short(name)
        if started := self._running.pop(name, None):
            text += f" ({time.monotonic() - started:.0f} s)"
        files = self._files.pop(name, {})
        why = "" if ending == "passed" else advice.with_flags(_why(files), self._flags)
        self._show()
        self._display.ended(self._standing(), ending, text, why)

    def _mention(self, state: str, name: str, more: str = "") -> None:
        self._mentioned[name] = time.monotonic()
        self._display.going(self._standing(), state, self._label(name) + more)

    def _show(self) -> None:
        self._display.show(self._standing(), list(self._activities()))

    def _activities(self) -> Iterator[Activity]:
        for name, started in self._running.items():
            yield Activity(self._phase_of(name), self._label(name), time.monotonic() - started)
        for worker, test, phase in self._phases.values():
            if phase and (test in self.ended or not test) and psutil.pid_exists(worker):
                yield Activity(phase, self._label(test), None)

    def _phase_of(self, name: str) -> str:
        return next((p.name for p in self._phases.values() if p.test == name), "") or "running"

    def _label(self, name: str) -> str:
        """After a test's end, its worker is busy with the class, as with the VMs that it shares."""
        short = words.short(name)
        return short.partition(".")[0] if name in self.ended else short or "a class's set-up"

    def _standing(self) -> Standing:
        left = "stopping" if self._stopping else self._estimate.text(time.monotonic())
        return Standing(len(self.ended), len(self.listed), left)


def _why(files: dict[str, bytes]) -> str:
    texts = {name: data.decode(errors="replace") for name, data in files.items()}
    try:
        problem = json.loads(texts[record.ATTACHMENT])["problem"]
    except (KeyError, ValueError):  # a class's set-up, or a test of another package
        problem = ""
    raised = words.first_line(str(Raised(texts["traceback"]))) if "traceback" in texts else ""
    return words.one_line(texts.get("reason", "")) or words.first_line(problem) or raised
