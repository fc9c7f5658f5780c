# SPDX-License-Identifier: Apache-2.0
"""ICMP echo. The captures at both ends judge it, so a slow guest is not mistaken for loss."""

import ipaddress
import secrets
from collections.abc import Iterable

from unaddressed_tempest_plugin.guest.vm import Job
from unaddressed_tempest_plugin.traffic import tools
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.packets import Packet
from unaddressed_tempest_plugin.traffic.probe import Captures, Identity, Probe, Seen, Sightings

TTL = 64
_WINDOW = 50  # well below a virtio NIC's ring of 256


def full_size_of(flow: Flow) -> int:
    """The payload of a ping, or of a UDP datagram, that is exactly as large as the MTU."""
    return flow.mtu - (28 if flow.version == 4 else 48)


class Pinging:
    """One run of ping. With an interval of 0, the replies set the pace."""

    def __init__(self, flow: Flow, count: int, interval: float, size: int, ttl: int = TTL) -> None:
        if ipaddress.ip_address(flow.to).is_multicast:
            flow.sender.port.require_own_network("ping a group of hosts")
        self._nonce = secrets.token_bytes(16)
        self.job: Job = tools.start(
            flow.sender.guest,
            "ping",
            address=flow.to,
            count=count,
            interval=interval,
            window=1 if interval else _WINDOW,
            size=size,
            ttl=ttl,
            nonce=self._nonce.hex(),
        )

    def identify(self, packet: Packet) -> Identity | None:
        """The payload repeats the nonce, so a damaged one is still known by a part of it."""
        if packet.kind in ("request", "reply") and (
            self._nonce[:8] in packet.payload or self._nonce[8:] in packet.payload
        ):
            return Identity(packet.number, packet.kind == "reply")
        return None

    def among(self, packets: Iterable[Packet], kind: str) -> list[Packet]:
        if self.job.code() not in (None, 0, 1):
            raise self.job.broken("failed")
        return [p for p in packets if p.kind == kind and self.identify(p)]


class Ping(Probe):
    """count pings, each of which must arrive and be answered.

    name: the probe's, in a message.
    full_size: as large as the MTU.
    measures_loss: send them once, and allow [unaddressed] max_packet_loss.
    """

    sender_does = ("ping",)
    answered = True

    def __init__(
        self, name: str, count: int, full_size: bool = False, measures_loss: bool = False
    ) -> None:
        self.name, self.packets, self.full_size = name, count, full_size
        self.measures_loss = measures_loss

    def want(self, flow: Flow) -> str:
        if flow.opaque or flow.translated:
            source = f" from {flow.seen_from}" * flow.translated
            return f"{self.packets}{source}, and {self.packets} replies"
        return self._text(flow, self.packets, [flow.seen_from], [TTL - flow.routers], self.packets)

    def attempt(self, flow: Flow, captures: Captures) -> Sightings:
        # A long run is paced by its replies, so that no queue overflows in a slow guest.
        interval = 0 if self.measures_loss else 0.002
        ping = Pinging(flow, self.packets, interval, full_size_of(flow) if self.full_size else 56)
        with ping.job:
            while True:
                yield self._observe(flow, ping, captures)

    def _observe(self, flow: Flow, ping: Pinging, captures: Captures) -> Seen:
        requests = ping.among(flow.own(flow.receiver, captures[flow.receiver].read()), "request")
        at_sender = flow.own(flow.sender, captures[flow.sender].read())
        replies = ping.among(at_sender, "reply") if requests else []
        # Each version of ping fills its packets in its own way, so compare with what it sent.
        sent = {p.number: p.payload for p in ping.among(at_sender, "request")}
        arrived, answered = (len({p.number for p in each}) for each in (requests, replies))
        sources, ttls = sorted({p.source for p in requests}), sorted({p.ttl for p in requests})
        flaws = {
            "duplicated": len(requests) - arrived + len(replies) - answered,
            "altered": sum(p.payload != sent.get(p.number, p.payload) for p in requests + replies),
            "replies from another address": sum(p.source != flow.to for p in replies),
        }
        text = self._text(flow, arrived, sources, ttls, answered) if requests else "silence"
        text += "".join(f", {count} {flaw}" for flaw, count in flaws.items() if count)
        ttl_right = flow.translated or ttls == [TTL - flow.routers]
        headers_right = flow.opaque or (sources == [flow.seen_from] and ttl_right)
        return Seen(
            self.outcome(
                wrong=bool(requests) and (any(flaws.values()) or not headers_right),
                whole=len(sent) == arrived == answered == self.packets,
                any_arrived=bool(requests),
            ),
            text,
            sent=len(sent),
            received=arrived,
            replies=answered,
            duplicates=flaws["duplicated"],
            altered=flaws["altered"],
            lost=self.packets - arrived,
            lost_replies=arrived - answered,
            sources=tuple(sources),
            ttls=tuple(ttls),
            identify=ping.identify,
        )

    def _text(
        self, flow: Flow, count: int, sources: list[str], ttls: list[int], replies: int
    ) -> str:
        size = f" of {flow.mtu} B" if self.full_size else ""
        ttl = " and ".join(map(str, ttls))
        return f"{count}{size} from {' and '.join(sources)}, ttl {ttl}, {replies} replies"
