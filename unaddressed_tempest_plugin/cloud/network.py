"""A traffic network and its ports."""

from collections.abc import Callable
from typing import Any

import netaddr

from unaddressed_tempest_plugin.cloud.neutron import Body, Neutron
from unaddressed_tempest_plugin.guest.nic import Port


class Network:
    def __init__(
        self, neutron: Neutron, name: str, group: Callable[..., str], **fields: Any
    ) -> None:
        self.neutron, self.name, self._group = neutron, name, group
        body = neutron.create("network", name, **fields)
        self.id, self.mtu = body["id"], body.get("mtu", 1500)
        self.cidr: netaddr.IPNetwork | None = None

    def add_subnet(self, cidr: netaddr.IPNetwork, **fields: Any) -> Body:
        """With no gateway and no DHCP. Its last addresses stay out of the pool, as spares."""
        self.cidr = cidr
        plain = {
            "gateway_ip": None,
            "enable_dhcp": False,
            "allocation_pools": [{"start": str(cidr[2]), "end": str(cidr[-4])}],
        }
        return self.neutron.create(
            "subnet",
            self.name,
            network_id=self.id,
            cidr=str(cidr),
            ip_version=cidr.version,
            **{**plain, **fields},
        )

    def spare_address(self) -> str:
        """An address in the subnet that no port has."""
        assert self.cidr
        return str(self.cidr[-2])

    def port(self, **fields: Any) -> Port:
        """An addressed port. Its port security is on, and its group admits this subnet."""
        return self.plain_port(**{"security_groups": [self._group(self.cidr)], **fields})

    def unaddressed_port(self, **fields: Any) -> Port:
        """A port as an appliance needs it: no address, and port security off."""
        return self.plain_port(**{"fixed_ips": [], "port_security_enabled": False, **fields})

    def plain_port(self, **fields: Any) -> Port:
        """A port with Neutron's defaults for all but these fields."""
        return self.wrap(self.neutron.create("port", self.name, network_id=self.id, **fields))

    def wrap(self, body: Body) -> Port:
        ips = [fixed["ip_address"] for fixed in body["fixed_ips"]]
        address = f"{ips[0]}/{self.cidr.prefixlen}" if ips and self.cidr else None
        return Port(body["id"], body["mac_address"], self.name, self.mtu, address)
