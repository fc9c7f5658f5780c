"""The scenario of Nova's spec: a VM that NATs over two ports with no address."""

from tempest.lib import decorators

from unaddressed_tempest_plugin.appliances.nat import Nat
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud.cloud import Vm
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.tests.scenario.trio import Trio
from unaddressed_tempest_plugin.traffic.flow import Line


class NatTest(ScenarioTest):
    @checks("N1", "N2", "N3")
    @decorators.attr(type="smoke")
    @decorators.idempotent_id("e4377775-ef17-4f2c-bf61-a2f7171ec91f")
    def test_ipv4_through_unaddressed_ports(self) -> None:
        net1, net2 = self.cloud.network("net1"), self.cloud.network("net2")
        near, far = net1.port(), net2.port()
        left, right = net1.unaddressed_port(), net2.unaddressed_port()
        self.cloud.boot(  # each also gets a management port
            Vm("middle", [left, right], capable=True),
            Vm("first", [near], apart_from="middle"),
            Vm("third", [far]),
        )
        middle, first, third = self.cloud.guests
        line = Line(Nic(first, near), Nic(middle, left), Nic(middle, right), Nic(third, far))

        nat = Nat(line, third_alias=net1.spare_address(), first_alias=net2.spare_address())
        line.first.pin(nat.third_alias, left.mac)
        line.third.pin(nat.first_alias, right.mac)
        nat.start()

        with self.traffic.listening_for_leaks(line):
            self.assertCarries("NAT", nat)

        for flow in nat.flows:
            flow.sender.unpin(flow.to)
        self.traffic.silent("without the static ARP entries", nat.flows)
        nat.pin_aliases()
        self.assertOnlyPath(nat)


class Nat6Test(ScenarioTest):
    @checks("N1")
    @needs.needs(needs.ipv6)
    @decorators.idempotent_id("fc9060b9-65ca-4b47-b21a-227f3e76c303")
    def test_ipv6_with_no_link_local_address(self) -> None:
        net1, net2 = self.cloud.network("net1", "net1_v6"), self.cloud.network("net2", "net2_v6")
        nat = Trio(self.cloud, net1, net2, capable=True).nat()

        self.assertCarries("IPv6 NAT", nat)
        self.assertOnlyPath(nat)
