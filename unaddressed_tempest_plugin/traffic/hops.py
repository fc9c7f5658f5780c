"""What each NIC on the way counted, and so where a packet was lost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from unaddressed_tempest_plugin.guest.nic import Counters, Nic, Port
from unaddressed_tempest_plugin.traffic.flow import Flow, Hop
from unaddressed_tempest_plugin.traffic.probe import Probe

Describe = Callable[[Port], str]
EITHER_END = "The cause may be at the sender's port, at the receiver's port, or between them."
CHANGES_HOST = "This is where traffic changes host."


@dataclass(frozen=True)
class Blame:
    places: Sequence[str]  # networks or a guest; none if it is not known, and two for a leak
    text: str
    lost_on: Hop | None = None


@dataclass(frozen=True)
class Way:
    """One direction: its NICs alternately send and receive."""

    nics: Sequence[Nic]
    counts: Sequence[Counters]

    def __str__(self) -> str:
        text = self.nics[0].guest.name
        for n in range(0, len(self.nics), 2):
            sent, received, far = self.counts[n], self.counts[n + 1], self.nics[n + 1]
            text += f" --{sent.packets}--> [{far.port.network}] --{received.packets}--> "
            text += far.guest.name
        return text

    def short(self, packets: int, size: int = 0) -> Nic | None:
        """The first NIC that counted less than this."""
        pairs = zip(self.nics, self.counts, strict=True)
        return next((nic for nic, c in pairs if c.packets < packets or c.bytes < size), None)

    def loss(self, describe: Describe) -> Blame | None:
        """Other traffic is counted too, so only a count that falls on the way shows anything."""
        for n in range(0, len(self.nics), 2):
            sent, received = self.counts[n : n + 2]
            # Offloads change the number of packets, but only loss takes bytes away.
            if received.packets < sent.packets and received.bytes < sent.bytes:
                return lost(self.nics[n], self.nics[n + 1], describe)
        return None


class Meter:
    """Counter changes since construction."""

    def __init__(self, flow: Flow) -> None:
        self.nics = flow.nics
        self.start = {nic: nic.counters() for nic in flow.nics}

    def risen(self, nic: Nic) -> tuple[Counters, Counters]:
        rx, tx = (
            Counters(now.packets - then.packets, now.bytes - then.bytes)
            for now, then in zip(nic.counters(), self.start[nic], strict=True)
        )
        return rx, tx

    def ways(self) -> tuple[Way, Way]:
        """There and back."""
        risen = {nic: self.risen(nic) for nic in self.nics}
        there, back = (
            Way(nics, [risen[nic][n % 2 == 0] for n, nic in enumerate(nics)])
            for nics in (self.nics, self.nics[::-1])
        )
        return there, back


def bypassed(probe: Probe, size: int, there: Way, back: Way) -> Nic | None:
    """A NIC that delivered traffic should have crossed, and did not."""
    return there.short(probe.packets, size) or back.short(probe.packets * probe.answered)


def port_of(nic: Nic, describe: Describe) -> str:
    return f"{nic.guest.name}'s port {describe(nic.port)}"


def on_network(what: str, sender: Nic, receiver: Nic, describe: Describe, note: str = "") -> Blame:
    ends = [port_of(nic, describe) for nic in (sender, receiver)]
    network = Hop(sender, receiver).name
    text = f"{what} on {network}, between {ends[0]} and {ends[1]}.\n{note}"
    return Blame([network], text.strip())


def lost(sender: Nic, receiver: Nic, describe: Describe, note: str = "") -> Blame:
    hop = Hop(sender, receiver)
    note += CHANGES_HOST if hop.changes_host else EITHER_END
    return replace(on_network("Lost", *hop, describe, note), lost_on=hop)


def in_guest(guest: str) -> Blame:
    return Blame([guest], f"Lost inside the guest {guest}, which received it and sent nothing on.")


def unfinished_checksum(nic: Nic) -> Blame:
    """A capture cannot show whether the guest was told that the checksum is offloaded."""
    guest, network = nic.guest.name, nic.port.network
    text = (
        f"The place is not known: {guest} received it with an unfinished checksum, and did not "
        f"send it on.\nEither checksum offload is broken on {network}, or {guest} dropped it."
    )
    return Blame([], text)


def leak(sender: Nic, hearer: Nic, describe: Describe) -> Blame:
    source, target = sender.port.network, hearer.port.network
    text = (
        f"Leak from {source} to {target}: {port_of(hearer, describe)} "
        f"received frames that {sender.guest.name} sent on {source}."
    )
    return Blame([target, source], text)
