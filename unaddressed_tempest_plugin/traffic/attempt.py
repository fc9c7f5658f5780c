# SPDX-License-Identifier: Apache-2.0
"""One try of one probe: send it, and watch until it has arrived or has stopped making progress."""

import contextlib
import dataclasses
import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from unaddressed_tempest_plugin import defects, record
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.guest.shell import GuestError
from unaddressed_tempest_plugin.traffic import hops, packets
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.probe import Captures, Outcome, Probe, Seen

LOG = logging.getLogger(__name__)
SLOWEST = 30  # seconds for a TCP transfer, which a lossy path can keep going for hours
STARTUP = 15  # seconds that a guest may take to send its first packet


@dataclass
class Attempt:
    flow: Flow
    probe: Probe
    seen: Seen
    there: hops.Way
    back: hops.Way
    starts: Mapping[Nic, int]  # how many packets each capture held before it
    sent: bool  # whether the sender's own capture shows it leave
    bypassed: Nic | None = None
    seconds: float = 0
    delay: float = 0  # seconds for which nothing arrived, after it was sent
    after_unsent: bool = False  # whether the guest sent nothing in a try just before this one

    @property
    def incomplete(self) -> bool:
        return self.seen.outcome in (Outcome.SILENT, Outcome.PARTIAL)

    @property
    def got_through(self) -> bool:
        return bool(self.seen.replies if self.probe.answered else self.seen.received)

    def rows(self, ok: bool) -> Mapping[str, str]:
        """As known defects name them."""
        if self.seen.parts and self.seen.outcome is not Outcome.WRONG:
            return self.seen.parts
        wrong = defects.DIVERTED if self.bypassed else defects.ALTERED
        seen = self.seen
        is_whole = seen.received == self.probe.packets and not (seen.duplicates or seen.altered)
        if self.flow.translated and is_whole and seen.sources == (self.flow.sender.ip,):
            wrong = defects.UNTRANSLATED
        got = {Outcome.SILENT: defects.LOST, Outcome.PARTIAL: defects.PARTLY_LOST}
        return {self.probe.name: defects.RIGHT if ok else got.get(self.seen.outcome, wrong)}

    def recorded(self, wanted: Outcome) -> list[record.AttemptRecord]:
        """As the record keeps it."""
        seen = self.seen
        attempt = record.AttemptRecord(
            seen.outcome.name.lower(),
            seen.text,
            ok=seen.outcome is wanted,
            seconds=round(self.seconds, 2),
            sent=self.there.counts[0].packets if seen.sent is None else seen.sent,
            received=seen.received,
            replies=seen.replies,
            duplicates=seen.duplicates,
            sources=list(seen.sources),
            ttls=list(seen.ttls),
            sent_hash=seen.sent_hash,
            received_hash=seen.received_hash,
        )
        if not self.after_unsent:
            return [attempt]
        return [record.AttemptRecord("silent", "the guest sent nothing", False, STARTUP), attempt]


def attempt(
    flows: Sequence[Flow], probe: Probe, captures: Captures, patience: float
) -> list[Attempt]:
    """Flows that go at once share the counters, so only silence should be tried that way.

    patience: the seconds without progress that end it.
    """
    attempts = _once(flows, probe, captures, patience)
    if not all(each.sent for each in attempts):
        # Linux drops a packet unsent if it joins an ARP lookup just before that fails.
        for n, again in enumerate(_once(flows, probe, captures, patience)):
            if attempts[n].seen.outcome is Outcome.SILENT:  # what has arrived still counts
                again.after_unsent, attempts[n] = not attempts[n].sent, again
    for sender in (each.flow.sender for each in attempts if not each.sent):
        problem = f"{probe.name} sent nothing on {sender.name} in {STARTUP} s"
        raise GuestError(sender.guest.name, f"{problem}. Has its image a firewall of its own?")
    return attempts


def _once(
    flows: Sequence[Flow], probe: Probe, captures: Captures, patience: float
) -> list[Attempt]:
    for capture in captures.values():
        if probe.fixed_port:
            capture.read()
        capture.mark()
    with contextlib.ExitStack() as stack:
        watches = [_Watch(flow, probe, captures) for flow in flows]
        for watch in watches:
            stack.callback(watch.sightings.close)
        going = watches
        while going := [watch for watch in going if watch.goes_on(patience)]:
            # Look ever less often: each look takes time from a guest with one slow CPU.
            now, due = time.monotonic(), min(watch.deadline for watch in going)
            time.sleep(max(0, min(0.03 + (now - going[0].began) / 5, 0.5, due - now)))
    return [watch.result() for watch in watches]


class _Watch:
    def __init__(self, flow: Flow, probe: Probe, captures: Captures) -> None:
        self.flow, self.probe, self.meter = flow, probe, hops.Meter(flow)
        self.at_sender = captures[flow.sender]
        self.starts = {nic: len(capture.packets) for nic, capture in captures.items()}
        self.ends = [captures[nic] for nic in (flow.sender, *flow.receivers) if nic in captures]
        self.sightings = probe.attempt(flow, captures)
        self.began = time.monotonic()
        self.deadline = self.began + STARTUP
        self.progress: tuple[object, ...] | None = None  # of its own packets, and no others
        self.sent_at = self.delay = 0.0
        self.captures_checked = False

    def goes_on(self, patience: float) -> bool:
        now = time.monotonic()  # read first, so that the last look is a late one
        seen = self.seen = next(self.sightings)
        if seen.outcome is Outcome.DELIVERED:
            return False
        if self.progress or self._has_sent():
            self.sent_at = self.sent_at or now
            if self.probe.resends and now - self.sent_at > SLOWEST:
                return False
            self.delay = now - self.sent_at if seen.outcome is Outcome.SILENT else self.delay
            if (progress := (seen.outcome, seen.text, seen.sent)) != self.progress:
                self.deadline, self.progress = time.monotonic() + self._wait(patience), progress
                self.captures_checked = False
                return True
        return now <= self.deadline or self._check_captures()

    def _has_sent(self) -> bool:
        """Whether the probe left the sender, or waits there in vain for an ARP answer."""
        if self.seen.outcome is not Outcome.SILENT:
            return True
        heard, identify = self.at_sender.read(), self.seen.identify
        own = any(identify and (each := identify(p)) and not each.is_reply for p in heard)
        return own or bool(packets.unanswered(heard, self.flow.sender.mac))

    def _wait(self, patience: float) -> float:
        if self.seen.outcome is Outcome.WRONG:  # it has failed: wait only for what is on its way
            return min(patience, 1 + 2 * self.delay)
        return 2 * patience if self.probe.resends else patience  # TCP backs off after a loss

    def _check_captures(self) -> bool:
        """What a slow capture has missed or not yet written is no loss. Whether to look again."""
        if self.captures_checked or self.seen.outcome is Outcome.WRONG:
            return False
        began, self.captures_checked = time.monotonic(), True
        for capture in self.ends:
            if drops := capture.drops():
                problem = (
                    f"it is too slow: its capture on {capture.nic.name} missed {drops} packets"
                )
                raise GuestError(capture.guest.name, problem)
        self.deadline = 2 * time.monotonic() - began  # as long again as they took to answer
        return True

    def result(self) -> Attempt:
        seen, (there, back), bypassed = self.seen, self.meter.ways(), None
        if seen.outcome is Outcome.DELIVERED and (
            bypassed := hops.bypassed(self.probe, min(self.probe.size, seen.received), there, back)
        ):
            text = f"arrived, but not through {bypassed.guest.name} on {bypassed.port.network}"
            seen = dataclasses.replace(seen, outcome=Outcome.WRONG, text=text)
        seconds = time.monotonic() - self.began
        LOG.info(
            "%s, %s: %s after %.2f s (%s); counters: %s",
            *(self.flow, self.probe.name, seen.outcome.name.lower(), seconds, seen.text, there),
        )
        found = self.starts, self._has_sent(), bypassed, seconds, self.delay
        return Attempt(self.flow, self.probe, seen, there, back, *found)
