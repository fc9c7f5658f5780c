# SPDX-License-Identifier: Apache-2.0
"""What firewall pairs and VPN gateways need in practice. The tests share four VMs."""

from collections.abc import Sequence

import netaddr
from tempest import config
from tempest.lib import decorators

from unaddressed_tempest_plugin.appliances.bridge import Bridge
from unaddressed_tempest_plugin.appliances.chain import Chain
from unaddressed_tempest_plugin.appliances.failover import VIRTUAL_MACS, Failover
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.defects import HEARD
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest, stopped
from unaddressed_tempest_plugin.tests.scenario.quartet import Quartet
from unaddressed_tempest_plugin.tests.scenario.speeds import Speeds
from unaddressed_tempest_plugin.traffic import datagrams, frames, protocols
from unaddressed_tempest_plugin.traffic.checker import PING, QUICK_PROBES, TrafficError
from unaddressed_tempest_plugin.traffic.flow import Flow, Line
from unaddressed_tempest_plugin.traffic.transfer import Transfer

CONF = config.CONF
MAC_AGEING = 300  # seconds


@needs.Size(seconds=500, forwarders=4, networks=3, subnets=2, ports=10, groups=1)
class ApplianceTest(ScenarioTest):
    @property
    def vms(self) -> Quartet:
        return self.shared(Quartet)

    def open_group(self, group: str) -> None:
        for net in self.vms.networks:
            self.cloud.allow(group, net.cidr)

    def bare_bridge(self) -> Bridge:
        first, third = self.vms.bare_ends()
        bridge = Bridge(Line(first, *self.vms.nics("middle"), third))
        self.traffic.isolated(bridge.line)
        bridge.start()
        return bridge

    def failover_pair(self) -> Failover:
        line = self.vms.line()
        other = Line(line.first, *self.vms.nics("standby"), line.third)
        return Failover(line, other, *self.vms.aliases)

    def assertActive(self, title: str, pair: Failover) -> None:
        """Its gratuitous ARP arrives, and traffic crosses it. Through both it would be doubled."""
        for flow, announcement in pair.announcements:
            self.traffic.delivered(f"{title}: ARP on {flow.hops[0].name}", [flow], [announcement])
        self.traffic.delivered(title, pair.active.flows, [PING])

    def assertFailsOver(self, pair: Failover) -> None:
        """There and back, each under a stream."""
        for title in "moved", "moved back":
            with (
                self.under_a_stream(
                    f"MAC {title}",
                    pair.active.flows[0],
                    after=pair.standby.flows[:1],
                    limit="max_failover_gap",
                ) as stream,
                stream.paused_by_the_test(),
            ):
                pair.move()
            self.assertActive(title, pair)

    @checks("A1")
    @decorators.idempotent_id("2aa3acdf-867e-48d9-9465-976501785908")
    def test_failover(self) -> None:
        pair = self.failover_pair()
        self.assertActive("at first", pair)
        self.assertFailsOver(pair)
        self.assertCarries("afterwards", pair.active, QUICK_PROBES)
        self.assertOnlyPath(pair.active)

    @checks(touches=["A1"])
    @needs.needs(needs.extension("allowed-address-pairs"))
    @decorators.idempotent_id("04f1b03c-67f6-45b9-b3d0-76c8ef24da9f")
    def test_failover_with_port_security_on(self) -> None:
        pair, group = self.failover_pair(), self.cloud.closed_group()
        active, standby = pair.active.line[1:3], pair.standby.line[1:3]
        self.assertNoAddress(*active, *standby)
        self.assertActive("with port security off", pair)

        def allow_virtual_macs(nics: Sequence[Nic]) -> None:
            for nic, alias, mac in zip(nics, self.vms.aliases, VIRTUAL_MACS, strict=True):
                self.add_pair(nic, ip_address=alias, mac_address=mac)

        def send_from_their_own_macs() -> None:
            ways_out = pair.active.line.ways_out
            self.traffic.delivered("from the ports' own MACs", ways_out, [frames.UNICAST], idle=0)

        def control() -> None:
            security.close()
            for title in "one node", "the other node":
                pair.move()
                self.assertActive(f"{title}, with port security off", pair)
                self.assertCarries(title, pair.active)

        with self.secured([*standby, *active], group) as security:
            self.traffic.silent("with port security on", pair.active.flows, eventually=True)
            self.open_group(group)
            allow_virtual_macs(active)
            with self.unless_known(
                "virtual-mac-cannot-send", active[0].port, control, send_from_their_own_macs
            ):
                self.assertActive("with the address pair", pair)
            allow_virtual_macs(standby)
            with (
                pair.watched(),  # a look after a failure is too late: OVN may have picked anew
                self.unless_known(
                    "shared-mac-stays-on-one-port",
                    active[0].port,
                    control,
                    look_closer=lambda: (
                        {"the standby": HEARD} if pair.standby_got_traffic() else {}
                    ),
                ),
            ):
                self.assertActive("with the address pair on both", pair)
                self.assertFailsOver(pair)

    @checks("A2")
    @decorators.idempotent_id("21de39f2-4816-4e66-85f3-eadde698fea3")
    def test_multicast(self) -> None:
        middle, standby = self.vms.nics("middle")[0], self.vms.nics("standby")[0]
        first, _ = self.vms.bare_ends()
        self.assertNoAddress(middle, standby, first)
        flows = [
            Flow((middle, standby), other_receivers=(first,)),
            Flow((standby, middle), other_receivers=(first,)),
        ]
        for probe in datagrams.MULTICAST:  # a check each, since a join takes time to act
            self.traffic.delivered(f"multicast to {probe.group}", flows, [probe])
        self.assertDownStops(flows[0], datagrams.MULTICAST[0])

    @checks(part_of=["A3"])
    @decorators.idempotent_id("b9bd56e6-8f30-4097-a1c6-749bc2199923")
    def test_tunnels_fragments_and_dscp(self) -> None:
        bridge = self.bare_bridge()
        # First the switch learns both ends. With the iptables firewall, the copies of a flooded
        # datagram share one queue for their fragments, so the receiver may get none.
        self.traffic.delivered("plain frames", bridge.flows, [frames.UNICAST])
        self.assertCarries("IP protocols", bridge, [frames.UNICAST, *datagrams.TUNNELS])
        self.assertOnlyPath(bridge, datagrams.TUNNELS[0])

    @checks(part_of=["A3"])
    @decorators.idempotent_id("0424783c-1bed-4f94-b1c3-9da9be1633ea")
    def test_frame_sizes_tcp_options_and_ecn(self) -> None:
        bridge = self.bare_bridge()
        self.assertCarries("TCP options and ECN", bridge, [frames.UNICAST, protocols.TCP_AND_ECN])
        self.traffic.delivered("frame sizes", bridge.flows, [protocols.SIZES])

    @checks("A4")
    @decorators.idempotent_id("a72dddd4-1faf-4349-9c6a-f7e18265819f")
    def test_a_bystander_hears_broadcasts_and_no_unicast(self) -> None:
        nat, bystanders = self.vms.nat(), self.vms.nics("standby")
        for sender, bystander in zip(nat.line[1:3], bystanders, strict=True):
            flow = Flow((sender, bystander))
            self.traffic.delivered(f"broadcast on {flow.hops[0].name}", [flow], [frames.TO_ALL])
        # A switch may flood until it has learnt where each MAC is.
        with self.traffic.listening_for_leaks(nat.line):
            self.assertCarries("starting the flow", nat, [PING])
        flows = [flow.unheard_by(*bystanders) for flow in nat.flows]
        self.traffic.delivered("running flow", flows, QUICK_PROBES)

    @checks(touches=["A4"])
    @decorators.idempotent_id("d5497f51-7c34-4d0b-8342-0a8db3d90d8a")
    def test_traffic_passes_after_an_idle_time(self) -> None:
        nat, seconds = self.vms.nat(), CONF.unaddressed.idle_time
        self.traffic.delivered("before", nat.flows, [PING])
        self.traffic.delivered(f"after {seconds:g} s idle", nat.flows, [PING], idle=seconds)
        if seconds <= MAC_AGEING:
            self.leave_out(
                f"an idle time in which a switch forgets a MAC, often {MAC_AGEING} s, since "
                f"[unaddressed] idle_time is {seconds:g}"
            )

    @checks("A5", "P5")
    @decorators.idempotent_id("9f63528b-fb50-40da-82a5-496989e34b2a")
    def test_port_security_changes_on_a_running_vm(self) -> None:
        nat, group = self.vms.nat(), self.cloud.closed_group()
        self.traffic.delivered("before", nat.flows, [PING])
        for title in "with port security on", "with port security on again":
            self.traffic.blocked(title, nat.flows, self.secured(nat.line[1:3], group))
        self.assertCarries("with port security off", nat, QUICK_PROBES)

    @checks(touches=["A5"])
    @needs.needs(needs.extension("allowed-address-pairs"))
    @decorators.idempotent_id("ae608ed3-59f8-4c68-8c4e-93544d2310b2")
    def test_an_address_pair_for_everything_forwards(self) -> None:
        nat, group = self.vms.nat(), self.cloud.closed_group()
        self.traffic.delivered("before", nat.flows, [PING])
        with self.secured(nat.line[1:3], group):
            self.traffic.silent("with port security on", nat.flows, eventually=True)
            for nic in nat.line[1:3]:
                self.add_pair(nic, ip_address="0.0.0.0/0")
            self.open_group(group)
            self.assertCarries("with the pair 0.0.0.0/0", nat, QUICK_PROBES)

    @checks("N9")
    @decorators.idempotent_id("0c913f0b-bc74-49b9-8fe8-f13bc643eee6")
    def test_a_service_chain(self) -> None:
        """first --net1-- middle --wire-- standby --net2-- third, and UDP goes round standby."""
        line, wire, (_, last) = self.vms.line(), self.vms.wire(), self.vms.nics("standby")
        chain = Chain(line.first, line.left, *wire, last, line.third, gateway=self.vms.aliases[0])
        chain.start()
        self.traffic.delivered("through both", chain.flows, QUICK_PROBES)

        diverted = chain.divert_udp(line.right).unheard_by(wire[1])
        self.traffic.delivered("round the second", [diverted], [Transfer("udp", 1000)])
        self.traffic.delivered("the rest, through both", chain.flows[:1], [PING])
        self.assertNoAddress(line.left, line.right, *wire, last)
        off = stopped(chain.stop_last, chain.start)
        self.traffic.blocked(
            "with the second off", chain.flows[:1], off, reaches=3, eventually=False
        )

    @checks(touches=["N9"])
    @decorators.idempotent_id("8ff2a99b-975b-4489-9e67-95e35f534389")
    def test_one_nic_turns_traffic_back(self) -> None:
        line, (peer, _) = self.vms.line(), self.vms.nics("standby")
        peer.add_address(f"{self.vms.networks[0].spare_address(1)}/32")
        chain = Chain(line.first, line.left, line.left, peer, gateway=self.vms.aliases[0])
        chain.start()
        self.traffic.delivered("turned back", chain.flows, QUICK_PROBES)
        self.assertNoAddress(line.left)
        title, off = "with the middle VM off", stopped(chain.stop_last, chain.start)
        self.traffic.blocked(title, chain.flows[:1], off, reaches=1, eventually=False)

    @checks(touches=["A9"])
    @decorators.idempotent_id("1048f3d7-f91b-435f-a144-4765d8f736e5")
    def test_lone_replies_beside_a_secured_port(self) -> None:
        flows = [Flow((self.vms.nics("middle")[0], self.vms.nics("standby")[0]))]
        self.assertNoAddress(*flows[0].nics)
        self.traffic.delivered("a first packet", flows, [datagrams.UDP])
        defect, port = "secured-neighbour-drops-replies", flows[0].receiver.port
        with self.unless_known(defect, port, lambda: self.assertSound(*flows)):
            probes = [protocols.FIRST_HALVES, protocols.ASYMMETRIC]
            self.traffic.delivered("lone replies", flows, probes, idle=0)

    @checks(part_of=["A10"])
    @needs.needs(needs.extension("allowed-address-pairs"))
    @decorators.idempotent_id("5b17837c-e5d3-4e2d-a3ae-e03477b79511")
    def test_a_wide_pair_does_not_open_a_remote_group(self) -> None:
        member, victim = self.vms.nics("middle")[0], self.vms.nics("standby")[0]
        flows, group = [Flow((self.vms.bare_ends()[0], victim))], self.cloud.closed_group()
        rule = {"direction": "ingress", "ethertype": "IPv4", "remote_group_id": group}
        self.neutron.create("security_group_rule", security_group_id=group, **rule)
        self.assertNoAddress(member, victim)
        self.traffic.delivered("before", flows, [datagrams.UDP])
        with self.secured_unless_known("wide-pair-opens-group", [member, victim], group, flows):
            self.traffic.silent("with port security on", flows, datagrams.UDP, eventually=True)
            self.add_pair(member, ip_address="0.0.0.0/0")
            self.add_pair(victim, ip_address=datagrams.address(victim, 4))
            outsider = netaddr.IPNetwork(datagrams.address(flows[0].sender, 4))
            exception = self.cloud.allow(group, outsider)
            self.traffic.delivered("with a rule for the outsider", flows, [datagrams.UDP])
            self.neutron.delete("security_group_rule", {"id": exception})
            try:
                self.traffic.silent("from outside the group", flows, datagrams.UDP, eventually=True)
            except TrafficError:
                self.neutron.update("port", member.port.id, allowed_address_pairs=[])
                self.traffic.silent("without the wide pair", flows, datagrams.UDP, eventually=True)
                raise

    @checks(part_of=["A10"])
    @needs.needs(needs.source_macs)
    @decorators.idempotent_id("8542b139-33a2-41a0-a668-3ba3492bc5ff")
    def test_many_source_macs_cause_no_floods(self) -> None:
        appliance, bystander = self.vms.nics("middle")[0], self.vms.nics("standby")[0]
        there, back = Flow.between(appliance, self.vms.bare_ends()[0])
        self.traffic.delivered("broadcast", [Flow((back.sender, bystander))], [frames.TO_ALL])
        count = CONF.unaddressed.source_macs
        self.traffic.delivered("many MACs", [there], [frames.FromMany(0, count)])
        self.record.figures["source MACs tried"] = str(count)
        few = min(20, count)  # a full table forgets the first, or never learns the last
        for which, first in ("first", 0), ("last", count - few):
            probe = frames.ToMany(first, few)
            self.traffic.delivered(f"to the {which} of them", [back.unheard_by(bystander)], [probe])

    @checks("A11")
    @needs.needs(needs.feature("interface_attach"))
    @decorators.idempotent_id("7dad6a51-4399-4e67-b181-0a74bb3a88a7")
    def test_speed(self) -> None:
        """From first: to an addressed port of the middle VM, and through that VM to third."""
        line, speeds = self.vms.line(), Speeds(self.record, self.traffic)
        port = self.cloud.control.open_twin(line.left.port)
        self.cloud.attach(self.vms.servers["middle"], port)
        addressed = Nic(line.left.guest, port)
        addressed.route(line.first.ip)
        speeds.between_addressed_ports(Flow.between(line.first, addressed)[0])

        addressed.guest.reset()
        speeds.through_the_forwarder(self.vms.nat().flows[0])
        speeds.assert_within_bounds()
