# SPDX-License-Identifier: Apache-2.0
"""Which probes a check sends along which NICs."""

from collections.abc import Iterator, Sequence

from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.record import Check, Record
from unaddressed_tempest_plugin.traffic import datagrams, frames, packets, tools
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.ping import Ping, Pinging, full_size_of
from unaddressed_tempest_plugin.traffic.probe import Captures, Identity, Probe, Seen, Sightings


def plan(
    flows: Sequence[Flow], probes: Sequence[Probe], check: Check, record: Record
) -> Iterator[tuple[Flow, Flow, Probe]]:
    """Each flow, the part of it to probe, and a probe that it has tools for. The first must run."""
    for n, flow in enumerate(flows):
        for given in probes:
            if given.measures_loss and given.answered and flow.and_back()[1] in flows[:n]:
                continue  # the replies have measured this direction
            for part, probe in (flow, given), *_larger_hops(flow, given):
                if usable := _usable([part], probe, must_run=probe is probes[0]):
                    yield flow, part, usable
                else:
                    _omit(probe, check, record)


def plan_silence(
    flows: Sequence[Flow], given: Probe, check: Check, record: Record
) -> Iterator[Probe]:
    """What to send along all of the flows at once, where nothing may arrive."""
    for n, probe in enumerate(given.for_silence()):
        if usable := _usable(flows, probe, must_run=n == 0):
            yield usable
        else:
            _omit(probe, check, record)


def _usable(flows: Sequence[Flow], probe: Probe, must_run: bool) -> Probe | None:
    """The probe or its fallback, if the guests have the tools. One that must run names the lack."""
    for each in filter(None, (probe, probe.fallback)):
        ends = [(f.sender, each.sender_does) for f in flows]
        ends += [(f.receiver, each.receiver_does) for f in flows]
        if all(tools.can(nic.guest, action) for nic, actions in ends for action in actions):
            return each
    return probe if must_run else None


def _omit(probe: Probe, check: Check, record: Record) -> None:
    """The test's claims about traffic are not proved without it, unless it is optional."""
    check.omitted = list(dict.fromkeys([*check.omitted, probe.name]))
    for claim in record.claims:
        if claim in claims.ABOUT_TRAFFIC or claim not in claims.CLAIMS:
            notes = [
                *record.left_out.get(claim, ()),
                f"{probe.name}, for which a guest has no tool",
            ]
            record.left_out[claim] = list(dict.fromkeys(notes))
            if claim in record.proves and not probe.optional:
                record.proves.remove(claim)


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

    def attempt(self, flow: Flow, captures: Captures) -> Sightings:
        hop, size = flow.hops[0], full_size_of(flow)
        if self.sender_does == ("ping",):
            identify = Pinging(flow, self.packets, 0.002, size, ttl=1 + hop.routed).identify
        else:
            stamps, ends = frames.Stamps(), (flow.seen_from, flow.to)
            mac = (hop.routed and hop.near.neighbour(flow.to)) or hop.far.mac
            bodies = (datagrams.udp(9)(*ends, stamps.payload(n, size)) for n in range(self.packets))
            built = [packets.ip_frame(mac, hop.near.mac, ends, packets.UDP, b, 64) for b in bodies]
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
