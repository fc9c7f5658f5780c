"""One try of one probe: send it, and watch until it has arrived or has stopped making progress."""

import contextlib
import dataclasses
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

from unaddressed_tempest_plugin import record
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.guest.shell import GuestError
from unaddressed_tempest_plugin.traffic import hops
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.probe import Captures, Outcome, Probe, Seen

LOG = logging.getLogger(__name__)
STARTUP = 15  # seconds that a guest may take to send its first packet


@dataclass
class Result:
    flow: Flow
    probe: Probe
    seen: Seen
    there: hops.Way
    back: hops.Way
    bypassed: Nic | None = None
    seconds: float = 0
    delay: float = 0  # seconds for which nothing arrived, after it was sent
    unsent: bool = False  # whether the guest sent nothing in a try just before this one

    def attempts(self, wanted: Outcome) -> list[record.AttemptRecord]:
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
        if not self.unsent:
            return [attempt]
        return [record.AttemptRecord("silent", "the guest sent nothing", False, STARTUP), attempt]


def attempt(
    flows: Sequence[Flow], probe: Probe, captures: Captures, patience: float
) -> list[Result]:
    """Flows that go at once share the counters, so only silence should be tried that way.

    patience: the seconds without progress that end it.
    """
    results = _once(flows, probe, captures, patience)
    if any(map(_sent_nothing, results)):
        # Linux drops a packet unsent if it joins an ARP lookup just before that fails.
        earlier, results = results, _once(flows, probe, captures, patience)
        for result, first in zip(results, earlier, strict=True):
            result.unsent = _sent_nothing(first)
    for result in filter(_sent_nothing, results):
        sender = result.flow.sender
        problem = f"{probe.name} sent nothing on {sender.name} in {STARTUP} s"
        raise GuestError(sender.guest.name, problem)
    return results


def _sent_nothing(result: Result) -> bool:
    silent = result.seen.outcome is Outcome.SILENT
    return silent and not _has_sent(result.seen, result.there.counts[0].packets)


def _has_sent(seen: Seen, counted: int) -> bool:
    """Other packets on the sender's NIC are no proof that it sent the probe."""
    return counted > 0 and (seen.sent != 0 or seen.lookups > 0)


def _once(flows: Sequence[Flow], probe: Probe, captures: Captures, patience: float) -> list[Result]:
    for capture in captures.values():
        capture.mark()
    with contextlib.ExitStack() as stack:
        watches = [_Watch(flow, probe, captures) for flow in flows]
        for watch in watches:
            stack.callback(watch.sightings.close)
        going = watches
        while going := [watch for watch in going if watch.goes_on(patience)]:
            # Look ever less often: each look takes time from a guest with one slow CPU.
            now, due = time.monotonic(), min(watch.deadline for watch in going)
            time.sleep(max(0, min(0.01 + (now - going[0].began) / 10, 0.5, due - now)))
    return [watch.result() for watch in watches]


class _Watch:
    def __init__(self, flow: Flow, probe: Probe, captures: Captures) -> None:
        self.flow, self.probe, self.meter = flow, probe, hops.Meter(flow)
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
        if self.progress or _has_sent(seen, self.meter.risen(self.flow.sender)[1].packets):
            self.sent_at = self.sent_at or now
            self.delay = now - self.sent_at if seen.outcome is Outcome.SILENT else self.delay
            if (progress := (seen.outcome, seen.text, seen.sent)) != self.progress:
                self.deadline, self.progress = time.monotonic() + self._wait(patience), progress
                self.captures_checked = False
                return True
        return now <= self.deadline or self._check_captures()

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

    def result(self) -> Result:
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
        return Result(self.flow, self.probe, seen, there, back, bypassed, seconds, self.delay)
