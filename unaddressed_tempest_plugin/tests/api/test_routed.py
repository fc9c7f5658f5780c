# SPDX-License-Identifier: Apache-2.0
"""A member's ports on a routed network, which only an admin can make."""

from tempest.lib import decorators, exceptions

from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud import marks
from unaddressed_tempest_plugin.cloud.errors import ServerError, found_no_host
from unaddressed_tempest_plugin.defects import RIGHT
from unaddressed_tempest_plugin.tests import base, needs
from unaddressed_tempest_plugin.tests.known_defects import allocation_rows


@needs.needs(needs.admin, needs.extension("segment"))
class RoutedNetworkTest(base.Test):
    credentials = ("primary", "admin")

    def setUp(self) -> None:
        super().setUp()
        self.net = self.cloud.bare_network("net1")
        (segment,) = self.os_admin.segments_client.list_segments(network_id=self.net.id)["segments"]
        cidr = self.settings.ranges["net1"]
        made = self.os_admin.subnets_client.create_subnet(  # it is deleted with its network
            name=self.neutron.name("routed"),
            description=marks.new(),
            network_id=self.net.id,
            segment_id=segment["id"],
            cidr=str(cidr),
            ip_version=4,
            enable_dhcp=False,
            project_id=self.os_primary.credentials.project_id,
        )
        self.subnet, self.net.cidr = made["subnet"]["id"], cidr

    @checks("N2")
    @decorators.idempotent_id("a0198223-eaca-4594-9ca6-66446a5ccefd")
    def test_no_fixed_ip_is_none(self) -> None:
        self.assertUnaddressed(self.net.plain_port(fixed_ips=[]))

    @checks(touches=["N2"])
    @decorators.idempotent_id("0d3462ff-a5da-402b-8f38-63fa3a823a59")
    def test_fixed_ips_omitted_is_deferred(self) -> None:
        self.assertAllocation(self.net.plain_port(), "deferred", 0)

    @checks("N2")
    @decorators.idempotent_id("e6e2f102-74fe-412d-9ae0-b412bcf0779d")
    def test_bulk_create(self) -> None:
        def control() -> None:
            """Neutron hides the cause of a 500. It is the defect only if these requests work."""
            self.assertUnaddressed(self.net.plain_port(fixed_ips=[]))
            self.cloud.own_network("net2").bulk_port(fixed_ips=[])

        defect = "bulk-create-on-routed-network"
        try:
            port = self.net.bulk_port(fixed_ips=[])
        except exceptions.ServerFault:
            self.defects.skip_if_seen(defect, {"bulk create": "500"}, control)
            raise
        self.defects.skip_if_seen(defect, {"bulk create": RIGHT}, control)
        self.defects.skip_if_seen(
            "bulk-create-loses-none",
            allocation_rows(self.neutron.show("port", port.id)),
            control=lambda: self.assertUnaddressed(self.net.plain_port(fixed_ips=[])),
        )
        self.assertUnaddressed(port)

    @checks("N3")
    @needs.needs(needs.nova, needs.l2)
    @decorators.idempotent_id("bb23118f-ef54-4f92-a51e-d2cdf7790a3e")
    def test_boot(self) -> None:
        port = self.net.plain_port(fixed_ips=[])
        try:
            self.cloud.server("routed", port).wait("ACTIVE")
        except ServerError as error:
            if found_no_host(error) and self._no_host_serves_the_segment():
                self.skipTest(
                    "Nova schedules by routed network, and no host is mapped to the segment of "
                    "a project network: an addressed port on it finds no host either"
                )
            raise
        self.assertUnaddressed(port)

    def _no_host_serves_the_segment(self) -> bool:
        """True if an addressed port finds no host on this network, but does on a plain one."""
        port = self.net.plain_port(fixed_ips=[{"subnet_id": self.subnet}])
        try:
            self.cloud.server("addressed", port).wait("ACTIVE")
        except ServerError as error:
            if not found_no_host(error):
                raise
            self.cloud.server("plain", self.cloud.own_network("net2").plain_port()).wait("ACTIVE")
            return True
        return False
