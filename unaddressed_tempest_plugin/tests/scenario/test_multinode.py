"""Between hosts, where an unaddressed port can be found only by flooding and MAC learning."""

from tempest import config
from tempest.lib import decorators

from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.tests.scenario.trio import Trio
from unaddressed_tempest_plugin.traffic.stream import Stalled, streaming

CONF = config.CONF


def apart(cloud: Cloud) -> Trio:
    return Trio.addressed(cloud, apart=True)


@needs.needs(needs.two_hosts)
class CrossHostTest(ScenarioTest):
    def assertApart(self, trio: Trio) -> None:
        self.assertNotIn(
            trio.middle.guest.host,
            [trio.first.guest.host, trio.third.guest.host],
            "the middle VM shares a host with an endpoint: add DifferentHostFilter to Nova's "
            "[filter_scheduler] enabled_filters",
        )

    @checks("N1", "N7")
    @decorators.attr(type="multinode")
    @decorators.idempotent_id("9789d7a4-c2c0-4bd1-9a9c-07d050e95856")
    def test_nat(self) -> None:
        trio = self.shared(apart)
        self.assertApart(trio)
        self.assertNats(trio.nat())

    @checks("N7", touches=["P3"])
    @decorators.attr(type="multinode")
    @decorators.idempotent_id("4459ae44-a0d3-4954-9c6d-d8bb251db65c")
    def test_bridge(self) -> None:
        trio = self.shared(apart)
        self.assertApart(trio)
        self.assertBridges(trio.line())

    @checks("N4", "N7")
    @decorators.attr(type="multinode")
    @decorators.idempotent_id("3b9b5716-f05c-487b-8c06-1b23396e26aa")
    def test_non_ip_frames(self) -> None:
        trio = Trio.subnetless(self.cloud, apart=True)
        self.assertApart(trio)
        self.assertBridgesFrames(trio.line())


@needs.needs(needs.two_hosts, needs.admin)
class MigrationTest(ScenarioTest):
    credentials = ("primary", "admin")

    def setUp(self) -> None:
        super().setUp()
        self.trio = self.shared(Trio.addressed)
        self.nat, self.nova = self.trio.nat(), self.os_admin.servers_client
        self.assertCarries("before", self.nat)
        self.origin = self.host()

    def host(self) -> str:
        return str(self.nova.show_server(self.trio.middle.id)["server"]["OS-EXT-SRV-ATTR:host"])

    def assertMoved(self) -> None:
        """A migration that fails leaves the server ACTIVE where it was."""
        host = self.host()
        self.assertNotEqual(self.origin, host, "the server must have changed host")
        for port in self.trio.ports[1:3]:
            body = self.os_admin.ports_client.show_port(port.id)["port"]
            self.assertEqual(host, body["binding:host_id"], f"the host of port {port.id}")
            self.assertNotIn(body["binding:vif_type"], ("unbound", "binding_failed"))

    def migrate_under_a_stream(self) -> float:
        """The longest gap in it."""
        block = CONF.compute_feature_enabled.block_migration_for_live_migration
        with streaming(self.nat.flows[0]) as stream:
            stream.await_replies(self.settings.traffic_timeout)
            self.trio.middle.do(
                self.nova.live_migrate_server,
                "ACTIVE",
                host=None,
                block_migration=block,
                disk_over_commit=True,
            )
            self.assertMoved()
            stream.await_replies(self.settings.traffic_timeout)
            return stream.longest_gap()

    @checks("N7", touches=["N1"])
    @needs.needs(needs.feature("live_migration"))
    @decorators.attr(type="multinode")
    @decorators.idempotent_id("0e728d0c-e938-47ee-8656-9cffa057e649")
    def test_live_migration_under_a_steady_stream(self) -> None:
        try:
            gap = self.migrate_under_a_stream()
        except Stalled:
            self.assertCarries("after the migration", self.nat)  # to say where it is lost
            raise

        self.record.figures["longest gap"] = f"{gap:.2f} s"
        limit = CONF.unaddressed.max_migration_gap
        self.assertLessEqual(gap, limit, "the longest gap, against [unaddressed] max_migration_gap")
        self.assertStillForwards(self.trio, self.nat)

    @checks("N7", touches=["N1"])
    @needs.needs(needs.feature("cold_migration"))
    @decorators.attr(type="multinode")
    @decorators.idempotent_id("0e1c9ac2-3a07-43ab-8609-b999dbe35638")
    def test_cold_migration(self) -> None:
        self.trio.middle.do(self.nova.migrate_server, "VERIFY_RESIZE")
        self.trio.middle.do(self.nova.confirm_resize_server, "ACTIVE")
        self.assertMoved()
        self.assertForwardsAfterBoot(self.trio)
