# SPDX-License-Identifier: Apache-2.0
"""Picks out of a run the tests that the report is about, each with its claims and its record."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from unaddressed_tempest_plugin import causes, claims
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tempest_plugin.record import ATTACHMENT, Check, Drop, Record
from unaddressed_tools import words
from unaddressed_tools.report import json_input, migration
from unaddressed_tools.report.catalog import Catalog, Declared, claims_in
from unaddressed_tools.report.raised import Raised
from unaddressed_tools.report.stream import Run, SubunitTest, class_of

PASSED, FAILED, DEFECT, SKIPPED = "passed", "failed", "known defect", "skipped"
STOPPED = "stopped by the environment"  # a failure that says nothing about unaddressed ports
PACKAGE = "unaddressed_tempest_plugin."
CLASS_STEPS = {"setUpClass": causes.SET_UP, "tearDownClass": causes.CLEANUP}  # and their causes
MEASUREMENT = re.compile(r"-?\d{1,15}(\.\d{1,15})? [^\d\s]\S*")  # a figure such as "0.40 s"
HOST_TRACE = "host-trace-"  # an attachment's name, before the host's
_ORDER = {claim: place for place, claim in enumerate(claims.CLAIMS)}

Key = TypeVar("Key")
Value = TypeVar("Value")


@dataclass
class ReportedTest:
    """One test, or a class that failed as a whole, with what its end does to its claims."""

    name: str
    status: str
    record: Record
    subunit: SubunitTest
    reason: str = ""  # why it skipped or failed
    proves: list[str] = field(default_factory=list)  # in whole, or as one of their parts
    measured: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    disproves: list[str] = field(default_factory=list)
    trouble: str = ""  # the cause, if the environment stopped it

    @property
    def claims(self) -> list[str]:
        named = [*self.record.claims, *self.proves, *self.measured, *self.left_out, *self.disproves]
        return sorted(dict.fromkeys(named), key=lambda claim: _ORDER.get(claim, len(_ORDER)))

    @property
    def state(self) -> str:
        return STOPPED if self.trouble else self.status

    @property
    def short_name(self) -> str:
        return words.short(self.name)

    @property
    def headline(self) -> str:
        """Why it failed or skipped, in one line."""
        return words.first_line(self.record.headline or self.reason)

    @property
    def whose_fault(self) -> str:
        """The sentence that says so, if this is the failed test of the user's own appliance."""
        return self.reason.partition("\n")[0] if self.status == FAILED and self.record.fault else ""

    @cached_property
    def failed_checks(self) -> list[Check]:
        """Those that its message is about: not a control's, nor one that the test got over."""
        checks = self.record.checks if self.status == FAILED else ()
        found = {c.problem: c for c in reversed(checks) if not c.ok and c.problem in self.reason}
        return list(reversed(found.values()))

    @property
    def failed_check(self) -> Check | None:
        """The one of which most is known."""
        return max(self.failed_checks, key=lambda c: bool(c.drop.host), default=None)

    @property
    def drop(self) -> Drop:
        return self.failed_check.drop if self.failed_check else Drop()

    @property
    def host_traces(self) -> dict[str, str]:
        """What each host's own tools said of the lost packet, by the host's name."""
        names = (name for name in self.subunit.attachments if name.startswith(HOST_TRACE))
        return {name.removeprefix(HOST_TRACE): self.subunit.text(name) for name in names}

    @property
    def flaws(self) -> list[str]:
        """Each attempt that was not perfect, if the test passed."""
        return [
            f"{check.title}, {row.flow}, {row.probe}: wanted {row.want}; got {attempt.text}"
            for check in self.record.checks
            for row in check.rows
            for attempt in row.attempts
            if self.status == PASSED and not attempt.ok
        ]

    @property
    def evidence(self) -> dict[str, str]:
        """A failure's other attachments."""
        names = self.subunit.attachments if self.status == FAILED else ()
        texts = {name: self.subunit.text(name) for name in names if name != ATTACHMENT}
        return {n: text for n, text in texts.items() if text.strip() and HOST_TRACE not in n}

    @property
    def resources(self) -> dict[str, str]:
        """The ids of what a failed test had made, and how to log in to any VMs that it kept."""
        return {name: self.subunit.text(name).strip() for name in ("resources", "kept")}

    @property
    def measurements(self) -> dict[str, str]:
        """The figures that show beside its main claim: the measured ones, and what limited them."""
        figures = self.record.figures.items()
        return {n: v for n, v in figures if MEASUREMENT.fullmatch(v) or n.endswith(", limited by")}

    @property
    def main_claim(self) -> str:
        """Where its figures show, whether it passed or not."""
        return next(iter([*self.record.measured, *self.record.proves, *self.record.claims]), "")

    @property
    def main_check(self) -> Check | None:
        """The check to draw: the one that went wrong, or else the first with the most in it."""
        checks = self.record.checks
        fullest = max(checks, key=lambda c: (not c.ok, len(c.chain + c.listeners)), default=None)
        return self.failed_check or fullest


def grouped(pairs: Iterable[tuple[Key, Value]]) -> dict[Key, list[Value]]:
    groups: dict[Key, list[Value]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def by_subject(figures: dict[str, str]) -> dict[str, list[tuple[str, str]]]:
    """A figure named "TCP, ratio" is the detail "ratio" of the subject "TCP"."""
    split = ((name.partition(", "), value) for name, value in figures.items())
    return grouped((subject, (detail, value)) for (subject, _, detail), value in split)


def judged(run: Run) -> Iterator[SubunitTest]:
    """Our tests, all that carry a record, and the class steps of the packages that have such."""
    marked = [test.name for test in run.tests if ATTACHMENT in test.attachments]
    marked += [cls for cls, ids in run.ids.items() if any(map(claims_in, ids.values()))]
    packages = {name.partition(".")[0] for name in marked}
    for test in run.tests:
        if test.name.startswith(f"{PACKAGE}tests.") or ATTACHMENT in test.attachments:
            yield test
        elif test.method in CLASS_STEPS:
            raised = Raised(test.text("traceback"))
            if test.name.partition(".")[0] in packages or raised.type.startswith(PACKAGE):
                yield test


def reported(tests: list[SubunitTest], run: Run, catalog: Catalog) -> Iterator[ReportedTest]:
    """A class's skip is a skip of each of its tests. Its failure is one, with all their claims."""
    classes = grouped((class_of(name), name) for name in catalog)
    for test in tests:
        if test.method not in CLASS_STEPS:
            yield _reported(test.name, _record(test, catalog), test)
            continue
        cls = class_of(test.name)
        listed = {n: id for n, id in run.ids[cls].items() if n.startswith(f"{cls}.test")}
        members = {
            name: catalog[name].claims if name in catalog else claims_in(listed[name])
            for name in list(listed) or classes.get(cls, [])
        }
        if test.status != "skip" or not members:
            members = {test.name: [claim for each in members.values() for claim in each]}
        for name, named in members.items():
            yield _reported(name, Record(claims={c: claims.text(c) for c in named}), test)


def _record(test: SubunitTest, catalog: Catalog) -> Record:
    """In today's version, whichever release wrote it."""
    try:
        data = test.attachments.get(ATTACHMENT)
        record = json_input.record(bytes(data)) if data else Record(version=1)
    except ValueError as error:
        raise BadInput(
            f"cannot read the {ATTACHMENT} of {test.name}: {error}. "
            "Use the version of the plugin that made the run"
        ) from None
    named = claims_in(test.id)
    declared = catalog.get(test.name) or Declared(named, migration.proved_by(test.id, named))
    if not record.claims:
        record.claims = {claim: claims.text(claim) for claim in named}
        record.proves = [claim for claim in declared.proves if claim in named]
    migration.upgrade(record, test, declared)
    return record


def _reported(name: str, record: Record, test: SubunitTest) -> ReportedTest:
    if test.status == "success":
        proves = [claim for claim in record.proves if claim not in record.measured]
        return ReportedTest(
            name, PASSED, record, test, "", proves, record.measured, record.left_out
        )
    if test.status in ("skip", "xfail"):
        reason = test.text("reason").strip() or "no reason given"
        return ReportedTest(name, DEFECT if record.defect else SKIPPED, record, test, reason)
    if not record.problem:  # a class's step, or an error that the base class never saw
        # The first traceback is what ended the test. Any others are from cleaning up after that.
        raised, cause = Raised(test.text("traceback")), CLASS_STEPS.get(test.method)
        record.problem = str(raised)
        record.trouble = (raised.cause or cause) if cause else (record.trouble or causes.TEST)
    trouble = "" if record.disproves else record.trouble
    return ReportedTest(
        name, FAILED, record, test, record.problem, disproves=record.disproves, trouble=trouble
    )
