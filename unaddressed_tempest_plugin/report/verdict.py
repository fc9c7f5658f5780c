"""From results to the state of each claim, and one verdict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone

from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.report import results
from unaddressed_tempest_plugin.report.results import (
    DEFECT,
    FAILED,
    PASSED,
    SKIPPED,
    STOPPED,
    Result,
)
from unaddressed_tempest_plugin.report.stream import Run
from unaddressed_tempest_plugin.words import count, duration, one_line

NOT_RUN = "not run"
FAILED_ELSEWHERE = "failed at another step"
EXIT_CODES = {"pass": 0, "fail": 1, "incomplete": 2}


@dataclass
class Evidence:
    """Some results, and what they show together."""

    results: list[Result]

    def having(self, status: str) -> list[Result]:
        return [result for result in self.results if result.status == status]

    @property
    def failures(self) -> list[Result]:
        """The failed tests, without those that trouble stopped."""
        return [result for result in self.having(FAILED) if not result.trouble]

    @property
    def stopped(self) -> list[Result]:
        """The failed tests that say nothing about unaddressed ports."""
        return [result for result in self.results if result.trouble]

    def by_reason(self, status: str) -> dict[str, list[Result]]:
        groups: dict[str, list[Result]] = {}
        for result in self.having(status):
            groups.setdefault(result.reason, []).append(result)
        return groups

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(result.status for result in self.results)
        return {status: found[status] for status in (PASSED, FAILED, DEFECT, SKIPPED)}

    @property
    def tally(self) -> str:
        found = Counter(self._state(result) for result in self.results)
        return ", ".join(
            count(found[state], state) if state == DEFECT else f"{found[state]} {state}"
            for state in (PASSED, FAILED, FAILED_ELSEWHERE, STOPPED, DEFECT, SKIPPED)
            if found[state]
        )

    def _state(self, result: Result) -> str:
        return result.state

    @property
    def defects(self) -> list[str]:
        return sorted({result.defect for result in self.results if result.defect})

    @property
    def backend(self) -> list[str]:
        return list(dict.fromkeys(d for result in self.results for d in result.record.drivers))

    @property
    def crossed_hosts(self) -> bool | None:
        """None where no check knew its guests' hosts."""
        checks = (check for result in self.results for check in result.record.checks)
        paths = ({h for guest, h in c.hosts.items() if h and guest in c.chain} for c in checks)
        hosts = max(map(len, paths), default=0)
        return hosts > 1 if hosts else None

    @property
    def reach(self) -> str:
        return {True: "across hosts", False: "on one host", None: ""}[self.crossed_hosts]


@dataclass
class Claim(Evidence):
    id: str

    @property
    def text(self) -> str:
        return claims.CLAIMS[self.id]

    @property
    def core(self) -> bool:
        return self.id in claims.CORE

    @property
    def status(self) -> str:
        if any(self.id in result.disproves for result in self.results):
            return FAILED
        if any(self.id in result.proves for result in self.results):
            return PASSED
        return DEFECT if self.having(DEFECT) else NOT_RUN

    @property
    def why_unproved(self) -> str:
        """For a claim that neither passed nor failed."""
        if self.defects:
            return f"it met the known defect {', '.join(self.defects)}"
        if self.having(FAILED):
            return "a test of it ended early, for another reason"
        if skipped := self.having(SKIPPED):
            return f"a test of it skipped: {skipped[0].reason}"
        if self.results:
            return "the tests that ran only touch it"
        return "none of its tests is in this run"

    def _state(self, result: Result) -> str:
        elsewhere = result.state == FAILED and self.id not in result.disproves
        return FAILED_ELSEWHERE if elsewhere else result.state


@dataclass
class Report(Evidence):
    source: str
    started: datetime | None
    seconds: float | None
    claims: list[Claim]
    gaps: list[str]  # why the run proves too little
    absent: list[str]  # the plugin's tests of which the run has no outcome
    foreign: int  # other tests in the stream, which are not judged
    ended: datetime | None = None
    required: list[str] = field(default_factory=list)  # claims that must pass, beside the core

    @property
    def verdict(self) -> str:
        if self.failures:
            return "fail"
        return "incomplete" if self.gaps else "pass"

    @property
    def reasons(self) -> list[str]:
        if failed := self.failures:
            broken = ", ".join(claim.id for claim in self.claims if claim.status == FAILED)
            against = f"against {broken}" if broken else "with no claim disproved"
            return [f"{count(len(failed), 'failure')}, {against}", *self.gaps]
        also = f"; so did the required {', '.join(self.required)}" if self.required else ""
        return self.gaps or [f"the NAT test and every core claim passed{also}, and nothing failed"]

    @property
    def scope(self) -> str:
        """The run's age and how much it left out, so that an old or a partial run is noticed."""
        if not self.ended:
            age = "the run's age is not known"
        elif (seconds := (datetime.now(timezone.utc) - self.ended).total_seconds()) < -60:
            age = f"the run's end is {duration(-seconds)} ahead of this machine's clock"
        else:
            age = f"the run ended {duration(max(seconds, 0))} ago"
        skipped = len(self.having(SKIPPED) + self.having(DEFECT))
        return f"{age}; {count(len(self.absent), 'test')} left out, {skipped} skipped"

    @property
    def facts(self) -> dict[str, list[str]]:
        """Each fact of the cloud, with every value that a test saw."""
        found: dict[str, list[str]] = {}
        for result in self.results:
            for name, value in result.record.facts.items():
                if value and str(value) not in found.get(name, ()):
                    found.setdefault(name, []).append(str(value))
        return found

    @property
    def absent_defects(self) -> list[str]:
        """Listed known defects that a test looked for, and that no test met."""
        looked_for = {name for result in self.results for name in result.record.absent_defects}
        return sorted(looked_for - set(self.defects))


def judge(run: Run, catalog: results.Catalog, require: Sequence[str] = ()) -> Report:
    """catalog: each test's name, and its claims. require: claims that must pass, like the core."""
    found = sorted(results.results(run, catalog), key=lambda result: result.name)
    states = [Claim([r for r in found if claim in r.claims], claim) for claim in claims.CLAIMS]
    require = claims.named(require, claims.CLAIMS)
    names = {result.name for result in found}
    absent = [
        name for name in catalog if not {name, f"{name.rpartition('.')[0]}.setUpClass"} & names
    ]
    gaps = _damage(run) + _trouble(found) + _missing(run, found, states)
    return Report(
        results=found,
        source=run.source,
        started=min(run.times, default=None),
        seconds=(max(run.times) - min(run.times)).total_seconds() if run.times else None,
        claims=states,
        gaps=gaps + _unmet(require, states),
        absent=absent,
        foreign=sum(not results.ours(outcome) for outcome in run.outcomes),
        ended=max(run.times, default=None),
        required=require,
    )


def _trouble(found: list[Result]) -> list[str]:
    by_cause: dict[str, list[Result]] = {}
    for result in Evidence(found).stopped:
        by_cause.setdefault(result.trouble, []).append(result)
    return [f"{cause}: {one_line(group[0].reason)}" for cause, group in by_cause.items()]


def _unmet(require: Sequence[str], states: list[Claim]) -> list[str]:
    return [
        f"the required claim {claim.id} is not proved: {claim.why_unproved}"
        for claim in states
        if claim.id in require and claim.status in (NOT_RUN, DEFECT)
    ]


def _damage(run: Run) -> list[str]:
    gaps = list(dict.fromkeys(run.damage))
    if names := run.unfinished():
        gaps.append(f"the run is cut off: {count(len(names), 'test')} never finished ({names[0]})")
    return gaps


def _missing(run: Run, found: list[Result], states: list[Claim]) -> list[str]:
    if not run.outcomes:
        return [f"{run.source} holds no test result: give what `stestr last --subunit` writes"]
    if not found:
        return ["the run has no test of this plugin: use --regex unaddressed_tempest_plugin"]
    gaps = []
    nat_set_up = f"{claims.NAT_TEST.rpartition('.')[0]}.setUpClass"
    nat = [result for result in found if result.name in (claims.NAT_TEST, nat_set_up)]
    if not any(result.status in (PASSED, FAILED) for result in nat):
        gaps.append(f"the NAT test skipped: {nat[0].reason}" if nat else "the NAT test did not run")
    if unproved := [c.id for c in states if c.core and c.status in (NOT_RUN, DEFECT)]:
        gaps.append(f"no test ran to a pass for the core claims {', '.join(unproved)}")
    return gaps
