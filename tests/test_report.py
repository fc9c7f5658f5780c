"""`unaddressed-tempest report`, from a stream's bytes to its exit code and files."""

import io
import json
import os
import subprocess
import sys
from datetime import datetime, timezone
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import pytest
import subunit
from stestr.repository import file as repository

from unaddressed_tempest_plugin import claims, record
from unaddressed_tempest_plugin.cli.main import main
from unaddressed_tempest_plugin.record import Check, Record, Row
from unaddressed_tempest_plugin.tests import catalog

NAT = claims.NAT_TEST
PORTS = "unaddressed_tempest_plugin.tests.api.test_ports.PortsTest"
ADMIN = "unaddressed_tempest_plugin.tests.admin.test_binding.BindingTest"
CATALOG = {
    NAT: ["N1"],
    f"{PORTS}.test_core": list(claims.CORE),
    f"{PORTS}.test_bulk": ["N2", "P5"],
    f"{ADMIN}.test_connectivity": ["B1"],
    f"{ADMIN}.test_drivers": ["B2"],
}
CHAIN = ["first", "net1", "middle", "net2", "third"]
TRACEBACK = """Traceback (most recent call last):
  File "test_nat.py", line 9, in test
    self.assertDelivered(nat.flows)
builtins.AssertionError: 1 of 2 probes wrong
Lost on net2
"""


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    entries = [SimpleNamespace(name=name, claims=ids) for name, ids in CATALOG.items()]
    monkeypatch.setattr(catalog, "entries", lambda: entries)
    monkeypatch.chdir(tmp_path)


def event(name, status=None, **more):
    if name in CATALOG:
        name += f"[{','.join(f'claim-{claim}' for claim in CATALOG[name])},id-1234,slow]"
    stream, now = io.BytesIO(), datetime(2026, 1, 2, tzinfo=timezone.utc)
    subunit.StreamResultToBytes(stream).status(name, status, timestamp=now, **more)
    return stream.getvalue()


def ran(name, status="success", observed=None, **texts):
    if status == "fail":
        texts.setdefault("traceback", TRACEBACK)
    if observed:
        texts[record.ATTACHMENT] = observed.dumps()
    files = (
        event(name, file_name=title, file_bytes=text.encode(), mime_type="text/plain", eof=True)
        for title, text in texts.items()
    )
    return event(name, "inprogress") + b"".join(files) + event(name, status)


def check(ok=True, hosts="aaa", **more):
    rows = [Row("first -> third", "tcp", "reply", "reply" if ok else "silence", ok)]
    return Check("NAT", CHAIN, dict(zip(CHAIN[::2], hosts, strict=True)), rows, **more)


CORE = ran(f"{PORTS}.test_core")
GOOD = ran(NAT) + CORE


def report(stream=None):
    if stream is not None:
        Path("run").write_bytes(stream)
    code = main(["report", *["run"] * (stream is not None), "--html", "page", "--json", "json"])
    document = json.loads(Path("json").read_text())
    assert document["format_version"] == 1
    assert document["verdict"] == ["pass", "fail", "incomplete"][code]
    assert f"<h1>{document['verdict'].capitalize()}</h1>" in Path("page").read_text()
    document["claims"] = {claim["id"]: claim for claim in document["claims"]}
    return document


def elements():
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(Path("page").read_text())
    return found


def store(stream):
    """As `tempest run` does."""
    factory = repository.RepositoryFactory()
    inserter = (factory.open if Path(".stestr").exists() else factory.initialise)(
        "."
    ).get_inserter()
    inserter.startTestRun()
    subunit.ByteStreamToStreamResult(io.BytesIO(stream)).run(inserter)
    inserter.stopTestRun()


STREAMS = {
    "good": (GOOD, "pass", "every core claim passed"),
    "noise": (b"a warning\n" + GOOD, "pass", "passed"),
    "foreign failure": (GOOD + ran("tempest.api.X.test_y[claim-N1]", "fail"), "pass", "passed"),
    "listed, class skipped": (
        event(f"{ADMIN}.test_drivers", "exists") + GOOD + ran(f"setUpClass ({ADMIN})", "skip"),
        "pass",
        "passed",
    ),
    "other claim fails": (GOOD + ran(f"{ADMIN}.test_drivers", "fail"), "fail", "against B2"),
    "set-up fails": (GOOD + ran(f"setUpClass ({ADMIN})", "fail"), "fail", "against B1, B2"),
    "tear-down fails": (GOOD + ran(f"tearDownClass ({PORTS})", "fail"), "fail", "1 failure"),
    "unknown class fails": (GOOD + ran(f"setUpClass ({ADMIN}2)", "fail"), "fail", "1 failure"),
    "passes on retry": (ran(NAT, "fail") + GOOD, "fail", "against N1"),
    "unexpected success": (ran(NAT, "uxsuccess") + CORE, "fail", "against N1"),
    "no NAT test": (CORE, "incomplete", "NAT test did not run"),
    "NAT test skips": (ran(NAT, "skip", reason="no nft") + CORE, "incomplete", "skipped: no nft"),
    "only NAT test": (ran(NAT), "incomplete", "N2, N3, N8, P1, P2, P3"),
    "empty": (b"", "incomplete", "holds no test result"),
    "text": (b"Ran 5 tests\nOK\n", "incomplete", "holds no test result"),
    "foreign": (ran("tempest.api.X.test_y"), "incomplete", "no test of this plugin"),
    "in progress": (GOOD + event("x.Y.test_z", "inprogress"), "incomplete", "never finished"),
    "only listed": (event(f"{PORTS}.test_bulk", "exists") + GOOD, "incomplete", "never finished"),
    "half a packet": (GOOD + event(NAT, "exists")[:9], "incomplete", "damaged"),
    "worker died": (GOOD + event("process-returncode", "fail"), "incomplete", "worker died"),
}


@pytest.mark.parametrize(("stream", "verdict", "reason"), STREAMS.values(), ids=STREAMS)
def test_verdict(stream, verdict, reason, capsys):
    assert report(stream)["verdict"] == verdict
    assert reason in capsys.readouterr().out.partition(f"Verdict: {verdict.upper()}")[2]


def test_no_prefix_of_a_listed_run_passes():
    whole = event(NAT, "exists") + event(f"{PORTS}.test_bulk", "exists") + GOOD
    whole += ran(f"{PORTS}.test_bulk")
    for size in range(0, len(whole), 7):
        Path("run").write_bytes(whole[:size])
        assert main(["report", "run"]) == 2
    assert report(whole)["verdict"] == "pass"


def test_known_defect_shows_beside_a_pass(capsys):
    reason = f"{claims.DEFECT_SKIP}bulk-create-loses-none is present"
    document = report(GOOD + ran(f"{PORTS}.test_bulk", "skip", reason=reason))
    states = {id: (c["status"], c["known_defects"]) for id, c in document["claims"].items()}
    assert document["verdict"] == "pass"
    assert states["N2"] == ("passed", ["bulk-create-loses-none"])
    assert states["P5"] == ("known defect", ["bulk-create-loses-none"])
    assert states["B1"] == ("not run", [])
    assert "except for known defect bulk-create-loses-none" in capsys.readouterr().out


def test_skipped_class_stands_for_its_tests(capsys):
    document = report(GOOD + ran(f"setUpClass ({ADMIN})", "skip", reason="no admin"))
    assert document["claims"]["B2"]["tests"] == [f"{ADMIN}.test_drivers"]
    assert document["absent_tests"] == [f"{PORTS}.test_bulk"]
    assert "Skipped\n  no admin\n      BindingTest (2)\n" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("hosts", "crossed"), [([], None), (["aaa", "bbb"], False), (["aaa", "aba"], True)]
)
def test_backend_and_hosts(hosts, crossed):
    observed = Record([check(hosts=each) for each in hosts], ["ovn"])
    states = report(ran(NAT, observed=observed) + CORE)["claims"]
    assert (states["N1"]["backend"], states["N1"]["crossed_hosts"]) == (["ovn"], crossed)
    assert (states["N2"]["backend"], states["N2"]["crossed_hosts"]) == ([], None)


def test_failure_is_drawn_once_with_its_hop(capsys):
    checks = [check(omitted=["udp"]), check(ok=False, blamed=["net2"])]
    report(ran(NAT, "fail", Record(checks, figures={"gap": "0.4 s"}), traceback=TRACEBACK))
    drawn = [attributes["class"] for tag, attributes in elements() if tag == "g"]
    assert drawn == ["guest", "network", "guest", "network blamed", "guest"]
    assert "omitted: udp" in Path("page").read_text()
    assert "gap <b>0.4 s" in Path("page").read_text()
    assert "  AssertionError: 1 of 2 probes wrong\n      Lost on net2" in capsys.readouterr().out


def test_guest_output_stays_text_and_the_log_stays_out(capsys):
    text = '"><script src="x"></script>\x1b[2J'
    wrong = Check(text, [text] * 3, {text: text}, [Row(text, text, text, text, False)], [text])
    texts = {"traceback": text, "first-console": f"login{text}", "pythonlogging:''": "PRIVATE"}
    report(ran(NAT, "fail", Record([wrong], [text], {text: text}), **texts))
    assert not [tag for tag, found in elements() if tag == "script" or {"src", "href"} & {*found}]
    assert "login&#34;&gt;&lt;script" in Path("page").read_text()
    assert "PRIVATE" not in Path("page").read_text() + Path("json").read_text()
    assert "\x1b" not in capsys.readouterr().out


def test_default_is_the_workspaces_last_run():
    store(ran(NAT, "fail"))
    store(ran(NAT, observed=Record([check()], ["ovn"])) + CORE)
    document = report()
    assert (document["verdict"], document["backend"]) == ("pass", ["ovn"])
    assert main(["report", ".stestr/0"]) == 1


def test_test_cut_short_in_the_workspace_disproves_no_claim():
    store(CORE + event(NAT, "inprogress"))
    assert "never finished" in report()["reasons"][0]
    assert "never finished" in report(f"test: {NAT}[claim-N1]\n".encode())["reasons"][0]


def test_killed_run_does_not_pass_as_the_one_before():
    store(GOOD)
    os.utime(".stestr/0", (1, 1))
    repository.RepositoryFactory().open(".").get_inserter().startTestRun()
    assert "the last run was killed, or is still going" in report()["reasons"]
    store(GOOD)
    assert report()["verdict"] == "pass"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([], ".stestr holds no finished run"),
        (["gone"], "gone: No such file"),
        (["good", "--html", "no/page"], "--html no/page"),
        (["odd"], "version of the plugin"),
    ],
)
def test_bad_input(arguments, named, capsys):
    Path("good").write_bytes(GOOD)
    Path("odd").write_bytes(ran(NAT, **{record.ATTACHMENT: "{}"}))
    assert main(["report", *arguments]) == 2
    assert named in capsys.readouterr().err


def test_command_needs_no_configuration_and_leaves_nothing():
    Path("run").write_bytes(GOOD)
    command = [Path(sys.executable).with_name("unaddressed-tempest"), "report", "run"]
    done = subprocess.run(command, env={}, capture_output=True, text=True)
    assert (done.returncode, done.stderr, os.listdir()) == (0, "", ["run"])


@pytest.mark.parametrize(
    ("claim", "status", "state"),
    [("P4", "success", "not run"), ("P4", "fail", "failed"), ("B3", "success", "passed")],
)
def test_a_refusal_proves_only_a_claim_of_refusal(claim, status, state):
    refusal = ran(f"{PORTS}.test_refusal[claim-{claim},id-1234,negative]", status)
    assert report(GOOD + refusal)["claims"][claim]["status"] == state
