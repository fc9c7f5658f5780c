# SPDX-License-Identifier: Apache-2.0
"""Assertions about traffic: wanted against observed for each probe, and where it went wrong."""

import contextlib
import functools
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from unaddressed_tempest_plugin import phases
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.guest.shell import GuestError
from unaddressed_tempest_plugin.record import Drop, Record
from unaddressed_tempest_plugin.traffic import frames, hops, leak, rules, silence
from unaddressed_tempest_plugin.traffic.attempt import STARTUP, Attempt, attempt
from unaddressed_tempest_plugin.traffic.capture import KeptCaptures, listen
from unaddressed_tempest_plugin.traffic.diagnosis import Diagnosis, TrafficError
from unaddressed_tempest_plugin.traffic.flow import Flow, Line
from unaddressed_tempest_plugin.traffic.loss import Loss
from unaddressed_tempest_plugin.traffic.packets import Packet
from unaddressed_tempest_plugin.traffic.ping import Ping
from unaddressed_tempest_plugin.traffic.plan import plan, plan_silence
from unaddressed_tempest_plugin.traffic.probe import Captures, Probe
from unaddressed_tempest_plugin.traffic.transfer import Burst, Transfer

LOG = logging.getLogger(__name__)

PING = Ping("icmp", 30)
MTU = Ping("mtu", 10, full_size=True)
LOSS = Ping("loss", rules.LOSS_SAMPLE, measures_loss=True)
# Loss is the slowest to measure, so these are for a path whose loss another check has measured.
QUICK_PROBES = PING, MTU, Transfer("udp", 0), Transfer("tcp", 2**20)
IP_PROBES = (*QUICK_PROBES, Burst("udp"), Burst("tcp"), LOSS)
CONTROL = Ping("icmp", 10)

LINGER = 1.0  # seconds after a check's last probe in which a late copy is still seen
NO_LEAK = "leaks between net1 and net2"


@dataclass
class Checker:
    """Sends probes along flows, and raises TrafficError if they do not go as wanted.

    Each check is recorded under its title.
    """

    record: Record
    describe: hops.Describe
    timeout: float  # for a path to come up: a port may be ACTIVE before it is wired
    patience: float = 3  # seconds without progress that end an attempt
    max_loss: float = 0.1  # percent
    artifacts: Path | None = None  # the folder for a failed check's captures
    locate: Callable[[Loss], Drop] | None = None  # asks the cloud's hosts, at most once
    active_at: float | None = None  # `timeout` counts from then, until an obstacle or a failure

    def __post_init__(self) -> None:
        self.rows: list[tuple[str, str]] = []  # of all checks, as known defects name them
        self._kept, self._proofs = KeptCaptures(), silence.ProofsOfLife()
        self._delays: dict[frozenset[str], float] = {}  # the latest, by the two end ports

    def delivered(
        self,
        title: str,
        flows: Sequence[Flow],
        probes: Sequence[Probe] = IP_PROBES,
        idle: float | None = None,
    ) -> None:
        """Each of the probes arrives once, whole and unaltered, by way of each NIC of the flows.

        title: the check's.
        idle: first send nothing for so many seconds. The path then gets no time to come up.
        """
        self._deliver(title, flows, probes, idle, LINGER + self._lag)

    def steady(
        self,
        title: str,
        flow: Flow,
        probes: Sequence[Probe],
        seconds: float,
        boot_timeout: float,
        back: Sequence[Probe] = (),
    ) -> None:
        """Each of the probes arrives whenever it is sent along the flow, for so many seconds.

        title: the check's.
        boot_timeout: how long a VM on the way may take to let anything through.
        back: probes for the other direction, which are sent in the same rounds.
        """
        flows = flow.and_back()
        wanted = [(flow, probe) for probe in probes] + [(flows[1], probe) for probe in back]
        with self._check(title, flows if back else [flow]) as diagnosis:
            sends = [functools.partial(self._attempt, *each, diagnosis.captures) for each in wanted]
            results = rules.must_keep_arriving(sends, boot_timeout, self.timeout, seconds)
            diagnosis.add_arrivals(results, LINGER + self._lag)
        for each in wanted:
            self._proofs.add(*each)

    def silent(
        self,
        title: str,
        flows: Sequence[Flow],
        probe: Probe = CONTROL,
        reaches: int = 0,
        eventually: bool = False,
    ) -> None:
        """Not one packet of the probe arrives, although it is sent and the flows are alive.

        If this probe never passed, as at a firewall, all that did pass is sent just before and
        just after. If it did, it must pass again by the end of the test: prefer `blocked`.

        title: what makes the silence, such as "with the group closed".
        reaches: how many NICs after the sender's must see the probe. That shows the path alive up
            to the obstacle. With 0, `delivered` must have passed between these ends.
        eventually: the cloud makes the obstacle, and has `timeout` to do it. An appliance's
            rules get no such time: wait for it with `steady` first.
        """
        self.active_at = None
        new = [flow for flow in flows if probe.name not in self._proofs.of(flow)]
        eventually = eventually and not any(flow.opaque for flow in new)
        filtered = [] if reaches or eventually else new
        proofs = [proof for flow in filtered for proof in self._proofs.of(flow).values()]
        self._prove(f"just before: {title}", (each for each in proofs if not each.is_recent))
        with self._check(title, flows) as diagnosis:
            captures = diagnosis.captures
            sends = [
                functools.partial(attempt, flows, each, captures, silence.QUIET + self._lag)
                for each in plan_silence(flows, probe, diagnosis.check, self.record)
            ]
            waited = silence.await_silence(sends[0], self.timeout) if eventually else []
            if waited and not silence.is_silent(waited[-1]):
                held = [waited.pop()]
            else:
                held = silence.hold_silence(
                    sends, silence.LONG_HOLD if eventually else silence.HOLD
                )
            listen(captures)
            for n, flow in enumerate(flows):
                before, during = ([each[n] for each in rounds] for rounds in (waited, held))
                diagnosis.add_silence(probe, before, during, reaches, bool(self._proofs.of(flow)))
        self._prove(f"just after: {title}", proofs)
        for flow in () if reaches else set(flows) - set(filtered):
            self._proofs.owe(title, flow)

    def blocked(
        self,
        title: str,
        flows: Sequence[Flow],
        obstacle: contextlib.AbstractContextManager[object],
        probe: Probe = CONTROL,
        reaches: int = 0,
        eventually: bool = True,
    ) -> None:
        """The probe passes the flows, is silent while the obstacle is there, and passes again.

        title, reaches, eventually: as for `silent`.
        """
        known = (self._proofs.of(flow).get(probe.name) for flow in flows)
        if not all(proof and proof.is_recent for proof in known):
            self._deliver(f"just before: {title}", flows, [probe])
        with obstacle:
            self.silent(title, flows, probe, reaches, eventually)
        self._deliver(f"again, no longer {title}", flows, [probe])

    def isolated(self, line: Line) -> None:
        """Each endpoint of the line is reached on its own network, and no frame crosses over."""
        with self.listening_for_leaks(line):
            pass

    @contextlib.contextmanager
    def listening_for_leaks(self, line: Line) -> Iterator[None]:
        """As `isolated`, also for the block's traffic. The line must not be bridged."""
        watch = leak.Watch(line, self._listen([Flow(line)]))
        self._reach_endpoints(watch)
        with self._check(NO_LEAK, [Flow(line)]):
            watch.send()
        sent = time.monotonic()
        try:
            yield
        except TrafficError:
            self._look_for_leaks(watch, sent)  # a leak may be the cause
            raise
        self._look_for_leaks(watch, sent)
        if not any(proof.time > sent for proof in self._proofs.of(Flow(line)).values()):
            self._reach_endpoints(watch, again=True)

    @contextlib.contextmanager
    def locating(self) -> Iterator[None]:
        """Ask the cloud's hosts only about a loss that ends the block, and none that it excuses."""
        locate, self.locate = self.locate, None
        try:
            yield
        except TrafficError as error:
            if locate and error.diagnosis and error.diagnosis.loss:
                error.diagnosis.add_drop(locate(error.diagnosis.loss), error)
                locate = None
            raise
        finally:
            self.locate = locate

    def captured(self, nic: Nic) -> list[Packet]:
        """All that the checks have seen on the nic, since `close` was last called."""
        return self._kept.on([nic])[nic].packets

    def finish(self) -> None:
        """At the end of a test that has passed: prove each path alive that was last seen silent."""
        for title, proof in self._proofs.owed():
            self._deliver(f"after: {title}", [proof.flow.unheard_by()], [proof.probe])

    def close(self) -> None:
        """Stop the captures. The next check starts them anew."""
        self._kept.close()
        self._proofs.expire()

    @property
    def _lag(self) -> float:
        """What a slow path adds to each wait for silence."""
        return 2 * max(self._delays.values(), default=0)

    @property
    def _time_to_come_up(self) -> float:
        passed = time.monotonic() - self.active_at if self.active_at else 0
        return max(self.timeout - passed, min(self.timeout, STARTUP))

    def _note_delay(self, flow: Flow, delay: float) -> None:
        self._delays[frozenset((flow.sender.port.id, flow.receiver.port.id))] = delay

    def _deliver(
        self,
        title: str,
        flows: Sequence[Flow],
        probes: Sequence[Probe],
        idle: float | None = None,
        linger: float = 0,
    ) -> None:
        with self._check(title, flows) as diagnosis:
            if idle:
                listen(diagnosis.captures, idle)
            rule = rules.MustArrive(self._time_to_come_up if idle is None else 0, self.max_loss)
            results, begun = [], set()
            dead = set()  # the flows of whose first probe nothing passed
            for whole, flow, probe in plan(flows, probes, diagnosis.check, self.record):
                if whole in dead or (probe.measures_loss and rule.failed):
                    continue  # slow on a broken path, and it would add nothing
                send = functools.partial(self._attempt, flow, probe, diagnosis.captures)
                is_first = whole not in begun
                begun.add(whole)
                results.append(result := rule.run(send, may_wait=is_first))
                if is_first and result.ok:
                    self._note_delay(flow, result.attempts[-1].delay)
                elif is_first and not any(each.got_through for each in result.attempts):
                    dead.add(flow)
            diagnosis.add_arrivals(results, linger)
        for result in results:
            self._proofs.add(result.attempts[-1].flow, result.attempts[-1].probe)
        for nic in (nic for flow in flows for nic in flow.listeners):
            self._proofs.owe_to(title, nic)

    def _prove(self, title: str, proofs: Iterable[silence.Proof]) -> None:
        """The path gets no time to come up: a firewall may ban a source for only a moment."""
        by_flow: dict[Flow, dict[str, Probe]] = {}
        for proof in proofs:
            by_flow.setdefault(proof.flow, {})[proof.probe.name] = proof.probe
        for flow, probes in by_flow.items():
            self._deliver(title, [flow], list(probes.values()), idle=0)

    def _reach_endpoints(self, watch: leak.Watch, again: bool = False) -> None:
        """Silence between the networks means something only if each of them works."""
        line = watch.line
        if not line.first.ip:
            for hop in Flow(line).hops:
                flows = Flow.between(*hop)
                self._deliver(
                    f"frames on {hop.name}", flows, [frames.UNICAST], 0 if again else None
                )
            return
        with self._check("ARP for each endpoint", [Flow(line)]) as diagnosis:
            delay = watch.ask_endpoints(diagnosis, 0 if again else self._time_to_come_up)
            self._note_delay(Flow(line), delay)

    def _look_for_leaks(self, watch: leak.Watch, sent: float) -> None:
        with self._check(NO_LEAK, [Flow(watch.line)]) as diagnosis:
            listen(diagnosis.captures, max(sent + silence.HOLD - time.monotonic(), 0) + self._lag)
            watch.report(diagnosis)

    def _attempt(self, flow: Flow, probe: Probe, captures: Captures) -> Attempt:
        return attempt([flow], probe, captures, self.patience)[0]

    def _listen(self, flows: Sequence[Flow]) -> Captures:
        ends = (nic for flow in flows for nic in (flow.sender, *flow.receivers, *flow.listeners))
        return self._kept.on(ends, optional=(nic for flow in flows for nic in flow.nics))

    @contextlib.contextmanager
    def _check(self, title: str, flows: Sequence[Flow]) -> Iterator[Diagnosis]:
        """Records the rows that the block adds, and raises if one is wrong."""
        diagnosis = Diagnosis(title, flows, self.describe, self.patience)
        LOG.info("Checking %s", title)
        phases.enter("probing")
        try:
            diagnosis.captures = self._listen(flows)
            yield diagnosis
            if not diagnosis.check.ok:
                diagnosis.save_captures(self.artifacts)
                for nic in dict.fromkeys(nic for flow in flows for nic in flow.nics):
                    nic.verify()  # a guest that undid its set-up is no fault of the cloud's
        except GuestError as error:
            diagnosis.not_the_data_path(error)
            raise
        finally:
            self.record.checks += [diagnosis.check] if diagnosis.check.rows else []
            self.rows += diagnosis.rows
        if not diagnosis.check.ok:
            self.active_at = None
            with self.locating():
                raise diagnosis.error()
