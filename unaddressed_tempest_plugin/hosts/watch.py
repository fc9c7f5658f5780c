# SPDX-License-Identifier: Apache-2.0
"""Captures on one host: on the devices of the test's ports, and on those that lead to others."""

import re
import shlex
from collections.abc import Collection, Sequence
from typing import NamedTuple

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.hosts import describe
from unaddressed_tempest_plugin.hosts.cause import BoundPort
from unaddressed_tempest_plugin.hosts.kernel import Kernel
from unaddressed_tempest_plugin.hosts.shell import Host
from unaddressed_tempest_plugin.hosts.switch import Switch
from unaddressed_tempest_plugin.traffic import capture, packets
from unaddressed_tempest_plugin.traffic.packets import Packet

VXLAN, GENEVE = (4789, 8472), 6081  # UDP ports
MAX_UPLINKS = 10
# The devices of other ports, and the bridges that a packet crosses unseen.
_NO_UPLINK = re.compile(r"tap|qv[bo]|qbr|brq|tbr-|(qr|qg|sg|fg|ha)-|br-(int|tun)|ovs-|veth|virbr")


class Point(NamedTuple):
    """direction: "in" to the host or "out" of it, as tcpdump has it. On a veth, both."""

    host: str
    device: str
    direction: str = "inout"


class Sighting(NamedTuple):
    """packet: as the guest sent it, with any VLAN tag. outer: the tunnel's packet around it."""

    packet: Packet
    size: int
    outer: Packet | None = None


class Watch:
    """ports: those on this host. between_hosts: whether the other port is on another."""

    def __init__(self, host: Host, ports: Sequence[BoundPort], between_hosts: bool) -> None:
        host.log_in()
        self.host, self.kernel = host, Kernel(host)
        self.switch = Switch(host, any(p.body.get("binding:vif_type") == "ovs" for p in ports))
        links = self.kernel.links
        self._points = [
            point for port in ports for way in ("in", "out") for point in self.points(port, way)
        ]
        bridges = {links.get(port.device(), {}).get("master") for port in ports}
        uplinks = [
            name
            for name, link in links.items()
            if link.get("link_type") == "ether" and not _NO_UPLINK.match(name)
            if not link.get("master", "").startswith("brq") or link["master"] in bridges
        ]
        uplinks = sorted(uplinks, key=self.kernel.is_down) if between_hosts else []
        self.uplinks, self._unwatched = uplinks[:MAX_UPLINKS], uplinks[MAX_UPLINKS:]
        # A forwarder on another host sends a packet back by the uplink by which it left.
        self._points += [Point(host.name, d, way) for d in self.uplinks for way in ("in", "out")]
        self.seen: dict[Point, list[Sighting]] = {}  # of the points that were captured

    @property
    def is_whole(self) -> bool:
        """Whether all was captured, on each device that the packet could have passed."""
        missed = [p.device for p in self._points if p not in self.seen] + self._unwatched
        return all(map(self.kernel.is_down, missed))

    def points(self, port: BoundPort, direction: str) -> list[Point]:
        """The port's own, in the order in which a packet passes them."""
        veths = [port.device(each) for each in ("qvb", "qvo")]
        own = [Point(self.host.name, port.device(), direction)]
        own += [Point(self.host.name, name) for name in veths if name in self.kernel.links]
        return own if direction == "in" else own[::-1]

    def start(self, macs: Collection[str], mtu: int) -> None:
        """macs: of the test's guests. On an uplink, only their packets are captured."""
        self._macs = macs
        self._files = {p: f'"$folder/{n}"' for n, p in enumerate(set(self._points))}
        self.switch.note_counters()
        if not self.host.ask("tcpdump", "--version", show=False):
            self._files = {}
        script, room = "", f"-s {mtu + 200} -B 16384 -c 20000"  # for a tunnel's headers too
        for point, file in self._files.items():
            only = [_filter(macs)] * (point.device in self.uplinks)
            words = shlex.join(["-Q", point.direction, "-i", point.device, *only])
            tcpdump = f"timeout 30 tcpdump -p -n -U --immediate-mode {room} -w - {words}"
            script += f'{tcpdump} >{file}.pcap 2>{file}.log &\necho $! >>"$folder/pids"\n'
        self.host.run(script)
        for _ in waiting.ticks(5, 0.05):  # each says "listening", or why not
            if not self.host.run('find "$folder" -name "*.log" -size 0'):
                break
        self.kernel.note_counters()

    def stop(self) -> None:
        self.switch.compare_counters()  # first: it waits for the packets that are on their way
        self.kernel.compare_counters()
        self.host.run('kill $(cat "$folder/pids"); : >"$folder/pids"')
        for _ in waiting.ticks(2, 0.05) if self._files else ():
            if not self.host.run('grep -l listening "$folder"/*.log | xargs -r grep -L dropped'):
                break
        for point, file in self._files.items():
            if self.host.run(f"grep '^0 packets dropped by kernel' {file}.log"):
                records = capture.records(self.host.run(f"cat {file}.pcap"))
                self.seen[point] = [self._unwrap(packet, size) for packet, size, _ in records]

    def _unwrap(self, packet: Packet, size: int) -> Sighting:
        outer, inside = describe.untagged(packet), b""
        if outer.kind == "udp" and len(outer.payload) > 8:
            options = (outer.payload[0] & 63) * 4 if outer.number == GENEVE else 0
            inside = outer.payload[8 + options :] if outer.number in (*VXLAN, GENEVE) else b""
        if not inside or {packet.source_mac, packet.destination_mac} & set(self._macs):
            return Sighting(packet, size)  # the guests send tunnels of their own too
        inner = packets.parse(packet.time, inside)
        return Sighting(inner, size - len(packet.frame) + len(inside), outer)


def _filter(macs: Collection[str]) -> str:
    """For frames from or to these MACs, bare or in a tunnel."""
    choices = [f"ether host {mac}" for mac in macs]
    for version, udp, start in ("ip", "udp", 0), ("ip6", "ip6", 40):
        for ports, options in (VXLAN, ""), ([GENEVE], f"({udp}[{start + 8}]&63)*4+"):
            inner = [
                f"({udp}[{options}{at}:2]=0x{mac[:4]} and {udp}[{options}{at + 2}:4]=0x{mac[4:]})"
                for mac in (each.replace(":", "") for each in macs)
                for at in (start + 16, start + 22)
            ]
            to = " or ".join(f"udp dst port {port}" for port in ports)
            choices.append(f"({version} and ({to}) and ({' or '.join(inner)}))")
    return " or ".join(choices)
