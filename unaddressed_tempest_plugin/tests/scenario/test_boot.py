# SPDX-License-Identifier: Apache-2.0
"""What Nova does with unaddressed ports. Nothing here logs in to a guest."""

import contextlib
import functools
import re

from tempest.common import compute
from tempest.lib import decorators, exceptions

from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.cloud.errors import ServerError
from unaddressed_tempest_plugin.cloud.network import Network
from unaddressed_tempest_plugin.cloud.server import Server, microversion
from unaddressed_tempest_plugin.defects import RIGHT
from unaddressed_tempest_plugin.guest.nic import Port
from unaddressed_tempest_plugin.tests import base, needs
from unaddressed_tempest_plugin.tests.known_defects import allocation_rows


def only_unaddressed(cloud: Cloud) -> tuple[Server, Port]:
    port = cloud.network("net1").unaddressed_port()
    server = cloud.server("alone", port)
    server.wait("ACTIVE")
    return server, port


def mixed(cloud: Cloud) -> tuple[Server, list[Port]]:
    """Unaddressed ports first and last. Between them are addressed ones, and `none` ones that came
    by an address: one was given it, and one has it by SLAAC."""
    net1, net2 = cloud.network("net1"), cloud.network("net2")
    ports = [net1.unaddressed_port(), net1.port(), net2.port()]
    if all(map(needs.met, (needs.ipv6, needs.ipv6_modes))):
        net = cloud.own_network("net3", "routed1")
        given, address = net.plain_port(fixed_ips=[]), [{"ip_address": net.spare_address()}]
        ports.append(net.wrap(cloud.neutron.update("port", given.id, fixed_ips=address)))
        ports.append(cloud.ipv6_network("slaac").plain_port(fixed_ips=[]))
    ports.append(net2.unaddressed_port())
    return cloud.server("mixed", *ports), ports


def await_console_output(server: Server) -> None:
    server.poll("any console output", server.console, str.strip)


def open_remote_console(server: Server) -> None:
    with microversion("2.6"):
        console = server.servers.get_remote_console(server.id, "novnc", protocol="vnc")
    with contextlib.closing(compute.create_websocket(console["remote_console"]["url"])) as link:
        greeting = bytes(link.receive_frame() or b"")
    if not re.match(rb"RFB \d+\.\d+", greeting):
        raise ServerError(f"the console of {server} did not greet as VNC does: {greeting!r}")


@needs.needs(needs.l2)
@needs.Size(seconds=70, endpoints=3, networks=6, subnets=6, ports=18, groups=1)
class BootTest(base.ServerTest):
    def assertBootedWith(self, server: Server, *ports: Port) -> None:
        """`addresses` and os-interface show each port, with its address or with none."""
        addresses, interfaces = server.wait("ACTIVE")["addresses"], server.ports()
        self.assertEqual({port.id for port in ports}, set(interfaces))
        networks = self.neutron.show_each("network", [interfaces[p.id]["net_id"] for p in ports])
        wanted: dict[str, set[str]] = {}
        for port, network in zip(ports, networks, strict=True):
            ips = [port.address.split("/")[0]] if port.address else []
            self.assertEqual(port.mac, interfaces[port.id]["mac_addr"])
            self.assertEqual(ips, [each["ip_address"] for each in interfaces[port.id]["fixed_ips"]])
            wanted.setdefault(network["name"], set()).update(ips)
        server.perform(self.await_active_ports)
        self.assertEqual(wanted, {net: {a["addr"] for a in got} for net, got in addresses.items()})
        self.assertUnaddressed(*(port for port in ports if not port.address))

    @checks("N3", "P2", touches=["N8"])
    @decorators.idempotent_id("8b36a34b-dc16-4f04-b0f0-711fd7589c1f")
    def test_only_an_unaddressed_port(self) -> None:
        self.assertBootedWith(*self.shared(only_unaddressed))

    @checks("N8")
    @needs.needs(needs.feature("console_output"))
    @decorators.idempotent_id("f34f8e2a-7456-4638-af48-d4203564da55")
    def test_console_log(self) -> None:
        server, _ = self.shared(only_unaddressed)
        server.perform(await_console_output)

    @checks("N8")
    @needs.needs(needs.feature("vnc_console"), needs.microversion("2.6"))
    @decorators.idempotent_id("da806564-0827-4439-9595-e4b0f1286beb")
    def test_remote_console(self) -> None:
        server, _ = self.shared(only_unaddressed)
        server.perform(open_remote_console)

    @checks(touches=["P4"])
    @needs.needs(needs.feature("interface_attach"))
    @decorators.attr(type="negative")
    @decorators.idempotent_id("79e5e6eb-d201-42fb-ac58-4507a1622c5a")
    def test_no_attach_on_a_secured_network_without_a_subnet(self) -> None:
        server, _ = self.shared(only_unaddressed)
        port = self.cloud.bare_network("net2").unaddressed_port()
        with self.assertRaisesRegex(exceptions.BadRequest, "security"):
            self.cloud.attach(server, port)
        self.assertNotIn(port.id, server.ports())

    @checks("N3")
    @decorators.idempotent_id("05e17104-4f2f-4678-96e7-b8f34a78cb5f")
    def test_first_and_last_among_addressed_ports(self) -> None:
        server, ports = self.shared(mixed)
        self.assertBootedWith(server, *ports)

    @checks("N3", "P1", "P2")
    @decorators.idempotent_id("c638f414-4433-417d-aca8-fa3a8627b9f8")
    def test_without_a_subnet_and_the_port_outlives_its_server(self) -> None:
        port = self.cloud.wire("net1").unaddressed_port()
        server = self.cloud.server("subnetless", port)
        self.assertBootedWith(server, port)

        server.perform(self.delete_and_await_release)
        self.assertUnaddressed(port)

    @checks(touches=["N2", "N3"])
    @needs.needs(needs.ipv6, needs.ipv6_modes)
    @decorators.idempotent_id("4d38a7cd-753d-4e3d-86c7-858cb1f1bd58")
    def test_none_ports_that_came_by_an_address(self) -> None:
        server, ports = self.shared(mixed)
        self.assertBootedWith(server, *ports)
        for port in ports[3:5]:
            self.assertAllocation(port, "none", addresses=1)

    @checks("N3")
    @decorators.idempotent_id("c302493f-63d1-4b04-8d24-5a39670d1785")
    def test_port_made_in_bulk(self) -> None:
        net = self.cloud.own_network("net1")
        port = net.bulk_port(fixed_ips=[])

        def skip_if_known(boot: str) -> None:
            self.defects.skip_if_seen(
                "bulk-create-loses-none",
                allocation_rows(self.neutron.show("port", port.id)) | {"boot": boot},
                control=lambda: self.assertUnaddressed(net.plain_port(fixed_ips=[])),
            )

        try:
            server = self.cloud.server("bulk", port)
        except exceptions.BadRequest as error:
            skip_if_known("requires a FixedIP" if "requires a FixedIP" in str(error) else "400")
            raise
        self.assertBootedWith(server, port)
        skip_if_known(RIGHT)

    @checks(touches=["P5"])
    @decorators.idempotent_id("9d9ba649-0445-4e53-a493-b3d458ddce17")
    def test_add_security_group_is_all_or_nothing(self) -> None:
        group = self.neutron.show("security_group", self.cloud.closed_group())
        ports = self._addressed_listed_first(self.cloud.own_network("net1"))
        server = self.cloud.server("mixed", *ports)
        server.wait("ACTIVE")

        refused = False
        try:
            server.servers.add_security_group(server.id, name=group["name"])
        except exceptions.BadRequest as error:
            if "in order to apply security groups" not in str(error):
                raise
            refused = True
        has = [group["id"] in self.neutron.show("port", p.id)["security_groups"] for p in ports]
        wrong = "has the group" if refused else "lacks the group"
        addressed, unaddressed = (wrong if each == refused else RIGHT for each in has)
        self.defects.skip_if_seen(
            "add-security-group-half-applies",
            {"addressed port": addressed, "unaddressed port": unaddressed},
            control=lambda: self.assertUnaddressed(ports[1]),
        )
        self.assertEqual([not refused] * 2, has, "whether each port has the group")

    def _addressed_listed_first(self, net: Network) -> tuple[Port, Port]:
        """Neutron lists ports by id, and Nova stops at the first that has no address."""
        # In no group: the default one may be stateless, and Neutron refuses to mix the two kinds.
        port = functools.partial(net.plain_port, security_groups=[])
        addressed, bare = port(), port(fixed_ips=[])
        while addressed.id > bare.id:
            addressed = min(addressed, port(), key=lambda each: each.id)
            bare = max(bare, port(fixed_ips=[]), key=lambda each: each.id)
        return addressed, bare


class BootRefusalTest(base.ServerTest):
    def assertRefused(self, words: str, nic: Port | dict[str, str]) -> None:
        with self.assertRaisesRegex(exceptions.BadRequest, words):
            self.cloud.server("refused", nic)

    @checks(touches=["P1"])
    @decorators.attr(type="negative")
    @decorators.idempotent_id("45a4d579-065a-491a-aa47-44f89bc375c8")
    def test_by_the_id_of_a_network_without_a_subnet(self) -> None:
        self.assertRefused("requires a subnet", {"uuid": self.cloud.wire("net1").id})

    @checks(touches=["N3"])
    @decorators.attr(type="negative")
    @decorators.idempotent_id("e12e494f-ec3a-4ccf-bcf5-79bb79dc9ca6")
    def test_port_that_is_empty_for_lack_of_a_subnet(self) -> None:
        self.assertRefused("requires a FixedIP", self.cloud.wire("net1").plain_port())

    @checks(touches=["N3"])
    @decorators.attr(type="negative")
    @decorators.idempotent_id("3bf7e338-554f-4be9-8215-37bc72361ad7")
    def test_port_whose_address_was_taken_away(self) -> None:
        port = self.cloud.own_network("net1").plain_port()
        self.neutron.update("port", port.id, fixed_ips=[])
        self.assertRefused("requires a FixedIP", port)

    @checks(touches=["P1"])
    @needs.needs(needs.l2, needs.failing_builds)
    @decorators.attr(type="negative")
    @decorators.idempotent_id("51adbf0a-080f-4e4c-ba63-47d9c2d9569b")
    def test_secured_network_without_a_subnet_ends_in_error(self) -> None:
        """The network's port security decides, not the port's."""
        server = self.cloud.server("refused", self.cloud.bare_network("net1").unaddressed_port())
        self.assertBuildFailsOnPorts(server)

        # The control: only the network's port security differs.
        self.cloud.server("accepted", self.cloud.wire("net2").unaddressed_port()).wait("ACTIVE")
