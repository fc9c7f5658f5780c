# SPDX-License-Identifier: Apache-2.0
"""A transparent bridge. Over networks that leak it would be a loop, so probe for that first."""

from unaddressed_tempest_plugin.traffic.flow import Flow, Line

NAME = "unaddressed"


class Bridge:
    """The line's middle VM joins its two networks, from `start` until `stop`."""

    def __init__(self, line: Line) -> None:
        for nic in line.left, line.right:
            nic.port.require_own_network("put a bridge")
        self.line, self.guest = line, line.left.guest
        self.flows = Flow.between(*line)
        self.guest.require("iproute2")  # CirrOS has neither it nor the bridge module
        self.guest.change(
            f"""
            ip link add {NAME} type bridge mcast_snooping 0
            [ ! -d /proc/sys/net/ipv6 ] || echo 1 >/proc/sys/net/ipv6/conf/{NAME}/disable_ipv6
            ip link set {NAME} up
            """,
            undo=f"ip link del {NAME}",
        )

    def start(self) -> None:
        """Put both NICs into the bridge."""
        for nic in self.line.left, self.line.right:
            self.guest.run(f"ip link set {nic.name} master {NAME}")

    def stop(self) -> None:
        """Take them out. They still hear every frame."""
        for nic in self.line.left, self.line.right:
            self.guest.run(f"ip link set {nic.name} nomaster promisc on")
