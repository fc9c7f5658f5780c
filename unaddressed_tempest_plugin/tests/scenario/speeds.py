# SPDX-License-Identifier: Apache-2.0
"""The speed test's figures: it records them, and holds them to the options' floors and ceiling."""

from collections.abc import Callable
from typing import NamedTuple

from tempest import config

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.record import Record
from unaddressed_tempest_plugin.traffic import speed
from unaddressed_tempest_plugin.traffic.checker import PING, QUICK_PROBES, Checker, TrafficError
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.speed import Figure
from unaddressed_tempest_plugin.traffic.transfer import Transfer

CONF = config.CONF


class _Kind(NamedTuple):
    name: str
    measure: Callable[[Flow], Figure]
    option: str

    def misses(self, figure: Figure, hops: int = 1) -> bool:
        """hops: judge it as for so many such hops in a row, whose delays add up."""
        if (limit := getattr(CONF.unaddressed, self.option)) is None:
            return False
        is_ceiling = self.option.startswith("max")
        return bool(figure.value * hops > limit if is_ceiling else figure.value < limit)


# The round trip comes first, since the others may leave a queue behind.
_KINDS = (
    _Kind("round trip", speed.round_trip, "max_round_trip"),
    _Kind("TCP", speed.throughput, "min_throughput"),
    _Kind("small packets", speed.packet_rate, "min_packet_rate"),
)


class Speeds:
    def __init__(self, record: Record, traffic: Checker) -> None:
        self._record, self._figures, self._traffic = record, record.figures, traffic

    def between_addressed_ports(self, flow: Flow) -> None:
        try:
            self._addressed = self._measure("between addressed ports", flow)
        except causes.Disproved as error:
            raise causes.Stopped(str(error), causes.SLOW) from None

    def through_the_forwarder(self, flow: Flow) -> None:
        self._forwarded = self._measure("through the forwarder", flow)
        for kind, figure in self._forwarded.items():
            if control := self._addressed[kind].value:
                self._figures[f"{kind.name}, ratio"] = f"{figure.value / control:.3f} times"

    def assert_within_bounds(self) -> None:
        """A miss is the unaddressed ports' only if no guest's CPU explains it, and addressed
        ports do better."""
        if all(getattr(CONF.unaddressed, kind.option) is None for kind in _KINDS):
            self._record.measured, self._record.proves = self._record.proves, []
        missed = [kind for kind, figure in self._forwarded.items() if kind.misses(figure)]
        if not missed:
            return
        message = "\n".join(map(self._describe, missed))
        free = [kind for kind in missed if not self._forwarded[kind].busy]
        if not free:
            raise causes.Stopped(f"{message}\nChoose a flavor with faster CPUs.", causes.GUEST)
        if all(kind.misses(self._addressed[kind], hops=2) for kind in free):
            raise causes.Stopped(message, causes.SLOW)
        raise TrafficError(message)

    def _describe(self, kind: _Kind) -> str:
        figure, limit = self._forwarded[kind], getattr(CONF.unaddressed, kind.option)
        return (
            f"Too slow: {kind.name} through the forwarder is {figure}, and [unaddressed] "
            f"{kind.option} is {limit:g}. Between addressed ports it is {self._addressed[kind]}."
        ) + (f" The limit was {_cpus(figure)}." if figure.busy else "")

    def _measure(self, way: str, flow: Flow) -> dict[_Kind, Figure]:
        self._traffic.delivered(way, [flow], QUICK_PROBES)
        self._traffic.close()
        figures = {kind: kind.measure(flow) for kind in _KINDS}
        self._traffic.delivered(f"{way}, afterwards", [flow], [PING, Transfer("udp", 1000)])
        for kind, figure in figures.items():
            self._figures[f"{kind.name}, {way}"] = str(figure)
            if figure.busy:
                self._figures[f"{kind.name}, {way}, limited by"] = _cpus(figure)
        return figures


def _cpus(figure: Figure) -> str:
    return f"the CPU of {' and '.join(figure.busy)}"
