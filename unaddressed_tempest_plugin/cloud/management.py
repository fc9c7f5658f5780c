"""How the test reaches its guests: a key, and an addressed port for each."""

from collections.abc import Collection

import netaddr

from unaddressed_tempest_plugin.causes import ConfigError
from unaddressed_tempest_plugin.cloud.neutron import Body, Neutron
from unaddressed_tempest_plugin.cloud.nova import Nova
from unaddressed_tempest_plugin.cloud.settings import Settings
from unaddressed_tempest_plugin.guest import ssh


class Management:
    """A network of our own, so that dynamic and pre-provisioned accounts take one path."""

    def __init__(self, nova: Nova, neutron: Neutron, settings: Settings) -> None:
        self.neutron, self.settings = neutron, settings
        self._released: set[str] = set()
        self._unrouted: list[str] = []
        self.network = self._fixed_network() if settings.ssh_network else self._own_network()

        self.key = ssh.Key(settings.key_type)
        self.key_name = nova.new_key_pair(self.key.public)

        self.version = settings.ssh_ip_version if settings.ssh_network else 4
        self.group = self._ssh_group() if settings.ssh_security_group else None

    def port(self) -> Body:
        groups = {"security_groups": [self.group]} if self.group else {}
        return self.neutron.create("port", "management", network_id=self.network, **groups)

    def add_router(self) -> None:
        """Join our own network to the external one, unless that is done."""
        while self._unrouted:
            gateway = {"network_id": self.settings.external_network}
            router = self.neutron.create("router", "management", external_gateway_info=gateway)
            self.neutron.add_router_interface(router["id"], subnet_id=self._unrouted.pop())

    def address(self, port: Body) -> str:
        """Where to reach the guest that has this port."""
        if not self.settings.ssh_network:
            self.add_router()
            source = {"floating_network_id": self.settings.external_network}
            if self.settings.external_subnet:
                source["subnet_id"] = self.settings.external_subnet
            made = self.neutron.create("floatingip", port_id=port["id"], **source)
            return str(made["floating_ip_address"])
        for fixed in self.neutron.show("port", port["id"])["fixed_ips"]:
            if netaddr.IPAddress(fixed["ip_address"]).version == self.version:
                return str(fixed["ip_address"])
        raise ConfigError(
            f"[validation] network_for_ssh gave no IPv{self.version} address",
            "check it and ip_version_for_ssh",
        )

    def release(self, held: Collection[str]) -> None:
        """Give back each port but these, and its floating IP."""
        ours = [b for k, b in self.neutron.made if k == "port" and b["network_id"] == self.network]
        free = {port["id"] for port in ours} - {*held} - self._released
        self._released |= free
        for kind, body in reversed(self.neutron.made):
            if body.get("port_id" if kind == "floatingip" else "id") in free:
                self.neutron.delete(kind, body)

    def _ssh_group(self) -> str:
        group = self.neutron.closed_group("ssh")  # so that no rule of a template collides with ours
        self.neutron.create(
            "security_group_rule",
            security_group_id=group,
            direction="ingress",
            ethertype=f"IPv{self.version}",
            protocol="tcp",
            port_range_min=22,
            port_range_max=22,
        )
        return group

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
            raise ConfigError(
                f"[validation] network_for_ssh is {self.settings.ssh_network!r}, and this account "
                f"sees {len(found)} networks of that name",
                "name one that Tempest can reach",
            )
        return str(found[0]["id"])
