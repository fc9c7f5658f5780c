# SPDX-License-Identifier: Apache-2.0
"""One direction of traffic: the NICs that it must cross, and those that must not hear it."""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.traffic.packets import Packet


class Line(NamedTuple):
    """first --net1-- (left) middle (right) --net2-- third"""

    first: Nic
    left: Nic
    right: Nic
    third: Nic

    @property
    def ways_out(self) -> "tuple[Flow, Flow]":
        """From the middle VM to the endpoint, on net1 and on net2."""
        return Flow((self.left, self.first)), Flow((self.right, self.third))


class Hop(NamedTuple):
    """The way from one guest to the next."""

    near: Nic
    far: Nic

    @property
    def routed(self) -> bool:
        """Whether its ends are on two networks, with a router of the cloud's between them."""
        return self.near.port.network != self.far.port.network

    @property
    def changes_host(self) -> bool:
        near, far = (nic.guest.host for nic in self)
        return bool(near and far) and near != far

    @property
    def name(self) -> str:
        return " / ".join(sorted({nic.port.network for nic in self}))


@dataclass(frozen=True)
class Flow:
    """One direction of traffic, from the first of its NICs to the last.

    nics: in pairs, which are the two ends of each network that it crosses.
    to: the address that the sender sends to.
    seen_from: the source that the receiver must see.
    routers: by how much the TTL must fall.
    other_receivers: on the last network, for broadcast and multicast.
    listeners: NICs that must hear none of it.
    opaque: the name of a VM on the way that cannot be looked into.
    translated: the cloud's routers translate its addresses on the way, and may lower its TTL.
    """

    nics: tuple[Nic, ...]
    to: str = ""
    seen_from: str = ""
    routers: int = 0
    other_receivers: tuple[Nic, ...] = ()
    listeners: tuple[Nic, ...] = ()
    opaque: str = ""
    translated: bool = False

    @classmethod
    def through(cls, sender: Nic, name: str, receiver: Nic) -> "Flow":
        """From sender to receiver, by an opaque VM of this name. It may change source and TTL."""
        return cls((sender, receiver), receiver.ip, sender.ip, opaque=name)

    @classmethod
    def between(cls, *nics: Nic, routers: int = 0) -> "list[Flow]":
        """Both directions over these nics, with so many routers on the way and no NAT."""
        return cls(nics, nics[-1].ip, nics[0].ip, routers).and_back()

    def and_back(self) -> "list[Flow]":
        """This flow, and the other direction."""
        back = dataclasses.replace(self, nics=self.nics[::-1], to=self.seen_from, seen_from=self.to)
        return [self, back]

    def unheard_by(self, *listeners: Nic) -> "Flow":
        """The same flow, of which these listeners must hear nothing."""
        return dataclasses.replace(self, listeners=listeners)

    def own(self, nic: Nic, packets: list[Packet]) -> list[Packet]:
        """Of the packets on a nic, this flow's. A switch may flood both hops of a turn back."""
        if len(set(self.nics)) == len(self.nics):
            return packets
        return [p for p in packets if nic.mac in (p.source_mac, p.destination_mac)]

    @property
    def sender(self) -> Nic:
        return self.nics[0]

    @property
    def receiver(self) -> Nic:
        return self.nics[-1]

    @property
    def receivers(self) -> tuple[Nic, ...]:
        return self.receiver, *self.other_receivers

    @property
    def hops(self) -> list[Hop]:
        return list(map(Hop, self.nics[::2], self.nics[1::2]))

    @property
    def version(self) -> int:
        return 6 if ":" in self.to else 4

    @property
    def mtu(self) -> int:
        return min(nic.port.mtu for nic in self.nics)

    @property
    def chain(self) -> list[str]:
        names = [self.sender.guest.name]
        if self.opaque:
            near, far = (nic.port.network for nic in self.nics)
            return [*names, near, self.opaque, far, self.receiver.guest.name]
        for hop in self.hops:
            names += [hop.name, hop.far.guest.name]
        return names

    def __str__(self) -> str:
        receivers = ", ".join(nic.guest.name for nic in self.receivers)
        return f"{self.sender.guest.name} -> {receivers}"
