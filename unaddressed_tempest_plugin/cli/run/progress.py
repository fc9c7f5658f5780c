"""Prints a line as each test starts and ends, from the subunit stream of `tempest run`."""

import time
from typing import Any

import testtools

from unaddressed_tempest_plugin import words

_ENDINGS = {
    "success": "passed",
    "xfail": "passed",
    "skip": "skipped",
    "fail": "FAILED",
    "uxsuccess": "FAILED",
}


class Progress(testtools.StreamResult):
    def __init__(self) -> None:
        super().__init__()
        self.failed = False
        self.listed: set[str] = set()
        self.ended: set[str] = set()
        self._running: dict[str, float] = {}  # when each test started

    def status(
        self, test_id: str | None = None, test_status: str | None = None, *_: Any, **__: Any
    ) -> None:
        if not (test_id and test_status):
            return
        name = test_id.partition("[")[0]
        if test_status == "exists":
            self.listed.add(name)
        elif test_status == "inprogress" and name in self.listed:
            self._running[name] = time.monotonic()
            self._print("started", _short(name))
        elif test_status in _ENDINGS:
            self._end(name, _ENDINGS[test_status])

    def remind(self) -> None:
        """Shows that a slow test is still going."""
        for name, started in self._running.copy().items():
            self._print("running", f"{_short(name)} ({time.monotonic() - started:.0f} s so far)")

    def _end(self, name: str, ending: str) -> None:
        self.failed |= ending == "FAILED"
        step, _, owner = name.removesuffix(")").partition(" (")  # as in "setUpClass (pkg.Class)"
        if step == "setUpClass":
            self.ended |= {each for each in self.listed if each.startswith(f"{owner}.")}
        self.ended |= {name} & self.listed
        text = f"{owner.rpartition('.')[2]}.{step}" if owner else _short(name)
        if started := self._running.pop(name, None):
            text += f" ({time.monotonic() - started:.0f} s)"
        self._print(ending, text)

    def _print(self, state: str, text: str) -> None:
        count = f"{len(self.ended)}/{len(self.listed)}"
        print(words.printable(f"  {count:>7}  {state:8}{text}"))


def _short(name: str) -> str:
    return ".".join(name.split(".")[-2:])
