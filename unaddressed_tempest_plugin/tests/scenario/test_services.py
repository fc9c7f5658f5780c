# SPDX-License-Identifier: Apache-2.0
"""Unaddressed ports beside Neutron's own DHCP and routers."""

import dataclasses

import netaddr
from tempest.lib import decorators

from unaddressed_tempest_plugin import defects, waiting
from unaddressed_tempest_plugin.appliances.failover import Announcement
from unaddressed_tempest_plugin.appliances.forwarding import Forwarding
from unaddressed_tempest_plugin.appliances.nat import Nat
from unaddressed_tempest_plugin.appliances.router import NextHop
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.tests.scenario.behind_a_router import BehindARouter, floating_ip
from unaddressed_tempest_plugin.traffic import frames, protocols
from unaddressed_tempest_plugin.traffic.capture import capturing
from unaddressed_tempest_plugin.traffic.checker import PING, QUICK_PROBES
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.transfer import Transfer

SETTLE = 3  # seconds in which an agent acts on an update that shows in no traffic


@needs.needs(needs.extension("router"))
@needs.Size(seconds=200, forwarders=3, networks=4, subnets=4, ports=9, groups=1)
class ServicesTest(ScenarioTest):
    @property
    def vms(self) -> BehindARouter:
        return self.shared(BehindARouter)

    def assertNet1IsSound(self, appliance: Forwarding) -> None:
        """Every kind of packet passes the middle VM's port there, if it is not routed."""
        line = appliance.line
        appliance.stop()
        self.assertSound(*Flow.between(line.left, Nic(line.third.guest, self.vms.bystander)))
        appliance.start()

    def skip_if_dvr_misses(self, appliance: Forwarding) -> None:
        """The defect's signs: nothing comes in from the router, though the way out works."""
        line, (way_in, way_out) = appliance.line, appliance.flows
        if not (self.vms.is_distributed and way_in.hops[0].changes_host):
            return

        def send_out() -> None:
            self.traffic.delivered("to the router", [way_out], [Transfer("udp", 0)], idle=0)

        def control() -> None:
            """All passes that is not routed, and so does the rest once the port has an address."""
            self.assertNet1IsSound(appliance)
            self.clouds.shared_is_sound = False  # the agent keeps the flows that this address gets
            next_hop = {"ip_address": self.vms.trio.aliases[0]}
            self.neutron.update("port", line.left.port.id, fixed_ips=[next_hop])
            self.traffic.delivered("once the port has an address", appliance.flows)

        defect = "dvr-misses-unaddressed-port"
        with self.unless_known(defect, line.left.port, control, send_out, [defects.DVR]):
            self.traffic.delivered("from the router", [way_in], [PING])

    def route_net2_through_the_middle(self) -> NextHop:
        """The router gets an extra route to net2, whose next hop is the middle VM."""
        vms, trio = self.vms, self.vms.trio
        vms.cloud.router.require_own("a router whose routes it may change")
        appliance = NextHop(trio.line(), *trio.aliases, vms.gateways["net1"], vms.macs["net1"])
        appliance.start()
        self.cloud.set_routes(vms.cloud.router.id, {str(trio.net2.cidr): trio.aliases[0]})
        return appliance

    @checks("A6")
    @decorators.idempotent_id("d37608cd-9320-4cd0-a849-23833a98c577")
    def test_traffic_comes_by_way_of_a_router(self) -> None:
        vms = self.vms
        nat = Nat(line := vms.trio.line(), *vms.trio.aliases)
        nat.flows = [dataclasses.replace(flow, routers=2) for flow in nat.flows]
        line.first.route(nat.third_alias, via=vms.gateways["net0"])
        line.left.pin(line.first.ip, vms.macs["net1"])
        line.third.pin(nat.first_alias, line.right.mac)
        nat.answer_arp(line.left, nat.third_alias)  # nobody can give the router a static entry
        nat.start()

        self.skip_if_dvr_misses(nat)
        self.assertCarries("NAT, behind a router", nat)
        self.assertOnlyPath(nat)

    @checks(part_of=["A12"])
    @needs.needs(needs.extension("extraroute"))
    @decorators.idempotent_id("0b6c4a53-6f0e-4d0b-9d3c-5a7e1f2c8d41")
    def test_an_extra_route_leads_through_the_appliance(self) -> None:
        appliance, vms = self.route_net2_through_the_middle(), self.vms
        line = appliance.line
        line.first.route(line.third.ip, via=vms.gateways["net0"])
        appliance.reach(line.first.ip)
        appliance.flows = Flow.between(*line, routers=2)
        self.skip_if_dvr_misses(appliance)
        self.assertCarries("by the extra route", appliance, QUICK_PROBES)

        self.neutron.update("router", vms.cloud.router.id, name=self.neutron.name("updated"))
        self.neutron.update("port", line.left.port.id, name=self.neutron.name("updated"))
        title = "after the router and the port were updated"
        self.traffic.delivered(title, appliance.flows, [PING], idle=SETTLE)
        self.assertOnlyPath(appliance)

    @checks(part_of=["A12"])
    @needs.needs(needs.extension("extraroute"), needs.floating_ips)
    @decorators.idempotent_id("9a3e7c15-2d84-4b6f-8c0a-e1f5b7d93a62")
    def test_the_subnet_behind_the_appliance_gets_snat(self) -> None:
        appliance, vms = self.route_net2_through_the_middle(), self.vms
        line, far, gateway = appliance.line, vms.outside_address, vms.cloud.router.snat_address()
        appliance.reach(far)
        nics = line.third, line.right, line.left, vms.outside(gateway)
        appliance.flows = [Flow(nics, to=far, seen_from=gateway, translated=True)]

        def left_the_appliance() -> defects.Rows:
            sent = any(p.source == line.third.ip for p in self.traffic.captured(line.left))
            return {"to the router": defects.RIGHT if sent else defects.LOST}

        def each_other_hop() -> None:
            self.assertNet1IsSound(appliance)
            line.right.add_address(f"{vms.trio.aliases[1]}/32")
            on_net2 = Flow((line.third, line.right), vms.trio.aliases[1], line.third.ip)
            self.traffic.delivered("on net2", on_net2.and_back())
            line.left.add_address(f"{vms.trio.aliases[0]}/32")
            from_net1 = dataclasses.replace(appliance.flows[0], nics=nics[2:])
            self.traffic.delivered("from the router's own subnet", [from_net1], QUICK_PROBES)

        dvr = [defects.DVR] if vms.is_distributed else []
        defect = "dvr-drops-indirect-subnet" if dvr else "indirect-subnet-gets-no-snat"
        with self.unless_known(defect, line.left.port, each_other_hop, left_the_appliance, dvr):
            self.assertCarries("out by the external gateway", appliance, [PING])
        self.assertCarries("out by the external gateway", appliance, QUICK_PROBES[1:])
        self.assertOnlyPath(appliance)

    @checks(part_of=["A12"])
    @needs.needs(needs.extension("allowed-address-pairs"), needs.floating_ips)
    @decorators.idempotent_id("c47d1e80-93ab-4f52-b6e9-08d2a6f41c37")
    def test_a_floating_ip_follows_a_pairs_shared_address(self) -> None:
        """As with keepalived: a port of no VM holds the address, and each node's pair names it."""
        vms, trio, far = self.vms, self.vms.trio, self.vms.outside_address
        shared = self.neutron.create("port", "shared", network_id=trio.net1.id)
        address, floating = (
            shared["fixed_ips"][0]["ip_address"],
            floating_ip(self.cloud, shared["id"]),
        )
        client, group = vms.outside(floating), self.cloud.closed_group()
        self.cloud.allow(group, netaddr.IPNetwork(far))
        nodes = Nic(trio.middle.guest, trio.ports[1]), Nic(trio.third.guest, vms.bystander)
        inward = [Flow((client, node), floating, far, translated=True) for node in nodes]

        def take_over(node: Nic) -> None:
            node.add_address(f"{address}/32")
            node.route(far, via=vms.gateways["net1"])
            announcement = Announcement(node.mac, address)
            frames.inject(node, announcement.frames(inward[0], frames.Stamps()))

        with self.secured(nodes, group):
            for node in nodes:
                self.add_pair(node, ip_address=address)
            take_over(nodes[0])
            self.traffic.delivered("from the active node", inward[0].and_back()[1:], [PING])
            self.traffic.delivered("to the active node", inward[:1], QUICK_PROBES)
            with (
                self.under_a_stream(
                    "the floating IP's failover", inward[0], inward[1:], "max_failover_gap"
                ) as stream,
                stream.paused_by_the_test(),
            ):
                nodes[0].remove_address(f"{address}/32")
                take_over(nodes[1])
            self.traffic.delivered("after the failover", inward[1:], QUICK_PROBES, idle=0)
        self.assertUnaddressed(*(node.port for node in nodes))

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
