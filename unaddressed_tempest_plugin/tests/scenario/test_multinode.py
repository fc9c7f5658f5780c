# SPDX-License-Identifier: Apache-2.0
"""Between hosts, where an unaddressed port can be found only by flooding and MAC learning."""

from collections import Counter

from tempest import config
from tempest.lib import decorators

from unaddressed_tempest_plugin import causes, defects
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.cloud.errors import ServerError
from unaddressed_tempest_plugin.cloud.neutron import Body
from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.guest import nic
from unaddressed_tempest_plugin.settings import tested_cloud
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.tests.scenario.trio import Trio, by_vm
from unaddressed_tempest_plugin.traffic import frames
from unaddressed_tempest_plugin.traffic.capture import Capture, capturing
from unaddressed_tempest_plugin.traffic.checker import IP_PROBES, PING, QUICK_PROBES
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.stream import INTERVAL

CONF = config.CONF
MIGRATION = "live migration"
REBINDING_TIME = 3  # seconds in which a sound subport may send before it hears


def apart(cloud: Cloud) -> tuple[Trio, Trio]:
    """The same VMs, in a line with addressed ends and in one with no subnet."""
    wires = cloud.wire("net1"), cloud.wire("net2")
    ports = [wires[n].unaddressed_port() for n in (0, 0, 1, 1)]
    net1, net2 = cloud.network("net1"), cloud.network("net2")
    trio = Trio(cloud, net1, net2, capable=True, apart=True, more=by_vm(ports))
    return trio, trio.over(*wires, ports)


def _ends_apart(cloud: Cloud) -> Trio:
    """Wherever the middle VM is, before a migration and after it, traffic crosses between hosts."""
    return Trio(cloud, cloud.network("net1"), cloud.network("net2"), ends_apart=True)


@needs.needs(needs.two_hosts)
@needs.Size(seconds=180, forwarders=3, networks=4, subnets=2, ports=8)
class CrossHostTest(ScenarioTest):
    def assertApart(self, trio: Trio) -> None:
        if trio.middle.guest.host in (trio.first.guest.host, trio.third.guest.host):
            raise causes.ConfigError(
                "Nova would not keep the endpoints off the middle VM's host",
                "see that two hosts have room, and that [compute-feature-enabled] "
                "scheduler_enabled_filters names the filters that Nova really has",
            )

    @checks("N1", "N7")
    @decorators.attr(type="multinode")
    @decorators.idempotent_id("9789d7a4-c2c0-4bd1-9a9c-07d050e95856")
    def test_nat(self) -> None:
        trio, _ = self.shared(apart)
        self.assertApart(trio)
        self.assertNats(trio.nat())

    @checks("N7", touches=["P3"])
    @needs.needs(needs.own_networks)
    @decorators.attr(type="multinode")
    @decorators.idempotent_id("4459ae44-a0d3-4954-9c6d-d8bb251db65c")
    def test_bridge(self) -> None:
        trio, _ = self.shared(apart)
        self.assertApart(trio)
        self.assertBridges(trio.line())

    @checks("N4", "N7")
    @decorators.attr(type="multinode")
    @decorators.idempotent_id("3b9b5716-f05c-487b-8c06-1b23396e26aa")
    def test_non_ip_frames(self) -> None:
        _, trio = self.shared(apart)
        self.assertApart(trio)
        self.assertBridgesFrames(trio.line())


@needs.needs(needs.two_hosts, needs.admin)
class _Migrating(ScenarioTest):
    credentials = ("primary", "admin")
    trio: Trio

    def migrate_live(self, server: Server) -> Body:
        """A migration that fails leaves the server ACTIVE where it was."""
        origin = server.show()["hostId"]
        block = CONF.compute_feature_enabled.block_migration_for_live_migration
        self.os_admin.servers_client.live_migrate_server(
            server.id, host=None, block_migration=block, disk_over_commit=True
        )
        if (body := server.wait("ACTIVE"))["hostId"] == origin:
            raise ServerError(f"the live migration left {server} on its host")
        return body

    def assertPortsFollowed(self) -> None:
        body = self.os_admin.servers_client.show_server(self.trio.middle.id)["server"]
        host = body["OS-EXT-SRV-ATTR:host"]
        attached = self.trio.middle.ports()
        for port in (port for port in self.trio.ports[1:3] if port.id in attached):
            body = self.os_admin.ports_client.show_port(port.id)["port"]
            self.assertEqual(host, body["binding:host_id"], f"the host of port {port.id}")
            self.assertNotIn(body["binding:vif_type"], ("unbound", "binding_failed"))

    def assertMigratesLive(self, flows: list[Flow], full_size: bool = False) -> None:
        """Under a stream, whose gap is bounded."""
        with self.under_a_stream(MIGRATION, flows[0], flows, "max_migration_gap", full_size):
            self.trio.middle.perform(self.migrate_live)
            self.assertPortsFollowed()


@needs.Size(seconds=200, endpoints=2, forwarders=1, networks=2, subnets=2, ports=4)
class MigrationTest(_Migrating):
    def setUp(self) -> None:
        super().setUp()
        self.trio = self.shared(_ends_apart)
        self.nat, self.nova = self.trio.nat(), self.os_admin.servers_client
        self.traffic.delivered("before", self.nat.flows[:1], [PING])

    @checks("N7", touches=["N1"])
    @needs.needs(needs.feature("live_migration"))
    @decorators.attr(type=["multinode", "slow"])
    @decorators.idempotent_id("0e728d0c-e938-47ee-8656-9cffa057e649")
    def test_live_migration_under_a_steady_stream(self) -> None:
        """Of a forwarder with a past: it was rebooted, and a port was taken out and put back."""
        middle = self.trio.middle
        middle.do(self.os_primary.servers_client.reboot_server, "ACTIVE", type="HARD")
        middle.guest.reconnect()
        if CONF.compute_feature_enabled.interface_attach:
            leg = self.nat.line.left.port
            middle.detach(leg)
            nic.await_removal(middle.guest, leg, self.settings.build_timeout)
            middle.attach(leg)
            # Before 2026.2, an attach makes Nova forget the MTU of the other ports, addressed or
            # not, and libvirt then refuses to migrate. This has Nova read the ports again.
            if not tested_cloud.nova_offers(self.os_primary, "2.104"):
                middle.do(self.nova.inject_network_info, "ACTIVE")
        self.nat = self.trio.nat()
        self.assertCarries("before the migration", self.nat, [PING])

        self.assertMigratesLive(self.nat.flows)
        self.assertStillForwards(self.trio, self.nat, IP_PROBES)

    @checks("N7", touches=["N1"])
    @needs.needs(needs.feature("cold_migration"))
    @decorators.attr(type=["multinode", "slow"])
    @decorators.idempotent_id("0e1c9ac2-3a07-43ab-8609-b999dbe35638")
    def test_cold_migration(self) -> None:
        origin = self.trio.middle.guest.host
        self.trio.middle.do(self.nova.migrate_server, "VERIFY_RESIZE")
        if self.trio.middle.do(self.nova.confirm_resize_server, "ACTIVE")["hostId"] == origin:
            raise ServerError(f"the migration left {self.trio.middle} on its host")
        self.assertPortsFollowed()
        self.assertForwardsAfterBoot(self.trio)


@needs.needs(needs.feature("live_migration"), needs.own_networks)
@needs.Size(seconds=120, forwarders=3, networks=2, ports=4)
class BridgeMigrationTest(_Migrating):
    """It shares no VM with a test that reboots one. moved-port-gets-no-floods is why."""

    @checks("N7")
    @decorators.attr(type=["multinode", "slow"])
    @decorators.idempotent_id("425dc52a-00dc-4450-a7e7-f8b582b08518")
    def test_live_migration_of_a_bridge(self) -> None:
        """Neutron does not know the MACs that cross a bridge's ports, so it cannot move them."""
        self.trio = _ends_apart(self.cloud)
        bridge = self.start_bridge(self.trio.line())
        self.assertCarries("before the migration", bridge, [PING])
        for flow in bridge.flows:  # or their next ARP would mend the path, at a time of its own
            flow.sender.pin(flow.to, flow.receiver.mac)

        def ask_by_arp_again() -> None:
            for flow in bridge.flows:
                flow.sender.unpin(flow.to)
            self.assertRecovered(bridge)

        def send_from_the_deaf_ports() -> defects.Rows:
            failed = next((check for check in self.record.checks if not check.ok), None)
            deaf = [f for f in bridge.line.ways_out if failed and f.hops[0].name in failed.blamed]
            if deaf:
                self.traffic.delivered("from the moved bridge", deaf, [frames.TO_ALL], idle=0)
            statuses = {self.neutron.show("port", flow.sender.port.id)["status"] for flow in deaf}
            return {"port status": " and ".join(statuses)}

        def bridges() -> None:
            self.assertCarries("afterwards", bridge)
            self.assertOnlyPath(bridge)

        def nats() -> None:
            self.assertCarries("a NAT, which needs no floods", self.trio.nat())

        port = bridge.line.left.port
        with (
            self.unless_known("moved-port-gets-no-floods", port, nats, send_from_the_deaf_ports),
            self.unless_known("moved-port-must-send-first", port, bridges, ask_by_arp_again),
        ):
            self.assertMigratesLive(bridge.flows, full_size=True)
        bridges()


@needs.needs(needs.extension("trunk"), needs.feature("live_migration"))
@needs.Size(seconds=120, endpoints=2, forwarders=1, networks=2, subnets=2, ports=4)
class TrunkMigrationTest(_Migrating):
    @checks("N7")
    @decorators.attr(type=["multinode", "slow"])
    @decorators.idempotent_id("4efcca70-5060-4678-9cc7-3576442531c0")
    def test_live_migration_of_a_trunk(self) -> None:
        """The forwarder has one NIC: net1 is its trunk's parent, and net2 a subport."""
        self.trio = Trio.trunked(self.cloud, ends_apart=True)
        nat = self.trio.nat()
        self.assertCarries("before the migration", nat, QUICK_PROBES)

        line = nat.line
        from_old_host = line.third.guest.host == line.right.guest.host

        def control() -> None:
            """Each way but the one from the old host to the subport."""
            nat.stop()
            for end in line.first, line.third:
                self.neutron.update(
                    "port", end.port.id, port_security_enabled=False, security_groups=[]
                )
            self.assertSound(*line.ways_out, Flow((line.first, line.left)))

        # A look after a failure is too late: any recompute on the old host mends the defect.
        with (
            capturing([line.third, line.right]) as captures,
            self.unless_known(
                "moved-subport-misses-old-host",
                line.left.port,
                control,
                look_closer=lambda: _losses(*captures.values()) if from_old_host else {},
            ),
        ):
            self.assertMigratesLive(nat.flows, full_size=True)
        self.assertCarries("afterwards", nat)
        self.assertOnlyPath(nat)


def _losses(peer: Capture, subport: Capture) -> defects.Rows:
    """Of the pings that the subport sent on to its peer, and of the peer's replies."""
    at_peer, at_subport = (Counter(p.kind for p in each.read()) for each in (peer, subport))
    lost = {
        "from the subport": at_subport["request"] - at_peer["request"],
        "to the subport": at_peer["reply"] - at_subport["reply"],
    }
    allowed = REBINDING_TIME / INTERVAL
    return {row: defects.LOST if count > allowed else defects.RIGHT for row, count in lost.items()}
