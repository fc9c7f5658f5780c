"""Picks this plugin's tests out of a run, each with its claims and what it observed."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from unaddressed_tempest_plugin import claims, record
from unaddressed_tempest_plugin.cli.errors import BadInput
from unaddressed_tempest_plugin.cli.report.stream import Outcome, Run
from unaddressed_tempest_plugin.record import Check, Record

PASSED, FAILED, DEFECT, SKIPPED = "passed", "failed", "known defect", "skipped"
PACKAGE = "unaddressed_tempest_plugin.tests."

Catalog = Mapping[str, list[str]]  # each test's name, and its claims


@dataclass
class Result:
    name: str
    status: str
    claims: list[str]
    reason: str = ""  # why it skipped or failed
    seconds: float | None = None
    negative: bool = False  # it tests a refusal
    record: Record = field(default_factory=Record)
    evidence: dict[str, str] = field(default_factory=dict)  # a failure's attachments

    @property
    def short_name(self) -> str:
        return ".".join(self.name.split(".")[-2:])

    @property
    def defect(self) -> str | None:
        if self.status != DEFECT:
            return None
        return self.reason.removeprefix(claims.DEFECT_SKIP).partition(" ")[0]

    @property
    def main_check(self) -> Check | None:
        """The check to draw: the one that went wrong, or else the first of the longest."""
        checks = self.record.checks
        return max(checks, key=lambda check: (not check.ok, len(check.chain)), default=None)


def ours(outcome: Outcome) -> bool:
    return PACKAGE in outcome.id


def results(run: Run, catalog: Catalog) -> Iterator[Result]:
    for outcome in filter(ours, run.outcomes):
        if outcome.fixture:
            yield from _of_fixture(outcome, *outcome.fixture, run, catalog)
        else:
            named = re.findall(rf"[\[,]{claims.ATTRIBUTE}(\w+)", outcome.id)
            yield _result(outcome, outcome.name, set(named))


def _of_fixture(
    outcome: Outcome, step: str, owner: str, run: Run, catalog: Catalog
) -> Iterator[Result]:
    """A class's skip is a skip of each of its tests. Its failure is one, against their claims."""
    members = [name for name in catalog if name.startswith(f"{owner}.")]
    selected = run.announced | {other.name for other in run.outcomes}
    members = [name for name in members if name in selected] or members
    if outcome.status == "skip" and members:
        yield from (_result(outcome, name, set(catalog[name])) for name in members)
    else:
        yield _result(outcome, f"{owner}.{step}", {c for name in members for c in catalog[name]})


def _result(outcome: Outcome, name: str, claimed: set[str]) -> Result:
    texts = dict(outcome.texts)
    result = Result(name, PASSED, [claim for claim in claims.CLAIMS if claim in claimed])
    result.seconds = outcome.seconds
    result.negative = bool(re.search(r"[\[,]negative[,\]]", outcome.id))
    if record.ATTACHMENT in texts:
        result.record = _record(name, texts.pop(record.ATTACHMENT))
    if outcome.status in ("skip", "xfail"):
        result.reason = texts.get("reason", "").strip() or "no reason given"
        result.status = DEFECT if result.reason.startswith(claims.DEFECT_SKIP) else SKIPPED
    elif outcome.status != "success":
        result.status = FAILED
        result.reason = _exception(texts.get("traceback", "")) or "it ended with no traceback"
        # Tempest's log holds API bodies, private keys among them: not for a page that is passed on.
        result.evidence = {
            title: text
            for title, text in texts.items()
            if text.strip() and not title.startswith("pythonlogging")
        }
    return result


def _record(name: str, text: str) -> Record:
    try:
        return Record.loads(text)
    except (ValueError, KeyError, TypeError):
        raise BadInput(
            f"cannot read the {record.ATTACHMENT} of {name}. "
            "Use the version of the plugin that made the run"
        ) from None


def _exception(traceback: str) -> str:
    """What follows the last frame, without the exception's module."""
    message = re.split(r'^  File ".*\n(?:    .*\n)*', traceback, flags=re.MULTILINE)[-1]
    return re.sub(r"^(\w+\.)+(?=\w+: )", "", message.strip())
