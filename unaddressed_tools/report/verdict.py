"""From results to the state of each claim, and one verdict."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone

from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.defects import DEFECTS, SKIP
from unaddressed_tempest_plugin.record import Catalog, Check, without_ports
from unaddressed_tools import require
from unaddressed_tools.report import results
from unaddressed_tools.report.results import DEFECT, FAILED, PASSED, SKIPPED, Result
from unaddressed_tools.report.stream import DAMAGED, Run
from unaddressed_tools.words import count, duration, first_line, one_line

NOT_RUN = "not run"
FAILED_ELSEWHERE = "failed at another step"
NAMED_FAILURES = 3  # under the verdict
EXIT_CODES = {"pass": 0, "fail": 1, "incomplete": 2}


@dataclass
class Evidence:
    """Some results, and what they show together."""

    results: list[Result]

    def having(self, status: str) -> list[Result]:
        return [result for result in self.results if result.status == status]

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.state == FAILED]

    @property
    def stopped(self) -> list[Result]:
        return [result for result in self.results if result.trouble]

    def by_reason(self, status: str) -> dict[str, list[Result]]:
        groups: dict[str, list[Result]] = {}
        for result in self.having(status):
            groups.setdefault(result.reason, []).append(result)
        return groups

    @property
    def tally(self) -> str:
        found = Counter(self._state(result) for result in self.results)
        return ", ".join(
            count(found[state], state) if state == DEFECT else f"{found[state]} {state}"
            for state in (PASSED, FAILED, FAILED_ELSEWHERE, results.STOPPED, DEFECT, SKIPPED)
            if found[state]
        )

    def _state(self, result: Result) -> str:
        return result.state

    @property
    def defects(self) -> list[str]:
        reasons = (reason.removeprefix(SKIP) for reason in self.by_reason(DEFECT))
        return sorted({reason.partition(" ")[0] for reason in reasons})

    @property
    def backend(self) -> list[str]:
        return list(dict.fromkeys(d for result in self.results for d in result.record.drivers))

    @property
    def crossed_hosts(self) -> bool | None:
        """None where no check knew its guests' hosts."""
        hosts = max((_hosts(c) for r in self.results for c in r.record.checks), default=0)
        return hosts > 1 if hosts else None

    @property
    def reach(self) -> str:
        return {True: "across hosts", False: "on one host", None: ""}[self.crossed_hosts]


@dataclass
class Claim(Evidence):
    """One claim, with the results of its tests."""

    id: str
    text: str

    @property
    def core(self) -> bool:
        return self.id in require.CORE

    @property
    def status(self) -> str:
        if any(self.id in result.disproves for result in self.results):
            return FAILED
        if any(self.id in result.proves for result in self.results):
            return PASSED
        return DEFECT if self.having(DEFECT) else NOT_RUN

    @property
    def measuring(self) -> list[Result]:
        """The tests whose figures show beside this claim."""
        return [each for each in self.results if each.main_claim == self.id and each.measured]

    @property
    def defect_notes(self) -> Iterator[str]:
        """Each known defect that its tests met, with what a user of this cloud must do."""
        but = "except for " if self.status == PASSED else ""
        for name in self.defects:
            yield ": ".join(
                filter(
                    None,
                    [
                        f"{but}known defect {name}",
                        (name in DEFECTS and DEFECTS[name].workaround) or "",
                    ],
                )
            )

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
    """A judged run."""

    source: str
    started: datetime | None
    ended: datetime | None
    claims: list[Claim]
    required: list[str]  # claims that must pass, beside the core
    gaps: list[str]  # why the run proves too little
    absent: list[str]  # the plugin's tests of which the run has no outcome
    foreign: int  # other tests in the stream, which are not judged

    @property
    def seconds(self) -> float | None:
        return (self.ended - self.started).total_seconds() if self.started and self.ended else None

    @property
    def verdict(self) -> str:
        return "fail" if self.failures else "incomplete" if self.gaps else "pass"

    @property
    def caveat(self) -> str:
        """What follows the verdict on its own line."""
        return ", on one host only" if self.verdict == "pass" and not _crossed(self) else ""

    @property
    def reasons(self) -> list[str]:
        faults = dict.fromkeys(result.whose_fault for result in self.results if result.whose_fault)
        if self.failures or self.gaps:
            broken = [f"{c.id} does not hold: {c.text}" for c in self.claims if c.status == FAILED]
            return [*faults, *broken, *_what_failed(self.failures), *self.gaps]
        also = f"; so did the required {', '.join(self.required)}" if self.required else ""
        return [f"the NAT test and every core claim passed{also}, and nothing failed"]

    @property
    def scope(self) -> str:
        """The run's age and how much it left out, so that an old or a partial run is noticed."""
        if not self.ended:
            age = "the run's age is not known"
        elif (seconds := (datetime.now(timezone.utc) - self.ended).total_seconds()) < -60:
            age = f"the run's end is {duration(-seconds)} ahead of this machine's clock"
        else:
            age = f"the run ended {duration(max(seconds, 0))} ago"
        skipped = len(self.having(SKIPPED))
        return f"{age}; {count(len(self.absent), 'test')} left out, {skipped} skipped"

    @property
    def facts(self) -> dict[str, list[str]]:
        """Each fact of the cloud, with every value that a test saw."""
        found: dict[str, list[str]] = {}
        for result in self.results:
            for name, value in result.record.facts.items():
                if value and value not in found.get(name, ()):
                    found.setdefault(name, []).append(value)
        return found

    @property
    def counts(self) -> dict[str, int] | None:
        """None for a run of a release that did not count."""
        found = [result.record.counts for result in self.results if result.record.counts]
        sums = {key: sum(each.get(key, 0) for each in found) for key in ("servers", "api_calls")}
        return sums if found else None

    @property
    def cost(self) -> str:
        """No record follows a worker's last class, so the calls of its teardown are missed."""
        if not (counts := self.counts):
            return ""
        servers, calls = count(counts["servers"], "server"), count(counts["api_calls"], "API call")
        return f"{servers} booted, at least {calls}"

    @property
    def absent_defects(self) -> list[str]:
        """Listed known defects that a test looked for, and that no test met."""
        looked_for = {name for result in self.results for name in result.record.absent_defects}
        return sorted(looked_for - set(self.defects))


def judge(run: Run, catalog: Catalog, typed: Sequence[str] = ()) -> Report:
    """typed: as --require has them, the claims that must pass like the core ones."""
    judged = list(results.judged(run))
    found = [result for each in judged for result in results.results(each, run, catalog)]
    found.sort(key=lambda result: result.name)
    texts = {c: claims.text(c) for result in found for c in result.claims}
    texts |= {c: text for result in found for c, text in result.record.claims.items()}
    texts = claims.CLAIMS | {c: texts[c] for c in sorted(texts.keys() - claims.CLAIMS)}
    names = {result.name for result in found}
    report = Report(
        results=found,
        source=run.source,
        started=min(run.times, default=None),
        ended=max(run.times, default=None),
        claims=[Claim([r for r in found if c in r.claims], c, text) for c, text in texts.items()],
        required=require.named(typed, texts),
        gaps=[],
        absent=[name for name in catalog if not {name, _set_up_of(name)} & names],
        foreign=len(run.outcomes) - len(judged),
    )
    report.gaps += _gaps(run, report)
    return report


def _what_failed(failures: list[Result]) -> Iterator[str]:
    """A line for each way in which tests failed, however many of them met it."""
    groups: dict[str, list[Result]] = {}
    for result in failures:
        if not result.whose_fault:
            groups.setdefault(without_ports(first_line(result.reason)), []).append(result)
    for line, (first, *others) in list(groups.items())[:NAMED_FAILURES]:
        more = f" and {count(len(others), 'other test')}" if others else ""
        yield f"{first.short_name}{more}: {line}"
    if rest := sum(map(len, list(groups.values())[NAMED_FAILURES:])):
        yield f"{count(rest, 'more test')} failed"


def _gaps(run: Run, report: Report) -> Iterator[str]:
    if not run.ids and set(run.damage) <= {DAMAGED}:
        yield f"{run.source} holds no test result: give an uncompressed `stestr last --subunit`"
        return
    yield from dict.fromkeys(run.damage)
    if names := run.unfinished():
        yield f"the run is cut off: {count(len(names), 'test')} never finished ({names[0]})"
    for cause in dict.fromkeys(result.trouble for result in reversed(report.stopped)):
        untold = [r.reason for r in report.stopped if r.trouble == cause and not r.whose_fault]
        yield f"{cause}: {one_line(untold[0])}" if untold else cause
    unproved = [claim for claim in report.claims if claim.status in (NOT_RUN, DEFECT)]
    for claim in unproved:
        if claim.id in report.required:
            yield f"the required claim {claim.id} is not proved: {claim.why_unproved}"
    if report.having(FAILED):  # that is the reason, and what it left unproved would only mislead
        return
    if run.outcomes and not report.results:
        yield "the run has no test of this plugin: use --regex unaddressed_tempest_plugin"
        return
    nat = [result for result in report.results if result.name == require.NAT_TEST]
    if not any(result.status == PASSED for result in nat):
        yield f"the NAT test skipped: {nat[0].reason}" if nat else "the NAT test did not run"
    if core := [claim.id for claim in unproved if claim.core]:
        yield f"no test ran to a pass for the core claims {', '.join(core)}"
    declared = max((result.record.declared_hosts for result in report.results), default=1)
    if declared > 1 and not _crossed(report):
        yield f"no traffic crossed hosts, though [compute] min_compute_nodes is {declared}"


def _set_up_of(name: str) -> str:
    return f"{name.rpartition('.')[0]}.setUpClass"


def _crossed(report: Report) -> bool:
    checks = (check for result in report.results for check in result.record.checks)
    return any(check.rows and check.ok and _hosts(check) > 1 for check in checks)


def _hosts(check: Check) -> int:
    return len({host for guest, host in check.hosts.items() if host and guest in check.chain})
