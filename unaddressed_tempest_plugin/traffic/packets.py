"""The few headers that probes read and write."""

import socket
import struct
from dataclasses import dataclass

IPV4, IPV6, VLAN = 0x0800, 0x86DD, 0x8100
EXPERIMENTAL = 0x88B5  # the EtherType that IEEE 802 sets aside for local use
KINDS = {
    (1, 8): "request", (1, 0): "reply", (58, 128): "request", (58, 129): "reply",
}  # fmt: skip


@dataclass(frozen=True)
class Packet:
    time: float
    frame: bytes
    kind: str = "other"  # request, reply, tcp or udp
    source: str = ""
    destination: str = ""
    ttl: int = 0
    number: int = 0  # an echo's sequence number, or else the destination port
    payload: bytes = b""


def parse(time: float, frame: bytes) -> Packet:
    """Any bytes at all give a Packet: a broken cloud may deliver anything."""
    ethertype, ip = int.from_bytes(frame[12:14], "big"), frame[14:]
    if ethertype == IPV4 and len(ip) >= 28:
        family, ends, protocol, ttl = socket.AF_INET, (ip[12:16], ip[16:20]), ip[9], ip[8]
        body = ip[(ip[0] & 15) * 4 : int.from_bytes(ip[2:4], "big")]
    elif ethertype == IPV6 and len(ip) >= 48:
        family, ends, protocol, ttl = socket.AF_INET6, (ip[8:24], ip[24:40]), ip[6], ip[7]
        body = ip[40:]
    else:
        return Packet(time, frame, payload=ip)
    source, destination = (socket.inet_ntop(family, end) for end in ends)
    if protocol == 6 and len(body) >= 20:
        kind, number, payload = "tcp", body[2:4], body[(body[12] >> 4) * 4 :]
    elif protocol == 17:
        kind, number, payload = "udp", body[2:4], body[8:]
    else:
        kind = KINDS.get((protocol, body[0]), "other") if body else "other"
        number, payload = body[6:8], body[8:]
    return Packet(
        time, frame, kind, source, destination, ttl, int.from_bytes(number, "big"), payload
    )


def ethernet(destination: str, source: str, ethertype: int, tag: int | None = None) -> bytes:
    tagged = b"" if tag is None else struct.pack("!HH", VLAN, tag)
    macs = bytes.fromhex((destination + source).replace(":", ""))
    return macs + tagged + struct.pack("!H", ethertype)


def echo_request(source: str, destination: str, payload: bytes) -> bytes:
    """An IPv4 ping, whose payload has an even length."""
    icmp = _summed(struct.pack("!BBHHH", 8, 0, 0, 1, 1) + payload, at=2)
    ends = socket.inet_aton(source) + socket.inet_aton(destination)
    header = struct.pack("!BBHHHBBH", 0x45, 0, 20 + len(icmp), 0, 0, 64, 1, 0) + ends
    return _summed(header, at=10) + icmp


def _summed(data: bytes, at: int) -> bytes:
    checksum = -int.from_bytes(data, "big") % 0xFFFF
    return data[:at] + checksum.to_bytes(2, "big") + data[at + 2 :]
