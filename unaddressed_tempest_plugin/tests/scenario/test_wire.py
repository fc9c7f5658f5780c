"""Two VMs on a network that has no subnet. CirrOS can do all of this."""

import re
from collections.abc import Sequence

from tempest.lib import decorators

from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud.cloud import Cloud, Vm
from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.guest import nic
from unaddressed_tempest_plugin.guest.nic import Nic, Port
from unaddressed_tempest_plugin.guest.shell import ManagementError
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.traffic.checker import IP_PROBES, PING, QUICK_PROBES, TrafficError
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.probe import Probe


def two_vms(cloud: Cloud) -> dict[Server, Port]:
    """On two hosts, if the cloud has them."""
    net = cloud.wire("net1")
    near, far = net.unaddressed_port(), net.unaddressed_port()
    away = "first" if needs.met(needs.two_hosts) else None
    first, second = cloud.boot(Vm("first", [near]), Vm("second", [far], apart_from=away))
    return {first: near, second: far}


class WireTest(ScenarioTest):
    def assertExchange(
        self, title: str, ends: dict[Server, Port], probes: Sequence[Probe] = IP_PROBES
    ) -> list[Flow]:
        """With addresses that the guests give themselves, and Neutron never hears of."""
        nics = [Nic(server.guest, port) for server, port in ends.items()]
        self.assertNoAddress(*nics)
        cidr = self.settings.ranges["net1"]
        for number, each in enumerate(nics, 1):
            each.add_address(f"{cidr[number]}/{cidr.prefixlen}")
        flows = Flow.between(*nics)
        self.traffic.delivered(title, flows, probes)
        self.assertUnaddressed(*ends.values())
        return flows

    @checks("P1", "P2", "P3")
    @decorators.attr(type="smoke")
    @decorators.idempotent_id("cf323f34-ad29-4ce7-8954-b46e2078b66c")
    def test_two_unaddressed_ports_exchange_traffic(self) -> None:
        there, _ = self.assertExchange("booted ports", self.shared(two_vms))
        self.assertDownStops(there)

    @checks(touches=["P3"])
    @needs.needs(needs.port_admin_state)
    @decorators.attr(type="negative")
    @decorators.idempotent_id("ee2e3c7f-622e-41b7-b2c4-90fd625736b5")
    def test_a_port_that_is_down_hears_nothing(self) -> None:
        there, back = self.assertExchange("before", self.shared(two_vms), [PING])
        apart = there.sender.guest.host != there.receiver.guest.host
        with self.port_down(back.sender.port):
            self.traffic.silent("from a port that is down", [back], eventually=True)
            try:
                self.traffic.silent("to a port that is down", [there], eventually=True)
            except TrafficError:
                heard_only = not self.record.checks[-1].rows[0].attempts[-1].replies
                if apart and heard_only and self.may_be("ovn"):
                    self.known_defect("down-port-hears-other-hosts")
                raise
        self.traffic.delivered("with the port up again", [there], [PING])
        if apart and self.is_ovn():
            self.defect_absent("down-port-hears-other-hosts")

    @checks("N8")
    @decorators.attr(type="smoke")
    @decorators.idempotent_id("d3495a83-d28a-42f4-a9eb-5ecf573632cf")
    def test_login_is_by_the_addressed_port(self) -> None:
        """Nova offers no address for the other port, and the guest has none there to log in to."""
        server, port = next(iter(self.shared(two_vms).items()))
        addresses = {
            id: [ip["ip_address"] for ip in each["fixed_ips"]]
            for id, each in server.ports().items()
        }
        self.assertEqual([], addresses.pop(port.id), "the addresses of the unaddressed port")
        self.assertNoAddress(Nic(server.guest, port))
        (management,) = addresses.values()
        held = re.findall(r"inet6? ([^/ ]+)", server.guest.run("ip address show"))
        if not set(held) & set(management):
            raise ManagementError(server.name, f"it has the addresses {held}, not {management}")

    @checks("P4")
    @needs.needs(needs.feature("interface_attach"))
    @decorators.idempotent_id("08617870-02df-4c36-8cdc-96b0ce1bba03")
    def test_attach_detach_and_use_on_another_server(self) -> None:
        first, second = self.shared(two_vms)
        net = self.cloud.wire("net2")
        one, other = net.unaddressed_port(), net.unaddressed_port()

        for title, ends in (
            ("attached ports", {first: one, second: other}),
            ("the same ports, on the other servers", {first: other, second: one}),
        ):
            for server, port in ends.items():
                attachment = self.cloud.attach(server, port)
                self.assertEqual([], attachment["fixed_ips"])
                self.assertEqual(port.mac, attachment["mac_addr"])
            self.assertExchange(title, ends, QUICK_PROBES)
            for server, port in ends.items():
                server.detach(port)
                nic.await_removal(server.guest, port, self.settings.build_timeout)
                self.assertReleased(port)


@needs.needs(needs.feature("config_drive"), needs.microversion("2.42"))
class DeviceTagTest(ScenarioTest):
    @checks("N3")
    @decorators.idempotent_id("ae4a9c85-49df-4ab9-a6f9-b2c90fa1363c")
    def test_guest_finds_its_unaddressed_nics_by_tag(self) -> None:
        net = self.cloud.network("net1")
        tagged = {"inside": net.unaddressed_port(), "outside": net.unaddressed_port()}
        nics = [{"port": port.id, "tag": tag} for tag, port in tagged.items()]
        (server,) = self.cloud.boot(Vm("tagged", nics))

        devices = self.read_config_drive(server.guest, "meta_data.json")["devices"]
        macs = {tag: device["mac"] for device in devices for tag in device.get("tags", ())}
        self.assertEqual({tag: port.mac for tag, port in tagged.items()}, macs)
        self.assertNoAddress(*(Nic(server.guest, port) for port in tagged.values()))
