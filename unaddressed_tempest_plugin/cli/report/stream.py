"""Finds a run and reads its subunit stream. It knows nothing of this plugin's tests."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import subunit
import testtools
from stestr.repository import abstract, file

from unaddressed_tempest_plugin.cli.errors import BadInput

# Tests that subunit and stestr make up, to say that something went wrong with the run itself.
MISHAPS = {
    "subunit.parser": "the stream is damaged or cut off",
    "process-returncode": "a test worker died",
}
UNFINISHED = ("exists", "inprogress", "unknown")


@dataclass
class Outcome:
    """The end of one test, or of a fixture such as `setUpClass (pkg.mod.Class)`."""

    id: str
    status: str  # subunit's: success, fail, skip, xfail, uxsuccess
    texts: dict[str, str] = field(default_factory=dict)
    seconds: float | None = None

    @property
    def name(self) -> str:
        return _name(self.id)

    @property
    def fixture(self) -> tuple[str, str] | None:
        """("setUpClass", "pkg.mod.Class"), if this is not a test."""
        match = re.fullmatch(r"(\w+) \((.+)\)", self.id)
        return (match[1], match[2]) if match else None


@dataclass
class Run:
    source: str
    outcomes: list[Outcome] = field(default_factory=list)
    announced: set[str] = field(default_factory=set)  # names that the stream listed or began
    damage: list[str] = field(default_factory=list)  # why the stream is not the whole run
    times: list[datetime] = field(default_factory=list)

    def add(self, test: Mapping[str, Any]) -> None:
        start, end = test["timestamps"]
        self.times += filter(None, (start, end))
        texts = {
            name: b"".join(content.iter_bytes()).decode(errors="replace")
            for name, content in test["details"].items()
        }
        if test["id"] in MISHAPS:
            self.damage.append(MISHAPS[test["id"]])
        elif test["status"] in UNFINISHED or (test["status"] == "fail" and _never_ended(texts)):
            self.announced.add(_name(test["id"]))
        else:
            seconds = (end - start).total_seconds() if start and end else None
            self.outcomes.append(Outcome(test["id"], test["status"], texts, seconds))

    def unfinished(self) -> list[str]:
        """Announced tests with no outcome, whether their own or that of their class's set-up."""
        fixtures = filter(None, (outcome.fixture for outcome in self.outcomes))
        stopped = tuple(f"{owner}." for step, owner in fixtures if step.startswith("setUp"))
        waiting = self.announced - {outcome.name for outcome in self.outcomes}
        return sorted(name for name in waiting if not name.startswith(stopped))


def read(path: Path) -> Run:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise BadInput(
            f"{path}: {error.strerror}. Name a file that `stestr last --subunit` wrote"
        ) from None
    run = Run(str(path))
    collector = testtools.StreamToDict(run.add)
    try:
        if data.startswith((b"time: ", b"test: ", b"tags: ")):  # version 1, as kept in .stestr/
            result = testtools.ExtendedToStreamDecorator(collector)
            result.startTestRun()
            subunit.ProtocolTestCase(io.BytesIO(data), passthrough=io.BytesIO()).run(result)
        else:
            collector.startTestRun()
            subunit.ByteStreamToStreamResult(io.BytesIO(data), "stdout").run(collector)
    except Exception:  # the parsers raise whatever the bad bytes lead them to
        run.damage.append(MISHAPS["subunit.parser"])
    collector.stopTestRun()
    return run


def read_last(workspace: Path) -> Run:
    folder = workspace / ".stestr"
    try:
        last = file.RepositoryFactory().open(str(workspace)).latest_id()
        # stestr numbers a run when it ends. A killed run must not pass as the one before it.
        path = max([folder / str(last), *folder.glob("tmp*")], key=_written)
    except (abstract.RepositoryNotFound, KeyError, ValueError, OSError):
        raise BadInput(
            f"{folder} holds no finished run. "
            "Go to the folder where `tempest run` ran, or name a SUBUNIT-FILE"
        ) from None
    run = read(path)
    if path.name != str(last):
        run.damage.append("the last run was killed, or is still going")
    return run


def _never_ended(texts: Mapping[str, str]) -> bool:
    """In .stestr/, a test that was cut short is a failure with no traceback of its own."""
    return not texts or "_StringException: lost connection during" in texts.get("traceback", "")


def _written(path: Path) -> int:
    return path.stat().st_mtime_ns


def _name(test_id: str) -> str:
    return test_id.partition("[")[0]
