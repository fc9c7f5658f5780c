# SPDX-License-Identifier: Apache-2.0
"""A loss on one network, with the way to make it happen again while the cloud's hosts watch."""

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.traffic.flow import Flow, Hop
from unaddressed_tempest_plugin.traffic.packets import Packet
from unaddressed_tempest_plugin.traffic.probe import Captures, Identity, Outcome, Probe

Identify = Callable[[Packet], Identity | None]
PATIENCE = 2.5  # seconds without progress, in which an ARP request is repeated twice


class Resent(NamedTuple):
    """attempts: for each, what tells its packets from all others."""

    delivered: bool
    attempts: Sequence[Identify] = ()


@dataclass(frozen=True)
class Loss:
    """packet: one that was lost on the hop, if a guest captured it.

    send_again: is given the seconds that it may take.
    """

    flow: Flow
    hop: Hop
    packet: Packet | None
    send_again: Callable[[float], Resent]

    @property
    def is_request(self) -> bool:
        """Whether the hop goes the flow's way, and not that of its replies."""
        return Hop(*self.hop[::-1]) not in self.flow.hops

    @property
    def macs(self) -> list[str]:
        """Those that the flow's packets come from or go to."""
        others = [self.packet.source_mac] if self.packet else []
        return list(dict.fromkeys([*(nic.mac for nic in (*self.flow.nics, *self.hop)), *others]))


def send_again(flow: Flow, probe: Probe, captures: Captures, seconds: float) -> Resent:
    """Until it is lost again, since a fault may come and go. This changes no verdict."""
    end, attempts = time.monotonic() + seconds, []
    for _ in waiting.ticks(seconds - PATIENCE, 0):
        for capture in captures.values():
            capture.read()
            capture.mark()
        with contextlib.closing(probe.attempt(flow, captures)) as sightings:
            progress, due = "", end
            for _ in waiting.ticks(end - time.monotonic(), 0.2):
                seen = next(sightings)
                if seen.text != progress:
                    progress, due = seen.text, time.monotonic() + PATIENCE
                if seen.outcome is Outcome.DELIVERED or time.monotonic() > due:
                    break
        attempts += [seen.identify] if seen.identify else []
        if seen.outcome is not Outcome.DELIVERED:
            return Resent(False, attempts)
    return Resent(True)
