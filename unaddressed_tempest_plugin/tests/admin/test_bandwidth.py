# SPDX-License-Identifier: Apache-2.0
"""Nova schedules a port with a minimum bandwidth by what its mechanism driver reports."""

from tempest import config
from tempest.lib import decorators

from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud.cloud import Vm
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.traffic.checker import QUICK_PROBES

CONF = config.CONF


@needs.needs(needs.admin, needs.bandwidth, needs.microversion("2.72"))
@needs.needs(needs.extension("port-resource-request"))
@needs.Size(endpoints=2, networks=1, ports=2)
class BandwidthTest(ScenarioTest):
    credentials = ("primary", "admin")

    @checks("N3", "P3")
    @decorators.idempotent_id("5d0c2b51-6d0e-4c57-8f4e-3b9f0a7f61c4")
    def test_a_port_with_a_minimum_bandwidth_is_scheduled_and_carries_traffic(self) -> None:
        cloud = self.cloud_of(self.os_admin)  # only an admin may make a provider network
        self.neutron = cloud.neutron
        policy = self.neutron.create("policy")["id"]
        self.os_admin.qos_min_bw_client.create_minimum_bandwidth_rule(policy, min_kbps=1000)
        provider = {
            "provider:network_type": "vlan",
            "provider:physical_network": CONF.network_feature_enabled.qos_placement_physnet,
        }
        net = cloud.wire("net1", **provider)
        near, far = net.unaddressed_port(qos_policy_id=policy), net.unaddressed_port()
        first, second = cloud.boot(Vm("first", [near]), Vm("second", [far]))

        body = self.neutron.show("port", near.id)
        self.assertTrue(body["resource_request"], "the port's resource request")
        self.assertIn("allocation", body["binding:profile"], "what the scheduler gave the port")
        self.assertExchange("with a minimum bandwidth", {first: near, second: far}, QUICK_PROBES)
