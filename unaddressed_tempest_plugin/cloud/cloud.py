"""One account's resources for one test, or for the tests that share them."""

import contextlib
import functools
from typing import Any

import netaddr
from tempest.lib import exceptions

from unaddressed_tempest_plugin import interrupts
from unaddressed_tempest_plugin.cloud import errors, marks
from unaddressed_tempest_plugin.cloud.boot import Boot
from unaddressed_tempest_plugin.cloud.management import Management
from unaddressed_tempest_plugin.cloud.network import ExistingNetwork, Network
from unaddressed_tempest_plugin.cloud.neutron import REQUEST_ID, Body, Neutron
from unaddressed_tempest_plugin.cloud.server import Server, microversion
from unaddressed_tempest_plugin.cloud.settings import Image, Settings
from unaddressed_tempest_plugin.cloud.vm import Vm
from unaddressed_tempest_plugin.guest.nic import Port
from unaddressed_tempest_plugin.guest.vm import Guest


class Cloud:
    """clients: Tempest's client manager for the account."""

    def __init__(self, clients: Any, settings: Settings) -> None:
        self.clients, self.settings = clients, settings
        self.stack = contextlib.ExitStack()
        self.neutron = Neutron(
            clients.networks_client, self.stack, settings.prefix, settings.build_timeout
        )
        self.servers: list[Server] = []
        self.existing: dict[str, ExistingNetwork] = {}  # the operator's networks that are in use
        self._admitted: set[netaddr.IPNetwork] = set()
        self._heartbeat = marks.Heartbeat(self._refresh_mark)
        self.stack.enter_context(self._heartbeat)

    @property
    def guests(self) -> list[Guest]:
        return [server.guest for server in self.servers if hasattr(server, "guest")]

    @interrupts.held()
    def close(self) -> None:
        """Delete everything, going on past any error. All servers start to go at once."""
        with self.stack:
            for server in self.servers:
                self.neutron.at_close(server.start_deleting)
            self.stack.callback(self.disconnect)
        self.servers = []

    def keep(self) -> None:
        """Leave everything for `unaddressed-tempest cleanup`. After this, `close` does nothing."""
        self.stack.pop_all()
        self._heartbeat.stop()
        self.disconnect()
        self.servers = []

    def disconnect(self) -> None:
        """Close the SSH connections."""
        for guest in self.guests:
            guest.shell.close()

    def network(self, name: str, subnet: str | None = None, **fields: Any) -> Network:
        """The operator's network for that name, if there is one. Otherwise as `own_network`.

        A test that asks for a certain subnet, or for fields, always gets a network of its own.
        """
        reference = self.settings.existing_networks.get(name)
        if not reference or subnet or fields:
            return self.own_network(name, subnet, **fields)
        if name not in self.existing:
            network = ExistingNetwork(
                self.neutron, name, self.admit, self.settings.port_fields, reference
            )
            if any(network.id == other.id for other in self.existing.values()):
                raise exceptions.InvalidConfiguration(
                    f"[unaddressed] net1_network and net2_network are both {network.id}: "
                    "name two different networks"
                )
            self.existing[name] = network
        return self.existing[name]

    def own_network(self, name: str, subnet: str | None = None, **fields: Any) -> Network:
        """A new network with one subnet.

        subnet: a key of Settings.ranges, by default the network's name.
        """
        network = self.bare_network(name, **fields)
        network.add_subnet(self.settings.ranges[subnet or name])
        return network

    def ipv6_network(self, mode: str) -> Network:
        """A network whose subnet gives addresses by slaac, dhcpv6-stateless or dhcpv6-stateful."""
        network, cidr = self.bare_network("net2"), self.settings.ranges["net2_v6"]
        network.add_subnet(cidr, enable_dhcp=True, ipv6_address_mode=mode)
        return network

    def bare_network(self, name: str, **fields: Any) -> Network:
        """A new network with no subnet, and Neutron's defaults for all but these fields."""
        return Network(self.neutron, name, self.admit, self.settings.port_fields, **fields)

    def wire(self, name: str, **fields: Any) -> Network:
        """A network with no subnet. Nova boots on it only if its port security is off."""
        return self.bare_network(name, port_security_enabled=False, **fields)

    def admit(self, *prefixes: netaddr.IPNetwork) -> str:
        """The id of the endpoints' security group, which now admits these prefixes too."""
        for prefix in set(prefixes) - self._admitted:
            self.allow(self._group, prefix)
            self._admitted.add(prefix)
        return self._group

    def allow(self, group: str, prefix: netaddr.IPNetwork) -> str:
        """Let a group admit all traffic from a prefix. Returns the id of the new rule."""
        rule = self.neutron.create(
            "security_group_rule",
            security_group_id=group,
            direction="ingress",
            ethertype=f"IPv{prefix.version}",
            remote_ip_prefix=str(prefix),
        )
        return str(rule["id"])

    def closed_group(self, label: str = "closed") -> str:
        """The id of a new security group that admits nothing, whatever the cloud's template says.

        It lets everything out. `allow` opens it.
        """
        return self.neutron.closed_group(label)

    @interrupts.held()
    def server(
        self, name: str, *nics: Port | dict[str, str], image: Image | None = None, **fields: Any
    ) -> Server:
        """Ask Nova for a server, and do not wait for it.

        nics: ports, or entries of Nova's `networks`. With none, it gets no network.
        fields: more of Nova's request, such as key_name.
        """
        image, servers = image or self.settings.endpoint, self.clients.servers_client
        full_name, timeout = self.neutron.name(name), self.settings.build_timeout

        def delete_if_made() -> None:
            for body in servers.list_servers(name=full_name)["servers"]:
                if body["name"] == full_name:  # Nova's filter also matches longer names
                    stray = Server(self.clients, name, body["id"], image, timeout)
                    stray.start_deleting()
                    stray.await_deletion()

        networks = [{"port": nic.id} if isinstance(nic, Port) else nic for nic in nics]
        unaddressed = any(map(self._is_unaddressed, nics))
        if self.settings.availability_zone:
            fields.setdefault("availability_zone", self.settings.availability_zone)
        fields["metadata"] = {**fields.get("metadata", {}), marks.KEY: marks.new()}
        try:
            with microversion(_version_for(networks, fields)):
                answer = servers.create_server(
                    name=full_name,
                    imageRef=image.id,
                    flavorRef=image.flavor,
                    networks=networks or "none",
                    config_drive=self.settings.config_drive,
                    **fields,
                )
        except exceptions.BadRequest as error:
            if unaddressed and errors.may_be_about_ports(str(error)):
                raise errors.refusal(error) from None
            raise
        except Exception as error:
            if not isinstance(error, exceptions.ClientRestClientException):  # not a clear refusal
                self.neutron.at_close(delete_if_made)
            raise
        server = Server(self.clients, name, answer["server"]["id"], image, timeout)
        self.servers.append(server)
        self.neutron.at_close(lambda: self._await_deletion(server))
        server.tests_booting = unaddressed
        server.request_id = getattr(answer, "response", {}).get(REQUEST_ID)
        return server

    def delete(self, *servers: Server) -> None:
        """Delete these servers now, and wait until they are gone. Their ports stay."""
        for server in servers:
            if hasattr(server, "guest"):
                server.guest.shell.close()
            server.start_deleting()
        for server in servers:
            server.await_deletion()
            self.servers.remove(server)

    def attach(self, server: Server, port: Port) -> Body:
        """Attach a port, and detach it at cleanup: a member cannot delete a port in use."""

        def release() -> None:
            if port.id in server.ports():
                server.detach(port)

        self.neutron.at_close(release)
        return server.attach(port)

    def boot(self, *vms: Vm) -> list[Server]:
        """Boot these together, each with a management port too, and log in to each."""
        return Boot(self, vms).run()

    @functools.cached_property
    def management(self) -> Management:
        return Management(self.clients, self.neutron, self.settings)

    @functools.cached_property
    def _group(self) -> str:
        return self.closed_group("traffic")

    def _await_deletion(self, server: Server) -> None:
        if self.neutron.gave_up:  # all servers began to go at once, so this one has had its time
            server.timeout = 0
        server.await_deletion()

    def _is_unaddressed(self, nic: Port | dict[str, str]) -> bool:
        if isinstance(nic, Port):
            return nic.address is None
        return any(b["id"] == nic.get("port") and not b["fixed_ips"] for _, b in self.neutron.made)

    def _refresh_mark(self, mark: str) -> None:
        """Write the mark on one resource. A security group is best: no agent reads its text."""
        # The heartbeat has its own thread, so it must not use the client that the test does.
        client = self.clients.network_extensions_client
        neutron = Neutron(client, contextlib.ExitStack(), self.settings.prefix, 0)
        for wanted in "security_group", "network", "port":
            for kind, body in list(self.neutron.made):
                if kind == wanted:
                    neutron.update(kind, body["id"], description=neutron.description(mark))
                    return


def _version_for(networks: list[dict[str, str]], fields: Body) -> str | None:
    """The microversion that this request for a server needs."""
    if "host" in fields:
        return "2.74"
    if any("tag" in nic for nic in networks):
        return "2.42"
    return None if networks else "2.37"
