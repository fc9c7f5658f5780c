# SPDX-License-Identifier: Apache-2.0
"""From a run to the status of each claim, and one verdict."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cached_property

from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.record import ATTACHMENT, Check
from unaddressed_tools import require
from unaddressed_tools.report import catalog, results
from unaddressed_tools.report.evidence import MEASURED, NOT_PROVED, Claim, Evidence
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
        return list(_gaps(self.run, self))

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
            return [*faults, *broken, *_what_failed(self.failures), *self.gaps]
        also = f"; so did the required {', '.join(self.required)}" if self.required else ""
        passed = f"the NAT test and every core claim passed{also}, and nothing failed"
        return [passed, *_not_covered(self)]

    @property
    def scope(self) -> str:
        """The run's age and how much it left out, so that an old or a partial run is noticed."""
        if not self.run.ended:
            age = "the run's age is not known"
        elif (seconds := (datetime.now(timezone.utc) - self.run.ended).total_seconds()) < -60:
            age = f"the run's end is {duration(-seconds)} ahead of this machine's clock"
        else:
            age = f"the run ended {duration(max(seconds, 0))} ago"
        skipped = len(self.having(SKIPPED))
        return f"{age}; {count(len(self.absent), 'test')} left out, {skipped} skipped"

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


def _what_failed(failures: list[ReportedTest]) -> Iterator[str]:
    """A line for each way in which tests failed, however many of them met it."""
    groups = grouped((test.headline, test) for test in failures if not test.whose_fault)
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
        reasons = [r.reason for r in report.stopped if r.trouble == cause and not r.whose_fault]
        yield f"{cause}: {one_line(reasons[0])}" if reasons else cause
    unproved = [claim for claim in report.claims if claim.status not in (PASSED, FAILED)]
    for claim in unproved:
        if claim.id in report.required:
            yield f"the required claim {claim.id} is not proved: {claim.why_unproved}"
    if report.having(FAILED):  # that is the reason, and what it left unproved would only mislead
        return
    if run.tests and not report.results:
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
