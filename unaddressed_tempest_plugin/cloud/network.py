# SPDX-License-Identifier: Apache-2.0
"""A traffic network and its ports."""

import re
from collections.abc import Callable
from typing import Any

import netaddr
from tempest.lib import exceptions

from unaddressed_tempest_plugin.causes import ConfigError
from unaddressed_tempest_plugin.cloud.neutron import Body, Neutron
from unaddressed_tempest_plugin.guest.nic import Port

_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


class Network:
    """A network that the test makes, through a Cloud. It has an `id`, an `mtu` and a `cidr`.

    neutron: that Cloud's.
    name: what messages call it.
    group: gives the id of a security group that admits the prefix that it is called with.
    port_fields: what each of its ports is made with, such as binding:vnic_type.
    body: what Neutron says of it.
    """

    existing = False

    def __init__(
        self, neutron: Neutron, name: str, group: Callable[..., str], port_fields: Body, body: Body
    ) -> None:
        self.neutron, self.name, self._group, self._port_fields = neutron, name, group, port_fields
        self.cidr: netaddr.IPNetwork | None = None
        self.id, self.mtu = body["id"], body.get("mtu", 1500)
        self._port_security = body.get("port_security_enabled", True)

    def add_subnet(self, cidr: netaddr.IPNetwork, **fields: Any) -> Body:
        """Add one with no gateway and no DHCP. Its last addresses are spares, outside the pool.

        cidr: its range.
        fields: more of Neutron's request, such as gateway_ip.
        """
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

    def spare_address(self, number: int = 0) -> str:
        """An address in the subnet that nothing uses.

        number: which of the two, 0 or 1.
        """
        if not self.cidr:
            raise ValueError(f"the network {self.name} has no subnet, and so no spare address")
        return str((self.cidr[-2], self.cidr[-3])[number])

    def port(self, **fields: Any) -> Port:
        """An addressed port. Its port security is on, and its group admits this subnet.

        fields: as for `plain_port`.
        """
        if not self._port_security:  # Neutron would refuse the port's security group
            fields.setdefault("port_security_enabled", True)
        return self.plain_port(**{"security_groups": [self._group(self.cidr)], **fields})

    def unaddressed_port(self, **fields: Any) -> Port:
        """A port as an appliance needs it: no address, and port security off.

        fields: as for `plain_port`.
        """
        return self.plain_port(**{"fixed_ips": [], "port_security_enabled": False, **fields})

    def plain_port(self, **fields: Any) -> Port:
        """A port with Neutron's defaults.

        fields: more of Neutron's request, such as mac_address.
        """
        fields = {"network_id": self.id, **self._port_fields, **fields}
        return self.wrap(self.neutron.create("port", self.name, **fields))

    def bulk_port(self, **fields: Any) -> Port:
        """As `plain_port`, but through the bulk form of the request.

        fields: as there.
        """
        return self.plain_port(bulk=True, **fields)

    def wrap(self, body: Body) -> Port:
        """A Port for one that was made or changed through `neutron`.

        body: what Neutron says of that port, which is on this network.
        """
        ips = [fixed["ip_address"] for fixed in body["fixed_ips"]]
        address = f"{ips[0]}/{self.cidr.prefixlen}" if ips and self.cidr else None
        return Port(body["id"], body["mac_address"], self.name, self.mtu, address, self.existing)


class ExistingNetwork(Network):
    """One of the operator's. Ports are made on it; it is never changed or deleted.

    reference: its name or id.
    """

    existing = True

    def __init__(
        self,
        neutron: Neutron,
        name: str,
        group: Callable[..., str],
        port_fields: Body,
        reference: str,
    ) -> None:
        self.neutron, self.name, self._reference = neutron, name, reference
        self._spares: dict[int, str] = {}
        super().__init__(neutron, name, group, port_fields, self._find())
        subnet = self._subnet()
        self.cidr = netaddr.IPNetwork(subnet["cidr"])
        self._from_subnet = [{"subnet_id": subnet["id"]}]

    def add_subnet(self, cidr: netaddr.IPNetwork, **fields: Any) -> Body:
        raise self._unfit("and this test would change it", "use Cloud.own_network in the test")

    def spare_address(self, number: int = 0) -> str:
        """The address of a disabled port, so that Neutron gives it to nobody else."""
        if number not in self._spares:
            port = self.neutron.create(
                "port",
                f"{self.name}-spare",
                network_id=self.id,
                fixed_ips=self._from_subnet,
                admin_state_up=False,
                security_groups=[],
            )
            self._spares[number] = port["fixed_ips"][0]["ip_address"]
        return self._spares[number]

    def plain_port(self, **fields: Any) -> Port:
        try:
            return super().plain_port(**{"fixed_ips": self._from_subnet, **fields})
        except exceptions.Forbidden as error:
            raise self._unfit(
                f"where Neutron forbids this account such a port ({error.resp_body})",
                "use the project that owns the network, or an admin",
            ) from error

    def _find(self) -> Body:
        as_id = self._reference.lower()
        key, value = ("id", as_id) if re.fullmatch(_UUID, as_id) else ("name", self._reference)
        found = self.neutron.find("network", **{key: value})
        if len(found) != 1:
            raise self._unfit(
                f"and this account sees {len(found)} networks with that {key}",
                "give the id of one that it owns, or that is shared with it",
            )
        return found[0]

    def _subnet(self) -> Body:
        subnets = self.neutron.find("subnet", network_id=self.id)
        if any(each.get("ipv6_address_mode") in ("slaac", "dhcpv6-stateless") for each in subnets):
            raise self._unfit(
                "which gives every port an IPv6 address",
                "name a network with no SLAAC or stateless DHCPv6 subnet",
            )
        ipv4 = [each for each in subnets if each["ip_version"] == 4]
        if not ipv4:
            raise self._unfit("where this account sees no IPv4 subnet", "name one that has one")
        return min(ipv4, key=lambda each: netaddr.IPNetwork(each["cidr"]))

    def _unfit(self, problem: str, fix: str) -> Exception:
        option = f"[unaddressed] {self.name}_network is {self._reference!r}"
        return ConfigError(f"{option}, {problem}", fix)
