"""The leak probe. If net1 and net2 are joined, every other probe still passes."""

import re

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.guest.vm import Job
from unaddressed_tempest_plugin.record import Row
from unaddressed_tempest_plugin.traffic import hops, tools
from unaddressed_tempest_plugin.traffic.flow import Flow, Line

EITHER_WAY = "A switch may answer ARP itself, so the request or the answer may have been lost."
WORDS = {True: "an answer", False: "silence"}


def probe(line: Line, rows: list[Row], timeout: float, describe: hops.Describe) -> list[hops.Blame]:
    """The middle VM asks for each endpoint's address on each of its NICs."""
    own = {line.left: line.first, line.right: line.third}
    asked = [(nic, end) for nic in own for end in own.values()]
    for _ in waiting.ticks(timeout, 0):
        meters = {nic: hops.Meter(Flow((nic, end))) for nic, end in own.items()}
        jobs = [
            tools.start(nic.guest, "arping", nic=nic.name, address=end.ip) for nic, end in asked
        ]
        answered = dict(zip(asked, map(_answered, jobs), strict=True))
        # Silence on the other network counts only in a round in which an endpoint's own answers.
        if all(any(answered[nic, end] for nic in own) for end in own.values()):
            break

    swapped = all(got != (own[nic] is end) for (nic, end), got in answered.items())
    blames = []
    for (nic, end), got in answered.items():
        want = own[nic] is end
        flow = f"{nic.guest.name} on {nic.port.network} -> {end.guest.name}"
        rows.append(Row(flow, "arp", WORDS[want], WORDS[got], got == want))
        if got and not want:
            word = "Swapped" if swapped else "Leak"
            text = f"{describe(nic.port)} is on {nic.port.network}, yet hears {end.port.network}."
            blames.append(hops.Blame(nic.port.network, f"{word}: {nic.guest.name}'s port {text}"))
        elif want and not got and not swapped:
            there, back = meters[nic].ways()
            if back.counts[0].packets:
                blame = hops.on_network("Lost", end, nic, describe, hops.EITHER_END)
            else:
                blame = hops.on_network("Lost", nic, end, describe, EITHER_WAY)
            blames.append(hops.Blame(blame.place, f"  arp:  {there}\n  back: {back}\n{blame.text}"))
    return blames


def _answered(job: Job) -> bool:
    for _ in waiting.ticks(30, 0.1):
        if job.code() is not None and (count := re.search(r"Received (\d+) re", job.output())):
            return count[1] != "0"
        if job.code() not in (None, 0, 1):
            break
    raise job.broken("gave no result")
