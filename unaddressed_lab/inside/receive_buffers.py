# SPDX-License-Identifier: Apache-2.0
"""Gives the switch a larger receive buffer for each device that is named.

The userspace data path reads a device through a socket of the kernel's default size, which cannot
be set for one namespace. A link between hosts has the traffic of all guests, so one test's burst
of TCP would cost another test its pings.
"""

import ctypes
import os
import socket
import sys
from pathlib import Path

SIZE = 16 << 20
PIDFD_GETFD, SO_RCVBUFFORCE = 438, 33


def main(devices: set[str]) -> None:
    pid = int(Path("/run/openvswitch/ovs-vswitchd.pid").read_text())
    switch = os.pidfd_open(pid)
    for link in Path(f"/proc/{pid}/fd").iterdir():
        if link.is_socket():
            copy = ctypes.CDLL(None).syscall(PIDFD_GETFD, switch, int(link.name), 0)
            if copy < 0:
                continue  # it was closed meanwhile
            with socket.socket(fileno=copy) as each:
                if each.family == socket.AF_PACKET and (name := each.getsockname()[0]) in devices:
                    each.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, SIZE)
                    devices.remove(name)
    if devices:  # the lab still works, and may lose a packet under load
        print(f"could not reach the switch's socket for {', '.join(devices)}")


if __name__ == "__main__":
    main(set(sys.argv[1:]))
