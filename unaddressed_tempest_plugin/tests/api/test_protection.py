# SPDX-License-Identifier: Apache-2.0
"""Security groups and anti-spoofing on unaddressed ports, and who may remove them."""

from tempest.lib import decorators, exceptions

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.defects import RIGHT
from unaddressed_tempest_plugin.guest.nic import Port
from unaddressed_tempest_plugin.tests import base, needs


@needs.needs(needs.port_security)
class ProtectionTest(base.Test):
    def protection(self, port: Port) -> tuple[bool, list[str]]:
        body = self.neutron.show("port", port.id)
        groups = [self.neutron.show("security_group", id)["name"] for id in body["security_groups"]]
        return body["port_security_enabled"], groups

    @checks(touches=["P5"])
    @decorators.idempotent_id("66d839bf-4e09-4206-b108-a1ac5e8579e4")
    def test_protected_by_default(self) -> None:
        """The spec had Neutron remove the protection by itself. Neutron reverted that."""
        net, wanted = self.cloud.own_network("net1"), (True, ["default"])
        seen = self.protection(net.plain_port(fixed_ips=[]))
        if seen != wanted and seen == self.protection(net.plain_port()):
            raise causes.Stopped(f"no new port is protected: each has {seen}", causes.REQUEST)
        self.assertEqual(wanted, seen)

    @checks(touches=["P5", "P6"])
    @decorators.idempotent_id("fe8b0d50-5f5e-47bc-a58d-398f09b7d3c6")
    def test_the_owner_can_remove_it(self) -> None:
        net = self.cloud.own_network("net1")
        made_without, updated = net.unaddressed_port(), net.plain_port(fixed_ips=[])
        self.neutron.update("port", updated.id, port_security_enabled=False, security_groups=[])
        for port in made_without, updated:
            self.assertEqual((False, []), self.protection(port))
            self.assertUnaddressed(port)

    @checks(touches=["P5"])
    @needs.needs(needs.extension("allowed-address-pairs"))
    @decorators.attr(type="negative")
    @decorators.idempotent_id("8c6716ad-7352-49e6-add8-aaa6db9faf48")
    def test_an_unsecured_port_takes_no_group_or_address_pair(self) -> None:
        """Neither would act on it."""
        port = self.cloud.own_network("net1").unaddressed_port()
        project = self.os_primary.credentials.project_id
        [group] = self.neutron.find("security_group", name="default", project_id=project)
        with self.assertRaisesRegex(exceptions.BadRequest, "PortSecurityAndIPRequired"):
            self.neutron.update("port", port.id, security_groups=[group["id"]])
        pairs = [{"ip_address": "192.0.2.1"}]
        with self.assertRaisesRegex(exceptions.Conflict, "AddressPairAndPortSecurityRequired"):
            self.neutron.update("port", port.id, allowed_address_pairs=pairs)
        body = self.neutron.show("port", port.id)
        kept = body["port_security_enabled"], body["security_groups"], body["allowed_address_pairs"]
        self.assertEqual((False, [], []), kept)

    @checks(touches=["A5"])
    @needs.needs(needs.ipv6, needs.extension("allowed-address-pairs"))
    @decorators.idempotent_id("58b37320-1aaa-4677-8b55-a5f6e0dacd85")
    def test_an_address_pair_for_all_of_ipv6(self) -> None:
        port = self.cloud.own_network("net1").plain_port(fixed_ips=[])

        def allow(prefix: str) -> None:
            pairs = [{"ip_address": prefix}]
            body = self.neutron.update("port", port.id, allowed_address_pairs=pairs)
            self.assertEqual([prefix], [p["ip_address"] for p in body["allowed_address_pairs"]])

        def skip_if_known(all_of_ipv6: str) -> None:
            seen = {"2000::/3": RIGHT, "::/0": all_of_ipv6}
            self.defects.skip_if_seen("wide-ipv6-pair-refused", seen, lambda: allow("fc00::/7"))

        allow("2000::/3")
        try:
            allow("::/0")
        except exceptions.BadRequest as error:
            skip_if_known("overlaps multicast" if "multicast" in str(error) else "400")
            raise
        skip_if_known(RIGHT)


@needs.needs(needs.port_security, needs.extension("rbac-policies"))
class SharedNetworkTest(base.Test):
    """On a network that another project owns."""

    credentials = ("primary", "alt")

    def setUp(self) -> None:
        super().setUp()
        owner = self.cloud_of(self.os_alt)
        self.net = owner.own_network("net1")
        owner.neutron.share(self.net.id, self.os_primary.credentials.project_id)

    def port(self, **fields: object) -> Port:
        return self.net.wrap(
            self.neutron.create("port", network_id=self.net.id, fixed_ips=[], **fields)
        )

    @checks(touches=["P6"])
    @decorators.idempotent_id("72df5608-2d71-43d1-ae24-ba5ec3b63c7a")
    def test_an_unaddressed_port_is_allowed(self) -> None:
        self.assertUnaddressed(self.port())

    @checks("P6")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("aee312c7-5c80-4bfd-bc52-99be7e821433")
    def test_port_security_cannot_be_turned_off(self) -> None:
        with self.assertRaisesRegex(exceptions.Forbidden, "port_security_enabled"):
            self.port(port_security_enabled=False)
        port = self.port()
        with self.assertRaisesRegex(exceptions.Forbidden, "port_security_enabled"):
            self.neutron.update("port", port.id, port_security_enabled=False, security_groups=[])
        self.assertTrue(self.neutron.show("port", port.id)["port_security_enabled"])

    @checks(touches=["P6"])
    @needs.needs(needs.extension("allowed-address-pairs"))
    @decorators.attr(type="negative")
    @decorators.idempotent_id("d6fac91f-6254-48f5-b254-42bb618ec124")
    def test_no_address_pair_can_be_added(self) -> None:
        pairs = [{"ip_address": self.net.spare_address()}]
        with self.assertRaisesRegex(exceptions.Forbidden, "allowed_address_pairs"):
            self.port(allowed_address_pairs=pairs)
        port = self.port()
        with self.assertRaisesRegex(exceptions.Forbidden, "allowed_address_pairs"):
            self.neutron.update("port", port.id, allowed_address_pairs=pairs)
        self.assertEqual([], self.neutron.show("port", port.id)["allowed_address_pairs"])
