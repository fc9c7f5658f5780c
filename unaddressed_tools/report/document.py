# SPDX-License-Identifier: Apache-2.0
"""The report, as JSON. docs/report.rst describes the format."""

import dataclasses
from typing import Any

from unaddressed_tools.report import answer
from unaddressed_tools.report.evidence import Claim
from unaddressed_tools.report.failures import Failure
from unaddressed_tools.report.results import DEFECT, ReportedTest
from unaddressed_tools.report.verdict import Report

FORMAT_VERSION = 1
RECORD_KEYS = "drivers", "figures", "facts", "absent_defects", "retries", "declared_hosts"


def of(report: Report) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "verdict": report.verdict,
        "reasons": report.reasons,
        "failures": [_failure(failure) for failure in report.by_cause],
        "source": report.run.source,
        "started": report.run.started and report.run.started.isoformat(),
        "ended": report.run.ended and report.run.ended.isoformat(),
        "seconds": report.seconds,
        "counts": report.counts,
        "facts": report.facts,
        "backend": report.backend,
        "inferred_backend": report.inferred_backend,
        "crossed_hosts": report.crossed_hosts,
        "claims": [_claim(claim) for claim in report.claims],
        "tests": [_test(result) for result in report.results],
        "absent_tests": report.absent,
        "other_tests": report.foreign,
        "required_claims": report.required,
        "absent_defects": report.absent_defects,
    }


def _failure(failure: Failure) -> dict[str, Any]:
    first = failure.first
    return {
        "tests": [test.name for test in failure.tests],
        "headline": first.headline,
        "disproves": failure.disproves,
        "trouble": first.trouble,
        "blamed": first.failed_check.blamed if first.failed_check else [],
        "drop": dataclasses.asdict(first.drop),
        "next_step": answer.next_step(first),
    }


def _claim(claim: Claim) -> dict[str, Any]:
    return {
        "id": claim.id,
        "text": claim.text,
        "core": claim.core,
        "status": claim.status,
        "why_unproved": claim.why_unproved,
        "left_out": claim.left_out,
        "parts": claim.parts,
        "known_defects": claim.defects,
        "backend": claim.backend,
        "crossed_hosts": claim.crossed_hosts,
        "tests": [result.name for result in claim.results],
    }


def _test(result: ReportedTest) -> dict[str, Any]:
    appliance = result.record.appliance
    return {
        "name": result.name,
        "status": result.status,
        "reason": result.reason,
        "claims": result.claims,
        "proves": result.proves,
        "measured": result.measured,
        "left_out": result.left_out,
        "disproves": result.disproves,
        "trouble": result.trouble,
        "headline": result.headline,
        "defect": result.record.defect if result.status == DEFECT else "",
        "fault": result.record.fault,
        **result.resources,
        "seconds": result.subunit.seconds,
        "checks": [dataclasses.asdict(check) for check in result.record.checks],
        "host_traces": result.host_traces,
        "appliance": dataclasses.asdict(appliance) if appliance.mode else None,
        **{key: getattr(result.record, key) for key in RECORD_KEYS},
    }
