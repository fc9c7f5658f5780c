# SPDX-License-Identifier: Apache-2.0
"""The ports between which a packet was lost, and what dropped it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class BoundPort:
    """A Neutron port of a guest, as the account sees it. Only an admin sees the host.

    body: what Neutron says of it.
    plugged: the id of the port that has the tap: a subport's parent, or else its own.
    tag: a subport's VLAN on that tap.
    """

    guest: str
    network: str
    body: Mapping[str, Any]
    host: str
    plugged: str
    tag: int | None = None

    def device(self, prefix: str = "tap") -> str:
        return f"{prefix}{self.plugged[:11]}"

    def __str__(self) -> str:
        return f"{self.guest}'s port on {self.network}"


@dataclass(frozen=True)
class Cause:
    """device, rule: as the host's tools name them.

    words: end the sentence "Dropped on HOST, on the way to PORT, ".
    port: the one on whose side it is, if that is known.
    """

    device: str
    words: str
    rule: str = ""
    port: BoundPort | None = None
