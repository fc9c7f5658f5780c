"""Finds a run and reads its subunit stream. It knows nothing of this plugin's tests."""

import contextlib
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import subunit
import testtools
from stestr.repository import abstract, file

from unaddressed_tempest_plugin.errors import BadInput

# Tests that subunit and stestr make up, to say that something went wrong with the run itself.
MISHAPS = {
    "subunit.parser": "the stream is damaged or cut off",
    "process-returncode": "a test worker died",
}
UNFINISHED = ("exists", "inprogress", "unknown")
VERSION_1_LINE = re.compile(rb"^(time: \d{4}-|test: |failure: \S+.* \[( multipart)?$)", re.M)
COMPRESSED = {
    b"\x1f\x8b": ("gzip", "gunzip"),
    b"BZh": ("bzip2", "bunzip2"),
    b"\xfd7zXZ": ("xz", "unxz"),
    b"\x28\xb5\x2f\xfd": ("zstd", "unzstd"),
    b"PK\x03\x04": ("zip", "unzip"),
}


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
    _waiting: set[str] = field(default_factory=set)  # listed, with no outcome since
    _cut_off: set[str] = field(default_factory=set)  # begun and not ended, at least once

    def add(self, test: Mapping[str, Any]) -> None:
        """test: one test, as testtools.StreamToDict gives it. Add them in the stream's order."""
        start, end = test["timestamps"]
        self.times += filter(None, (start, end))
        name, status = _name(test["id"]), test["status"]
        texts = {
            title: b"".join(content.iter_bytes()).decode(errors="replace")
            for title, content in test["details"].items()
        }
        if test["id"] in MISHAPS:
            self.damage.append(MISHAPS[test["id"]])
        elif status in UNFINISHED or (status == "fail" and _never_ended(texts)):
            self.announced.add(name)
            (self._waiting if status == "exists" else self._cut_off).add(name)
        else:
            seconds = (end - start).total_seconds() if start and end else None
            outcome = Outcome(test["id"], status, texts, seconds)
            self.outcomes.append(outcome)
            self._waiting.discard(name)
            if outcome.fixture and outcome.fixture[0].startswith("setUp"):
                members = f"{outcome.fixture[1]}."
                self._waiting = {each for each in self._waiting if not each.startswith(members)}

    def unfinished(self) -> list[str]:
        """Tests that were listed or begun, and did not end. An earlier pass does not count."""
        return sorted(self._waiting | self._cut_off)


def read(path: Path) -> Run:
    """path: a subunit stream of version 1 or 2, or several of them joined."""
    return parse(path, contents(path))


def read_last(workspace: Path) -> Run:
    folder = workspace / ".stestr"
    try:
        last = file.RepositoryFactory().open(str(workspace)).latest_id()
        # A killed run has no number. It must not pass as the one before it.
        path = max([folder / str(last), *folder.glob("tmp*")], key=_written)
    except (abstract.RepositoryNotFound, KeyError, ValueError, OSError):
        raise BadInput(
            f"{folder} holds no finished run. "
            "Go to the folder where `tempest run` ran, or name a SUBUNIT-FILE"
        ) from None
    return read(path)


def contents(path: Path) -> bytes:
    """The file's bytes, or BadInput if it is unreadable or compressed."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise BadInput(
            f"{path}: {error.strerror}. Name a file that `stestr last --subunit` wrote"
        ) from None
    for signature, (kind, command) in COMPRESSED.items():
        if data.startswith(signature):
            raise BadInput(f"{path} is compressed with {kind}. Unpack it first, with `{command}`")
    return data


def parse(path: Path, data: bytes) -> Run:
    """Version 2 is binary packets, with any text between them. Version 1 is such text."""
    run, packets = Run(str(path)), _Packets()
    with _noting_damage(run):
        packets.read(data)
    if VERSION_1_LINE.search(packets.text):
        _read_version_1(bytes(packets.text), run)
    for test in packets.tests:
        run.add(test)
    # stestr writes a run to tmp*, and gives it a number when it ends.
    if any(p.match(".stestr/tmp*") for p in (path.absolute(), path.resolve())):
        run.damage.append("the last run was killed, or is still going")
    return run


class _Packets:
    """Separates the tests of version 2 from the text around them."""

    def __init__(self) -> None:
        self.tests: list[Mapping[str, Any]] = []
        self.text = bytearray()
        self._collector = testtools.StreamToDict(self.tests.append)

    def read(self, data: bytes) -> None:
        if _is_text(data):  # then it has no packet, and subunit is slow to find that out
            self.text += data
            return
        self._collector.startTestRun()
        try:
            subunit.ByteStreamToStreamResult(io.BytesIO(data), "stdout").run(self)
        finally:
            self._collector.stopTestRun()

    def status(self, test_id: str | None = None, **event: Any) -> None:
        if test_id is None:
            self.text += event.get("file_bytes") or b""
        else:
            self._collector.status(test_id, **event)


def _read_version_1(text: bytes, run: Run) -> None:
    collector, ignored = testtools.StreamToDict(run.add), io.BytesIO()
    result = testtools.ExtendedToStreamDecorator(collector)
    result.startTestRun()
    with _noting_damage(run):
        subunit.ProtocolTestCase(io.BytesIO(text), passthrough=ignored).run(result)
    result.stopTestRun()
    # After a test that has no end, the parser ignores the tests that follow, even their failures.
    if VERSION_1_LINE.search(ignored.getvalue()):
        run.damage.append(MISHAPS["subunit.parser"])


@contextlib.contextmanager
def _noting_damage(run: Run) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception:  # the parsers raise whatever the bad bytes lead them to
        run.damage.append(MISHAPS["subunit.parser"])


def _is_text(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _never_ended(texts: Mapping[str, str]) -> bool:
    """In .stestr/, a test that was cut short is a failure with no traceback of its own."""
    return not texts or "_StringException: lost connection during" in texts.get("traceback", "")


def _written(path: Path) -> int:
    return path.stat().st_mtime_ns


def _name(test_id: str) -> str:
    return test_id.partition("[")[0]
