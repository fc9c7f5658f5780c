"""Which claims a failure disproves, and which failures are only trouble."""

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
    ran,
    report,
    workspace,  # noqa: F401
)
from unaddressed_tempest_plugin.cloud.errors import AllocationError, BootError
from unaddressed_tempest_plugin.guest.shell import GuestError, ManagementError
from unaddressed_tempest_plugin.record import Record
from unaddressed_tempest_plugin.report import failures
from unaddressed_tempest_plugin.settings import configured
from unaddressed_tempest_plugin.traffic.checker import TrafficError

QUOTA = exceptions.Conflict({"type": "OverQuota", "message": "Quota exceeded for resources"})
GUESTS_OWN = """exit code 1 (KeyError: 3

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "<stdin>", line 3, in <module>
AssertionError: in the guest)"""


def traceback(error):
    """As testtools writes it."""
    try:
        raise error
    except BaseException:
        return content.TracebackContent((type(error), error, error.__traceback__), None).as_text()


def through(place, last_line):
    path, function = place.split(":")
    frame = f'  File "/unaddressed_tempest_plugin/{path}", line 1, in {function}\n    code()\n'
    return f"Traceback (most recent call last):\n{frame}{last_line}\n"


def failed_claims(document):
    return [id for id, claim in document["claims"].items() if claim["status"] == "failed"]


TROUBLE = [
    (exceptions.InvalidCredentials("Insufficient number of users provided"), failures.ACCOUNTS),
    (exceptions.Unauthorized("The request requires authentication"), failures.LOGIN),
    (QUOTA, failures.QUOTA),
    (exceptions.Forbidden("Quota exceeded for cores: Requested 1"), failures.QUOTA),
    (exceptions.Forbidden("Quota exceeded, too many key pairs."), failures.QUOTA),
    (BootError("Nova refused middle: Maximum number of ports exceeded"), failures.QUOTA),
    (AssertionError('"fixed ip" does not match "Quota exceeded for ram"'), failures.QUOTA),
    (configured.ConfigError("[compute] image_ref is not set", "set it"), failures.OPTION),
    (BootError("The requested availability zone is not available"), failures.OPTION),
    (exceptions.BadRequest("Can not find requested image"), failures.IMAGE),
    (BootError("Flavor 42 could not be found."), failures.IMAGE),
    (BootError("server middle went to ERROR: No valid host was found."), failures.CAPACITY),
    (urllib3.exceptions.MaxRetryError(None, "/v2.0/ports"), failures.API),
    (ConnectionResetError(104, "Connection reset by peer"), failures.API),
    (exceptions.UnexpectedResponseCode("503"), failures.API),
    (GuestError("middle", "exit code 127 from: nft"), failures.GUEST),
    (GuestError("middle", "no SSH as tiny at 192.0.2.1 within 10 s"), failures.MANAGEMENT),
    (ManagementError("middle", "no route"), failures.MANAGEMENT),
    (KeyboardInterrupt(), failures.INTERRUPT),
]


@pytest.mark.parametrize(("error", "cause"), TROUBLE)
@pytest.mark.parametrize("where", [NAT, f"setUpClass ({ADMIN})"], ids=["test", "set-up"])
def test_trouble_is_neither_a_pass_nor_a_failed_claim(error, cause, where):
    document = report(GOOD + ran(where, "fail", traceback=traceback(error)))
    assert (document["verdict"], failed_claims(document)) == ("incomplete", [])
    assert document["reasons"][0].startswith(f"{cause}: {type(error).__name__}")


@pytest.mark.parametrize(
    ("text", "disproved"),
    [
        (traceback(TrafficError("tcp lost; a guest said Quota exceeded")), "N1"),
        (traceback(BootError("Port 3f2a requires a FixedIP")), "N3"),
        (traceback(AllocationError("port 3f2a has an address")), "N2"),
        (through("guest/nic.py:__init__", "plugin.AddressError: a lease on eth1"), "N2"),
        (traceback(AssertionError("something else")), "N1 N2 N3"),
        (traceback(exceptions.ServerFault("internal error")), "N1 N2 N3"),
        (through("cloud/cloud.py:close", "tempest.lib.exceptions.Conflict: in use"), ""),
        # As 494efe4 failed, which had no AllocationError or BootError.
        (through("tests/base.py:assertAllocation", "testtools.MismatchError: a != b"), "N2"),
        (through("servers_client.py:create_server", "BadRequest: requires a FixedIP"), "N3"),
        (through("cloud/cloud.py:boot", "ServerError: server middle went to ERROR: no"), "N3"),
    ],
    ids=range(10),
)
def test_a_failure_fails_only_the_claims_that_it_disproves(text, disproved):
    document = report(CORE + ran(NAT, "fail", traceback=text))
    assert (document["verdict"], failed_claims(document)) == ("fail", disproved.split())


def test_a_wrong_probe_in_the_record_places_any_assertion():
    text = traceback(AssertionError("host a: TCP lost. host b: No valid host was found"))
    assert failed_claims(report(ran(NAT, "fail", Record([check(False)]), traceback=text))) == ["N1"]


def test_a_missing_extension_fails_n2_in_any_class():
    with pytest.raises(configured.ConfigError) as missing:
        configured.require_ip_allocation(["router"])
    document = report(ran(f"setUpClass ({ADMIN})", "fail", traceback=traceback(missing.value)))
    assert (document["verdict"], failed_claims(document)) == ("fail", ["N2"])


def test_an_api_error_before_any_test_is_trouble():
    text = traceback(exceptions.Forbidden("You are not authorized to: identity:create_project"))
    assert report(ran(f"setUpClass ({ADMIN})", "fail", traceback=text))["verdict"] == "incomplete"


def test_an_api_error_on_the_management_path_is_trouble():
    text = through("cloud/management.py:address", "NotFound: Network 3f2a could not be found")
    assert failures.MANAGEMENT in report(ran(NAT, "fail", traceback=text))["reasons"][0]


def test_a_real_failure_beside_trouble_is_a_failure(capsys):
    lost = {"traceback": traceback(TrafficError("lost")), "traceback-1": traceback(QUOTA)}
    document = report(ran(NAT, "fail", **lost) + ran(HIDDEN, "fail", traceback=traceback(QUOTA)))
    assert (document["verdict"], failed_claims(document)) == ("fail", ["N1"])
    assert [test["trouble"] for test in document["tests"]] == [failures.QUOTA, ""]
    assert "Tests: 1 failed, 1 stopped by trouble" in capsys.readouterr().out


def test_a_guests_own_traceback_is_not_taken_for_the_tests():
    text = through("guest/shell.py:run", f"GuestError: {GUESTS_OWN}")
    assert failures.GUEST in report(ran(NAT, "fail", traceback=text))["reasons"][0]


def test_of_chained_exceptions_the_last_counts():
    error = BootError("Port 3f2a requires a FixedIP")
    error.__cause__ = exceptions.BadRequest("refused")
    assert failed_claims(report(ran(NAT, "fail", traceback=traceback(error)))) == ["N3"]
