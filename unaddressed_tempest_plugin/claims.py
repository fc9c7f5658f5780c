"""What the specs promise, and how a test says which promises it checks."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from unaddressed_tempest_plugin.errors import BadInput

F = TypeVar("F", bound=Callable[..., None])

SPECS = {
    "N": "Nova: Boot a VM with an unaddressed port",
    "P": "Neutron: Allow Neutron port without IP address",
    "B": "Neutron: Port binding records, capabilities and events",
    "A": "What appliances need in practice: from field reports, not from a spec",
    "U": "Your own appliance",
}

CLAIMS = {
    "N1": "A VM can NAT between two networks over two unaddressed ports",
    "N2": "A port made with no fixed IP has ip_allocation=none",
    "N3": "Nova boots a server with such a port",
    "N4": "A guest can carry traffic that is neither IPv4 nor IPv6",
    "N5": "A guest can forward for a very wide range of addresses",
    "N6": "The built-in firewalls act on such ports, and must be opened or off",
    "N7": "Such ports work between hosts, also with l2pop and its ARP responder",
    "N8": "Remote access needs an addressed port, or a console",
    "N9": "A service chain carries traffic through two appliances, or round one",
    "P1": "A server can boot on a network that has no subnet",
    "P2": "A port can be made with no fixed IP, with or without a subnet, and booted with",
    "P3": "Two such ports can reach each other",
    "P4": "Such ports can be attached and detached",
    "P5": "Security groups and anti-spoofing can be removed from such ports",
    "P6": "Only the network's owner or an admin may turn that protection off",
    "B1": "A bound port shows its connectivity: l2, l3 or legacy",
    "B2": "A bound port shows the driver of each binding level",
    "B3": "An unaddressed port is refused where the backend gives no L2",
    "A1": "A virtual MAC can fail over between two forwarders",
    "A2": "Multicast reaches such ports, as VRRP, OSPF and IGMP use it",
    "A3": "Tunnel protocols, fragments and DSCP arrive as they were sent",
    "A4": "No stray copies: a frame reaches only those that it is for",
    "A5": "Port security can be turned on and off on a running VM",
    "A6": "Such ports work beside Neutron's own DHCP and routers",
    "A7": "Traffic passes after maintenance, with nothing done in a guest",
    "A8": "What routers, firewalls and access servers send and serve arrives whole",
    "A9": "The second half of a conversation arrives without the first",
    "A10": "Neighbours are safe from a wide address pair, and from many MACs",
    "A11": "Traffic through such ports is as fast as you ask",
    "U1": "Your appliance passes and blocks what you listed",
}

# A run that leaves one of these out proves too little. They need no admin and no optional feature.
CORE = ("N1", "N2", "N3", "N8", "P1", "P2", "P3")

# What --require takes for several claims. An appliance's are those that need no command, and N7.
GROUPS: dict[str, tuple[str, ...]] = {
    "appliance": ("A1", "A2", "A3", "A4", "A5", "A6", "A8", "A9", "A10", "A11", "N7")
}

OWN_APPLIANCE = "U1"  # the claim about the user's own image

# Claims that something is refused.
REFUSALS = ("P6", "B3")

# A failure at one step of a test disproves only those of its claims that are about that step.
ABOUT_ALLOCATION = ("N2", "P2")
ABOUT_BOOTING = ("N3", "P1", "P2")
ABOUT_TRAFFIC = (
    *("N1", "N4", "N5", "N6", "N7", "N9", "P3", "P4", "P5"),
    *("A1", "A2", "A3", "A4", "A5", "A6", "A7", "A8", "A9", "A10", "A11", "U1"),
)

NAT_TEST = (
    "unaddressed_tempest_plugin.tests.scenario.test_nat.NatTest.test_ipv4_through_unaddressed_ports"
)

# Patterns for `tempest run --regex`. The smoke tests are the fewest that prove every core claim.
ALL_TESTS = r"^unaddressed_tempest_plugin\."
SMOKE_TESTS = ALL_TESTS + r".*\[.*\bsmoke\b"

# A claim is a Tempest attribute, so it shows in the test's id and `--regex claim-N1` selects by it.
ATTRIBUTE = "claim-"

_declared: dict[str, str] = {}


def declare(claim: str, text: str) -> str:
    """Give a claim of another package its text. Returns the id, to be given to `checks`."""
    _declared[claim] = text
    return claim


def text(claim: str) -> str:
    """What a claim says. One that was never declared has a text that tells so."""
    return CLAIMS.get(claim) or _declared.get(claim) or "A claim that no package has declared"


def named(typed: Sequence[str], known: Collection[str]) -> list[str]:
    """The claims that --require names. It takes `n7`, `claim-N7` and `N7,P4` too."""
    spellings = GROUPS | {(prefix + c).lower(): (c,) for prefix in (ATTRIBUTE, "") for c in known}
    found: list[str] = []
    for value in typed:
        for word in [value] if value in known else value.replace(",", " ").split() or [value]:
            if word.lower() not in spellings:
                choices = ", ".join([*known, *GROUPS])
                raise BadInput(f"--require {word!r}: no such claim. Choose from {choices}")
            found += [word] if word in known else spellings[word.lower()]
    return list(dict.fromkeys(found))


def tests_of(wanted: Collection[str]) -> str:
    """A pattern for the tests that prove or touch any of these claims."""
    return ALL_TESTS + rf".*\[.*\b{ATTRIBUTE}({'|'.join(wanted)})\b"


def checks(*claims: str, touches: Sequence[str] = ()) -> Callable[[F], F]:
    """Mark a test with its claims. It takes any id: an error here would end Tempest's discovery.

    claims: those that a pass of this test proves.
    touches: those that its failure can disprove, though its pass is too little to prove them.
    """

    def mark(test: Any) -> Any:
        from tempest.lib import decorators  # here, so that the report and --help need no Tempest

        touched = [touches] if isinstance(touches, str) else touches
        test.proves = (*getattr(test, "proves", ()), *map(str, claims))
        test.claims = (*getattr(test, "claims", ()), *map(str, (*claims, *touched)))
        return decorators.attr(type=[ATTRIBUTE + claim for claim in test.claims])(test)

    return mark
