"""The leak probe. If net1 and net2 are joined, every other probe still passes."""

import functools
import re
from collections.abc import Iterator

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.record import Row
from unaddressed_tempest_plugin.traffic import hops, tools
from unaddressed_tempest_plugin.traffic.flow import Flow, Line

EITHER_WAY = "A switch may answer ARP itself, so the request or the answer may have been lost."
WORDS = {True: "an answer", False: "silence"}


class Round:
    """The middle VM asks for each endpoint's address on each of its NICs."""

    def __init__(self, line: Line) -> None:
        self.own = [(line.left, line.first), (line.right, line.third)]
        self.other = [(line.left, line.third), (line.right, line.first)]
        self._meters = {nic: hops.Meter(Flow((nic, end))) for nic, end in self.own}
        # In this order, a leak has answered by the time that the right answers are in.
        self._jobs = {
            (nic, end): tools.start(nic.guest, "arping", nic=nic.name, address=end.ip)
            for nic, end in self.other + self.own
        }
        self._answered = functools.cache(self._await_result)

    def counts(self) -> bool:
        """Silence on the other network means something only if the endpoint did answer."""
        pairs = zip(self.own, self.other[::-1], strict=True)
        return all(self._answered(own) or self._answered(other) for own, other in pairs)

    def right_so_far(self) -> bool:
        """All that is left is to hear the silence out. Nothing more will be sent."""
        waiting_on = (self._jobs[asked].code() is None for asked in self.other)
        return all(map(self._answered, self.own)) and all(waiting_on)

    def judge(self, rows: list[Row], describe: hops.Describe) -> Iterator[hops.Blame]:
        answered = {asked: self._answered(asked) for asked in self.own + self.other}
        swapped = all(got != (asked in self.own) for asked, got in answered.items())
        for (nic, end), got in answered.items():
            want, name, port = (nic, end) in self.own, nic.guest.name, nic.port
            flow = f"{name} on {port.network} -> {end.guest.name}"
            rows.append(Row(flow, "arp", WORDS[want], WORDS[got], got == want))
            if got and not want:
                word = "Swapped" if swapped else "Leak"
                text = f"{describe(port)} is on {port.network}, yet hears {end.port.network}."
                yield hops.Blame(port.network, f"{word}: {name}'s port {text}")
            elif want and not got and not swapped:
                there, back = self._meters[nic].ways()
                if back.counts[0].packets:
                    blame = hops.on_network("Lost", end, nic, describe, hops.EITHER_END)
                else:
                    blame = hops.on_network("Lost", nic, end, describe, EITHER_WAY)
                yield hops.Blame(blame.place, f"  arp:  {there}\n  back: {back}\n{blame.text}")

    def _await_result(self, asked: tuple[Nic, Nic]) -> bool:
        job = self._jobs[asked]
        for _ in waiting.ticks(30, 0.03):
            if (code := job.code()) is not None:
                if count := re.search(r"Received (\d+) re", job.output()):
                    return count[1] != "0"
                if code > 1:
                    break
        raise job.broken("gave no result")
