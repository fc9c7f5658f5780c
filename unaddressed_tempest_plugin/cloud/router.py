# SPDX-License-Identifier: Apache-2.0
"""The one router of a Cloud: a new one, or else the project's own, which is left as it was."""

import functools
import logging
import unittest
from collections.abc import Iterator

import netaddr
from tempest.lib import exceptions

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.cloud import errors, marks
from unaddressed_tempest_plugin.cloud.neutron import Body, Neutron
from unaddressed_tempest_plugin.cloud.settings import Settings

LOG = logging.getLogger(__name__)


class NeutronRouter:
    """It is made at its first use. It has a gateway only where floating IPs are used."""

    def __init__(self, neutron: Neutron, settings: Settings) -> None:
        self._neutron, self._settings = neutron, settings
        self._external = None if settings.ssh_network else settings.external_network
        self.borrowed: Body | None = None

    @functools.cached_property
    def id(self) -> str:
        gateway = {"external_gateway_info": {"network_id": self._external}}
        try:
            return str(self._neutron.create("router", **(gateway if self._external else {}))["id"])
        except exceptions.RestClientException as error:
            if errors.cause_of(error) in (causes.QUOTA, causes.POLICY, causes.CAPACITY):
                self.borrowed = self._one_to_borrow()
            if not self.borrowed:
                raise
            LOG.warning("Borrowing router %s, as none may be made: %s", self.borrowed["id"], error)
            return str(self.borrowed["id"])

    def require_own(self, what: str) -> None:
        """Skip the test if the project may have no such router. what: ends the words "it needs"."""
        try:
            is_own = self.id and not self.borrowed
        except exceptions.RestClientException as error:
            if errors.cause_of(error) != causes.QUOTA:
                raise
            is_own = False
        if not is_own:
            raise unittest.SkipTest(
                f"the project may make no further router, and this needs {what}"
            )

    def snat_address(self) -> str:
        """Its IPv4 address on the external network. If it does no SNAT, the test skips."""
        gateway = self._neutron.show("router", self.id)["external_gateway_info"]
        if not gateway.get("enable_snat", True):
            raise unittest.SkipTest("this cloud's routers do no SNAT by default")
        addresses = (each["ip_address"] for each in gateway["external_fixed_ips"])
        return str(next(each for each in addresses if ":" not in each))

    def floating_ip(self, port: str) -> str:
        """A new one, for the port with this id."""
        source = {"floating_network_id": self._settings.external_network}
        if self._settings.external_subnet:
            source["subnet_id"] = self._settings.external_subnet
        return str(
            self._neutron.create("floatingip", port_id=port, **source)["floating_ip_address"]
        )

    def plug(self, network_id: str, subnet: Body) -> Body:
        """Make it the gateway of a subnet that has a gateway_ip. Returns its port there."""
        self.join(network_id, subnet)
        # A distributed router has a second port there, for SNAT.
        return next(
            port
            for port in self._neutron.find("port", network_id=network_id, device_id=self.id)
            if any(fixed["ip_address"] == subnet["gateway_ip"] for fixed in port["fixed_ips"])
        )

    def join(self, network_id: str, subnet: Body) -> None:
        """As `plug`, for a caller with no use for the port."""
        router = self.id
        if not self.borrowed:
            self._neutron.add_router_interface(router, subnet_id=subnet["id"])
            return
        self._refuse_overlap(self.borrowed, netaddr.IPNetwork(subnet["cidr"]))
        # A port that we make has our mark, so `cleanup` can take it off a router that has none.
        port = self._neutron.create(
            "port",
            "router",
            network_id=network_id,
            fixed_ips=[{"subnet_id": subnet["id"], "ip_address": subnet["gateway_ip"]}],
            security_groups=[],
        )
        self._neutron.add_router_interface(router, port_id=port["id"])

    def _one_to_borrow(self) -> Body | None:
        """Not one of another test or run, which would delete it under us."""
        project = self._neutron.client.tenant_id
        try:
            routers = self._neutron.find("router", project_id=project)
        except exceptions.RestClientException as error:
            LOG.warning("Could not look for a router to borrow: %s", error)
            return None
        for router in sorted(routers, key=lambda each: each["id"]):
            outside = (router.get("external_gateway_info") or {}).get("network_id")
            if (
                router["project_id"] == project
                and router["admin_state_up"]
                and not marks.read(router.get("description"))
                and self._external in (None, outside)
            ):
                return router
        return None

    def _refuse_overlap(self, router: Body, ours: netaddr.IPNetwork) -> None:
        for cidr, what in self._reached_by(router):
            if ours in cidr or cidr in ours:
                raise causes.ConfigError(
                    f"{self._option(ours)} gives {ours}, which overlaps {cidr}, {what} of the "
                    f"project's router {router['id']}. No other router may be made",
                    "choose a range that this router does not use",
                )

    def _reached_by(self, router: Body) -> Iterator[tuple[netaddr.IPNetwork, str]]:
        ports = self._neutron.find("port", device_id=router["id"])
        outside = (router.get("external_gateway_info") or {}).get("external_fixed_ips") or []
        fixed_ips = [*outside, *(fixed for port in ports for fixed in port["fixed_ips"])]
        ids = {fixed["subnet_id"] for fixed in fixed_ips}
        for subnet in self._neutron.find("subnet", id=sorted(ids)) if ids else ():
            ours = marks.read(subnet.get("description"))
            what = f"a subnet that run {ours.run} has on an interface" if ours else "a subnet"
            yield netaddr.IPNetwork(subnet["cidr"]), what
        for route in router.get("routes") or ():
            if (cidr := netaddr.IPNetwork(route["destination"])).prefixlen:
                yield cidr, "a static route"

    def _option(self, cidr: netaddr.IPNetwork) -> str:
        if cidr == self._settings.management:
            return "[network] project_network_cidr"
        for name, whole in self._settings.ranges.items():
            if cidr in whole:
                network, *version = name.split("_")
                return f"[unaddressed] {'_'.join([network, 'cidr', *version])}"
        return "the test"
