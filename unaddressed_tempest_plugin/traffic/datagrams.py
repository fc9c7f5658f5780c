# SPDX-License-Identifier: Apache-2.0
"""IP packets of the kinds that appliances send, built here so that guests need no tool for them.

Each is well formed, since a switch's connection tracking drops what is not.
"""

import struct
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass

from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.traffic import frames, packets
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.frames import RawProbe, Stamps
from unaddressed_tempest_plugin.traffic.packets import Packet
from unaddressed_tempest_plugin.traffic.probe import UNCHANGED, Captures, Identity, Probe, Sightings

_Wrap = Callable[[str, str, bytes], bytes]  # from source, destination and payload to an IP body
_SCTP = 132


def address(nic: Nic, version: int, link_local: bool = False) -> str:
    """One for these packets alone, made from the NIC's MAC. No guest or port has it."""
    low = bytes.fromhex(nic.mac.replace(":", ""))[-2:]
    if version == 4:
        return f"198.18.{low[0]}.{low[1] % 254 + 1}"
    return f"{'fe80' if link_local else '2001:db8:a'}::1:{low.hex()}"


def _after(header: str, size: int | None = None) -> _Wrap:
    """size: of the field that holds the payload, if it has no room for all."""
    return lambda source, destination, payload: bytes.fromhex(header) + payload[:size]


def udp(port: int, header: str = "") -> _Wrap:
    def wrap(source: str, destination: str, payload: bytes) -> bytes:
        datagram = struct.pack("!HH4x", port, port) + bytes.fromhex(header) + payload
        return packets.finished(source, destination, packets.UDP, datagram)

    return wrap


def _ip_in_ip(source: str, destination: str, payload: bytes) -> bytes:
    return packets.ipv4("192.0.2.1", "198.51.100.1", packets.EXPERIMENTAL_IP, payload)


def _sctp_init(source: str, destination: str, payload: bytes) -> bytes:
    padding = struct.pack("!HH", 0x8005, 4 + len(payload)) + payload
    chunk = struct.pack("!BBHIIHHI", 1, 0, 20 + len(padding), 1, 65535, 1, 1, 1) + padding
    ports, crc = struct.pack("!HHI", 3868, 3868, 0), 0xFFFFFFFF
    for byte in ports + bytes(4) + chunk:  # CRC-32C
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return ports + struct.pack("<I", crc ^ 0xFFFFFFFF) + chunk


@dataclass
class Datagrams(RawProbe):
    """Unicast packets of one IP protocol."""

    name: str
    protocol: int
    wrap: _Wrap
    version: int = 4
    dscp: int = 0

    def frames(self, flow: Flow, stamps: Stamps) -> list[bytes]:
        ends = address(flow.sender, self.version), address(flow.receiver, self.version)
        bodies = (self.wrap(*ends, stamps.payload(n, 64)) for n in range(self.packets))
        mac = flow.receiver.mac
        return [
            packets.ip_frame(mac, flow.sender.mac, ends, self.protocol, b, 64, self.dscp)
            for b in bodies
        ]


class FromSources(RawProbe):
    """UDP from each of these addresses in turn.

    sources: each address, with the MAC that it is sent from.
    replies: send to each of them instead.
    """

    def __init__(
        self, name: str, sources: Sequence[tuple[str, str]], replies: bool = False
    ) -> None:
        self.name, self._sources, self.packets = name, sources, 2 * len(sources)
        self._replies = replies

    def frames(self, flow: Flow, stamps: Stamps) -> list[bytes]:
        built = []
        for n in range(self.packets):
            source, mac = self._sources[n % len(self._sources)]
            peer = flow.sender if self._replies else flow.receiver
            ends, macs = (source, address(peer, 6 if ":" in source else 4)), (peer.mac, mac)
            if self._replies:
                ends, macs = (ends[1], ends[0]), (mac, peer.mac)
            body = udp(9)(*ends, stamps.payload(n, 64))
            built.append(packets.ip_frame(*macs, ends, packets.UDP, body, 64))
        return built

    def names(self, flow: Flow, numbers: Set[int]) -> str:
        return ", ".join(sorted({self._sources[n % len(self._sources)][0] for n in numbers}))


@dataclass
class Fragments(RawProbe):
    """One UDP datagram, in fragments of the MTU. A switch may join them, and cut them anew."""

    name: str
    version: int
    packets: int = 3

    @property
    def unchanged(self) -> Mapping[str, str]:
        return {**UNCHANGED, "dscp": "DSCP"}

    def for_silence(self) -> list[Probe]:
        return [self]

    def identify(self, stamps: Stamps, packet: Packet) -> Identity | None:
        too_short_for_a_stamp = packet.offset and len(packet.body) < 20
        ours = packet.protocol == packets.UDP and (stamps.identify(packet) or too_short_for_a_stamp)
        return Identity((packet.offset, len(packet.body))) if ours else None

    def tally(self, frames: list[bytes], heard: list[Packet]) -> tuple[int, list[bytes], int]:
        whole = b"".join(packets.parse(0, frame).body for frame in frames)
        covered = {p.offset + n for p in heard for n in range(len(p.body))}
        altered = [p.frame for p in heard if not whole.startswith(p.body, p.offset)]
        duplicates = len(heard) - len({p.offset for p in heard})
        return len(frames) * len(covered) // len(whole), altered, duplicates

    def frames(self, flow: Flow, stamps: Stamps) -> list[bytes]:
        ends = address(flow.sender, self.version), address(flow.receiver, self.version)
        room = min(flow.mtu, 2**16 // self.packets)  # the whole must fit one datagram
        size = (room - (20 if self.version == 4 else 48)) // 8 * 8
        payload = b"".join(stamps.payload(n, size) for n in range(self.packets))
        whole, built = udp(500)(*ends, payload[8:]), []
        for start in range(0, len(whole), size):
            part, more = whole[start : start + size], start + size < len(whole)
            if self.version == 4:
                field = stamps.nonce[:2] + struct.pack("!H", more << 13 | start // 8)
                ip = packets.ipv4(*ends, packets.UDP, part, fragment=field)
                header = packets.ethernet(flow.receiver.mac, flow.sender.mac, packets.IPV4)
                built.append(header + ip)
            else:
                part = struct.pack("!BxH4s", packets.UDP, start | more, stamps.nonce) + part
                built.append(
                    packets.ip_frame(
                        flow.receiver.mac, flow.sender.mac, ends, packets.FRAGMENT, part, 64
                    )
                )
        return built


@dataclass
class Multicast(RawProbe):
    """Packets to a group, for each of the flow's receivers.

    joined: each receiver first reports the group by IGMP or MLD. A switch that snoops may demand
    that, but never for 224.0.0.0/24 (RFC 4541).
    """

    name: str
    group: str
    protocol: int
    body: _Wrap  # with a checksum of zero
    ttl: int
    joined: bool = True

    def frames(self, flow: Flow, stamps: Stamps) -> list[bytes]:
        ends = self._source(flow.sender), self.group
        unsummed = (self.body(*ends, stamps.payload(n, 64)) for n in range(self.packets))
        bodies = (packets.finished(*ends, self.protocol, body) for body in unsummed)
        return [
            packets.ip_frame(self._mac, flow.sender.mac, ends, self.protocol, b, self.ttl)
            for b in bodies
        ]

    def attempt(self, flow: Flow, captures: Captures) -> Sightings:
        for nic in flow.receivers if self.joined else ():
            frames.inject(nic, [self._report(nic)])
        yield from super().attempt(flow, captures)

    @property
    def _mac(self) -> str:
        return packets.group_mac(self.group) or frames.BROADCAST

    def _source(self, nic: Nic) -> str:
        return address(nic, 6 if ":" in self.group else 4, link_local=True)

    def _report(self, nic: Nic) -> bytes:
        """IGMP version 2 or MLD version 1, with the router alert option."""
        ends = self._source(nic), self.group
        protocol, header = (
            (packets.ICMP6, b"\x83" + bytes(7))
            if ":" in self.group
            else (packets.IGMP, b"\x16" + bytes(3))
        )
        report = packets.finished(*ends, protocol, header + packets.packed(self.group))
        return packets.ip_frame(self._mac, nic.mac, ends, protocol, report, 1, router_alert=True)


# Each lacks only its stamp. In VRRP that is 10 bytes: the end of the last address, and in version
# 2 the password. In an OSPF hello it is 64: the list of neighbours.
VRRP2 = "21 01 01 03 01 01 0000 c0000201 c0000202 c612"
VRRP3 = "31 01 01 02 0064 0000 fe800000000000000000000000000001 20010db80000"
OSPF2 = "02 01 006c c0000201 00000000 0000 0000 0000000000000000 ffffff00 000a 02 00 00000028"
OSPF2 += "00000000 00000000"
OSPF3 = "03 01 0064 c0000201 00000000 0000 0000 00000001 00 000013 000a 0028 00000000 00000000"
_INNER = "020000000002 020000000001 88b5"  # the Ethernet header in a tunnel

UDP = Datagrams("udp", packets.UDP, udp(9))
MULTICAST = (
    Multicast("vrrp", "224.0.0.18", packets.VRRP, _after(VRRP2, 10), ttl=255, joined=False),
    Multicast("ospf", "224.0.0.5", packets.OSPF, _after(OSPF2), ttl=1, joined=False),
    Multicast("vrrp, IPv6", "ff02::12", packets.VRRP, _after(VRRP3, 10), ttl=255),
    Multicast("ospf, IPv6", "ff02::5", packets.OSPF, _after(OSPF3), ttl=1),
    # The group is in a range for documentation.
    Multicast("joined group", "233.252.0.1", packets.UDP, _after("138c 138c 0000 0000"), ttl=8),
)
TUNNELS = (
    Datagrams("gre", 47, _after("0000 88b5")),
    Datagrams("esp", 50, _after("00001000 00000001")),
    Datagrams("ah", 51, _after("fd04 0000 00001000 00000001" + "00" * 12)),
    Datagrams("ipip", 4, _ip_in_ip),
    Datagrams("6in4", 41, _after("60000000 0040 fd 40" + ("20010db8" + "00" * 11 + "01") * 2)),
    Datagrams("l2tp", 115, _after("00000001")),
    Datagrams("sctp", _SCTP, _sctp_init),
    Datagrams("vxlan", packets.UDP, udp(4789, "08000000 00000100" + _INNER)),
    Datagrams("geneve", packets.UDP, udp(6081, "0000 6558 00000100" + _INNER)),
    Datagrams("gre, IPv6", 47, _after("0000 88b5"), version=6),
    Datagrams("esp, IPv6", 50, _after("00001000 00000001"), version=6),
    Datagrams("dscp", packets.UDP, udp(5060), dscp=46),
    Datagrams("dscp, IPv6", packets.UDP, udp(5060), version=6, dscp=46),
    Fragments("fragments", 4),
    Fragments("fragments, IPv6", 6),
)
