"""Ethernet frames that are not IP. Each must arrive once, byte for byte."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.traffic import packets, tools
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.probe import (
    SILENCE,
    Attempt,
    Captures,
    Outcome,
    Probe,
    Seen,
)

BROADCAST = "ff:ff:ff:ff:ff:ff"
MULTICAST = "03:00:00:00:88:b5"  # locally administered


def inject(nic: Nic, frames: Sequence[bytes]) -> None:
    """Send frames that all have one length."""
    guest, file = nic.guest, nic.guest.path("frames")
    send = tools.command(guest, "inject", nic=nic.name, size=len(frames[0]), file=file)
    guest.shell.run(f"cat >{file}; exec {send}", 30, stdin=b"".join(frames))


@dataclass
class Frames(Probe):
    name: str
    destination: str | None = None  # by default the receiver's MAC
    foreign: bool = False  # from a MAC that no port has
    full_size: bool = False
    sent_tag: int | None = None
    seen_tag: int | None = None

    sender_does = ("inject",)
    packets = 5

    def want(self, flow: Flow) -> str:
        tag = "" if self.seen_tag is None else f", tag {self.seen_tag}"
        return f"{self.packets} frames intact{tag}"

    def attempt(self, flow: Flow, captures: Captures) -> Attempt:
        nonce = secrets.token_bytes(16)
        source = f"02:00:{nonce[:4].hex(':')}" if self.foreign else flow.sender.mac
        ends = self.destination or flow.receiver.mac, source, packets.EXPERIMENTAL
        size = flow.mtu if self.full_size else 64
        payloads = [nonce + secrets.token_bytes(size - len(nonce)) for _ in range(self.packets)]
        wanted = sorted(packets.ethernet(*ends, self.seen_tag) + each for each in payloads)
        inject(flow.sender, [packets.ethernet(*ends, self.sent_tag) + each for each in payloads])
        while True:
            arrived = sorted(p.frame for p in captures[flow.receiver].read() if nonce in p.frame)
            if arrived == wanted:
                yield Seen(Outcome.DELIVERED, self.want(flow))
            elif arrived:
                intact = len(set(arrived) & set(wanted))
                text = f"{len(arrived)} frames, {intact} intact, header {arrived[0][:18].hex()}"
                yield Seen(Outcome.WRONG, text)
            else:
                yield SILENCE


TO_ALL = Frames("broadcast", destination=BROADCAST)
EVERY_KIND = (
    Frames("unicast"),
    TO_ALL,
    Frames("multicast", destination=MULTICAST),
    Frames("foreign", foreign=True),
    Frames("mtu", full_size=True),
)
