# SPDX-License-Identifier: Apache-2.0
"""Two VMs on a network that has no subnet."""

import contextlib
from collections.abc import Sequence

import netaddr
from tempest.lib import decorators, exceptions

from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud.cloud import Cloud, Vm
from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.defects import OVN
from unaddressed_tempest_plugin.guest import nic
from unaddressed_tempest_plugin.guest.nic import Nic, Port
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.traffic import datagrams, frames, protocols
from unaddressed_tempest_plugin.traffic.checker import PING, QUICK_PROBES
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.frames import Frames
from unaddressed_tempest_plugin.traffic.probe import Probe

TAG = 100
VIRTUAL_MACS = {
    4: "00:00:5e:00:01:0c",
    6: "00:00:5e:00:02:0c",
}  # with OVN, a pair may have no other
PREFIXES = {4: ("198.19.1.0/24", "198.19.3.64/26"), 6: ("2001:db8:b::/64", "2001:db8:c::100/120")}
Sources = Sequence[tuple[str, str]]  # each address or prefix, with a MAC


def two_vms(cloud: Cloud) -> dict[Server, Port]:
    """On two hosts, if the cloud has them."""
    net = cloud.wire("wire")
    near, far = net.unaddressed_port(), net.unaddressed_port()
    away = "first" if needs.met(needs.two_hosts) else None
    first, second = cloud.boot(
        Vm("first", [near], capable=True), Vm("second", [far], capable=True, apart_from=away)
    )
    return {first: near, second: far}


@needs.Size(seconds=170, forwarders=2, networks=2, ports=4, groups=1)
class WireTest(ScenarioTest):
    def ends(self) -> tuple[Nic, Nic]:
        """Freshly brought up, and seen to carry frames."""
        near, far = (Nic(server.guest, port) for server, port in self.shared(two_vms).items())
        self.assertNoAddress(near, far)
        self.traffic.delivered("plain frames", Flow.between(near, far), [frames.UNICAST])
        return near, far

    def assertPairsAdmit(
        self,
        flow: Flow,
        pairs: Sources,
        inside: Sources,
        outside: Sources,
        *more: Probe,
        defect: str = "",
    ) -> None:
        """With port security on and these pairs, the flow's sender can use only what is inside."""
        port, group = flow.sender.port, self.cloud.closed_group()
        admitted = datagrams.FromSources("inside", inside)
        refused = datagrams.FromSources("outside", outside)
        foreign = datagrams.FromSources("other MACs", [s for s in outside if s[1] != port.mac])
        self.traffic.delivered("with port security off", [flow], [admitted, refused, foreign])
        listed = [{"ip_address": prefix, "mac_address": mac} for prefix, mac in pairs]

        def inside_passes() -> None:
            self.traffic.delivered("from inside the prefixes", [flow], [admitted, *more])
            replies = datagrams.FromSources("replies", inside, replies=True)
            self.traffic.delivered("to inside the prefixes", flow.and_back()[1:], [replies])

        def all_else_holds() -> None:
            self.traffic.silent("from outside them, with other MACs", [flow], foreign)
            inside_passes()
            control()

        with self.secured_unless_known(defect, [flow.sender], group, [flow]) as control:
            self.neutron.update("port", port.id, allowed_address_pairs=listed)
            with self.unless_known("own-mac-may-spoof", port, all_else_holds):
                self.traffic.silent("from outside the prefixes", [flow], refused, eventually=True)
            inside_passes()
            self.traffic.silent("from outside them, once they are in use", [flow], refused)

    @checks(touches=["P3"])
    @needs.needs(needs.port_admin_state)
    @decorators.attr(type="negative")
    @decorators.idempotent_id("ee2e3c7f-622e-41b7-b2c4-90fd625736b5")
    def test_a_port_that_is_down_hears_nothing(self) -> None:
        there, back = self.assertExchange("before", self.shared(two_vms), [PING])
        known: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
        if there.hops[0].changes_host:
            defect, port = "down-port-hears-other-hosts", back.sender.port
            known = self.unless_known(defect, port, lambda: self.assertSound(there, back))
        with known, self.port_down(back.sender.port):
            self.traffic.silent("from a port that is down", [back], eventually=True)
            self.traffic.silent("to a port that is down", [there], eventually=True)
        self.traffic.delivered("with the port up again", [there], [PING])

    @checks("P4")
    @needs.needs(needs.feature("interface_attach"))
    @decorators.idempotent_id("08617870-02df-4c36-8cdc-96b0ce1bba03")
    def test_attach_detach_and_use_on_another_server(self) -> None:
        first, second = self.shared(two_vms)
        net = self.cloud.wire("net2")
        one, other = net.unaddressed_port(), net.unaddressed_port()

        for title, ends in (
            ("attached ports", {first: one, second: other}),
            ("the same ports, on the other servers", {first: other, second: one}),
        ):
            for server, port in ends.items():
                attachment = self.cloud.attach(server, port)
                self.assertEqual([], attachment["fixed_ips"])
                self.assertEqual(port.mac, attachment["mac_addr"])
            self.assertExchange(title, ends, QUICK_PROBES)
            for server, port in ends.items():
                server.detach(port)
                nic.await_removal(server.guest, port, self.settings.build_timeout)
                self.assertReleased(port)

    @checks("A8")
    @decorators.idempotent_id("d4e10ff7-925a-4e04-8add-971af1715720")
    def test_an_appliances_own_protocols(self) -> None:
        self.traffic.delivered("protocols", Flow.between(*self.ends()), protocols.APPLIANCE)

    @checks(touches=["A8"])
    @decorators.idempotent_id("73e7d8da-bdc7-4984-835f-0af01eea570e")
    def test_link_control_protocols(self) -> None:
        flows = Flow.between(*self.ends())
        port = flows[0].sender.port
        with self.unless_known("link-control-dropped", port, lambda: self.assertSound(*flows)):
            self.traffic.delivered("link control", flows, [protocols.LINK_CONTROL], idle=0)

    @checks("A9")
    @decorators.idempotent_id("6ec825d7-8ab4-4f5d-9faf-982715ed985c")
    def test_replies_arrive_without_their_requests(self) -> None:
        self.traffic.delivered("lone replies", Flow.between(*self.ends()), [protocols.ASYMMETRIC])

    @checks(touches=["A9"])
    @needs.needs(*map(needs.extension, ("stateful-security-group", "allowed-address-pairs")))
    @decorators.idempotent_id("d851a76e-027f-4184-9fdf-69b2e731a800")
    def test_lone_replies_pass_a_group_that_was_made_stateless(self) -> None:
        near, far = self.ends()
        flows, group = [Flow((near, far))], self.cloud.closed_group("stateless")
        for version, protocol in (4, "tcp"), (4, "icmp"), (6, "tcp"), (6, "ipv6-icmp"):
            rule = {"direction": "ingress", "ethertype": f"IPv{version}", "protocol": protocol}
            self.neutron.create("security_group_rule", security_group_id=group, **rule)
        self.neutron.update("security_group", group, stateful=False)
        self.traffic.delivered("before", flows, [datagrams.UDP])
        with self.secured_unless_known("stateless-group-is-stateful", [far], group, flows):
            pairs = [{"ip_address": datagrams.address(far, version)} for version in (4, 6)]
            self.neutron.update("port", far.port.id, allowed_address_pairs=pairs)
            self.traffic.silent("with no rule for it", flows, datagrams.UDP, eventually=True)
            probes = [protocols.FIRST_HALVES, protocols.ASYMMETRIC]
            self.traffic.delivered("a stateless group", flows, probes)

    @checks(part_of=["A12"])
    @needs.needs(needs.extension("allowed-address-pairs"))
    @decorators.idempotent_id("3f8d62b7-c019-4e45-9b7a-d45e08a1c6f3")
    def test_a_prefix_in_a_pair_admits_all_of_it_and_no_more(self) -> None:
        """In IPv4 and IPv6, each with the port's MAC and with a virtual one."""
        near, far = self.ends()
        pairs = [(own, near.mac) for own, _ in PREFIXES.values()]
        if self.defects.may_have("virtual-mac-cannot-send", self.backends(near.port)):
            self.leave_out("a prefix with a virtual MAC, for the defect virtual-mac-cannot-send")
        else:
            pairs += [(PREFIXES[version][1], mac) for version, mac in VIRTUAL_MACS.items()]
        inside, outside = [], []
        for prefix, mac in pairs:
            net = netaddr.IPNetwork(prefix)
            inside += [(str(net[n]), mac) for n in (0, 1, net.size // 2, -2, -1)]
            outside += [(str(net[0] - 1), mac), (str(net[-1] + 1), mac)]
            outside += [(str(net[1]), VIRTUAL_MACS[net.version] if mac == near.mac else near.mac)]
        self.assertPairsAdmit(Flow((near, far)), pairs, inside, outside)

    @checks(touches=["A12"])
    @needs.needs(needs.extension("allowed-address-pairs"))
    @decorators.idempotent_id("b26a95e3-48d7-4c10-87f2-1c9e3d5a0b74")
    def test_a_prefix_that_is_written_with_host_bits(self) -> None:
        """Such as 198.19.1.9/24, which Neutron accepts."""
        near, far = self.ends()
        nets = [netaddr.IPNetwork(each[0]) for each in PREFIXES.values()]
        pairs = [(f"{net[9]}/{net.prefixlen}", near.mac) for net in nets]
        named = [(str(net[9]), near.mac) for net in nets]
        outside = [(str(net[-1] + 1), near.mac) for net in nets]
        outside += [(str(net[9]), VIRTUAL_MACS[net.version]) for net in nets]
        others = datagrams.FromSources("the rest", [(str(net[10]), near.mac) for net in nets])
        flow = Flow((near, far))
        self.assertPairsAdmit(flow, pairs, named, outside, others, defect="pair-with-host-bits")

    @checks(touches=["N4"])
    @needs.needs(needs.extension("trunk"), needs.feature("interface_attach"))
    @decorators.idempotent_id("a706b969-c1d8-4c06-8a04-b33753baf6f6")
    def test_a_trunk_is_added_to_a_running_server(self) -> None:
        (near, far), net = self.ends(), self.cloud.wire("net2")
        subport, peer = net.unaddressed_port(mac_address=near.mac), net.unaddressed_port()
        member = {"port_id": subport.id, "segmentation_type": "vlan", "segmentation_id": TAG}
        try:
            self.neutron.create("trunk", port_id=near.port.id, sub_ports=[member])
        except exceptions.Conflict as error:
            if "ParentPortInUse" in str(error) and self.backends(near.port) != {OVN}:
                self.skipTest("only OVN makes a trunk of a port that is in use")
            raise
        _, second = self.shared(two_vms)
        self.cloud.attach(second, peer)
        sub, on_net2 = near.serving(subport), Nic(far.guest, peer)
        outward, inward = Frames("subport", sent_tag=TAG), Frames("subport", seen_tag=TAG)
        self.traffic.delivered("from the subport", [Flow((sub, on_net2))], [outward])
        self.traffic.delivered("to the subport", [Flow((on_net2, sub))], [inward])
