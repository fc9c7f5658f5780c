"""The core tests, on three VMs. The first is the scenario of Nova's spec."""

import re

from tempest.lib import decorators

from unaddressed_tempest_plugin.appliances.nat import Nat
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud.cloud import Cloud, Vm
from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.guest.nic import Nic, Port
from unaddressed_tempest_plugin.guest.shell import ManagementError
from unaddressed_tempest_plugin.settings import tested_cloud
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.traffic.flow import Line


class ThreeVms:
    """first --net1-- (no IP) middle (no IP) --net2-- third

    first and middle are also on a wire, which is a network with no subnet.
    """

    def __init__(self, cloud: Cloud) -> None:
        net1, net2 = self.networks = cloud.network("net1"), cloud.network("net2")
        self.near, self.far = net1.port(), net2.port()
        self.left, self.right = net1.unaddressed_port(), net2.unaddressed_port()
        wire = cloud.wire("wire")
        one, other = wire.unaddressed_port(), wire.unaddressed_port()
        away = None if tested_cloud.has_one_host() else "middle"
        self.middle, self.first, self.third = cloud.boot(  # each also gets a management port
            Vm("middle", [self.left, self.right, other], capable=True),
            Vm("first", [self.near, one], apart_from=away),
            Vm("third", [self.far]),
        )
        self.on_the_wire: dict[Server, Port] = {self.first: one, self.middle: other}


@needs.Size(seconds=75, endpoints=2, forwarders=1, networks=3, subnets=2, ports=6)
class NatTest(ScenarioTest):
    @checks("N1", "N2", "N3")
    @decorators.attr(type="smoke")
    @decorators.idempotent_id("e4377775-ef17-4f2c-bf61-a2f7171ec91f")
    def test_ipv4_through_unaddressed_ports(self) -> None:
        vms = self.shared(ThreeVms)
        first, third = Nic(vms.first.guest, vms.near), Nic(vms.third.guest, vms.far)
        left, right = Nic(vms.middle.guest, vms.left), Nic(vms.middle.guest, vms.right)
        line, (net1, net2) = Line(first, left, right, third), vms.networks

        nat = Nat(line, third_alias=net1.spare_address(), first_alias=net2.spare_address())
        first.pin(nat.third_alias, left.mac)
        third.pin(nat.first_alias, right.mac)
        nat.start()

        with self.traffic.listening_for_leaks(line):
            self.assertCarries("NAT", nat)

        for flow in nat.flows:
            flow.sender.unpin(flow.to)
        self.traffic.silent("without the static ARP entries", nat.flows)
        nat.pin_aliases()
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
        server, ports = vms.middle, (vms.left, vms.right, vms.on_the_wire[vms.middle])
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
