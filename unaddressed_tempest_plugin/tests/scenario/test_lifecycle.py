# SPDX-License-Identifier: Apache-2.0
"""The forwarder through its whole life: still unaddressed, the same MACs, and traffic passes."""

from collections.abc import Callable

from tempest.lib import decorators, exceptions

from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud import api
from unaddressed_tempest_plugin.cloud.errors import ServerError
from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.guest import nic
from unaddressed_tempest_plugin.settings import configured
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.tests.scenario.trio import Trio
from unaddressed_tempest_plugin.traffic.checker import PING
from unaddressed_tempest_plugin.traffic.flow import Flow

MARK = "/etc/unaddressed-mark"


def shelve(server: Server) -> None:
    """Nova offloads it at once, later or never, by an option that a member cannot read."""
    server.servers.shelve_server(server.id)
    if server.wait("SHELVED", "SHELVED_OFFLOADED")["status"] == "SHELVED":
        latest = server.servers.list_instance_actions(server.id)["instanceActions"][0]
        if latest["message"]:  # an offload that fails leaves the server SHELVED too
            raise ServerError(f"Nova shelved {server}, and failed to offload it")


def unshelve(server: Server) -> None:
    try:
        server.servers.unshelve_server(server.id)
    except exceptions.Conflict as error:
        if "shelving_offloading" not in str(error):
            raise
        api.note_retry(f"Nova began to offload {server} just before it was to be unshelved")
        server.wait("SHELVED_OFFLOADED")
        server.servers.unshelve_server(server.id)
    server.wait("ACTIVE")


@needs.Size(seconds=340, endpoints=2, forwarders=1, networks=2, subnets=2, ports=4)
class LifecycleTest(ScenarioTest):
    def setUp(self) -> None:
        super().setUp()
        self.trio = self.shared(Trio.addressed)
        self.middle, self.nova = self.trio.middle, self.os_primary.servers_client
        self.nat = self.trio.nat()
        self.traffic.delivered("before", self.nat.flows[:1], [PING])

    def assertFreezes(
        self, freeze: Callable[..., object], status: str, thaw: Callable[..., object]
    ) -> None:
        """Traffic stops, and then comes back with nothing set up again."""
        boot_id, flow = self.middle.guest.boot_id, self.nat.flows[0]
        self.middle.do(freeze, status)
        ends = Flow((flow.sender, flow.receiver), flow.to, flow.seen_from)
        self.traffic.silent(f"while {status}", [ends])
        self.middle.do(thaw, "ACTIVE")
        self.middle.guest.reconnect()
        if boot_id != self.middle.guest.boot_id:
            raise ServerError(f"{self.middle} booted again after it was {status}")
        self.assertStillForwards(self.trio, self.nat)

    @checks("N1", "N3")
    @decorators.attr(type="slow")
    @decorators.idempotent_id("757f36d8-55ed-4331-b8de-e42234526cc7")
    def test_soft_reboot(self) -> None:
        self.middle.do(self.nova.reboot_server, "ACTIVE", type="SOFT")
        self.assertForwardsAfterBoot(self.trio)

    @checks("N1", "N3")
    @decorators.attr(type="slow")
    @decorators.idempotent_id("0c3af40a-c104-413e-8af2-872a94a12c2b")
    def test_hard_reboot(self) -> None:
        self.middle.do(self.nova.reboot_server, "ACTIVE", type="HARD")
        self.assertForwardsAfterBoot(self.trio)

    @checks("N1", "N3")
    @decorators.attr(type="slow")
    @decorators.idempotent_id("92d58173-7704-4cfe-9bde-15d5db025b56")
    def test_stop_and_start(self) -> None:
        self.middle.do(self.nova.stop_server, "SHUTOFF")
        self.middle.do(self.nova.start_server, "ACTIVE")
        self.assertForwardsAfterBoot(self.trio)

    @checks("N1")
    @needs.needs(needs.feature("pause"))
    @decorators.attr(type="slow")
    @decorators.idempotent_id("6dea384e-cf92-4339-a82b-66baeb9f2408")
    def test_pause(self) -> None:
        self.assertFreezes(self.nova.pause_server, "PAUSED", self.nova.unpause_server)

    @checks("N1")
    @needs.needs(needs.feature("suspend"))
    @decorators.attr(type="slow")
    @decorators.idempotent_id("d7ff9fe1-b0d6-4dee-9b75-670b14a892ce")
    def test_suspend(self) -> None:
        self.assertFreezes(self.nova.suspend_server, "SUSPENDED", self.nova.resume_server)

    @checks("N1", "N3")
    @decorators.attr(type="slow")
    @decorators.idempotent_id("6ae02eb9-87c3-4d8b-9b4d-3393da32844c")
    def test_rebuild(self) -> None:
        self.middle.guest.run(f"touch {MARK}; sync")
        self.middle.do(self.nova.rebuild_server, "ACTIVE", image_ref=self.middle.image.id)
        self.assertForwardsAfterBoot(self.trio)
        if self.middle.on_volume:  # which this rebuild keeps as it is
            return
        if self.middle.guest.run(f"[ ! -e {MARK} ] || echo {MARK}"):
            raise ServerError(f"{self.middle} was rebuilt, and still has its old disk")

    @checks("N1", "N3")
    @needs.needs(needs.feature("resize"))
    @decorators.attr(type="slow")
    @decorators.idempotent_id("f5f5d5cc-4775-4645-9f92-afa1c2bc6634")
    def test_resize(self) -> None:
        flavor = configured.resize_flavor(self.settings)
        self.middle.do(self.nova.resize_server, "VERIFY_RESIZE", flavor_ref=flavor)
        resized = self.middle.do(self.nova.confirm_resize_server, "ACTIVE")
        if resized["flavor"]["id"] != flavor:
            raise ServerError(f"{self.middle} was resized, and does not have the flavor {flavor}")
        self.assertForwardsAfterBoot(self.trio)

    @checks("N1", "N3")
    @needs.needs(needs.feature("shelve"))
    @decorators.attr(type="slow")
    @decorators.idempotent_id("44dfed4b-4623-4800-b434-f0d2d1b8ae46")
    def test_shelve(self) -> None:
        self.middle.perform(shelve)
        self.assertUnaddressed(*self.trio.ports[1:3])
        self.middle.perform(unshelve)
        self.assertForwardsAfterBoot(self.trio)

    @checks("N1", "P4")
    @needs.needs(needs.feature("interface_attach"))
    @decorators.attr(type="slow")
    @decorators.idempotent_id("92a294fe-9409-415f-a83f-1ed7a80825c8")
    def test_detach_and_attach_one_leg(self) -> None:
        leg = self.nat.line.left.port
        self.middle.detach(leg)
        nic.await_removal(self.middle.guest, leg, self.settings.build_timeout)
        self.assertReleased(leg)
        self.middle.attach(leg)
        self.assertStillForwards(self.trio, self.trio.nat())
