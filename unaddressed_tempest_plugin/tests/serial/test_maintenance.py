# SPDX-License-Identifier: Apache-2.0
"""A bridge keeps working while the operator restarts or upgrades the cloud."""

from tempest import config
from tempest.lib import decorators

from unaddressed_tempest_plugin.appliances.bridge import Bridge
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.guest.nic import give_addresses
from unaddressed_tempest_plugin.settings import maintenance
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.tests.scenario.trio import Trio
from unaddressed_tempest_plugin.traffic import frames
from unaddressed_tempest_plugin.traffic.checker import IP_PROBES, PING

CONF = config.CONF


@decorators.serial
@needs.needs(needs.maintenance)
@needs.Size(forwarders=3, networks=2, ports=4)
class MaintenanceTest(ScenarioTest):
    @checks("A7")
    @decorators.attr(type="slow")
    @decorators.idempotent_id("f0675fe7-fdbf-476b-8ece-04eef93c3046")
    def test_traffic_passes_after_maintenance(self) -> None:
        """A bridge needs the most of the switches: they must flood, and learn MACs of no port."""
        line = Trio.subnetless(self.cloud, apart=needs.met(needs.two_hosts)).line()
        self.traffic.isolated(line)
        give_addresses(line.first, line.third, self.settings.ranges["net1"])
        bridge = Bridge(line)
        bridge.start()
        self.traffic.delivered("before", bridge.flows, [PING, frames.TO_ALL])

        with self.under_a_stream(
            "maintenance", bridge.flows[0], bridge.flows, "max_maintenance_gap"
        ):
            ours = CONF.unaddressed
            maintenance.run(ours.maintenance_command, ours.maintenance_timeout)
            for guest in self.cloud.guests:
                guest.reconnect()  # the management path may have been down too

        self.assertCarries("afterwards", bridge, [*frames.EVERY_KIND[:-1], *IP_PROBES])
