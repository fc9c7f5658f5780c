# SPDX-License-Identifier: Apache-2.0
"""A steady stream of pings or of SYNs, to see whether and how soon traffic comes back by itself."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator

from unaddressed_tempest_plugin import causes, claims, waiting
from unaddressed_tempest_plugin.traffic.capture import Capture, capturing, listen
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.packets import Packet
from unaddressed_tempest_plugin.traffic.ping import Pinging, full_size_of
from unaddressed_tempest_plugin.traffic.sweep import Sweep
from unaddressed_tempest_plugin.traffic.transfer import start_end

INTERVAL = 0.05


class Stalled(causes.Disproved):
    """The stream's replies did not come, or did not come back."""

    unaffected_claims = claims.CLAIMS.keys() - claims.ABOUT_TRAFFIC


class PingStream:
    """It only reads files in a guest: it does nothing that could mend the path.

    passed: picks, from what the capture has seen, the packets that have made it.
    """

    def __init__(self, capture: Capture, passed: Callable[[list[Packet]], list[Packet]]) -> None:
        self.capture, self._passed = capture, passed
        self.own_pause = 0.0  # seconds of its gap that are not the cloud's doing

    @contextlib.contextmanager
    def paused_by_the_test(self) -> Iterator[None]:
        """The block breaks the path and mends it, which takes long over a slow SSH."""
        began = time.monotonic()
        yield
        self.own_pause = time.monotonic() - began

    def go_on_for(self, seconds: float) -> None:
        listen({self.capture.nic: self.capture}, max(seconds, 0))

    def await_replies(self, timeout: float, count: int = 20) -> None:
        """Wait until so many more pings have been answered."""
        earlier = len(self._replies())
        for _ in waiting.ticks(timeout, 0.5):
            if (answered := len({p.body for p in self._replies()[earlier:]})) >= count:
                return
        raise Stalled(f"waited {timeout:g} s for {count} new replies; last saw {answered}")

    def longest_gap(self) -> float:
        times = [p.time for p in self._replies()]
        return max(later - earlier for earlier, later in itertools.pairwise(times))

    def _replies(self) -> list[Packet]:
        return self._passed(self.capture.read())


@contextlib.contextmanager
def streaming(flow: Flow, full_size: bool = False) -> Iterator[PingStream]:
    """full_size: with packets of exactly the MTU."""
    with capturing([flow.sender]) as captures:
        ping = Pinging(flow, 10**6, INTERVAL, full_size_of(flow) if full_size else 56)

        def replies(packets: list[Packet]) -> list[Packet]:
            sent = {p.payload for p in ping.among(packets, "request")}
            return [p for p in ping.among(packets, "reply") if p.payload in sent]

        with ping.job:
            yield PingStream(captures[flow.sender], replies)


@contextlib.contextmanager
def connecting(flow: Flow, port: int) -> Iterator[PingStream]:
    """Where no ping passes: a new TCP connection four times a second, whose SYN must arrive."""
    sweep = Sweep("SYN", "tcp", [port])
    with (
        capturing([flow.receiver]) as captures,
        start_end(flow.sender.guest, "tcp-connect", flow, port) as job,
    ):

        def arrived(packets: list[Packet]) -> list[Packet]:
            if job.code() is not None:
                raise job.broken("ended")
            return [p for p in packets if sweep.ports_in([p], flow)]

        yield PingStream(captures[flow.receiver], arrived)
