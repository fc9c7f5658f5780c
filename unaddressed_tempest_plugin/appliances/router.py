# SPDX-License-Identifier: Apache-2.0
"""The middle VM as a plain router, with no NAT."""

import netaddr

from unaddressed_tempest_plugin.appliances.forwarding import Forwarding
from unaddressed_tempest_plugin.traffic.flow import Flow, Line


class Router(Forwarding):
    """The line's middle VM routes between two wide ranges, each of which one endpoint stands for.

    gateways: an unused address on each network, by which its endpoint knows the middle VM.
    ranges: those of the first VM and of the third.
    """

    def __init__(
        self, line: Line, gateways: tuple[str, str], ranges: tuple[netaddr.IPNetwork, ...]
    ) -> None:
        super().__init__(line)
        self.flows = Flow.between(*line, routers=1)
        for flow, gateway, near, far in zip(
            self.flows, gateways, ranges, ranges[::-1], strict=True
        ):
            endpoint, facing = flow.nics[:2]
            local = f"local {near} dev lo table local"
            endpoint.guest.change(f"ip route add {local}", f"ip route del {local}")
            endpoint.pin(gateway, facing.mac)
            endpoint.route(str(far), via=gateway)
            endpoint.route(flow.to, via=gateway)
            facing.route(str(near), via=endpoint.ip)


class NextHop(Forwarding):
    """The line's middle VM routes between Neutron's router, on net1, and the third VM.

    address: the unused one on net1 by which that router knows the middle VM.
    gateway: the unused one on net2 by which the third VM knows it.
    router, router_mac: that router's addresses on net1.
    """

    def __init__(
        self, line: Line, address: str, gateway: str, router: str, router_mac: str
    ) -> None:
        super().__init__(line)
        self._gateway, self._router = gateway, router
        self.answer_arp(line.left, address)  # nobody can give that router a static entry
        line.left.pin(line.first.ip, router_mac)
        line.left.pin(router, router_mac)
        line.third.pin(gateway, line.right.mac)

    def reach(self, address: str) -> None:
        """Let the third VM send to this address, which is beyond Neutron's router."""
        self.line.third.route(address, via=self._gateway)
        if address != self.line.first.ip:
            self.line.left.route(address, via=self._router)
