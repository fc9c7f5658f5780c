# SPDX-License-Identifier: Apache-2.0
"""The core tests, on three VMs. The first is the scenario of Nova's spec."""

import re

from tempest.lib import decorators

from unaddressed_tempest_plugin.appliances.nat import Nat
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud.cloud import Cloud, Vm
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.guest.shell import ManagementError
from unaddressed_tempest_plugin.settings import tested_cloud
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest, stopped
from unaddressed_tempest_plugin.traffic.diagnosis import TrafficError
from unaddressed_tempest_plugin.traffic.flow import Line


class ThreeVms:
    """first --net1-- (no IP) middle (no IP) --net2-- third

    first and middle are also on a wire, which is a network with no subnet.
    """

    def __init__(self, cloud: Cloud) -> None:
        self.net1, self.net2 = net1, net2 = cloud.network("net1"), cloud.network("net2")
        self.first_on_net1, self.middle_on_net1 = net1.port(), net1.unaddressed_port()
        self.third_on_net2, self.middle_on_net2 = net2.port(), net2.unaddressed_port()
        wire = cloud.wire("wire")
        first_on_wire, middle_on_wire = wire.unaddressed_port(), wire.unaddressed_port()
        self.middle_ports = self.middle_on_net1, self.middle_on_net2, middle_on_wire
        away = None if tested_cloud.has_one_host() else "middle"
        self.middle, self.first, self.third = cloud.boot(  # each also gets a management port
            Vm("middle", self.middle_ports, capable=True),
            Vm("first", [self.first_on_net1, first_on_wire], apart_from=away),
            Vm("third", [self.third_on_net2]),
        )
        self.active_at = max(server.seen_at for server in cloud.servers)
        self.on_the_wire = {self.first: first_on_wire, self.middle: middle_on_wire}


@needs.Size(seconds=75, endpoints=2, forwarders=1, networks=3, subnets=2, ports=6)
class NatTest(ScenarioTest):
    # No two tests send on the same network, so a loss in one calls for no second boot.
    harmless_errors = (*ScenarioTest.harmless_errors, TrafficError)

    def setUp(self) -> None:
        super().setUp()
        self.traffic.active_at = self.shared(ThreeVms).active_at

    @checks("N1", "N2", "N3")
    @decorators.attr(type="smoke")
    @decorators.idempotent_id("e4377775-ef17-4f2c-bf61-a2f7171ec91f")
    def test_ipv4_through_unaddressed_ports(self) -> None:
        """The middle VM NATs between net1 and net2, over two ports that have no IP address."""
        vms = self.shared(ThreeVms)
        line = Line(
            first=Nic(vms.first.guest, vms.first_on_net1),
            left=Nic(vms.middle.guest, vms.middle_on_net1),
            right=Nic(vms.middle.guest, vms.middle_on_net2),
            third=Nic(vms.third.guest, vms.third_on_net2),
        )

        # iptables DNAT and SNAT. Each endpoint knows the other by an alias on its own network.
        nat = Nat(line, third_alias=vms.net1.spare_address(), first_alias=vms.net2.spare_address())
        nat.start()

        def add_static_arp_entries() -> None:
            """No port has an alias, so nothing would answer ARP for one."""
            line.first.pin(nat.third_alias, line.left.mac)
            line.third.pin(nat.first_alias, line.right.mac)

        def remove_static_arp_entries() -> None:
            line.first.unpin(nat.third_alias)
            line.third.unpin(nat.first_alias)

        # Traffic passes in both directions, and nothing leaks from one network to the other.
        add_static_arp_entries()
        with self.traffic.listening_for_leaks(line):
            self.assertCarries("NAT", nat)

        # It passes only that way: not without the entries, and not with the NAT off.
        without = stopped(remove_static_arp_entries, add_static_arp_entries)
        self.traffic.blocked("without the static ARP entries", nat.flows, without, eventually=False)
        self.assertOnlyPath(nat)

    @checks("P1", "P2", "P3")
    @decorators.attr(type="smoke")
    @decorators.idempotent_id("cf323f34-ad29-4ce7-8954-b46e2078b66c")
    def test_two_unaddressed_ports_exchange_traffic(self) -> None:
        there, _ = self.assertExchange("booted ports", self.shared(ThreeVms).on_the_wire)
        self.assertDownStops(there)

    @checks("N8")
    @decorators.attr(type="smoke")
    @decorators.idempotent_id("d3495a83-d28a-42f4-a9eb-5ecf573632cf")
    def test_login_is_by_the_addressed_port(self) -> None:
        """Nova offers no address for the other ports, and the guest has none there to log in to."""
        vms = self.shared(ThreeVms)
        server, ports = vms.middle, vms.middle_ports
        addresses = {
            id: [ip["ip_address"] for ip in each["fixed_ips"]]
            for id, each in server.ports().items()
        }
        for port in ports:
            self.assertEqual([], addresses.pop(port.id), "the addresses of an unaddressed port")
        self.assertNoAddress(*(Nic(server.guest, port) for port in ports))
        (management,) = addresses.values()
        held = re.findall(r"inet6? ([^/ ]+)", server.guest.run("ip address show"))
        if not set(held) & set(management):
            raise ManagementError(server.name, f"it has the addresses {held}, not {management}")
