"""All of the plugin on each backend, with one host and two. Prints the claims by backend."""

import itertools
import sys

from measure import harness
from unaddressed_lab import render
from unaddressed_lab.shape import Shape
from unaddressed_tempest_plugin.claims import CLAIMS


def main() -> int:
    reports = {}
    for backend, hosts in itertools.product(render.BACKENDS, (1, 2)):
        with harness.lab_of(Shape(backend, hosts)) as lab:
            report = reports[f"{backend}, {hosts}"] = harness.run(lab, harness.ALL)
        print(f"{backend}, {hosts}: {report.verdict} in {report.seconds:.0f} s, {report.tally}")
        print(harness.why(report), flush=True)

    print("Claim  ", *(f"{name:14}" for name in reports))
    for n, claim in enumerate(CLAIMS):
        print(f"{claim:7}", *(f"{report.claims[n].status:14}" for report in reports.values()))
    return any(report.verdict != "pass" for report in reports.values())


if __name__ == "__main__":
    sys.exit(main())
