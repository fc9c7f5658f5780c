# SPDX-License-Identifier: Apache-2.0
"""One check's rows, and where a probe went wrong, from what each NIC saw. It never guesses."""

import functools
import re
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from unaddressed_tempest_plugin import causes, claims, defects
from unaddressed_tempest_plugin.guest.shell import GuestError, ManagementError
from unaddressed_tempest_plugin.record import Check, Drop, Row
from unaddressed_tempest_plugin.traffic import artifacts, hops, loss
from unaddressed_tempest_plugin.traffic.attempt import Attempt, attempt
from unaddressed_tempest_plugin.traffic.capture import capturing, listen
from unaddressed_tempest_plugin.traffic.flow import Flow, Hop
from unaddressed_tempest_plugin.traffic.hops import Blame, Describe, port_of
from unaddressed_tempest_plugin.traffic.probe import Captures, Outcome, Probe
from unaddressed_tempest_plugin.traffic.rules import Tried
from unaddressed_tempest_plugin.traffic.trace import Trace

UNKNOWN = Blame([], "The place is not known: no network or guest was seen to lose or alter it.")
PASTE = "To find the rule, an admin can run these while the VMs are kept:"
_REPEATS = 6  # of a TCP transfer, to see a fault that comes and goes once more


class TrafficError(causes.Disproved):
    """Traffic was not as wanted.

    lost_between_hosts: each hop and a probe that it lost, if nothing else went wrong.
    headline: the message's first line, without the ports' details.
    """

    unaffected_claims = claims.CLAIMS.keys() - claims.ABOUT_TRAFFIC
    diagnosis: "Diagnosis | None" = None  # of the check that raised it

    def __init__(
        self,
        message: str,
        lost_between_hosts: Mapping[Hop, Probe | None] | None = None,
        headline: str = "",
    ) -> None:
        super().__init__(message)
        self.lost_between_hosts, self.headline = lost_between_hosts or {}, headline


class Diagnosis:
    """Collects what is found in one check."""

    def __init__(
        self, title: str, flows: Sequence[Flow], describe: Describe, patience: float
    ) -> None:
        hosts = {nic.guest.name: nic.guest.host for flow in flows for nic in flow.nics}
        self.check = Check(title, flows[0].chain, hosts)
        self.check.listeners = sorted({nic.guest.name for flow in flows for nic in flow.listeners})
        self.describe, self._patience, self._began = describe, patience, time.monotonic()
        self.rows: list[tuple[str, str]] = []  # as known defects name them
        self.captures: Captures = {}
        self._repeated: Captures = {}  # of an attempt that was made again, to find the place
        self.loss: loss.Loss | None = None  # the first
        self._findings: list[Blame] = []
        self._losses: dict[Hop, Probe | None] = {}  # with the first probe that each lost

    def add_arrivals(self, results: Sequence[Tried], linger: float) -> None:
        """A row for each probe, from what every NIC saw. The two ends cannot see every change.

        linger: the seconds to listen first, for late copies.
        """
        listen(self.captures, linger)
        for ok, attempts in results:
            last, traces = attempts[-1], [self._trace(each) for each in attempts]
            tries = [each for one in attempts for each in one.recorded(Outcome.DELIVERED)]
            want = last.probe.want(last.flow)
            row = Row(str(last.flow), last.probe.name, want, last.seen.text, ok, tries)
            self.check.rows.append(row)
            self.rows += last.rows(ok).items()
            if not ok:
                self._show_counters(last)
                self._blame_attempt(last, self._find(row, last) or [UNKNOWN])
            elif flaws := [found for trace in traces for found in trace.flaws()]:
                row.ok, row.got = False, "arrived, but not once and as it was sent"
                self.rows.append((last.probe.name, defects.ALTERED))
                self.blame(*flaws)
            for nic in last.flow.listeners:
                name = f"{last.flow}, at {nic.guest.name} on {nic.port.network}"
                if not self._add_heard(name, last.probe, traces[-1].heard_by(nic)).ok:
                    port, network = port_of(nic, self.describe), nic.port.network
                    text = f"Stray copies on {network}: {port} receives {last.flow}"
                    self.blame(Blame([network], f"{text}, which is not for it."))

    def add_silence(
        self, probe: Probe, before: list[Attempt], during: list[Attempt], reaches: int, alive: bool
    ) -> None:
        """The row of one flow that must be silent.

        before: the attempts made while the obstacle came into place, which do not count.
        alive: whether anything has passed between its ends.
        """
        flow, traces = during[0].flow, [self._trace(each) for each in during]
        heard = max(trace.received_by(nic) for trace in traces for nic in flow.receivers)
        # If an ARP entry expires behind the obstacle, the sender has only ARP left to send.
        sent = [trace for trace in traces if trace.heard_by(flow.sender)] or traces
        row = self._add_heard(str(flow), probe, heard)
        row.attempts = [each for one in (*before, *during) for each in one.recorded(Outcome.SILENT)]
        if heard:
            self._show_counters(during[-1])
            self.check.problem = self.check.problem or f"Not blocked: {flow} passes {self.title}."
        elif short := next(filter(None, (trace.stopped_short(reaches) for trace in sent)), None):
            row.ok, row.got = False, "dropped before it reached the obstacle"
            self.rows.append((self.title, defects.LOST))
            self._show_counters(during[-1])
            self._blame_attempt(during[-1], [short])
        elif not (reaches or alive):
            row.ok, row.got = False, "silence, on a path that was never seen to work"
            self.rows.append((self.title, defects.LOST))

    @property
    def title(self) -> str:
        return self.check.title

    def note_loss(
        self, flow: Flow, findings: Sequence[Blame], send_again: Callable[[float], loss.Resent]
    ) -> None:
        """For the cloud's hosts to look into, if it is the check's first."""
        for found in findings:
            if found.lost_on and not self.loss:
                self.loss = loss.Loss(flow, found.lost_on, found.packet, send_again)

    def add_drop(self, drop: Drop, error: TrafficError) -> None:
        """Put what the hosts have shown in the check, and in its error's message."""
        self.check.drop = drop
        if drop.host:
            self.check.diagnosis = re.sub(f" ?{hops.EITHER_END}", "", self.check.diagnosis)
        error.args = (self._summary(),)

    def blame(self, *findings: Blame, probe: Probe | None = None) -> None:
        """Add findings to the check. The first that has a place becomes its first line."""
        check = self.check
        for found in findings:
            check.blamed += [place for place in found.places if place not in check.blamed]
            if not any(found.sentence == each.sentence for each in self._findings):
                mirrored = any(found.mirrors(each) for each in self._findings)
                lines = [found.other_direction] if mirrored else [found.sentence, found.details]
                check.diagnosis += "".join(f"\n{line}" for line in lines if line)
            self._findings.append(found)
            if found.places:
                check.problem = check.problem or found.sentence
            if found.lost_on and Hop(*found.lost_on[::-1]) not in self._losses:
                self._losses.setdefault(found.lost_on, probe)

    def error(self) -> Exception:
        """What a check that has a wrong row raises."""
        check, self._seconds = self.check, time.monotonic() - self._began
        row = next(row for row in check.rows if not row.ok)
        check.problem = check.problem or f"{row.flow}, {row.probe}: {row.got}."
        if check.blamed and set(check.blamed) <= check.hosts.keys():  # guests, and no network
            return GuestError(check.blamed[0], self._summary())
        only_lost = all(found.lost_on for found in self._findings if found.places)
        apart = only_lost and all(hop.changes_host for hop in self._losses)
        short = next((f.short for f in self._findings if f.sentence == check.problem), "")
        error = TrafficError(self._summary(), self._losses if apart else None, short)
        error.diagnosis = self
        return error

    def not_the_data_path(self, error: GuestError) -> None:
        """What the check saw until now cannot be trusted to place anything."""
        check, unreachable = self.check, isinstance(error, ManagementError)
        check.blamed = [] if unreachable else [error.guest]
        check.problem, check.diagnosis = str(error).splitlines()[0], f"\n{error}"
        got = "no connection to it" if unreachable else "a broken one"
        check.rows.append(Row(error.guest, "guest", "a working guest", got, False))

    def save_captures(self, folder: Path | None) -> None:
        if folder:
            listen(self.captures)
            try:
                artifacts.save(folder, self.title, (self._repeated or self.captures).values())
                self.check.diagnosis += f"\nPacket captures: {folder}"
            except OSError as error:  # it must not hide the failure
                self.check.diagnosis += f"\nThe packet captures could not be saved: {error}"

    def _summary(self) -> str:
        check, drop = self.check, self.check.drop
        rows, wrong = check.rows, sum(not row.ok for row in check.rows)
        cells = [
            (r.flow, r.probe, f"want {r.want}", "OK" if r.ok else f"got {r.got}") for r in rows
        ]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        count = f"{self.title}: {wrong} of {len(rows)} probes wrong after {self._seconds:.0f} s"
        lines = [check.problem, *filter(None, [drop.sentence]), *drop.notes, count]
        for row, texts in zip(rows, cells, strict=True):
            line = "  ".join(map(str.ljust, texts, widths)) + ("" if row.ok else "  <-- WRONG")
            lines.append(f"  {line.rstrip()}")
        if check.omitted:
            lines.append(f"  not run, for lack of a tool: {', '.join(check.omitted)}")
        lines += [line for line in check.diagnosis.split("\n") if line != check.problem]
        if drop.commands:
            lines += [PASTE, *(f"  {command}" for command in drop.commands)]
        return "\n".join(lines)

    def _blame_attempt(self, last: Attempt, findings: Sequence[Blame]) -> None:
        self.blame(*findings, probe=last.probe)
        again = functools.partial(loss.send_again, last.flow, last.probe, self.captures)
        self.note_loss(last.flow, findings, again)

    def _add_heard(self, flow: str, probe: Probe, heard: int) -> Row:
        row = Row(
            flow, probe.name, "silence", f"{heard} packets" if heard else "silence", not heard
        )
        self.check.rows.append(row)
        self.rows.append((self.title, defects.HEARD if heard else defects.RIGHT))
        return row

    def _show_counters(self, last: Attempt) -> None:
        self.check.diagnosis += f"\n  {last.probe.name + ':':5} {last.there}"
        if last.probe.answered:
            self.check.diagnosis += f"\n  {'back:':5} {last.back}"

    def _trace(self, one: Attempt) -> Trace:
        return Trace(one, self.captures, self.describe)

    def _whole_trace(self, one: Attempt, captures: Captures) -> Trace:
        """Without the captures that missed packets."""
        return Trace(
            one, {n: each for n, each in captures.items() if not each.drops()}, self.describe
        )

    def _find(self, row: Row, last: Attempt) -> list[Blame]:
        flow = last.flow
        if flow.opaque:
            return [hops.in_or_beside(flow)]
        if last.bypassed:
            return [hops.diverted(last.bypassed, self.describe)]
        # What a network alters, the next guest may rightly drop. So the networks come first.
        trace = self._whole_trace(last, self.captures)
        if found := list(trace.changes()) or list(trace.miscounts()) or list(trace.inside_guests()):
            return found
        if last.probe.resends and (found := self._repeat_captured(row, last)):
            return found
        if found := list(trace.unanswered_lookups()):
            return found
        ways = [last.there, last.back] if last.probe.answered else [last.there]
        stalled = last.probe.resends and last.incomplete  # no capture holds its data
        counted = (way.loss(self.describe) for way in ways if stalled or not trace.is_whole)
        return list(filter(None, counted))[:1]

    def _repeat_captured(self, row: Row, last: Attempt) -> list[Blame]:
        """The captures hold only TCP's SYNs. The row has failed: these attempts look for where."""
        for _ in range(_REPEATS):
            with capturing(self.captures, everything=True) as captures:
                (again,) = attempt([last.flow], last.probe, captures, self._patience)
                row.attempts += again.recorded(Outcome.DELIVERED)
                if again.seen.outcome is Outcome.DELIVERED:
                    continue
                listen(captures)
                self._repeated, trace = captures, self._whole_trace(again, captures)
                return list(trace.changes()) or list(trace.stream_faults())[:1]
        return []
