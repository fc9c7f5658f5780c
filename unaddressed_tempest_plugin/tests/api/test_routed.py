"""A member's ports on a routed network, which only an admin can make."""

from tempest.lib import decorators, exceptions

from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.tests import base, needs


@needs.needs(needs.admin, needs.extension("segment"))
class RoutedNetworkTest(base.Test):
    credentials = ("primary", "admin")

    def setUp(self) -> None:
        super().setUp()
        self.net = self.cloud.bare_network("net1")
        (segment,) = self.os_admin.segments_client.list_segments(network_id=self.net.id)["segments"]
        cidr = self.settings.ranges["net1"]
        self.os_admin.subnets_client.create_subnet(  # it goes with its network
            name=self.neutron.name("routed"),
            network_id=self.net.id,
            segment_id=segment["id"],
            cidr=str(cidr),
            ip_version=4,
            enable_dhcp=False,
            project_id=self.os_primary.credentials.project_id,
        )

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
        try:
            body = self.neutron.create_in_bulk("port", network_id=self.net.id, fixed_ips=[])
        except exceptions.ServerFault:
            self.net.plain_port(fixed_ips=[])  # it is this defect only if a single port works
            self.known_defect("bulk-create-on-routed-network")
        self.assertEqual([], self.neutron.show("port", body["id"])["fixed_ips"])

    @checks("N3")
    @needs.needs(needs.nova, needs.l2)
    @decorators.idempotent_id("bb23118f-ef54-4f92-a51e-d2cdf7790a3e")
    def test_boot(self) -> None:
        port = self.net.plain_port(fixed_ips=[])
        self.cloud.server("routed", port).wait("ACTIVE")
        self.assertUnaddressed(port)
