"""The two expectations. Each says when a probe is tried again, and when it has passed."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from unaddressed_tempest_plugin.traffic.attempt import Result
from unaddressed_tempest_plugin.traffic.probe import Outcome

LOSS_SAMPLE = 1000  # the packets over which loss is measured


@dataclass
class Verdict:
    ok: bool
    results: list[Result]  # every attempt, in order


class MustArrive:
    """For the probes of one check, in turn.

    A flow's first probe may wait for the path to come up. From then on a probe is tried again only
    for a stray loss, of which the whole check has a few. Altered data is never tried again.
    """

    def __init__(self, timeout: float, max_loss: float) -> None:
        self.deadline, self.max_loss = time.monotonic() + timeout, max_loss
        self.strays = self.allowed_loss(LOSS_SAMPLE)
        self.failed = False

    def allowed_loss(self, packets: int) -> int:
        return int(round(packets * self.max_loss / 100, 6))

    def judge(self, send: Callable[[], Result], may_wait: bool) -> Verdict:
        results = [send()]
        if may_wait and not self.failed:
            while self._is_coming_up(results):
                results.append(send())
        while self._spend_strays(results[-1]):
            results.append(send())
        ok = self._passed(results[-1])
        self.failed = self.failed or not ok
        return Verdict(ok, results)

    def _is_coming_up(self, results: list[Result]) -> bool:
        """An attempt in which the first packets got through may still have missed earlier ones."""
        was_up = any(map(got_through, results[:-1]))
        return _is_incomplete(results[-1]) and not was_up and time.monotonic() < self.deadline

    def _spend_strays(self, result: Result) -> bool:
        probe = result.probe
        if self.failed or probe.measures_loss or probe.resends or not _is_incomplete(result):
            return False
        lost = max(1, result.seen.lost)
        if lost > self.strays:
            return False
        self.strays -= lost
        return True

    def _passed(self, result: Result) -> bool:
        if result.probe.measures_loss and result.seen.outcome is Outcome.PARTIAL:
            return result.seen.lost <= self.allowed_loss(result.probe.packets)
        return result.seen.outcome is Outcome.DELIVERED


@dataclass
class MustNotArrive:
    """The probe is sent again and again, and all flows must stay silent for `hold` seconds."""

    hold: float
    timeout: float  # for the silence to start
    reaches: int  # how many NICs after the sender's must count the whole probe
    eventually: bool  # whether traffic may still pass at first

    def judge(self, send: Callable[[], list[Result]]) -> list[Verdict]:
        """One for each flow."""
        deadline, silent_since = time.monotonic() + self.timeout, time.monotonic()
        rounds = []
        while True:
            rounds.append(results := send())
            now = time.monotonic()
            if all(map(self.is_right, results)):
                if now - silent_since >= self.hold:
                    break
            elif now >= deadline or not self._may_wait(results):
                break
            else:
                silent_since = now
        by_flow = map(list, zip(*rounds, strict=True))
        return [Verdict(self.is_right(results[-1]), results) for results in by_flow]

    def is_right(self, result: Result) -> bool:
        return result.seen.outcome is Outcome.SILENT and not self.missed(result)

    def missed(self, result: Result) -> str | None:
        """The guest that a silent probe should have reached, and did not."""
        if result.seen.outcome is Outcome.SILENT:
            for n in range(1, 1 + self.reaches):
                if result.there.counts[n].packets < result.probe.packets:
                    return result.there.nics[n].guest.name
        return None

    def _may_wait(self, results: Sequence[Result]) -> bool:
        return self.eventually or all(r.seen.outcome is Outcome.SILENT for r in results)


def _is_incomplete(result: Result) -> bool:
    return result.seen.outcome in (Outcome.SILENT, Outcome.PARTIAL)


def got_through(result: Result) -> bool:
    return bool(result.seen.replies if result.probe.answered else result.seen.received)
