# SPDX-License-Identifier: Apache-2.0
"""Follows one lost packet from device to device, and asks what lies just past the last."""

import dataclasses
from collections.abc import Mapping

from unaddressed_tempest_plugin.hosts import flows
from unaddressed_tempest_plugin.hosts.cause import Cause
from unaddressed_tempest_plugin.hosts.describe import untagged
from unaddressed_tempest_plugin.hosts.kernel import Gap
from unaddressed_tempest_plugin.hosts.lost import Lost
from unaddressed_tempest_plugin.hosts.switch import Step, Trace
from unaddressed_tempest_plugin.hosts.watch import GENEVE, VXLAN, Point, Watch
from unaddressed_tempest_plugin.traffic.packets import UDP, Packet

TUNNEL_HEADERS = 50  # bytes, at least
_VIRTUAL = "bond", "bridge", "geneve", "openvswitch", "tun", "vlan", "vxlan"  # kinds of device


class Path:
    """What was seen outranks what was simulated: a trace counts only if the counters agree.

    mtu: the network's.
    routed: whether a router is between the two ports. Its own devices are not watched.
    """

    def __init__(self, lost: Lost, watches: Mapping[str, Watch], mtu: int, routed: bool) -> None:
        self._lost, self._routed = lost, routed
        near, far = watches[lost.sender.host], watches[lost.receiver.host]
        self._far = far
        seen = near.seen | far.seen
        ends, tunnelled_to = far.kernel.addresses, set[str]()
        for point in (each for each in near.seen if each.device in near.uplinks):
            if point.direction == "out":
                tunnelled_to |= {s.outer.destination for s in lost.among(seen[point]) if s.outer}
            # A flood's copies for other hosts do not count.
            seen[point] = [s for s in seen[point] if not s.outer or s.outer.destination in ends]
        self._astray = sorted(tunnelled_to) if ends and not tunnelled_to & ends else []
        self._saw = {point: found for point in seen if (found := lost.among(seen[point]))}
        points = near.points(lost.sender, "in")
        for watch, way in (near, "out"), (far, "in"):  # the uplinks that saw it, in that order
            uplinks = (Point(watch.host.name, device, way) for device in watch.uplinks)
            saw = [point for point in uplinks if point in self._saw]
            points += sorted(saw, key=lambda point: self._saw[point][0].packet.time)
        points += far.points(lost.receiver, "out")
        # With a capture missing, it may have gone further than it was seen.
        self._is_whole = near.is_whole and far.is_whole
        at = max((n for n, point in enumerate(points[:-1]) if point in self._saw), default=0)
        self.last, self._next = points[at], points[at + 1]
        self.watch = watches[self.last.host]
        passed = [point.device for point in points[: at + 1] if point.host == self.last.host]
        self._unseen = [device for device in self.watch.uplinks if device not in passed]
        self._sighting = self._saw.get(self.last, [lost.sighting])[0]
        outers = (
            self._saw[p][0].outer
            for p in points[at::-1]
            if p in self._saw and p.host == self.last.host
        )
        self._outer = next(filter(None, outers), None)  # the tunnel's packet in which it came
        self._size = min(self._sighting.size - 14, mtu)  # an offloaded segment is cut to fit
        self.remark = ""  # what else was found, if no cause was
        self._traced = ""

    def cause(self) -> Cause | None:
        switch, last = self.watch.switch, self.last
        if self.watch.kernel.is_down(last.device):
            return self._in_kernel(self._gap([last.device], []))
        if self._astray and self.watch is not self._far:
            where = ", ".join(self._astray)
            self.remark = (
                f"It was tunnelled to {where}, and to no address of {self._far.host.name}."
            )
            return None
        if last.device in self.watch.uplinks and self._next.host != last.host:
            return self._on_the_way_out()
        in_switch = self.watch.kernel.links.get(last.device, {}).get("master") == "ovs-system"
        outer = self._outer if in_switch and last.device in self.watch.uplinks else None
        interface, fields = switch.entrance(last.device, self._sighting.outer or outer)
        if interface and not (last.device.startswith("qvo") and self._next.device[:3] == "qvb"):
            return self._in_switch(interface, fields)
        return self._in_linux_bridge()

    def add_traces(self) -> None:
        """To the transcript, what only a reader needs."""
        lost = self._lost
        if self._traced and (ovn := flows.Ovn(self.watch.host)).remote:
            ovn.show(lost.sighting.packet, lost.sender, lost.receiver, self._traced)

    def _gap(self, entered: list[str], leaves: list[str], tunnelled: bool = False) -> Gap:
        lost, uplinks = self._lost, self.watch.uplinks
        mtus = {d: self._size + TUNNEL_HEADERS * (tunnelled and d in uplinks) for d in leaves}
        packet = untagged(self._sighting.packet)
        if tunnelled and not set(leaves) - set(uplinks):
            packet = self._outer or self._tunnels_packet()
        facts = entered, leaves, packet, lost.total, mtus
        return Gap(lost.sender, lost.receiver, *facts, "", tunnelled, self._is_whole)

    def _tunnels_packet(self) -> Packet:
        """What is known of one that was never seen."""
        is_vxlan = self.watch.kernel.kind(self.last.device) == "vxlan"
        is_geneve = not is_vxlan and bool(flows.Ovn(self.watch.host).remote)
        return Packet(0, bytes(14), "udp", number=GENEVE if is_geneve else VXLAN[0], protocol=UDP)

    def _in_kernel(self, gap: Gap) -> Cause | None:
        kernel = self.watch.kernel
        if found := kernel.broken_device(gap) or kernel.counted_rule(gap):
            return found
        if self._routed:  # the router may have dropped it, and nothing below rules that out
            return None
        if gap.bridge and (found := kernel.wrong_bridge_port(gap, self._destination)):
            return found
        suspects = kernel.suspects(gap) if self._is_whole else []
        if len(suspects) > 1:
            devices = ", ".join(sorted({each.device for each in suspects}))
            self.remark = f"Several chains with no counter could drop it, at {devices}."
        return suspects[0] if len(suspects) == 1 else None

    @property
    def _destination(self) -> str:
        return self._sighting.packet.destination_mac

    def _in_linux_bridge(self) -> Cause | None:
        """Or on a veth."""
        links, device = self.watch.kernel.links, self.last.device
        leaves = [self._next.device] if self._next.host == self.last.host else []
        if device[:2] == "qv" == self._next.device[:2] and device[3:] == self._next.device[3:]:
            gap = self._gap(leaves, [device])  # it has left one end, and not come in at the other
            return self._in_kernel(dataclasses.replace(gap, needs_mtu={leaves[0]: self._size}))
        ends = [links.get(each, {}).get("master", "") for each in (device, *leaves)]
        bridge = next((each for each in ends if self.watch.kernel.kind(each) == "bridge"), "")
        members = [each for each in self._unseen if bridge and links[each].get("master") == bridge]
        gap = self._gap([device], leaves or members)
        if self._sighting.outer:  # it has not left its tunnel
            gap = self._gap([device], members)
            return self._in_kernel(dataclasses.replace(gap, in_tunnel=True))
        for each, master in zip((device, *leaves), ends, strict=True):
            if each in links and not master and gap.port_of(each) and not self.watch.host.problem:
                return Cause(each, f"at {each}, which is in no bridge.", port=gap.port_of(each))
        return self._in_kernel(dataclasses.replace(gap, bridge=bridge))

    def _on_the_way_out(self) -> Cause | None:
        """It was on a device of its sender's host that leads to another."""
        kernel = self.watch.kernel
        if kernel.kind(self.last.device) not in _VIRTUAL:
            if self._is_whole:
                self.remark = f"It left that host, and no device of {self._far.host.name} saw it."
            return None
        bound = kernel.links[self.last.device]["linkinfo"].get("info_data", {}).get("link")
        remotes = self.watch.switch.far_ends & self._far.kernel.addresses
        for device in bound, *map(kernel.device_towards, remotes):
            if device in self._unseen:
                return self._in_kernel(self._gap([], [device], tunnelled=True))
        return kernel.counted_rule(self._gap([], self._unseen, tunnelled=True))

    def _in_switch(self, interface: str, fields: str) -> Cause | None:
        packet = self._sighting.packet
        traces = self.watch.switch.traces(interface, fields, packet)
        if not traces:
            return None
        sending = [each for each in traces if self._right_exits(each)][:1]
        dropping = [each for each in traces if not self._right_exits(each)][:1]
        self.watch.host.transcript += [each.text for each in (*dropping, *sending)]
        self._traced = [*dropping, *sending][0].state
        found = self._past_the_switch(sending[0]) if sending else None
        if found or not dropping:
            return found
        if sending and not flows.Ovn(self.watch.host).remote:  # the agent's flows are shared
            self.remark = "The switch's traces differ, by conntrack's state."
            return None
        return self._in_flows(dropping[0])

    def _past_the_switch(self, trace: Trace) -> Cause | None:
        exits = self._right_exits(trace)
        if self._routed and self._next.host != self.last.host:
            self.remark = "The switch's trace routes it out of that host."
            return None  # with other MACs, and so unseen
        self._lost.is_answered = exits == [self.last.device]
        self.remark = f"The switch's trace sends it on to {', '.join(exits)}."
        before = self._gap([self.last.device], [], bool(self._outer))
        if trace.steps[-1] not in trace.counted and (found := self._in_kernel(before)):
            return found  # it never got into the switch
        return self._in_kernel(self._gap([], exits, tunnelled="output to " in trace.text))

    def _in_flows(self, trace: Trace) -> Cause | None:
        steps = self._up_to_the_drop(trace)
        if not trace.counted.issuperset(steps[-2:]) or not any(s.priority for s in trace.counted):
            self.remark = "The switch's trace drops it, but the counters of its flows do not agree."
            gap = self._gap([self.last.device], [], bool(self._outer))
            return self._not_bound() or self._in_kernel(gap)
        return self._not_bound() or self._flow(trace, steps)

    def _right_exits(self, trace: Trace) -> list[str]:
        """Those that lead to the receiver, or to the sender, if the switch answers a lookup."""
        switch, lost = self.watch.switch, self._lost
        if self._next.host == self.last.host:
            wanted = {self._next.device}
        else:
            wanted = set(self.watch.uplinks)
            wanted |= {each for each in trace.exits if switch.is_tunnel(each)}
        if lost.is_lookup and not trace.exits & wanted:
            wanted = {self.last.device}
        return sorted(trace.exits & wanted)

    def _is_flood(self, trace: Trace) -> bool:
        is_group = int(self._destination[:2], 16) & 1 and trace.steps[-1].priority
        return bool(is_group or len(trace.exits) > 1)

    def _up_to_the_drop(self, trace: Trace) -> list[Step]:
        """A flood has a branch for each port, and that back to the sender is always dropped."""
        drops = [
            n
            for n, step in enumerate(trace.steps)
            if step.priority and step.actions == "drop" and "reg10=0/0x1" not in step.match
        ]
        return trace.steps[: drops[-1] + 1] if self._is_flood(trace) and drops else trace.steps

    def _not_bound(self) -> Cause | None:
        """A port whose interface is not in the switch as Neutron put it there."""
        for port in self._lost.sender, self._lost.receiver:
            if port.host != self.last.host:
                continue
            device = self.watch.points(port, "in")[-1].device
            if device not in self.watch.switch.bridge_of:
                return Cause(device, f"at {device}, which is not in the switch.", port=port)
            words = "--if-exists", "get", "interface", device, "external_ids:iface-id"
            said = self.watch.host.ask("ovs-vsctl", *words)
            if said and port.plugged not in said:
                has = f"has the iface-id {said.strip()}" if said.strip() else "has no iface-id"
                return Cause(device, f"at {device}, which {has}, and so is not bound.", port=port)
        return None

    def _flow(self, trace: Trace, steps: list[Step]) -> Cause | None:
        step, ends = steps[-1], (self._lost.sender, self._lost.receiver)
        if self._routed and (trace.exits or "userspace(" in trace.text):
            self.remark = "The switch's trace gives it to the router."
            return None
        ovn = flows.Ovn(self.watch.host)
        found = ovn.cause(steps, *ends) if ovn.remote else flows.of_agent(steps, *ends)
        if found and found.rule.startswith("lr_in_arp_request"):
            self.remark = "The router has no MAC for its next hop."
            return None
        if found:
            return found
        if self._is_flood(trace) and step.actions != "drop":
            others = ", ".join(sorted(trace.exits)) or "no port"
            words = f"in {step.bridge}, whose flood leaves that port out: it goes to {others}."
            return Cause(step.bridge, words, port=ends[1])
        if down := next((port for port in ends if not port.body.get("admin_state_up", True)), None):
            return Cause(step.bridge, "as that port is administratively down.", str(step), down)
        words = f"by the flow `{step}` of {step.bridge}"
        if not step.priority:
            words = f"in table {step.table} of {step.bridge}, which has no flow for it"
        elif trace.exits and step.actions != "drop":
            words += f", which sends it only to {', '.join(sorted(trace.exits))}"
        from_sender = self.last.host == ends[0].host and "in_port=" in step.line
        return Cause(step.bridge, f"{words}.", str(step), ends[0] if from_sender else None)
