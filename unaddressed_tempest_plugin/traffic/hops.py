# SPDX-License-Identifier: Apache-2.0
"""What each NIC on the way counted, and so where a packet was lost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from unaddressed_tempest_plugin.guest.nic import Counters, Nic, Port
from unaddressed_tempest_plugin.traffic.flow import Flow, Hop
from unaddressed_tempest_plugin.traffic.packets import Packet
from unaddressed_tempest_plugin.traffic.probe import Probe

Describe = Callable[[Port], str]
EITHER_END = "The cause may be at the sender's port, at the receiver's port, or between them."
TWO_HOSTS = "The two ports are on different hosts."


@dataclass(frozen=True)
class Blame:
    places: Sequence[str]  # networks or a guest; none if it is not known, and two for a leak
    sentence: str
    details: str = ""
    what: str = ""  # with `hop`: Lost, Altered or Duplicated
    hop: Hop | None = None
    packet: Packet | None = None  # one that was lost

    @property
    def lost_on(self) -> Hop | None:
        return self.hop if self.what == "Lost" else None

    @property
    def short(self) -> str:
        """The sentence without the ports' details."""
        if not self.hop:
            return self.sentence
        near, far = (nic.guest.name for nic in self.hop)
        return f"{self.what} on {self.hop.name}, between {near} and {far}."

    @property
    def other_direction(self) -> str:
        return f"{self.what} on {self.places[0]} in the other direction too."

    def mirrors(self, other: "Blame") -> bool:
        return bool(self.hop and (self.what, self.hop[::-1]) == (other.what, other.hop))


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
    hop = Hop(sender, receiver)
    near, far = (port_of(nic, describe) for nic in hop)
    return Blame([hop.name], f"{what} on {hop.name}, between {near} and {far}.", note, what, hop)


def lost(
    sender: Nic, receiver: Nic, describe: Describe, note: str = "", packet: Packet | None = None
) -> Blame:
    notes = note, EITHER_END, TWO_HOSTS if Hop(sender, receiver).changes_host else ""
    found = on_network("Lost", sender, receiver, describe, " ".join(filter(None, notes)))
    return replace(found, packet=packet)


def diverted(nic: Nic, describe: Describe) -> Blame:
    network, port = nic.port.network, port_of(nic, describe)
    return Blame([network], f"Diverted on {network}: the traffic arrives, but goes past {port}.")


def in_or_beside(flow: Flow, what: str = "Lost or altered") -> Blame:
    """Of a flow through a VM that cannot be looked into."""
    between = f"between {flow.sender.guest.name} and {flow.receiver.guest.name}"
    return Blame(flow.chain[1:-1], f"{what} {between}, in {flow.opaque} or on a network beside it.")


def in_guest(guest: str, how: str = "received it and sent nothing on") -> Blame:
    return Blame([guest], f"Lost inside the guest {guest}, which {how}.")


def unfinished_checksum(nic: Nic) -> Blame:
    """A capture cannot show whether the guest was told that the checksum is offloaded."""
    guest, network = nic.guest.name, nic.port.network
    return Blame(
        [],
        f"The place is not known: {guest} received it with an unfinished checksum, and did not "
        "send it on.",
        f"Either checksum offload is broken on {network}, or {guest} dropped it.",
    )


def leak(sender: Nic, hearer: Nic, describe: Describe) -> Blame:
    source, target = sender.port.network, hearer.port.network
    text = (
        f"Leak from {source} to {target}: {port_of(hearer, describe)} "
        f"received frames that {sender.guest.name} sent on {source}."
    )
    return Blame([target, source], text)
