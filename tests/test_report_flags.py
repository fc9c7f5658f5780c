# SPDX-License-Identifier: Apache-2.0
"""--against, --junit and --require, and what the report shows beside the verdict."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.report_streams import (
    ADMIN,
    CORE,
    GOOD,
    HIDDEN,
    NAT,
    PORTS,
    check,
    drawn,
    ran,
    report,
    store,
    version_1,
    workspace,  # noqa: F401
)
from unaddressed_tempest_plugin.record import Check, Record, Row
from unaddressed_tools.main import main

DEFECT = "bulk-create-loses-none"
MET_DEFECT = ran(f"{PORTS}.test_bulk", "skip", Record(defect=DEFECT), reason="listed")
B1 = f"{ADMIN}.test_connectivity"


@pytest.mark.parametrize("earlier", ["stream", "stored", "document"])
def test_against_lists_what_changed(earlier, capsys):
    report(GOOD + ran(B1))
    Path("json").rename("document")
    Path("run").rename("stream")
    Path("stored").write_bytes(version_1(GOOD + ran(B1)))
    changes = report(
        CORE + ran(NAT, "fail", Record(problem="lost", disproves=["N1"])), "--against", earlier
    )
    assert {(c["name"], c["after"]) for c in changes["changes"]["claims"]} == {
        ("N1", "failed"),
        ("B1", "not run"),
    }
    said = capsys.readouterr().out
    assert "NatTest.test_ipv4_through_unaddressed_ports: passed -> failed" in said
    assert "Only in the earlier run: BindingTest.test_connectivity" in said
    assert "whose verdict was pass" in Path("page").read_text()


@pytest.mark.parametrize(
    ("old", "matched"),
    [
        ([f"{PORTS}Once.test_connectivity"], True),
        ([f"{PORTS}Once.test_connectivity", f"{PORTS}Too.test_connectivity"], False),
        (["another_plugin.Test.test_connectivity"], False),
    ],
)
def test_against_matches_a_moved_test_by_a_unique_method_name(old, matched):
    def measuring(name, value):
        return ran(name, observed=Record(figures={"gap": value}))

    Path("earlier").write_bytes(GOOD + b"".join(measuring(name, "1.00 s") for name in old))
    changes = report(GOOD + measuring(B1, "2.00 s"), "--against", "earlier")["changes"]
    assert {each["name"] for each in changes["tests"]} == (set() if matched else {B1, *old})
    assert [each["test"] for each in changes["figures"]] == [B1] * matched


@pytest.mark.parametrize("content", [b"", b"[1]", b"{}", b'{"claims": [', b"null", b"\xff\x00"])
def test_against_refuses_a_file_with_no_results(content, capsys):
    Path("earlier").write_bytes(content)
    Path("run").write_bytes(GOOD)
    assert main(["report", "run", "--against", "earlier"]) == 2
    assert "--against earlier holds no result" in capsys.readouterr().err


def junit(stream, *flags):
    """Each case's name, and what it holds."""
    report(stream, "--junit", "xml", *flags)
    cases = ElementTree.parse("xml").iter("testcase")
    return {case.get("name"): [child.tag for child in case] for case in cases}


def test_junit_tells_failures_from_trouble_and_skips():
    failed = ran(NAT, "fail", traceback="AssertionError: <b>\x1b[0m\x00 & é")
    stopped = ran(B1, "fail", observed=Record(problem="no", trouble="a quota"))
    assert junit(CORE + failed + stopped + MET_DEFECT) == {
        "test_core": [],
        "test_ipv4_through_unaddressed_ports": ["failure"],
        "test_connectivity": ["error"],
        "test_bulk": ["skipped"],
    }


def test_junit_is_green_only_for_a_pass():
    assert not any(junit(GOOD).values())
    assert junit(GOOD, "--require", "B1")["verdict"] == ["error"]
    assert junit(b"") == {"verdict": ["error"]}


@pytest.mark.parametrize(
    ("more", "typed", "verdict", "said"),
    [
        (ran(B1), "claim-b1,N1", "pass", "so did the required B1, N1"),
        (ran(B1, "skip", reason="no admin"), "B1", "incomplete", "skipped: no admin"),
        (ran(HIDDEN), "B1", "incomplete", "only touch it"),
        (MET_DEFECT, "P5", "incomplete", f"known defect {DEFECT}"),
        (b"", "A7", "incomplete", "none of its tests is in this run"),
    ],
    ids=range(5),
)
def test_require(more, typed, verdict, said):
    document = report(GOOD + more, "--require", typed)
    assert document["verdict"] == verdict
    assert said in document["reasons"][0]


@pytest.mark.parametrize("command", ["report", "run"])
@pytest.mark.parametrize("typed", ["N99", ""])
def test_an_unknown_claim_is_refused_at_once(command, typed, capsys):
    store(GOOD)
    assert main([command, "--require", typed]) == 2
    assert "no such claim" in capsys.readouterr().err


def test_a_defect_is_gone_only_if_no_test_met_it(capsys):
    stream = CORE + ran(NAT, observed=Record(absent_defects=[DEFECT]))
    assert report(stream)["absent_defects"] == [DEFECT]
    assert f"{DEFECT} no longer shows" in capsys.readouterr().out
    assert report(stream + MET_DEFECT)["absent_defects"] == []


def test_the_cloud_is_named(capsys):
    document = report(CORE + ran(NAT, observed=Record(facts={"region": "<east>"})), "--details")
    assert document["facts"] == {"region": ["<east>"]}
    assert "region  <east>" in capsys.readouterr().out
    assert "&lt;east&gt;" in Path("page").read_text()


def picture_of(*checks):
    report(ran(NAT, "success" if all(each.ok for each in checks) else "fail", Record(list(checks))))
    return drawn()


def test_a_path_of_two_nics_is_picture_of():
    row = Row("middle -> standby, first", "multicast", "all", "silence", False)
    short = Check("multicast", ["middle", "net1", "standby"], {}, [row], blamed=["net1"])
    assert picture_of(check(), short) == ["guest", "network blamed", "guest"]


def test_the_check_that_has_listeners_is_the_one_picture_of():
    assert picture_of(check(), check(listeners=["standby"]))[-1] == "listener"


@pytest.mark.parametrize("blamed", ["net0 / net1", "net1"])
def test_a_hop_through_a_router_is_marked_for_either_of_its_networks(blamed):
    routed = check(ok=False, blamed=[blamed])
    routed.chain = ["first", "net0 / net1", "middle", "net2", "third"]
    assert picture_of(routed) == ["guest", "network blamed", "guest", "network", "guest"]
