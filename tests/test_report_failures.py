# SPDX-License-Identifier: Apache-2.0
"""A failure means what its record says. Without one, the exception's type tells."""

from pathlib import Path

import pytest
import urllib3
from tempest.lib import exceptions
from testtools import content

from tests.report_streams import (
    ADMIN,
    CORE,
    GOOD,
    HIDDEN,
    NAT,
    check,
    event,
    ran,
    report,
    workspace,  # noqa: F401
)
from unaddressed_tempest_plugin import causes, claims, record
from unaddressed_tempest_plugin.record import Record
from unaddressed_tools.main import main
from unaddressed_tools.report import command

THEIRS = "acme.tests.FirewallTest"


def traceback(error):
    """As testtools writes it."""
    try:
        raise error
    except BaseException:
        return content.TracebackContent((type(error), error, error.__traceback__), None).as_text()


def meaning(document):
    failed = [id for id, claim in document["claims"].items() if claim["status"] == "failed"]
    return document["verdict"], failed, [t["trouble"] for t in document["tests"] if t["trouble"]]


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        (Record(problem="lost", disproves=["N1"]), ("fail", ["N1"], [])),
        (Record(problem="lost", disproves=["P4"]), ("fail", ["P4"], [])),
        (Record(problem="lost"), ("fail", [], [])),
        (Record(problem="lost", disproves=["N1"], trouble=causes.CLEANUP), ("fail", ["N1"], [])),
        (Record(problem="500", trouble=causes.REQUEST), ("incomplete", [], [causes.REQUEST])),
        (Record(disproves=["N1"]), ("fail", ["N1"], [])),
        (Record(), ("incomplete", [], [causes.TEST])),
    ],
)
@pytest.mark.parametrize("error", [AssertionError("x"), exceptions.OverLimit("Quota exceeded")])
def test_the_record_decides_whatever_the_traceback_says(said, meant, error):
    document = report(CORE + ran(NAT, "fail", said, traceback=traceback(error)))
    assert meaning(document) == meant
    assert document["tests"][-1]["reason"].startswith(said.problem or type(error).__name__)


@pytest.mark.parametrize(
    ("step", "error", "cause"),
    [
        ("setUpClass", exceptions.InvalidCredentials("Too few users"), causes.ACCOUNTS),
        ("setUpClass", exceptions.Unauthorized("no"), causes.LOGIN),
        ("setUpClass", causes.ConfigError("image_ref is not set", "set it"), causes.OPTION),
        ("setUpClass", urllib3.exceptions.MaxRetryError(None, "/ports"), causes.API),
        ("setUpClass", InterruptedError("in the set-up"), causes.INTERRUPT),
        ("setUpClass", causes.Disproved("lost"), causes.SET_UP),
        ("tearDownClass", exceptions.Conflict("in use"), causes.CLEANUP),
    ],
)
def test_a_failed_class_disproves_nothing(step, error, cause):
    document = report(GOOD + ran(f"{step} ({ADMIN})", "fail", traceback=traceback(error)))
    assert meaning(document) == ("incomplete", [], [cause])
    assert document["reasons"][0].startswith(f"{cause}: {type(error).__name__}")


def test_of_chained_exceptions_the_last_counts():
    error = exceptions.Unauthorized("no")
    error.__cause__ = ConnectionResetError()
    document = report(ran(f"setUpClass ({ADMIN})", "fail", traceback=traceback(error)))
    assert meaning(document)[2] == [causes.LOGIN]


@pytest.mark.parametrize(
    ("last_line", "meant"),
    [
        ("TrafficError: a guest said Quota exceeded", ("fail", ["N1"], [])),
        ("BootError: Port 3f2a requires a FixedIP", ("fail", ["N3"], [])),
        ("AllocationError: port 3f2a has an address", ("fail", ["N2"], [])),
        ("AssertionError: something else", ("fail", ["N1", "N2", "N3"], [])),
        ("BootError: No valid host was found", ("incomplete", [], [causes.CAPACITY])),
        ("Forbidden: Quota exceeded for cores", ("incomplete", [], [causes.QUOTA])),
        ("GuestError: no SSH as tiny at 192.0.2.1", ("incomplete", [], [causes.MANAGEMENT])),
        (
            f"unaddressed_tempest_plugin.GuestError: it said\n{traceback(AssertionError())}",
            ("incomplete", [], [causes.GUEST]),
        ),
    ],
    ids=range(8),
)
def test_a_record_of_version_1_is_explained_by_its_exception(last_line, meant):
    texts = {record.ATTACHMENT: '{"checks": []}', "traceback": last_line}
    assert meaning(report(CORE + ran(NAT, "fail", **texts))) == meant


def test_the_header_says_what_failed_and_not_what_that_left_out(capsys):
    lost = Record([check(False)], problem="Lost on net2\nmore", disproves=["N1"])
    stopped = Record(problem="no room", trouble=causes.QUOTA)
    document = report(ran(f"{ADMIN}.test_nat", "fail", lost) + ran(HIDDEN, "fail", stopped))
    assert document["reasons"] == [
        f"N1 does not hold: {claims.CLAIMS['N1']}",
        "BindingTest.test_nat: Lost on net2",
        f"{causes.QUOTA}: no room",
    ]
    assert "Tests: 1 failed, 1 stopped by the environment" in capsys.readouterr().out


@pytest.mark.parametrize(("stream", "code"), [(GOOD, 2), (b"", 2), (ran(NAT, "fail"), 1)])
def test_an_interrupted_run_never_passes_and_keeps_its_results(stream, code, capsys):
    Path("run").write_bytes(stream)
    assert command.run(Path("run"), command.Options(json=Path("json")), interrupted=True) == code
    assert causes.INTERRUPT in capsys.readouterr().out
    assert (NAT in Path("json").read_text().partition("absent_tests")[0]) == bool(stream)


def theirs(status, **more):
    said = Record(claims={"P3": "", "fw-1": "The <firewall> holds"}, proves=["fw-1"], **more)
    return ran(f"{THEIRS}.test_holds", status, said)


def test_another_packages_test_is_judged_with_its_own_claim(capsys):
    document = report(GOOD + theirs("success"), "--require", "FW-1", "--details")
    assert (document["verdict"], document["required_claims"]) == ("pass", ["fw-1"])
    assert document["claims"]["fw-1"]["text"] == "The <firewall> holds"
    assert "fw-1  passed       The <firewall> holds" in capsys.readouterr().out
    assert "The &lt;firewall&gt; holds" in Path("page").read_text()
    assert report(GOOD + theirs("skip"), "--require", "fw-1")["verdict"] == "incomplete"
    assert main(["report", "run", "--require", "fw-2"]) == 2
    failed = theirs("fail", problem="open", disproves=["P3", "fw-1"])
    assert meaning(report(GOOD + failed)) == ("fail", ["P3", "fw-1"], [])


def test_another_packages_set_up_counts_where_it_is_recognised():
    def set_up(error):
        return ran("setUpClass (acme.more.OtherTest)", "fail", traceback=traceback(error))

    unknown = set_up(exceptions.Unauthorized())
    assert report(GOOD + unknown)["other_tests"] == 1
    listed = event("acme.more.OtherTest.test_x[claim-fw-2]", "exists")
    for more in theirs("success") + unknown, listed + unknown, set_up(causes.ConfigError("a", "b")):
        document = report(GOOD + more)
        assert (document["verdict"], len(meaning(document)[2])) == ("incomplete", 1)


def test_checks_takes_any_claim():
    @claims.checks(claims.declare("acme-1", "It holds"), "typo", touches=["P3"])
    def test():
        pass

    assert (test.proves, test.claims) == (("acme-1", "typo"), ("acme-1", "typo", "P3"))
    assert claims.text("acme-1") == "It holds"
    assert "declared" in claims.text("typo")
