"""The report, as JSON. docs/report.rst describes the format."""

import dataclasses
from typing import Any

from unaddressed_tools.report.results import Result
from unaddressed_tools.report.verdict import Claim, Report

FORMAT_VERSION = 1
RECORD_KEYS = "checks", "drivers", "figures", "facts", "absent_defects", "retries", "declared_hosts"


def of(report: Report) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "verdict": report.verdict,
        "reasons": report.reasons,
        "source": report.source,
        "started": report.started.isoformat() if report.started else None,
        "ended": report.ended.isoformat() if report.ended else None,
        "seconds": report.seconds,
        "counts": report.counts,
        "facts": report.facts,
        "backend": report.backend,
        "crossed_hosts": report.crossed_hosts,
        "claims": [_claim(claim) for claim in report.claims],
        "tests": [_test(result) for result in report.results],
        "absent_tests": report.absent,
        "other_tests": report.foreign,
        "required_claims": report.required,
        "absent_defects": report.absent_defects,
    }


def _claim(claim: Claim) -> dict[str, Any]:
    return {
        "id": claim.id,
        "text": claim.text,
        "core": claim.core,
        "status": claim.status,
        "known_defects": claim.defects,
        "backend": claim.backend,
        "crossed_hosts": claim.crossed_hosts,
        "tests": [result.name for result in claim.results],
    }


def _test(result: Result) -> dict[str, Any]:
    observed = dataclasses.asdict(result.record)
    return {
        "name": result.name,
        "status": result.status,
        "reason": result.reason,
        "claims": result.claims,
        "proves": result.proves,
        "disproves": result.disproves,
        "trouble": result.trouble,
        **result.left,
        "seconds": result.seconds,
        **{key: value for key, value in observed.items() if key in RECORD_KEYS},
    }
