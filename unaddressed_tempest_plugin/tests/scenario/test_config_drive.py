# SPDX-License-Identifier: Apache-2.0
"""What a guest learns of its unaddressed ports from its config drive."""

from tempest.lib import decorators

from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud.cloud import Cloud, Vm
from unaddressed_tempest_plugin.guest.nic import Nic, Port
from unaddressed_tempest_plugin.guest.vm import Guest
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest

TAGS = needs.microversion("2.42")


def unaddressed_first(cloud: Cloud) -> tuple[Guest, dict[str, Port]]:
    """Its management NIC is its last. The network of the others has DHCP and a gateway."""
    net, cidr = cloud.bare_network("net1"), cloud.settings.ranges["net1"]
    net.add_subnet(cidr, enable_dhcp=True, gateway_ip=str(cidr[1]))
    ports = {"inside": net.unaddressed_port(), "outside": net.unaddressed_port()}
    tagged = [{"port": port.id, "tag": tag} for tag, port in ports.items()]
    nics = tagged if needs.met(TAGS) else [{"port": port.id} for port in ports.values()]
    (server,) = cloud.boot(Vm("middle", nics, capable=True, management_first=False))
    return server.guest, ports


@needs.needs(needs.feature("config_drive"))
@needs.Size(seconds=40, forwarders=1, networks=1, subnets=1, ports=2)
class ConfigDriveTest(ScenarioTest):
    @checks("N3")
    @needs.needs(TAGS)
    @decorators.idempotent_id("ae4a9c85-49df-4ab9-a6f9-b2c90fa1363c")
    def test_guest_finds_its_unaddressed_nics_by_tag(self) -> None:
        guest, ports = self.shared(unaddressed_first)
        devices = self.read_config_drive(guest, "meta_data.json")["devices"]
        macs = {tag: device["mac"] for device in devices for tag in device.get("tags", ())}
        self.assertEqual({tag: port.mac for tag, port in ports.items()}, macs)
        self.assertNoAddress(*(Nic(guest, port) for port in ports.values()))

    @checks(touches=["A6"])
    @decorators.idempotent_id("7981c778-adfa-4c16-804c-eab91db09be8")
    def test_first_nic_is_unaddressed(self) -> None:
        guest, ports = self.shared(unaddressed_first)
        port = ports["inside"]
        self.assertNoAddress(Nic(guest, port))

        data = self.read_config_drive(guest, "network_data.json")
        links = {link["id"]: link["ethernet_mac_address"] for link in data["links"]}
        configured = [links[network["link"]] for network in data["networks"]]
        self.assertEqual(1, len(set(configured)), f"only the management NIC is set up: {data}")
        self.assertNotIn(port.mac, configured, "the NICs that network_data.json sets up")
        listed = "lists it, with no address" if port.mac in links.values() else "leaves it out"
        self.record.figures["network_data.json"] = listed
