"""The report, as one self-contained HTML page."""

from collections import Counter
from dataclasses import replace
from importlib import metadata
from itertools import groupby

import jinja2

from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.record import AttemptRecord, Check, Row, said_once
from unaddressed_tools import require, words
from unaddressed_tools.report import figures
from unaddressed_tools.report.changes import Changes
from unaddressed_tools.report.results import Result
from unaddressed_tools.report.verdict import Report

SPECS = {
    "N": "Nova: Boot a VM with an unaddressed port",
    "P": "Neutron: Allow Neutron port without IP address",
    "B": "Neutron: Port binding records, capabilities and events",
    "A": "What appliances need in practice: from field reports, not from a spec",
    "U": "Your own appliance",
}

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
        unsaid=_unsaid,
        counted=_counted,
        figures=figures,
        claims=claims,
        specs=SPECS,
        nat_test=require.NAT_TEST,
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
    lines = said_once(result.reason).split("\n")
    return "\n".join(line for line in lines if not line.startswith(rows))


def _unsaid(result: Result) -> list[str]:
    """For each check, what it found that neither the message nor an earlier check has said."""
    said, found, before = result.reason, [], said_once(result.reason).split("\n")
    for check in result.record.checks:
        lines = []
        for line in check.problem, *check.diagnosis.split("\n"):
            if line not in said:
                lines.append(line)
                said += f"\n{line}"
        # A loss in the other direction is in the message in fewer words.
        shown = said_once("\n".join([result.reason, *lines])).split("\n")
        found.append("\n".join(line for line in shown if line not in before))
    return found


def _folded(row: Row) -> list[tuple[str, AttemptRecord]]:
    """The first of each set of equal attempts that were not perfect, with their numbers."""
    alike: dict[str, list[int]] = {}
    for number, attempt in enumerate(row.attempts, 1):
        if not attempt.ok:  # each attempt has a time and a payload of its own
            seen = replace(attempt, seconds=0, sent_hash="", received_hash="")
            alike.setdefault(repr(seen), []).append(number)
    return [(_numbered(numbers), row.attempts[numbers[0] - 1]) for numbers in alike.values()]


def _numbered(numbers: list[int]) -> str:
    """As "Attempts 1 to 17, 19"."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0]))
    spans = ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"Attempts {spans}" if numbers[1:] else f"Attempt {spans}"


def _counted(lines: list[str]) -> list[str]:
    return [line if n == 1 else f"{line} ({n} times)" for line, n in Counter(lines).items()]
