# SPDX-License-Identifier: Apache-2.0
"""A backend that gives no L2 cannot carry an unaddressed port, so Neutron must not bind one."""

from tempest.lib import decorators, exceptions

from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.tests import base, needs


@needs.needs(needs.no_l2)
class NoL2Test(base.ServerTest):
    @checks("B3")
    @needs.needs(needs.failing_builds)
    @decorators.attr(type="negative")
    @decorators.idempotent_id("a2b5f880-620e-4fee-b051-388f32dfedf1")
    def test_addressed_port_boots_and_unaddressed_does_not(self) -> None:
        net = self.cloud.network("net1")
        port = net.unaddressed_port()
        self.assertUnaddressed(port)
        self.assertBuildFailsOnPorts(self.cloud.server("unaddressed", port))

        # The control: only the address differs. It comes last, to show that builds still work.
        self.cloud.server("addressed", net.plain_port(port_security_enabled=False)).wait("ACTIVE")

    @checks("B3")
    @needs.needs(needs.feature("interface_attach"))
    @decorators.attr(type="negative")
    @decorators.idempotent_id("429287ef-3aed-44b8-b813-660242aa9a5c")
    def test_addressed_port_attaches_and_unaddressed_does_not(self) -> None:
        net = self.cloud.network("net1")
        # Before the server, so that they go after it: a refused port keeps the server's id.
        addressed, unaddressed = net.port(), net.unaddressed_port()
        server = self.cloud.server("addressed", net.port())
        server.wait("ACTIVE")
        # Nova says 500 today; a 400 would be no worse.
        with self.assertRaisesRegex((exceptions.ServerFault, exceptions.BadRequest), "(?i)bind"):
            server.attach(unaddressed)
        server.attach(addressed)
        self.awaitPort(addressed, status="ACTIVE", device_id=server.id)
        self.awaitPort(unaddressed, status="DOWN")
