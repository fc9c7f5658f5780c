# SPDX-License-Identifier: Apache-2.0
"""Brings what earlier releases stored up to today's record and JSON.

This is the only place that decides anything by the words of a message, since those had no data.
"""

import re
from typing import Any

from unaddressed_tempest_plugin import causes, claims
from unaddressed_tempest_plugin.record import Record
from unaddressed_tools.report.catalog import Declared
from unaddressed_tools.report.raised import Raised
from unaddressed_tools.report.stream import SubunitTest

# Version 1 does not say what its test proves, or why it failed.
_REFUSALS = ("P6", "B3")  # all that a negative test proves
_CAUSES = {
    r"no SSH as |its SSH connection": causes.MANAGEMENT,
    r"Quota exceeded|OverQuota|Maximum number of [\w ]{1,40} exceeded": causes.QUOTA,
    r"requested image|(image|flavor)Ref|(Image|Flavor) \S+ (could|is) not|Flavor's": causes.IMAGE,
    r"availability zone is not available|Compute host \S+ could not be found": causes.OPTION,
    r"No valid host|Insufficient (compute|free)|IpAddress(Generation|Exhausted)": causes.CAPACITY,
    r"Unable to establish connection|MessagingTimeout|DBConnectionError": causes.API,
}

# Version 2 has these only as words.
_DEFECT = re.compile(r"known defect (\S+)")
_FAULTS = {
    "The fault is the appliance's:": "appliance",
    "The fault is the cloud's:": "cloud",
    "The fault is ": "unknown",
}
_BETWEEN_PORTS = re.compile(r", between (\S+)'s port .{1,300}? and (\S+)'s port .+?\.(?= |$)")
_NO_CONTROL = "not run: ports cannot be set down"  # the figure "control"
_SPEED = "A11"  # it passed with no bound too, and nothing tells whether there was one


def upgrade(record: Record, test: SubunitTest, declared: Declared) -> None:
    """record: the test's, or an empty one of version 1. declared: as the test is today."""
    if record.version < 2 and test.status in ("fail", "uxsuccess"):
        _explain(record, Raised(test.text("traceback")))
    if record.version < 3:
        _to_version_3(record, test, declared)
    record.left_out = record.left_out or _left_out(record)


def proved_by(test_id: str, named: list[str]) -> list[str]:
    """Of the claims that are named in the id of a test that has no record and is gone today."""
    negative = re.search(r"[\[,]negative[,\]]", test_id)
    return [claim for claim in named if claim in _REFUSALS or not negative]


def claim_status(claim: dict[str, Any], parts_passed: bool) -> str:
    """claim: from a report's JSON. parts_passed: whether all that are its parts today did."""
    if "left_out" in claim or claim["status"] != "passed":
        return str(claim["status"])
    return "measured" if claim["id"] == _SPEED else "passed" if parts_passed else "not proved"


def _to_version_3(record: Record, test: SubunitTest, declared: Declared) -> None:
    parts = (claim for claim in declared.part_of if claim in record.claims)
    record.proves = list(dict.fromkeys([*record.proves, *parts]))
    if _SPEED in record.proves:
        record.measured = [_SPEED]
    if found := _DEFECT.match(test.text("reason").strip()):
        record.defect = found[1]
    line = record.problem.strip().partition("\n")[0][:1000]
    record.headline = _BETWEEN_PORTS.sub(r", between \1 and \2.", line)
    if "U1" in record.proves:
        record.fault = next((who for said, who in _FAULTS.items() if line.startswith(said)), "")


def _left_out(record: Record) -> dict[str, list[str]]:
    """For a record that has an omitted probe or control, and does not say for which claims."""
    omitted = dict.fromkeys(probe for check in record.checks for probe in check.omitted)
    phrases = [f"{probe}, for which a guest has no tool" for probe in omitted]
    if record.figures.get("control") == _NO_CONTROL:
        phrases.append("the control, since ports cannot be set down")
    about = [c for c in record.claims if c in claims.ABOUT_TRAFFIC or c not in claims.CLAIMS]
    return dict.fromkeys(about or record.claims, phrases) if phrases else {}


def _explain(record: Record, raised: Raised) -> None:
    """Fill in the record's `problem`, and `disproves` or `trouble`."""
    record.problem = str(raised)
    asserted = raised.kind in ("AssertionError", "MismatchError", "Timeout", "ServerError")
    wrong = any(not row.ok and row.probe != "guest" for c in record.checks for row in c.rows)
    said = next((c for words, c in _CAUSES.items() if re.search(words, raised.message)), "")
    about: tuple[str, ...] = ()
    if raised.kind in ("TrafficError", "Stalled") or (asserted and wrong):
        about = claims.ABOUT_TRAFFIC
    elif raised.kind in ("AllocationError", "AddressError"):
        about = claims.ABOUT_ALLOCATION
    elif said or raised.cause:
        record.trouble = said or raised.cause
    elif raised.kind == "BootError" or re.search("requires a FixedIP|leave BUILD", raised.message):
        about = claims.ABOUT_BOOTING
    elif asserted:
        about = tuple(record.claims)
    else:
        record.trouble = causes.REQUEST if raised.type.startswith("tempest.") else causes.TEST
    record.disproves = [claim for claim in record.claims if claim in about]
