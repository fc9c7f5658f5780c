"""NAT with port security left on. Only what holds on every backend is asserted."""

import contextlib
from collections.abc import Iterator

from tempest.lib import decorators

from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.tests.scenario.trio import Trio


@needs.needs(needs.extension("allowed-address-pairs"))
class PortSecurityTest(ScenarioTest):
    @checks("N6")
    @decorators.idempotent_id("c379c4cd-b46f-43bd-ad2d-699221ff18c3")
    def test_nat_passes_an_open_group_and_not_a_closed_one(self) -> None:
        net1, net2 = self.cloud.network("net1"), self.cloud.network("net2")
        group = self.cloud.closed_group("middle")
        # By prefix: a remote-group rule would not admit translated traffic.
        rules = [self.cloud.allow(group, net.cidr) for net in (net1, net2)]
        left, right = (
            net.unaddressed_port(
                port_security_enabled=True,
                security_groups=[group],
                allowed_address_pairs=[{"ip_address": net.spare_address()}],
            )
            for net in (net1, net2)
        )
        nat = Trio(self.cloud, net1, net2, (net1.port(), left, right, net2.port())).nat()

        # No leak probe: anti-spoofing drops its ARP from 0.0.0.0.
        self.assertCarries("NAT, with port security on", nat)

        @contextlib.contextmanager
        def closed() -> Iterator[None]:
            self.neutron.delete("security_group_rule", *({"id": rule} for rule in rules))
            yield
            for net in net1, net2:
                self.cloud.allow(group, net.cidr)

        self.traffic.blocked("with the group closed", nat.flows, closed())
        self.assertNoAddress(nat.line.left, nat.line.right)
