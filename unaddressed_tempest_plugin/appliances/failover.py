# SPDX-License-Identifier: Apache-2.0
"""Two NATs that share their aliases and a virtual MAC, as a VRRP pair does."""

import contextlib
import socket
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from unaddressed_tempest_plugin.appliances.nat import Nat
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.traffic import frames, packets
from unaddressed_tempest_plugin.traffic.capture import Capture, capturing
from unaddressed_tempest_plugin.traffic.flow import Flow, Line

VIRTUAL_MACS = "00:00:5e:00:01:0a", "00:00:5e:00:01:0b"  # on net1, and on net2
LEARNING_TIME = 1  # seconds in which a sound switch may still use a MAC's old port


@dataclass
class Announcement(frames.RawProbe):
    """A gratuitous ARP, which tells the switches where a MAC now is."""

    mac: str
    alias: str
    name: str = "gratuitous ARP"

    def frames(self, flow: Flow, stamps: frames.Stamps) -> list[bytes]:
        mac, alias = bytes.fromhex(self.mac.replace(":", "")), socket.inet_aton(self.alias)
        arp = struct.pack("!HHBBH6s4s6x4s", 1, packets.IPV4, 6, 4, 1, mac, alias, alias)
        header = packets.ethernet(frames.BROADCAST, self.mac, packets.ARP)
        return [header + arp + stamps.payload(n, 20) for n in range(self.packets)]


class Failover:
    """Two NATs with one virtual MAC on each network.

    one, other: two lines that differ only in their middle VM. That of one starts as the active.
    third_alias, first_alias: as for Nat.
    """

    def __init__(self, one: Line, other: Line, third_alias: str, first_alias: str) -> None:
        for nic in *one, *other:
            nic.port.require_own_network("move a VRRP MAC")
        self.active, self.standby = (Nat(line, third_alias, first_alias) for line in (one, other))
        self._announcements = list(map(Announcement, VIRTUAL_MACS, (third_alias, first_alias)))
        for endpoint, each in zip((one.first, one.third), self._announcements, strict=True):
            endpoint.pin(each.alias, each.mac)
        self._captures: dict[Nic, Capture] = {}
        self._misdelivered = False
        for nat in self.active, self.standby:
            nat.start()  # both forward, so only the cloud decides which one gets the traffic
        self._take_over()

    @property
    def announcements(self) -> list[tuple[Flow, Announcement]]:
        """On each network, from the active one to the endpoint."""
        return list(zip(self.active.line.ways_out, self._announcements, strict=True))

    def move(self) -> None:
        """Make the standby the active one. Nothing is asked of the cloud's API."""
        self._misdelivered = self.standby_got_traffic()
        line = self.active.line
        _set_macs(line, line.left.mac, line.right.mac)
        self.active, self.standby = self.standby, self.active
        self._take_over()
        for capture in self._standby_captures():
            capture.read()
            capture.mark()  # it was the active one until now

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """Listen on both forwarders during the block, for `standby_got_traffic`."""
        try:
            with capturing([*self.active.line[1:3], *self.standby.line[1:3]]) as self._captures:
                yield
        finally:
            self._captures = {}

    def standby_got_traffic(self) -> bool:
        """Whether, at any time in `watched`, a virtual MAC's frames kept going to the standby."""
        for capture in self._standby_captures():
            times = [each.time for each in capture.read() if each.destination_mac in VIRTUAL_MACS]
            if times and times[-1] - times[0] > LEARNING_TIME:
                return True
        return self._misdelivered

    def _standby_captures(self) -> list[Capture]:
        return [self._captures[nic] for nic in self.standby.line[1:3] if nic in self._captures]

    def _take_over(self) -> None:
        _set_macs(self.active.line, *VIRTUAL_MACS)
        for flow, announcement in self.announcements:
            frames.inject(flow.sender, announcement.frames(flow, frames.Stamps()))


def _set_macs(line: Line, left: str, right: str) -> None:
    def script(nic: Nic, mac: str) -> str:
        return f"ip link set {nic.name} address {mac}\n"

    line.left.guest.change(
        script(line.left, left) + script(line.right, right),
        undo=script(line.left, line.left.mac) + script(line.right, line.right.mac),
    )
    for nic, endpoint in (line.left, line.first), (line.right, line.third):
        nic.pin(endpoint.ip, endpoint.mac)  # a new MAC wipes the NIC's neighbours
