# SPDX-License-Identifier: Apache-2.0
"""The report, as a few lines: the verdict, each cause of a failure, and what the run covered."""

import functools
import re
import shutil
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from unaddressed_tools import advice, words
from unaddressed_tools.report import answer, results
from unaddressed_tools.report.answer import BACKGROUND, DETAIL, USEFUL, Line
from unaddressed_tools.report.evidence import MEASURED, Claim
from unaddressed_tools.report.failures import Failure
from unaddressed_tools.report.results import FAILED, SKIPPED
from unaddressed_tools.report.verdict import Report

ROWS, ROWS_PER_CAUSE = 12, 12  # so one failure fits a screen of 25, with the name of its page
WHOLE_CAUSES = 3  # any others get a line each
MARGIN = "margin"  # the label of a line that starts there. No test's text does, so none can pose
KEPT = "Kept"  # the label of lines that take no room from the others
LABEL_WIDTH = 10


def render(report: Report, flags: advice.Flags | None = None) -> str:
    """flags: those to print beside the options that it names."""
    lines = [*_verdict(report), *_failures(report), *_summary(report)]
    room = ROWS + ROWS_PER_CAUSE * min(len(report.by_cause), WHOLE_CAUSES)
    for line in lines:
        if not line.verbatim:
            line.text, line.short = (advice.with_flags(t, flags) for t in (line.text, line.short))
    width = max(shutil.get_terminal_size().columns, 40)
    return words.printable("\n".join(_layout(_fitted(lines, room, width), width)))


def _verdict(report: Report) -> Iterator[Line]:
    yield Line(MARGIN, f"Verdict: {report.verdict.upper()}{report.caveat}")
    yield from (Line("", remark) for remark in report.remarks)


def _failures(report: Report) -> Iterator[Line]:
    for n, failure in enumerate(report.by_cause):
        first = failure.first
        label = "Stopped" if first.trouble else "Failed"
        if 0 < n <= WHOLE_CAUSES:
            yield Line(MARGIN, "")
        if n >= WHOLE_CAUSES:
            yield Line(label, f"{failure.names}: {first.drop.sentence or first.headline}")
            continue
        yield Line(label, failure.names)
        yield _meaning(label, failure, report)
        yield from answer.lines(first)
    # The user asked for these, and the command that removes them is here, so they are never cut.
    for text in dict.fromkeys(test.resources["kept"] for test in report.results):
        yield from (Line(KEPT, line.strip(), verbatim=True) for line in text.splitlines())


def _meaning(label: str, failure: Failure, report: Report) -> Line:
    if failure.first.trouble:
        return Line(label, f"This says nothing about unaddressed ports: {failure.first.trouble}.")
    broken = [claim for claim in report.claims if claim.id in failure.disproves]
    if len(broken) == 1:
        short = f"{broken[0].id} does not hold"
        return Line(label, f"{short}: {broken[0].text}", USEFUL, short)
    return Line(label, f"{_ids(broken)} do not hold" if broken else "This disproves no claim.")


def _summary(report: Report) -> Iterator[Line]:
    if not report.results:
        return
    if report.by_cause:
        yield Line(MARGIN, "", BACKGROUND)
    for claim in report.claims:
        if claim.status in (MEASURED, FAILED) or claim.id in report.required:
            yield from _figures(claim, DETAIL if report.by_cause else answer.ESSENTIAL)
    for tested in (test.record.appliance for test in report.results):
        if gaps := [f"{each.event}, {each.gap:.2f} s" for each in tested.failovers if each.ok]:
            yield Line(MARGIN, f"Failover gaps: {'; '.join(gaps)}")
    for name in report.absent_defects:
        fix = "remove it from [unaddressed] known_defects"
        yield Line(MARGIN, f"The known defect {name} no longer shows: {fix}")
    foreign = f"; {report.foreign} of other suites, not judged" if report.foreign else ""
    absent = f"; {len(report.absent)} not in this run" if report.absent else ""
    yield Line(MARGIN, f"Tests: {report.tally}{absent}{foreign}", verbatim=True)
    for n, reason in enumerate(report.by_reason(SKIPPED)):
        yield Line("", f"skipped: {words.one_line(reason)}", BACKGROUND + n)
    if notes := _notes(report):
        yield Line("", notes, USEFUL if report.verdict == "pass" else BACKGROUND)
    last = USEFUL if report.by_cause else answer.ESSENTIAL  # an admin's commands may be long
    yield from _claims(report, last)
    reach = report.reach or "not seen"
    yield Line(MARGIN, f"Backend: {report.backend_text}. Traffic: {reach}.", last)
    if cloud := ", ".join(report.facts.get("cloud", [])[:1] + report.facts.get("region", [])[:1]):
        yield Line(MARGIN, f"Cloud: {cloud}", DETAIL + 10)
    if report.cost:
        yield Line(MARGIN, f"Cost: {report.cost}", BACKGROUND + 100)
    yield Line(MARGIN, f"{report.age.capitalize()}. --details or --html shows all of it.")


def _figures(claim: Claim, rank: int) -> Iterator[Line]:
    for test in claim.measuring:
        for subject, values in results.by_subject(test.measurements).items():
            text = "; ".join(f"{detail} {value}".strip() for detail, value in values)
            yield Line(MARGIN, f"{claim.id}, {subject}: {text}", rank)


def _notes(report: Report) -> str:
    flaws = sum(len(test.flaws) for test in report.results)
    retries = sum(len(test.record.retries) for test in report.results)
    counts = (flaws, "attempt", "not perfect"), (retries, "API request", "sent again")
    return ", ".join(f"{words.count(n, noun)} {what}" for n, noun, what in counts if n)


def _claims(report: Report, rank: int) -> Iterator[Line]:
    others = {claim.id: claim for claim in report.not_asked_for}
    asked = results.grouped((c.status, c) for c in report.claims if c.id not in others)
    states = (f"{_ids(claims)} {status}" for status, claims in asked.items())
    yield Line(MARGIN, f"Claims: {'; '.join(states)}", rank)
    if others:
        yield Line(MARGIN, f"Not asked for: {_ids(others.values())}", rank)


def _ids(claims: Iterable[Claim]) -> str:
    """As "N1-N3, N8, P1, P2"."""

    def run_of(pair: tuple[int, str]) -> object:
        found = re.fullmatch(r"([A-Z])(\d{1,3})", pair[1])
        return (found[1], int(found[2]) - pair[0]) if found else pair

    runs = ([id for _, id in run] for _, run in groupby(enumerate(c.id for c in claims), run_of))
    return ", ".join(f"{run[0]}-{run[-1]}" if run[2:] else ", ".join(run) for run in runs)


def _fitted(lines: list[Line], room: int, width: int) -> list[Line]:
    """Lines give way in the order of their ranks, until the others fit or all are essential."""

    def rows() -> int:
        counted = _layout([line for line in lines if line.label != KEPT], width)
        return sum(max(len(row) - 1, 0) // width + 1 for row in counted)

    while rows() > room and (line := max(reversed(lines), key=lambda each: each.rank)).rank:
        n = next(n for n, each in enumerate(lines) if each is line)
        short = replace(line, text=line.short, rank=answer.ESSENTIAL, short="")
        beside = [each.text for each in lines[n - 1 : n + 2 : 2]]  # a cut is marked once
        lines[n : n + 1] = [short] if line.short and line.short not in beside else []
    return lines


def _layout(lines: list[Line], width: int) -> Iterator[str]:
    for label, group in groupby(lines, lambda line: line.label):
        if label == MARGIN:
            first, later = "", "  "
        elif label:
            first, later = f"  {label}".ljust(LABEL_WIDTH), " " * LABEL_WIDTH
        else:
            first, later = "  ", "    "
        for line in group:
            if line.verbatim or not line.text:
                yield from (first + line.text).replace("\n", f"\n{later}").split("\n")
            else:
                yield from _wrapped(line.text, width, first, later)
            if first.strip():
                first = later


@functools.cache  # `_fitted` asks again for each line that gives way
def _wrapped(text: str, width: int, first: str, later: str) -> list[str]:
    """An id or a path stays whole, to be copied."""
    wrapper = textwrap.TextWrapper(width, first, later)
    wrapper.break_long_words = wrapper.break_on_hyphens = False
    return wrapper.wrap(text)
