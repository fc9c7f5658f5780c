"""`--against`: the claims and tests whose state differs from an earlier run's, and figures."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from unaddressed_tempest_plugin import record
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools.report import document, figures, stream
from unaddressed_tools.report.results import CLASS_STEPS, FAILED, PASSED, STOPPED
from unaddressed_tools.report.verdict import NOT_RUN, Report, judge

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


def read_earlier(path: Path, catalog: record.Catalog) -> States:
    """path: a subunit stream, or what --json wrote."""
    try:
        data = stream.contents(path)
        report = judge(stream.parse(path, data), catalog)
        run = document.of(report) if report.results else record.load_json(data)
        if (earlier := _states(str(path), run)).tests:
            return earlier
        raise ValueError("no tests")
    except BadInput as error:
        raise BadInput(f"--against {error}") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        why = f" ({error})" if isinstance(error, record.OverLimit) else ""
        raise BadInput(
            f"--against {path} holds no result that can be read{why}. "
            "Name the subunit stream of an earlier run, or a whole file that --json wrote"
        ) from None


def compare(earlier: States, report: Report) -> Changes:
    now = _states(report.source, document.of(report))
    earlier = _as_named_now(earlier, {*now.tests, *report.absent})
    return {
        "source": earlier.source,
        "verdict": earlier.verdict,
        "claims": _differences(earlier.claims, now.claims, NOT_RUN),
        "tests": _differences(earlier.tests, now.tests, ABSENT),
        "figures": [
            {
                "test": test,
                "name": name,
                "before": before,
                "after": after,
                "percent": figures.percent(before, after),
            }
            for (test, name), after in now.figures.items()
            if (before := earlier.figures.get((test, name)))
        ],
    }


def _as_named_now(earlier: States, names: set[str]) -> States:
    """A test that is gone has moved, if one other in its package has its method's name."""
    moved = {}
    for old in earlier.tests.keys() - names:
        was, now = (_namesakes(old, each) for each in (earlier.tests, names))
        if len(was) == len(now) == 1 and old.rpartition(".")[2] not in CLASS_STEPS:
            moved[old] = now[0]
    return replace(
        earlier,
        tests={moved.get(test, test): state for test, state in earlier.tests.items()},
        figures={(moved.get(t, t), name): value for (t, name), value in earlier.figures.items()},
    )


def _namesakes(test: str, names: Iterable[str]) -> list[str]:
    package, method = test.partition(".")[0], test.rpartition(".")[2]
    return [n for n in names if n.startswith(f"{package}.") and n.endswith(f".{method}")]


def _states(source: str, run: Any) -> States:
    states = States(source, str(run["verdict"]), {}, {}, {})
    for claim in run["claims"]:
        status, defects = str(claim["status"]), ", ".join(claim["known_defects"])
        but = f" except for {defects}" if status == PASSED and defects else ""
        states.claims[str(claim["id"])] = status + but
    for test in run["tests"]:
        name, state = str(test["name"]), STOPPED if test.get("trouble") else str(test["status"])
        # Where a stream holds a test twice, a failure outweighs its other results.
        if state == FAILED or states.tests.get(name) not in (FAILED, STOPPED):
            states.tests[name] = state
            for figure, value in figures.measured(test.get("figures", {})).items():
                states.figures[name, figure] = value
    return states


def _differences(old: dict[str, str], new: dict[str, str], missing: str) -> list[dict[str, str]]:
    return [
        {"name": name, "before": before, "after": after}
        for name in new | old
        if (before := old.get(name, missing)) != (after := new.get(name, missing))
    ]
