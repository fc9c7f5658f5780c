"""Three VMs in a line: first --net1-- middle --net2-- third."""

from collections.abc import Sequence

from unaddressed_tempest_plugin.appliances.nat import Nat
from unaddressed_tempest_plugin.cloud.cloud import Cloud, Vm
from unaddressed_tempest_plugin.cloud.network import Network
from unaddressed_tempest_plugin.guest.nic import Nic, Port
from unaddressed_tempest_plugin.traffic.flow import Line


class Trio:
    """`ports` are first's, the middle VM's two, and third's. By default only the ends have IPs.

    The endpoints boot from Tempest's default image, unless they must be `capable` of more than
    CirrOS is. `apart` keeps both of them off the middle VM's host.
    """

    def __init__(
        self,
        cloud: Cloud,
        net1: Network,
        net2: Network,
        ports: Sequence[Port] = (),
        capable: bool = False,
        apart: bool = False,
    ) -> None:
        self.cloud, self.net1, self.net2 = cloud, net1, net2
        self.ports = ports or (
            net1.port(),
            net1.unaddressed_port(),
            net2.unaddressed_port(),
            net2.port(),
        )
        away = "middle" if apart else None
        self.middle, self.first, self.third = cloud.boot(
            Vm("middle", self.ports[1:3], capable=True),
            Vm("first", self.ports[:1], capable, away),
            Vm("third", self.ports[3:], capable, away),
        )

    @classmethod
    def addressed(cls, cloud: Cloud, apart: bool = False) -> "Trio":
        return cls(cloud, cloud.network("net1"), cloud.network("net2"), apart=apart)

    @classmethod
    def subnetless(cls, cloud: Cloud, apart: bool = False) -> "Trio":
        net1, net2 = cloud.wire("net1"), cloud.wire("net2")
        ports = [net.unaddressed_port() for net in (net1, net1, net2, net2)]
        return cls(cloud, net1, net2, ports, capable=True, apart=apart)

    @property
    def aliases(self) -> tuple[str, str]:
        return self.net1.spare_address(), self.net2.spare_address()

    def line(self) -> Line:
        """The four data NICs, freshly brought up."""
        ipv6 = ":" in (self.ports[0].address or "")
        servers = self.first, self.middle, self.middle, self.third
        return Line(*(Nic(s.guest, p, ipv6) for s, p in zip(servers, self.ports, strict=True)))

    def nat(self) -> Nat:
        """The middle VM as a running NAT, from whatever state the guests are in."""
        for guest in self.cloud.guests:
            guest.reset()
        nat = Nat(self.line(), *self.aliases)
        nat.pin_aliases()
        nat.start()
        return nat
