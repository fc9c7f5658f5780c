# SPDX-License-Identifier: Apache-2.0
"""Looks for false alarms and leftovers. Arguments choose parts: nat, busy, all, mishaps, killed."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator

from measure import harness, mishaps
from unaddressed_lab import host
from unaddressed_lab.lab import Lab
from unaddressed_lab.shape import Shape


def repeat(lab: Lab, title: str, regex: str, times: int) -> Iterator[bool]:
    for n in range(1, times + 1):
        before = harness.holdings(lab)
        report = harness.run(lab, regex, "--concurrency=2")
        left = sorted(harness.holdings(lab) - before)
        print(f"{title} {n:2}: {harness.outcome(report, left)}")
        print(harness.why(report), end="", flush=True)
        yield harness.passed(report, regex) and not left


def busy(lab: Lab) -> Iterator[bool]:
    with contextlib.ExitStack() as stack:
        for _ in range(2):
            command = [*host.TETHER, "sh", "-c", "while :; do :; done"]
            stack.callback(stack.enter_context(subprocess.Popen(command)).kill)
        yield from repeat(lab, "NAT, beside two busy loops", harness.NAT, 10)


PARTS = {
    "nat": lambda lab: repeat(lab, "NAT", harness.NAT, 20),
    "busy": busy,
    "all": lambda lab: repeat(lab, "All, with 2 workers", harness.ALL, 3),
    "mishaps": mishaps.each,
    "killed": mishaps.killed,
}


def main(names: list[str]) -> int:
    parts = harness.chosen(names, PARTS)
    with harness.lab_of(Shape()) as lab:
        results = [good for name in parts for good in PARTS[name](lab)]
    print(f"{sum(results)} of {len(results)} as wanted")
    return not all(results)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
