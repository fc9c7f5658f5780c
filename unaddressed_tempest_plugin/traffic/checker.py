"""Assertions about traffic: wanted against observed for each probe, and where it went wrong."""

import contextlib
import functools
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from unaddressed_tempest_plugin import causes, claims, phases, waiting
from unaddressed_tempest_plugin.guest.shell import GuestError, ManagementError
from unaddressed_tempest_plugin.record import Check, Record, Row
from unaddressed_tempest_plugin.traffic import artifacts, frames, hops, leak, rules
from unaddressed_tempest_plugin.traffic.attempt import Result, attempt
from unaddressed_tempest_plugin.traffic.capture import KeptCaptures
from unaddressed_tempest_plugin.traffic.diagnosis import UNKNOWN, Diagnosis
from unaddressed_tempest_plugin.traffic.flow import Flow, Hop, Line
from unaddressed_tempest_plugin.traffic.ping import Ping
from unaddressed_tempest_plugin.traffic.plan import plan
from unaddressed_tempest_plugin.traffic.probe import SILENCE, Captures, Outcome, Probe
from unaddressed_tempest_plugin.traffic.trace import Trace
from unaddressed_tempest_plugin.traffic.transfer import Transfer

LOG = logging.getLogger(__name__)

PING = Ping("icmp", 30)
LOSS = Ping("loss", rules.LOSS_SAMPLE, measures_loss=True)
# Loss is the slowest to measure, so these are for a path whose loss another check has measured.
QUICK_PROBES = PING, Ping("mtu", 10, full_size=True), Transfer("udp", 1000), Transfer("tcp", 2**20)
IP_PROBES = (*QUICK_PROBES, LOSS)
CONTROL = Ping("icmp", 10)

QUIET = 0.5  # seconds with no arrival that end one silent attempt, once the sender has sent
HOLD = 1.0  # seconds that a silence must last
LONG_HOLD = 5.0  # where the cloud makes it: a short outage must not pass for a block
NO_LEAK = "leaks between net1 and net2"


class TrafficError(causes.Disproved):
    """lost_between_hosts: each hop and the probe that it lost, if nothing else went wrong."""

    unaffected_claims = claims.CLAIMS.keys() - claims.ABOUT_TRAFFIC

    def __init__(self, message: str, lost_between_hosts: Mapping[Hop, Probe] | None = None) -> None:
        super().__init__(message)
        self.lost_between_hosts = lost_between_hosts or {}


@dataclass
class Checker:
    """Sends probes, records what they show, and raises TrafficError if that is not as wanted."""

    record: Record
    describe: hops.Describe
    timeout: float  # for a path to come up: a port may be ACTIVE before it is wired
    patience: float = 3  # seconds without progress that end an attempt
    max_loss: float = 0.1  # percent
    artifacts: Path | None = None  # the folder for a failed check's captures

    def __post_init__(self) -> None:
        self._kept = KeptCaptures()
        self._working: set[frozenset[str]] = set()  # the two end ports of flows that have passed
        self._delays: dict[frozenset[str], float] = {}  # the latest, by those two ports

    @property
    def _lag(self) -> float:
        """What a slow path adds to each wait for silence."""
        return 2 * max(self._delays.values(), default=0)

    def close(self) -> None:
        self._kept.close()

    def delivered(
        self,
        title: str,
        flows: Sequence[Flow],
        probes: Sequence[Probe] = IP_PROBES,
        idle: float | None = None,
    ) -> None:
        """Each probe arrives whole and unaltered, by way of each NIC, and no listener hears it.

        idle: first send nothing for so many seconds. The path then gets no time to come up.
        """
        with self._check(title, flows) as diagnosis:
            check, captures = diagnosis.check, diagnosis.captures
            if idle:
                _listen_until(time.monotonic() + idle, captures)
            rule, judged = rules.MustArrive(self.timeout if idle is None else 0, self.max_loss), []
            dead: set[Flow] = set()  # nothing of their first probe passed
            for whole, flow, probe in plan(flows, probes, check):
                if whole in dead or (probe.measures_loss and rule.failed):
                    continue  # slow on a broken path, and it would add nothing
                send = functools.partial(self._attempt, flow, probe, captures)
                verdict = rule.judge(send, may_wait=probe is probes[0])
                check.rows.append(_row(verdict, probe.want(flow), Outcome.DELIVERED))
                judged.append((check.rows[-1], verdict.results))
                if probe is probes[0] and verdict.ok:
                    self._delays[_ends(flow)] = verdict.results[-1].delay
                elif probe is probes[0] and not any(map(rules.got_through, verdict.results)):
                    dead.add(flow)
            self._examine(diagnosis, judged)
        self._working.update(map(_ends, flows))

    def silent(
        self,
        title: str,
        flows: Sequence[Flow],
        probe: Probe = CONTROL,
        reaches: int = 0,
        eventually: bool = False,
        unbuilt: bool = False,
    ) -> None:
        """Nothing arrives for a time, although the sender keeps sending.

        reaches: how many NICs after the sender's must count the whole probe. That shows the path
            working up to the obstacle. With 0, `delivered` must have passed between these ends.
        eventually: the cloud makes the obstacle, and has `timeout` to do it.
        unbuilt: the path is yet to be made, so it need not have worked.
        """
        with self._check(title, flows) as diagnosis:
            check, captures = diagnosis.check, diagnosis.captures
            hold = LONG_HOLD if eventually else HOLD
            rule = rules.MustNotArrive(hold, self.timeout, reaches, eventually)
            verdicts = rule.judge(lambda: attempt(flows, probe, captures, QUIET + self._lag))
            for flow, verdict in zip(flows, verdicts, strict=True):
                row, last = _row(verdict, SILENCE.text, Outcome.SILENT), verdict.results[-1]
                check.rows.append(row)
                if not verdict.ok:
                    diagnosis.show_counters(last)
                if guest := rule.missed(last):
                    row.got = f"dropped before it reached {guest}"
                    diagnosis.blame(last.there.loss(self.describe) or UNKNOWN)
                elif not verdict.ok:
                    check.problem = check.problem or f"Not blocked: {flow} passes {title}."
                elif not (reaches or unbuilt) and _ends(flow) not in self._working:
                    row.ok, row.got = False, "silence, on a path that was never seen to work"

    def comes_up(self, flow: Flow, probes: Sequence[Probe], timeout: float) -> bool:
        """Whether any of these gets through in time, as it will once a VM on the way has booted."""
        phases.enter("probing")
        began, captures = time.monotonic(), self._listen([flow])
        for _ in waiting.ticks(timeout, 0):
            if any(self._attempt(flow, probe, captures).seen.received for probe in probes):
                self.record.figures["time until traffic passed"] = (
                    f"{time.monotonic() - began:.0f} s"
                )
                return True
        return False

    def blocked(
        self,
        title: str,
        flows: Sequence[Flow],
        obstacle: contextlib.AbstractContextManager[object],
        probe: Probe = CONTROL,
    ) -> None:
        """Traffic that passed stops while the cloud has this obstacle, and passes again after."""
        with obstacle:
            self.silent(title, flows, probe, eventually=True)
        self.delivered(f"again, no longer {title}", flows, [probe])

    def isolated(self, line: Line) -> None:
        """Each endpoint is reached on its own network, and no frame crosses to the other."""
        with self.listening_for_leaks(line):
            pass

    @contextlib.contextmanager
    def listening_for_leaks(self, line: Line) -> Iterator[None]:
        """As `isolated`, and the block's traffic must not leak either. It must not be bridged."""
        watch = leak.Watch(line, self._listen([Flow(line)]))
        rounds = self._reach_endpoints(line)
        with self._check(NO_LEAK, [Flow(line)]):
            watch.send()
        sent = time.monotonic()
        try:
            yield
        except TrafficError:
            self._judge_leaks(watch, rounds, sent)  # a leak may be the cause
            raise
        self._judge_leaks(watch, rounds, sent)

    def _reach_endpoints(self, line: Line) -> list[leak.Round]:
        """Silence between the networks means something only if each of them works."""
        if not line.first.ip:
            for hop in Flow(line).hops:
                self.delivered(f"frames on {hop.name}", Flow.between(*hop), [frames.UNICAST])
            return []
        with self._check("ARP for each endpoint", [Flow(line)]) as diagnosis:
            rounds = []
            for _ in waiting.ticks(self.timeout, 0):
                rounds.append(leak.Round(line))
                if rounds[-1].counts():
                    break
            self._delays[_ends(Flow(line))] = rounds[-1].delay
            if not rounds[-1].right_so_far():
                self._judge_arp(diagnosis, rounds)
        return rounds

    def _judge_arp(self, diagnosis: Diagnosis, rounds: list[leak.Round]) -> None:
        rows = diagnosis.check.rows
        diagnosis.blame(*rounds[-1].judge(rows, self.describe))
        rows[0].attempts = [each.attempt() for each in rounds]

    def _judge_leaks(self, watch: leak.Watch, rounds: list[leak.Round], sent: float) -> None:
        with self._check(NO_LEAK, [Flow(watch.line)]) as diagnosis:
            _listen_until(max(sent + HOLD, time.monotonic()) + self._lag, diagnosis.captures)
            if rounds:
                self._judge_arp(diagnosis, rounds)
            diagnosis.blame(*watch.judge(diagnosis.check.rows, self.describe))

    def _attempt(self, flow: Flow, probe: Probe, captures: Captures) -> Result:
        return attempt([flow], probe, captures, self.patience)[0]

    def _examine(self, diagnosis: Diagnosis, judged: list[tuple[Row, list[Result]]]) -> None:
        """Look at what every NIC saw. The two ends alone cannot see every change."""
        captures = diagnosis.captures
        _listen_until(
            time.monotonic() + (HOLD + self._lag if diagnosis.check.listeners else 0), captures
        )
        for row, results in judged:
            traces = [Trace(result, captures, self.describe) for result in results]
            if not row.ok:
                diagnosis.explain(row, results[-1])
            elif changes := [found for trace in traces for found in trace.changes()]:
                row.ok, row.got = False, "arrived, but not as it was sent"
                diagnosis.blame(*changes)
            for nic in results[-1].flow.listeners:
                diagnosis.listener(results[-1].flow, row.probe, nic, traces[-1].heard_by(nic))

    def _listen(self, flows: Sequence[Flow]) -> Captures:
        ends = (nic for flow in flows for nic in (flow.sender, *flow.receivers, *flow.listeners))
        return self._kept.on(ends, optional=(nic for flow in flows for nic in flow.nics))

    @contextlib.contextmanager
    def _check(self, title: str, flows: Sequence[Flow]) -> Iterator[Diagnosis]:
        """Records the rows that the block adds, and raises if one is wrong."""
        nics = list(dict.fromkeys(nic for flow in flows for nic in flow.nics))
        check = Check(title, flows[0].chain, {nic.guest.name: nic.guest.host for nic in nics})
        check.listeners = sorted({nic.guest.name for flow in flows for nic in flow.listeners})
        diagnosis, began = Diagnosis(check, self.describe, self.patience), time.monotonic()
        LOG.info("Checking %s", title)
        phases.enter("probing")
        try:
            diagnosis.captures = self._listen(flows)
            yield diagnosis
            if not check.ok:
                self._save_captures(diagnosis)
                for nic in nics:
                    nic.verify()  # a guest that undid its set-up is no fault of the cloud's
        except GuestError as error:
            _not_the_data_path(check, error)
            raise
        finally:
            self.record.checks += [check] if check.rows else []
        if not check.ok:
            row = next(row for row in check.rows if not row.ok)
            check.problem = check.problem or f"{row.flow}, {row.probe}: {row.got}."
            apart = {hop: probe or CONTROL for hop, probe in diagnosis.losses.items()}
            if not all(hop.changes_host for hop in apart):
                apart = {}
            check.problem += " Each loss is where traffic changes host." if apart else ""
            summary = check.summary(time.monotonic() - began)
            if check.blamed and set(check.blamed) <= check.hosts.keys():  # guests, and no network
                raise GuestError(check.blamed[0], summary)
            raise TrafficError(summary, None if diagnosis.other_faults else apart)

    def _save_captures(self, diagnosis: Diagnosis) -> None:
        check, captures = diagnosis.check, diagnosis.repeated or diagnosis.captures
        if self.artifacts:
            _listen_until(0, diagnosis.captures)
            try:
                artifacts.save(self.artifacts, check.title, captures.values())
                check.diagnosis += f"\nPacket captures: {self.artifacts}"
            except OSError as error:  # it must not hide the failure
                check.diagnosis += f"\nThe packet captures could not be saved: {error}"


def _row(verdict: rules.Verdict, want: str, wanted: Outcome) -> Row:
    last = verdict.results[-1]
    attempts = [each for result in verdict.results for each in result.attempts(wanted)]
    return Row(str(last.flow), last.probe.name, want, last.seen.text, verdict.ok, attempts)


def _ends(flow: Flow) -> frozenset[str]:
    return frozenset((flow.sender.port.id, flow.receiver.port.id))


def _listen_until(moment: float, captures: Captures) -> None:
    """Read the captures, at least once. One that has died raises."""
    for _ in waiting.ticks(moment - time.monotonic(), QUIET):
        for capture in captures.values():
            capture.read()


def _not_the_data_path(check: Check, error: GuestError) -> None:
    """What the check saw until now cannot be trusted to place anything."""
    unreachable = isinstance(error, ManagementError)
    check.blamed = [] if unreachable else [error.guest]
    check.problem, check.diagnosis = str(error).splitlines()[0], f"\n{error}"
    got = "no connection to it" if unreachable else "a broken one"
    check.rows.append(Row(error.guest, "guest", "a working guest", got, False))
