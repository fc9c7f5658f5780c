# SPDX-License-Identifier: Apache-2.0
"""How the test reaches its guests: a key, and an addressed port for each."""

import logging

import netaddr
from tempest.lib import exceptions

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.causes import ConfigError
from unaddressed_tempest_plugin.cloud import errors
from unaddressed_tempest_plugin.cloud.neutron import Body
from unaddressed_tempest_plugin.cloud.nova import Nova
from unaddressed_tempest_plugin.cloud.router import NeutronRouter
from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.guest import ssh

LOG = logging.getLogger(__name__)


class Management:
    """A network of our own, so that dynamic and pre-provisioned accounts take one path."""

    def __init__(self, nova: Nova, router: NeutronRouter) -> None:
        self.neutron, self._nova, self._router = nova.neutron, nova, router
        self.settings = settings = nova.settings
        self._made: set[str] = set()  # the ids of our ports: the network may have data ports too
        self._unrouted: list[Body] = []  # our subnet, until it is on the router
        self._ports: dict[Server, Body] = {}  # in the order in which they were given an address
        self._addresses: dict[str, str] = {}  # by port id: those that are reached directly
        self._refused = False  # whether Neutron has no further floating IP for us
        network = self._fixed_network() if settings.ssh_network else self._own_network()
        self.network: str = network["id"]

        self.key = ssh.Key(settings.key_type)
        self.key_name = nova.new_key_pair(self.key.public)

        self.version = settings.ssh_ip_version if settings.ssh_network else 4
        # With port security off, nothing blocks SSH, and Neutron would refuse a group.
        needs_group = settings.ssh_security_group and network.get("port_security_enabled", True)
        self.group = self._ssh_group() if needs_group else None

    def port(self) -> Body:
        groups = {"security_groups": [self.group]} if self.group else {}
        port = self.neutron.create("port", "management", network_id=self.network, **groups)
        self._made.add(port["id"])
        return port

    def add_router(self) -> None:
        """Join our own network to the external one, unless that is done."""
        while self._unrouted:
            self._router.join(self.network, self._unrouted[-1])
            self._unrouted.pop()

    def give_address(self, server: Server, port: Body) -> None:
        """Its own, or with no floating IP left, its fixed one behind the first guest with one."""
        self._ports[server] = port
        direct = (s for s, p in self._ports.items() if p["id"] in self._addresses)
        gateway = next((each for each in direct if each in self._nova.servers), None)
        if port["id"] not in self._addresses and not (gateway and self._refused):
            try:
                self._addresses[port["id"]] = self.address(port)
            except exceptions.RestClientException as error:
                if not (gateway and errors.cause_of(error) in (causes.QUOTA, causes.CAPACITY)):
                    raise
                LOG.warning("Further guests are reached through %s: %s", gateway.name, error)
                self._refused = True
        if port["id"] in self._addresses:
            server.address, server.gateway = self._addresses[port["id"]], None
        else:
            server.address, server.gateway = self._fixed_address(port), gateway

    def address(self, port: Body) -> str:
        """Where to reach the guest that has this port."""
        if not self.settings.ssh_network:
            self.add_router()
            return self._router.floating_ip(port["id"])
        return self._fixed_address(port)

    def release_unused(self) -> None:
        """Delete each of our ports that no server has, and its floating IP.

        A guest whose gateway is gone gets another way in, and a new connection.
        """
        live, ours = self._nova.servers, self._made | {port["id"] for port in self._ports.values()}
        free = ours - {id for server in live for id in server.retry().held}
        for kind, body in reversed(self.neutron.made):
            if body.get("port_id" if kind == "floatingip" else "id") in free:
                self.neutron.delete(kind, body)
        for id in free & self._addresses.keys():
            del self._addresses[id]
            self._refused = False
        for server, port in list(self._ports.items()):
            if server in live and server.gateway and server.gateway not in live:
                self.give_address(server, port)
                if server.logged_in:
                    server.guest.reconnect()

    def _fixed_address(self, port: Body) -> str:
        """On a routed network, a port has none until it is bound."""
        for fixed in port["fixed_ips"] or self.neutron.show("port", port["id"])["fixed_ips"]:
            if netaddr.IPAddress(fixed["ip_address"]).version == self.version:
                return str(fixed["ip_address"])
        raise ConfigError(
            f"[validation] network_for_ssh gave no IPv{self.version} address",
            "check it and ip_version_for_ssh",
        )

    def _ssh_group(self) -> str:
        group = self.neutron.closed_group("ssh")  # so that no rule of a template collides with ours
        to_ssh = {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}
        self.neutron.add_rule(group, "ingress", f"IPv{self.version}", **to_ssh)
        return group

    def _own_network(self) -> Body:
        create, cidr = self.neutron.create, self.settings.management
        secured = self.neutron.if_offered(port_security_enabled=True)
        fields = secured if self.settings.ssh_security_group else {}
        network = create("network", "management", **fields)
        subnet = {"ip_version": 4, "gateway_ip": str(cidr[1]), "enable_dhcp": True}
        self._unrouted.append(
            create("subnet", "management", network_id=network["id"], cidr=str(cidr), **subnet)
        )
        return network

    def _fixed_network(self) -> Body:
        found = self.neutron.find("network", name=self.settings.ssh_network)
        if len(found) != 1:
            raise ConfigError(
                f"[validation] network_for_ssh is {self.settings.ssh_network!r}, and this account "
                f"sees {len(found)} networks of that name",
                "name one that Tempest can reach",
            )
        return found[0]
