"""Assertions about traffic: wanted against observed for each probe, and where it went wrong."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.guest.shell import GuestError
from unaddressed_tempest_plugin.record import Check, Record, Row
from unaddressed_tempest_plugin.traffic import hops, leak, tools
from unaddressed_tempest_plugin.traffic.attempt import Result, attempt
from unaddressed_tempest_plugin.traffic.capture import Capture, capturing
from unaddressed_tempest_plugin.traffic.flow import Flow, Line
from unaddressed_tempest_plugin.traffic.ping import Ping
from unaddressed_tempest_plugin.traffic.probe import SILENCE, Captures, Outcome, Probe
from unaddressed_tempest_plugin.traffic.transfer import Transfer

PING = Ping("icmp", 30)
IP_PROBES = (PING, Ping("mtu", 3, full_size=True), Transfer("udp", 1000), Transfer("tcp", 2**20))
CONTROL = Ping("icmp", 3)

TRIES = 3  # once a path is up. More would hide a path that loses packets.
QUIET = 0.5  # seconds with no arrival that make silence, once the sender has sent
NO_LEAK = "net1 and net2 do not leak"
SILENT, TOO_EARLY = SILENCE.text, "silence, but too early"


class TrafficError(AssertionError):
    pass


@dataclass
class Checker:
    record: Record
    describe: hops.Describe
    timeout: float  # for a path to come up: a port may be ACTIVE before it is wired
    patience: float = 3  # seconds without progress that end an attempt
    _captures: dict[str, Capture] = field(default_factory=dict)  # by port: slow to start, so kept

    def close(self) -> None:
        while self._captures:
            self._captures.popitem()[1].stop()

    def delivered(
        self, title: str, flows: Sequence[Flow], probes: Sequence[Probe] = IP_PROBES
    ) -> None:
        """Each probe arrives, whole and as wanted, and each NIC on the way counted it."""
        with self._check(title, flows[0]) as check:
            captures = self._listen(flows[0])
            deadline = time.monotonic() + self.timeout
            wrong: list[Result] = []
            for flow in flows:
                for probe in _usable(flow, probes, check):
                    # Once the check has failed, the other probes only add to the diagnosis.
                    result = self._insist(flow, probe, captures, deadline, 1 if wrong else TRIES)
                    ok = result.seen.outcome is Outcome.DELIVERED
                    check.rows.append(
                        Row(str(flow), probe.name, probe.want(flow), result.seen.text, ok)
                    )
                    wrong += [] if ok else [result]
                    deadline = 0  # it is up by now, or has had its time
            for result in wrong:
                self._diagnose(check, result)

    def silent(
        self,
        title: str,
        flows: Sequence[Flow],
        probe: Probe = CONTROL,
        reaches: int = 0,
        eventually: bool = False,
    ) -> None:
        """Nothing arrives, although so many NICs after the sender's counted the whole probe.

        With no such NIC, silence means something only after a success. `eventually` allows the
        cloud time to act.
        """
        with self._check(title, flows[0]) as check:
            captures = self._listen(flows[0])
            for _ in waiting.ticks(self.timeout, 0):
                results = attempt(flows, probe, captures, QUIET)
                got = [_silence(result, reaches) for result in results]
                heard = set(got) - {SILENT, TOO_EARLY}
                if set(got) == {SILENT} or (heard and not eventually):
                    break
            for result, text in zip(results, got, strict=True):
                check.rows.append(Row(str(result.flow), probe.name, SILENT, text, text == SILENT))
                if text != SILENT:
                    check.diagnosis += f"\n  {result.there}"
                if text == TOO_EARLY and (blame := result.there.blame(probe, self.describe)):
                    _blame(check, blame)

    def isolated(self, line: Line) -> None:
        """Each endpoint answers ARP on its own network, and not on the other."""
        with self.listening_for_leaks(line):
            pass

    @contextlib.contextmanager
    def listening_for_leaks(self, line: Line) -> Iterator[None]:
        """As `isolated`, but the block runs in the second that it takes to hear no answer."""
        with self._check(NO_LEAK, Flow(line)):
            self._start_captures(Flow(line))  # for the next check, while this one waits
            for _ in waiting.ticks(self.timeout, 0):
                if (asked := leak.Round(line)).counts():
                    break
            right_so_far = asked.right_so_far()
        if right_so_far:
            yield
        with self._check(NO_LEAK, Flow(line)) as check:
            for blame in asked.judge(check.rows, self.describe):
                _blame(check, blame)
        if not right_so_far:
            yield

    @contextlib.contextmanager
    def _check(self, title: str, flow: Flow) -> Iterator[Check]:
        check = Check(title, flow.chain, {nic.guest.name: nic.guest.host for nic in flow.nics})
        began = time.monotonic()
        try:
            yield check
        except GuestError as error:
            check.rows.append(Row(error.guest, "guest", "a working guest", "a broken one", False))
            _blame(check, hops.Blame(error.guest, str(error)))
            raise
        finally:
            self.record.checks += [check] if check.rows else []
        if not check.ok:
            raise TrafficError(check.summary(time.monotonic() - began))

    def _start_captures(self, flow: Flow) -> Captures:
        ends = flow.sender, flow.receiver
        for nic in ends:
            kept = self._captures.get(nic.port.id)
            if not kept or kept.nic is not nic:  # a NIC that was brought up again needs a new one
                self._captures[nic.port.id] = Capture(nic)
                if kept:
                    kept.stop()
        return {nic: self._captures[nic.port.id] for nic in ends}

    def _listen(self, flow: Flow) -> Captures:
        captures = self._start_captures(flow)
        for capture in captures.values():
            capture.wait_until_listening()
        return captures

    def _insist(
        self, flow: Flow, probe: Probe, captures: Captures, deadline: float, tries: int
    ) -> Result:
        while True:
            (result,) = attempt([flow], probe, captures, self.patience)
            outcome = result.seen.outcome
            tries -= outcome is Outcome.WRONG or time.monotonic() > deadline
            if outcome is Outcome.DELIVERED or not tries:
                return result

    def _diagnose(self, check: Check, result: Result) -> None:
        flow, probe = result.flow, result.probe
        ways = [result.there, result.back] if probe.answered else [result.there]
        for label, way in zip((probe.name, "back"), ways, strict=False):
            check.diagnosis += f"\n  {label + ':':5} {way}"
        if nic := result.bypassed:
            port = f"{nic.guest.name}'s port {self.describe(nic.port)}"
            text = f"Diverted on {nic.port.network}: the traffic arrives, but goes past {port}."
            _blame(check, hops.Blame(nic.port.network, text))
            return
        blame = next(filter(None, (way.blame(probe, self.describe) for way in ways)), None)
        if not blame or blame.place not in flow.chain[1::2]:
            able = [nic for nic in flow.nics if tools.can(nic.guest, "capture-all")]
            with capturing(able, everything=True) as captures:
                attempt([flow], probe, captures, self.patience)
                blame = hops.altered(flow, captures, self.describe) or blame
        guest = flow.receiver.guest.name
        unplaced = f"No network lost or altered it: it reached {guest}'s NIC as it was sent."
        _blame(check, blame or hops.Blame(guest, unplaced))


def _silence(result: Result, reaches: int) -> str:
    missed = any(c.packets < result.probe.packets for c in result.there.counts[1 : 1 + reaches])
    return TOO_EARLY if missed and result.seen == SILENCE else result.seen.text


def _usable(flow: Flow, probes: Sequence[Probe], check: Check) -> Iterator[Probe]:
    """The probes that both ends have tools for. The first is not optional."""
    for probe in probes:
        able = all(tools.can(flow.sender.guest, action) for action in probe.sender_does)
        able &= all(tools.can(flow.receiver.guest, action) for action in probe.receiver_does)
        if able or probe is probes[0]:
            yield probe
        elif probe.name not in check.omitted:
            check.omitted.append(probe.name)


def _blame(check: Check, blame: hops.Blame) -> None:
    if blame.place not in check.blamed:
        check.blamed.append(blame.place)
    if blame.text not in check.diagnosis:
        check.diagnosis += f"\n{blame.text}"
