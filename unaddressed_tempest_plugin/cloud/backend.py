# SPDX-License-Identifier: Apache-2.0
"""Where and by what a port is bound, as far as the API shows. No error here may hide a failure."""

import contextlib
import functools
from collections.abc import Callable, Collection
from typing import Any

from unaddressed_tempest_plugin import defects
from unaddressed_tempest_plugin.cloud.neutron import Body, Neutron
from unaddressed_tempest_plugin.guest.nic import Port

_BY_DRIVER = {
    "ovn": {defects.OVN},
    "openvswitch": {defects.OVS, defects.HYBRID},
    "linuxbridge": {defects.LINUX_BRIDGE},
}
# Extensions that only OVN's router offers, and that only the L3 agent's does.
_OF_OVN = {"enable-default-route-ecmp"}
_OF_AGENTS = {"dvr", "router-admin-state-down-before-update"}


def plugged(
    port: Body, show: Callable[[str], Body], trunks: Callable[[], list[Body]]
) -> tuple[Body, int | None]:
    """The port that has this one's tap, and its VLAN there. A subport may show its old host."""
    for trunk in trunks() if port.get("device_owner") == "trunk:subport" else ():
        for subport in (each for each in trunk["sub_ports"] if each["port_id"] == port["id"]):
            return show(trunk["port_id"]), subport["segmentation_id"]
    return port, None


class Binding:
    """Only an admin is shown it. admin: an admin's clients, or None."""

    def __init__(self, admin: Any, port: Port) -> None:
        self._admin, self._port = admin, port
        try:
            self._body = self._show(port.id) if admin else {}
        except Exception:
            self._body = {}
        self._details = self._body.get("binding:vif_details") or {}
        self.drivers = list(self._details.get("bound_drivers", {}).values())

    def __str__(self) -> str:
        """Such as `3f2a.. (unaddressed, host a, ovn)`."""
        facts = [self._port.address or "unaddressed"]
        with contextlib.suppress(Exception):
            if host := plugged(self._body, self._show, self._trunks)[0].get("binding:host_id"):
                facts += [f"host {host}", *self.drivers]
        return f"{self._port.id} ({', '.join(facts)})"

    def _show(self, id: str) -> Body:
        return dict(self._admin.ports_client.show_port(id)["port"])

    def _trunks(self) -> list[Body]:
        found = self._admin.trunks_client.list_trunks(project_id=self._body["project_id"])
        return list(found["trunks"])

    @functools.cached_property
    def network_type(self) -> str:
        try:
            network = self._admin.networks_client.show_network(self._body["network_id"])["network"]
        except Exception:
            network = {}
        return network.get("provider:network_type") or "not shown to this account"

    def backends(
        self, declared: list[str], neutron: Neutron, extensions: Collection[str]
    ) -> set[str]:
        """Those of `defects.BACKENDS` that the port may be on.

        declared: the drivers in tempest.conf.
        neutron, extensions: as the test's own account sees them.
        """
        if drivers := self.drivers or declared:
            found = set(_BY_DRIVER.get(drivers[-1], ()))
            if (hybrid := self._details.get("ovs_hybrid_plug")) is not None:
                found -= {defects.OVS if hybrid else defects.HYBRID}
            return found
        if _OF_AGENTS & set(extensions):
            return set(defects.BACKENDS) - {defects.OVN}
        if _OF_OVN & set(extensions):
            return {defects.OVN}
        network = neutron.show("port", self._port.id)["network_id"]
        if neutron.find("port", network_id=network, device_owner="network:distributed"):
            return {defects.OVN}
        return set(defects.BACKENDS)
