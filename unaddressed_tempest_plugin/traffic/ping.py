"""ICMP echo. The captures at both ends judge it, so a slow guest is not mistaken for loss."""

import secrets
from collections.abc import Iterable

from unaddressed_tempest_plugin.guest.vm import Job
from unaddressed_tempest_plugin.traffic import tools
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.packets import Packet
from unaddressed_tempest_plugin.traffic.probe import (
    SILENCE,
    Attempt,
    Captures,
    Outcome,
    Probe,
    Seen,
)

TIMESTAMP = 16  # ping writes its own over the start of the payload


class Pinging:
    """One run of ping."""

    def __init__(self, flow: Flow, count: int, interval: float, size: int = 56) -> None:
        nonce = secrets.token_bytes(16)
        self.pattern = (nonce * size)[TIMESTAMP:size]
        self.job: Job = tools.start(
            flow.sender.guest,
            "ping",
            address=flow.to,
            count=count,
            interval=interval,
            size=size,
            nonce=nonce.hex(),
        )

    def among(self, packets: Iterable[Packet], kind: str) -> list[Packet]:
        if self.job.code() not in (None, 0, 1):
            raise self.job.broken("failed")
        return [p for p in packets if p.kind == kind and p.payload[TIMESTAMP:] == self.pattern]


class Ping(Probe):
    sender_does = ("ping",)
    answered = True

    def __init__(self, name: str, count: int, full_size: bool = False) -> None:
        self.name, self.packets, self.full_size = name, count, full_size

    def want(self, flow: Flow) -> str:
        return self._text(flow, self.packets, flow.seen_from, 64 - flow.routers, self.packets)

    def attempt(self, flow: Flow, captures: Captures) -> Attempt:
        headers = 28 if flow.version == 4 else 48
        ping = Pinging(flow, self.packets, 0.002, flow.mtu - headers if self.full_size else 56)
        try:
            while True:
                if not (requests := ping.among(captures[flow.receiver].read(), "request")):
                    yield SILENCE
                    continue
                replies = ping.among(captures[flow.sender].read(), "reply")
                yield self._judge(flow, requests, [p for p in replies if p.source == flow.to])
        finally:
            ping.job.stop()

    def _judge(self, flow: Flow, requests: list[Packet], replies: list[Packet]) -> Seen:
        sources = ", ".join(sorted({p.source for p in requests}))
        ttl = min(p.ttl for p in requests)
        text = self._text(flow, len(requests), sources, ttl, len(replies))
        if any(len({p.number for p in each}) < len(each) for each in (requests, replies)):
            return Seen(Outcome.WRONG, f"{text}, with duplicates")
        if text == self.want(flow):
            return Seen(Outcome.DELIVERED, text)
        return Seen(Outcome.WRONG if replies else Outcome.PARTIAL, text)

    def _text(self, flow: Flow, count: int, source: str, ttl: int, replies: int) -> str:
        size = f" of {flow.mtu} B" if self.full_size else ""
        return f"{count}{size} from {source}, ttl {ttl}, {replies} replies"
