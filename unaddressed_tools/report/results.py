"""Picks the tests that are judged out of a run, each with its claims and what it observed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from unaddressed_tempest_plugin import causes, claims
from unaddressed_tempest_plugin.defects import SKIP
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tempest_plugin.record import ATTACHMENT, Catalog, Check, Listed, Record
from unaddressed_tools import require, words
from unaddressed_tools.report import figures, migration
from unaddressed_tools.report.raised import Raised
from unaddressed_tools.report.stream import Outcome, Run

PASSED, FAILED, DEFECT, SKIPPED = "passed", "failed", "known defect", "skipped"
STOPPED = "stopped by the environment"  # a failure that says nothing about unaddressed ports
PACKAGE = "unaddressed_tempest_plugin."
CLASS_STEPS = {"setUpClass": causes.SET_UP, "tearDownClass": causes.CLEANUP}  # and their causes


@dataclass
class Result:
    """One test's end, or that of a class that failed as a whole."""

    name: str
    status: str
    record: Record
    seconds: float | None
    reason: str = ""  # why it skipped or failed
    evidence: dict[str, str] = field(default_factory=dict)  # a failure's attachments
    proves: list[str] = field(default_factory=list)  # those of its claims that it proved
    disproves: list[str] = field(default_factory=list)
    trouble: str = ""  # the cause, if the environment stopped it

    @property
    def claims(self) -> list[str]:
        named = dict.fromkeys([*self.record.claims, *self.proves, *self.disproves])
        return [claim for claim in {**claims.CLAIMS, **named} if claim in named]

    @property
    def state(self) -> str:
        return STOPPED if self.trouble else self.status

    @property
    def left(self) -> dict[str, str]:
        """The ids of what a failed test had made, and how to log in to any VMs that it kept."""
        return {title: self.evidence.get(title, "").strip() for title in ("resources", "kept")}

    @property
    def short_name(self) -> str:
        return words.short(self.name)

    @property
    def measured(self) -> dict[str, list[tuple[str, str]]]:
        return figures.by_subject(figures.beside_a_claim(self.record.figures))

    @property
    def main_claim(self) -> str:
        """Where its figures show, whether it passed or not."""
        return next(iter([*self.record.proves, *self.record.claims]), "")

    @property
    def whose_fault(self) -> str:
        """What the test of the user's own appliance found, if it failed and can tell."""
        line = self.reason.partition("\n")[0]
        told = self.status == FAILED and line.startswith("The fault is ")
        return line if told and require.OWN_APPLIANCE in self.record.proves else ""

    @property
    def main_check(self) -> Check | None:
        """The check to draw: the one that went wrong, or else the first with the most in it."""
        checks = self.record.checks
        return max(checks, key=lambda c: (not c.ok, len(c.chain + c.listeners)), default=None)


def judged(run: Run) -> Iterator[Outcome]:
    """Our tests, all that carry a record, and the class steps of the packages that have such."""
    marked = [outcome.name for outcome in run.outcomes if ATTACHMENT in outcome.texts]
    marked += [name for name, test_id in run.ids.items() if _by_attributes(test_id).claims]
    packages = {name.partition(".")[0] for name in marked}
    for outcome in run.outcomes:
        if outcome.name.startswith(f"{PACKAGE}tests.") or ATTACHMENT in outcome.texts:
            yield outcome
        elif outcome.name.rpartition(".")[2] in CLASS_STEPS:
            raised = Raised(outcome.texts.get("traceback", ""))
            if outcome.name.partition(".")[0] in packages or raised.type.startswith(PACKAGE):
                yield outcome


def results(outcome: Outcome, run: Run, catalog: Catalog) -> list[Result]:
    """A class's skip is a skip of each of its tests. Its failure is one, with all their claims."""
    owner, _, step = outcome.name.rpartition(".")
    if step not in CLASS_STEPS:
        listed = _by_attributes(outcome.id)
        proves = catalog.get(outcome.name, listed).proves
        return [_result(outcome, outcome.name, listed._replace(proves=proves))]
    selected = {
        name: catalog.get(name) or _by_attributes(test_id)
        for name, test_id in run.ids.items()
        if name.startswith(f"{owner}.test")
    }
    members = selected or {n: each for n, each in catalog.items() if n.startswith(f"{owner}.")}
    if outcome.status == "skip" and members:
        return [_result(outcome, name, listed) for name, listed in members.items()]
    every = [claim for listed in members.values() for claim in listed.claims]
    return [_result(outcome, outcome.name, Listed(every, ()))]


def _by_attributes(test_id: str) -> Listed:
    named = re.findall(rf"[\[,]{claims.ATTRIBUTE}([^,\]]+)", test_id)
    return Listed(named, migration.REFUSALS if re.search(r"[\[,]negative[,\]]", test_id) else named)


def _result(outcome: Outcome, name: str, listed: Listed) -> Result:
    texts = dict(outcome.texts)
    try:
        record = Record.loads(texts.pop(ATTACHMENT)) if ATTACHMENT in texts else Record(version=1)
    except ValueError as error:
        raise BadInput(
            f"cannot read the {ATTACHMENT} of {name}: {error}. "
            "Use the version of the plugin that made the run"
        ) from None
    if not record.claims:
        record.claims = {claim: claims.text(claim) for claim in listed.claims}
        record.proves = [claim for claim in listed.proves if claim in listed.claims]
    if outcome.status == "success":
        return Result(name, PASSED, record, outcome.seconds, proves=record.proves)
    if outcome.status in ("skip", "xfail"):
        reason = texts.get("reason", "").strip() or "no reason given"
        status = DEFECT if reason.startswith(SKIP) else SKIPPED
        return Result(name, status, record, outcome.seconds, reason)

    # The first traceback is what ended the test. Any others are from cleaning up after that.
    raised = Raised(texts.get("traceback", ""))
    if cause := CLASS_STEPS.get(name.rpartition(".")[2]):
        record.problem, record.trouble = str(raised), raised.cause or cause
    elif record.version == 1:
        migration.explain(record, raised)
    elif not record.problem:  # its error had no message, or the base class never saw it
        record.problem, record.trouble = str(raised), record.trouble or causes.TEST
    # Tempest's log holds API bodies, private keys among them: not for a page that is passed on.
    evidence = {k: v for k, v in texts.items() if v.strip() and not k.startswith("pythonlogging")}
    result = Result(name, FAILED, record, outcome.seconds, record.problem, evidence)
    result.disproves, result.trouble = record.disproves, "" if record.disproves else record.trouble
    return result
