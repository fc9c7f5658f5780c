# SPDX-License-Identifier: Apache-2.0
"""Does the work of socat, tcpdump and arping in a guest that has only Python.

It is sent to the guest as text, so it imports only the standard library, and suits Python 3.6.
"""

import select
import signal
import socket
import struct
import sys
import time

STDIN, STDOUT = sys.stdin.buffer, sys.stdout.buffer
EVERY_TYPE, ARP = 0x0003, 0x0806
SOL_PACKET, PACKET_AUXDATA, VLAN_VALID, SO_RCVBUFFORCE = 263, 8, 0x10, 33
PACKET_ADD_MEMBERSHIP, PACKET_MR_PROMISC, PACKET_STATISTICS = 1, 1, 6


def _raw(nic: str, ethertype: int) -> socket.socket:
    raw = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    raw.bind((nic, ethertype))
    return raw


def _socket(protocol: str, version: str) -> socket.socket:
    family = socket.AF_INET6 if version == "6" else socket.AF_INET
    return socket.socket(family, socket.SOCK_STREAM if protocol == "tcp" else socket.SOCK_DGRAM)


def listen(protocol: str, version: str, port: str) -> None:
    server = _socket(protocol, version)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    server.bind(("", int(port)))
    if protocol == "tcp":
        server.listen(1)
        client = server.accept()[0]
        for data in iter(lambda: client.recv(65536), b""):
            STDOUT.write(data)
            STDOUT.flush()  # the file's size shows the progress
    else:
        STDOUT.write(server.recv(65536))


def send(protocol: str, version: str, port: str, address: str) -> None:
    client = _socket(protocol, version)
    client.connect((address, int(port)))
    for data in iter(lambda: STDIN.read(65536), b""):
        client.sendall(data)
    client.close()


def connect(version: str, port: str, address: str) -> None:
    while True:
        with _socket("tcp", version) as client:
            client.setblocking(False)
            client.connect_ex((address, int(port)))
            time.sleep(0.25)


def flood(version: str, port: str, address: str) -> None:
    client, data, target = _socket("udp", version), bytes(18), (address, int(port))
    while True:
        client.sendto(data, target)


def inject(nic: str, *runs: str) -> None:
    """runs: such as 60x2, for two frames of 60 bytes."""
    raw = _raw(nic, 0)
    for run in runs:
        size, count = map(int, run.split("x"))
        for _ in range(count):
            raw.send(STDIN.read(size))


def capture(nic: str, what: str) -> None:
    raw = _raw(nic, EVERY_TYPE)
    raw.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
    promiscuous = struct.pack("iHH8x", socket.if_nametoindex(nic), PACKET_MR_PROMISC, 0)
    raw.setsockopt(SOL_PACKET, PACKET_ADD_MEMBERSHIP, promiscuous)
    raw.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 4 << 20)
    STDOUT.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 1 << 17, 1))
    signal.signal(signal.SIGUSR1, lambda *_: _tell_drops(raw))
    print("listening", file=sys.stderr, flush=True)
    while True:
        STDOUT.flush()
        frame, extra, _, _ = raw.recvmsg(1 << 17, 64)
        if what != "all" and _is_tcp_bulk(frame):
            continue
        status, tag, tpid = struct.unpack_from("I12xHH", extra[0][2])
        if status & VLAN_VALID:  # the kernel has taken the tag off
            frame = frame[:12] + struct.pack("!HH", tpid or 0x8100, tag) + frame[12:]
        seconds, micro = divmod(int(time.time() * 1e6), 10**6)
        STDOUT.write(struct.pack("<IIII", seconds, micro, len(frame), len(frame)) + frame)


def _tell_drops(raw: socket.socket) -> None:
    _, drops = struct.unpack("II", raw.getsockopt(SOL_PACKET, PACKET_STATISTICS, 8))
    print(drops, "packets dropped by kernel", file=sys.stderr, flush=True)


def _is_tcp_bulk(frame: bytes) -> bool:
    protocol, flags = {b"\x08\x00": (23, 47), b"\x86\xdd": (20, 67)}.get(frame[12:14], (0, 0))
    is_tcp = 0 < flags < len(frame) and frame[protocol] == 6
    return is_tcp and not frame[flags] & 2 and frame[flags - 9 : flags - 5] != b"\0\0\0\1"


def arping(nic: str, address: str, seconds: str) -> None:
    """As `arping -D`."""
    raw = _raw(nic, ARP)
    mac, wanted = raw.getsockname()[4], socket.inet_aton(address)
    request = struct.pack("!HHHBBH6s10x4s", ARP, 1, 0x0800, 6, 4, 1, mac, wanted)
    for sent in range(1, int(seconds) + 1):
        raw.send(b"\xff" * 6 + mac + request)
        end = time.monotonic() + 1
        while select.select([raw], [], [], max(0, end - time.monotonic()))[0]:
            reply = raw.recv(128)
            if reply[21] == 2 and reply[28:32] == wanted:
                print("Sent", sent, "probes\nReceived 1 response")
                return
    print("Sent", seconds, "probes\nReceived 0 responses")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
