# SPDX-License-Identifier: Apache-2.0
"""Injects each fault, or those named, and sees whether tests turn red for the right reason."""

import itertools
import subprocess
import sys

from measure import harness
from measure.catches import CATCHES, Catch, drop_is_not_wrong
from unaddressed_lab import faults
from unaddressed_lab.lab import Lab


def caught(lab: Lab, name: str) -> bool:
    """By a whole Tempest run, and its report."""
    catch, before = CATCHES[name], harness.holdings(lab)
    faults.inject(lab, name)
    try:
        report = harness.run(lab, f"{harness.ALL}.*{catch.test}", *_options(lab, catch))
    finally:
        faults.clear(lab)

    red = [result for result in report.results if result.status not in ("passed", "skipped")]
    hops = {hop for result in red if result.main_check for hop in result.main_check.blamed}
    left = harness.holdings(lab) - before
    claims = [claim.id for claim in report.claims if claim.status == "failed"]
    good = len(red) == len(report.results) and catch.fits([r.reason for r in red], hops)
    good = good and all(result.trouble == catch.cause for result in red)
    if not catch.message:
        good = not red and any(result.record.retries for result in report.having("passed"))
    good = good and claims == catch.claims.split() and not left
    good = good and report.verdict == ("fail" if claims else "incomplete")
    checks = [check for result in red for check in result.record.checks]
    good = drop_is_not_wrong(name, checks) and good
    outcome = "caught" if good else "NOT AS WANTED"
    print(
        f"{name:24}{outcome:15}{harness.outcome(report, left)}", *sorted(hops), *claims, flush=True
    )
    if not good:
        print(f"wanted {catch}", *(result.reason for result in red), sep="\n", flush=True)
    return good


def caught_in_turn(lab: Lab, names: list[str]) -> bool:
    """On one booted set of VMs. See in_turn.py."""
    before = harness.holdings(lab)
    command = [*harness.COMMAND, "exec", "--", sys.executable, "-m", "measure.in_turn", *names]
    code = subprocess.call(command)
    if left := harness.holdings(lab) - before:
        print(f"NOT AS WANTED: left {left}")
    return not code and not left


def clean(lab: Lab, names: list[str]) -> bool:
    """The control: the same tests on the same lab, once the faults are gone."""
    tests = {CATCHES[name].test for name in names}
    report = harness.run(lab, f"{harness.ALL}.*({'|'.join(tests)})")
    print(f"{'no fault':24}{report.tally}\n{harness.why(report)}", flush=True)
    right = report.having("passed") + report.having("known defect")
    return len(right) == len(report.results) >= len(tests)


def _options(lab: Lab, catch: Catch) -> list[str]:
    """A fault never mends itself, so waiting long for the path would only cost time."""
    return harness.variant(
        lab,
        validation={"ping_timeout": 10, "ssh_timeout": catch.ssh_timeout},
        compute={"build_timeout": catch.build_timeout},
        unaddressed=catch.options,
    )


def main(names: list[str]) -> int:
    chosen = sorted(harness.chosen(names, CATCHES), key=lambda name: str(CATCHES[name].shape))
    harness.require_room(*(CATCHES[name].shape for name in chosen))
    results = []
    for shape, group in itertools.groupby(chosen, lambda name: CATCHES[name].shape):
        names = list(group)
        in_turn = [name for name in names if CATCHES[name].in_turn]
        alone = [name for name in names if name not in in_turn]
        with harness.lab_of(shape) as lab:
            results += [caught_in_turn(lab, in_turn)] if in_turn else []
            results += [caught(lab, name) for name in alone]
            results += [clean(lab, alone)] if alone else []
    print("All as wanted" if all(results) else "NOT ALL AS WANTED")
    return not all(results)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
