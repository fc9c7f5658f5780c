"""Picks this plugin's tests out of a run, each with its claims and what it observed."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from unaddressed_tempest_plugin import claims, record
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tempest_plugin.record import Catalog, Check, Record
from unaddressed_tempest_plugin.report import failures
from unaddressed_tempest_plugin.report.stream import Outcome, Run

PASSED, FAILED, DEFECT, SKIPPED = "passed", "failed", "known defect", "skipped"
STOPPED = "stopped by trouble"  # how a failure shows if it says nothing about unaddressed ports
PACKAGE = "unaddressed_tempest_plugin.tests."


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
    proves: list[str] = field(default_factory=list)  # those of its claims that it proved
    disproves: list[str] = field(default_factory=list)
    trouble: str = ""  # the cause of a failure that says nothing about unaddressed ports

    @property
    def state(self) -> str:
        """Its status, but with trouble told apart from a real failure."""
        return STOPPED if self.trouble else self.status

    @property
    def resources(self) -> str:
        """The ids of what a failed test had made."""
        return self.evidence.get("resources", "").strip()

    @property
    def kept(self) -> str:
        """How to log in to the VMs that a failed test left, and how to remove them."""
        return self.evidence.get("kept", "").strip()

    @property
    def imperfect_attempts(self) -> list[str]:
        """Each in words, with what was wanted: a delivery is a flaw where silence was."""
        return [
            f"{check.title}, {row.flow}, {row.probe}: wanted {row.want}; got {attempt.text}"
            for check in self.record.checks
            for row in check.rows
            for attempt in row.attempts
            if not attempt.ok
        ]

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
        """The check to draw: the one that went wrong, or else the first with the most in it."""
        checks = self.record.checks
        return max(checks, key=lambda c: (not c.ok, len(c.chain + c.listeners)), default=None)


def ours(outcome: Outcome) -> bool:
    return PACKAGE in outcome.id


def results(run: Run, catalog: Catalog) -> Iterator[Result]:
    provable = {name: entry.proves for name, entry in catalog.items()}
    for outcome in filter(ours, run.outcomes):
        if outcome.fixture:
            yield from _of_fixture(outcome, *outcome.fixture, run, catalog)
            continue
        named = re.findall(rf"[\[,]{claims.ATTRIBUTE}(\w+)", outcome.id)
        result = _result(outcome, outcome.name, named)
        if result.status == PASSED:
            # Of a test that this release does not know, only its attributes tell.
            by_attributes = claims.REFUSALS if result.negative else result.claims
            proves = provable.get(result.name, by_attributes)
            result.proves = [claim for claim in result.claims if claim in proves]
        yield result


def _of_fixture(
    outcome: Outcome, step: str, owner: str, run: Run, catalog: Catalog
) -> Iterator[Result]:
    """A class's skip is a skip of each of its tests. Its failure is one, with all their claims."""
    members = [name for name in catalog if name.startswith(f"{owner}.")]
    selected = run.announced | {other.name for other in run.outcomes}
    members = [name for name in members if name in selected] or members
    if outcome.status == "skip" and members:
        yield from (_result(outcome, name, catalog[name].claims) for name in members)
    else:
        yield _result(
            outcome, f"{owner}.{step}", {c for name in members for c in catalog[name].claims}
        )


def _result(outcome: Outcome, name: str, claimed: Collection[str]) -> Result:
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
        _note_failure(result, texts)
    return result


def _note_failure(result: Result, texts: Mapping[str, str]) -> None:
    # The first traceback is what ended the test. Any others are from cleaning up after that.
    raised = failures.Raised.parse(texts.get("traceback", ""))
    step = result.name.rpartition(".")[2]
    meaning = failures.meaning(raised, step, result.claims, result.record)
    result.status, result.reason = FAILED, str(raised) or "it ended with no traceback"
    result.disproves, result.trouble = list(meaning.disproves), meaning.trouble
    result.claims = [c for c in claims.CLAIMS if c in result.claims or c in result.disproves]
    # Tempest's log holds API bodies, private keys among them: not for a page that is passed on.
    result.evidence = {
        title: text
        for title, text in texts.items()
        if text.strip() and not title.startswith("pythonlogging")
    }


def _record(name: str, text: str) -> Record:
    try:
        return Record.loads(text)
    except (ValueError, KeyError, TypeError):
        raise BadInput(
            f"cannot read the {record.ATTACHMENT} of {name}. "
            "Use the version of the plugin that made the run"
        ) from None
