"""A steady stream of pings, to see whether and how soon traffic comes back by itself."""

import contextlib
import itertools
from collections.abc import Iterator

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.traffic.capture import Capture, capturing
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.ping import Pinging

INTERVAL = 0.05


class Stalled(AssertionError):
    pass


class Stream:
    """It only reads files in the sender: it does nothing that could mend the path."""

    def __init__(self, ping: Pinging, capture: Capture) -> None:
        self.ping, self.capture = ping, capture

    def await_replies(self, timeout: float, count: int = 20) -> None:
        """Wait until so many pings sent from now on have been answered."""
        sent = max((p.number for p in self.ping.among(self.capture.read(), "request")), default=0)

        for _ in waiting.ticks(timeout, 0.5):
            replies = self.ping.among(self.capture.read(), "reply")
            if (answered := len({p.number for p in replies if p.number > sent})) >= count:
                return
        raise Stalled(f"waited {timeout:g} s for {count} new replies; last saw {answered}")

    def longest_gap(self) -> float:
        times = [p.time for p in self.ping.among(self.capture.read(), "reply")]
        return max(later - earlier for earlier, later in itertools.pairwise(times))


@contextlib.contextmanager
def streaming(flow: Flow) -> Iterator[Stream]:
    with capturing([flow.sender]) as captures:
        ping = Pinging(flow, count=60000, interval=INTERVAL)
        try:
            yield Stream(ping, captures[flow.sender])
        finally:
            ping.job.stop()
