# SPDX-License-Identifier: Apache-2.0
"""The report, as JUnit XML."""

import junitparser

from unaddressed_tools.report.results import FAILED, PASSED, ReportedTest
from unaddressed_tools.report.verdict import Report
from unaddressed_tools.words import printable

SUITE = "unaddressed-tempest-plugin"


def render(report: Report) -> str:
    suite = junitparser.TestSuite(SUITE)
    if report.run.started:
        suite.timestamp = f"{report.run.started:%Y-%m-%dT%H:%M:%S}"
    suite.add_property("verdict", report.verdict)
    for name, values in report.facts.items():
        suite.add_property(printable(name), printable(", ".join(values)))
    suite.add_testcases([_case(result) for result in report.results])
    # A CI system that reads only this file must not show green for a run that proves too little.
    if report.verdict == "incomplete" and not report.stopped:
        case = junitparser.TestCase("verdict", SUITE, 0)
        case.result = [junitparser.Error(printable("; ".join(report.reasons)), report.verdict)]
        suite.add_testcase(case)

    document = junitparser.JUnitXml(SUITE)
    document.add_testsuite(suite)
    document.update_statistics()
    return f"{document.tostring().decode()}\n"


def _case(result: ReportedTest) -> junitparser.TestCase:
    cls, _, method = printable(result.name).rpartition(".")
    case = junitparser.TestCase(method, cls, round(result.subunit.seconds or 0, 3))
    if result.status == FAILED:
        kind = junitparser.Error if result.trouble else junitparser.Failure
        first_line, drop = result.reason.partition("\n")[0], result.drop
        problem = kind(printable(f"{first_line} {drop.sentence}".strip()), result.trouble or None)
        rule, traceback = drop.rule and f"Rule: {drop.rule}", result.subunit.text("traceback")
        paragraphs = rule, traceback.strip(), *result.resources.values()
        problem.text = printable("\n\n".join(filter(None, paragraphs)))
        case.result = [problem]
        if traces := [f"Trace on {host}\n{text}" for host, text in result.host_traces.items()]:
            case.system_out = printable("\n\n".join(traces))
    elif result.status != PASSED:
        case.result = [junitparser.Skipped(printable(result.reason))]
    return case
