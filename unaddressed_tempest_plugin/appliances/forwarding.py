# SPDX-License-Identifier: Apache-2.0
"""IP forwarding over two NICs that have no address."""

from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.traffic.flow import Flow, Line

SWITCH = {4: "/proc/sys/net/ipv4/ip_forward", 6: "/proc/sys/net/ipv6/conf/all/forwarding"}


class Forwarding:
    flows: list[Flow]

    def __init__(self, line: Line) -> None:
        self.line, self.guest = line, line.left.guest
        self.version = 6 if ":" in line.first.ip else 4
        # With no address to ask from, the middle VM needs static neighbours too.
        for nic, endpoint in (line.left, line.first), (line.right, line.third):
            nic.route(endpoint.ip)
            nic.pin(endpoint.ip, endpoint.mac)

    def answer_arp(self, nic: Nic, alias: str) -> None:
        """The nic answers ARP for the alias by proxy, and so still has no address."""
        nic.port.require_own_network("answer ARP for an address that is not its own")
        other = self.line.right if nic is self.line.left else self.line.left
        self.guest.require("iproute2")
        other.route(alias)
        self.guest.run(f"exec ip neigh add proxy {alias} dev {nic.name}")

    def start(self) -> None:
        """Turn IP forwarding on."""
        self.guest.change(f"echo 1 >{SWITCH[self.version]}", f"echo 0 >{SWITCH[self.version]}")

    def stop(self) -> None:
        """Turn it off. Deleting a NAT rule would not do: conntrack keeps old flows."""
        self.guest.run(f"echo 0 >{SWITCH[self.version]}")
