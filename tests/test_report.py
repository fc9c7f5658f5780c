# SPDX-License-Identifier: Apache-2.0
"""`unaddressed-tempest report`, from a stream's bytes to its exit code and files."""

import gzip
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import subunit
from stestr.repository import file as repository

from tests.report_streams import (
    ADMIN,
    CORE,
    GOOD,
    HIDDEN,
    NAT,
    PORTS,
    TRACEBACK,
    check,
    drawn,
    elements,
    event,
    ran,
    report,
    store,
    version_1,
    workspace,  # noqa: F401
)
from unaddressed_tempest_plugin import record
from unaddressed_tempest_plugin.record import Check, Record, Row
from unaddressed_tools.main import main

BEGUN = f"test: {NAT}[claim-N1,claim-N2,claim-N3,id-1234,slow]\n".encode()
STREAMS = {
    "good": (GOOD, "pass", "every core claim passed"),
    "noise": (b"a warning\n" + GOOD, "pass", "passed"),
    "foreign failure": (GOOD + ran("tempest.api.X.test_y[claim-N1]", "fail"), "pass", "passed"),
    "listed, class skipped": (
        event(f"{ADMIN}.test_drivers", "exists") + GOOD + ran(f"setUpClass ({ADMIN})", "skip"),
        "pass",
        "passed",
    ),
    "other claim fails": (GOOD + ran(f"{ADMIN}.test_drivers", "fail"), "fail", "B2 does not hold"),
    "set-up fails": (GOOD + ran(f"setUpClass ({ADMIN})", "fail"), "incomplete", "set-up"),
    "tear-down fails": (GOOD + ran(f"tearDownClass ({PORTS})", "fail"), "incomplete", "deleted"),
    "unknown class fails": (GOOD + ran(f"setUpClass ({ADMIN}2)", "fail"), "incomplete", "set-up"),
    "passes on retry": (ran(NAT, "fail") + GOOD, "fail", "N1-N3 do not hold"),
    "unexpected success": (ran(NAT, "uxsuccess") + CORE, "incomplete", "own code"),
    "no NAT test": (CORE, "incomplete", "NAT test did not run"),
    "NAT test skips": (ran(NAT, "skip", reason="no nft") + CORE, "incomplete", "skipped: no nft"),
    "only NAT test": (ran(NAT), "incomplete", "claims N8, P1, P2, P3"),
    "empty": (b"", "incomplete", "holds no test result"),
    "text": (b"Ran 5 tests\nOK\n", "incomplete", "holds no test result"),
    "compressed": (gzip.compress(version_1(GOOD), mtime=0), "incomplete", "uncompressed"),
    "foreign": (ran("tempest.api.X.test_y"), "incomplete", "no test of this plugin"),
    "in progress": (GOOD + event("x.Y.test_z", "inprogress"), "incomplete", "never finished"),
    "only listed": (event(f"{PORTS}.test_bulk", "exists") + GOOD, "incomplete", "never finished"),
    "half a packet": (GOOD + event(NAT, "exists")[:9], "incomplete", "damaged"),
    "worker died": (GOOD + event("process-returncode", "fail"), "incomplete", "worker died"),
    "version 1": (version_1(GOOD), "pass", "passed"),
    "noise, version 1": ("a warning \u2713\n".encode() + version_1(GOOD), "pass", "passed"),
    "noise that looks like version 1": (b"testing again\n" + GOOD, "pass", "passed"),
    "2 passes, 1 fails": (GOOD + version_1(ran(NAT, "fail")), "fail", "N1-N3 do not hold"),
    "1 fails, 2 passes": (version_1(ran(NAT, "fail")) + GOOD, "fail", "N1-N3 do not hold"),
    "1 passes, 2 fails": (version_1(GOOD) + ran(NAT, "fail"), "fail", "N1-N3 do not hold"),
    "2 fails, 1 passes": (ran(NAT, "fail") + version_1(GOOD), "fail", "N1-N3 do not hold"),
    "rerun cut off": (GOOD + event(NAT, "inprogress"), "incomplete", "never finished"),
    "rerun only listed": (GOOD + event(NAT, "exists"), "incomplete", "never finished"),
    "1 passes, 2 listed": (version_1(GOOD) + event(NAT, "exists"), "incomplete", "never finished"),
    "rerun cut off, version 1": (version_1(GOOD) + BEGUN, "incomplete", "never finished"),
    "failure behind a cut": (
        BEGUN + version_1(ran(HIDDEN, "fail") + GOOD),
        "incomplete",
        "damaged",
    ),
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
    document = report(
        GOOD + ran(f"{PORTS}.test_bulk", "skip", Record(defect="bulk-create-loses-none")),
        "--details",
    )
    states = {id: (c["status"], c["known_defects"]) for id, c in document["claims"].items()}
    assert document["verdict"] == "pass"
    assert states["N2"] == ("passed", ["bulk-create-loses-none"])
    assert states["P5"] == ("known defect", ["bulk-create-loses-none"])
    assert states["B1"] == ("not run", [])
    assert (
        "except for known defect bulk-create-loses-none: Create unaddressed"
        in capsys.readouterr().out
    )


def test_skipped_class_stands_for_its_tests(capsys):
    document = report(GOOD + ran(f"setUpClass ({ADMIN})", "skip", reason="no admin"), "--details")
    assert document["claims"]["B2"]["tests"] == [f"{ADMIN}.test_drivers", HIDDEN]
    assert document["absent_tests"] == [f"{PORTS}.test_bulk"]
    assert "Skipped\n  no admin\n      BindingTest (3)\n" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("hosts", "crossed"), [([], None), (["aaa", "bbb"], False), (["aaa", "aba"], True)]
)
def test_backend_and_hosts(hosts, crossed):
    observed = Record([check(hosts=each) for each in hosts], ["ovn"])
    states = report(ran(NAT, observed=observed) + CORE)["claims"]
    assert (states["N1"]["backend"], states["N1"]["crossed_hosts"]) == (["ovn"], crossed)
    assert (states["P2"]["backend"], states["P2"]["crossed_hosts"]) == ([], None)


def test_failure_is_drawn_once_with_its_hop(capsys):
    checks = [check(omitted=["udp"]), check(ok=False, blamed=["net2"])]
    report(
        ran(NAT, "fail", Record(checks, figures={"gap": "0.4 s"}, problem=TRACEBACK)), "--details"
    )
    assert drawn() == ["guest", "network", "guest", "network blamed", "guest"]
    assert "omitted: udp" in Path("page").read_text()
    assert "<th>gap</th><td><small></small><b>0.4 s" in Path("page").read_text()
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
        (["good", "--html", "."], "it is a folder"),
        (["good", "--html", "./good"], "would overwrite good"),
        (["good", "--json", "link"], "would overwrite good"),
        (["good", "--html", "out", "--json", "out"], "which --html writes"),
    ],
)
def test_bad_input(arguments, named, capsys):
    Path("good").write_bytes(GOOD)
    Path("odd").write_bytes(ran(NAT, **{record.ATTACHMENT: "{}"}))
    os.link("good", "link")
    assert main(["report", *arguments]) == 2
    assert named in capsys.readouterr().err
    assert Path("good").read_bytes() == GOOD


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


def test_killed_run_does_not_pass_when_named():
    store(GOOD)
    Path(".stestr/tmpa1b2c3d4").write_bytes(version_1(GOOD))
    assert main(["report", ".stestr/tmpa1b2c3d4"]) == 2


def test_stored_run_is_never_overwritten():
    store(ran(NAT, "fail"))
    store(GOOD)
    before = [Path(f".stestr/{n}").read_bytes() for n in (0, 1)]
    assert [main(["report", "--json", f".stestr/{n}"]) for n in (0, 1)] == [2, 2]
    assert [Path(f".stestr/{n}").read_bytes() for n in (0, 1)] == before


def test_lack_of_memory_is_not_called_damage(monkeypatch, capsys):
    def exhausted(*_):
        raise MemoryError

    Path("run").write_bytes(GOOD)
    monkeypatch.setattr(subunit.ByteStreamToStreamResult, "run", exhausted)
    assert main(["report", "run"]) == 2
    assert "not enough memory" in capsys.readouterr().err


def test_ascii_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert report(GOOD + ran(HIDDEN, "skip", reason="caf\xe9"))["verdict"] == "pass"
    assert b"caf\\xe9" in sys.stdout.buffer.getvalue()


def test_closed_pipe_changes_neither_the_files_nor_the_exit_code():
    Path("run").write_bytes(ran(NAT, "fail"))
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "unaddressed_tools", "report", "run", "--json=j"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")
    assert json.loads(Path("j").read_text())["verdict"] == "fail"


def test_age_and_tests_left_out_are_beside_the_verdict(capsys):
    report(GOOD + ran(HIDDEN, "skip"), "--details")
    scope = r"the run ended \d+ \w+ ago; 3 tests left out, 1 skipped"
    assert re.search(scope, capsys.readouterr().out.partition("Verdict: PASS")[2])
    assert re.search(scope, Path("page").read_text().partition("<h2>")[0])


def test_known_defect_is_not_counted_as_skipped(capsys):
    report(GOOD + ran(HIDDEN, "skip", Record(defect="bulk-create-loses-none")), "--details")
    assert "left out, 0 skipped" in capsys.readouterr().out


def test_a_test_that_only_touches_a_claim_does_not_prove_it(capsys):
    assert report(GOOD + ran(HIDDEN), "--details")["claims"]["B1"]["status"] == "not run"
    assert "the tests that ran only touch it" in capsys.readouterr().out
    assert report(GOOD + ran(HIDDEN, "fail"))["claims"]["B1"]["status"] == "failed"


def test_an_old_run_proves_no_claim_that_its_test_gained_since():
    assert report(ran(f"{NAT}[claim-N1]"))["claims"]["N2"]["status"] == "not run"


def test_an_attempt_that_was_not_perfect_shows_in_a_pass(capsys):
    attempts = [
        record.AttemptRecord("delivered", "10 replies", False),
        record.AttemptRecord("silent", "", True),
    ]
    row = Row("first -> third", "icmp", "silence", "silence", True, attempts)
    observed = Record(checks=[Check("closed", ["first", "net1", "third"], {}, [row])])
    assert report(ran(NAT, observed=observed) + CORE, "--details")["verdict"] == "pass"
    note = "not perfect. The first: closed, first -> third, icmp: wanted silence; got 10 replies"
    assert note in capsys.readouterr().out
    assert "1 attempt not perfect" in Path("page").read_text()


@pytest.mark.parametrize(
    ("checks", "declared", "line"),
    [
        ([check(hosts="aba")], 2, "PASS"),
        ([check()], 1, "PASS, on one host only"),
        ([], 1, "PASS, on one host only"),
        ([check()], 2, "INCOMPLETE"),
        ([check(), check(False, "aba")], 2, "INCOMPLETE"),
    ],
)
def test_the_verdict_says_if_no_traffic_crossed_hosts(checks, declared, line, capsys):
    report(ran(NAT, observed=Record(checks, declared_hosts=declared)) + CORE)
    assert capsys.readouterr().out.startswith(f"Verdict: {line}\n")
    assert f"<h1>{line.capitalize()}</h1>" in Path("page").read_text()


def test_retries_show(capsys):
    retries = ["GET /ports: 502", "GET /servers: 503"]
    document = report(ran(NAT, observed=Record(retries=retries)) + CORE, "--details")
    assert (document["verdict"], document["tests"][-1]["retries"]) == ("pass", retries)
    out = capsys.readouterr().out
    assert "2 API requests sent again" in out.partition("Claims:")[0]
    assert "sent 2 requests again. The first: GET /ports: 502" in out
    assert "\n".join(retries) in Path("page").read_text()


def test_the_counts_of_joined_runs_are_summed(capsys):
    first = ran(NAT, observed=Record(counts={"servers": 3, "api_calls": 100}))
    second = ran(f"{ADMIN}.test_x", "skip", Record(counts={"servers": 1, "api_calls": 20}))
    assert report(version_1(first + CORE) + second)["counts"] == {"servers": 4, "api_calls": 120}
    line = "4 servers booted, at least 120 API calls"
    assert f"\nCost: {line}\n" in capsys.readouterr().out
    assert line in Path("page").read_text()
    Path("json").rename("earlier")
    assert report(first + CORE, "--against=earlier")["changes"]["figures"] == []
