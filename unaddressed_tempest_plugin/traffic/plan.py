"""Which probes a check sends along which NICs."""

from collections.abc import Iterator, Sequence

from unaddressed_tempest_plugin.record import Check
from unaddressed_tempest_plugin.traffic import datagrams, frames, packets, tools
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.ping import Ping, Pinging, full_size_of
from unaddressed_tempest_plugin.traffic.probe import Attempt, Captures, Identity, Probe, Seen


def plan(
    flows: Sequence[Flow], probes: Sequence[Probe], check: Check
) -> Iterator[tuple[Flow, Flow, Probe]]:
    """Each flow, the part of it to probe, and a probe that it has tools for. The first must run."""
    for n, flow in enumerate(flows):
        for given in probes:
            if given.measures_loss and given.answered and flow.and_back()[1] in flows[:n]:
                continue  # the replies have measured this direction
            for part, probe in (flow, given), *_larger_hops(flow, given):
                able = all(tools.can(part.sender.guest, each) for each in probe.sender_does)
                able &= all(tools.can(part.receiver.guest, each) for each in probe.receiver_does)
                if able or probe is probes[0]:
                    yield flow, part, probe
                elif probe.name not in check.omitted:
                    check.omitted.append(probe.name)


def _larger_hops(flow: Flow, probe: Probe) -> Iterator[tuple[Flow, Probe]]:
    """A full-size probe has the smallest MTU on the way. A hop with a larger one gets its own."""
    for hop in flow.hops if probe.full_size and not flow.opaque else ():
        if Flow(hop).mtu > flow.mtu:
            if not isinstance(probe, Ping):
                yield Flow(hop), probe
            elif hop.near is flow.sender:
                yield Flow(hop, flow.to), _OneWay("ping")
            else:
                yield Flow(hop, flow.receiver.ip, flow.seen_from), _OneWay("inject")


class _OneWay(Probe):
    """An endpoint sends pings whose TTL ends at the middle VM. That has no address, and sends raw.

    Both use the addresses of the whole flow, which the firewalls on the way admit.
    """

    name, packets, receiver_does = "hop mtu", 5, ("capture",)

    def __init__(self, action: str) -> None:
        self.sender_does = (action,)

    def want(self, flow: Flow) -> str:
        return f"{self.packets} of {flow.mtu} B on {flow.hops[0].name}"

    def attempt(self, flow: Flow, captures: Captures) -> Attempt:
        hop, size = flow.hops[0], full_size_of(flow)
        if self.sender_does == ("ping",):
            identify = Pinging(flow, self.packets, 0.002, size, ttl=1 + hop.routed).identify
        else:
            stamps, ends = frames.Stamps(), (flow.seen_from, flow.to)
            mac = (hop.routed and hop.near.neighbour(flow.to)) or hop.far.mac
            bodies = (datagrams.udp(9)(*ends, stamps.payload(n, size)) for n in range(self.packets))
            built = [datagrams.ip_frame(hop.near, mac, ends, packets.UDP, b, 64) for b in bodies]
            frames.inject(hop.near, built, peer=hop.far)

            def identify(packet: packets.Packet) -> Identity | None:
                return stamps.identify(packet) if packet.kind == "udp" else None  # ICMP quotes it

        while True:
            whole = (p for p in captures[hop.far].read() if len(p.frame) >= 14 + flow.mtu)
            count = len(set(filter(None, map(identify, whole))))
            yield Seen(
                self.outcome(wrong=False, whole=count == self.packets, any_arrived=count > 0),
                f"{count} of {flow.mtu} B on {hop.name}" if count else "silence",
                received=count,
                lost=self.packets - count,
                identify=identify,
            )
