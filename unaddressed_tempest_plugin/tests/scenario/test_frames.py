# SPDX-License-Identifier: Apache-2.0
"""Frames that are not IP, with and without VLAN tags. The tests share three VMs."""

from tempest.lib import decorators

from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.guest.nic import Nic, Port
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest, stopped
from unaddressed_tempest_plugin.tests.scenario.trio import Trio
from unaddressed_tempest_plugin.traffic import frames, protocols
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.frames import Frames

TAG = 100


class Wires:
    """A line with no subnet. As far as Neutron can, first also has a trunk into both its networks,
    and a network that keeps tags joins first and third."""

    def __init__(self, cloud: Cloud) -> None:
        net1, net2 = cloud.wire("net1"), cloud.wire("net2")
        ports = [net.unaddressed_port() for net in (net1, net1, net2, net2)]
        more: dict[str, list[Port]] = {"first": [], "third": []}
        if needs.met(needs.extension("vlan-transparent")):
            net = cloud.wire("transparent", vlan_transparent=True)
            self.near, self.far = net.unaddressed_port(), net.unaddressed_port()
            more = {"first": [self.near], "third": [self.far]}
        if needs.met(needs.extension("trunk")):
            self.parent = net1.unaddressed_port()
            self.subport = net2.unaddressed_port(mac_address=self.parent.mac)
            self.member = {
                "port_id": self.subport.id,
                "segmentation_type": "vlan",
                "segmentation_id": TAG,
            }
            self.trunk = cloud.neutron.create(
                "trunk", port_id=self.parent.id, sub_ports=[self.member]
            )
            more["first"].append(self.parent)
        self.trio = Trio(cloud, net1, net2, ports, capable=True, more=more)


@needs.Size(seconds=160, forwarders=3, networks=3, ports=8)
class FramesTest(ScenarioTest):
    @checks("N4", "P1", "P3")
    @decorators.idempotent_id("e823ea07-c4c8-4e98-9800-1b05187aa3fd")
    def test_non_ip_frames_through_the_middle_vm(self) -> None:
        self.assertBridgesFrames(self.shared(Wires).trio.line())

    @checks("N4")
    @needs.needs(needs.extension("vlan-transparent"))
    @decorators.idempotent_id("358b2b6c-e819-46e3-aaa8-1dede0c863dd")
    def test_tags_survive_a_transparent_network(self) -> None:
        vms = self.shared(Wires)
        nics = Nic(vms.trio.first.guest, vms.near), Nic(vms.trio.third.guest, vms.far)
        probes = [Frames(f"vlan {tag}", sent_tag=tag, seen_tag=tag) for tag in (TAG, 4094)]

        self.assertNoAddress(*nics)
        self.traffic.delivered(
            "tagged frames", Flow.between(*nics), [*probes, protocols.STACKED_TAGS]
        )
        self.assertNoAddress(*nics)

        self.assertDownStops(Flow(nics), probes[0])

    @checks("N4", "P3", touches=["A4"])
    @needs.needs(needs.extension("trunk"))
    @decorators.idempotent_id("c2f9345b-db08-45b2-bff9-e159fc84fca9")
    def test_trunk_parent_and_subport(self) -> None:
        vms = self.shared(Wires)
        nic, subport = Nic(vms.trio.first.guest, vms.parent), vms.subport
        on_native, on_tagged = (Nic(vms.trio.middle.guest, port) for port in vms.trio.ports[1:3])
        sub = nic.serving(subport)
        inward = Frames("subport", seen_tag=TAG)

        self.assertNoAddress(nic, on_native, on_tagged)
        native_flows = [flow.unheard_by(on_tagged) for flow in Flow.between(nic, on_native)]
        self.traffic.delivered("the parent", native_flows, [Frames("untagged"), frames.TO_ALL])
        outward = Frames("subport", sent_tag=TAG)
        to_all = Frames("subport, broadcast", frames.BROADCAST, sent_tag=TAG)
        from_subport = Flow((sub, on_tagged)).unheard_by(on_native)
        self.traffic.delivered("from the subport", [from_subport], [outward, to_all])
        self.traffic.delivered("to the subport", [Flow((on_tagged, sub))], [inward])
        self.assertNoAddress(nic, on_native, on_tagged)
        self.assertUnaddressed(subport)

        trunks, trunk = self.os_primary.trunks_client, vms.trunk["id"]
        removed = stopped(
            lambda: trunks.delete_subports_from_trunk(trunk, [vms.member]),
            lambda: trunks.add_subports_to_trunk(trunk, [vms.member]),
        )
        self.traffic.blocked("without the subport", [Flow((on_tagged, sub))], removed, inward)
