# SPDX-License-Identifier: Apache-2.0
"""Saves a failed check's captures, as files that tcpdump and Wireshark open."""

import re
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

from unaddressed_tempest_plugin.traffic.capture import RECORD_HEADER, Capture
from unaddressed_tempest_plugin.traffic.packets import Packet

MAX_BYTES = 2 * 2**20  # of one file; it keeps the newest packets
_PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 1 << 17, 1)


def save(folder: Path, title: str, captures: Iterable[Capture]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for capture in captures:
        nic = capture.nic
        name = f"{title}-{nic.guest.name}-{nic.port.network}-{nic.port.id[:8]}"
        records = reversed(list(_newest_records(capture.packets)))
        path = folder / (re.sub(r"[^\w-]+", "-", name) + ".pcap")
        path.write_bytes(_PCAP_HEADER + b"".join(records))


def _newest_records(packets: list[Packet]) -> Iterator[bytes]:
    room = MAX_BYTES - len(_PCAP_HEADER)
    for packet in reversed(packets):
        size = len(packet.frame)
        room -= RECORD_HEADER + size
        if room < 0:
            return
        seconds, micro = divmod(round(packet.time * 1e6), 10**6)
        yield struct.pack("<IIII", seconds, micro, size, size) + packet.frame
