# SPDX-License-Identifier: Apache-2.0
"""What crosses one NIC, as its own guest sees it."""

import contextlib
import logging
import math
import re
import struct
import time
from collections.abc import Iterable, Iterator, Mapping

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.traffic import packets, tools

LOG = logging.getLogger(__name__)
FILE_HEADER, RECORD_HEADER, BLOCK = 24, 16, 4096


class Capture:
    """The NIC is promiscuous meanwhile. Of TCP it keeps the SYNs, or else `everything`."""

    def __init__(self, nic: Nic, everything: bool = False) -> None:
        self.nic, self.guest, self.file = nic, nic.guest, nic.guest.file()
        self._action = "capture-all" if everything else "capture"
        self._start()
        self.packets: list[packets.Packet] = []  # all that were read
        self._mark = 0
        self._listening = False
        self._data = bytearray()
        self._parsed = FILE_HEADER

    def _start(self) -> None:
        frame, self._tool = self.nic.port.mtu + 22, tools.chosen(self.guest, self._action)
        values = {"frame": frame, "kilobytes": max(4096, frame * 4 // 3), "file": self.file}
        self.job = tools.start(self.guest, self._action, nic=self.nic.name, **values)

    def wait_until_listening(self) -> None:
        """A tool that crashes, as Ubuntu 24.04's first tcpdump does, gives way to the next."""
        for _ in () if self._listening else waiting.ticks(30, 0.05):
            if self.job.code() is not None:
                error = self._broken("did not start")
                if not self.guest.tool(*tools.COMMANDS[self._action].keys() - {self._tool}):
                    raise error
                LOG.warning("%s. Using another tool", error)
                self.guest.tools.discard(self._tool)
                self._start()
            elif "listening" in self.job.output():
                self._listening = True
                break
        if not self._listening:
            raise self._broken("did not start")

    def drops(self) -> int:
        """The packets that it had no room for. It waits until the guest lets the capture run."""
        show = f'while read -r line; do echo "$line"; done <{self.job.file}'
        signal = f"read pid <{self.job.file}.pid; kill -USR1 $pid"
        answers = self.guest.shell.builtins(f"{show}; {signal}").count("dropped by kernel")
        for _ in waiting.ticks(30, 0.02):
            counts = re.findall(
                r"(\d+) packets? dropped by kernel", self.guest.shell.builtins(show)
            )
            if len(counts) > answers:
                return max(map(int, counts))
            if self.job.code() is not None:
                raise self._broken("died")
        raise self._broken("hangs")

    def mark(self) -> None:
        """Leave what has been read until now out of later reads."""
        self._mark = len(self.packets)

    def read(self) -> list[packets.Packet]:
        """All that it has seen since the mark."""
        # dd seeks, where BusyBox's tail would read the whole file again.
        blocks, known = divmod(len(self._data), BLOCK)
        rest = f"exec dd if={self.file} bs={BLOCK} skip={blocks} 2>/dev/null"
        fresh = self.guest.shell.run(f"if ! {self.job.ended}; then echo; {rest}; fi")
        if not fresh:  # a dead capture must never pass for silence
            raise self._broken("died")
        self._data += fresh[1 + known :]
        for packet, _, end in records(self._data, self._parsed):
            self.packets.append(packet)
            self._parsed = end
        return self.packets[self._mark :]

    def _broken(self, what: str) -> Exception:
        self.nic.counters()  # if the NIC is gone, this says so
        return self.job.broken(what)

    def stop(self) -> None:
        self.job.stop()
        if self.guest.shell.open:
            self.guest.run(f"exec rm -f {self.file}")


def records(
    data: bytes | bytearray, end: int = FILE_HEADER
) -> Iterator[tuple[packets.Packet, int, int]]:
    """Each whole packet of a pcap file from `end` on, with its size on the wire and its own end."""
    order = ">" if data.startswith(b"\xa1") else "<"
    while (start := end + RECORD_HEADER) <= len(data):
        seconds, micro, kept, size = struct.unpack_from(f"{order}IIII", data, end)
        if (end := start + kept) > len(data):
            break
        yield packets.parse(seconds + micro / 1e6, bytes(data[start:end])), size, end


class KeptCaptures:
    """A capture is slow to start, so each NIC's runs until the test ends."""

    def __init__(self) -> None:
        self._by_port: dict[str, Capture] = {}

    def on(self, needed: Iterable[Nic], optional: Iterable[Nic] = ()) -> dict[Nic, Capture]:
        """optional: NICs that are left out if their guest has no tool for it."""
        nics = [*needed, *(nic for nic in optional if tools.can(nic.guest, "capture"))]
        for nic in nics:
            kept = self._by_port.get(nic.port.id)
            if not kept or kept.nic is not nic:  # a NIC that was brought up again needs a new one
                self._by_port[nic.port.id] = Capture(nic)
                if kept:
                    kept.stop()
        captures = {nic: self._by_port[nic.port.id] for nic in nics}
        for capture in captures.values():
            capture.wait_until_listening()
        return captures

    def close(self) -> None:
        while self._by_port:
            self._by_port.popitem()[1].stop()


def listen(captures: Mapping[Nic, Capture], seconds: float = 0) -> None:
    """Read the captures until each was read after so long. One that has died raises."""
    end = time.monotonic() + seconds
    for _ in waiting.ticks(math.inf, seconds / max(1, round(seconds))):
        is_last = time.monotonic() >= end  # before the reading, which may take longer than that
        for capture in captures.values():
            capture.read()
        if is_last:
            break


@contextlib.contextmanager
def capturing(nics: Iterable[Nic], everything: bool = False) -> Iterator[dict[Nic, Capture]]:
    with contextlib.ExitStack() as stack:
        captures = {}
        for nic in nics:
            captures[nic] = Capture(nic, everything)
            stack.callback(captures[nic].stop)
        for capture in captures.values():
            capture.wait_until_listening()
        yield captures
