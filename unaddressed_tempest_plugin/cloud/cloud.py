# SPDX-License-Identifier: Apache-2.0
"""One account's resources for one test, or for the tests that share them."""

import functools
from typing import Any

import netaddr

from unaddressed_tempest_plugin import interrupts, phases
from unaddressed_tempest_plugin.causes import ConfigError
from unaddressed_tempest_plugin.cloud import marks
from unaddressed_tempest_plugin.cloud.backend import Binding
from unaddressed_tempest_plugin.cloud.boot import Boot
from unaddressed_tempest_plugin.cloud.control import Control
from unaddressed_tempest_plugin.cloud.deletion import Deletions
from unaddressed_tempest_plugin.cloud.management import Management
from unaddressed_tempest_plugin.cloud.network import ExistingNetwork, Network
from unaddressed_tempest_plugin.cloud.neutron import Body, Neutron
from unaddressed_tempest_plugin.cloud.nova import Nova
from unaddressed_tempest_plugin.cloud.router import NeutronRouter
from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.cloud.settings import Image, Settings
from unaddressed_tempest_plugin.cloud.vm import Vm
from unaddressed_tempest_plugin.guest.nic import Port
from unaddressed_tempest_plugin.guest.vm import Guest

__all__ = ["Cloud", "Image", "Vm"]


class Cloud:
    """Makes networks, ports and servers for one account, and deletes them all at `close`.

    clients: Tempest's client manager for the account.
    settings: what tempest.conf says, as a test has it in `self.settings`.
    """

    def __init__(self, clients: Any, settings: Settings) -> None:
        self.clients, self.settings = clients, settings
        self._deletions = Deletions(settings.build_timeout)
        self.neutron = Neutron(clients, self._deletions, settings.prefix)
        self.nova = Nova(clients, self.neutron, settings)
        self.router = NeutronRouter(self.neutron, settings)  # it is made at its first use
        self.control = Control(self.neutron, settings.ranges["net1"])
        self.existing: dict[str, ExistingNetwork] = {}  # the operator's networks that are in use
        self.bindings: dict[str, Binding] = {}  # of one port on each network, by its name
        self._admitted: set[netaddr.IPNetwork] = set()
        self._stop_heartbeat = marks.start_heartbeat(self.neutron.renew_mark)

    @property
    def servers(self) -> list[Server]:
        return self.nova.servers

    @property
    def guests(self) -> list[Guest]:
        return [server.guest for server in self.servers if server.logged_in]

    @interrupts.held()
    def close(self) -> None:
        """Delete everything, going on past any error. All servers start to go at once."""
        if self.servers:
            phases.enter("deleting")
        self.disconnect()
        self.servers.clear()
        try:
            self._deletions.run()
        finally:
            self._stop_heartbeat()

    def keep(self) -> None:
        """Stop using it. All stays, until `close` or `unaddressed-tempest cleanup`."""
        self._stop_heartbeat()
        self.disconnect()

    def disconnect(self) -> None:
        """Close the SSH connections."""
        for server in self.servers:
            server.disconnect()

    def network(self, name: str, subnet: str | None = None, **fields: Any) -> Network:
        """The operator's network for that name, if there is one. Otherwise as `own_network`.

        name, subnet, fields: as for `own_network`. With a subnet or fields, it is always a new one.
        """
        reference = self.settings.existing_networks.get(name)
        if not reference or subnet or fields:
            return self.own_network(name, subnet, **fields)
        if name not in self.existing:
            network = ExistingNetwork(
                self.neutron, name, self.admit, self.settings.port_fields, reference
            )
            if any(network.id == other.id for other in self.existing.values()):
                raise ConfigError(
                    f"[unaddressed] net1_network and net2_network are both {network.id}",
                    "name two different networks",
                )
            self.existing[name] = network
        return self.existing[name]

    def own_network(self, name: str, subnet: str | None = None, **fields: Any) -> Network:
        """A new network with one subnet.

        name, fields: as for `bare_network`.
        subnet: its range: net1, net2, net1_v6, net2_v6, routed1 or routed2. By default, its name.
        """
        network = self.bare_network(name, **fields)
        network.add_subnet(self.settings.ranges[subnet or name])
        return network

    def ipv6_network(self, mode: str) -> Network:
        """A new network with one IPv6 subnet.

        mode: how that gives addresses: slaac, dhcpv6-stateless or dhcpv6-stateful.
        """
        network, cidr = self.bare_network("net2"), self.settings.ranges["net2_v6"]
        network.add_subnet(cidr, enable_dhcp=True, ipv6_address_mode=mode)
        return network

    def bare_network(self, name: str, **fields: Any) -> Network:
        """A new network with no subnet. Its port security is on, unless a field turns it off.

        name: what messages call it, such as net1.
        fields: more of Neutron's request, such as mtu.
        """
        secured = self.neutron.if_offered(port_security_enabled=True)
        body = self.neutron.create("network", name, **secured | fields)
        return Network(self.neutron, name, self.admit, self.settings.port_fields, body)

    def wire(self, name: str, **fields: Any) -> Network:
        """A new network with no subnet, and port security off, without which Nova refuses it.

        name, fields: as for `bare_network`.
        """
        return self.bare_network(name, port_security_enabled=False, **fields)

    def admit(self, *prefixes: netaddr.IPNetwork) -> str:
        """The id of the endpoints' security group.

        prefixes: ranges from which it now admits all traffic too.
        """
        for prefix in set(prefixes) - self._admitted:
            self.allow(self._group, prefix)
            self._admitted.add(prefix)
        return self._group

    def allow(self, group: str, prefix: netaddr.IPNetwork) -> str:
        """Add a rule to a security group, and return the rule's id.

        group: the group's id.
        prefix: the range from which it admits all traffic.
        """
        ethertype = f"IPv{prefix.version}"
        return self.neutron.add_rule(group, "ingress", ethertype, remote_ip_prefix=str(prefix))

    def closed_group(self, label: str = "closed") -> str:
        """The id of a new security group that admits nothing, whatever the cloud's template says.

        It is stateful, and lets everything out. `allow` opens it.

        label: a word for its name.
        """
        return self.neutron.closed_group(label)

    def set_routes(self, router: str, next_hops: dict[str, str]) -> None:
        """Give a router extra routes, until this Cloud is closed.

        router: its id.
        next_hops: by each route's destination. Only for `spare_address()` does `cleanup` undo one.
        """
        routes = [{"destination": cidr, "nexthop": hop} for cidr, hop in next_hops.items()]
        self._deletions.add("interface", lambda: self.neutron.update("router", router, routes=[]))
        self.neutron.update("router", router, routes=routes)

    def server(
        self, name: str, *nics: Port | dict[str, str], image: Image | None = None, **fields: Any
    ) -> Server:
        """Ask Nova for a server, and do not wait for it.

        name: what messages call it.
        nics: ports, or entries of Nova's `networks`. With none, it gets no network.
        image: what it boots from. By default, Tempest's image and flavor.
        fields: more of Nova's request, such as key_name.
        """
        phases.enter("booting")
        return self.nova.create(name, nics, image or self.settings.endpoint, **fields)

    def delete(self, *servers: Server) -> None:
        """Delete servers now, with their management ports and floating IPs. Other ports stay.

        servers: those to delete.
        """
        if servers:
            phases.enter("deleting")
        self.nova.delete(*servers)
        if "management" in vars(self):
            self.management.release_unused()

    def attach(self, server: Server, port: Port) -> Body:
        """Attach a port, and detach it at cleanup: a member cannot delete a port in use.

        server: this Cloud's, or a shared one.
        port: one that no server has.
        """

        def detach() -> None:
            if port.id in server.ports():
                server.detach(port)

        if server not in self.servers:  # or else it is deleted first
            self._deletions.add("interface", detach)
        return server.attach(port)

    def boot(self, *vms: Vm) -> list[Server]:
        """Boot guests together, each with a management port too, and log in to each.

        vms: what to boot. A private Vm is only waited for, until it is ACTIVE.
        """
        return Boot(self.nova, lambda: self.management, vms).run()

    @functools.cached_property
    def management(self) -> Management:
        return Management(self.nova, self.router)

    @functools.cached_property
    def _group(self) -> str:
        return self.closed_group("traffic")
