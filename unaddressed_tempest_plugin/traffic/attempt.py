"""One try of one probe: send it, and watch until it has arrived or has stopped making progress."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass

from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.guest.shell import GuestError
from unaddressed_tempest_plugin.traffic import hops
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.probe import Captures, Outcome, Probe, Seen

STARTUP = 15  # seconds that a guest may take to send its first packet


@dataclass
class Result:
    flow: Flow
    probe: Probe
    seen: Seen
    there: hops.Way
    back: hops.Way
    bypassed: Nic | None = None


def attempt(
    flows: Sequence[Flow], probe: Probe, captures: Captures, patience: float
) -> list[Result]:
    """Flows that go at once share the counters, so only silence should be tried that way."""
    # Twice, since a packet that joins an ARP lookup just before it fails is dropped unsent.
    for _ in range(2):
        results = _once(flows, probe, captures, patience)
        unsent = [
            result.flow.sender
            for result in results
            if result.seen.outcome is Outcome.SILENT and not result.there.counts[0].packets
        ]
        if not unsent:
            return results
    problem = f"{probe.name} sent nothing on {unsent[0].name} in {STARTUP} s"
    raise GuestError(unsent[0].guest.name, problem)


def _once(flows: Sequence[Flow], probe: Probe, captures: Captures, patience: float) -> list[Result]:
    for capture in captures.values():
        capture.packets.clear()
    with contextlib.ExitStack() as stack:
        watches = [_Watch(flow, probe, captures) for flow in flows]
        for watch in watches:
            stack.callback(watch.sightings.close)
        began, going = time.monotonic(), watches
        while going := [watch for watch in going if watch.goes_on(patience)]:
            # Look ever less often: each look takes time from a guest with one slow CPU.
            now, due = time.monotonic(), min(watch.deadline for watch in going)
            time.sleep(max(0, min(0.01 + (now - began) / 10, 0.5, due - now)))
    return [watch.result() for watch in watches]


class _Watch:
    def __init__(self, flow: Flow, probe: Probe, captures: Captures) -> None:
        self.flow, self.probe, self.meter = flow, probe, hops.Meter(flow)
        self.sightings = probe.attempt(flow, captures)
        self.deadline = time.monotonic() + STARTUP
        self.progress: tuple[Seen, int] | None = None

    def goes_on(self, patience: float) -> bool:
        late = time.monotonic() > self.deadline  # first, so that the last look is a late one
        self.seen = next(self.sightings)
        if self.seen.outcome is Outcome.DELIVERED:
            return False
        if self.progress or self.meter.risen(self.flow.sender)[1].packets:
            # Retransmissions that are lost are no progress, so only the receiver's bytes count.
            # In steps, and up to a limit: other traffic must not keep a dead attempt alive.
            received = self.probe.size and self.meter.risen(self.flow.receiver)[0].bytes
            now = self.seen, min(received, 2 * self.probe.size) // 4096
            if now != self.progress:
                self.deadline, self.progress = time.monotonic() + patience, now
                return True
        return not late

    def result(self) -> Result:
        probe, (there, back) = self.probe, self.meter.ways()
        if self.seen.outcome is Outcome.DELIVERED and (nic := hops.bypassed(probe, there, back)):
            text = f"it, but not through {nic.guest.name} on {nic.port.network}"
            return Result(self.flow, probe, Seen(Outcome.WRONG, text), there, back, nic)
        return Result(self.flow, probe, self.seen, there, back)
