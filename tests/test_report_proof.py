# SPDX-License-Identifier: Apache-2.0
"""A claim says only what was proved."""

import json
from pathlib import Path

import pytest

from tests.report_streams import (
    ADMIN,
    CORE,
    GOOD,
    HIDDEN,
    NAT,
    PORTS,
    check,
    ran,
    report,
    workspace,  # noqa: F401
)
from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.record import AttemptRecord, Record
from unaddressed_tools import require
from unaddressed_tools.report import catalog

SPEED = f"{PORTS}.test_speed"
PAIR, MACS = f"{ADMIN}.test_pair", f"{PORTS}.test_macs"
NO_UDP = "udp, for which first has no tool"


def of(*ids, **more):
    return Record(**{"claims": dict.fromkeys(ids, "text"), "proves": list(ids), **more})


def outputs(capsys):
    return capsys.readouterr().out, Path("page").read_text(), Path("json").read_text()


@pytest.mark.parametrize(
    "record", [of("A11", measured=["A11"], proves=[]), of("A11", version=2)], ids=["new", "old"]
)
def test_a_figure_with_no_bound_is_measured_and_not_passed(record, capsys):
    stream = GOOD + ran(SPEED, observed=record)
    document = report(stream)
    assert (document["verdict"], document["claims"]["A11"]["status"]) == ("pass", "measured")
    assert "A11 is only measured" in capsys.readouterr().out.partition("Verdict")[2]
    (reason,) = report(stream, "--require=A11")["reasons"]
    assert reason.startswith("the required claim A11 is not proved: a test of it only measured")


def test_a_bound_that_is_met_proves_it():
    assert report(GOOD + ran(SPEED, observed=of("A11")), "--require=A11")["verdict"] == "pass"


def test_a_test_that_did_not_pass_measured_nothing():
    stopped = of("A11", measured=["A11"], problem="no room", trouble="a quota")
    assert report(GOOD + ran(SPEED, "fail", stopped))["claims"]["A11"]["status"] == "not run"


def test_appliance_runs_the_speed_test_and_does_not_require_it():
    assert "A11" not in require.named(["appliance"])
    assert (require.measured(["N1,Appliance"]), require.measured(["A1"])) == (["A11"], [])


def test_what_was_left_out_shows_beside_a_pass(capsys):
    document = report(
        CORE + ran(NAT, observed=of("N1", "N2", left_out={"N1": [NO_UDP]})), "--details"
    )
    assert document["reasons"][1:] == [f"N1 passed without trying {NO_UDP}"]
    assert [document["claims"][id]["left_out"] for id in ("N1", "N2")] == [[NO_UDP], []]
    assert all(f"not tried: {NO_UDP}" in text for text in outputs(capsys)[:2])


@pytest.mark.parametrize(("claim", "kind"), [("N1", "core"), ("A2", "required")])
def test_what_was_left_out_is_why_a_claim_is_not_proved(claim, kind, capsys):
    others = [each for each in require.CORE if each != claim]
    record = of(claim, *others, proves=others, left_out={claim: [NO_UDP]})
    document = report(
        ran(NAT, observed=record), *[f"--require={claim}"] * (kind == "required"), "--details"
    )
    why = f"a test of it did not try {NO_UDP}"
    assert document["reasons"] == [f"the {kind} claim {claim} is not proved: {why}"]
    assert (document["verdict"], document["claims"][claim]["status"]) == (
        "incomplete",
        "not proved",
    )
    assert all(text.count(why) >= 2 for text in outputs(capsys))


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize(
    ("seen", "said"),
    [
        ({"checks": [check(omitted=["udp"])]}, "udp"),
        ({"figures": {"control": "not run: ports cannot be set down"}}, "the control"),
    ],
)
def test_an_omitted_probe_is_never_a_bare_pass(version, seen, said, capsys):
    report(CORE + ran(NAT, observed=Record(version=version, **seen)))
    assert f"N1 passed without trying {said}" in capsys.readouterr().out.partition("Verdict")[2]


@pytest.fixture
def parts():
    catalog.read().update(dict.fromkeys([PAIR, MACS], catalog.Declared(*[["A10"]] * 3)))


@pytest.mark.parametrize(
    ("other", "why"),
    [
        (b"", "is not in this run"),
        (ran(PAIR, "skip", of("A10"), reason="no pairs"), "skipped: no pairs"),
        (ran(f"setUpClass ({ADMIN})", "skip", reason="no admin"), "skipped: no admin"),
        (ran(f"setUpClass ({ADMIN})", "fail"), "ended early"),
        (ran(PAIR, "skip", of("A10", defect="opens")), "met the known defect opens"),
        (ran(PAIR, observed=of("A10", proves=[], left_out={"A10": ["v6"]})), "did not try v6"),
        (ran(HIDDEN, observed=of("A10")), "is not in this run"),
    ],
    ids=range(7),
)
def test_a_claim_needs_each_of_its_parts(parts, other, why, capsys):
    document = report(GOOD + ran(MACS, observed=of("A10")) + other, "--require=A10", "--details")
    assert document["verdict"] == "incomplete"
    assert f"A10 is not proved: its part BindingTest.test_pair {why}" in document["reasons"][-1]
    assert (
        f"not proved: its part BindingTest.test_pair {why}" in outputs(capsys)[0].split("Run:")[0]
    )


@pytest.mark.parametrize("macs", [of("A10"), of("A10", proves=[], version=2)], ids=["new", "old"])
def test_all_parts_prove_it(parts, macs):
    stream = GOOD + ran(MACS, observed=macs) + ran(PAIR, observed=of("A10"))
    assert report(stream, "--require=A10")["verdict"] == "pass"


def test_another_packages_claim_needs_a_part_that_was_not_picked():
    class Theirs:
        @claims.checks(part_of=["two-halves"])
        def test_one(self): ...

        @claims.checks(part_of="two-halves")
        def test_two(self): ...

    record = of(*Theirs.test_one.proves, parts=claims.parts(Theirs.test_one.proves))
    one, two = (ran(name, observed=record) for name in record.parts["two-halves"])
    assert "Theirs.test_two is not in" in report(GOOD + one, "--require=two-halves")["reasons"][0]
    assert report(GOOD + one + two, "--require=two-halves")["verdict"] == "pass"


def test_an_old_reports_claims_are_read_by_todays_rules(parts):
    stream = GOOD + ran(SPEED, observed=of("A11", version=2)) + ran(PAIR, observed=of("A10"))
    old = report(stream)
    for id in "A10", "A11":
        old["claims"][id] = {"id": id, "status": "passed", "known_defects": []}
    Path("old").write_text(json.dumps({**old, "claims": list(old["claims"].values())}))
    assert report(stream, "--against=old")["changes"]["claims"] == []


@pytest.mark.parametrize(("version", "status"), [(2, "known defect"), (3, "skipped")])
def test_only_an_old_record_names_its_defect_in_words(version, status):
    skip = ran(HIDDEN, "skip", Record(version=version), reason="known defect it (listed)")
    assert report(skip)["tests"][0]["status"] == status


def test_a_pass_names_the_defect_of_a_claim_that_it_needed():
    stream = GOOD + ran(f"{PORTS}.test_bulk", "skip", Record(defect="bulk"))
    assert report(stream)["reasons"][1:] == ["N2 passed except for the known defect bulk"]


def test_silence_between_hosts_is_not_traffic_across_hosts():
    isolated = check(hosts="aba")
    isolated.rows[0].attempts = [AttemptRecord("silent", "silence", True)]
    document = report(CORE + ran(NAT, observed=Record([check(), isolated], declared_hosts=2)))
    assert "no traffic crossed hosts" in document["reasons"][0]
    assert document["crossed_hosts"] is False


def test_a_claim_passed_across_hosts_only_if_a_test_that_proves_it_did():
    touching = ran(HIDDEN, observed=of("N1", proves=[], checks=[check(hosts="aba")]))
    document = report(CORE + ran(NAT, observed=Record([check()])) + touching)
    assert document["claims"]["N1"]["crossed_hosts"] is False
