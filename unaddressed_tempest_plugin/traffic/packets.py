# SPDX-License-Identifier: Apache-2.0
"""The few headers that probes read and write."""

import socket
import struct
from dataclasses import dataclass

IPV4, ARP, IPV6, VLAN = 0x0800, 0x0806, 0x86DD, 0x8100
SERVICE_VLAN = 0x88A8  # the outer tag of 802.1ad
EXPERIMENTAL = 0x88B5  # the EtherType that IEEE 802 sets aside for local use
EXPERIMENTAL_IP = 253  # the IP protocol that RFC 3692 does
HOP_BY_HOP, ICMP, IGMP, TCP, UDP, FRAGMENT, ICMP6 = 0, 1, 2, 6, 17, 44, 58
GRE, ESP, AH, EIGRP, OSPF, PIM, VRRP = 47, 50, 51, 88, 89, 103, 112
SHORTEST = 60  # bytes in a frame: a NIC may pad one that has fewer
KINDS = {
    (ICMP, 8): "request", (ICMP, 0): "reply", (ICMP6, 128): "request", (ICMP6, 129): "reply",
}  # fmt: skip
_CHECKSUM_AT = {ICMP: 2, IGMP: 2, ICMP6: 2, UDP: 6, TCP: 16, EIGRP: 2, OSPF: 12, PIM: 2, VRRP: 6}
_SOLICITATION, _ADVERTISEMENT = b"\x87", b"\x88"


@dataclass(frozen=True)
class Packet:
    """A frame. What is inside a VLAN tag is not read: it belongs to another network."""

    time: float
    frame: bytes
    kind: str = "other"  # request, reply, tcp or udp
    source: str = ""
    destination: str = ""
    ttl: int = 0
    number: int = 0  # an echo's sequence number, or else the destination port
    payload: bytes = b""
    protocol: int = 0
    dscp: int = 0
    body: bytes = b""  # all that follows the IP header
    offset: int = 0  # of a fragment's body, in its datagram

    @property
    def destination_mac(self) -> str:
        return self.frame[:6].hex(":")

    @property
    def source_mac(self) -> str:
        return self.frame[6:12].hex(":")

    @property
    def ethertype(self) -> int:
        return _number(self.frame[12:14])

    @property
    def vlan(self) -> int | None:
        """The outer tag's number."""
        tagged = self.ethertype in (VLAN, SERVICE_VLAN)
        return _number(self.frame[14:16]) & 0xFFF if tagged else None

    @property
    def source_port(self) -> int:
        """Or an echo's identifier, which stands in its place."""
        return _number(self.body[:2] if self.kind in ("tcp", "udp") else self.body[4:6])

    @property
    def asks_for(self) -> bytes:
        """The address that an ARP request looks up, or its IPv6 twin. Empty for other packets."""
        if self.ethertype == ARP:
            return self.frame[38:42] if self.frame[20:22] == b"\0\1" else b""
        return self.body[8:24] if (self.protocol, self.body[:1]) == (ICMP6, _SOLICITATION) else b""

    @property
    def answers_for(self) -> bytes:
        """As `asks_for`, of the answer."""
        if self.ethertype == ARP:
            return self.frame[28:32] if self.frame[20:22] == b"\0\2" else b""
        return self.body[8:24] if (self.protocol, self.body[:1]) == (ICMP6, _ADVERTISEMENT) else b""

    @property
    def checksums(self) -> tuple[bytes, bytes]:
        """Those of the IPv4 header, and of what it carries."""
        at = _CHECKSUM_AT.get(self.protocol, len(self.body))
        return self.frame[24:26] if self.ethertype == IPV4 else b"", self.body[at : at + 2]

    @property
    def checksums_valid(self) -> bool:
        """Where a NIC offloads them, a capture shows them unfinished on a healthy packet too."""
        if self.ethertype == IPV4 and any(checksum(self.frame[14:][: self.frame[14] % 16 * 4])):
            return False
        if self.kind == "other":
            return True
        ends = pseudo_header(self.source, self.destination, self.protocol, len(self.body))
        return not any(checksum(self.body if self.protocol == ICMP else ends + self.body))


def parse(time: float, frame: bytes) -> Packet:
    """Any bytes at all give a Packet: a broken cloud may deliver anything."""
    ethertype, ip = _number(frame[12:14]), frame[14:]
    if ethertype == IPV4 and len(ip) >= 28:
        family, ends, protocol, ttl = socket.AF_INET, (ip[12:16], ip[16:20]), ip[9], ip[8]
        dscp, body = ip[1] >> 2, ip[(ip[0] & 15) * 4 : _number(ip[2:4])]
        offset, more = (_number(ip[6:8]) & 0x1FFF) * 8, ip[6] & 0x20
    elif ethertype == IPV6 and len(ip) >= 48:
        family, ends, protocol, ttl = socket.AF_INET6, (ip[8:24], ip[24:40]), ip[6], ip[7]
        dscp, body = _number(ip[:2]) >> 6 & 63, ip[40:]
        offset = more = 0
        if protocol == FRAGMENT:
            protocol, offset, more, body = body[0], _number(body[2:4]) & ~7, body[3] & 1, body[8:]
    else:
        return Packet(time, frame, payload=ip[4:] if ethertype in (VLAN, SERVICE_VLAN) else ip)
    source, destination = (socket.inet_ntop(family, end) for end in ends)
    if offset or (more and protocol == UDP):
        kind, number, payload = "other", b"", body
    elif protocol == TCP and len(body) >= 20:
        kind, number, payload = "tcp", body[2:4], body[(body[12] >> 4) * 4 :]
    elif protocol == UDP:
        kind, number, payload = "udp", body[2:4], body[8:]
    else:
        kind = KINDS.get((protocol, body[0]), "other") if body else "other"
        number, payload = body[6:8], body[8:]
    ip_fields = source, destination, ttl, _number(number), payload, protocol, dscp, body, offset
    return Packet(time, frame, kind, *ip_fields)


def unanswered(heard: list[Packet], mac: str) -> set[bytes]:
    """The addresses that this MAC looked up, and got no answer for."""
    asked = {packet.asks_for for packet in heard if packet.source_mac == mac}
    return asked - {b""} - {packet.answers_for for packet in heard}


def ethernet(destination: str, source: str, ethertype: int, tag: int | None = None) -> bytes:
    tagged = b"" if tag is None else struct.pack("!HH", VLAN, tag)
    macs = bytes.fromhex((destination + source).replace(":", ""))
    return macs + tagged + struct.pack("!H", ethertype)


def echo_request(source: str, destination: str, payload: bytes) -> bytes:
    """An IPv4 ping."""
    icmp = with_checksum(struct.pack("!BBHHH", 8, 0, 0, 1, 1) + payload, at=2)
    return ipv4(source, destination, ICMP, icmp)


def ipv4(
    source: str,
    destination: str,
    protocol: int,
    body: bytes,
    ttl: int = 64,
    dscp: int = 0,
    fragment: bytes = bytes(4),
    options: bytes = b"",
    ecn: int = 0,
) -> bytes:
    """fragment: the header's identification, flags and offset."""
    size = 20 + len(options)
    start = struct.pack("!BBH", 0x40 + size // 4, dscp << 2 | ecn, size + len(body))
    rest = struct.pack("!BBH", ttl, protocol, 0) + packed(source) + packed(destination)
    return with_checksum(start + fragment + rest + options, at=10) + body


def ip_frame(
    destination_mac: str,
    source_mac: str,
    ends: tuple[str, str],
    protocol: int,
    body: bytes,
    ttl: int,
    dscp: int = 0,
    ecn: int = 0,
    router_alert: bool = False,
) -> bytes:
    """ends: the source address and the destination, in either version."""
    if ":" not in ends[0]:
        options = bytes.fromhex("9404 0000") if router_alert else b""
        ip = ipv4(*ends, protocol, body, ttl, dscp, options=options, ecn=ecn)
        return ethernet(destination_mac, source_mac, IPV4) + ip
    if router_alert:
        protocol, body = HOP_BY_HOP, bytes.fromhex(f"{protocol:02x}00 0502 0000 0100") + body
    header = struct.pack("!IHBB", 6 << 28 | dscp << 22 | ecn << 20, len(body), protocol, ttl)
    return ethernet(destination_mac, source_mac, IPV6) + header + b"".join(map(packed, ends)) + body


def finished(
    source: str, destination: str, protocol: int, body: bytes, has_checksum: bool = True
) -> bytes:
    """An IP body whose checksum was zero, with that filled in, and for UDP its length too."""
    if protocol == UDP:
        body = body[:4] + struct.pack("!H", len(body)) + body[6:]
    if protocol not in _CHECKSUM_AT or not has_checksum:
        return body
    covers_ends = protocol in (TCP, UDP) or (":" in source and protocol != EIGRP)
    ends = pseudo_header(source, destination, protocol, len(body)) if covers_ends else b""
    body = with_checksum(body, _CHECKSUM_AT[protocol], ends)
    if protocol == UDP and not any(body[6:8]):  # 0 would mean that it has none
        return body[:6] + b"\xff\xff" + body[8:]
    return body


def group_mac(address: str) -> str | None:
    """The MAC of a multicast or broadcast address."""
    group = packed(address)
    if ":" in address:
        return f"33:33:{group[-4:].hex(':')}" if group[0] == 0xFF else None
    if address == "255.255.255.255":
        return "ff:ff:ff:ff:ff:ff"
    return f"01:00:5e:{group[1] & 0x7F:02x}:{group[2:].hex(':')}" if group[0] >> 4 == 14 else None


def pseudo_header(source: str, destination: str, protocol: int, size: int) -> bytes:
    """What a UDP or TCP checksum covers of the IP header. Its sum is the same in IPv4 and IPv6."""
    return packed(source) + packed(destination) + struct.pack("!HI", protocol, size)


def checksum(data: bytes) -> bytes:
    """The Internet checksum. It is zero for data that holds its own."""
    return (-_number(data + bytes(len(data) % 2)) % 0xFFFF).to_bytes(2, "big")


def with_checksum(data: bytes, at: int, covers: bytes = b"") -> bytes:
    return data[:at] + checksum(covers + data) + data[at + 2 :]


def packed(address: str) -> bytes:
    return socket.inet_pton(socket.AF_INET6 if ":" in address else socket.AF_INET, address)


def _number(data: bytes) -> int:
    return int.from_bytes(data, "big")
