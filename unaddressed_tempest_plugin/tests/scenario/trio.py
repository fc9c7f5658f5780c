# SPDX-License-Identifier: Apache-2.0
"""Three VMs in a line: first --net1-- middle --net2-- third."""

import copy
from collections.abc import Mapping, Sequence

from unaddressed_tempest_plugin.appliances.nat import Nat
from unaddressed_tempest_plugin.cloud.cloud import Cloud, Vm
from unaddressed_tempest_plugin.cloud.network import Network
from unaddressed_tempest_plugin.guest.nic import Nic, Port
from unaddressed_tempest_plugin.traffic.flow import Line


def by_vm(ports: Sequence[Port]) -> dict[str, list[Port]]:
    """A further line's four ports, as Trio's `more` takes them."""
    return {"first": [ports[0]], "middle": [*ports[1:3]], "third": [ports[3]]}


class Trio:
    """Three VMs that the cloud boots in a line: first --net1-- middle --net2-- third.

    ports: first's, the middle VM's two, and third's. By default only the ends have addresses.
    capable: boot the endpoints from the forwarder's image, and not from Tempest's default.
    apart: keep both endpoints off the middle VM's host.
    tag: make the middle VM's second port a subport of its first, with this VLAN tag.
    ends_apart: without `apart`, keep the endpoints off each other's host.
    more: further ports for a VM, by its name.
    """

    def __init__(
        self,
        cloud: Cloud,
        net1: Network,
        net2: Network,
        ports: Sequence[Port] = (),
        capable: bool = False,
        apart: bool = False,
        tag: int | None = None,
        ends_apart: bool = False,
        more: Mapping[str, Sequence[Port]] | None = None,
    ) -> None:
        self.cloud, self.net1, self.net2, self.tag = cloud, net1, net2, tag
        self.ports = ports or (
            net1.port(),
            net1.unaddressed_port(),
            net2.unaddressed_port(),
            net2.port(),
        )
        left, right = self.ports[1:3]
        if tag:
            member = {"port_id": right.id, "segmentation_type": "vlan", "segmentation_id": tag}
            cloud.neutron.create("trunk", port_id=left.id, sub_ports=[member])
        away = "middle" if apart else None
        vms = (
            Vm("middle", [left] if tag else [left, right], capable=True),
            Vm("first", self.ports[:1], capable, away),
            Vm("third", self.ports[3:], capable, away or ("first" if ends_apart else None)),
        )
        for vm in vms:
            vm.ports = [*vm.ports, *(more or {}).get(vm.name, ())]
        self.middle, self.first, self.third = cloud.boot(*vms)

    @classmethod
    def addressed(cls, cloud: Cloud, apart: bool = False) -> "Trio":
        """On the cloud's net1 and net2. apart: as above."""
        return cls(cloud, cloud.network("net1"), cloud.network("net2"), apart=apart)

    @classmethod
    def subnetless(cls, cloud: Cloud, apart: bool = False) -> "Trio":
        """On two new networks of the cloud that have no subnet. apart: as above."""
        net1, net2 = cloud.wire("net1"), cloud.wire("net2")
        ports = [net.unaddressed_port() for net in (net1, net1, net2, net2)]
        return cls(cloud, net1, net2, ports, capable=True, apart=apart)

    @classmethod
    def trunked(cls, cloud: Cloud, ends_apart: bool = False) -> "Trio":
        """On the cloud's net1 and net2, by a trunk of the middle VM. ends_apart: as above."""
        net1, net2 = cloud.network("net1"), cloud.network("net2")
        return cls(cloud, net1, net2, tag=100, ends_apart=ends_apart)

    def over(self, net1: Network, net2: Network, ports: Sequence[Port]) -> "Trio":
        """The same VMs, in a line over other ports of theirs on this net1 and net2."""
        other = copy.copy(self)
        other.net1, other.net2, other.ports = net1, net2, ports
        return other

    @property
    def aliases(self) -> tuple[str, str]:
        return self.net1.spare_address(), self.net2.spare_address()

    def line(self) -> Line:
        """The four data NICs, freshly brought up."""
        ipv6 = ":" in (self.ports[0].address or "")
        first, middle, third = (server.guest for server in (self.first, self.middle, self.third))
        left, port = Nic(middle, self.ports[1], ipv6), self.ports[2]
        if self.tag:
            middle.require("iproute2")
            vlan = f"name subport address {port.mac} type vlan id {self.tag}"
            middle.change(f"ip link add link {left.name} {vlan}", undo="ip link del subport")
        right = Nic(middle, port, ipv6)
        return Line(Nic(first, self.ports[0], ipv6), left, right, Nic(third, self.ports[3], ipv6))

    def nat(self) -> Nat:
        """The middle VM as a running NAT, from whatever state the guests are in."""
        for guest in self.cloud.guests:
            guest.reset()
        nat = Nat(self.line(), *self.aliases)
        nat.pin_aliases()
        nat.start()
        return nat
