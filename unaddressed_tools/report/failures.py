# SPDX-License-Identifier: Apache-2.0
"""Groups the tests that did not pass by their cause, so that each cause is told once."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from unaddressed_tools import words
from unaddressed_tools.report.results import ReportedTest

# Each test has its own ports and networks, so one rule reads differently for each of them.
_PER_TEST = re.compile(
    r"""
    \b(cookie|duration|metadata|reg\d+|in_port|dl_vlan|zone|\w+_age|tp_src)=[^\s,)]+
    | \b(n_packets|n_bytes|packets|bytes|handle|[pb]cnt)\W+\d+  # counters
    | \[\d+:\d+\]                                               # those of iptables-save
    | [\da-f]{8}[-_][\da-f_-]*                                  # an id, or its start in a name
    | ([\da-f]*:){2,}[\da-f]* | \d+(\.\d+){3}                   # a MAC or an IP address
    """,
    re.VERBOSE,
)


@dataclass
class Failure:
    """One cause, and the tests that it failed or stopped. The first of them tells it best."""

    tests: list[ReportedTest]

    @property
    def first(self) -> ReportedTest:
        return self.tests[0]

    @property
    def names(self) -> str:
        others = len(self.tests) - 1
        return self.first.short_name + f" and {words.count(others, 'other test')}" * bool(others)

    @property
    def disproves(self) -> list[str]:
        return list(dict.fromkeys(claim for test in self.tests for claim in test.disproves))


def by_cause(tests: Iterable[ReportedTest]) -> list[Failure]:
    """The user's own appliance comes first, and what the environment stopped comes last."""
    failures: list[Failure] = []
    known: dict[object, Failure] = {}
    for test in sorted(tests, key=_order):
        causes = _causes(test)
        if not (failure := next((known[cause] for cause in causes if cause in known), None)):
            failures.append(failure := Failure([]))
        failure.tests.append(test)
        for cause in causes:
            known.setdefault(cause, failure)
    return failures


def _order(test: ReportedTest) -> tuple[bool, bool, bool, float]:
    """A later test may only say that it would have met the earlier one's trouble."""
    began = test.subunit.started.timestamp() if test.trouble and test.subunit.started else 0
    return not test.whose_fault, bool(test.trouble), not test.drop.host, began


def _causes(test: ReportedTest) -> list[object]:
    """Tests that share one of these have one cause."""
    if test.whose_fault:
        return [test.name]
    drops = [check.drop for check in test.failed_checks if check.drop.host]
    rules = tuple((drop.host, _PER_TEST.sub("", f"{drop.device} {drop.rule}")) for drop in drops)
    places = frozenset(place for check in test.failed_checks for place in check.blamed)
    causes: list[object] = [cause for cause in (rules, test.trouble) if cause]
    return causes or [places or test.headline]
