"""The report, as one self-contained HTML page."""

from dataclasses import replace
from importlib import metadata
from itertools import groupby

import jinja2

from unaddressed_tempest_plugin import claims, words
from unaddressed_tempest_plugin.record import Attempt, Check, Row
from unaddressed_tempest_plugin.report.changes import Changes
from unaddressed_tempest_plugin.report.results import Result
from unaddressed_tempest_plugin.report.verdict import Report

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(report: Report, changes: Changes | None = None) -> str:
    page = _TEMPLATES.get_template("page.html").render(
        report=report,
        changes=changes,
        conclusion=_conclusion,
        blamed_members=_blamed_members,
        folded=_folded,
        claims=claims,
        words=words,
        version=metadata.version("unaddressed-tempest-plugin"),
    )
    return words.printable(page)


def _blamed_members(check: Check) -> list[str]:
    """A hop through a router, "net0 / net1", also stands for each of its networks."""
    return [each for each in check.chain if {each, *each.split(" / ")} & set(check.blamed)]


def _conclusion(result: Result) -> str:
    """A failure's message, without the table of probes that the page draws itself."""
    rows = tuple({f"  {row.flow}  " for check in result.record.checks for row in check.rows})
    return "\n".join(line for line in result.reason.split("\n") if not line.startswith(rows))


def _folded(row: Row) -> list[list[tuple[int, Attempt]]]:
    """The attempts that were not perfect, numbered, with those in a row that are alike together."""
    runs = groupby(enumerate(row.attempts, 1), lambda pair: replace(pair[1], seconds=0))
    return [list(run) for attempt, run in runs if not attempt.ok]
