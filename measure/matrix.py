"""All of the plugin on each shape of lab, or those named, such as ovs-2. Prints the claims."""

import sys

from measure import harness
from unaddressed_lab import render
from unaddressed_lab.shape import Shape
from unaddressed_tempest_plugin.claims import CLAIMS

SHAPES = {f"{name}-{hosts}": Shape(name, hosts) for name in render.BACKENDS for hosts in (1, 2)}


def main(names: list[str]) -> int:
    reports, chosen = {}, harness.chosen(names, SHAPES)
    harness.require_room(*(SHAPES[name] for name in chosen))
    for name in chosen:
        with harness.lab_of(SHAPES[name]) as lab:
            report = reports[name] = harness.run(lab, harness.ALL)
        print(f"{name}: {report.verdict} in {report.seconds:.0f} s, {report.tally}")
        print(harness.why(report), flush=True)

    print("Claim  ", *(f"{name:14}" for name in reports))
    for n, claim in enumerate(CLAIMS):
        print(f"{claim:7}", *(f"{report.claims[n].status:14}" for report in reports.values()))
    return not all(harness.passed(report, harness.ALL) for report in reports.values())


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
