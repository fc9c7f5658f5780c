# SPDX-License-Identifier: Apache-2.0
"""What must not arrive. Silence counts only between two proofs of life, and one packet is a leak.

`attempt` proves that each probe left its sender.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.traffic.attempt import Attempt
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.probe import Outcome, Probe

QUIET = 0.5  # seconds with no arrival that end one silent attempt, once the sender has sent
HOLD = 1.0  # seconds that a silence must last
LONG_HOLD = 5.0  # where the cloud makes it: a short outage must not pass for a block
RECENT = 5.0  # seconds for which what has passed shows the path alive "just before"

Round = list[Attempt]  # one attempt along each flow
_Ends = tuple[str, str]  # the ids of the sender's port and the receiver's


def await_silence(send: Callable[[], Round], timeout: float) -> list[Round]:
    """While the cloud puts an obstacle in place. The first silent round ends the wait for good."""
    rounds = []
    for _ in waiting.ticks(timeout, 0):
        rounds.append(send())
        if is_silent(rounds[-1]):
            break
    return rounds


def hold_silence(sends: Sequence[Callable[[], Round]], seconds: float) -> list[Round]:
    """Send each of these at least once, and go on for so long, or until anything arrives."""
    rounds = []
    for _ in waiting.ticks(seconds, 0):
        for send in sends:
            rounds.append(send())
            if not is_silent(rounds[-1]):
                return rounds
    return rounds


def is_silent(attempts: Round) -> bool:
    return all(each.seen.outcome is Outcome.SILENT for each in attempts)


@dataclass
class Proof:
    """A probe that has passed."""

    flow: Flow
    probe: Probe
    time: float = field(default_factory=time.monotonic)

    @property
    def is_recent(self) -> bool:
        return time.monotonic() - self.time < RECENT


class ProofsOfLife:
    """What has passed from one port to another, and each silence that nothing has followed yet."""

    def __init__(self) -> None:
        self._passed: dict[_Ends, dict[str, Proof]] = {}  # and by the probe's name
        self._owed: dict[_Ends, tuple[str, Proof]] = {}  # with the silence's title

    def add(self, flow: Flow, probe: Probe) -> None:
        for each in flow.and_back() if probe.answered else [flow]:
            self._owed.pop(_ends(each), None)
            if not probe.measures_loss:
                self._passed.setdefault(_ends(each), {})[probe.name] = Proof(flow, probe)

    def expire(self) -> None:
        """The path may have been built anew, so nothing counts as "just before" any more."""
        for proofs in self._passed.values():
            for proof in proofs.values():
                proof.time -= RECENT

    def of(self, flow: Flow) -> dict[str, Proof]:
        return self._passed.get(_ends(flow), {})

    def owe(self, title: str, flow: Flow) -> None:
        """What passed last before this silence must pass again, once the obstacle has gone."""
        if proofs := self.of(flow).values():
            self._owed[_ends(flow)] = title, max(proofs, key=lambda proof: proof.time)

    def owe_to(self, title: str, listener: Nic) -> None:
        """The same for a NIC that had to hear nothing of traffic that was not for it."""
        for ends, proofs in self._passed.items():
            for proof in proofs.values() if ends[1] == listener.port.id else ():
                self.owe(title, proof.flow)

    def owed(self) -> list[tuple[str, Proof]]:
        return list(self._owed.values())


def _ends(flow: Flow) -> _Ends:
    return flow.sender.port.id, flow.receiver.port.id
