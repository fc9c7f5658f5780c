"""Unaddressed ports beside Neutron's own DHCP and routers."""

import dataclasses

from tempest.lib import decorators

from unaddressed_tempest_plugin.appliances.nat import Nat
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud.cloud import Vm
from unaddressed_tempest_plugin.cloud.network import Network
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.tests.scenario.trio import Trio


class ServicesTest(ScenarioTest):
    def served_network(self, name: str, subnet: str) -> Network:
        """With DHCP, and a gateway at its first address."""
        net, cidr = self.cloud.bare_network(name), self.settings.ranges[subnet]
        net.add_subnet(cidr, enable_dhcp=True, gateway_ip=str(cidr[1]))
        return net

    def plug(self, router: str, net: Network) -> tuple[str, str]:
        """Make the router the network's gateway. Returns its address and MAC there."""
        (subnet,) = self.neutron.find("subnet", network_id=net.id)
        self.neutron.add_router_interface(router, subnet_id=subnet["id"])
        (port,) = self.neutron.find("port", network_id=net.id, device_id=router)
        return subnet["gateway_ip"], port["mac_address"]

    @checks("A6")
    @needs.needs(needs.extension("router"))
    @decorators.idempotent_id("d37608cd-9320-4cd0-a849-23833a98c577")
    def test_traffic_comes_by_way_of_a_router(self) -> None:
        """first --net0-- router --net1, with DHCP-- middle --net2-- third"""
        net0, net1 = self.cloud.bare_network("net0"), self.served_network("net1", "net1")
        cidr = self.settings.ranges["routed1"]
        net0.add_subnet(cidr, gateway_ip=str(cidr[1]))
        net2, router = self.cloud.own_network("net2"), self.neutron.create("router")["id"]
        (gateway, _), (_, router_mac) = self.plug(router, net0), self.plug(router, net1)
        self.cloud.admit(self.settings.ranges["net1"])
        ports = net0.port(), net1.unaddressed_port(), net2.unaddressed_port(), net2.port()
        trio = Trio(self.cloud, net1, net2, ports)

        nat = Nat(line := trio.line(), *trio.aliases)
        nat.flows = [dataclasses.replace(flow, routers=2) for flow in nat.flows]
        line.first.route(nat.third_alias, via=gateway)
        line.left.pin(line.first.ip, router_mac)
        line.third.pin(nat.first_alias, line.right.mac)
        nat.answer_arp(line.left, nat.third_alias)  # nobody can give the router a static entry
        nat.start()

        self.assertCarries("NAT, behind a router", nat)
        self.assertOnlyPath(nat)

    @checks(touches=["A6"])
    @needs.needs(needs.feature("config_drive"))
    @decorators.idempotent_id("7981c778-adfa-4c16-804c-eab91db09be8")
    def test_first_nic_is_unaddressed(self) -> None:
        port = self.served_network("net1", "net1").unaddressed_port()
        (server,) = self.cloud.boot(Vm("middle", [port], capable=True, management_first=False))
        self.assertNoAddress(Nic(server.guest, port))

        data = self.read_config_drive(server.guest, "network_data.json")
        links = {link["id"]: link["ethernet_mac_address"] for link in data["links"]}
        configured = [links[network["link"]] for network in data["networks"]]
        self.assertEqual(1, len(set(configured)), f"only the management NIC is set up: {data}")
        self.assertNotIn(port.mac, configured, "the NICs that network_data.json sets up")
        listed = "lists it, with no address" if port.mac in links.values() else "leaves it out"
        self.record.figures["network_data.json"] = listed
