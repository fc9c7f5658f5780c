"""Records of version 1 do not say why their test failed. This tells it from the exception."""

import re

from unaddressed_tempest_plugin import causes, claims
from unaddressed_tempest_plugin.record import Record
from unaddressed_tools.report.raised import Raised

REFUSALS = ("P6", "B3")
CAUSES = {
    r"no SSH as |its SSH connection": causes.MANAGEMENT,
    r"Quota exceeded|OverQuota|Maximum number of [\w ]{1,40} exceeded": causes.QUOTA,
    r"requested image|(image|flavor)Ref|(Image|Flavor) \S+ (could|is) not|Flavor's": causes.IMAGE,
    r"availability zone is not available|Compute host \S+ could not be found": causes.OPTION,
    r"No valid host|Insufficient (compute|free)|IpAddress(Generation|Exhausted)": causes.CAPACITY,
    r"Unable to establish connection|MessagingTimeout|DBConnectionError": causes.API,
}


def explain(record: Record, raised: Raised) -> None:
    """Fill in the record's `problem`, and `disproves` or `trouble`."""
    record.problem = str(raised)
    asserted = raised.kind in ("AssertionError", "MismatchError", "Timeout", "ServerError")
    wrong = any(not row.ok and row.probe != "guest" for c in record.checks for row in c.rows)
    said = next((c for words, c in CAUSES.items() if re.search(words, raised.message)), "")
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
