# SPDX-License-Identifier: Apache-2.0
"""A frame in the words of ofproto/trace and ovn-trace, and the commands that trace it."""

import shlex
import socket
from collections.abc import Collection, Iterator

from unaddressed_tempest_plugin import defects
from unaddressed_tempest_plugin.hosts.cause import BoundPort
from unaddressed_tempest_plugin.traffic import packets
from unaddressed_tempest_plugin.traffic.packets import Packet


def untagged(packet: Packet) -> Packet:
    if packet.vlan is None:
        return packet
    return packets.parse(packet.time, packet.frame[:12] + packet.frame[16:])


def openflow(packet: Packet) -> str:
    """A trace of the frame itself would teach the switch its MAC, and change its counters."""
    tag = [] if packet.vlan is None else [f"dl_vlan={packet.vlan}"]
    fields = [f"{name}={value}" for name, _, value in _fields(untagged(packet))]
    return ",".join(tag + fields)


def ovn_trace(packet: Packet, sender: BoundPort) -> list[str]:
    """The arguments of ovn-trace."""
    fields = [f"{name}=={value}" for _, name, value in _fields(untagged(packet)) if name]
    flow = " && ".join([f'inport=="{sender.body["id"]}"', *fields])
    return [f"neutron-{sender.body['network_id']}", flow]


def commands(
    packet: Packet | None, sender: BoundPort, receiver: BoundPort, backends: Collection[str]
) -> list[str]:
    """For an admin to paste, while the VMs are kept."""
    ports, lines = (sender, receiver), []
    if not (sender.host and receiver.host):
        show = "openstack port show -f value -c binding_host_id $p"
        lines.append(f"for p in {sender.plugged} {receiver.plugged}; do {show}; done")
    look = "ip link show $d; tc -s qdisc show dev $d; nft list ruleset | grep -A5 $d"
    lines += [f"d={port.device()}; {look}{_on_host_of(port)}" for port in ports]
    if packet and set(backends) - {defects.LINUX_BRIDGE}:
        find = "ovs-vsctl --bare --columns=name find interface external_ids:iface-id"
        trace = (
            f"ovs-appctl ofproto/trace $(ovs-vsctl iface-to-br $d) in_port=$d,{openflow(packet)}"
        )
        lines.append(f"d=$({find}={sender.plugged}); {trace}{_on_host_of(sender)}")
    if packet and defects.OVN in backends:
        lines.append(shlex.join(["ovn-trace", *ovn_trace(packet, sender)]) + "  # on a controller")
    if {defects.HYBRID, defects.LINUX_BRIDGE} & set(backends):
        names = " ".join(f"-e {port.plugged[:10]}" for port in ports)
        lines.append(f"(iptables-save -c; ebtables-save -c) | grep {names}")
    return lines


def _on_host_of(port: BoundPort) -> str:
    return f"  # on the host of {port.guest}"


def _fields(packet: Packet) -> Iterator[tuple[str, str, object]]:
    """Each with its name in Open vSwitch and in OVN, in the order of their prerequisites."""
    frame, body, is_ipv4 = packet.frame, packet.body, packet.ethertype == packets.IPV4
    yield "dl_src", "eth.src", packet.source_mac
    yield "dl_dst", "eth.dst", packet.destination_mac
    yield "dl_type", "eth.type", hex(max(packet.ethertype, 0x5FF))  # 0x5ff: it has a length instead
    if packet.ethertype == packets.ARP and len(frame) >= 42:
        yield "arp_op", "arp.op", frame[21]
        for who, at in ("s", 22), ("t", 32):
            yield f"arp_{who}ha", f"arp.{who}ha", frame[at : at + 6].hex(":")
            yield f"arp_{who}pa", f"arp.{who}pa", socket.inet_ntoa(frame[at + 6 : at + 10])
    if not packet.source:
        return
    ovs, ovn = ("nw", "ip4") if is_ipv4 else ("ipv6", "ip6")
    yield f"{ovs}_src", f"{ovn}.src", packet.source
    yield f"{ovs}_dst", f"{ovn}.dst", packet.destination
    yield "nw_proto", "ip.proto", packet.protocol
    yield "nw_ttl", "ip.ttl", packet.ttl
    if packet.dscp:
        yield "ip_dscp", "ip.dscp", packet.dscp
    if packet.offset or (frame[20] & 0x20 if is_ipv4 else frame[20] == packets.FRAGMENT):
        yield "nw_frag", "", "later" if packet.offset else "first"
    if packet.offset or len(body) < 4:
        return
    if name := {packets.TCP: "tcp", packets.UDP: "udp"}.get(packet.protocol):
        yield f"{name}_src", f"{name}.src", int.from_bytes(body[:2], "big")
        yield f"{name}_dst", f"{name}.dst", int.from_bytes(body[2:4], "big")
    if packet.kind == "tcp":
        yield "tcp_flags", "tcp.flags", body[13]
    if packet.protocol == (packets.ICMP if is_ipv4 else packets.ICMP6):
        ovs, ovn = ("icmp", "icmp4") if is_ipv4 else ("icmpv6", "icmp6")
        yield f"{ovs}_type", f"{ovn}.type", body[0]
        yield f"{ovs}_code", f"{ovn}.code", body[1]
        if len(target := packet.asks_for or packet.answers_for) == 16:
            yield "nd_target", "nd.target", socket.inet_ntop(socket.AF_INET6, target)
