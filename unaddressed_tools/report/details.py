# SPDX-License-Identifier: Apache-2.0
"""What follows the verdict in the terminal: `--details`, the ids, and `--against`."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby

from unaddressed_tools import words
from unaddressed_tools.report import answer, results
from unaddressed_tools.report.changes import ABSENT, Changes, signed
from unaddressed_tools.report.results import DEFECT, FAILED, SKIPPED, ReportedTest
from unaddressed_tools.report.verdict import Report

MESSAGE_LINES = 40  # of a message's first paragraph. The others are never cut
FACT_VALUES = 3  # with dynamic credentials, each class has a project of its own


def render(report: Report) -> str:
    return _joined(
        _facts(report),
        _claims(report),
        _skips(report),
        ["Notes", *notes] if (notes := list(_notes(report))) else (),
        _failures("Stopped by the environment, which disproves nothing", report.stopped),
        _failures("Failed", report.failures),
        _run(report),
    )


def ids(report: Report) -> str:
    """Those of the first test of each cause."""
    tests = (failure.first for failure in report.by_cause)
    return _joined(
        *(
            [f"Ids of {test.short_name}, for the cloud's logs", textwrap.indent(text, "  ")]
            for test in tests
            if (text := test.resources["resources"])
        )
    )


def changed(changes: Changes) -> str:
    return _joined(_changes(changes))


def _joined(*sections: Iterable[str]) -> str:
    # Only our own lines start at the margin, so that no test's text can pose as the verdict.
    texts = ("\n".join(re.sub(r"\n(?=\S)", "\n    ", line) for line in each) for each in sections)
    return words.printable("\n\n".join(filter(None, texts)))


def _facts(report: Report) -> Iterator[str]:
    if facts := report.facts:
        yield "Tested"
        width = max(map(len, facts))
        for name, values in facts.items():
            more = f" and {len(values) - FACT_VALUES} more" if len(values) > FACT_VALUES else ""
            text = ", ".join(values[:FACT_VALUES]).strip() + more
            yield f"  {name:{width}}  " + text.replace("\n", "\n" + " " * (width + 4))


def _claims(report: Report) -> Iterator[str]:
    if report.results:
        yield "Claims (* core)"
        width = max(len(claim.id) for claim in report.claims) + 1
        margin = " " * (width + 16)
        for claim in report.claims:
            status = claim.status.upper() if claim.status == FAILED else claim.status
            seen = ", ".join(filter(None, [*claim.backend, claim.reach]))
            label = claim.id + "*" * claim.core
            yield f"  {label:{width}} {status:12} {claim.text}" + (seen and f" [{seen}]")
            yield from (margin + note for note in claim.notes)
            for result in claim.measuring:
                yield from _figures(result, margin)


def _figures(result: ReportedTest, margin: str) -> Iterator[str]:
    yield f"{margin}{result.short_name} measured"
    subjects = results.by_subject(result.measurements)
    left = max(map(len, subjects))
    middle = max(len(detail) for values in subjects.values() for detail, _ in values)
    for subject, values in subjects.items():
        for n, (detail, value) in enumerate(values):
            yield f"{margin}  {'' if n else subject:{left}}  {detail:{middle}}  {value}"


def _skips(report: Report) -> Iterator[str]:
    if groups := report.by_reason(SKIPPED) | report.by_reason(DEFECT):
        yield "Skipped"
        for reason, group in groups.items():
            yield f"  {reason}"
            yield _names(group, "      ")


def _notes(report: Report) -> Iterator[str]:
    for result in report.results:
        if result.measurements and not result.main_claim:
            yield from _figures(result, "  ")
        if flaws := result.flaws:
            many, first = words.count(len(flaws), "attempt"), words.one_line(flaws[0])
            yield f"  {result.short_name} passed, with {many} not perfect. The first: {first}"
        if retries := result.record.retries:
            many, first = words.count(len(retries), "request"), words.one_line(retries[0])
            yield f"  {result.short_name} sent {many} again. The first: {first}"


def _failures(title: str, failed: list[ReportedTest]) -> Iterator[str]:
    if failed:
        yield title
    for message, group in results.grouped((_message(each), each) for each in failed).items():
        yield _names(group, "  ")
        yield textwrap.indent(message, "      ")


def _message(failure: ReportedTest) -> str:
    first, gap, rest = "\n".join(answer.message(failure)).partition("\n\n")
    lines = first.split("\n")
    if len(lines) > MESSAGE_LINES:
        middle = slice(MESSAGE_LINES // 2, -MESSAGE_LINES // 2)
        lines[middle] = ["[...]", *(line for line in lines[middle] if line.endswith("WRONG"))]
    return "\n\n".join(
        filter(None, ("\n".join(lines) + gap + rest, failure.resources["resources"]))
    )


def _changes(changes: Changes) -> Iterator[str]:
    yield f"Changes since {changes['source']} (its verdict: {changes['verdict']})"
    for change in changes["claims"] + changes["tests"]:
        if ABSENT not in change.values() or change["after"] == FAILED:
            yield f"  {words.short(change['name'])}: {change['before']} -> {change['after']}"
    # A different selection of tests changes dozens at once, so these are listed by class.
    for label, side in ("Only in this run", "before"), ("Only in the earlier run", "after"):
        if names := [change["name"] for change in changes["tests"] if change[side] == ABSENT]:
            text = f"  {label}: {words.tests(names)}"
            yield textwrap.fill(text, 100, subsequent_indent="      ", break_long_words=False)
    if not changes["claims"] + changes["tests"]:
        yield "  No claim or test changed"
    for test, group in groupby(changes["figures"], lambda change: change["test"]):
        yield f"  {words.short(test)}"
        rows = [(c["name"], c["before"], c["after"], signed(c["percent"])) for c in group]
        left, olds, news, percents = (max(map(len, each)) for each in zip(*rows, strict=True))
        for name, old, new, percent in rows:
            line = f"{name:{left}}  {old:>{olds}} -> {new:>{news}}  {percent:>{percents}}"
            yield f"      {line}".rstrip()


def _names(group: list[ReportedTest], indent: str) -> str:
    names = words.tests(result.name for result in group)
    return textwrap.fill(
        names, 100, initial_indent=indent, subsequent_indent=indent, break_long_words=False
    )


def _run(report: Report) -> Iterator[str]:
    when = f", started {report.run.started:%Y-%m-%d %H:%M %Z}" if report.run.started else ""
    yield f"Run: {report.run.source}{when}"
    yield f"  {report.scope}"
    if report.cost:
        yield f"  {report.cost}"
