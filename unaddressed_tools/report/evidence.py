# SPDX-License-Identifier: Apache-2.0
"""What some tests show together, and the status that they give a claim."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from unaddressed_tempest_plugin.defects import DEFECTS
from unaddressed_tempest_plugin.record import Check
from unaddressed_tools import require, words
from unaddressed_tools.report import results
from unaddressed_tools.report.results import DEFECT, FAILED, PASSED, SKIPPED, STOPPED, ReportedTest
from unaddressed_tools.report.stream import class_of

MEASURED, NOT_PROVED, NOT_RUN = "measured", "not proved", "not run"  # a claim's other statuses
FAILED_ELSEWHERE = "failed at another step"


@dataclass
class Evidence:
    results: list[ReportedTest]

    def having(self, status: str) -> list[ReportedTest]:
        return [test for test in self.results if test.status == status]

    @property
    def failures(self) -> list[ReportedTest]:
        return [test for test in self.results if test.state == FAILED]

    @property
    def stopped(self) -> list[ReportedTest]:
        return [test for test in self.results if test.trouble]

    def by_reason(self, status: str) -> dict[str, list[ReportedTest]]:
        return results.grouped((test.reason, test) for test in self.having(status))

    @property
    def tally(self) -> str:
        found = Counter(map(self._state, self.results))
        return ", ".join(
            words.count(found[state], state) if state == DEFECT else f"{found[state]} {state}"
            for state in (PASSED, FAILED, FAILED_ELSEWHERE, STOPPED, DEFECT, SKIPPED)
            if found[state]
        )

    @property
    def defects(self) -> list[str]:
        return sorted({test.record.defect for test in self.having(DEFECT)})

    @property
    def backend(self) -> list[str]:
        return list(dict.fromkeys(d for test in self.results for d in test.record.drivers))

    @property
    def crossed_hosts(self) -> bool | None:
        """None where no check knew its guests' hosts."""
        most = max(map(_count_hosts, self._checks_of_hosts()), default=0)
        return most > 1 if most else None

    @property
    def reach(self) -> str:
        return {True: "across hosts", False: "on one host", None: ""}[self.crossed_hosts]

    def _state(self, test: ReportedTest) -> str:
        return test.state

    def _checks_of_hosts(self) -> list[Check]:
        """Those that count for `crossed_hosts`."""
        raise NotImplementedError


@dataclass
class Claim(Evidence):
    """One claim, with the tests that prove or touch it."""

    id: str
    text: str
    parts: list[str]  # the names of the tests that must all prove it

    @property
    def core(self) -> bool:
        return self.id in require.CORE

    @cached_property
    def status(self) -> str:
        passed = self.having(PASSED)
        if any(self.id in test.disproves for test in self.results):
            return FAILED
        if self._provers and not self._missing_parts:
            return PASSED
        if self.defects:
            return DEFECT
        if any(self.id in test.measured for test in passed):
            return MEASURED
        return NOT_PROVED if self._provers or self.left_out else NOT_RUN

    @property
    def left_out(self) -> list[str]:
        """What its tests that passed did not try."""
        phrases = (each for test in self.results for each in test.left_out.get(self.id, ()))
        return list(dict.fromkeys(phrases))

    @property
    def why_unproved(self) -> str:
        """Empty if it passed or failed."""
        if self.status in (PASSED, FAILED):
            return ""
        if not self.results:
            return "none of its tests is in this run"
        whys = []
        for part in self._missing_parts:
            names = part, f"{class_of(part)}.setUpClass"
            why = self._why([test for test in self.results if test.name in names])
            whys.append(f"its part {words.short(part)} {why or 'did not prove it'}")
        if whys:
            return "; ".join(whys)
        why = self._why(self.results)
        return f"a test of it {why}" if why else "the tests that ran only touch it"

    @property
    def notes(self) -> list[str]:
        """What to show beside it: known defects, why it is not proved, and what was left out."""
        notes, but = [], "except for " if self.status == PASSED else ""
        for name in self.defects:
            advice = f": {DEFECTS[name].advice}" if name in DEFECTS else ""
            notes.append(f"{but}known defect {name}{advice}")
        ran = self.having(PASSED) or self.having(FAILED)
        if self.why_unproved and ran and (self.parts or not self.defects):
            notes.append(f"not proved: {self.why_unproved}")
        said = "\n".join(notes)
        return notes + [f"not tried: {phrase}" for phrase in self.left_out if phrase not in said]

    @property
    def measuring(self) -> list[ReportedTest]:
        """The tests whose figures show beside this claim."""
        return [test for test in self.results if test.measurements and test.main_claim == self.id]

    @cached_property
    def _provers(self) -> list[ReportedTest]:
        return [test for test in self.results if self.id in test.proves]

    @cached_property
    def _missing_parts(self) -> list[str]:
        return sorted(set(self.parts) - {test.name for test in self._provers})

    def _why(self, tests: list[ReportedTest]) -> str:
        """Why these tests do not prove it, to follow a test's name. Empty if they only touch it."""
        some = Claim(tests, self.id, self.text, [])
        if some.defects:
            return f"met the known defect {', '.join(some.defects)}"
        if some.status == MEASURED:
            return "only measured, with no bound to hold the figures to"
        if some.left_out:
            return f"did not try {'; '.join(some.left_out)}"
        if some.having(FAILED):
            return "ended early, for another reason"
        if skipped := some.having(SKIPPED):
            return f"skipped: {skipped[0].reason}"
        return "" if tests else "is not in this run"

    def _state(self, test: ReportedTest) -> str:
        elsewhere = test.state == FAILED and self.id not in test.disproves
        return FAILED_ELSEWHERE if elsewhere else test.state

    def _checks_of_hosts(self) -> list[Check]:
        """A claim passed across hosts only if a test that proves it did."""
        tests = self._provers if self.status == PASSED else self.results
        return [check for test in tests for check in test.record.checks]


def _count_hosts(check: Check) -> int:
    return len({host for guest, host in check.hosts.items() if host and guest in check.chain})
