# SPDX-License-Identifier: Apache-2.0
"""What every probe has in common."""

import copy
import enum
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.traffic.capture import Capture
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.packets import Packet

# The attributes of a Packet that no network may change, with their names for a message.
UNCHANGED = {
    "source": "source address",
    "destination": "destination address",
    "ttl": "TTL",
    "source_port": "source port",
    "number": "destination port",
    "source_mac": "source MAC",
    "destination_mac": "destination MAC",
    "payload": "payload",
}


class Outcome(enum.Enum):
    """A probe that could not be made is none of these: it raises GuestError."""

    SILENT = "nothing reached the receiver"
    PARTIAL = "some of it is missing, and what arrived is right"
    WRONG = "something arrived altered, twice, or by another way"
    DELIVERED = "as wanted"


class Identity(NamedTuple):
    """What makes a packet the same one on each NIC that it crosses."""

    number: object
    is_reply: bool = False


@dataclass(frozen=True)
class Seen:
    """What one attempt has shown so far. The text is for people: nothing is decided by it."""

    outcome: Outcome
    text: str
    sent: int | None = None  # None if only the NIC's counters can tell
    received: int = 0
    replies: int = 0
    duplicates: int = 0
    altered: int = 0  # pings whose payload changed
    lost: int = 1  # packets, where it is silent or partial
    lost_replies: int = 0
    parts: Mapping[str, str] = field(default_factory=dict)  # a table's rows, as `defects` has them
    sources: tuple[str, ...] = ()
    ttls: tuple[int, ...] = ()
    sent_hash: str = ""
    received_hash: str = ""
    # Tells this attempt's packets from all others, in any capture.
    identify: Callable[[Packet], Identity | None] | None = field(default=None, compare=False)


DENIED = 50  # the packets that one attempt at a silence sends
Captures = Mapping[Nic, Capture]
Sightings = Generator[Seen, None, None]


class Probe:
    """Something to send along a flow, and the way to see whether it arrived."""

    name: str
    sender_does: tuple[str, ...] = ()  # actions of tools.COMMANDS
    receiver_does: tuple[str, ...] = ()
    packets = 1  # each NIC on the way counts at least so many
    size = 0  # and so many bytes
    full_size = False  # whether its packets are as large as the smallest MTU on the way
    answered = False  # whether as many packets must come back
    resends = False  # if so a stray loss cannot stop it, and it is not tried again for one
    measures_loss = False  # if so it is made once, and may lose the share that is allowed
    fixed_port = False  # if so its packets look like those of its earlier attempts
    optional = False  # if so a claim is proved without it, where a guest has no tool for it

    @property
    def unchanged(self) -> Mapping[str, str]:
        return UNCHANGED

    @property
    def fallback(self) -> "Probe | None":
        """Another way to probe the same, for a guest that lacks the tools."""
        return None

    def want(self, flow: Flow) -> str:
        raise NotImplementedError

    def attempt(self, flow: Flow, captures: Captures) -> Sightings:
        """Send with a fresh nonce, then yield what has been seen so far, as often as asked."""
        raise NotImplementedError

    def for_silence(self) -> "list[Probe]":
        """What to send where nothing may arrive: enough packets to find a leak of one in DENIED."""
        many = copy.copy(self)
        many.packets = max(self.packets, DENIED)
        return [many]

    @staticmethod
    def outcome(*, wrong: bool, whole: bool, any_arrived: bool) -> Outcome:
        if wrong:
            return Outcome.WRONG
        if whole:
            return Outcome.DELIVERED
        return Outcome.PARTIAL if any_arrived else Outcome.SILENT
