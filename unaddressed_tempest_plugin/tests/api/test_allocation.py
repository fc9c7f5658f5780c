# SPDX-License-Identifier: Apache-2.0
"""Neutron sets a port's ip_allocation when the port is made, and never updates it."""

from tempest.lib import decorators, exceptions

from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.tests import base, needs
from unaddressed_tempest_plugin.tests.known_defects import allocation_rows


class AllocationTest(base.Test):
    @checks("N2")
    @decorators.idempotent_id("f3371563-cbc0-4112-9bde-75de62fb1cc6")
    def test_no_fixed_ip_on_a_network_with_a_subnet(self) -> None:
        self.assertUnaddressed(self.cloud.own_network("net1").plain_port(fixed_ips=[]))

    @checks("N2")
    @decorators.idempotent_id("2a1a55e9-3175-41cc-af0c-4a238b407415")
    def test_no_fixed_ip_on_a_network_without_a_subnet(self) -> None:
        self.assertUnaddressed(self.cloud.bare_network("net1").plain_port(fixed_ips=[]))

    @checks(touches=["N2"])
    @decorators.idempotent_id("3fea3c4e-922a-4a38-9289-c2b20bad8f3e")
    def test_fixed_ips_omitted_without_a_subnet_is_immediate(self) -> None:
        self.assertAllocation(self.cloud.bare_network("net1").plain_port(), "immediate", 0)

    @checks(touches=["N2"])
    @decorators.idempotent_id("5ec73510-e1ab-446c-ac0e-f1a8f5fecdeb")
    def test_taking_the_address_away_stays_immediate(self) -> None:
        port = self.cloud.own_network("net1").plain_port()
        self.assertAllocation(port, "immediate", 1)
        self.neutron.update("port", port.id, fixed_ips=[])
        self.assertAllocation(port, "immediate", 0)

    @checks(touches=["N2"])
    @decorators.idempotent_id("37bba52a-48cc-4f70-9d5f-53563784beaa")
    def test_giving_an_address_stays_none(self) -> None:
        net = self.cloud.own_network("net1")
        port = net.plain_port(fixed_ips=[])
        self.neutron.update("port", port.id, fixed_ips=[{"ip_address": net.spare_address()}])
        self.assertAllocation(port, "none", 1)

    @checks(touches=["N2"])
    @needs.needs(needs.ipv6, needs.ipv6_modes)
    @decorators.idempotent_id("6a560343-e641-41c3-ab8d-2d6818d3ad65")
    def test_slaac_gives_an_address_anyway(self) -> None:
        self.assertAllocation(self.cloud.ipv6_network("slaac").plain_port(fixed_ips=[]), "none", 1)

    @checks(touches=["N2"])
    @needs.needs(needs.ipv6, needs.ipv6_modes)
    @decorators.idempotent_id("21747215-4517-4b8a-bf7c-320b25ed04e3")
    def test_stateless_dhcpv6_gives_an_address_anyway(self) -> None:
        net = self.cloud.ipv6_network("dhcpv6-stateless")
        self.assertAllocation(net.plain_port(fixed_ips=[]), "none", 1)

    @checks("N2")
    @needs.needs(needs.ipv6, needs.ipv6_modes)
    @decorators.idempotent_id("2bff5834-6b30-4243-b1c2-3a39536ebc13")
    def test_stateful_dhcpv6_gives_no_address(self) -> None:
        self.assertUnaddressed(self.cloud.ipv6_network("dhcpv6-stateful").plain_port(fixed_ips=[]))

    @checks(touches=["N2"])
    @decorators.idempotent_id("b3457d4b-f16c-41f1-bd0b-5a884cbcd7c9")
    def test_filter(self) -> None:
        net = self.cloud.own_network("net1")
        ports = {"none": net.plain_port(fixed_ips=[]), "immediate": net.plain_port()}
        for allocation, port in ports.items():
            found = self.neutron.find("port", network_id=net.id, ip_allocation=allocation)
            # Leave out a backend's own ports, such as OVN's for metadata.
            self.assertEqual([port.id], [p["id"] for p in found if not p["device_owner"]])

    @checks("N2")
    @decorators.idempotent_id("7804b993-a764-4343-b533-e85528979cd4")
    def test_bulk_create(self) -> None:
        net = self.cloud.own_network("net1")
        port = net.bulk_port(fixed_ips=[])
        self.defects.skip_if_seen(
            "bulk-create-loses-none",
            allocation_rows(self.neutron.show("port", port.id)),
            control=lambda: self.assertUnaddressed(net.plain_port(fixed_ips=[])),
        )
        self.assertUnaddressed(port)


class RefusalTest(base.Test):
    @checks(touches=["N2"])
    @decorators.attr(type="negative")
    @decorators.idempotent_id("9d1065c0-3b0d-489f-b56b-d7bf9b852f88")
    def test_the_field_cannot_be_written(self) -> None:
        net = self.cloud.own_network("net1")
        with self.assertRaisesRegex(exceptions.BadRequest, "ip_allocation"):
            net.plain_port(ip_allocation="none")
        port = net.plain_port(fixed_ips=[])
        with self.assertRaisesRegex(exceptions.BadRequest, "ip_allocation"):
            self.neutron.update("port", port.id, ip_allocation="immediate")
        self.assertUnaddressed(port)

    @checks("N8")
    @needs.needs(needs.extension("router"), needs.floating_ips)
    @decorators.attr(type="negative")
    @decorators.idempotent_id("34278e4d-51ba-459c-9435-cb222587b920")
    def test_no_floating_ip(self) -> None:
        management = self.cloud.management
        port = self.neutron.create("port", network_id=management.network, fixed_ips=[])
        with self.assertRaisesRegex(exceptions.BadRequest, "(?i)fixed ?ip"):
            management.address(port)
        management.address(management.port())  # an addressed port beside it can have one

    @checks(touches=["N2"])
    @needs.needs(needs.extension("router"))
    @decorators.attr(type="negative")
    @decorators.idempotent_id("f8891388-4078-477d-802f-5e24ab2b9c43")
    def test_no_router_interface(self) -> None:
        port = self.cloud.own_network("net1").plain_port(fixed_ips=[])
        router = self.cloud.router.id
        with self.assertRaisesRegex(exceptions.BadRequest, "(?i)fixed ?ip"):
            self.neutron.add_router_interface(router, port_id=port.id)
        self.assertEqual("", self.neutron.show("port", port.id)["device_id"])
