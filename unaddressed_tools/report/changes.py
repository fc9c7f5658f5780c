# SPDX-License-Identifier: Apache-2.0
"""`--against`: the claims and tests whose state differs from an earlier run's, and figures."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools.report import catalog, document, json_input, migration, stream
from unaddressed_tools.report.evidence import NOT_RUN
from unaddressed_tools.report.results import (
    CLASS_STEPS,
    FAILED,
    MEASUREMENT,
    PASSED,
    STOPPED,
    grouped,
)
from unaddressed_tools.report.verdict import Report, build_report

ABSENT = "not in the run"
Changes = dict[str, Any]  # as the JSON's `changes`


@dataclass
class States:
    """What is compared of a run."""

    source: str
    verdict: str
    claims: dict[str, str]
    tests: dict[str, str]
    figures: dict[tuple[str, str], str]  # the measured ones, by test and name


def read_earlier(path: Path) -> States:
    """path: a subunit stream, or what --json wrote."""
    try:
        with stream.opened(path) as file:
            if (report := build_report(stream.parse(path, file))).results:
                run = document.of(report)
            else:
                file.seek(0)
                run = json_input.load(file.read(json_input.MAX_MIB * 2**20 + 1))
        if (earlier := _states(str(path), run)).tests:
            return earlier
        raise ValueError("no tests")
    except BadInput as error:
        raise BadInput(f"--against {error}") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        why = f" ({error})" if isinstance(error, json_input.OverLimit) else ""
        raise BadInput(
            f"--against {path} holds no result that can be read{why}. "
            "Name the subunit stream of an earlier run, or a whole file that --json wrote"
        ) from None


def compare(earlier: States, report: Report) -> Changes:
    now = _states(report.run.source, document.of(report))
    moved = _moved(earlier.tests, {*now.tests, *report.absent})
    tests = {moved.get(test, test): state for test, state in earlier.tests.items()}
    figures = {(moved.get(test, test), name): v for (test, name), v in earlier.figures.items()}
    return {
        "source": earlier.source,
        "verdict": earlier.verdict,
        "claims": _differences(earlier.claims, now.claims, NOT_RUN),
        "tests": _differences(tests, now.tests, ABSENT),
        "figures": [
            {"test": test, "name": name, "before": old, "after": new, "percent": percent(old, new)}
            for (test, name), new in now.figures.items()
            if (old := figures.get((test, name)))
        ],
    }


def percent(before: str, after: str) -> float | None:
    """The change between two measured figures. None from zero, or to another unit."""
    (old, old_unit), (new, new_unit) = before.split(" "), after.split(" ")
    if old_unit != new_unit or (float(old) == 0 and float(new) != 0):
        return None
    return round(100 * (float(new) - float(old)) / abs(float(old) or 1), 1) or 0.0  # never -0.0


def signed(percent: float | None) -> str:
    return "" if percent is None else f"{percent:+.1f}%" if percent else "0%"


def _moved(earlier: Iterable[str], names: set[str]) -> dict[str, str]:
    """A test that is gone has moved, if one other in its package has its method's name."""
    was, now = (
        grouped(((name.partition(".")[0], name.rpartition(".")[2]), name) for name in each)
        for each in (earlier, names)
    )
    return {
        old: now[key][0]
        for key, (old, *others) in was.items()
        if old not in names and not others and len(now.get(key, ())) == 1
        if key[1] not in CLASS_STEPS
    }


def _states(source: str, run: Any) -> States:
    states = States(source, str(run["verdict"]), {}, {}, {})
    for test in run["tests"]:
        name, state = str(test["name"]), STOPPED if test.get("trouble") else str(test["status"])
        # Where a stream holds a test twice, a failure outweighs its other results.
        if state == FAILED or states.tests.get(name) not in (FAILED, STOPPED):
            states.tests[name] = state
            for figure, value in test.get("figures", {}).items():
                if MEASUREMENT.fullmatch(str(value)):
                    states.figures[name, figure] = value
    others = (each for name, each in catalog.read().items() if states.tests.get(name) != PASSED)
    lack_a_part = {claim for each in others for claim in each.part_of}
    for claim in run["claims"]:
        status = migration.claim_status(claim, str(claim["id"]) not in lack_a_part)
        defects = ", ".join(claim["known_defects"])
        but = f" except for {defects}" if status == PASSED and defects else ""
        states.claims[str(claim["id"])] = status + but
    return states


def _differences(old: dict[str, str], new: dict[str, str], missing: str) -> list[dict[str, str]]:
    return [
        {"name": name, "before": before, "after": after}
        for name in new | old
        if (before := old.get(name, missing)) != (after := new.get(name, missing))
    ]
