# SPDX-License-Identifier: Apache-2.0
"""Holds what passes the user's appliance against what they listed, in both directions."""

import contextlib
import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.record import Failover, ItemResult
from unaddressed_tempest_plugin.settings.policy import Service, listed, proves_alive
from unaddressed_tempest_plugin.tests.scenario.nodes import Node
from unaddressed_tempest_plugin.tests.scenario.policy import VIRTUAL_MACS, Policy
from unaddressed_tempest_plugin.traffic import packets
from unaddressed_tempest_plugin.traffic.checker import Checker, TrafficError
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.sweep import Sweep

_STOPPED = "passed, then stopped"


class PolicyCheck:
    """One check, of whatever is between the flow's ends now. Close it afterwards.

    results: it fills them in.
    """

    def __init__(
        self, traffic: Checker, policy: Policy, flow: Flow, results: Mapping[Service, ItemResult]
    ) -> None:
        self._traffic = dataclasses.replace(traffic)  # with no proof of life from another node
        self._policy, self._flows, self._results = policy, flow.and_back(), results
        self._alive = sorted(policy.wanted.passes, key=lambda each: each.inbound)
        self._wrong: dict[Service, list[Service]] = {}  # each item, with its ports that are
        self._stopped_by = ""  # why the blocks could not all be tried

    @property
    def lost(self) -> bool:
        """Whether traffic that had to pass did not."""
        return bool(self._stopped_by or self._wrong.keys() & self._policy.wanted.passes)

    def close(self) -> None:
        self._traffic.close()

    def settle(self, boot_timeout: float) -> bool:
        """Whether all that must pass does, for the settle time. Any rest is given that time too."""
        while self._alive:
            try:
                title = "what must pass"
                self._policy.steady(self._traffic, title, self._flows[0], self._alive, boot_timeout)
                break
            except TrafficError:
                rows, boot_timeout = self._traffic.record.checks[-1].rows, 0
                for service, row in list(zip(self._alive, rows, strict=True)):
                    if not row.ok:
                        self._alive.remove(service)
                        self._add_lost(service, service.ports[:1], any(a.ok for a in row.attempts))
        return not self._wrong

    def try_blocks(self) -> None:
        """Each once, after `settle`, and only where something that passes shows the path alive."""
        for block in self._policy.wanted.blocks:
            if not proves_alive(self._alive, block):
                continue
            flow, sweep = self._flows[block.inbound], self._policy.denial(block)
            sent, leaked, failed = set[int](), set[int](), True
            with (
                self._noting(flow, sweep, flow.sender, sent),
                self._noting(flow, sweep, flow.receiver, leaked),
                contextlib.suppress(TrafficError),
            ):
                self._traffic.silent(f"as {block}", [flow], sweep)
                failed = False
            if leaked:
                self._add(block, leaked, "passed")
            elif failed:
                self._stopped_by = f"the path died when {block} was tried"
                return
            elif len(sent) < len(block.ports):
                self._stopped_by = f"{block} could not be tried, as ARP got no answer"
                return
            elif block not in self._policy.dropped_by_the_cloud:
                self._results[block].got, self._results[block].ok = "blocked", True

    def confirm_passes(self) -> None:
        """At the end, with no time to come up. Only now is each port of a range tried."""
        for service in self._policy.wanted.passes:
            flow, sweep = self._flows[service.inbound], self._policy.sweep(service)
            probes = [self._policy.sample(service)] * (service in self._alive)
            arrived: set[int] = set()
            try:
                with self._noting(flow, sweep, flow.receiver, arrived):
                    if probes := probes + [sweep] * bool(service.last):
                        self._traffic.delivered(f"{service}, at the end", [flow], probes, idle=0)
            except TrafficError:
                rows = self._traffic.record.checks[-1].rows
                stopped = service in self._alive and not rows[0].ok
                missing = set(service.ports) - arrived
                self._add_lost(service, missing or service.ports, stopped)
            else:
                if service in self._alive:
                    self._results[service].got, self._results[service].ok = "passed", True

    def problems(self) -> Iterator[str]:
        """They name each port that is wrong."""
        by_words: dict[str, list[Service]] = {}
        blocks = self._policy.wanted.blocks
        for service, wrong in self._wrong.items():
            stopped = self._results[service].got == _STOPPED
            words = "passed at first, and then did not" if stopped else "did not pass"
            by_words.setdefault("" if service in blocks else words, []).extend(wrong)
        if leaks := by_words.pop("", None):
            all_pass = all(self._results[each].got == "passed" for each in blocks)
            several = blocks[1:] or blocks[0].last
            hint = " (every item leaks: it may have no rules)" if all_pass and several else ""
            yield f"{listed(leaks)} {'are' if leaks[1:] else 'is'} not blocked{hint}"
        yield from filter(None, [self._stopped_by])
        yield from (f"{listed(wrong)} {words}" for words, wrong in by_words.items())

    def macs(self) -> list[set[str]]:
        """Those that the appliance used with each endpoint."""
        return list(map(self._macs_at, self._flows[0].nics))

    def _add_lost(self, service: Service, ports: Collection[int], stopped: bool) -> None:
        self._add(service, ports, "blocked")
        if stopped:
            self._results[service].got = _STOPPED

    def _add(self, service: Service, ports: Collection[int], if_all: str) -> None:
        """These ports of the item are wrong."""
        result, self._wrong[service] = self._results[service], service.only(ports)
        result.ok = False
        result.got = if_all if len(ports) == len(service.ports) else "partly passed"
        result.wrong_ports = ", ".join(each.port_text for each in self._wrong[service])

    @contextlib.contextmanager
    def _noting(self, flow: Flow, sweep: Sweep, nic: Nic, ports: set[int]) -> Iterator[None]:
        """Add to `ports` those of the sweep for which the nic sees a packet during the block."""
        start = len(self._traffic.captured(nic))
        try:
            yield
        finally:
            ports |= sweep.ports_in(self._traffic.captured(nic)[start:], flow)

    def _macs_at(self, nic: Nic) -> set[str]:
        """With no ARP answer, the cloud may have hidden its MAC, which may then be any."""
        heard, macs = self._traffic.captured(nic), set()
        if self._policy.wanted.mode == "router" and packets.unanswered(heard, nic.mac):
            return VIRTUAL_MACS
        for packet in heard:
            ends = {packet.source_mac, packet.destination_mac}
            macs |= ends if nic.mac in ends and not packet.frame[0] & 1 else set()
        return macs


@dataclass
class Findings:
    """All that went wrong, and what a control needs to know of it.

    lost: whether traffic that had to pass did not.
    too_slow_by: the seconds by which the worst failover missed its bound.
    macs: those that the appliance used, or may have used, on net1 and on net2.
    """

    problems: list[str] = field(default_factory=list)
    suspects: list[Node] = field(default_factory=list)
    lost: bool = False
    too_slow_by: float = 0
    macs: tuple[set[str], set[str]] = field(default_factory=lambda: (set(), set()))

    def add(self, check: PolicyCheck, running: Sequence[Node], where: str) -> None:
        for known, used in zip(self.macs, check.macs(), strict=True):
            known |= used
        if problems := ", and ".join(check.problems()):
            self._add(where + problems, running)
            self.lost |= check.lost

    def add_failover(self, result: Failover, pair: Sequence[Node], bound: float) -> None:
        when = f"when the {result.event.replace(' ', ' was ')}"
        if result.recovered:
            self.too_slow_by = max(self.too_slow_by, result.gap - bound)
            limit = f"[unaddressed] max_failover_gap is {bound:g}"
            self._add(f"{when}, traffic stopped for {result.gap:.2f} s where {limit}", pair)
        else:
            self.lost = True
            self._add(f"{when}, traffic stopped and was not back in {result.gap:g} s", pair)

    def _add(self, problem: str, nodes: Sequence[Node]) -> None:
        self.problems.append(problem)
        self.suspects += [node for node in nodes if node not in self.suspects]
