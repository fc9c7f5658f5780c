# SPDX-License-Identifier: Apache-2.0
"""Sends IPv6 router advertisements into a tap, for ever: advertise.py TAP PREFIX."""

import socket
import struct
import sys
import time

ROUTER, ALL_NODES = (socket.inet_pton(socket.AF_INET6, each) for each in ("fe80::1", "ff02::1"))
ETHERNET = bytes.fromhex("333300000001 020000000001 86dd")


def frame(prefix: str) -> bytes:
    on_link_and_autonomous = struct.pack("!BBBBII4x", 3, 4, 64, 0xC0, 3600, 3600)
    option = on_link_and_autonomous + socket.inet_pton(socket.AF_INET6, prefix)
    body = struct.pack("!BB14x", 134, 0) + option
    summed = ROUTER + ALL_NODES + struct.pack("!II", len(body), 58) + body
    checksum = (-int.from_bytes(summed, "big") % 0xFFFF).to_bytes(2, "big")
    header = struct.pack("!IHBB", 6 << 28, len(body), 58, 255) + ROUTER + ALL_NODES
    return ETHERNET + header + body[:2] + checksum + body[4:]


if __name__ == "__main__":
    tap, prefix = sys.argv[1:]
    raw = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    while True:
        raw.sendto(frame(prefix), (tap, 0))
        time.sleep(0.2)
