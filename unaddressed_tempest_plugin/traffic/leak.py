# SPDX-License-Identifier: Apache-2.0
"""The leak probes. If net1 and net2 are joined, every other probe may still pass."""

import dataclasses
import re
from collections.abc import Callable, Iterator

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.guest.shell import GuestError
from unaddressed_tempest_plugin.record import AttemptRecord, Row
from unaddressed_tempest_plugin.traffic import attempt, frames, hops, packets, silence, tools
from unaddressed_tempest_plugin.traffic.capture import listen
from unaddressed_tempest_plugin.traffic.diagnosis import Diagnosis
from unaddressed_tempest_plugin.traffic.flow import Flow, Line
from unaddressed_tempest_plugin.traffic.loss import Resent
from unaddressed_tempest_plugin.traffic.probe import Captures
from unaddressed_tempest_plugin.traffic.trace import EITHER_WAY

WORDS = {True: "an answer", False: "silence"}
_EVERYONE = {"255.255.255.255": frames.BROADCAST, "224.0.0.1": frames.ALL_HOSTS}


class Round:
    """The middle VM asks, by ARP, for each endpoint's address on each of its NICs."""

    def __init__(self, line: Line) -> None:
        self.own = [(line.left, line.first), (line.right, line.third)]
        self.other = [(line.left, line.third), (line.right, line.first)]
        self._jobs = {
            (nic, end): tools.start(nic.guest, "arping", nic=nic.name, address=end.ip)
            for nic, end in self.other + self.own
        }
        self.delay = 0  # whole seconds that an answer took
        self._answered = {asked: self._result(asked, wait=True) for asked in self.own}
        # A late answer from the other network is a frame that Watch sees.
        self._answered |= {asked: self._result(asked, wait=False) for asked in self.other}

    def counts(self) -> bool:
        """Whether each endpoint answered at all. If not, its silence elsewhere means nothing."""
        pairs = zip(self.own, self.other[::-1], strict=True)
        return all(self._answered[own] or self._answered[other] for own, other in pairs)

    def right_so_far(self) -> bool:
        """Whether each endpoint answered on its own network."""
        return all(self._answered[asked] for asked in self.own)

    def attempt(self) -> AttemptRecord:
        answers = sum(self._answered[asked] for asked in self.own)
        outcome = ("silent", "partial", "delivered")[answers]
        return AttemptRecord(
            outcome, f"{answers} of 2 endpoints answered", answers == 2, 0, 2, answers
        )

    def findings(
        self, rows: list[Row], describe: hops.Describe, heard: Callable[[Nic, Nic], bool]
    ) -> Iterator[hops.Blame]:
        """heard: whether the second NIC has received what the first sends."""
        swapped = all(got != (asked in self.own) for asked, got in self._answered.items())
        for (nic, end), got in self._answered.items():
            want, port = (nic, end) in self.own, nic.port
            flow = f"{nic.guest.name} on {port.network} -> {end.guest.name}"
            rows.append(Row(flow, "arp", WORDS[want], WORDS[got], got == want))
            if got and swapped:
                text = f"should be on {port.network}, and is on {end.port.network}."
                yield hops.Blame([port.network], f"Swapped: {hops.port_of(nic, describe)} {text}")
            elif got and not want:
                yield hops.leak(end, nic, describe)
            elif want and not got and not swapped:
                if heard(end, nic):
                    blame = hops.lost(nic, end, describe, EITHER_WAY)
                else:
                    note = f"Nothing else that {end.guest.name} sends arrives either."
                    blame = hops.lost(end, nic, describe, note)
                problem = f"{nic.guest.name} got no ARP answer for {end.guest.name}."
                yield dataclasses.replace(blame, details=f"{problem} {blame.details}")

    def _result(self, asked: tuple[Nic, Nic], wait: bool) -> bool:
        job = self._jobs[asked]
        for _ in waiting.ticks(30, 0.03):
            if job.code() is not None:
                said = re.search(r"(?s)Sent (\d+) probe.*Received (\d+) re", job.output())
                if not said:
                    break
                if answered := said[2] != "0":
                    self.delay = max(self.delay, int(said[1]) - 1)
                return answered
            if not wait:
                job.stop()
                return False
        raise job.broken("gave no result")


class Watch:
    """From its construction on, no NIC may receive a frame of the other network.

    Such a frame is known by its source MAC, or by the stamp that `send` gives it. So the middle VM
    may route meanwhile, but it must not bridge.
    """

    def __init__(self, line: Line, captures: Captures) -> None:
        self.line, self.captures = line, captures
        self._rounds: list[Round] = []
        listen(captures)
        self._start = {nic: len(capture.packets) for nic, capture in captures.items()}

    def ask_endpoints(self, diagnosis: Diagnosis, timeout: float) -> float:
        """Each endpoint must answer ARP on its own network. Returns the delay of the answers."""
        rounds = []
        for _ in waiting.ticks(timeout, 0):
            rounds.append(Round(self.line))
            if rounds[-1].counts():
                break
        self._rounds += rounds
        if not rounds[-1].right_so_far():
            self.send()  # to tell in which direction frames are lost
            listen(self.captures, silence.HOLD)
            self._report_arp(diagnosis)
        return rounds[-1].delay

    def send(self) -> None:
        """From each NIC: unicast, broadcast and multicast, IP and not, as far as its guest can."""
        line, stamped = self.line, []
        self._stamps = {nic: frames.Stamps() for nic in line}
        for nic, peer in zip(line, (line.left, line.first, line.third, line.right), strict=True):
            if tools.can(nic.guest, "inject"):
                frames.inject(nic, self._frames(nic, peer))
                stamped.append(nic)
            elif nic.ip and nic.port.existing:  # every host there would answer a broadcast ping
                if tools.can(nic.guest, "arping"):
                    tools.start(nic.guest, "arping", nic=nic.name, address=nic.ip)
            elif nic.ip:
                values = {"nic": nic.name, "nonce": self._stamps[nic].nonce.hex()}
                for address in _EVERYONE:
                    tools.start(nic.guest, "ping-everyone", address=address, **values)
                stamped.append(nic)
        for nic in stamped:
            if nic in self.captures:
                self._await_sent(nic)

    def report(self, diagnosis: Diagnosis) -> None:
        """Add a row for each NIC, from what the captures have read."""
        if self._rounds:
            self._report_arp(diagnosis)
        for nic in self.captures:
            senders = self.line[2:] if nic in self.line[:2] else self.line[:2]
            counts = {
                sender: sum(self._is_from(sender, p) for p in self._heard(nic))
                for sender in senders
            }
            total = sum(counts.values())
            flow = f"{senders[0].port.network} -> {nic.guest.name} on {nic.port.network}"
            got = f"{total} frames" if total else "silence"
            tried = AttemptRecord("wrong" if total else "silent", got, not total, received=total)
            diagnosis.check.rows.append(Row(flow, "any frame", "silence", got, not total, [tried]))
            diagnosis.blame(*(hops.leak(s, nic, diagnosis.describe) for s in senders if counts[s]))

    def _report_arp(self, diagnosis: Diagnosis) -> None:
        rows = diagnosis.check.rows
        findings = list(self._rounds[-1].findings(rows, diagnosis.describe, self._has_stamp))
        for n, found in enumerate(findings):
            if found.lost_on and found.lost_on.near in self.captures:
                sent = [p for p in self._heard(found.lost_on.near) if p.ethertype == packets.ARP]
                own = (p for p in sent if p.source_mac == found.lost_on.near.mac)
                findings[n] = dataclasses.replace(found, packet=next(own, None))
        diagnosis.blame(*findings)
        diagnosis.note_loss(
            Flow(self.line), findings, lambda _: Resent(Round(self.line).right_so_far())
        )
        rows[0].attempts = [each.attempt() for each in self._rounds]

    def _await_sent(self, nic: Nic) -> None:
        for _ in waiting.ticks(attempt.STARTUP, 0.05):
            self.captures[nic].read()
            if self._has_stamp(nic, nic):
                return
        raise GuestError(nic.guest.name, f"the leak probe sent nothing on {nic.name}")

    def _heard(self, nic: Nic) -> list[packets.Packet]:
        return self.captures[nic].packets[self._start[nic] :]

    def _has_stamp(self, sender: Nic, nic: Nic) -> bool:
        """True if the NIC has no capture, since it is then not known to have missed the frames."""
        nonce = self._stamps[sender].nonce
        return nic not in self.captures or any(nonce in p.frame for p in self._heard(nic))

    def _is_from(self, sender: Nic, packet: packets.Packet) -> bool:
        return packet.source_mac == sender.mac or self._stamps[sender].nonce in packet.frame

    def _frames(self, nic: Nic, peer: Nic) -> list[bytes]:
        """No guest answers or forwards these: the protocol is one for experiments."""
        built = []
        for address, mac in [("255.255.255.255", peer.mac), *_EVERYONE.items()]:
            body = self._stamps[nic].payload(0, 44)
            ip = packets.ipv4(nic.ip or "0.0.0.0", address, packets.EXPERIMENTAL_IP, body, ttl=1)
            for ethertype in packets.IPV4, packets.EXPERIMENTAL:
                built.append(packets.ethernet(mac, nic.mac, ethertype) + ip)
        return built
