# SPDX-License-Identifier: Apache-2.0
"""Finds a run, and reads from its subunit stream how each test ended."""

import contextlib
import os
import re
import shlex
import stat
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import subunit

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tempest_plugin.record import ATTACHMENT
from unaddressed_tools import words
from unaddressed_tools.report.parser import Parser

MAX_MIB = 256
MAX_AGE = 3600  # seconds, for a run that was not named
KEPT_BYTES = 2**18  # of each end of a long attachment
# A `tempest run` that dies at its start stores no run. One of these is then newer than the last.
STARTUP_FILES = ("tempest.log", "logs/tempest.log", ".stestr.conf", "etc/tempest.conf")

DAMAGED = "the stream is damaged or cut off"
# Tests that subunit and stestr make up, to say that something went wrong with the run itself.
RUN_ERRORS = {"subunit.parser": DAMAGED, "process-returncode": "a test worker died"}
# `run` writes these before and after all its tests, as attachments that belong to no test.
RUN_STARTS, RUN_ENDS = "unaddressed-run-starts", "unaddressed-run-ends"


@dataclass
class SubunitTest:
    """One test, or a step of its class, which is named `pkg.mod.Class.setUpClass`."""

    id: str
    name: str
    started: datetime | None
    status: str = ""  # subunit's: inprogress, success, fail, skip, xfail, uxsuccess
    seconds: float | None = None
    attachments: dict[str, bytearray] = field(default_factory=dict)

    @property
    def method(self) -> str:
        return self.name.rpartition(".")[2]

    def text(self, attachment: str) -> str:
        return self.attachments.get(attachment, b"").decode(errors="replace")

    def attach(self, name: str, data: bytes) -> None:
        # Tempest's log holds API bodies, private keys among them: not for a page that is passed on.
        if not name.startswith("pythonlogging"):
            whole = self.attachments.setdefault(name, bytearray())
            if name == ATTACHMENT or len(whole) + len(data) <= 2 * KEPT_BYTES:
                whole += data
            else:
                head, tail = whole + data[:KEPT_BYTES], whole + data[-KEPT_BYTES:]
                whole[:] = head[:KEPT_BYTES] + b"\n[...]\n" + tail[-KEPT_BYTES:]


class Run:
    """What a stream holds."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.tests: list[SubunitTest] = []  # those that ended
        self.ids: dict[str, dict[str, str]] = defaultdict(dict)  # by class and name, listed or run
        self.damage: list[str] = []  # why the stream is not the whole run
        self.started: datetime | None = None
        self.ended: datetime | None = None
        self.open_runs = 0  # how many more RUN_STARTS it has than RUN_ENDS
        self._running: dict[tuple[str, str | None], SubunitTest] = {}  # by id and route code
        self._listed: dict[str, set[str]] = defaultdict(set)  # by class: those with no end since
        self._cut_off: set[str] = set()

    def status(self, test_id: str | None, test_status: str | None = None, **event: Any) -> None:
        """Takes the stream's next event, as testtools.StreamResult does."""
        if test_id is None:
            self.open_runs += {RUN_STARTS: 1, RUN_ENDS: -1}.get(event.get("file_name", ""), 0)
            return
        if test_id in RUN_ERRORS:
            self.damage.append(RUN_ERRORS[test_id])
            return
        if now := event.get("timestamp"):
            self.started, self.ended = min(self.started or now, now), max(self.ended or now, now)
        key = test_id, event.get("route_code")
        if not (test := self._running.get(key)):
            name = re.sub(r"^(\w+) \((.+)\)$", r"\2.\1", test_id.partition("[")[0])
            test = self._running[key] = SubunitTest(test_id, name, now)
            self.ids[class_of(name)][name] = test_id
        if event.get("file_bytes"):
            test.attach(event["file_name"], event["file_bytes"])
        if test_status == "exists":
            self._listed[class_of(test.name)].add(test.name)
            if not test.status:
                del self._running[key]
        elif test_status == "inprogress":
            if test.status:  # a second run of it, after the first was cut off
                self._cut_off.add(test.name)
            test.status = test_status
        elif test_status:
            test.seconds = (now - test.started).total_seconds() if now and test.started else None
            self._end(self._running.pop(key), test_status)

    def unfinished(self) -> list[str]:
        """Tests that were listed or begun, and did not end. An earlier pass does not count."""
        running = (test.name for test in self._running.values())
        return sorted(self._cut_off.union(running, *self._listed.values()))

    def _end(self, test: SubunitTest, status: str) -> None:
        # In .stestr/, a test that was cut short is a failure with no traceback of its own.
        lost = "_StringException: lost connection during" in test.text("traceback")
        if status == "fail" and (lost or not test.attachments):
            self._cut_off.add(test.name)
            return
        if status == "success" and not test.status:  # its start is missing, and perhaps more
            self.damage.append(DAMAGED)
        if status not in ("fail", "uxsuccess"):
            needed = test.attachments.keys() & {ATTACHMENT, "reason"}
            test.attachments = {name: test.attachments[name] for name in needed}
        test.status = status
        self.tests.append(test)
        owner = class_of(test.name)
        self._listed[owner].discard(test.name)
        if test.method == "setUpClass":
            del self._listed[owner]
        elif test.method == "setUpModule":
            for cls in [each for each in self._listed if each.startswith(f"{owner}.")]:
                del self._listed[cls]


def class_of(name: str) -> str:
    return name.rpartition(".")[0]


@contextlib.contextmanager
def marking_ends(path: Path) -> Iterator[None]:
    """Around the `tempest run`s that add to one stream, so that a cut between two of them shows."""

    def mark(name: str) -> None:
        with path.open("ab") as file:
            subunit.StreamResultToBytes(file).status(file_name=name, file_bytes=b"", eof=True)

    mark(RUN_STARTS)
    yield
    mark(RUN_ENDS)  # not after an error or an interrupt


def read(path: Path) -> Run:
    """path: a subunit stream of version 1 or 2, or several of them joined."""
    with opened(path) as file:
        return parse(path, file)


def read_last(workspace: Path) -> Run:
    """The workspace's last run, or BadInput if that is not a current one."""
    from stestr.repository import abstract, file  # here, since it is slow to import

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
    age = time.time() - min(written, run.ended.timestamp() if run.ended else written)
    # The workers of a run that was cut off go on logging, and such a run cannot pass.
    files = [] if run.damage or run.unfinished() else [workspace / name for name in STARTUP_FILES]
    newer = [each for each in files if each.exists() and each.stat().st_mtime > written]
    if age > MAX_AGE or newer:
        since = f", and {newer[0]} was written after it" if newer else ""
        raise BadInput(
            f"the last stored run ended {words.duration(max(age, 0))} ago{since}. "
            "A later `tempest run` may have died at its start. Run the tests again, "
            f"or name the old run: unaddressed-tempest report {shlex.quote(str(path))}"
        )
    return run


@contextlib.contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """A file that can seek. What comes from a pipe is copied into a temporary one."""
    try:
        with contextlib.ExitStack() as stack:
            file: IO[bytes] = stack.enter_context(path.open("rb"))
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                while file.tell() <= MAX_MIB * 2**20 and (data := pipe.read(2**20)):
                    file.write(data)
            if file.seek(0, os.SEEK_END) > MAX_MIB * 2**20:
                fix = "Name a run of this plugin's tests only"
                raise BadInput(f"{path} is over {MAX_MIB} MiB. {fix}")
            file.seek(0)
            yield file
    except OSError as error:
        raise BadInput(
            f"{path}: {error.strerror}. Name a file that `stestr last --subunit` wrote"
        ) from None


def parse(path: Path, file: IO[bytes]) -> Run:
    run = Run(str(path))
    if not Parser(file, run.status).parse() or run.open_runs:
        run.damage.append(DAMAGED)
    # stestr writes a run to tmp*, and gives it a number when it ends.
    if any(p.match(".stestr/tmp*") for p in (path.absolute(), path.resolve())):
        run.damage.append("the last run was killed, or is still going")
    return run
