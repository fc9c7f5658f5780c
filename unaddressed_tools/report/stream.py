"""Finds a run and reads its subunit stream. It knows nothing of this plugin's tests."""

import contextlib
import io
import re
import shlex
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import subunit
import testtools
from stestr.repository import abstract, file

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import words

MAX_MIB = 256
MAX_AGE = 3600  # seconds, for a run that was not named
# A `tempest run` that dies at its start stores no run. One of these is then newer than the last.
TRACES = ("tempest.log", "logs/tempest.log", ".stestr.conf", "etc/tempest.conf")

DAMAGED = "the stream is damaged or cut off"
# Tests that subunit and stestr make up, to say that something went wrong with the run itself.
MISHAPS = {"subunit.parser": DAMAGED, "process-returncode": "a test worker died"}
VERSION_1_LINE = re.compile(rb"^(time: \d{4}-|test: |failure: \S.* \[( multipart)?$)", re.M)


@dataclass
class Outcome:
    """The end of one test, or of a step of its class, which is named `pkg.mod.Class.setUpClass`."""

    id: str
    name: str
    status: str  # subunit's: success, fail, skip, xfail, uxsuccess
    texts: dict[str, str]
    seconds: float | None


@dataclass
class Run:
    """What a stream holds."""

    source: str
    outcomes: list[Outcome] = field(default_factory=list)
    ids: dict[str, str] = field(default_factory=dict)  # by name, of all tests, even if only listed
    damage: list[str] = field(default_factory=list)  # why the stream is not the whole run
    times: list[datetime] = field(default_factory=list)
    _waiting: set[str] = field(default_factory=set)  # listed, with no outcome since
    _cut_off: set[str] = field(default_factory=set)  # begun and not ended, at least once

    def add(self, test: Mapping[str, Any]) -> None:
        """test: one test, as testtools.StreamToDict gives it. Add them in the stream's order."""
        start, end = test["timestamps"]
        self.times += filter(None, (start, end))
        if test["id"] in MISHAPS:
            self.damage.append(MISHAPS[test["id"]])
            return
        name = re.sub(r"^(\w+) \((.+)\)$", r"\2.\1", test["id"].partition("[")[0])
        self.ids[name], status = test["id"], test["status"]
        texts = {
            title: b"".join(content.iter_bytes()).decode(errors="replace")
            for title, content in test["details"].items()
        }
        # In .stestr/, a test that was cut short is a failure with no traceback of its own.
        lost = not texts or "_StringException: lost connection during" in texts.get("traceback", "")
        if status == "exists":
            self._waiting.add(name)
        elif status in ("inprogress", "unknown") or (status == "fail" and lost):
            self._cut_off.add(name)
        else:
            seconds = (end - start).total_seconds() if start and end else None
            self.outcomes.append(Outcome(test["id"], name, status, texts, seconds))
            self._waiting.discard(name)
            owner, _, step = name.rpartition(".")
            if step.startswith("setUp"):
                self._waiting = {each for each in self._waiting if not each.startswith(f"{owner}.")}

    def unfinished(self) -> list[str]:
        """Tests that were listed or begun, and did not end. An earlier pass does not count."""
        return sorted(self._waiting | self._cut_off)


def read(path: Path) -> Run:
    """path: a subunit stream of version 1 or 2, or several of them joined."""
    return parse(path, contents(path))


def read_last(workspace: Path) -> Run:
    """The workspace's last run, or BadInput if that is not a current one."""
    folder = workspace / ".stestr"
    try:
        last = file.RepositoryFactory().open(str(workspace)).latest_id()
        # A killed run has no number. It must not pass as the one before it.
        stored = folder / str(last), *folder.glob("tmp*")
        written, path = max((each.stat().st_mtime, each) for each in stored)
    except (abstract.RepositoryNotFound, KeyError, ValueError, OSError):
        raise BadInput(
            f"{folder} holds no finished run. "
            "Go to the folder where `tempest run` ran, or name a SUBUNIT-FILE"
        ) from None
    run = read(path)
    age = time.time() - min(written, max((t.timestamp() for t in run.times), default=written))
    # The workers of a run that was cut off go on logging, and such a run cannot pass.
    traces = [] if run.damage or run.unfinished() else [workspace / name for name in TRACES]
    newer = [each for each in traces if each.exists() and each.stat().st_mtime > written]
    if age > MAX_AGE or newer:
        since = f", and {newer[0]} was written after it" if newer else ""
        raise BadInput(
            f"the last stored run ended {words.duration(max(age, 0))} ago{since}. "
            "A later `tempest run` may have died at its start. Run the tests again, "
            f"or name the old run: unaddressed-tempest report {shlex.quote(str(path))}"
        )
    return run


def contents(path: Path) -> bytes:
    try:
        with path.open("rb") as opened:
            data = opened.read(MAX_MIB * 2**20 + 1)
    except OSError as error:
        raise BadInput(
            f"{path}: {error.strerror}. Name a file that `stestr last --subunit` wrote"
        ) from None
    if len(data) > MAX_MIB * 2**20:
        raise BadInput(f"{path} is over {MAX_MIB} MiB. Name a run of this plugin's tests only")
    return data


def parse(path: Path, data: bytes) -> Run:
    """Version 2 is binary packets, with any text between them. Version 1 is such text."""
    run, packets = Run(str(path)), _Packets(data)
    with _reading_into(packets.collector, run):
        subunit.ByteStreamToStreamResult(packets.rest, "stdout").run(packets)
    if VERSION_1_LINE.search(packets.text):
        result = testtools.ExtendedToStreamDecorator(testtools.StreamToDict(run.add))
        ignored = io.BytesIO()
        with _reading_into(result, run):
            subunit.ProtocolTestCase(io.BytesIO(packets.text), passthrough=ignored).run(result)
        # After a test that has no end, the parser ignores those that follow, even their failures.
        if VERSION_1_LINE.search(ignored.getvalue()):
            run.damage.append(DAMAGED)
    for test in packets.tests:
        run.add(test)
    # stestr writes a run to tmp*, and gives it a number when it ends.
    if any(p.match(".stestr/tmp*") for p in (path.absolute(), path.resolve())):
        run.damage.append("the last run was killed, or is still going")
    return run


class _Packets:
    """Separates the tests of version 2 from the text around them."""

    def __init__(self, data: bytes) -> None:
        # subunit takes text a byte at a time, so it starts at the first packet's signature, 0xB3.
        before = data.decode(errors="surrogateescape").partition("\udcb3")[0]
        self.text = bytearray(before.encode(errors="surrogateescape"))
        self.tests: list[Mapping[str, Any]] = []
        self.rest = io.BytesIO(data[len(self.text) :])
        self.collector = testtools.StreamToDict(self.tests.append)

    def status(self, test_id: str | None = None, **event: Any) -> None:
        if test_id is None:
            self.text += event.get("file_bytes") or b""
        else:
            self.collector.status(test_id, **event)


@contextlib.contextmanager
def _reading_into(result: Any, run: Run) -> Iterator[None]:
    result.startTestRun()
    try:
        yield
    except MemoryError:
        raise
    except Exception:  # the parsers raise whatever the bad bytes lead them to
        run.damage.append(DAMAGED)
    result.stopTestRun()
