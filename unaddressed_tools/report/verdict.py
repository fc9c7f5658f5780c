# SPDX-License-Identifier: Apache-2.0
"""From a run to the status of each claim, and one verdict."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cached_property

from unaddressed_tempest_plugin import claims, defects
from unaddressed_tempest_plugin.record import ATTACHMENT, Check
from unaddressed_tools import require
from unaddressed_tools.report import appliance, catalog, failures, results
from unaddressed_tools.report.evidence import MEASURED, NOT_PROVED, NOT_RUN, Claim, Evidence
from unaddressed_tools.report.results import FAILED, PASSED, SKIPPED, ReportedTest, grouped
from unaddressed_tools.report.stream import DAMAGED, Run, class_of
from unaddressed_tools.words import count, duration, one_line

NAMED_FAILURES = 3  # under the verdict
EXIT_CODES = {"pass": 0, "fail": 1, "incomplete": 2}


@dataclass
class Report(Evidence):
    """A run, with its verdict."""

    run: Run
    claims: list[Claim]
    required: list[str]  # claims that must pass, beside the core
    foreign: int  # other tests in the stream, which are only counted

    @cached_property
    def gaps(self) -> list[str]:
        """Why the run proves too little."""
        if not self.run.ids and set(self.run.damage) <= {DAMAGED}:
            fix = "give an uncompressed `stestr last --subunit`"
            return [f"{self.run.source} holds no test result: {fix}"]
        return [*_damage(self.run), *_troubles(self.stopped), *_unproved(self)]

    @cached_property
    def by_cause(self) -> list[failures.Failure]:
        return failures.by_cause(self.having(FAILED))

    @cached_property
    def absent(self) -> list[str]:
        """The plugin's tests of which the run has no result."""
        names = {test.name for test in self.results}
        return [n for n in catalog.read() if not {n, f"{class_of(n)}.setUpClass"} & names]

    @property
    def seconds(self) -> float | None:
        started, ended = self.run.started, self.run.ended
        return (ended - started).total_seconds() if started and ended else None

    @property
    def verdict(self) -> str:
        return "fail" if self.failures else "incomplete" if self.gaps else "pass"

    @property
    def caveat(self) -> str:
        """What follows the verdict on its own line."""
        return ", on one host only" if self.verdict == "pass" and not self.crossed_hosts else ""

    @property
    def reasons(self) -> list[str]:
        faults = dict.fromkeys(result.whose_fault for result in self.results if result.whose_fault)
        if self.failures or self.gaps:
            broken = [f"{c.id} does not hold: {c.text}" for c in self.claims if c.status == FAILED]
            return [*faults, *self._of_appliance, *broken, *_what_failed(self.by_cause), *self.gaps]
        also = f"; so did the required {', '.join(self.required)}" if self.required else ""
        passed = f"the NAT test and every core claim passed{also}, and nothing failed"
        return [passed, *self._of_appliance, *_not_covered(self)]

    @property
    def remarks(self) -> list[str]:
        """The reasons that `by_cause` does not tell."""
        return [*self._of_appliance, *_damage(self.run)] if self.by_cause else self.reasons

    @property
    def not_asked_for(self) -> list[Claim]:
        """The claims that the verdict does not need, and that tests at most touched."""
        needed = {*require.CORE, *self.required}
        others = (c for c in self.claims if c.status == NOT_RUN and c.id not in needed)
        return [claim for claim in others if len(claim.having(PASSED)) == len(claim.results)]

    @property
    def age(self) -> str:
        """It is always shown, so that an old run is noticed."""
        if not self.run.ended:
            return "the run's age is not known"
        if (seconds := (datetime.now(timezone.utc) - self.run.ended).total_seconds()) < -60:
            return f"the run's end is {duration(-seconds)} ahead of this machine's clock"
        return f"the run ended {duration(max(seconds, 0))} ago"

    @property
    def scope(self) -> str:
        skipped = len(self.having(SKIPPED))
        return f"{self.age}; {count(len(self.absent), 'test')} left out, {skipped} skipped"

    @property
    def inferred_backend(self) -> list[str]:
        """Those that the cloud may have, by what it shows to a member."""
        return sorted({name for test in self.results for name in test.record.inferred_backend})

    @property
    def backend_text(self) -> str:
        if self.backend or len(self.inferred_backend) in (0, len(defects.BACKENDS)):
            return ", ".join(self.backend) or "not seen"
        return f"{' or '.join(self.inferred_backend)} (inferred)"

    @property
    def facts(self) -> dict[str, list[str]]:
        """Each fact of the cloud, with every value that a test saw."""
        found = grouped(f for test in self.results for f in test.record.facts.items() if f[1])
        return {name: list(dict.fromkeys(values)) for name, values in found.items()}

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

    @property
    def _of_appliance(self) -> list[str]:
        return [line for test in self.results for line in appliance.remarks(test.record.appliance)]

    def _checks_of_hosts(self) -> list[Check]:
        return [
            check
            for test in self.results
            for check in test.record.checks
            if test.status == FAILED or _carried_traffic(check)
        ]


def build_report(run: Run, required: Sequence[str] = ()) -> Report:
    """required: as --require has them, the claims that must pass like the core ones."""
    judged = list(results.judged(run))
    tests = sorted(results.reported(judged, run, catalog.read()), key=lambda test: test.name)
    found = _claims(tests)
    named = require.named(required, [claim.id for claim in found])
    return Report(tests, run, found, named, foreign=len(run.tests) - len(judged))


def _claims(tests: list[ReportedTest]) -> list[Claim]:
    """All of the plugin's, and then any others that the tests have."""
    texts: dict[str, str] = {}
    tests_of, parts = defaultdict(list), defaultdict(set)
    for name, each in catalog.read().items():
        for claim in each.part_of:
            parts[claim].add(name)
    for test in tests:
        for claim in test.claims:
            tests_of[claim].append(test)
        for claim, names in test.record.parts.items():
            parts[claim].update(names)
        if test.subunit.attachments.get(ATTACHMENT):  # only a record has another package's texts
            texts |= test.record.claims
    texts |= claims.CLAIMS
    return [
        Claim(tests_of[claim], claim, texts.get(claim) or claims.text(claim), sorted(parts[claim]))
        for claim in [*claims.CLAIMS, *sorted(tests_of.keys() - claims.CLAIMS)]
    ]


def _what_failed(by_cause: list[failures.Failure]) -> Iterator[str]:
    """A line for each cause, however many tests it failed."""
    real = [each for each in by_cause if not (each.first.trouble or each.first.whose_fault)]
    for failure in real[:NAMED_FAILURES]:
        yield f"{failure.names}: {failure.first.headline}"
        if sentence := failure.first.drop.sentence:
            yield sentence
    if rest := sum(len(failure.tests) for failure in real[NAMED_FAILURES:]):
        yield f"{count(rest, 'more test')} failed"


def _damage(run: Run) -> Iterator[str]:
    yield from dict.fromkeys(run.damage)
    if names := run.unfinished():
        yield f"the run is cut off: {count(len(names), 'test')} never finished ({names[0]})"


def _troubles(stopped: list[ReportedTest]) -> Iterator[str]:
    for cause in dict.fromkeys(result.trouble for result in reversed(stopped)):
        reasons = [r.reason for r in stopped if r.trouble == cause and not r.whose_fault]
        yield f"{cause}: {one_line(reasons[0])}" if reasons else cause


def _unproved(report: Report) -> Iterator[str]:
    unproved = [claim for claim in report.claims if claim.status not in (PASSED, FAILED)]
    for claim in unproved:
        if claim.id in report.required:
            yield f"the required claim {claim.id} is not proved: {claim.why_unproved}"
    if report.having(FAILED):  # that is the reason, and what it left unproved would only mislead
        return
    if report.run.tests and not report.results:
        yield "the run has no test of this plugin: use --regex unaddressed_tempest_plugin"
        return
    nat = [result for result in report.results if result.name == require.NAT_TEST]
    if not any(result.status == PASSED for result in nat):
        yield f"the NAT test skipped: {nat[0].reason}" if nat else "the NAT test did not run"
    core = [claim for claim in unproved if claim.core and claim.id not in report.required]
    tried = [claim for claim in core if claim.status in (MEASURED, NOT_PROVED)]
    for claim in tried:
        yield f"the core claim {claim.id} is not proved: {claim.why_unproved}"
    if others := [claim.id for claim in core if claim not in tried]:
        yield f"no test ran to a pass for the core claims {', '.join(others)}"
    declared = max((result.record.declared_hosts for result in report.results), default=1)
    if declared > 1 and not report.crossed_hosts:
        yield f"no traffic crossed hosts, though [compute] min_compute_nodes is {declared}"


def _not_covered(report: Report) -> Iterator[str]:
    """What a pass does not cover, though its first line may seem to."""
    left_out = defaultdict(list)
    for claim in report.claims:
        if claim.status == MEASURED:
            yield f"{claim.id} is only measured: no bound was set"
        elif claim.status == PASSED:
            if claim.defects and (claim.core or claim.id in report.required):
                yield f"{claim.id} passed except for the known defect {', '.join(claim.defects)}"
            for phrase in claim.left_out:
                left_out[phrase].append(claim.id)
    for phrase, ids in left_out.items():
        yield f"{', '.join(ids)} passed without trying {phrase}"


def _carried_traffic(check: Check) -> bool:
    """A check that wanted silence, and got it, did not."""
    heard = (not row.attempts or row.attempts[-1].outcome != "silent" for row in check.rows)
    return check.ok and any(heard)
