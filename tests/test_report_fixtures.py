"""Real runs of an earlier release must report the same in every release."""

from pathlib import Path

from unaddressed_tempest_plugin.cli.report import catalog
from unaddressed_tempest_plugin.report import page, stream, verdict


def judged(name):
    run = stream.read(Path(__file__).with_name("fixtures") / f"494efe4-{name}.subunit")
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
