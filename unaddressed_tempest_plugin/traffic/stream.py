# SPDX-License-Identifier: Apache-2.0
"""A steady stream of pings, to see whether and how soon traffic comes back by itself."""

import contextlib
import itertools
import time
from collections.abc import Iterator

from unaddressed_tempest_plugin import causes, claims, waiting
from unaddressed_tempest_plugin.traffic.capture import Capture, capturing
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.packets import Packet
from unaddressed_tempest_plugin.traffic.ping import Pinging, full_size_of

INTERVAL = 0.05


class Stalled(causes.Disproved):
    """The stream's replies did not come, or did not come back."""

    unaffected_claims = claims.CLAIMS.keys() - claims.ABOUT_TRAFFIC


class PingStream:
    """It only reads files in the sender: it does nothing that could mend the path."""

    def __init__(self, ping: Pinging, capture: Capture) -> None:
        self.ping, self.capture = ping, capture
        self.own_pause = 0.0  # seconds of its gap that are not the cloud's doing

    @contextlib.contextmanager
    def paused_by_the_test(self) -> Iterator[None]:
        """The block breaks the path and mends it, which takes long over a slow SSH."""
        began = time.monotonic()
        yield
        self.own_pause = time.monotonic() - began

    def await_replies(self, timeout: float, count: int = 20) -> None:
        """Wait until so many more pings have been answered."""
        earlier = len(self._replies())
        for _ in waiting.ticks(timeout, 0.5):
            if (answered := len({p.number for p in self._replies()[earlier:]})) >= count:
                return
        raise Stalled(f"waited {timeout:g} s for {count} new replies; last saw {answered}")

    def longest_gap(self) -> float:
        times = [p.time for p in self._replies()]
        return max(later - earlier for earlier, later in itertools.pairwise(times))

    def _replies(self) -> list[Packet]:
        packets = self.capture.read()
        sent = {p.payload for p in self.ping.among(packets, "request")}
        return [p for p in self.ping.among(packets, "reply") if p.payload in sent]


@contextlib.contextmanager
def streaming(flow: Flow, full_size: bool = False) -> Iterator[PingStream]:
    """full_size: with packets of exactly the MTU."""
    with capturing([flow.sender]) as captures:
        ping = Pinging(flow, 10**6, INTERVAL, full_size_of(flow) if full_size else 56)
        with ping.job:
            yield PingStream(ping, captures[flow.sender])
