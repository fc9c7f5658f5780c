# SPDX-License-Identifier: Apache-2.0
"""Plain routing between two wide ranges, each of which one endpoint stands for."""

import netaddr

from unaddressed_tempest_plugin.appliances.forwarding import Forwarding
from unaddressed_tempest_plugin.traffic.flow import Flow, Line


class Router(Forwarding):
    """The line's middle VM routes, from `start` until `stop`.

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
