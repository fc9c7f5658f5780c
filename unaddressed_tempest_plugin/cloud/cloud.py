"""One account's resources for one test, or for the tests that share them."""

import contextlib
import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import netaddr

from unaddressed_tempest_plugin.cloud.management import Management
from unaddressed_tempest_plugin.cloud.network import Network
from unaddressed_tempest_plugin.cloud.neutron import UNSURE, Body, Neutron
from unaddressed_tempest_plugin.cloud.server import Server, as_built, microversion
from unaddressed_tempest_plugin.cloud.settings import Image, Settings
from unaddressed_tempest_plugin.guest import ssh
from unaddressed_tempest_plugin.guest.nic import Port
from unaddressed_tempest_plugin.guest.vm import CHANGE_THE_DEFAULT, GET_AN_IMAGE, Guest


@dataclass
class Vm:
    """A guest to boot.

    ports: its data ports, or entries of Nova's `networks`. It also gets a management port.
    capable: boot it from the forwarder's image, which has more tools than Tempest's default.
    apart_from: the name of an earlier Vm, whose compute host this one must not share.
    host: the compute host to boot it on. The Cloud's account must be an admin.
    management_first: whether the management port is its first NIC, or its last.
    """

    name: str
    ports: Sequence[Port | dict[str, str]]
    capable: bool = False
    apart_from: str | None = None
    host: str | None = None
    management_first: bool = True


class Cloud:
    def __init__(self, clients: Any, settings: Settings) -> None:
        self.clients, self.settings = clients, settings
        self.stack = contextlib.ExitStack()
        self.neutron = Neutron(
            clients.networks_client, self.stack, settings.prefix, settings.build_timeout
        )
        self.servers: list[Server] = []
        self._admitted: set[netaddr.IPNetwork] = set()

    @property
    def guests(self) -> list[Guest]:
        return [server.guest for server in self.servers if hasattr(server, "guest")]

    def close(self) -> None:
        """Delete everything, going on past any error. All servers start to go at once."""
        with self.stack:
            for server in self.servers:
                self.neutron.at_close(server.start_deleting)
            for guest in self.guests:
                self.stack.callback(guest.shell.close)
            self.servers = []

    def network(self, name: str, subnet: str | None = None, **fields: Any) -> Network:
        """A network with one subnet: the range of that name, by default the network's own."""
        network = self.bare_network(name, **fields)
        network.add_subnet(self.settings.ranges[subnet or name])
        return network

    def ipv6_network(self, mode: str) -> Network:
        """One whose subnet hands out addresses by slaac, dhcpv6-stateless or dhcpv6-stateful."""
        network, cidr = self.bare_network("net2"), self.settings.ranges["net2_v6"]
        network.add_subnet(cidr, enable_dhcp=True, ipv6_address_mode=mode)
        return network

    def bare_network(self, name: str, **fields: Any) -> Network:
        return Network(self.neutron, name, self.admit, **fields)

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

    def server(
        self, name: str, *nics: Port | dict[str, str], image: Image | None = None, **fields: Any
    ) -> Server:
        """Ask Nova for a server, and do not wait for it."""
        image, servers = image or self.settings.endpoint, self.clients.servers_client
        full_name, timeout = self.neutron.name(name), self.settings.build_timeout

        def delete_if_made() -> None:
            for body in servers.list_servers(name=full_name)["servers"]:
                stray = Server(self.clients, name, body["id"], image, timeout)
                stray.start_deleting()
                stray.await_deletion()

        networks = [{"port": nic.id} if isinstance(nic, Port) else nic for nic in nics]
        tagged = any("tag" in nic for nic in networks)
        try:
            with microversion("2.74" if "host" in fields else "2.42" if tagged else None):
                answer = servers.create_server(
                    name=full_name,
                    imageRef=image.id,
                    flavorRef=image.flavor,
                    networks=networks,
                    config_drive=self.settings.config_drive,
                    **fields,
                )
        except UNSURE:
            self.neutron.at_close(delete_if_made)
            raise
        server = Server(self.clients, name, answer["server"]["id"], image, timeout)
        self.servers.append(server)
        self.neutron.at_close(server.await_deletion)
        return server

    def attach(self, server: Server, port: Port) -> Body:
        """To a server that may outlive the port. A member cannot delete a port that is in use."""

        def release() -> None:
            if port.id in server.ports():
                server.detach(port)

        self.neutron.at_close(release)
        return server.attach(port)

    def boot(self, *vms: Vm) -> list[Server]:
        """Boot these together, each with a management port first, and log in to each."""
        management = self.management
        servers: dict[str, Server] = {}
        ports = {}
        for vm in vms:
            ports[vm.name] = management.port()
            hints = self._apart_from(servers[vm.apart_from]) if vm.apart_from else {}
            if vm.host:
                hints["host"] = vm.host
            nics = list(vm.ports)
            nics.insert(0 if vm.management_first else len(nics), {"port": ports[vm.name]["id"]})
            servers[vm.name] = self.server(
                vm.name,
                *nics,
                image=self.settings.forwarder if vm.capable else self.settings.endpoint,
                key_name=management.key_name,
                **hints,
            )
        hosts = {each: each.settle("ACTIVE")["hostId"] for each in as_built(*servers.values())}
        # Only now, while the guests boot: until they were ACTIVE, Neutron was what held them up.
        with ThreadPoolExecutor() as pool:
            logins = [
                pool.submit(self._log_in, server, management.address(ports[name]), hosts[server])
                for name, server in servers.items()
            ]
        for login in logins:
            login.result()
        return list(servers.values())

    @functools.cached_property
    def management(self) -> Management:
        return Management(self.clients, self.neutron, self.settings)

    @functools.cached_property
    def _group(self) -> str:
        return str(self.neutron.create("security_group", "traffic")["id"])

    def _apart_from(self, other: Server) -> dict[str, Any]:
        other.wait("ACTIVE")  # having a host is not enough: the scheduler hears of it only now
        return {"scheduler_hints": {"different_host": [other.id]}}

    def _log_in(self, server: Server, address: str, host: str) -> None:
        key, timeout = self.management.key, self.settings.ssh_timeout
        connect = functools.partial(
            ssh.connect, server.name, address, server.image.user, key, timeout
        )
        cure = GET_AN_IMAGE if server.image is self.settings.forwarder else CHANGE_THE_DEFAULT
        server.guest = Guest(server.name, connect, server.image.named, cure)
        server.guest.host = host
