# SPDX-License-Identifier: Apache-2.0
"""Four VMs: first --net1-- middle and standby, side by side --net2-- third."""

from unaddressed_tempest_plugin.appliances.nat import Nat
from unaddressed_tempest_plugin.cloud.cloud import Cloud, Vm
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.traffic.flow import Line


class Quartet:
    """Each endpoint has an ordinary port, and an unaddressed one beside it. A wire joins the
    two forwarders.

    On a cloud of several hosts, middle has a host to itself. The networks are always the test's
    own: a virtual MAC or a routing protocol's group could disturb an operator's.
    """

    def __init__(self, cloud: Cloud) -> None:
        net1, net2 = self.networks = cloud.own_network("net1"), cloud.own_network("net2")
        self.aliases = net1.spare_address(), net2.spare_address()
        wire = cloud.wire("wire")
        self.ports = {
            "middle": tuple(net.unaddressed_port() for net in (net1, net2, wire)),
            "standby": tuple(net.unaddressed_port() for net in (net1, net2, wire)),
            "first": (net1.port(), net1.unaddressed_port()),
            "third": (net2.port(), net2.unaddressed_port()),
        }
        apart = "middle" if needs.met(needs.two_hosts) else None
        vms = [
            Vm(name, ports, capable=True, apart_from=None if name == "middle" else apart)
            for name, ports in self.ports.items()
        ]
        self.servers = {server.name: server for server in cloud.boot(*vms)}
        self.guests = {name: server.guest for name, server in self.servers.items()}

    def nics(self, forwarder: str) -> tuple[Nic, Nic]:
        """The NICs on net1 and net2 of the forwarder "middle" or "standby", freshly brought up."""
        return self._nic(forwarder, 0), self._nic(forwarder, 1)

    def bare_ends(self) -> tuple[Nic, Nic]:
        """The endpoints' unaddressed NICs, freshly brought up."""
        return self._nic("first", 1), self._nic("third", 1)

    def wire(self) -> tuple[Nic, Nic]:
        """Its end in middle and its end in standby, freshly brought up."""
        return self._nic("middle", 2), self._nic("standby", 2)

    def line(self) -> Line:
        """From first through middle to third, freshly brought up."""
        return Line(self._nic("first", 0), *self.nics("middle"), self._nic("third", 0))

    def nat(self) -> Nat:
        """middle as a running NAT."""
        nat = Nat(self.line(), *self.aliases)
        nat.pin_aliases()
        nat.start()
        return nat

    def _nic(self, name: str, number: int) -> Nic:
        return Nic(self.guests[name], self.ports[name][number])
