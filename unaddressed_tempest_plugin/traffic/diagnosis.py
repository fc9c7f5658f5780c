"""Says where a probe went wrong, from what each NIC saw of it. It never guesses."""

from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.record import Check, Row
from unaddressed_tempest_plugin.traffic.attempt import Result, attempt
from unaddressed_tempest_plugin.traffic.capture import capturing
from unaddressed_tempest_plugin.traffic.flow import Flow, Hop
from unaddressed_tempest_plugin.traffic.hops import Blame, Describe, port_of
from unaddressed_tempest_plugin.traffic.probe import Captures, Outcome, Probe
from unaddressed_tempest_plugin.traffic.trace import Trace

UNKNOWN = Blame([], "The place is not known: no network or guest was seen to lose or alter it.")
_REPEATS = 6  # of a TCP transfer, to see a fault that comes and goes once more


class Diagnosis:
    """Collects what is found about one check."""

    def __init__(self, check: Check, describe: Describe, patience: float) -> None:
        self.check, self.describe, self.patience = check, describe, patience
        self.captures: Captures = {}
        self.repeated: Captures = {}  # of an attempt that was made again, to find the place
        self.losses: dict[Hop, Probe | None] = {}  # with the first probe that each lost
        self.other_faults = False

    def blame(self, *findings: Blame, probe: Probe | None = None) -> None:
        """Add findings to the check. The first that has a place becomes its first line."""
        check = self.check
        for found in findings:
            check.blamed += [place for place in found.places if place not in check.blamed]
            if (headline := found.text.splitlines()[0]) not in check.diagnosis:
                check.diagnosis += f"\n{found.text}"
            if found.places:
                check.problem = check.problem or headline
            if not found.lost_on:
                self.other_faults |= bool(found.places)
            elif Hop(*found.lost_on[::-1]) not in self.losses:
                self.losses.setdefault(found.lost_on, probe)

    def show_counters(self, result: Result) -> None:
        self.check.diagnosis += f"\n  {result.probe.name + ':':5} {result.there}"
        if result.probe.answered:
            self.check.diagnosis += f"\n  {'back:':5} {result.back}"

    def explain(self, row: Row, result: Result) -> None:
        """The captures must have been read since the attempt ended."""
        self.show_counters(result)
        self.blame(*(self._find(row, result) or [UNKNOWN]), probe=result.probe)

    def listener(self, flow: Flow, probe: str, nic: Nic, heard: int) -> None:
        """Add the row of a NIC that must hear nothing."""
        name, got = f"{nic.guest.name} on {nic.port.network}", f"{heard} packets"
        row = Row(f"{flow}, at {name}", probe, "silence", got if heard else "silence", not heard)
        self.check.rows.append(row)
        if heard:
            network, port = nic.port.network, port_of(nic, self.describe)
            text = f"Stray copies on {network}: {port} receives {flow}, which is not for it."
            self.blame(Blame([network], text))

    def _find(self, row: Row, result: Result) -> list[Blame]:
        if (flow := result.flow).opaque:
            text = f"Lost or altered between {flow.sender.guest.name} and {flow.chain[-1]}"
            return [Blame(flow.chain[1:-1], f"{text}, in {flow.opaque} or on a network beside it.")]
        if nic := result.bypassed:
            port = port_of(nic, self.describe)
            text = f"Diverted on {nic.port.network}: the traffic arrives, but goes past {port}."
            return [Blame([nic.port.network], text)]
        # What a network alters, the next guest may rightly drop. So the networks come first.
        trace = self._trace(result, self.captures)
        if found := list(trace.changes()) or list(trace.miscounts()) or list(trace.inside_guests()):
            return found
        counted = self._by_counters(result)
        if result.probe.resends:  # the captures hold only TCP's SYNs
            stalled = result.seen.outcome is not Outcome.WRONG
            return self._repeat_captured(row, result) or ([counted] if counted and stalled else [])
        # The trace is better than the counters, but it does not follow ARP.
        ends = (self.captures[nic] for nic in (result.flow.sender, result.flow.receiver))
        looked_up = any(packet.is_lookup for capture in ends for packet in capture.read())
        if counted and (looked_up or not trace.is_whole):
            return [counted]
        return []

    def _trace(self, result: Result, captures: Captures) -> Trace:
        complete = {nic: each for nic, each in captures.items() if not each.drops()}
        return Trace(result, complete, self.describe)

    def _by_counters(self, result: Result) -> Blame | None:
        ways = [result.there, result.back] if result.probe.answered else [result.there]
        return next(filter(None, (way.loss(self.describe) for way in ways)), None)

    def _repeat_captured(self, row: Row, result: Result) -> list[Blame]:
        """The row has failed already. These attempts only look for the place."""
        for _ in range(_REPEATS):
            with capturing(self.captures, everything=True) as captures:
                (again,) = attempt([result.flow], result.probe, captures, self.patience)
                row.attempts += again.attempts(Outcome.DELIVERED)
                if again.seen.outcome is Outcome.DELIVERED:
                    continue
                for capture in captures.values():
                    capture.read()
                self.repeated = captures
                trace = self._trace(again, captures)
                return list(trace.changes()) or list(trace.stream_faults())[:1]
        return []
