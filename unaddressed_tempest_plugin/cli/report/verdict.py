"""From results to the state of each claim, and one verdict."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.cli.report import results
from unaddressed_tempest_plugin.cli.report.results import DEFECT, FAILED, PASSED, SKIPPED, Result
from unaddressed_tempest_plugin.cli.report.stream import Run
from unaddressed_tempest_plugin.cli.words import count

NOT_RUN = "not run"
EXIT_CODES = {"pass": 0, "fail": 1, "incomplete": 2}


@dataclass
class Evidence:
    """Some results, and what they show together."""

    results: list[Result]

    def having(self, status: str) -> list[Result]:
        return [result for result in self.results if result.status == status]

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
        return ", ".join(
            count(n, status) if status == DEFECT else f"{n} {status}"
            for status, n in self.counts.items()
            if n
        )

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
        hosts = max((len(set(filter(None, c.hosts.values()))) for c in checks), default=0)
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
        if self.having(FAILED):
            return FAILED
        if any(self.id in claims.REFUSALS or not r.negative for r in self.having(PASSED)):
            return PASSED
        return DEFECT if self.having(DEFECT) else NOT_RUN


@dataclass
class Report(Evidence):
    source: str
    started: datetime | None
    seconds: float | None
    claims: list[Claim]
    gaps: list[str]  # why the run proves too little
    absent: list[str]  # the plugin's tests of which the run has no outcome
    foreign: int  # other tests in the stream, which are not judged

    @property
    def verdict(self) -> str:
        if self.having(FAILED):
            return "fail"
        return "incomplete" if self.gaps else "pass"

    @property
    def reasons(self) -> list[str]:
        if failed := self.having(FAILED):
            broken = ", ".join(claim.id for claim in self.claims if claim.status == FAILED)
            return [count(len(failed), "failure") + (broken and f", against {broken}"), *self.gaps]
        return self.gaps or ["the NAT test and every core claim passed, and nothing failed"]


def judge(run: Run, catalog: results.Catalog) -> Report:
    found = sorted(results.results(run, catalog), key=lambda result: result.name)
    states = [Claim([r for r in found if claim in r.claims], claim) for claim in claims.CLAIMS]
    names = {result.name for result in found}
    absent = [
        name for name in catalog if not {name, f"{name.rpartition('.')[0]}.setUpClass"} & names
    ]
    return Report(
        results=found,
        source=run.source,
        started=min(run.times, default=None),
        seconds=(max(run.times) - min(run.times)).total_seconds() if run.times else None,
        claims=states,
        gaps=_damage(run) + _missing(run, found, states),
        absent=absent,
        foreign=sum(not results.ours(outcome) for outcome in run.outcomes),
    )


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
