# SPDX-License-Identifier: Apache-2.0
"""A packet to each of many ports at once, sent raw. Only the captures at the two ends judge it."""

import secrets
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from unaddressed_tempest_plugin.traffic import frames, packets
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.packets import Packet
from unaddressed_tempest_plugin.traffic.probe import (
    DENIED,
    Captures,
    Identity,
    Outcome,
    Probe,
    Seen,
    Sightings,
)

SOURCE_PORTS = range(10000, 19000)
_NUMBERS = {"icmp": packets.ICMP, "tcp": packets.TCP, "udp": packets.UDP, "gre": 47, "esp": 50}
_BURST = 128  # half of a virtio NIC's ring, so that no queue overflows
_BURSTS = 4  # between two looks at the capture, whose buffer holds twice as many
_SYN, _ACK = 0x02, 0x10


@dataclass(eq=False)
class Sweep(Probe):
    """The first packet of a conversation, for each port. It has arrived only if all have.

    protocol: icmp, tcp, udp, esp or gre. One that has no ports is given the one port 0.
    next_hop: the address to whose MAC it is sent. With none, to that of the flow's next NIC.
    sources: addresses to send from, by default the sender's. A silence is tried from each.
    by_socket: the same from a real socket, with which a silence is tried first.
    """

    name: str
    protocol: str
    ports: Sequence[int]
    next_hop: str = ""
    sources: Sequence[str] = ()
    by_socket: Probe | None = None
    copies: int = 1

    sender_does = ("inject",)
    fixed_port = True

    def want(self, flow: Flow) -> str:
        return f"{len(self.ports)} ports" if len(self.ports) > 1 else "a packet"

    def for_silence(self) -> list[Probe]:
        """In both orders, since a port that gets its source banned hides those that follow it."""
        copies = -(-DENIED // len(self.ports))
        sweeps = [
            replace(self, ports=self.ports[:: (-1) ** n], sources=[source], copies=copies)
            for n, source in enumerate(self.sources or [""])
        ]
        return [*filter(None, [self.by_socket]), *sweeps]

    def ports_in(self, heard: Iterable[Packet], flow: Flow) -> set[int]:
        """Those of its ports for which there is a packet, from whichever probe."""
        return {port for p in heard if (port := self._port(p, flow)) is not None}

    def attempt(self, flow: Flow, captures: Captures) -> Sightings:
        nic, wanted = flow.sender, [*self.ports] * self.copies

        def identify(packet: Packet) -> Identity | None:
            return None if (port := self._port(packet, flow)) is None else Identity(port)

        mac = nic.neighbour(self.next_hop) if self.next_hop else flow.nics[1].mac
        if not mac:
            frames.inject(nic, [_arp_request(nic.mac, nic.ip, self.next_hop)])
        while not mac:
            yield Seen(Outcome.SILENT, f"no ARP answer for {self.next_hop}", identify=identify)
            asked = packets.packed(self.next_hop)
            answers = (p for p in captures[nic].read() if p.answers_for == asked)
            mac = next((p.frame[22:28].hex(":") for p in answers), None)

        ends = next(iter(self.sources), "") or nic.ip, flow.to
        source_port, number = secrets.choice(SOURCE_PORTS[:-DENIED]), _NUMBERS[self.protocol]
        arrived: set[int] = set()
        sent = read = 0
        while True:
            for _ in range(_BURSTS):
                if not (burst := wanted[sent : sent + _BURST]):
                    break
                bodies = (
                    self._body(ends, source_port + n // len(self.ports), port)
                    for n, port in enumerate(burst, sent)
                )
                built = [packets.ip_frame(mac, nic.mac, ends, number, b, 64) for b in bodies]
                frames.inject(nic, built, peer=flow.nics[1])
                sent += len(burst)
            heard = captures[flow.receiver].read()
            arrived |= self.ports_in(heard[read:], flow)
            read, lost = len(heard), len(self.ports) - len(arrived)
            text = f"{len(arrived)} of {len(self.ports)} ports" if lost else self.want(flow)
            yield Seen(
                self.outcome(wrong=False, whole=not lost, any_arrived=bool(arrived)),
                text if arrived else "silence",
                sent=sent,
                received=len(arrived),
                lost=lost,
                identify=identify,
            )

    def _port(self, packet: Packet, flow: Flow) -> int | None:
        if (packet.protocol, packet.destination) != (_NUMBERS[self.protocol], flow.to):
            return None
        if self.protocol == "icmp":
            return 0 if packet.kind == "request" else None
        if self.protocol not in ("tcp", "udp"):
            return 0
        opens = packet.kind == "udp" or (
            packet.kind == "tcp" and packet.body[13] & (_SYN | _ACK) == _SYN
        )
        return packet.number if opens and packet.number in self.ports else None

    def _body(self, ends: tuple[str, str], source_port: int, port: int) -> bytes:
        data = secrets.token_bytes(32)
        if self.protocol == "tcp":
            body = struct.pack("!HH4s4xBBH4x", source_port, port, data, 0x50, _SYN, 65535)
        elif self.protocol == "udp":
            body = struct.pack("!HH4x", source_port, port) + data
        elif self.protocol == "icmp":
            body = struct.pack("!B3xHH", 8, source_port, 1) + data
        elif self.protocol == "esp":
            body = struct.pack("!II", source_port, 1) + data  # the SPI and the sequence number
        else:
            inner = packets.ipv4(*ends, packets.EXPERIMENTAL_IP, data)
            body = struct.pack("!HH", 0, packets.IPV4) + inner
        return packets.finished(*ends, _NUMBERS[self.protocol], body)


def _arp_request(mac: str, source: str, wanted: str) -> bytes:
    header = struct.pack("!HHBBH", 1, packets.IPV4, 6, 4, 1) + bytes.fromhex(mac.replace(":", ""))
    addresses = packets.packed(source) + bytes(6) + packets.packed(wanted)
    return packets.ethernet(frames.BROADCAST, mac, packets.ARP) + header + addresses
