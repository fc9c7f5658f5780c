"""The middle VM as a router, and as a bridge."""

import time

from tempest import config
from tempest.lib import decorators

from unaddressed_tempest_plugin.appliances.router import Router
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.tests.scenario.trio import Trio
from unaddressed_tempest_plugin.traffic.pairs import Pairs

CONF = config.CONF


def wide_endpoints(cloud: Cloud) -> Trio:
    """Each endpoint may send from a wide range. The middle ports are told nothing of either."""
    ranges = cloud.settings.ranges
    net1, net2 = cloud.network("net1"), cloud.network("net2")
    cloud.admit(ranges["routed1"], ranges["routed2"])
    near = net1.port(allowed_address_pairs=[{"ip_address": str(ranges["routed1"])}])
    far = net2.port(allowed_address_pairs=[{"ip_address": str(ranges["routed2"])}])
    return Trio(cloud, net1, net2, (near, net1.unaddressed_port(), net2.unaddressed_port(), far))


@needs.needs(needs.extension("allowed-address-pairs"))
class ForwardingTest(ScenarioTest):
    @checks("N5")
    @decorators.idempotent_id("c7c7aebe-a2a8-489e-b57c-596e5745bc2f")
    def test_router_for_a_wide_range(self) -> None:
        trio = self.shared(wide_endpoints)
        ranges = self.settings.ranges["routed1"], self.settings.ranges["routed2"]
        router = Router(trio.line(), trio.aliases, ranges)
        router.start()

        with self.traffic.listening_for_leaks(router.line):
            self.assertCarries("router", router)
        began = time.monotonic()
        pairs = Pairs(*ranges, CONF.unaddressed.router_pairs)
        self.traffic.delivered("router, wide range", router.flows[:1], [pairs])
        self.record.figures["time for the pairs"] = f"{time.monotonic() - began:.2f} s"
        self.assertNoAddress(router.line.left, router.line.right)
        self.assertOnlyPath(router)

    @checks("P5", touches=["P3"])
    @needs.needs(needs.own_networks)
    @decorators.idempotent_id("5bd3a488-9c29-49e9-b8c5-6fedc3872222")
    def test_transparent_bridge(self) -> None:
        self.assertBridges(self.shared(wide_endpoints).line())


class FramesTest(ScenarioTest):
    @checks("N4", "P1", "P3")
    @decorators.idempotent_id("e823ea07-c4c8-4e98-9800-1b05187aa3fd")
    def test_non_ip_frames_through_the_middle_vm(self) -> None:
        self.assertBridgesFrames(Trio.subnetless(self.cloud).line())
