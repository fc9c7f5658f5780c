# SPDX-License-Identifier: Apache-2.0
"""What the specs promise, and how a test says which promises it checks."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., None])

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
    "A11": "Throughput, packet rate and round trip through such ports meet your bounds",
    "A12": "An appliance works with Neutron's router: its routes, SNAT and floating IPs",
    "U1": "Your appliance passes and blocks what you listed",
}

# A failure at one step of a test disproves only those of its claims that are about that step.
ABOUT_ALLOCATION = ("N2", "P2")
ABOUT_BOOTING = ("N3", "P1", "P2")
ABOUT_TRAFFIC = (
    *("N1", "N4", "N5", "N6", "N7", "N9", "P3", "P4", "P5"),
    *("A1", "A2", "A3", "A4", "A5", "A6", "A7", "A8", "A9", "A10", "A11", "A12", "U1"),
)

# A claim is a Tempest attribute, so it shows in the test's id and `--regex claim-N1` selects by it.
ATTRIBUTE = "claim-"

_declared: dict[str, str] = {}
_parts: dict[str, list[str]] = {}


def declare(claim: str, text: str) -> str:
    """Give a claim of another package its text. Returns the id, to be given to `checks`.

    claim: the id, with a prefix of your own, and no comma, bracket or space.
    text: what the claim says, as one short sentence for the report.
    """
    _declared[claim] = text
    return claim


def text(claim: str) -> str:
    """What a claim says. One that was never declared has a text that tells so."""
    return CLAIMS.get(claim) or _declared.get(claim) or "A claim that no package has declared"


def parts(claims: Collection[str]) -> dict[str, list[str]]:
    """For those of these claims that have parts, the full names of the tests that must all pass."""
    return {claim: _parts[claim] for claim in claims if claim in _parts}


def checks(
    *claims: str, touches: Sequence[str] = (), part_of: Sequence[str] = ()
) -> Callable[[F], F]:
    """Mark a test with its claims. It takes any id: an error here would end Tempest's discovery.

    claims: those that a pass of this test proves.
    touches: those that its failure can disprove, though its pass is too little to prove them.
    part_of: those that are proved only if every test that is part of them passes. Such a test
        must run in the class that defines it.
    """

    def mark(test: Any) -> Any:
        from tempest.lib import decorators  # here, so that the report and --help need no Tempest

        for claim in _ids(part_of):
            _parts.setdefault(claim, []).append(f"{test.__module__}.{test.__qualname__}")
        proved = *_ids(claims), *_ids(part_of)
        test.proves = (*getattr(test, "proves", ()), *proved)
        test.claims = (*getattr(test, "claims", ()), *proved, *_ids(touches))
        return decorators.attr(type=[ATTRIBUTE + claim for claim in test.claims])(test)

    return mark


def _ids(claims: Sequence[str]) -> list[str]:
    return [claims] if isinstance(claims, str) else list(map(str, claims))
