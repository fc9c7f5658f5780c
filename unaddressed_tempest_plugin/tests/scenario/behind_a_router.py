# SPDX-License-Identifier: Apache-2.0
"""Three VMs, with Neutron's router between the first and the middle one."""

import functools
import unittest

from tempest.lib import exceptions

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.cloud import errors
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.cloud.router import NeutronRouter
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.trio import Trio


class BehindARouter:
    """first --net0-- router --net1, with DHCP-- middle --net2-- third

    third also has an unaddressed port on net1, as a bystander or as the middle VM's standby.
    first also has a port on the network `outside`, to play a host beyond the external gateway.
    """

    def __init__(self, cloud: Cloud) -> None:
        self.cloud, self.macs, self.gateways = cloud, {}, {}
        nets, subnets = {}, {}
        for name, which in ("net0", "routed1"), ("net1", "net1"), ("outside", "routed2"):
            # With a security group outside too, two of OVN's routers on one host would need more
            # recirculations than Open vSwitch's userspace data path allows.
            nets[name] = cloud.bare_network(name, port_security_enabled=name != "outside")
            cidr = cloud.settings.ranges[which]
            self.gateways[name] = str(cidr[1])
            subnets[name] = nets[name].add_subnet(
                cidr, enable_dhcp=name == "net1", gateway_ip=str(cidr[1])
            )
        for name in "net0", "net1":
            interface = cloud.router.plug(nets[name].id, subnets[name])
            self.macs[name] = interface["mac_address"]
        self.is_distributed = interface["device_owner"] == "network:router_interface_distributed"
        net0, net1, outside, net2 = *nets.values(), cloud.own_network("net2")
        cloud.admit(cloud.settings.ranges["net1"])
        ports = net0.port(), net1.unaddressed_port(), net2.unaddressed_port(), net2.port()
        self.bystander, self._outside = net1.unaddressed_port(), outside.plain_port()
        self._outside_subnet = subnets["outside"]
        more = {"third": [self.bystander], "first": [self._outside]}
        apart = needs.met(needs.two_hosts)
        self.trio = Trio(cloud, net1, net2, ports, capable=True, apart=apart, more=more)

    def outside(self, peer: str) -> Nic:
        """first's NIC beyond the external gateway, set up to talk to this external address."""
        nic = Nic(self.trio.first.guest, self._outside)
        nic.route(peer, via=self.gateways["outside"])
        return nic

    @functools.cached_property
    def outside_address(self) -> str:
        """That NIC's floating IP, on a router of its own."""
        return floating_ip(self.cloud, self._routed_outside_port)

    @functools.cached_property
    def _routed_outside_port(self) -> str:
        router, subnet = (
            NeutronRouter(self.cloud.neutron, self.cloud.settings),
            self._outside_subnet,
        )
        router.require_own("a second router, as the far side of the external network")
        router.join(subnet["network_id"], subnet)
        return self._outside.id


def floating_ip(cloud: Cloud, port: str) -> str:
    """One more than the tests must have, so the test skips if the project may have no more."""
    try:
        return cloud.router.floating_ip(port)
    except exceptions.RestClientException as error:
        if errors.cause_of(error) != causes.QUOTA:
            raise
        raise unittest.SkipTest("the project's quota has no further floating IP") from None
