# SPDX-License-Identifier: Apache-2.0
"""Follows one attempt's packets from NIC to NIC, and compares what went in with what came out."""

from collections.abc import Iterator, Mapping

from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.traffic import hops, packets
from unaddressed_tempest_plugin.traffic.attempt import Attempt
from unaddressed_tempest_plugin.traffic.flow import Hop
from unaddressed_tempest_plugin.traffic.hops import Blame, Describe
from unaddressed_tempest_plugin.traffic.packets import Packet
from unaddressed_tempest_plugin.traffic.probe import Captures, Identity

_Copies = Mapping[Identity, list[Packet]]
EITHER_WAY = "A switch may answer ARP itself, so the request or that answer may have been lost."
NOT_PLACED = "No capture on the way shows where."
_CHANGED_BY_ROUTERS = "ttl", "source_mac", "destination_mac", "frame"
_CHANGED_BY_NAT = "source", "destination", "source_port", "number"


class Trace:
    """It uses what the captures have read so far. A NIC with no capture is left out."""

    def __init__(self, attempt: Attempt, captures: Captures, describe: Describe) -> None:
        self.flow, self.probe, self.describe = attempt.flow, attempt.probe, describe
        self._attempt, self._captures = attempt, captures
        self._heard = {nic: each.packets[attempt.starts[nic] :] for nic, each in captures.items()}
        self._seen: dict[Nic, dict[Identity, list[Packet]]] = {}
        if identify := attempt.seen.identify:
            for nic, heard in self._heard.items():
                self._seen[nic] = {}
                for packet in self.flow.own(nic, heard):
                    if identity := identify(packet):
                        self._seen[nic].setdefault(identity, []).append(packet)

    @property
    def is_whole(self) -> bool:
        return all(nic in self._seen for nic in self.flow.nics)

    def heard_by(self, nic: Nic) -> int:
        return sum(map(len, self._seen.get(nic, {}).values()))

    def received_by(self, nic: Nic) -> int:
        """Without what the NIC sent itself, which may look the same."""
        copies = self._seen.get(nic, {}).values()
        return sum(packet.source_mac != nic.mac for each in copies for packet in each)

    def stopped_short(self, reaches: int) -> Blame | None:
        """Where it was lost, if one of the first so many NICs after the sender's saw none of it."""
        nics = self.flow.nics
        for n in range(1, 1 + reaches):
            if nics[n] in self._seen:
                reached = bool(self.heard_by(nics[n]))
            else:  # its guest cannot capture
                reached = self._attempt.there.counts[n].packets >= self.probe.packets
            if not reached and n % 2:
                return hops.lost(nics[n - 1], nics[n], self.describe)
            if not reached:
                return hops.in_guest(nics[n].guest.name)
        return None

    def flaws(self) -> Iterator[Blame]:
        """What can be wrong with an attempt that has arrived whole."""
        yield from [*self.changes(), *self._duplicates()] or self._between_the_ends()
        for nic in self.flow.nics if self.heard_by(self.flow.receiver) else ():
            # Counters also count a neighbour's packets, so they can miss this.
            if self._seen.get(nic) == {} and not self._captures[nic].drops():
                yield hops.diverted(nic, self.describe)

    def changes(self) -> Iterator[Blame]:
        """Packets that a network altered, or took from another network."""
        for hop, sent, received in self._crossings():
            for identity, packet in ((i, p) for i, copies in received.items() for p in copies):
                differences = [self._difference(hop, p, packet) for p in sent.get(identity, ())]
                if differences and all(differences):
                    if origin := self._origin(identity, packet, hop):
                        yield hops.leak(origin, hop.far, self.describe)
                    else:
                        what = "Wrongly translated" if self.flow.translated else "Altered"
                        yield hops.on_network(what, *hop, self.describe, differences[0])
                    break

    def miscounts(self) -> Iterator[Blame]:
        """Packets that a network lost or duplicated. Ask once the attempt has come to rest."""
        for hop, sent, received in self._crossings():
            total = sum(map(len, sent.values()))
            if lost := _surplus(sent, received):
                note = f"{lost} of {total} packets did not arrive."
                packet = next(sent[i][-1] for i in sent if len(sent[i]) > len(received.get(i, ())))
                yield hops.lost(*hop, self.describe, note, packet)
        yield from self._duplicates()

    def unanswered_lookups(self) -> Iterator[Blame]:
        """Where an end's ARP request or its answer was lost, so that it could not send."""
        for nics, _ in self._ways():
            asked = packets.unanswered(self._heard.get(nics[0], []), nics[0].mac)
            if asked and self.is_whole:
                out = [(nic, {p.asks_for for p in self._heard[nic]}) for nic in nics]
                back = [(nic, {p.answers_for for p in self._heard[nic]}) for nic in nics[::-1]]
                for way in out, back:
                    for (near, sent), (far, came) in zip(way[::2], way[1::2], strict=True):
                        if lost := asked & sent - came:
                            heard = reversed(self._heard[near])
                            packet = next(p for p in heard if {p.asks_for, p.answers_for} & lost)
                            yield hops.lost(near, far, self.describe, EITHER_WAY, packet)
                            return

    def stream_faults(self) -> Iterator[Blame]:
        """As `changes` and `miscounts`, for TCP, whose segments offloads cut and join."""
        streams = [(hop, _in_order(near), _in_order(far)) for hop, near, far in self._crossings()]
        for hop, sent, received in streams:
            whole = b"".join(packet.payload for packet in sent)
            if any(packet.payload not in whole for packet in received):
                yield hops.on_network("Altered", *hop, self.describe)
        for hop, sent, received in streams:
            if sum(len(p.payload) for p in received) < sum(len(p.payload) for p in sent):
                yield hops.lost(*hop, self.describe, packet=sent[-1])

    def inside_guests(self) -> Iterator[Blame]:
        """Packets that a forwarder took in, and did not send on once, or a receiver ignored."""
        for nics, replies in self._ways():
            for inward, outward in zip(nics[1:-1:2], nics[2::2], strict=True):
                if inward in self._seen and outward in self._seen:
                    came = self._one_way(inward, replies, outward=False)
                    went = self._one_way(outward, replies, outward=True)
                    lost = [came[i][0] for i in came if len(came[i]) > len(went.get(i, ()))]
                    if any(packet.checksums_valid for packet in lost):
                        yield hops.in_guest(inward.guest.name)
                    elif lost:
                        yield hops.unfinished_checksum(inward)
        sender, seen = self.flow.sender, self._attempt.seen
        if seen.sent is not None and seen.received == seen.sent < self.probe.packets:
            if not packets.unanswered(self._heard.get(sender, []), sender.mac):
                yield hops.in_guest(sender.guest.name, "did not send all of the probe")
        elif self._receiver_ignored_it():
            yield hops.in_guest(self.flow.receiver.guest.name)

    def _duplicates(self) -> Iterator[Blame]:
        for hop, sent, received in self._crossings(through_opaque=True):
            if extra := _surplus({i: received.get(i, []) for i in sent}, sent):
                total = sum(map(len, sent.values()))
                note = f"{total} packets were sent, and {extra} arrived again."
                if self.flow.opaque:
                    yield hops.in_or_beside(self.flow, "Duplicated")
                else:
                    yield hops.on_network("Duplicated", *hop, self.describe, note)

    def _between_the_ends(self) -> Iterator[Blame]:
        """A forwarder's capture may lag, miss packets or be absent. Then only the ends can tell."""
        for nics, replies in self._ways():
            if nics[0] in self._seen and nics[-1] in self._seen:
                sent = self._one_way(nics[0], replies, outward=True)
                received = self._one_way(nics[-1], replies, outward=False)
                payloads = {(i, p.payload) for i in sent for p in sent[i]}
                datagrams = ((i, p) for i in sent for p in received.get(i, ()) if p.kind == "udp")
                if _surplus({i: received.get(i, []) for i in sent}, sent):
                    yield Blame([], f"Duplicated between the two ends. {NOT_PLACED}")
                elif any((i, p.payload) not in payloads for i, p in datagrams):
                    yield Blame([], f"Altered between the two ends. {NOT_PLACED}")

    def _receiver_ignored_it(self) -> bool:
        """Whether sound pings got no answer, although the receiver needed no ARP to give one."""
        seen, mac = self._seen.get(self.flow.receiver, {}), self.flow.receiver.mac
        came = [copies[0] for copies in seen.values()]
        if not came or not self.probe.answered or any(p.kind != "request" for p in came):
            return False
        looked_up = packets.unanswered(self._heard[self.flow.receiver], mac)
        return not looked_up and all(p.checksums_valid and p.destination_mac == mac for p in came)

    def _ways(self) -> list[tuple[tuple[Nic, ...], bool]]:
        return [(self.flow.nics, False), (self.flow.nics[::-1], True)]

    def _crossings(self, through_opaque: bool = False) -> Iterator[tuple[Hop, _Copies, _Copies]]:
        """Each network in each direction, with the packets at its two ends."""
        for nics, replies in self._ways() if through_opaque or not self.flow.opaque else ():
            ends = list(map(Hop, nics[::2], nics[1::2]))
            ends += [] if replies else [Hop(nics[-2], nic) for nic in self.flow.other_receivers]
            for hop in ends:
                if hop.near in self._seen and hop.far in self._seen:
                    sent = self._one_way(hop.near, replies, outward=True)
                    yield hop, sent, self._one_way(hop.far, replies, outward=False)

    def _one_way(self, nic: Nic, replies: bool, outward: bool) -> _Copies:
        """A NIC that turns traffic back sees each packet twice: coming in, and going out."""
        copies = {i: each for i, each in self._seen[nic].items() if i.is_reply == replies}
        if self.flow.nics.count(nic) < 2:
            return copies
        kept = {i: [p for p in copies[i] if (p.source_mac == nic.mac) == outward] for i in copies}
        return {identity: each for identity, each in kept.items() if each}

    def _difference(self, hop: Hop, sent: Packet, received: Packet) -> str:
        if sent.frame == received.frame:
            return ""
        is_last = self.flow.translated and hop.far is self.flow.receiver
        if is_last and received.source != self.flow.seen_from:
            return f"Its source is {received.source}, and NAT should make it {self.flow.seen_from}."
        by_routers = _CHANGED_BY_ROUTERS + _CHANGED_BY_NAT * self.flow.translated
        for field, name in self.probe.unchanged.items():
            before, after = getattr(sent, field), getattr(received, field)
            if before != after and not (hop.routed and field in by_routers):
                if isinstance(before, bytes):
                    return f"The {name} changed."
                return f"The {name} changed from {before} to {after}."
        if not hop.routed and sent.checksums != received.checksums and not received.checksums_valid:
            return "A checksum changed, and is wrong."
        return ""

    def _origin(self, identity: Identity, packet: Packet, hop: Hop) -> Nic | None:
        """The NIC on another network that sent this copy. Behind a bridge, MACs cannot tell."""
        if packet.source_mac == self._seen[hop.near][identity][0].source_mac:
            return None
        elsewhere = (nic for nic in self.flow.nics if nic not in hop)
        return next((nic for nic in elsewhere if nic.mac == packet.source_mac), None)


def _in_order(copies: _Copies) -> list[Packet]:
    return sorted((p for each in copies.values() for p in each), key=lambda p: p.time)


def _surplus(more: _Copies, fewer: _Copies) -> int:
    return sum(max(0, len(copies) - len(fewer.get(i, ()))) for i, copies in more.items())
