# SPDX-License-Identifier: Apache-2.0
"""Pings between many distinct pairs of addresses, counted where they arrive."""

import secrets
from collections import Counter

import netaddr

from unaddressed_tempest_plugin.guest.vm import Job
from unaddressed_tempest_plugin.traffic import frames, packets, tools
from unaddressed_tempest_plugin.traffic.capture import Capture
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.probe import Captures, Identity, Probe, Seen, Sightings

BURST = 200  # below a virtio NIC's ring of 256, so that no queue overflows


class Pairs(Probe):
    name = "pairs"
    sender_does = ("ping",)
    answered = True

    def __init__(self, near: netaddr.IPNetwork, far: netaddr.IPNetwork, count: int) -> None:
        def spread(network: netaddr.IPNetwork) -> list[str]:
            step = (network.size - 2) // count
            return [str(network[1 + n * step]) for n in range(count)]

        self.packets = count
        self.pairs = list(zip(spread(near), reversed(spread(far)), strict=True))

    def for_silence(self) -> list[Probe]:
        return [self]

    def want(self, flow: Flow) -> str:
        return f"{self.packets} pairs, {self.packets} answered"

    def attempt(self, flow: Flow, captures: Captures) -> Sightings:
        nonce = secrets.token_bytes(16)
        there = _Tally(captures[flow.receiver], nonce, replies=False)
        back = _Tally(captures[flow.sender], nonce, replies=True)
        loop = None if tools.can(flow.sender.guest, "inject") else self._ping_each(flow, nonce)
        sent = len(self.pairs) if loop else 0
        try:
            while True:
                while len(back.read()) == sent < len(self.pairs):  # the last burst was answered
                    self._inject(flow, self.pairs[sent : sent + BURST], nonce)
                    sent = min(sent + BURST, len(self.pairs))
                if loop and loop.code() not in (None, 0, 1):
                    raise loop.broken("failed")
                yield self._seen(sent, there, back)
        finally:
            if loop:
                loop.stop()

    def _seen(self, sent: int, there: "_Tally", back: "_Tally") -> Seen:
        wanted, requests, replies = set(self.pairs), there.read(), back.pairs
        arrived, answered = len(wanted & requests.keys()), len(wanted & replies.keys())
        altered = len(requests) - arrived + len(replies) - answered
        duplicates = requests.total() - len(requests) + replies.total() - len(replies)
        text = f"{arrived} pairs, {answered} answered"
        text += f", {altered} with other addresses" if altered else ""
        text += f", {duplicates} duplicated" if duplicates else ""
        return Seen(
            self.outcome(
                wrong=bool(altered or duplicates),
                whole=arrived == answered == len(wanted),
                any_arrived=bool(requests),
            ),
            text if requests else "silence",
            sent=sent,
            received=arrived,
            replies=answered,
            duplicates=duplicates,
            lost=sent - arrived,
            lost_replies=arrived - answered,
            identify=there.identify,
        )

    def _inject(self, flow: Flow, pairs: list[tuple[str, str]], nonce: bytes) -> None:
        header = packets.ethernet(flow.nics[1].mac, flow.sender.mac, packets.IPV4)
        requests = [header + packets.echo_request(*pair, nonce) for pair in pairs]
        frames.inject(flow.sender, requests, peer=flow.nics[1])

    def _ping_each(self, flow: Flow, nonce: bytes) -> Job:
        """Slower, but CirrOS can do it."""
        guest = flow.sender.guest
        listing = guest.file("".join(f"{near} {far}\n" for near, far in self.pairs).encode())
        ping = f"ping -n -q -c 1 -W 5 -p {nonce.hex()} -I $near $far >/dev/null"
        return guest.spawn(f"sh -ec 'while read near far; do {ping}; done' <{listing}")


class _Tally:
    """How often one end has seen each pair's request, or its reply."""

    def __init__(self, capture: Capture, nonce: bytes, replies: bool) -> None:
        self.capture, self.nonce, self.replies = capture, nonce, replies
        self.pairs: Counter[object] = Counter()
        self._counted = 0

    def identify(self, packet: packets.Packet) -> Identity | None:
        if packet.kind not in ("request", "reply") or self.nonce not in packet.payload:
            return None
        if packet.kind == "reply":
            return Identity((packet.destination, packet.source), is_reply=True)
        return Identity((packet.source, packet.destination))

    def read(self) -> Counter[object]:
        fresh = self.capture.read()[self._counted :]
        self._counted += len(fresh)
        identities = filter(None, map(self.identify, fresh))
        self.pairs.update(pair for pair, is_reply in identities if is_reply == self.replies)
        return self.pairs
