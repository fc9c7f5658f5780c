# SPDX-License-Identifier: Apache-2.0
"""Measured figures, whose fault a failure is, and saying each loss once."""

import html
from pathlib import Path

import pytest

from tests.report_streams import CORE, HIDDEN, NAT, PORTS, check, ran, report, workspace  # noqa: F401
from unaddressed_tempest_plugin.record import AttemptRecord, Record
from unaddressed_tools.report import changes

TCP = "TCP, through the forwarder"
FIRST, MIDDLE = "first's port 1 (192.0.2.1/24, host a.b)", "middle's port 2 (unaddressed, host c)"
LOST = f"Lost on net1, between {FIRST} and {MIDDLE}."
SHORT = "Lost on net1, between first and middle. It changes host."
OWN = "unaddressed_tempest_plugin.tests.scenario.test_own.OwnTest.test_own"


def measuring(rate):
    return ran(NAT, observed=Record(figures={TCP: rate, "hosts tried": "2 of 3"})) + CORE


@pytest.mark.parametrize("earlier", ["earlier.subunit", "earlier.json"])
def test_against_shows_how_a_figure_changed(earlier, capsys):
    report(measuring("312 Mbit/s"))
    Path("run").rename("earlier.subunit")
    Path("json").rename("earlier.json")
    assert report(measuring("2 Mbit/s"), "--against", earlier)["changes"]["figures"] == [
        {"test": NAT, "name": TCP, "before": "312 Mbit/s", "after": "2 Mbit/s", "percent": -99.4}
    ]
    assert f"{TCP}  312 Mbit/s -> 2 Mbit/s  -99.4%" in capsys.readouterr().out
    assert "-99.4%" in Path("page").read_text()


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ("0.40 s", "1.20 s", "+200.0%"),
        ("0.00 s", "0.00 s", "0%"),
        ("0.00 s", "1.00 s", ""),
        ("1 s", "1 ms", ""),
    ],
)
def test_the_change_in_percent(before, after, said):
    assert changes.signed(changes.percent(before, after)) == said


@pytest.mark.parametrize(("name", "claim", "following"), [(NAT, "N1", "N2"), (HIDDEN, "B1", "B2")])
def test_a_failed_tests_figures_are_beside_its_first_claim(name, claim, following, capsys):
    seen = {TCP: "2 Mbit/s", "TCP, limited by": "the CPU of middle", "control": "not run"}
    report(ran(name, "fail", Record(figures=seen, problem="too slow")), "--details")
    out, page = capsys.readouterr().out, Path("page").read_text()
    out = out.partition("Claims (* core)")[2]
    beside = out.partition(f"\n  {claim}")[2].partition(f"\n  {following}")[0]
    said = "TCP through the forwarder 2 Mbit/s limited by the CPU of middle"
    assert said in " ".join(beside.split())
    assert (out.count("2 Mbit/s"), out.count("control")) == (1, 0)
    assert "CPU of middle" in page.partition(f"<b>{claim}<")[2].partition(f"<b>{following}<")[0]


@pytest.mark.parametrize("said", [{"version": 2}, {"headline": SHORT}])
def test_a_loss_is_said_once(said, capsys):
    lost = check(False, problem=f"{LOST} It changes host.", diagnosis=f"  tcp: 6 to 0\n{LOST}")
    failed = Record([lost, lost], problem=f"{lost.problem}\nmore", disproves=["N1"], **said)
    document = report(ran(NAT, "fail", failed) + ran(f"{PORTS}.test_bulk", "fail", failed))
    assert document["reasons"][1:] == [f"PortsTest.test_bulk and 1 other test: {SHORT}"]
    assert capsys.readouterr().out.count(FIRST) == 1
    assert html.unescape(Path("page").read_text()).count(FIRST) == 2  # once for each test


def test_equal_attempts_are_one_line_though_others_come_between():
    lost = check(False)
    texts = ["silence", "silence", "3 of 30", "silence"]
    lost.rows[0].attempts = [
        AttemptRecord("x", t, False, seconds=n, sent_hash=str(n)) for n, t in enumerate(texts)
    ]
    report(ran(NAT, "fail", Record([lost], problem="lost")))
    page = Path("page").read_text()
    assert "Attempts 1 to 2, 4 of 4" in page
    assert page.count("Attempt") == 2


@pytest.mark.parametrize("ending", [{"disproves": ["U1"]}, {"trouble": "a guest"}])
@pytest.mark.parametrize("others", [0, 5])
def test_whose_fault_comes_first(ending, others):
    line = "Your appliance drops tcp/443, and our forwarder does not."
    own = Record(claims={"U1": "mine"}, fault="appliance", problem=f"{line}\nmore", **ending)
    failures = (
        ran(f"{PORTS}.test_{n}", "fail", Record(problem=f"wrong {n}")) for n in range(others)
    )
    reasons = report(b"".join(failures) + ran(OWN, "fail", own))["reasons"]
    assert reasons[0] == line
    assert "".join(reasons).count(line) == 1
    assert ("2 more tests failed" in reasons) == bool(others)


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("The fault is the appliance's: icmp does not pass it.", "appliance"),
        ("The fault is the appliance's or its host's: icmp does not pass it.", "unknown"),
        ("The fault is the cloud's: icmp does not pass it.", "cloud"),
        ("The fault is not known: icmp does not pass it.", "unknown"),
        ("Lost on net1.", ""),
    ],
)
@pytest.mark.parametrize("version", [2, 3])
def test_only_an_old_record_says_whose_fault_in_words(line, fault, version):
    own = Record(claims={"U1": ""}, proves=["U1"], problem=line, disproves=["U1"], version=version)
    document = report(ran(OWN, "fail", own))
    wanted = fault if version == 2 else ""
    assert (document["tests"][0]["fault"], document["reasons"][0] == line) == (wanted, bool(wanted))
