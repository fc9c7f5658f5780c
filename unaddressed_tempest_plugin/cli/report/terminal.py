"""The report, as compact text."""

import textwrap
from collections.abc import Iterator

from unaddressed_tempest_plugin.cli import words
from unaddressed_tempest_plugin.cli.report.results import DEFECT, FAILED, PASSED, SKIPPED, Result
from unaddressed_tempest_plugin.cli.report.verdict import Claim, Report

MESSAGE_LINES = 20


def render(report: Report) -> str:
    sections = (_claims(report), _skips(report), _failures(report), _verdict(report))
    return words.printable("\n\n".join(filter(None, map("\n".join, sections))))


def _claims(report: Report) -> Iterator[str]:
    if report.results:
        yield "Claims (* core)"
        for claim in report.claims:
            status = claim.status.upper() if claim.status == FAILED else claim.status
            yield f"  {claim.id}{'*' if claim.core else ' '} {status:12} {claim.text}{_note(claim)}"
            if claim.defects:
                but = "except for " if claim.status == PASSED else ""
                yield f"{'':19}{but}known defect {', '.join(claim.defects)}"


def _note(claim: Claim) -> str:
    notes = ", ".join(filter(None, [*claim.backend, claim.reach]))
    return notes and f" [{notes}]"


def _skips(report: Report) -> Iterator[str]:
    if groups := report.by_reason(SKIPPED) | report.by_reason(DEFECT):
        yield "Skipped"
        for reason, group in groups.items():
            yield f"  {reason}"
            yield _names(group, "      ")


def _failures(report: Report) -> Iterator[str]:
    if groups := report.by_reason(FAILED):
        yield "Failed"
        for reason, group in groups.items():
            yield _names(group, "  ")
            lines = reason.splitlines()
            if len(lines) > MESSAGE_LINES:  # a diagnosis ends with its conclusion
                lines[MESSAGE_LINES // 2 : -MESSAGE_LINES // 2] = ["[...]"]
            yield textwrap.indent("\n".join(lines), "      ")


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
