"""`--against`: the claims and tests whose state differs from an earlier run's."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tempest_plugin.report import results, stream
from unaddressed_tempest_plugin.report.results import FAILED, PASSED, STOPPED
from unaddressed_tempest_plugin.report.verdict import NOT_RUN, Report, judge

ABSENT = "not in the run"


@dataclass
class Change:
    name: str  # a claim's id, or a test's full name
    before: str
    after: str


@dataclass
class Changes:
    source: str  # the earlier run's file
    verdict: str  # the earlier run's
    claims: list[Change]
    tests: list[Change]


@dataclass
class States:
    """What is compared of a run."""

    source: str
    verdict: str
    claims: dict[str, str]
    tests: dict[str, str]


def read_earlier(path: Path, catalog: results.Catalog) -> States:
    """path: a subunit stream, or what --json wrote."""
    try:
        data = stream.contents(path)
    except BadInput as error:
        raise BadInput(f"--against {error}") from None
    try:
        earlier = _of_document(str(path), json.loads(data))
    except ValueError:  # not JSON
        earlier = _of_report(judge(stream.parse(path, data), catalog))
    except (KeyError, TypeError):  # some other JSON
        earlier = None
    if not earlier or not earlier.tests:
        raise BadInput(
            f"--against {path} holds no result of this plugin's tests. "
            "Name the subunit stream of an earlier run, or a whole file that --json wrote"
        )
    return earlier


def compare(earlier: States, report: Report) -> Changes:
    now = _of_report(report)
    return Changes(
        earlier.source,
        earlier.verdict,
        _differences(earlier.claims, now.claims, NOT_RUN),
        _differences(earlier.tests, now.tests, ABSENT),
    )


def _of_report(report: Report) -> States:
    claims = {claim.id: _claim_state(claim.status, claim.defects) for claim in report.claims}
    tests = _test_states((result.name, result.state) for result in report.results)
    return States(report.source, report.verdict, claims, tests)


def _of_document(source: str, document: Any) -> States:
    claims = {
        str(claim["id"]): _claim_state(str(claim["status"]), claim["known_defects"])
        for claim in document["claims"]
    }
    tests = _test_states(
        (str(test["name"]), STOPPED if dict(test).get("trouble") else str(test["status"]))
        for test in document["tests"]
    )
    return States(source, str(document["verdict"]), claims, tests)


def _claim_state(status: str, defects: Sequence[str]) -> str:
    return f"{status} except for {', '.join(defects)}" if status == PASSED and defects else status


def _test_states(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Where a stream holds a test twice, a failure outweighs its other results."""
    states: dict[str, str] = {}
    for name, state in pairs:
        if state == FAILED or states.get(name) not in (FAILED, STOPPED):
            states[name] = state
    return states


def _differences(before: Mapping[str, str], after: Mapping[str, str], missing: str) -> list[Change]:
    pairs = (
        Change(name, before.get(name, missing), after.get(name, missing))
        for name in {**after, **before}
    )
    return [change for change in pairs if change.before != change.after]
