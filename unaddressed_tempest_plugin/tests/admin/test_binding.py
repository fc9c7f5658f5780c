# SPDX-License-Identifier: Apache-2.0
"""What an admin sees of a port's binding."""

from typing import Any

from tempest import config
from tempest.lib import decorators

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.guest.nic import Port
from unaddressed_tempest_plugin.tests import base, needs

CONF = config.CONF
DETAILS = "binding:vif_details"


def bindable_port(cloud: Cloud) -> Port:
    """Unaddressed, where the backend can bind that."""
    net = cloud.network("net1")
    return net.unaddressed_port() if needs.met(needs.l2) else net.port()


def bound_port(cloud: Cloud) -> Port:
    port = bindable_port(cloud)
    cloud.server("bound", port).wait("ACTIVE")
    return port


@needs.needs(needs.admin, needs.extension("binding"))
class BindingTest(base.ServerTest):
    credentials = ("primary", "admin")

    def views(self, manager: Any, port: Port) -> list[dict[str, Any]]:
        """The port in show, and in list."""
        (listed,) = manager.ports_client.list_ports(id=port.id)["ports"]
        return [manager.ports_client.show_port(port.id)["port"], listed]

    def assertUnbound(self, port: Port) -> None:
        for view in self.views(self.os_admin, port):
            self.assertEqual(("unbound", {}), (view["binding:vif_type"], view[DETAILS]))

    @checks("B1")
    @decorators.idempotent_id("20eeb64b-cfd7-441e-ac42-486fd9347a28")
    def test_connectivity(self) -> None:
        declared = CONF.unaddressed.connectivity
        for view in self.views(self.os_admin, self.shared(bound_port)):
            allowed = [declared] if declared else ["l2", "l3", "legacy"]
            self.assertIn(view[DETAILS].get("connectivity"), allowed, view[DETAILS])

    @checks("B2")
    @decorators.idempotent_id("02c23395-5b66-4e4a-b797-ba3236965399")
    def test_bound_drivers(self) -> None:
        for view in self.views(self.os_admin, self.shared(bound_port)):
            drivers = view[DETAILS].get("bound_drivers")
            self.assertTrue(drivers, f"no bound_drivers in {view[DETAILS]}")
            names = CONF.unaddressed.bound_drivers or [drivers[n] for n in sorted(drivers)]
            self.assertEqual({str(level): name for level, name in enumerate(names)}, drivers)
            self.assertTrue(all(name and isinstance(name, str) for name in names), drivers)
            self.record.drivers = names

    @checks(touches=["B1", "B2"])
    @decorators.idempotent_id("de2d3c3b-89b6-4ee6-b841-4fe31596bf79")
    def test_hidden_from_a_member(self) -> None:
        for view in self.views(self.os_primary, self.shared(bound_port)):
            if DETAILS in view:
                control = self.views(self.os_primary, self.cloud.network("net1").port())[0]
                if DETAILS in control:
                    raise causes.Stopped(f"a member sees any port's {DETAILS}", causes.REQUEST)
            self.assertNotIn(DETAILS, view)

    @checks(touches=["B1", "B2"])
    @decorators.idempotent_id("2d2ae329-8b22-474a-8c9a-301f44260f8d")
    def test_empty_before_binding_and_after_unbinding(self) -> None:
        port = bindable_port(self.cloud)
        self.assertUnbound(port)

        server = self.cloud.server("bound", port)
        server.wait("ACTIVE")
        self.assertIn("connectivity", self.views(self.os_admin, port)[0][DETAILS])

        server.start_deleting()
        server.await_deletion()
        self.awaitPort(port, device_id="")
        self.assertUnbound(port)
