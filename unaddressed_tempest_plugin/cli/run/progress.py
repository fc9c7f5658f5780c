"""Prints a line as each test starts and ends, from the subunit stream of `tempest run`."""

import collections
import json
import time
from typing import Any

import testtools

from unaddressed_tempest_plugin import record, words
from unaddressed_tempest_plugin.report.raised import Raised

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
        self.failed = self.started = False
        self.listed: set[str] = set()
        self.ended: set[str] = set()
        self._running: dict[str, float] = {}  # when each test started
        self._files: dict[str, dict[str, bytes]] = collections.defaultdict(dict)  # by test and name

    def status(
        self, test_id: str | None = None, test_status: str | None = None, *_: Any, **event: Any
    ) -> None:
        name = (test_id or "").partition("[")[0]
        if file := event.get("file_name"):
            files = self._files[name]
            files[file] = files.get(file, b"") + bytes(event["file_bytes"])
        if test_status == "exists":
            self.listed.add(name)
        elif test_status == "inprogress" and name in self.listed:
            self.started = True
            self._running[name] = time.monotonic()
            self._print("started", words.short(name))
        elif test_status in _ENDINGS:
            self._end(name, _ENDINGS[test_status])

    def remind(self) -> None:
        """Shows that a slow test is still going."""
        for name, started in self._running.copy().items():
            seconds = time.monotonic() - started
            self._print("running", f"{words.short(name)} ({seconds:.0f} s so far)")

    def _end(self, name: str, ending: str) -> None:
        self.failed |= ending == "FAILED"
        step, _, owner = name.removesuffix(")").partition(" (")  # as in "setUpClass (pkg.Class)"
        if step == "setUpClass":
            self.ended |= {each for each in self.listed if each.startswith(f"{owner}.")}
        self.ended |= {name} & self.listed
        text = f"{owner.rpartition('.')[2]}.{step}" if owner else words.short(name)
        if started := self._running.pop(name, None):
            text += f" ({time.monotonic() - started:.0f} s)"
        self._print(ending, text)
        files = self._files.pop(name, {})
        if ending != "passed" and (why := _why(files)):
            print(words.printable(f"{'':19}{words.one_line(why)}"))

    def chatter(self) -> bytes:
        """What Tempest printed outside any test, such as why it could not find the tests."""
        return b"".join(self._files[""].values())

    def _print(self, state: str, text: str) -> None:
        count = f"{len(self.ended)}/{len(self.listed)}"
        print(words.printable(f"  {count:>7}  {state:8}{text}"))


def _why(files: dict[str, bytes]) -> str:
    texts = {name: data.decode(errors="replace") for name, data in files.items()}
    try:
        problem = json.loads(texts[record.ATTACHMENT])["problem"]
    except (KeyError, ValueError):  # a class's set-up, or a test of another package
        problem = ""
    raised = words.first_line(str(Raised(texts["traceback"]))) if "traceback" in texts else ""
    return texts.get("reason") or problem or raised
