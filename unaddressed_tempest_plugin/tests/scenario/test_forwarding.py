# SPDX-License-Identifier: Apache-2.0
"""The middle VM as a router, a bridge, a NAT with port security on, and a NAT for IPv6."""

import time

from tempest import config
from tempest.lib import decorators

from unaddressed_tempest_plugin.appliances.nat import Nat
from unaddressed_tempest_plugin.appliances.router import Router
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.guest.nic import Port
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest, stopped
from unaddressed_tempest_plugin.tests.scenario.trio import Trio, by_vm
from unaddressed_tempest_plugin.traffic.pairs import Pairs

CONF = config.CONF


class Lines:
    """Three VMs, with a line of ports for each kind of test."""

    def __init__(self, cloud: Cloud) -> None:
        ranges = cloud.settings.ranges
        nets = net1, net2 = cloud.network("net1"), cloud.network("net2")
        # Each endpoint may send from a wide range. The middle ports are told nothing of either.
        cloud.admit(ranges["routed1"], ranges["routed2"])
        near = net1.port(allowed_address_pairs=[{"ip_address": str(ranges["routed1"])}])
        far = net2.port(allowed_address_pairs=[{"ip_address": str(ranges["routed2"])}])
        wide = near, net1.unaddressed_port(), net2.unaddressed_port(), far

        self.group = cloud.closed_group("middle")
        self.aliases = net1.spare_address(1), net2.spare_address(1)
        secured = [
            net.unaddressed_port(
                port_security_enabled=True,
                security_groups=[self.group],
                allowed_address_pairs=[{"ip_address": alias}],
            )
            for net, alias in zip(nets, self.aliases, strict=True)
        ]

        more: dict[str, list[Port]] = {"middle": []}
        if ipv6 := needs.met(needs.ipv6):
            one, two = cloud.network("net1", "net1_v6"), cloud.network("net2", "net2_v6")
            ports = one.port(), one.unaddressed_port(), two.unaddressed_port(), two.port()
            more = by_vm(ports)
        more["middle"] += secured
        self.wide = Trio(cloud, net1, net2, wide, capable=ipv6, more=more)
        self.secured = self.wide.over(net1, net2, (near, *secured, far))
        if ipv6:
            self.ipv6 = self.wide.over(one, two, ports)


@needs.needs(needs.extension("allowed-address-pairs"))
@needs.Size(seconds=140, forwarders=3, networks=4, subnets=4, ports=10, groups=1)
class ForwardingTest(ScenarioTest):
    @checks("N5")
    @decorators.idempotent_id("c7c7aebe-a2a8-489e-b57c-596e5745bc2f")
    def test_router_for_a_wide_range(self) -> None:
        trio = self.shared(Lines).wide
        ranges = self.settings.ranges["routed1"], self.settings.ranges["routed2"]
        router = Router(trio.line(), trio.aliases, ranges)
        router.start()

        with self.traffic.listening_for_leaks(router.line):
            self.assertCarries("router", router)
        began = time.monotonic()
        pairs = Pairs(*ranges, CONF.unaddressed.router_pairs)
        self.traffic.delivered("router, wide range", router.flows[:1], [pairs])
        self.record.figures["time for the pairs"] = f"{time.monotonic() - began:.2f} s"
        self.assertNoAddress(router.line.left, router.line.right)
        self.assertOnlyPath(router)

    @checks("P5", touches=["P3"])
    @needs.needs(needs.own_networks)
    @decorators.idempotent_id("5bd3a488-9c29-49e9-b8c5-6fedc3872222")
    def test_transparent_bridge(self) -> None:
        self.assertBridges(self.shared(Lines).wide.line())

    @checks("N6")
    @decorators.idempotent_id("c379c4cd-b46f-43bd-ad2d-699221ff18c3")
    def test_nat_passes_an_open_group_and_not_a_closed_one(self) -> None:
        """Only what holds on every backend is asserted."""
        lines = self.shared(Lines)
        trio = lines.secured

        def open_group() -> list[str]:
            """By prefix: a remote-group rule would not admit translated traffic."""
            return [self.cloud.allow(lines.group, net.cidr) for net in (trio.net1, trio.net2)]

        rules, nat = open_group(), Nat(trio.line(), *lines.aliases)
        nat.pin_aliases()
        nat.start()
        # No leak probe: anti-spoofing drops its ARP from 0.0.0.0.
        self.assertCarries("NAT, with port security on", nat)

        def close_group() -> None:
            self.neutron.delete("security_group_rule", *({"id": rule} for rule in rules))

        self.traffic.blocked("with the group closed", nat.flows, stopped(close_group, open_group))
        self.assertNoAddress(nat.line.left, nat.line.right)

    @checks("N1")
    @needs.needs(needs.ipv6)
    @decorators.idempotent_id("fc9060b9-65ca-4b47-b21a-227f3e76c303")
    def test_ipv6_with_no_link_local_address(self) -> None:
        nat = self.shared(Lines).ipv6.nat()
        self.assertCarries("IPv6 NAT", nat)
        self.assertOnlyPath(nat)
