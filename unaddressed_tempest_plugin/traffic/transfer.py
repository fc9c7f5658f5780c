"""UDP and TCP, from one socket to another. Each attempt has a random payload."""

import hashlib
import itertools
import re

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.guest.vm import Guest, Job
from unaddressed_tempest_plugin.traffic import tools
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.packets import Packet
from unaddressed_tempest_plugin.traffic.probe import Attempt, Captures, Identity, Probe, Seen

PORTS = itertools.cycle(range(20000, 30000))
_HASH_DIGITS = 32


class Transfer(Probe):
    """So many random bytes, by "tcp" or in one "udp" datagram, which must keep their hash.

    port: by default a fresh one for each attempt. If a server of the receiver's own has it, as SSH
        has 22, only the datagram or TCP's handshake is checked.
    """

    def __init__(self, protocol: str, size: int, port: int | None = None) -> None:
        self.protocol, self.size, self.port = protocol, size, port
        self.name = f"{protocol}/{port}" if port else protocol
        self.answered = self.resends = protocol == "tcp"
        self.sender_does, self.receiver_does = (f"{protocol}-send",), (f"{protocol}-listen",)

    def want(self, flow: Flow) -> str:
        source = "" if flow.opaque else f" from {flow.seen_from}"
        return f"{self.size} B{source}, same hash"

    def attempt(self, flow: Flow, captures: Captures) -> Attempt:
        transfer = _Transferring(self, flow)
        for nic in (flow.sender, flow.receiver) if self.port else ():
            captures[nic].read()  # what an earlier attempt sent to that port
            captures[nic].mark()
        try:
            transfer.start()
            while True:
                yield transfer.observe(captures)
        finally:
            for job in transfer.jobs:
                job.stop()


class _Transferring:
    """One attempt."""

    def __init__(self, probe: Transfer, flow: Flow) -> None:
        self.protocol, self.size, self.flow = probe.protocol, probe.size, flow
        self.port = probe.port or next(PORTS)
        self.sender, self.receiver = flow.sender.guest, flow.receiver.guest
        self.received = self.receiver.path("received")
        self.jobs: list[Job] = []
        self.taken = bool(probe.port) and _is_taken(self.receiver, self.protocol, self.port)

    def start(self) -> None:
        sent = self.sender.path("sent")
        if not self.taken:
            self.listener = self._start(self.receiver, "listen", file=self.received)
        self.sender.run(f"exec dd if=/dev/urandom of={sent} bs={self.size} count=1")
        self.sent_hash = _hash(self.sender, sent)
        if not self.taken:
            await_listener(self.listener, self.protocol, self.port)
        self._start(self.sender, "send", file=sent)

    def identify(self, packet: Packet) -> Identity | None:
        if packet.kind != self.protocol or self.port not in (packet.number, packet.source_port):
            return None
        sequence = (packet.body[4:8], len(packet.payload)) if self.protocol == "tcp" else 0
        return Identity(sequence, is_reply=packet.number != self.port)

    def observe(self, captures: Captures) -> Seen:
        nic = self.flow.receiver
        at_receiver = self.flow.own(nic, captures[nic].read())
        arrived = [p for p in at_receiver if (p.kind, p.number) == (self.protocol, self.port)]
        if self.flow.opaque:  # that VM may use the port too, as for its own DHCP
            arrived = [p for p in arrived if p.destination == nic.ip]
        if self.taken and self.protocol == "tcp":
            return self._handshake(arrived, at_receiver, captures[self.flow.sender].read())
        code = 0 if self.taken else self.listener.code()
        if code is not None and code > 1:
            raise self.listener.broken(f"died with exit code {code}")
        sources = sorted({p.source for p in arrived})
        duplicates = max(0, len(arrived) - 1) if self.protocol == "udp" else 0  # TCP may resend
        size, received_hash = self._received(arrived, finished=code is not None and not self.taken)
        same = received_hash == self.sent_hash

        if not arrived:
            text = "silence"
        elif not received_hash:
            text = f"stalled after {size} of {self.size} B from {' and '.join(sources)}"
        else:
            text = f"{size} B from {' and '.join(sources)}, {'same' if same else 'different'} hash"
            text += ", duplicated" if duplicates else ""
            text += ", but no socket took it" if code is None else ""
        altered = bool(received_hash) and not same
        source_right = self.flow.opaque or sources == [self.flow.seen_from]
        return Seen(
            Probe.outcome(
                wrong=bool(arrived) and (altered or duplicates > 0 or not source_right),
                whole=bool(arrived) and same and code is not None,
                any_arrived=bool(arrived),
            ),
            text,
            sent=self.size,
            received=size,
            duplicates=duplicates,
            sources=tuple(sources),
            ttls=tuple(sorted({p.ttl for p in arrived})),
            sent_hash=self.sent_hash,
            received_hash=received_hash,
            identify=self.identify,
        )

    def _handshake(self, arrived: list[Packet], *ends: list[Packet]) -> Seen:
        """The SYN must arrive, and so must a SYN-ACK, if the receiver sent one."""
        answered, heard = (
            any((p.kind, p.source_port) == ("tcp", self.port) for p in end) for end in ends
        )
        whole = bool(arrived) and answered == heard
        text = (
            "the handshake" if whole else "a SYN, whose answer was lost" if arrived else "silence"
        )
        outcome = Probe.outcome(wrong=False, whole=whole, any_arrived=bool(arrived))
        return Seen(outcome, text, sent=1, received=len(arrived), identify=self.identify)

    def _received(self, arrived: list[Packet], finished: bool) -> tuple[int, str]:
        """The size so far, and the hash once there is one."""
        if not arrived:
            return 0, ""
        if self.protocol == "udp" and not finished:
            # The guest drops a datagram whose checksum is wrong. That must not pass for a loss.
            payload = arrived[0].payload
            return len(payload), hashlib.sha512(payload).hexdigest()[:_HASH_DIGITS]
        digest = _hash(self.receiver, self.received) if finished else ""
        if digest == self.sent_hash:
            return self.size, digest
        return int(self.receiver.run(f"exec wc -c <{self.received}")), digest

    def _start(self, guest: Guest, verb: str, file: str) -> Job:
        job = start_end(guest, f"{self.protocol}-{verb}", self.flow, self.port, file=file)
        self.jobs.append(job)
        return job


def start_end(guest: Guest, action: str, flow: Flow, port: int, **values: str) -> Job:
    """Start a flow's listener, or its sender."""
    values |= {"address": flow.to, "host": flow.to if flow.version == 4 else f"[{flow.to}]"}
    return tools.start(guest, action, version=flow.version, port=port, **values)


def await_listener(listener: Job, protocol: str, port: int) -> None:
    for _ in waiting.ticks(30, 0.02):
        if _is_taken(listener.guest, protocol, port):
            return
        if listener.code() is not None:
            break
    raise listener.broken("did not listen")


def _is_taken(guest: Guest, protocol: str, port: int) -> bool:
    """By a socket that has no peer."""
    sockets = guest.run(f"cat /proc/net/{protocol} /proc/net/{protocol}6 || :")
    return bool(re.search(rf":{port:04X} 0+:0000 ", sockets))


def _hash(guest: Guest, file: str) -> str:
    """SHA-512 takes an emulated guest half as long as SHA-256."""
    return guest.run(f"exec sha512sum {file}")[:_HASH_DIGITS]
