# SPDX-License-Identifier: Apache-2.0
"""All tests on each backend and each release that has a Zuul job, and the core tests on the rest.

Arguments choose among them, such as ovs or 2025.1. It ends with the table of docs/appliances.rst.
"""

import sys

from measure import harness
from unaddressed_lab import releases, render
from unaddressed_lab.shape import Shape
from unaddressed_tempest_plugin.claims import CLAIMS
from unaddressed_tempest_plugin.defects import DEFECTS
from unaddressed_tools.report.evidence import Claim
from unaddressed_tools.report.verdict import Report
from unaddressed_tools.require import SMOKE_TESTS

SHAPES = {name: Shape(name, hosts=2) for name in render.BACKENDS}
IN_THE_GATE = "2026.1", "2025.2"
STABLE = {name: Shape(hosts=2, release=name) for name in IN_THE_GATE}
ONLY_CORE = {f"ovs-{name}": Shape("ovs", hosts=2, release=name) for name in IN_THE_GATE} | {
    name: Shape(release=name) for name in releases.NAMES if name < min(IN_THE_GATE)
}
APPLIANCES = ["N1", "N4", "N5", "N7", "N9", *(claim for claim in CLAIMS if claim[0] == "A")]
# What a backend may lack, though its claim holds. The test then skips.
FEATURES = {
    "A trunk's subports": "test_trunk_parent_and_subport",
    "A trunk that is added to a running server": "test_a_trunk_is_added_to_a_running_server",
    "A guest's own VLAN tags, also stacked": "test_tags_survive_a_transparent_network",
}
WORDS = {"passed": "Yes", "failed": "No", "known defect": "No", "skipped": "Not offered"}
WORDS |= {"measured": "Measured", "not proved": "Not proved"}


def table(reports: dict[str, Report]) -> str:
    def cell(claim: Claim) -> str:
        return WORDS.get(claim.status, "Not run") + "".join(f" [#{d}]_" for d in claim.defects)

    def feature(report: Report, test: str) -> str:
        return next((WORDS[r.status] for r in report.results if r.name.endswith(test)), "Not run")

    found = {
        c: [claim for r in reports.values() for claim in r.claims if claim.id == c]
        for c in APPLIANCES
    }
    rows = [["Claim", *reports]]
    rows += [[f"{id}: {CLAIMS[id]}", *map(cell, each)] for id, each in found.items()]
    rows += [[what, *(feature(r, t) for r in reports.values())] for what, t in FEATURES.items()]
    lines = [".. csv-table::", "   :header-rows: 1", "   :delim: ;", ""]
    lines += ["   " + "; ".join(row) for row in rows]
    defects = dict.fromkeys(name for each in found.values() for c in each for name in c.defects)
    notes = [
        f".. [#{name}] `{name} <defects.rst#{name}>`__: {DEFECTS[name].workaround}"
        for name in defects
    ]
    return "\n".join([*lines, "", *notes])


def main(names: list[str]) -> int:
    shapes = SHAPES | STABLE | ONLY_CORE
    reports, results, chosen = {}, [], harness.chosen(names, shapes)
    harness.require_room(*(shapes[name] for name in chosen))
    for name in chosen:
        tests = SMOKE_TESTS if name in ONLY_CORE else harness.ALL
        with harness.lab_of(shapes[name]) as lab:
            report = reports[name] = harness.run(lab, tests)
        results.append(harness.passed(report, tests))
        print(f"{name}: {report.verdict} in {report.seconds:.0f} s, {report.tally}")
        print(*sorted({each for claim in report.claims for each in claim.defects}))
        print(harness.why(report), flush=True)

    if backends := {name: report for name, report in reports.items() if name in SHAPES}:
        print(table(backends))
    return not all(results)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
