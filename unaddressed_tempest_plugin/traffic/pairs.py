"""Pings between many distinct pairs of addresses, counted where they arrive."""

import secrets

import netaddr

from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.guest.vm import Job
from unaddressed_tempest_plugin.traffic import frames, packets, tools
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.probe import (
    SILENCE,
    Attempt,
    Captures,
    Outcome,
    Probe,
    Seen,
)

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

    def want(self, flow: Flow) -> str:
        return f"{self.packets} pairs, {self.packets} answered"

    def attempt(self, flow: Flow, captures: Captures) -> Attempt:
        nonce, wanted = secrets.token_bytes(16), set(self.pairs)
        there: set[tuple[str, str]] = set()
        back: set[tuple[str, str]] = set()
        loop = None if tools.can(flow.sender.guest, "inject") else self._ping_each(flow, nonce)
        sent = len(self.pairs) if loop else 0
        read = dict.fromkeys((flow.sender, flow.receiver), 0)

        def news(nic: Nic) -> list[packets.Packet]:
            fresh = captures[nic].read()[read[nic] :]
            read[nic] += len(fresh)
            return fresh

        try:
            while True:
                known = len(there) + len(back)
                if len(back) == sent < len(self.pairs):
                    self._inject(flow, self.pairs[sent : sent + BURST], nonce)
                    sent = min(sent + BURST, len(self.pairs))
                if loop and loop.code() not in (None, 0, 1):
                    raise loop.broken("failed")
                for p in news(flow.sender):
                    if p.kind == "reply" and p.payload.endswith(nonce):
                        back.add((p.destination, p.source))
                if len(back) == sent < len(self.pairs):
                    continue  # the receiver's capture can wait
                for p in news(flow.receiver):
                    if p.kind == "request" and p.payload.endswith(nonce):
                        there.add((p.source, p.destination))
                text = f"{len(there & wanted)} pairs, {len(back & wanted)} answered"
                if there == back == wanted:
                    yield Seen(Outcome.DELIVERED, text)
                elif loop or len(there) + len(back) == known:  # while bursts flow, do not pause
                    yield (
                        Seen(Outcome.WRONG if back else Outcome.PARTIAL, text) if there else SILENCE
                    )
        finally:
            if loop:
                loop.stop()

    def _inject(self, flow: Flow, pairs: list[tuple[str, str]], nonce: bytes) -> None:
        header = packets.ethernet(flow.nics[1].mac, flow.sender.mac, packets.IPV4)
        frames.inject(flow.sender, [header + packets.echo_request(*pair, nonce) for pair in pairs])

    def _ping_each(self, flow: Flow, nonce: bytes) -> Job:
        """Slower, but CirrOS can do it."""
        guest = flow.sender.guest
        listing = guest.file("".join(f"{near} {far}\n" for near, far in self.pairs).encode())
        ping = f"ping -n -q -c 1 -W 5 -s 32 -p {nonce.hex()} -I $near $far >/dev/null"
        return guest.spawn(f"sh -ec 'while read near far; do {ping}; done' <{listing}")
