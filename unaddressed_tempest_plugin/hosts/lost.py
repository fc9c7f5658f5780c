# SPDX-License-Identifier: Apache-2.0
"""Which packets came in by one port's tap, and did not go out by the other's."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from unaddressed_tempest_plugin.hosts.cause import BoundPort
from unaddressed_tempest_plugin.hosts.describe import untagged
from unaddressed_tempest_plugin.hosts.watch import Point, Sighting
from unaddressed_tempest_plugin.traffic.loss import Identify
from unaddressed_tempest_plugin.traffic.packets import Packet
from unaddressed_tempest_plugin.traffic.probe import Identity

Seen = Mapping[Point, Sequence[Sighting]]


@dataclass
class Lost:
    """One packet, of which so many copies `arrived`. total: of all the probe's that were lost.

    same: tells it from all others.
    is_lookup: whether it is an ARP request or its IPv6 twin, which a switch may answer itself.
    is_answered: whether one did, so that it is the answer that was lost.
    """

    sender: BoundPort
    receiver: BoundPort
    sighting: Sighting
    same: Callable[[Packet], bool]
    total: int = 1
    arrived: int = 0
    is_lookup: bool = False
    is_answered: bool = False

    def among(self, sightings: Sequence[Sighting]) -> list[Sighting]:
        """Its copies, if one that was lost is among them."""
        found = [each for each in sightings if self.same(untagged(each.packet))]
        return found if len(found) > self.arrived else []


def tap(port: BoundPort, direction: str) -> Point:
    return Point(port.host, port.device(), direction)


def of_probes(
    seen: Seen, near: BoundPort, far: BoundPort, attempts: Sequence[Identify]
) -> Iterator[Lost]:
    """The packet that was lost most often: of the requests from near, and then of the replies."""

    def identity(packet: Packet) -> tuple[int, Identity] | None:
        for n, identify in enumerate(attempts):
            if found := identify(packet):
                if packet.kind == "tcp" and packet.payload:  # offloads cut and join its segments
                    return n, found._replace(number=(packet.source_port, packet.body[4:8]))
                return n, found
        return None

    for sender, receiver, is_reply in (near, far, False), (far, near, True):
        sent: dict[Hashable, list[Sighting]] = {}
        for each in seen[tap(sender, "in")]:
            if (key := identity(untagged(each.packet))) and key[1].is_reply == is_reply:
                sent.setdefault(key, []).append(each)
        got = Counter[Hashable](identity(untagged(s.packet)) for s in seen[tap(receiver, "out")])
        worst = max(sent, key=lambda key: len(sent[key]) - got[key], default=None)
        if worst and len(sent[worst]) > got[worst]:

            def same(packet: Packet, wanted: Hashable = worst) -> bool:
                return identity(packet) == wanted

            total = sum(len(sent[key]) > got[key] for key in sent)
            yield Lost(sender, receiver, sent[worst][-1], same, total, got[worst])


def of_lookups(seen: Seen, near: BoundPort, far: BoundPort) -> Iterator[Lost]:
    """For an address that was looked up again and again: the lost answer, or else the request."""

    def on(port: BoundPort, direction: str, field: str) -> dict[bytes, list[Sighting]]:
        found: dict[bytes, list[Sighting]] = {}
        for each in seen[tap(port, direction)]:
            if each.packet.vlan == port.tag and (address := getattr(untagged(each.packet), field)):
                found.setdefault(address, []).append(each)
        return found

    def lost(sender: BoundPort, receiver: BoundPort, copies: list[Sighting]) -> Lost:
        packet = untagged(copies[0].packet)
        what = packet.asks_for, packet.answers_for, packet.source_mac

        def same(other: Packet) -> bool:
            return (other.asks_for, other.answers_for, other.source_mac) == what

        return Lost(sender, receiver, copies[0], same, len(copies), is_lookup=bool(what[0]))

    ways = (near, far), (far, near)
    for asker, peer in ways:  # the asker may be a router between them
        for address, answers in on(peer, "in", "answers_for").items():
            asked = on(peer, "out", "asks_for").get(address, ())
            if len(asked) > 1 and address not in on(asker, "out", "answers_for"):
                yield lost(peer, asker, answers)
    for asker, peer in ways:
        ended = {*on(asker, "out", "answers_for"), *on(peer, "out", "asks_for")}
        for address, requests in on(asker, "in", "asks_for").items():
            if len(requests) > 1 and address not in ended:
                yield lost(asker, peer, requests)
