"""How the test reaches its guests: a key, and an addressed port for each."""

from typing import Any

import netaddr
from tempest.lib import exceptions

from unaddressed_tempest_plugin.cloud.neutron import Body, Neutron
from unaddressed_tempest_plugin.cloud.settings import Settings
from unaddressed_tempest_plugin.guest import ssh


class Management:
    """A network of our own, so that dynamic and pre-provisioned accounts take one path."""

    def __init__(self, clients: Any, neutron: Neutron, settings: Settings) -> None:
        self.neutron, self.settings = neutron, settings
        self._unrouted: list[str] = []
        self.network = self._fixed_network() if settings.ssh_network else self._own_network()

        self.key, self.key_name = ssh.Key(settings.key_type), neutron.name("key")
        neutron.at_close(lambda: clients.keypairs_client.delete_keypair(self.key_name))
        clients.keypairs_client.create_keypair(name=self.key_name, public_key=self.key.public)

        self.version = settings.ssh_ip_version if settings.ssh_network else 4
        self.group = neutron.create("security_group", "ssh")["id"]
        neutron.create(
            "security_group_rule",
            security_group_id=self.group,
            direction="ingress",
            ethertype=f"IPv{self.version}",
            protocol="tcp",
            port_range_min=22,
            port_range_max=22,
        )

    def port(self) -> Body:
        return self.neutron.create(
            "port", "management", network_id=self.network, security_groups=[self.group]
        )

    def address(self, port: Body) -> str:
        """Where to reach the guest that has this port."""
        if not self.settings.ssh_network:
            external = self.settings.external_network
            while self._unrouted:
                gateway = {"network_id": external}
                router = self.neutron.create("router", "management", external_gateway_info=gateway)
                self.neutron.add_router_interface(router["id"], subnet_id=self._unrouted.pop())
            made = self.neutron.create(
                "floatingip", floating_network_id=external, port_id=port["id"]
            )
            return str(made["floating_ip_address"])
        for fixed in self.neutron.show("port", port["id"])["fixed_ips"]:
            if netaddr.IPAddress(fixed["ip_address"]).version == self.version:
                return str(fixed["ip_address"])
        raise exceptions.InvalidConfiguration(
            f"[validation] network_for_ssh gave no IPv{self.version} address: "
            "check it and ip_version_for_ssh"
        )

    def _own_network(self) -> str:
        create = self.neutron.create
        network = create("network", "management")["id"]
        cidr = str(self.settings.management)
        subnet = create("subnet", "management", network_id=network, cidr=cidr, ip_version=4)
        self._unrouted.append(subnet["id"])
        return str(network)

    def _fixed_network(self) -> str:
        found = self.neutron.find("network", name=self.settings.ssh_network)
        if len(found) != 1:
            raise exceptions.InvalidConfiguration(
                f"[validation] network_for_ssh is {self.settings.ssh_network!r}, and this account "
                f"sees {len(found)} networks of that name: name one that Tempest can reach"
            )
        return str(found[0]["id"])
