# SPDX-License-Identifier: Apache-2.0
"""Unaddressed ports beside Neutron's own DHCP and routers."""

import dataclasses

from tempest.lib import decorators

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.appliances.nat import Nat
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.tests.scenario.trio import Trio
from unaddressed_tempest_plugin.traffic import frames, protocols
from unaddressed_tempest_plugin.traffic.capture import capturing
from unaddressed_tempest_plugin.traffic.flow import Flow


class BehindARouter:
    """first --net0-- router --net1, with DHCP-- middle --net2-- third

    third also has an unaddressed port on net1, as a bystander.
    """

    def __init__(self, cloud: Cloud) -> None:
        self.macs, nets = {}, {}
        for name, subnet, dhcp in ("net0", "routed1", False), ("net1", "net1", True):
            net, cidr = cloud.bare_network(name), cloud.settings.ranges[subnet]
            made = net.add_subnet(cidr, enable_dhcp=dhcp, gateway_ip=str(cidr[1]))
            self.macs[name], nets[name] = cloud.router.plug(net.id, made)["mac_address"], net
        self.gateways = {name: str(net.cidr[1]) for name, net in nets.items() if net.cidr}
        net0, net1, net2 = *nets.values(), cloud.own_network("net2")
        cloud.admit(cloud.settings.ranges["net1"])
        ports = net0.port(), net1.unaddressed_port(), net2.unaddressed_port(), net2.port()
        self.bystander = net1.unaddressed_port()
        self.trio = Trio(cloud, net1, net2, ports, more={"third": [self.bystander]})


@needs.needs(needs.extension("router"))
@needs.Size(seconds=90, endpoints=2, forwarders=1, networks=3, subnets=3, ports=7)
class ServicesTest(ScenarioTest):
    @checks("A6")
    @decorators.idempotent_id("d37608cd-9320-4cd0-a849-23833a98c577")
    def test_traffic_comes_by_way_of_a_router(self) -> None:
        vms = self.shared(BehindARouter)
        nat = Nat(line := vms.trio.line(), *vms.trio.aliases)
        nat.flows = [dataclasses.replace(flow, routers=2) for flow in nat.flows]
        line.first.route(nat.third_alias, via=vms.gateways["net0"])
        line.left.pin(line.first.ip, vms.macs["net1"])
        line.third.pin(nat.first_alias, line.right.mac)
        nat.answer_arp(line.left, nat.third_alias)  # nobody can give the router a static entry
        nat.start()

        self.assertCarries("NAT, behind a router", nat)
        self.assertOnlyPath(nat)

    @checks(touches=["A4"])
    @decorators.idempotent_id("6a5f7ec2-ee6d-4a8e-906e-0052876ce203")
    def test_a_bystander_hears_no_unicast_arp_for_the_router(self) -> None:
        vms = self.shared(BehindARouter)
        sender = Nic(vms.trio.middle.guest, vms.trio.ports[1])
        flow = Flow((sender, Nic(vms.trio.third.guest, vms.bystander)))
        self.assertNoAddress(*flow.nics)
        arp = protocols.ArpTo(vms.macs["net1"], vms.gateways["net1"], vms.trio.aliases[0])

        with capturing([sender]) as captures:  # the answer shows the switch where the router is

            def is_answered() -> bool:
                frames.inject(sender, arp.frames(flow, frames.Stamps()))
                return any(p.source_mac == vms.macs["net1"] for p in captures[sender].read())

            waiting.until("the router to answer ARP", is_answered, self.settings.traffic_timeout)
        self.traffic.delivered("to the bystander", [flow], [frames.TO_ALL, frames.UNICAST])
        other = frames.Frames("other unicast", destination=vms.macs["net1"])
        with self.unless_known("router-arp-is-copied", sender.port, lambda: self.assertSound(flow)):
            self.traffic.silent("as other unicast for the router", [flow], other)
            self.traffic.silent("as unicast ARP for the router", [flow], arp)
