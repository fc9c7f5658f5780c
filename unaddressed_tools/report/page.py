# SPDX-License-Identifier: Apache-2.0
"""The report, as one self-contained HTML page."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from importlib import metadata
from itertools import groupby

import jinja2

from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.record import AttemptRecord, Check, Row
from unaddressed_tools import require, words
from unaddressed_tools.report import answer, appliance
from unaddressed_tools.report.changes import Changes, signed
from unaddressed_tools.report.results import ReportedTest, by_subject, grouped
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


def render(report: Report, changes: Changes | None = None) -> Iterator[str]:
    """In pieces, since the evidence of many failures can be large."""
    pieces = _TEMPLATES.get_template("page.html").generate(
        report=report,
        changes=changes,
        answer=answer,
        appliance=appliance,
        own_claim=require.OWN_APPLIANCE,
        drop_place=_drop_place,
        blamed_members=_blamed_members,
        imperfect_attempts=_imperfect_attempts,
        new_findings=_new_findings,
        counted=_counted,
        by_subject=by_subject,
        signed=signed,
        claims=claims,
        specs=SPECS,
        nat_test=require.NAT_TEST,
        words=words,
        version=metadata.version("unaddressed-tempest-plugin"),
    )
    return map(words.printable, pieces)


def _blamed_members(check: Check) -> list[str]:
    """A hop through a router, "net0 / net1", also stands for each of its networks."""
    return [each for each in check.chain if {each, *each.split(" / ")} & set(check.blamed)]


def _drop_place(check: Check) -> int | None:
    """How many members of the chain come before the drop's mark. None if it is not on the chain."""
    drop, chain = check.drop, check.chain
    for n in range(1, len(chain), 2):
        if (
            drop.network in (chain[n], *chain[n].split(" / "))
            and drop.guest in chain[n - 1 : n + 2]
        ):
            return n if chain[n - 1] == drop.guest else n + 1
    return None


def _new_findings(result: ReportedTest, told: list[answer.Line]) -> list[str]:
    """For each check, what it found that neither the answer nor an earlier check has said."""
    said, found = "\n".join(line.text for line in told), []
    for check in result.record.checks:
        lines, drop = [], check.drop
        findings = check.problem, drop.sentence, drop.rule, *drop.notes, check.diagnosis
        for line in "\n".join([*findings, *drop.commands]).split("\n"):
            if line.strip() not in said:
                lines.append(line)
                said += f"\n{line}"
        found.append("\n".join(lines))
    return found


def _imperfect_attempts(row: Row) -> list[tuple[str, AttemptRecord]]:
    """The first of each set of equal attempts that were not perfect, with their numbers."""
    alike = grouped(  # each attempt has a time and a payload of its own
        (repr(replace(attempt, seconds=0, sent_hash="", received_hash="")), number)
        for number, attempt in enumerate(row.attempts, 1)
        if not attempt.ok
    )
    return [(_numbered(numbers), row.attempts[numbers[0] - 1]) for numbers in alike.values()]


def _numbered(numbers: list[int]) -> str:
    """As "Attempts 1 to 17, 19"."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0]))
    spans = ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"Attempts {spans}" if numbers[1:] else f"Attempt {spans}"


def _counted(lines: list[str]) -> list[str]:
    return [line if n == 1 else f"{line} ({n} times)" for line, n in Counter(lines).items()]
