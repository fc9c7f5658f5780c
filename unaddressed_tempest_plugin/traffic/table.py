# SPDX-License-Identifier: Apache-2.0
"""A probe that sends many kinds of frame at once, each given as a row of data.

A row's body is hexadecimal, with these in braces:

    stamp:N, zeros:N   so many bytes of the frame's stamp, which takes 10, or of zeros
    mac, peer_mac      the sender's MAC and the receiver's
    ip, peer_ip        their addresses, from `datagrams.address`
    packet             a whole UDP packet from peer_ip that holds the stamp: 60 bytes in IPv4

A row's source or destination address may be {ip} or {peer_ip} too.
"""

import dataclasses
import itertools
from collections.abc import Set
from dataclasses import dataclass
from typing import Any

from unaddressed_tempest_plugin import defects
from unaddressed_tempest_plugin.traffic import datagrams, packets
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.frames import BROADCAST, MULTICAST, RawProbe, Stamps

COPIES = 2  # of each row, so that a stray loss differs from a row that is dropped
FIN, SYN, RST, PSH, ACK, ECE, CWR = 0x01, 0x02, 0x04, 0x08, 0x10, 0x40, 0x80
CS6 = 48  # the DSCP with which routers mark their own protocols
CLIENT = 49152  # a client's port
EVERYONE = "255.255.255.255"
ELSEWHERE = {4: "203.0.113.1", 6: "2001:db8:b::1"}


@dataclass(frozen=True)
class Link:
    """A frame that is not IP."""

    name: str
    header: int | str  # an EtherType, or the LLC header of an 802.3 frame
    body: str
    to: str = ""  # by default the receiver's MAC
    checksum_at: int | None = None
    source_mac: str = ""  # by default the sender's

    def frame(self, flow: Flow, stamp: bytes) -> bytes:
        body = _fill(self.body, flow, 4, stamp)
        if self.checksum_at is not None:
            body = packets.with_checksum(body, self.checksum_at)
        if isinstance(self.header, str):
            body = bytes.fromhex(self.header) + body
        kind = len(body) if isinstance(self.header, str) else self.header
        header = packets.ethernet(
            self.to or flow.receiver.mac, self.source_mac or flow.sender.mac, kind
        )
        return (header + body).ljust(packets.SHORTEST, b"\0")


@dataclass(frozen=True)
class Ip:
    """An IP packet. Its body has zeros for the checksum, and for UDP's length."""

    name: str
    protocol: int
    body: str
    version: int = 4
    to: str = ""  # by default the receiver's address
    source: str = ""  # by default the sender's
    link_local: bool = False  # IPv6 to a group always is
    ttl: int = 64
    dscp: int = 0
    ecn: int = 0
    router_alert: bool = False
    has_checksum: bool = True  # or else the body's stays zero
    mac: str = ""  # by default the group's, or the receiver's
    source_mac: str = ""  # by default the sender's

    def frame(self, flow: Flow, stamp: bytes) -> bytes:
        named = _addresses(flow, self.version)
        peer = datagrams.address(flow.receiver, self.version, self.link_local)
        to = self.to.format(**named) or peer
        group = packets.group_mac(to)
        own = datagrams.address(flow.sender, self.version, self.link_local or bool(group))
        ends = self.source.format(**named) or own, to
        body = _fill(self.body, flow, self.version, stamp)
        body = packets.finished(*ends, self.protocol, body, self.has_checksum)
        macs = self.mac or group or flow.receiver.mac, self.source_mac or flow.sender.mac
        return packets.ip_frame(
            *macs, ends, self.protocol, body, self.ttl, self.dscp, self.ecn, self.router_alert
        )


def both(
    name: str, protocol: int, body: str, groups: tuple[str, str] = ("", ""), **fields: Any
) -> tuple[Ip, Ip]:
    """The rows of a protocol that is the same in IPv4 and IPv6."""
    row = Ip(name, protocol, body, to=groups[0], **fields)
    return row, dataclasses.replace(row, name=f"{name} (IPv6)", version=6, to=groups[1])


def marked(dscp: int, *rows: Ip) -> list[Ip]:
    return [dataclasses.replace(row, dscp=dscp) for row in rows]


def udp(source: int, destination: int, payload: str) -> str:
    return f"{source:04x} {destination:04x} 0000 0000 {payload}"


def tcp(
    source: int, destination: int, data: str = "{stamp:32}", options: str = "", flags: int = SYN
) -> str:
    """Any segment may carry data. Captures keep one without SYN for its sequence number, 1."""
    size = len(bytes.fromhex(options.format(stamp=_Repeated(b"\0"))))
    words, acknowledged = 5 + size // 4, bool(flags & ACK)
    header = f"{source:04x} {destination:04x} 00000001 {acknowledged:08x} {words:x}0{flags:02x}"
    return f"{header} ffff 0000 0000 {options} {data}"


def session(name: str, port: int, request: str, answer: str, **fields: Any) -> list[Ip]:
    """A TCP handshake and a message each way, in both IP versions."""
    cookie = "0101 2212 {stamp:16}"  # of Fast Open
    steps = {
        "SYN": tcp(CLIENT, port, "", cookie),
        "SYN-ACK": tcp(port, CLIENT, "", cookie, SYN | ACK),
        "request": tcp(CLIENT, port, request, flags=PSH | ACK),
        "answer": tcp(port, CLIENT, answer, flags=PSH | ACK),
    }
    return [
        r for step, b in steps.items() for r in both(f"{name} {step}", packets.TCP, b, **fields)
    ]


class Table(RawProbe):
    """Sends each row twice, and names the rows that were lost or altered."""

    def __init__(self, name: str, *rows: Link | Ip) -> None:
        self.name, self.rows, self.packets = name, rows, COPIES * len(rows)

    def frames(self, flow: Flow, stamps: Stamps) -> list[bytes]:
        return [self._row(n).frame(flow, stamps.payload(n, 10)) for n in range(self.packets)]

    def names(self, flow: Flow, numbers: Set[int]) -> str:
        return _some(
            [name for name, got in self.parts(numbers).items() if got != defects.RIGHT], 24
        )

    def parts(self, lost: Set[int]) -> dict[str, str]:
        return defects.merged(
            (self._row(n).name, defects.LOST if n in lost else defects.RIGHT)
            for n in range(self.packets)
        )

    def _row(self, number: int) -> Link | Ip:
        return self.rows[number // COPIES % len(self.rows)]


class Mixed(RawProbe):
    """Frames of one size, which take turns in protocol, IP version and kind of destination MAC."""

    def __init__(self, name: str, count: int, full_size: bool = False) -> None:
        self.name, self.packets = name, count
        self.full_size, self.measures_loss = full_size, not full_size

    def frames(self, flow: Flow, stamps: Stamps) -> list[bytes]:
        size = 14 + flow.mtu if self.full_size else 128
        v4, v6, bare = (f"{{stamp:{size - header}}}" for header in (42, 62, 14))
        rows: list[Link | Ip] = [
            *(Link("", packets.EXPERIMENTAL, bare, to) for to in ("", BROADCAST, MULTICAST)),
            *(Ip("", packets.UDP, udp(9, 9, v4), to=to) for to in ("", EVERYONE, "224.0.0.1")),
            *(Ip("", packets.UDP, udp(9, 9, v6), 6, to) for to in ("", "ff02::1")),
            Ip("", packets.ICMP, f"0800 0000 0001 0001 {v4}"),
            Ip("", packets.ICMP6, f"8000 0000 0001 0001 {v6}", 6),
            Ip("", packets.TCP, tcp(CLIENT, 9, f"{{stamp:{size - 54}}}")),
            Ip("", packets.TCP, tcp(CLIENT, 9, f"{{stamp:{size - 74}}}"), 6),
        ]
        return [rows[n % len(rows)].frame(flow, stamps.payload(n, 10)) for n in range(self.packets)]


class Sizes(RawProbe):
    """Frames of many sizes, up to the flow's MTU: UDP in each version, and frames that are not IP.

    Each size may cost a guest a process, so the two directions share the sizes above 256 bytes.
    """

    name = "sizes"
    packets = 256 - packets.SHORTEST  # any MTU allows more

    def want(self, flow: Flow) -> str:
        sizes = [size for size, _ in self._rows(flow)]
        return f"{len(sizes)} frames of {sizes[0]} to {sizes[-1]} B intact"

    def frames(self, flow: Flow, stamps: Stamps) -> list[bytes]:
        return [
            row.frame(flow, stamps.payload(n, 10)) for n, (_, row) in enumerate(self._rows(flow))
        ]

    def names(self, flow: Flow, numbers: Set[int]) -> str:
        sizes = [size for size, _ in self._rows(flow)]
        named = {size for n, size in enumerate(sizes) if n in numbers}
        runs = [list(run) for found, run in itertools.groupby(sizes, named.__contains__) if found]
        ranges = [f"{r[0]} B" if r[0] == r[-1] else f"{r[0]} to {r[-1]} B" for r in runs]
        return _some(ranges, 8)

    def _rows(self, flow: Flow) -> list[tuple[int, Link | Ip]]:
        most, half = 14 + flow.mtu, int(flow.sender.mac < flow.receiver.mac)
        edges = {2**n + header + by for n in range(11, 16) for header in (0, 14) for by in (0, 1)}
        sizes = {*range(packets.SHORTEST, 257), *range(257 + half, 1515, 2)}
        sizes |= {*range(1514, most, 251), *edges, *range(most - 7, most + 1)}
        return [(size, row) for size in sorted(sizes) if size <= most for row in _of_size(size)]


def _some(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (" and more" if names[most:] else "")


def _of_size(size: int) -> list[Link | Ip]:
    """Each kind that has room for a stamp, if the frame is small. Else the kinds take turns."""
    kinds: list[Link | Ip] = [
        Link("", packets.EXPERIMENTAL, f"{{stamp:{size - 14}}}"),
        Ip("", packets.UDP, udp(9, 9, f"{{stamp:{size - 42}}}")),
        Ip("", packets.UDP, udp(9, 9, f"{{stamp:{size - 62}}}"), version=6),
    ]
    return kinds[:2] if size < 72 else kinds if size <= 128 else [kinds[size % 3]]


@dataclass
class _Repeated:
    """Formats as so many bytes of its pattern."""

    pattern: bytes

    def __format__(self, size: str) -> str:
        return (self.pattern * int(size))[: int(size)].hex()


def _addresses(flow: Flow, version: int) -> dict[str, str]:
    ends = {"ip": flow.sender, "peer_ip": flow.receiver}
    return {name: datagrams.address(nic, version) for name, nic in ends.items()}


def _fill(body: str, flow: Flow, version: int, stamp: bytes) -> bytes:
    own, peer = _addresses(flow, version).values()
    ends = peer, ELSEWHERE[version]
    datagram = datagrams.udp(33434)(*ends, (stamp * 4)[:32])
    packet = packets.ip_frame(flow.sender.mac, flow.receiver.mac, ends, packets.UDP, datagram, 64)
    filled = body.format(
        stamp=_Repeated(stamp),
        zeros=_Repeated(b"\0"),
        mac=flow.sender.mac.replace(":", ""),
        peer_mac=flow.receiver.mac.replace(":", ""),
        ip=packets.packed(own).hex(),
        peer_ip=packets.packed(peer).hex(),
        packet=packet[14:].hex(),
    )
    return bytes.fromhex(filled)
