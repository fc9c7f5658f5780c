# SPDX-License-Identifier: Apache-2.0
"""UDP and TCP, from one socket to another. Each attempt has a random payload."""

import contextlib
import hashlib
import itertools
import re
import secrets
import struct

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.guest.vm import Guest, Job
from unaddressed_tempest_plugin.traffic import frames, packets, tools
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.packets import Packet
from unaddressed_tempest_plugin.traffic.ping import full_size_of
from unaddressed_tempest_plugin.traffic.probe import (
    DENIED,
    Captures,
    Identity,
    Probe,
    Seen,
    Sightings,
)

PORTS = itertools.cycle(range(20000, 30000))
_HASH_DIGITS = 32


class Transfer(Probe):
    """Random bytes, which must keep their hash.

    protocol: "tcp", or "udp" for one datagram.
    size: in bytes. With 0, a datagram as large as the MTU allows.
    port: by default a fresh one for each attempt. If a server of the receiver's own has it, as SSH
        has 22, only the datagram or TCP's handshake is checked.
    """

    def __init__(self, protocol: str, size: int, port: int | None = None) -> None:
        self.protocol, self.size, self.port = protocol, size, port
        self.name = f"{protocol}/{port}" if port else protocol
        self.answered = self.resends = protocol == "tcp"
        self.sender_does, self.receiver_does = (f"{protocol}-send",), (f"{protocol}-listen",)
        self.fixed_port = bool(port)

    @property
    def fallback(self) -> Probe | None:
        return Datagram(self.size, self.port) if self.protocol == "udp" else None

    def for_silence(self) -> list[Probe]:
        return [self, Burst(self.protocol, self.port, DENIED)]

    def want(self, flow: Flow) -> str:
        source = "" if flow.opaque else f" from {flow.seen_from}"
        return f"{self.size or full_size_of(flow)} B{source}, same hash"

    def attempt(self, flow: Flow, captures: Captures) -> Sightings:
        transfer = _Transferring(self, flow)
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
        self.protocol, self.size, self.flow = probe.protocol, probe.size or full_size_of(flow), flow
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
        if not _is_for(packet, self.flow, self.protocol, self.port):
            return None
        sequence = (packet.body[4:8], len(packet.payload)) if self.protocol == "tcp" else 0
        return Identity(sequence, is_reply=packet.number != self.port)

    def observe(self, captures: Captures) -> Seen:
        nic = self.flow.receiver
        at_receiver = self.flow.own(nic, captures[nic].read())
        arrived = [p for p in at_receiver if self.identify(p) and p.number == self.port]
        arrived = [p for p in arrived if p.source_mac != nic.mac]  # not the other direction's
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


class _Captured(Probe):
    """Packets for a port on which nothing listens. Only the captures at the two ends judge them."""

    def __init__(self, name: str, protocol: str, port: int | None, count: int) -> None:
        self.name, self.protocol, self.port, self.packets = name, protocol, port, count
        self.fixed_port = bool(port)

    def want(self, flow: Flow) -> str:
        return f"{self.packets}" + ("" if flow.opaque else f" from {flow.seen_from}")

    def send(self, flow: Flow, port: int, captures: Captures) -> Job | None:
        raise NotImplementedError

    def attempt(self, flow: Flow, captures: Captures) -> Sightings:
        port = self.port or next(PORTS)

        def identify(packet: Packet) -> Identity | None:
            ours = _is_for(packet, flow, self.protocol, port) and packet.number == port
            return Identity(packet.source_port) if ours else None

        with self.send(flow, port, captures) or contextlib.nullcontext():
            while True:
                heard = flow.own(flow.receiver, captures[flow.receiver].read())
                arrived = [p for p in heard if identify(p) and p.source_mac != flow.receiver.mac]
                count, sources = len(set(map(identify, arrived))), {p.source for p in arrived}
                source_right = flow.opaque or sources <= {flow.seen_from}
                yield Seen(
                    self.outcome(
                        wrong=not source_right, whole=count >= self.packets, any_arrived=count > 0
                    ),
                    f"{count} from {' and '.join(sorted(sources))}" if count else "silence",
                    received=count,
                    lost=self.packets - count,
                    identify=identify,
                )


class Burst(_Captured):
    """count SYNs or datagrams, each from its own port. A transfer would hide their loss.

    It is sent raw, to the MAC to which the sender has sent an earlier probe.
    protocol, port: as for Transfer.
    """

    sender_does, optional = ("inject",), True

    def __init__(self, protocol: str, port: int | None = None, count: int = 100) -> None:
        super().__init__(f"{protocol} burst", protocol, port, count)

    def send(self, flow: Flow, port: int, captures: Captures) -> None:
        nic, first = flow.sender, 10000 + secrets.randbelow(9000)
        captures[nic].read()
        earlier = (p for p in reversed(captures[nic].packets) if p.destination == flow.to)
        mac = next((p.destination_mac for p in earlier), flow.nics[1].mac)
        ends, built = (nic.ip, flow.to), []
        for source in range(first, first + self.packets):
            if self.protocol == "tcp":
                kind, body = packets.TCP, struct.pack("!HHI4xHH4x", source, port, 1, 0x5002, 65535)
            else:
                kind, body = packets.UDP, struct.pack("!HH36x", source, port)
            body = packets.finished(*ends, kind, body)
            built.append(packets.ip_frame(mac, nic.mac, ends, kind, body, 64))
        frames.inject(nic, built, peer=flow.nics[1])


class Datagram(_Captured):
    """One UDP datagram, for guests that cannot send a file, or cannot listen."""

    sender_does = ("udp-any",)

    def __init__(self, size: int, port: int | None) -> None:
        super().__init__(f"udp/{port}" if port else "udp", "udp", port, 1)
        self._size = size

    def send(self, flow: Flow, port: int, captures: Captures) -> Job:
        guest, size = flow.sender.guest, min(self._size or full_size_of(flow), 32000)
        file = guest.file(secrets.token_bytes(size))
        return start_end(guest, "udp-any", flow, port, file=file, before=port - 1, whole=size + 28)


def _is_for(packet: Packet, flow: Flow, protocol: str, port: int) -> bool:
    """A VM that cannot be looked into may use the port too, as for its own DHCP."""
    if flow.opaque and flow.receiver.ip not in (packet.source, packet.destination):
        return False
    return packet.kind == protocol and port in (packet.number, packet.source_port)


def start_end(guest: Guest, action: str, flow: Flow, port: int, **values: object) -> Job:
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
