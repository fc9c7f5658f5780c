# SPDX-License-Identifier: Apache-2.0
"""How fast a path is. No capture may run meanwhile, since it would take the guests' time."""

import re
from dataclasses import dataclass

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.guest.nic import Counters, Nic
from unaddressed_tempest_plugin.guest.vm import Guest, Job
from unaddressed_tempest_plugin.traffic import hops, transfer
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.ping import Pinging
from unaddressed_tempest_plugin.traffic.stream import Stalled

WINDOW = 3  # seconds over which a rate is measured
BUSY = 0.9  # of a CPU's time
_START = 15  # seconds for the first packets to arrive
_CPUS = 'while read -r name rest; do case $name in cpu?*) echo "$rest";; esac; done </proc/stat'


@dataclass(frozen=True)
class Figure:
    value: float
    unit: str
    busy: tuple[str, ...] = ()  # the guests whose CPU was the limit

    def __str__(self) -> str:
        return f"{self.value:.{0 if self.value >= 100 else 2}f} {self.unit}"


def round_trip(flow: Flow) -> Figure:
    """The mean of 100 pings."""
    load, ping = _Load(flow), Pinging(flow, 100, 0.02, 56)
    with ping.job:
        for _ in waiting.ticks(60, 0.5):
            if ping.job.code() is not None:
                break
        busy = load.busy()
        said = ping.job.output()
    counts = re.search(r"(\d+) received(, \+\d+ duplicates)?", said)
    mean = re.search(r"= [\d.]+/([\d.]+)/", said)
    if not (mean and counts) or int(counts[1]) < 99 or counts[2]:  # one may be a stray loss
        answered = counts[0] if counts else "no end"
        raise Stalled(f"{flow}: 100 pings were sent to measure the round trip, with {answered}")
    return Figure(float(mean[1]), "ms", busy)


def throughput(flow: Flow) -> Figure:
    """Of one TCP connection, with its headers, as the receiver's NIC counts it."""
    port = next(transfer.PORTS)
    with _running(flow, flow.receiver, "tcp-listen", port, file="/dev/null") as listener:
        transfer.await_listener(listener, "tcp", port)
        with _running(flow, flow.sender, "tcp-send", port, file="/dev/zero") as sender:
            _, received, busy = _rates(flow, sender)
    return Figure(received.bytes * 8 / 1e6, "Mbit/s", busy)


def packet_rate(flow: Flow) -> Figure:
    """Of the smallest UDP packets, sent as fast as the sender can."""
    with _running(flow, flow.sender, "udp-flood", next(transfer.PORTS)) as sender:
        sent, received, busy = _rates(flow, sender)
    if received.packets < BUSY * sent.packets:  # a faster sender would not have helped
        busy = tuple(name for name in busy if name != flow.sender.guest.name)
    return Figure(received.packets, "packets/s", busy)


def _running(flow: Flow, nic: Nic, action: str, port: int, **values: str) -> Job:
    nic.port.require_own_network("send as much traffic as it can")
    return transfer.start_end(nic.guest, action, flow, port, **values)


def _rates(flow: Flow, sender: Job) -> tuple[Counters, Counters, tuple[str, ...]]:
    """What was sent and what arrived in each second, and the guests that had no CPU to spare."""
    _await_progress(flow, sender, "did not arrive")
    load, meters = _Load(flow), [_Meter(flow.sender, "tx"), _Meter(flow.receiver, "rx")]
    for _ in waiting.ticks(WINDOW, 1):
        if sender.code() is not None:
            raise sender.broken("ended")
    (sent, received), busy = [meter.per_second() for meter in meters], load.busy()
    _await_progress(flow, sender, "stalled")
    return sent, received, busy


def _await_progress(flow: Flow, sender: Job, otherwise: str) -> None:
    """At both ends: a neighbour's packets count at the receiver, and lost ones at the sender."""
    meter = hops.Meter(Flow((flow.sender, flow.receiver)))
    for _ in waiting.ticks(_START, 0.1):
        if not meter.ways()[0].short(20, 2**15):
            return
        if sender.code() is not None:
            raise sender.broken("ended")
    raise Stalled(f"{flow}: the traffic that measures its speed {otherwise}")


class _Meter:
    """A NIC's counters against its guest's own clock, so that a slow SSH does not count."""

    def __init__(self, nic: Nic, way: str) -> None:
        files = (f"/sys/class/net/{nic.name}/statistics/{way}_{n}" for n in Counters._fields)
        self._shell, self._files = nic.guest.shell, ["/proc/uptime", *files]
        self._start = self._read()

    def per_second(self) -> Counters:
        seconds, *counts = (now - then for now, then in zip(self._read(), self._start, strict=True))
        return Counters(*(round(count / seconds) for count in counts))

    def _read(self) -> list[float]:
        return [float(line.split()[0]) for line in self._shell.peek(*self._files)]


class _Load:
    """What the CPUs of a flow's guests have done since this was made."""

    def __init__(self, flow: Flow) -> None:
        self._start = {nic.guest: self._read(nic.guest) for nic in flow.nics}

    def busy(self) -> tuple[str, ...]:
        """One flow keeps one CPU busy, however many the guest has."""
        return tuple(
            guest.name
            for guest, before in self._start.items()
            if any(
                idle - was_idle < (1 - BUSY) * (total - was_total)
                for (idle, total), (was_idle, was_total) in zip(
                    self._read(guest), before, strict=True
                )
            )
        )

    @staticmethod
    def _read(guest: Guest) -> list[tuple[int, int]]:
        """Each CPU's idle time, and its whole time."""
        lines = guest.shell.builtins(_CPUS).splitlines()
        rows = [[int(n) for n in line.split()[:8]] for line in lines]
        return [(row[3] + row[4], sum(row)) for row in rows]
