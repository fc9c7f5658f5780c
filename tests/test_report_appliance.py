# SPDX-License-Identifier: Apache-2.0
"""What an operator hands to the vendor of their appliance, or to an auditor."""

import re
from pathlib import Path

from tests.report_streams import GOOD, ran, report, workspace  # noqa: F401
from unaddressed_tempest_plugin.record import ApplianceRecord, Failover, ItemResult, Record

OWN = "unaddressed_tempest_plugin.tests.scenario.test_own.OwnTest.test_own"
HTTPS = ItemResult("tcp/443", "out", "pass", "appliance", "passed", ok=True)
PAIR = [
    HTTPS,
    ItemResult("tcp/443", "out", "pass", "peer", "blocked", "443"),
    ItemResult("tcp/1-1024", "in", "block", "appliance", "partly passed", "23, 80-82"),
    ItemResult("tcp/1-1024", "in", "block", "peer"),
    ItemResult("esp", "in", "block", "appliance", "passed"),
]


def run_of(items, problem="", **more):
    nics = ["management", "net1", "net2"]
    appliance = ApplianceRecord(
        "router", "<fw> 7.4", "3f2a", "sha512:9b71", nics, {}, items, **more
    )
    record = Record(claims={"U1": ""}, proves=["U1"], facts={"cloud": "a.example"}, problem=problem)
    record.appliance, record.fault = appliance, "appliance" * bool(problem)
    record.disproves = ["U1"] * bool(problem)
    return GOOD + ran(OWN, "fail" if problem else "success", record)


def section():
    html = Path("page").read_text().partition("The appliance</h2>")[2].partition("</article>")[0]
    return " ".join(re.sub(r"<[^>]+>", " ", html).split())


def test_the_first_lines_name_each_wrong_port(capsys):
    failovers = [Failover("appliance stopped", 3.2, ok=False), Failover("peer stopped", 0.4)]
    report(run_of(PAIR, "The fault is the appliance's", failovers=failovers, max_failover_gap=2))
    assert capsys.readouterr().out.splitlines()[:4] == [
        "Verdict: FAIL",
        "  did not pass from inside (net1 to net2), on peer: tcp/443",
        "  not blocked from outside (net2 to net1), on appliance: tcp/23, 80-82; esp",
        "  failover, appliance stopped: the longest gap was 3.20 s, and 2 s is allowed",
    ]
    text = section()
    assert "tcp/1-1024 be blocked ✕ partly passed. Wrong ports: 23, 80-82 not tested" in text
    assert "tcp/443 pass ✓ passed ✕ blocked" in text
    assert "peer stopped ✓ the longest gap was 0.40 s" in text


def test_a_pass_says_what_was_tested_and_what_was_not(capsys):
    document = report(run_of([HTTPS], not_tested=["a failover"]))
    outside = "nothing was tried from outside (net2 to net1)"
    assert (document["verdict"], document["reasons"][1]) == ("pass", outside)
    assert outside in capsys.readouterr().out.splitlines()[2]
    assert outside[1:] in Path("page").read_text().partition("</header>")[0]
    for part in "&lt;fw&gt; 7.4", "sha512:9b71", "management, net1, net2", "a.example", " UTC":
        assert part in section()
    assert "Not tested a failover" in section()
    assert [test["appliance"] is None for test in document["tests"]] == [True, True, False]
