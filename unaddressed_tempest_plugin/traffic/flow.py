"""One direction of traffic, and the NICs that it must cross."""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

from unaddressed_tempest_plugin.guest.nic import Nic


class Line(NamedTuple):
    """first --net1-- (left) middle (right) --net2-- third"""

    first: Nic
    left: Nic
    right: Nic
    third: Nic


@dataclass(frozen=True)
class Flow:
    nics: tuple[Nic, ...]  # in pairs: the two ends of each network that it crosses
    to: str = ""  # the address that the sender sends to
    seen_from: str = ""  # the source that the receiver must see
    routers: int = 0  # by how much the TTL must fall

    @classmethod
    def between(cls, *nics: Nic, routers: int = 0) -> "list[Flow]":
        """Both directions, with no translation."""
        return cls(nics, nics[-1].ip, nics[0].ip, routers).and_back()

    def and_back(self) -> "list[Flow]":
        back = dataclasses.replace(self, nics=self.nics[::-1], to=self.seen_from, seen_from=self.to)
        return [self, back]

    @property
    def sender(self) -> Nic:
        return self.nics[0]

    @property
    def receiver(self) -> Nic:
        return self.nics[-1]

    @property
    def version(self) -> int:
        return 6 if ":" in self.to else 4

    @property
    def mtu(self) -> int:
        return min(nic.port.mtu for nic in self.nics)

    @property
    def chain(self) -> list[str]:
        names = [self.sender.guest.name]
        for nic in self.nics[1::2]:
            names += [nic.port.network, nic.guest.name]
        return names

    def __str__(self) -> str:
        return f"{self.sender.guest.name} -> {self.receiver.guest.name}"
