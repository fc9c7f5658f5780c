# SPDX-License-Identifier: Apache-2.0
"""Frames that are built here and sent raw. Each must arrive once, byte for byte."""

import functools
import hashlib
import re
import secrets
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass

from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.traffic import packets, tools
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.packets import Packet
from unaddressed_tempest_plugin.traffic.probe import (
    UNCHANGED,
    Captures,
    Identity,
    Probe,
    Seen,
    Sightings,
)

BROADCAST = "ff:ff:ff:ff:ff:ff"
MULTICAST = "03:00:00:00:88:b5"  # locally administered
ALL_HOSTS = "01:00:5e:00:00:01"
_BURST = 100  # well below a virtio NIC's ring of 256, so that no queue overflows


def inject(nic: Nic, frames: Sequence[bytes], peer: Nic | None = None) -> None:
    """Send frames, in one command. peer: a NIC of the test's, which may be sent any."""
    if not all(_is_harmless(packets.parse(0, frame), nic, peer) for frame in frames):
        nic.port.require_own_network("send frames that switches, routers or hosts act on")
    tools.inject(nic.guest, nic.name, frames)


def _is_harmless(packet: Packet, nic: Nic, peer: Nic | None) -> bool:
    """From the NIC's own addresses, and in a protocol for experiments, which everybody ignores."""
    to = packet.destination_mac
    if packet.source_mac != nic.mac or packet.vlan is not None:
        return False
    if peer and to == peer.mac:
        return True
    if packet.frame[0] & 1 and to not in (BROADCAST, MULTICAST, ALL_HOSTS):
        return False
    return packet.ethertype == packets.EXPERIMENTAL or (
        packet.protocol == packets.EXPERIMENTAL_IP and packet.source in (nic.ip, "0.0.0.0")
    )


class Stamps:
    """Payloads that say, over and over, which frame of which attempt they are in."""

    def __init__(self) -> None:
        self.nonce = secrets.token_bytes(8)
        self._pattern = re.compile(re.escape(self.nonce) + b"(..)", re.DOTALL)

    def payload(self, number: int, size: int) -> bytes:
        return ((self.nonce + number.to_bytes(2, "big")) * size)[:size]

    def number(self, packet: Packet) -> int | None:
        found = self._pattern.findall(packet.frame)
        return int.from_bytes(max(set(found), key=found.count), "big") if found else None

    def identify(self, packet: Packet) -> Identity | None:
        return None if (number := self.number(packet)) is None else Identity(number)


class RawProbe(Probe):
    """A subclass builds the frames."""

    sender_does = ("inject",)
    packets = 5

    @property
    def unchanged(self) -> Mapping[str, str]:
        return {**UNCHANGED, "dscp": "DSCP", "vlan": "VLAN tag", "frame": "content"}

    def want(self, flow: Flow) -> str:
        return f"{self.packets} frames intact"

    def frames(self, flow: Flow, stamps: Stamps) -> list[bytes]:
        """Each with a payload from the stamps, numbered by its place in the list."""
        raise NotImplementedError

    def as_received(self, frame: bytes) -> bytes:
        return frame

    def identify(self, stamps: Stamps, packet: Packet) -> Identity | None:
        return stamps.identify(packet)

    def tally(self, frames: list[bytes], heard: list[Packet]) -> tuple[int, list[bytes], int]:
        """How many of the frames arrived, what arrived altered, and how many arrived again."""
        wanted, got = set(map(self.as_received, frames)), {packet.frame for packet in heard}
        return len(wanted & got), sorted(got - wanted), len(heard) - len(got)

    def names(self, flow: Flow, numbers: Set[int]) -> str:
        """What the frames with these numbers are, if they are not all alike."""
        return ""

    def parts(self, lost: Set[int]) -> Mapping[str, str]:
        """Its rows as known defects name them, from the numbers of the frames that were lost."""
        return {}

    def attempt(self, flow: Flow, captures: Captures) -> Sightings:
        stamps = Stamps()
        frames, sent, received = self.frames(flow, stamps), 0, 0
        identify = functools.partial(self.identify, stamps)
        while True:
            if sent < len(frames) and sent - received <= _BURST // 2:
                inject(flow.sender, burst := frames[sent : sent + _BURST])
                sent += len(burst)
            heard = [list(filter(identify, captures[nic].read())) for nic in flow.receivers]
            whole, changed, again = zip(*(self.tally(frames, each) for each in heard), strict=True)
            received, duplicates = min(whole), sum(again)
            altered = [frame for each in changed for frame in each]

            text = self.want(flow) if received == len(frames) else f"{received} frames intact"
            text += f", {duplicates} duplicated" if duplicates else ""
            if altered:
                which = self.names(flow, _numbers(stamps, (packets.parse(0, f) for f in altered)))
                text += f", {len(altered)} altered"
                text += f": {which}" if which else f", as in {altered[0][:18].hex()}"
            lost = {n for each in heard for n in set(range(sent)) - _numbers(stamps, each)}
            if which := self.names(flow, lost):
                text += f", lost: {which}"
                text += f", {len(frames) - sent} not sent" if sent < len(frames) else ""
            yield Seen(
                self.outcome(
                    wrong=bool(altered or duplicates),
                    whole=received == len(frames),
                    any_arrived=any(heard),
                ),
                text if any(heard) else "silence",
                sent=sent,
                received=received,
                duplicates=duplicates,
                lost=len(frames) - received,
                parts=self.parts(lost | set(range(sent, len(frames)))),
                identify=identify,
            )


def _numbers(stamps: Stamps, heard: Iterable[Packet]) -> set[int]:
    return {number for packet in heard if (number := stamps.number(packet)) is not None}


@dataclass
class Frames(RawProbe):
    """Frames that are not IP.

    name, full_size, measures_loss: as for Ping.
    destination: by default the receiver's MAC.
    foreign: send from a MAC that no port has.
    sent_tag, seen_tag: the VLAN tag with which they leave, and must arrive.
    packets: how many.
    """

    name: str
    destination: str | None = None
    foreign: bool = False
    full_size: bool = False
    sent_tag: int | None = None
    seen_tag: int | None = None
    packets: int = 5
    measures_loss: bool = False

    @property
    def unchanged(self) -> Mapping[str, str]:
        return super().unchanged if self.sent_tag == self.seen_tag else UNCHANGED

    def want(self, flow: Flow) -> str:
        return super().want(flow) + ("" if self.seen_tag is None else f", tag {self.seen_tag}")

    def frames(self, flow: Flow, stamps: Stamps) -> list[bytes]:
        source = f"02:00:{stamps.nonce[:4].hex(':')}" if self.foreign else flow.sender.mac
        destination = self.destination or flow.receiver.mac
        header = packets.ethernet(destination, source, packets.EXPERIMENTAL, self.sent_tag)
        size = flow.mtu if self.full_size else 64
        return [header + stamps.payload(n, size) for n in range(self.packets)]

    def as_received(self, frame: bytes) -> bytes:
        payload = frame[14 if self.sent_tag is None else 18 :]
        macs = frame[:6].hex(), frame[6:12].hex()
        return packets.ethernet(*macs, packets.EXPERIMENTAL, self.seen_tag) + payload


class FromMany(RawProbe):
    """A frame from each of `count` MACs behind the sender. `first` is the first one's number."""

    name = "from many MACs"

    def __init__(self, first: int, count: int) -> None:
        if first < 0 or count < 1 or first + count > 2**16:
            raise ValueError(f"{count} MACs from number {first}: the numbers are 0 to 65535")
        self.first, self.packets = first, count

    def frames(self, flow: Flow, stamps: Stamps) -> list[bytes]:
        flow.sender.port.require_own_network("use MACs that Neutron did not give it")
        return [
            packets.ethernet(*self._macs(flow, self.first + n), packets.EXPERIMENTAL)
            + stamps.payload(n, 64)
            for n in range(self.packets)
        ]

    def for_silence(self) -> list[Probe]:
        return [self]

    def _macs(self, flow: Flow, number: int) -> tuple[str, str]:
        """The destination and the source."""
        return flow.receiver.mac, _mac_behind(flow.sender, number)


class ToMany(FromMany):
    """A frame to each MAC that the receiver uses in `FromMany`, with this first and count."""

    name = "to many MACs"

    def _macs(self, flow: Flow, number: int) -> tuple[str, str]:
        return _mac_behind(flow.receiver, number), flow.sender.mac


def _mac_behind(nic: Nic, number: int) -> str:
    port = hashlib.sha256(nic.port.id.encode()).digest()[:3]
    return (b"\x06" + port + number.to_bytes(2, "big")).hex(":")  # locally administered


UNICAST = Frames("unicast")
TO_ALL = Frames("broadcast", destination=BROADCAST)
EVERY_KIND = (
    UNICAST,
    TO_ALL,
    Frames("multicast", destination=MULTICAST),
    Frames("foreign", foreign=True),
    Frames("mtu", full_size=True),
    Frames("loss", packets=1000, measures_loss=True),
)
