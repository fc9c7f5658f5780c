"""The time that a run has left: what its busiest worker has yet to do, at the pace seen so far."""

from collections.abc import Collection
from dataclasses import dataclass, field

from unaddressed_tools.run import balance

_TRUST = 60  # seconds of tests at the lab's pace, so that one quick test does not set the pace


@dataclass
class _Worker:
    since: float  # when it began, or last ended a test
    waiting: list[str] = field(default_factory=list)  # in the order in which it runs them


class Estimate:
    def __init__(self) -> None:
        self._workers: dict[str, _Worker] = {}
        self._names: list[str] = []
        self._took = self._expected = float(_TRUST)

    def listed(self, name: str, worker: str, now: float) -> None:
        self._names.append(name)
        self._workers.setdefault(worker, _Worker(now)).waiting.append(name)

    def ended(self, names: Collection[str], passed: bool, now: float) -> None:
        """Only a pass says anything about the pace: a skip is quick, and a failure times out."""
        weights = balance.seconds(self._names)
        for worker in self._workers.values():
            if done := [name for name in worker.waiting if name in names]:
                if passed:
                    self._took += now - worker.since
                    self._expected += sum(weights[name] for name in done)
                worker.since = now
                worker.waiting = [name for name in worker.waiting if name not in names]

    def seconds(self, now: float) -> float | None:
        """None if no test is waiting."""
        weights, pace = balance.seconds(self._names), self._took / self._expected

        def left(worker: _Worker) -> float:
            current, *later = (weights[name] * pace for name in worker.waiting)
            return max(current - (now - worker.since), 0) + sum(later)

        return max((left(each) for each in self._workers.values() if each.waiting), default=None)

    def text(self, now: float) -> str:
        if (seconds := self.seconds(now)) is None:
            return ""
        return f"about {max(round(seconds / 60), 1)} min left"
