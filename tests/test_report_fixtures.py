"""Real runs of an earlier release must report the same in every release."""

import json
import re
from pathlib import Path

import pytest

from unaddressed_tools.main import main
from unaddressed_tools.report import changes, document, page, stream, verdict
from unaddressed_tools.report.command import catalog

FIXTURES = Path(__file__).with_name("fixtures")


def judged(name):
    run = stream.read(FIXTURES / f"494efe4-{name}.subunit")
    return verdict.judge(run, catalog())


def states(report):
    return {claim.id: claim.status for claim in report.claims if claim.status != "not run"}


def test_pass():
    report = judged("pass")
    assert report.verdict == "pass"
    assert states(report) == dict.fromkeys(["N1", "N2", "N3", "N8", "P1", "P2", "P3"], "passed")
    assert (len(report.having("passed")), report.defects) == (5, ["bulk-create-loses-none"])
    assert list(report.by_reason("skipped")) == ["[compute] min_compute_nodes is below 2"]
    assert (report.backend, report.crossed_hosts) == (["ovn"], False)


def test_drop_tcp():
    report = judged("drop-tcp")
    assert (report.verdict, states(report)) == ("fail", {"N1": "failed"})
    (result,) = report.results
    assert result.reason.startswith("TrafficError: NAT: 2 of 8 probes wrong")
    assert result.main_check.blamed == ["net2"]
    assert "Lost on net2, between middle" in page.render(report)


@pytest.mark.parametrize(("name", "code"), [("pass", 0), ("fail", 1), ("trouble", 2)])
def test_a_stream_and_its_json_of_f4e061b_open_whole(name, code, tmp_path, capsys):
    run, old = (FIXTURES / f"f4e061b-{name}.{kind}" for kind in ("subunit", "json"))
    new = tmp_path / "json"
    assert main(["report", str(run), f"--against={old}", f"--json={new}"]) == code
    before, after = json.loads(old.read_text()), json.loads(new.read_text())
    assert before.keys() <= after.keys()
    assert after["counts"] is None and "Cost:" not in capsys.readouterr().out
    assert after["changes"]["claims"] == after["changes"]["tests"] == []
    for key in "verdict", "facts", "backend", "crossed_hosts":
        assert after[key] == before[key]
    known = {claim["id"] for claim in before["claims"]}
    assert [claim for claim in after["claims"] if claim["id"] in known] == before["claims"]
    assert all(claim["id"] in known or claim["status"] == "not run" for claim in after["claims"])
    for was, now in zip(before["tests"], after["tests"], strict=True):
        assert {key: now[key] for key in was} == was


@pytest.mark.parametrize("kind", ["subunit", "json"])
def test_against_follows_the_tests_that_have_moved(kind):
    run = stream.read(FIXTURES / "f4e061b-pass.subunit")
    moved = [outcome for outcome in run.outcomes if ".test_wire.WireTest." in outcome.name]
    for outcome in moved:
        outcome.name = outcome.name.replace("test_wire.WireTest", "test_nat.NatTest")
    assert len(moved) == 2 and all(outcome.name in catalog() for outcome in moved)
    earlier = changes.read_earlier(FIXTURES / f"f4e061b-pass.{kind}", catalog())
    assert changes.compare(earlier, verdict.judge(run, catalog()))["tests"] == []


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.subunit")), ids=lambda path: path.stem)
def test_renaming_files_and_functions_changes_no_verdict(path):
    before = document.of(verdict.judge(run := stream.read(path), catalog()))
    for outcome in run.outcomes:
        if text := outcome.texts.get("traceback"):
            renamed = re.sub(r'File ".*", line \d+, in .*', 'File "a.py", line 1, in b', text)
            outcome.texts["traceback"] = re.sub(
                r"(?m)(?<=_plugin\.)[a-z_.]+(?=[A-Z])", "c.", renamed
            )
            assert outcome.texts["traceback"] != text
    assert document.of(verdict.judge(run, catalog())) == before
