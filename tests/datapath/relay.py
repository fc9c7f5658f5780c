# SPDX-License-Identifier: Apache-2.0
"""Usage: relay.py NIC NIC SECONDS. Passes frames between two NICs, late."""

import collections
import select
import socket
import sys
import time

SOL_PACKET, PACKET_VNET_HDR = 263, 15  # the header keeps what is left to offloads


def open_nic(name):
    raw = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    raw.setsockopt(SOL_PACKET, PACKET_VNET_HDR, 1)
    raw.setsockopt(socket.SOL_SOCKET, 33, 8 << 20)  # SO_RCVBUFFORCE
    raw.bind((name, 3))
    return raw


one, other = map(open_nic, sys.argv[1:3])
held = collections.deque()
print("ready", flush=True)
while True:
    wait = max(0, held[0][0] - time.monotonic()) if held else None
    for raw in select.select([one, other], [], [], wait)[0]:
        due = time.monotonic() + float(sys.argv[3])
        held.append((due, other if raw is one else one, raw.recv(1 << 17)))
    while held and held[0][0] <= time.monotonic():
        _, raw, frame = held.popleft()
        raw.send(frame)
