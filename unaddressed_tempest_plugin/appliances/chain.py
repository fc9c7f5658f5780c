# SPDX-License-Identifier: Apache-2.0
"""A service chain: each VM on a flow's way routes it on to the next."""

from unaddressed_tempest_plugin.appliances.forwarding import SWITCH
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.traffic.flow import Flow

_TABLE = 100
_REDIRECTS = "for file in /proc/sys/net/ipv4/conf/*/send_redirects; do echo {} >$file; done"


class Chain:
    """Both directions cross these nics, in pairs as a Flow has them. One may be there twice.

    gateway: an unused address, by which each VM knows the next.
    """

    def __init__(self, *nics: Nic, gateway: str) -> None:
        self.flows = Flow.between(*nics, routers=len(nics) // 2 - 1)
        self.guests = [nic.guest for nic in nics[1:-1:2]]
        for flow in self.flows:
            *hops, last = flow.hops
            for near, far in hops:
                near.pin(gateway, far.mac)
                near.route(f"{flow.to}/32", via=gateway)
            last.near.route(flow.to)
            last.near.pin(flow.to, last.far.mac)

    def start(self) -> None:
        """Turn forwarding on in each VM on the way."""
        for guest in self.guests:  # a redirect would tell the sender to go round
            guest.change(_REDIRECTS.format(0), undo=_REDIRECTS.format(1))
            guest.change(f"echo 1 >{SWITCH[4]}", f"echo 0 >{SWITCH[4]}")

    def stop_last(self) -> None:
        """Turn it off in the last of them."""
        self.guests[-1].run(f"echo 0 >{SWITCH[4]}")

    def divert_udp(self, way_out: Nic) -> Flow:
        """The first appliance sends UDP straight to the receiver, by its NIC way_out."""
        flow, rule = self.flows[0], f"ipproto udp to {self.flows[0].to} lookup {_TABLE}"
        way_out.guest.require("iproute2")
        way_out.pin(flow.to, flow.receiver.mac)
        way_out.guest.change(
            f"ip route add {flow.to} dev {way_out.name} table {_TABLE}; ip rule add {rule}",
            undo=f"ip rule del {rule}",
        )
        return Flow((*flow.nics[:2], way_out, flow.receiver), flow.to, flow.seen_from, routers=1)
