# SPDX-License-Identifier: Apache-2.0
"""What must arrive: when a probe is tried again, and when it has passed."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from unaddressed_tempest_plugin import defects, waiting
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.traffic.attempt import Attempt
from unaddressed_tempest_plugin.traffic.probe import Outcome

LOSS_SAMPLE = 1000  # the packets over which loss is measured
PACE = 1.0  # seconds between two rounds through an appliance, which may limit a rate


class Tried(NamedTuple):
    """Every attempt of one probe, in order. If it failed, the last one shows how."""

    ok: bool
    attempts: list[Attempt]


class MustArrive:
    """For the probes of one check, in turn.

    A flow's first probe may wait for the path to come up. From then on a probe is tried again only
    for a stray loss, of which each direction has a few. Altered data is never tried again.
    """

    def __init__(self, timeout: float, max_loss: float) -> None:
        self.deadline, self.max_loss = time.monotonic() + timeout, max_loss
        self.strays: Counter[Nic] = Counter()  # by the NIC that sent them
        self.failed = False

    def allowed_loss(self, packets: int) -> int:
        return int(round(packets * self.max_loss / 100, 6))

    def run(self, send: Callable[[], Attempt], may_wait: bool) -> Tried:
        attempts = [send()]
        if may_wait and not self.failed:
            while self._is_coming_up(attempts):
                attempts.append(send())
        while not self._passed(attempts[-1]) and self._allow_strays(attempts[-1]):
            attempts.append(send())
        ok = self._passed(attempts[-1])
        self.failed = self.failed or not ok
        return Tried(ok, attempts)

    def _is_coming_up(self, attempts: list[Attempt]) -> bool:
        """An attempt in which the first packets got through may still have missed earlier ones."""
        was_up = any(each.got_through for each in attempts[:-1])
        return attempts[-1].incomplete and not was_up and time.monotonic() < self.deadline

    def _allow_strays(self, attempt: Attempt) -> bool:
        probe, flow, seen = attempt.probe, attempt.flow, attempt.seen
        if self.failed or probe.measures_loss or probe.resends or not attempt.incomplete:
            return False
        self.strays[flow.sender] += max(seen.lost, not seen.lost_replies)
        self.strays[flow.receiver] += seen.lost_replies
        return max(self.strays.values()) <= self.allowed_loss(LOSS_SAMPLE)

    def _passed(self, attempt: Attempt) -> bool:
        seen = attempt.seen
        if seen.outcome is Outcome.PARTIAL and defects.LOST not in seen.parts.values():
            return max(1, seen.lost, seen.lost_replies) <= self.allowed_loss(attempt.probe.packets)
        return seen.outcome is Outcome.DELIVERED


def must_keep_arriving(
    sends: Sequence[Callable[[], Attempt]], boot_timeout: float, timeout: float, seconds: float
) -> list[Tried]:
    """Send each probe in turn, until all have arrived each time for so many seconds.

    boot_timeout: for anything to arrive. From then on, a loss may come for `timeout` and those
        seconds, and each starts the count anew.
    """
    deadline, is_up, steady_since = time.monotonic() + boot_timeout, False, None
    by_probe: list[list[Attempt]] = [[] for _ in sends]
    due = [0.0 for _ in sends]
    for _ in waiting.ticks(float("inf"), PACE):
        began = time.monotonic()
        is_last = began - (steady_since or began) >= seconds
        for n, send in enumerate(sends):
            if is_last or began >= due[n]:
                by_probe[n].append(latest := send())
                # Firewalls limit new connections the most, and TCP would hide a loss anyway.
                rests = latest.probe.resends and not latest.incomplete
                due[n] = began + seconds / 2 * rests
        outcomes = {each[-1].seen.outcome for each in by_probe}
        if not is_up and (is_up := any(each[-1].seen.received for each in by_probe)):
            deadline = time.monotonic() + timeout + seconds
        if outcomes == {Outcome.DELIVERED}:
            steady_since = steady_since or began
            if is_last:
                break
        elif Outcome.WRONG in outcomes or began >= deadline:
            break
        else:
            steady_since = None
    return [Tried(each[-1].seen.outcome is Outcome.DELIVERED, each) for each in by_probe]
