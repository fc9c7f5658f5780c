"""The report, as compact text."""

import textwrap
from collections.abc import Iterator

from unaddressed_tempest_plugin import words
from unaddressed_tempest_plugin.report.changes import ABSENT, Changes
from unaddressed_tempest_plugin.report.results import DEFECT, FAILED, PASSED, SKIPPED, Result
from unaddressed_tempest_plugin.report.verdict import NOT_RUN, Claim, Report

MESSAGE_LINES = 40  # of a message's first paragraph. The others are never cut
FACT_VALUES = 3  # with dynamic credentials, each class has a project of its own


def render(report: Report, changes: Changes | None = None) -> str:
    sections = (
        _facts(report),
        _claims(report),
        _skips(report),
        _notes(report),
        _failures("Stopped by trouble that says nothing about unaddressed ports", report.stopped),
        _failures("Failed", report.failures),
        _changes(changes) if changes else (),
        _verdict(report),
    )
    return words.printable("\n\n".join(filter(None, map("\n".join, sections))))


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
        for claim in report.claims:
            status = claim.status.upper() if claim.status == FAILED else claim.status
            yield f"  {claim.id}{'*' if claim.core else ' '} {status:12} {claim.text}{_note(claim)}"
            if claim.defects:
                but = "except for " if claim.status == PASSED else ""
                yield f"{'':19}{but}known defect {', '.join(claim.defects)}"
            elif claim.status == NOT_RUN and claim.having(PASSED) + claim.having(FAILED):
                yield f"{'':19}not proved: {claim.why_unproved}"


def _note(claim: Claim) -> str:
    notes = ", ".join(filter(None, [*claim.backend, claim.reach]))
    return notes and f" [{notes}]"


def _skips(report: Report) -> Iterator[str]:
    if groups := report.by_reason(SKIPPED) | report.by_reason(DEFECT):
        yield "Skipped"
        for reason, group in groups.items():
            yield f"  {reason}"
            yield _names(group, "      ")


def _notes(report: Report) -> Iterator[str]:
    notes = [
        f"  The known defect {name} no longer shows: remove it from [unaddressed] known_defects"
        for name in report.absent_defects
    ]
    for result in report.having(PASSED):
        if attempts := result.imperfect_attempts:
            notes.append(
                f"  {result.short_name} passed, with {words.count(len(attempts), 'attempt')} "
                f"not perfect. The first: {words.one_line(attempts[0])}"
            )
    if notes:
        yield "Notes"
        yield from notes


def _failures(title: str, failed: list[Result]) -> Iterator[str]:
    groups: dict[str, list[Result]] = {}
    for result in failed:
        paragraphs = _shortened(result.reason), result.resources, result.kept
        groups.setdefault("\n\n".join(filter(None, paragraphs)), []).append(result)
    if groups:
        yield title
    for message, group in groups.items():
        yield _names(group, "  ")
        yield textwrap.indent(message, "      ")


def _shortened(message: str) -> str:
    first, gap, rest = message.partition("\n\n")
    lines = first.split("\n")
    if len(lines) > MESSAGE_LINES:
        middle = slice(MESSAGE_LINES // 2, -MESSAGE_LINES // 2)
        lines[middle] = ["[...]", *(line for line in lines[middle] if line.endswith("WRONG"))]
    return "\n".join(lines) + gap + rest


def _changes(changes: Changes) -> Iterator[str]:
    yield f"Changes since {changes.source} (its verdict: {changes.verdict})"
    for change in changes.claims:
        yield f"  {change.name}: {change.before} -> {change.after}"
    for change in changes.tests:
        if ABSENT not in (change.before, change.after) or change.after == FAILED:
            yield f"  {words.tests([change.name])}: {change.before} -> {change.after}"
    # A different selection of tests changes dozens at once, so these are listed by class.
    for label, names in (
        ("Only in this run", [c.name for c in changes.tests if c.before == ABSENT]),
        ("Only in the earlier run", [c.name for c in changes.tests if c.after == ABSENT]),
    ):
        if names:
            text = f"  {label}: {words.tests(names)}"
            yield textwrap.fill(text, 100, subsequent_indent="      ", break_long_words=False)
    if not changes.claims and not changes.tests:
        yield "  No claim or test changed"


def _names(group: list[Result], indent: str) -> str:
    names = words.tests(result.name for result in group)
    return textwrap.fill(
        names, 100, initial_indent=indent, subsequent_indent=indent, break_long_words=False
    )


def _verdict(report: Report) -> Iterator[str]:
    when = f", started {report.started:%Y-%m-%d %H:%M %Z}" if report.started else ""
    yield f"Run: {report.source}{when}"
    if report.results:
        absent = f"; {len(report.absent)} not in this run" if report.absent else ""
        foreign = f"; {report.foreign} of other suites, not judged" if report.foreign else ""
        yield f"Tests: {report.tally}{absent}{foreign}"
        backend = ", ".join(report.backend) or "not seen"
        yield f"Backend: {backend}. Traffic: {report.reach or 'not seen'}."
    yield f"Verdict: {report.verdict.upper()}"
    yield from (f"  {reason}" for reason in report.reasons)
    yield f"  {report.scope}"
