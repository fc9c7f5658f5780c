"""What a failure means: the claims that it disproves, or the trouble that stopped the test.

It reads only the traceback and the record, so it also works for a class's set-up, and for the
streams of earlier releases.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.record import Record

# Trouble says nothing about unaddressed ports. These are its causes, as the report words them.
ACCOUNTS = "too few usable test accounts"
LOGIN = "a login failed"
OPTION = "an option is wrong"
QUOTA = "a quota is used up"
IMAGE = "an image or flavor is missing or does not fit"
CAPACITY = "the cloud has no capacity"
API = "an API could not be reached"
GUEST = "a problem inside a guest"
MANAGEMENT = "a problem on the management path"
INTERRUPT = "the run was interrupted"
TIME_LIMIT = "the test's time limit ran out"
MACHINE = "the machine that runs Tempest is short of memory, disk or open files"
SET_UP = "the set-up of a test class failed"

# Patterns for the exception's full name. The first that fits counts.
TROUBLE_BY_TYPE = {
    r"\bManagementError$": MANAGEMENT,
    r"\bGuestError$": GUEST,
    r"Interrupt(ed)?$|\bSystemExit$": INTERRUPT,
    r"^fixtures\..*\.TimeoutException$": TIME_LIMIT,
    r"\bMemoryError$": MACHINE,
    r"\b(ConfigError|InvalidConfiguration|InvalidAPIVersion\w+)$|^oslo_config\.": OPTION,
    r"\bInvalidCredentials$": ACCOUNTS,
    r"\b(Unauthorized|IdentityError|InvalidScope|InvalidIdentityVersion)$": LOGIN,
    r"\bOverLimit$": QUOTA,
    r"^(urllib3|ssl|socket|http\.client)\.|\b(Connection\w*Error|TimeoutError)$": API,
    r"\b(EndpointNotFound|RateLimitExceeded|TimeoutException|UnexpectedContentType)$": API,
}

# What Nova, Neutron and Tempest say. Their words count whichever exception carries them.
TROUBLE_BY_MESSAGE = {
    r"Quota exceeded|OverQuota|Maximum number of [\w ]+ exceeded|is over limit": QUOTA,
    r"Can not find requested image|Invalid (image|flavor)Ref|Not authorized for image": IMAGE,
    r"(Image|Flavor) \S+ (could not be found|is not active|is unacceptable)": IMAGE,
    r"Flavor's (disk|memory) is|flavors with zero disk": IMAGE,
    r"availability zone is not available|Compute host \S+ could not be found": OPTION,
    r"No valid host|Insufficient compute resources|Insufficient free memory": CAPACITY,
    r"IpAddressGenerationFailure|ExternalIpAddressExhausted|NoNetworkAvailable": CAPACITY,
    r"Unexpected response code received\s+Details: (429|502|503|504)": API,
    r"Unable to establish connection|ConnectFailure|ConnectTimeout|MaxRetryError": API,
    r"MessagingTimeout|DBConnectionError|Compute service of \S+ is unavailable": API,
    r"\[Errno (12|24|28)\]": MACHINE,
}

TRAFFIC_TYPES = ("TrafficError", "Stalled")
ASSERTION_TYPES = ("AssertionError", "MismatchError", "Timeout", "ServerError")

_CHAINED = re.compile(
    r"^(?:During handling of the above exception|The above exception was the direct cause).*\n+",
    re.MULTILINE,
)
_FRAME = re.compile(r'^  File "(.*)", line \d+, in (\S+)', re.MULTILINE)


@dataclass(frozen=True)
class Raised:
    """The exception that ended a test."""

    type: str  # with its module
    message: str
    frames: Sequence[str] = ()  # each is "path:function"

    @classmethod
    def parse(cls, traceback: str) -> "Raised":
        """Of chained exceptions, the last. A message may itself quote a guest's traceback."""
        parts = _CHAINED.split(traceback)
        starts = [n for n, part in enumerate(parts) if re.search(r'^  File ".*tempest', part, re.M)]
        text = "".join(parts[max(starts, default=len(parts) - 1) :])
        found = re.search(r"^(?!Traceback \(most recent call last\):)\S", text, re.MULTILINE)
        stack, said = (text[: found.start()], text[found.start() :]) if found else (text, "")
        frames = [f"{path}:{function}" for path, function in _FRAME.findall(stack)]
        if named := re.fullmatch(r"([\w.]+)(?::\s(.*))?", said.strip(), re.DOTALL):
            return cls(named[1], named[2] or "", frames)
        return cls("", said.strip(), frames)

    @property
    def kind(self) -> str:
        """Its type, without the module."""
        return self.type.rpartition(".")[2]

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.kind, self.message)))

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.message))

    def passed_through(self, pattern: str) -> bool:
        """Whether a frame, written as "path:function", matches."""
        return any(re.search(pattern, frame) for frame in self.frames)


@dataclass(frozen=True)
class Meaning:
    disproves: Sequence[str] = ()
    trouble: str = ""  # its cause, if the failure says nothing about unaddressed ports


def meaning(raised: Raised, step: str, claimed: Collection[str], record: Record) -> Meaning:
    """step: the test method's name, or setUpClass or tearDownClass. claimed: the test's claims."""

    def against(about: Collection[str]) -> Meaning:
        return Meaning([claim for claim in claims.CLAIMS if claim in claimed and claim in about])

    if raised.kind == "ConfigError" and raised.says(r"(?s)ip_allocation.*Neutron lacks"):
        return Meaning(["N2"])
    # Before trouble is looked for, since these messages quote what guests and ports hold.
    if raised.kind in TRAFFIC_TYPES or (raised.kind in ASSERTION_TYPES and _wrong_probe(record)):
        return against(claims.ABOUT_TRAFFIC)
    if _about_allocation(raised):
        return against(claims.ABOUT_ALLOCATION)
    if cause := _trouble(raised):
        return Meaning(trouble=cause)
    if step.startswith("tearDown") or raised.passed_through(r"/cloud/cloud\.py:close$"):
        return Meaning()  # the test's checks were over, and something could not be deleted
    if _about_booting(raised):
        return against(claims.ABOUT_BOOTING)
    if raised.passed_through(r"_plugin/traffic/"):
        return against(claims.ABOUT_TRAFFIC)
    if step.startswith("setUp") and raised.kind not in ASSERTION_TYPES:
        return Meaning(trouble=SET_UP)
    return against(claims.CLAIMS)


def _trouble(raised: Raised) -> str:
    if raised.kind == "GuestError" and raised.says(r"no SSH as |its SSH connection"):
        return MANAGEMENT  # earlier releases had no ManagementError
    for pattern, cause in TROUBLE_BY_TYPE.items():
        if re.search(pattern, raised.type):
            return cause
    for pattern, cause in TROUBLE_BY_MESSAGE.items():
        if raised.says(pattern):
            return cause
    if raised.passed_through(r"/tempest/lib/auth\.py:"):
        return LOGIN
    if raised.passed_through(r"/tempest/lib/common/(dynamic|preprov)_creds\.py:"):
        return ACCOUNTS
    # One test asks this code for a floating IP on an unaddressed port, and must not get a 500.
    asked_for = raised.kind == "ServerFault" and raised.passed_through(":test_no_floating_ip$")
    if raised.passed_through(r"/cloud/management\.py:") and not asked_for:
        return MANAGEMENT
    return ""


def _about_allocation(raised: Raised) -> bool:
    return raised.kind in ("AllocationError", "AddressError") or (
        raised.kind in ASSERTION_TYPES
        and raised.passed_through(r":(assertAllocation|assertNoAddress)$")
    )


def _about_booting(raised: Raised) -> bool:
    return (
        raised.kind == "BootError"
        or raised.passed_through(r"/servers_client\.py:create_server$")
        or (raised.kind == "ServerError" and raised.passed_through(r"/cloud/cloud\.py:boot$"))
        or (raised.kind == "Timeout" and raised.says(r"to leave BUILD"))
    )


def _wrong_probe(record: Record) -> bool:
    """A row named `guest` is not a probe: it notes a guest that broke during the check."""
    rows = (row for check in record.checks for row in check.rows)
    return any(not row.ok and row.probe != "guest" for row in rows)
