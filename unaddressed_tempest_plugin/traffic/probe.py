"""What every probe has in common."""

import enum
from collections.abc import Generator, Mapping
from dataclasses import dataclass

from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.traffic.capture import Capture
from unaddressed_tempest_plugin.traffic.flow import Flow


class Outcome(enum.Enum):
    """A probe that could not be made is none of these: it raises GuestError."""

    SILENT = "nothing reached the receiver"
    PARTIAL = "something reached it, but did not complete"
    WRONG = "it completed, but not as wanted"
    DELIVERED = "as wanted"


@dataclass(frozen=True)
class Seen:
    outcome: Outcome
    text: str


SILENCE = Seen(Outcome.SILENT, "silence")
Captures = Mapping[Nic, Capture]
Attempt = Generator[Seen, None, None]


class Probe:
    name: str
    sender_does: tuple[str, ...] = ()  # actions of tools.COMMANDS
    receiver_does: tuple[str, ...] = ()
    packets = 1  # each NIC on the way counts at least so many
    size = 0  # and so many bytes
    answered = False  # whether as many packets must come back

    def want(self, flow: Flow) -> str:
        raise NotImplementedError

    def attempt(self, flow: Flow, captures: Captures) -> Attempt:
        """Send with a fresh nonce, then yield what has been seen so far, as often as asked."""
        raise NotImplementedError
