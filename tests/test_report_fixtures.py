# SPDX-License-Identifier: Apache-2.0
"""Real runs of an earlier release must report the same in every release."""

import json
import re
from pathlib import Path

import pytest

from tests.report_streams import version_1
from unaddressed_tempest_plugin.claims import CLAIMS
from unaddressed_tools.main import main
from unaddressed_tools.report import catalog, changes, document, page, stream, verdict

FIXTURES = Path(__file__).with_name("fixtures")


def reported(name):
    run = stream.read(FIXTURES / f"494efe4-{name}.subunit")
    return verdict.build_report(run)


def states(report):
    return {claim.id: claim.status for claim in report.claims if claim.status != "not run"}


def test_pass():
    report = reported("pass")
    assert report.verdict == "pass"
    assert states(report) == dict.fromkeys(["N1", "N2", "N3", "N8", "P1", "P2", "P3"], "passed")
    assert (len(report.having("passed")), report.defects) == (5, ["bulk-create-loses-none"])
    assert list(report.by_reason("skipped")) == ["[compute] min_compute_nodes is below 2"]
    assert (report.backend, report.crossed_hosts) == (["ovn"], False)


def test_drop_tcp():
    report = reported("drop-tcp")
    assert (report.verdict, states(report)) == ("fail", {"N1": "failed"})
    (result,) = report.results
    assert result.reason.startswith("TrafficError: NAT: 2 of 8 probes wrong")
    assert result.main_check.blamed == ["net2"]
    assert "Lost on net2, between middle" in "".join(page.render(report))


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("f4e061b-pass", 0),
        ("f4e061b-fail", 1),
        ("f4e061b-trouble", 2),
        ("7a40241-pass", 0),
        ("7a40241-fail", 1),
    ],
)
@pytest.mark.parametrize("stored", [False, True])
def test_a_stream_and_its_json_open_whole(name, code, stored, tmp_path):
    run, old = (FIXTURES / f"{name}.{kind}" for kind in ("subunit", "json"))
    if stored:  # as in .stestr/
        (tmp_path / "0").write_bytes(version_1(run.read_bytes()))
    new, source = tmp_path / "json", tmp_path / "0" if stored else run
    assert main(["report", str(source), f"--against={old}", f"--json={new}"]) == code
    before, after = json.loads(old.read_text()), json.loads(new.read_text())
    assert before.keys() <= after.keys()
    assert after["counts"] == before.get("counts")
    assert after["changes"]["claims"] == after["changes"]["tests"] == []
    for key in "verdict", "facts", "backend", "crossed_hosts":
        assert after[key] == before[key]
    if name.startswith("7a40241"):
        assert after["reasons"][: len(before["reasons"])] == before["reasons"]
    claims = {claim["id"]: claim for claim in after["claims"]}
    for was in before["claims"]:
        assert holds(claims.pop(was["id"]), {**was, "text": CLAIMS[was["id"]]})
    assert all(claim["status"] == "not run" for claim in claims.values())
    assert holds(after["tests"], before["tests"])


def holds(now, was):
    """Whether it has all that it had. It may have gained keys."""
    if isinstance(was, dict):
        return all(holds(now[key], value) for key, value in was.items())
    if isinstance(was, list):
        return len(now) == len(was) and all(map(holds, now, was))
    return now == (pytest.approx(was, abs=1e-5) if isinstance(was, float) else was)  # old subunit


@pytest.mark.parametrize("kind", ["subunit", "json"])
def test_against_follows_the_tests_that_have_moved(kind):
    run = stream.read(FIXTURES / "f4e061b-pass.subunit")
    moved = [test for test in run.tests if ".test_wire.WireTest." in test.name]
    for test in moved:
        test.name = test.name.replace("test_wire.WireTest", "test_nat.NatTest")
    assert len(moved) == 2 and all(test.name in catalog.read() for test in moved)
    earlier = changes.read_earlier(FIXTURES / f"f4e061b-pass.{kind}")
    assert changes.compare(earlier, verdict.build_report(run))["tests"] == []


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.subunit")), ids=lambda path: path.stem)
def test_renaming_files_and_functions_changes_no_verdict(path):
    before = document.of(verdict.build_report(run := stream.read(path)))
    for test in run.tests:
        if text := test.text("traceback"):
            renamed = re.sub(r'File ".*", line \d+, in .*', 'File "a.py", line 1, in b', text)
            renamed = re.sub(r"(?m)(?<=_plugin\.)[a-z_.]+(?=[A-Z])", "c.", renamed)
            assert renamed != text
            test.attachments["traceback"] = renamed.encode()
    assert document.of(verdict.build_report(run)) == before
