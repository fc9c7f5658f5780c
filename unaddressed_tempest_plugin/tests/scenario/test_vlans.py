"""Tagged frames between unaddressed ports."""

import contextlib
from collections.abc import Iterator

from tempest.lib import decorators

from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud.cloud import Vm
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.traffic import frames
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.frames import Frames

TAG = 100


class VlanTest(ScenarioTest):
    @checks("N4")
    @needs.needs(needs.extension("vlan-transparent"))
    @decorators.idempotent_id("358b2b6c-e819-46e3-aaa8-1dede0c863dd")
    def test_tags_survive_a_transparent_network(self) -> None:
        net = self.cloud.wire("net1", vlan_transparent=True)
        near, far = net.unaddressed_port(), net.unaddressed_port()
        self.cloud.boot(Vm("first", [near], capable=True), Vm("second", [far], capable=True))
        nics = Nic(self.cloud.guests[0], near), Nic(self.cloud.guests[1], far)
        probes = [Frames(f"vlan {tag}", sent_tag=tag, seen_tag=tag) for tag in (TAG, 4094)]

        self.assertNoAddress(*nics)
        self.traffic.delivered("tagged frames", Flow.between(*nics), probes)
        self.assertNoAddress(*nics)

        self.assertDownStops(Flow(nics), probes[0])

    @checks("N4", "P3", touches=["A4"])
    @needs.needs(needs.extension("trunk"))
    @decorators.idempotent_id("c2f9345b-db08-45b2-bff9-e159fc84fca9")
    def test_trunk_parent_and_subport(self) -> None:
        native, tagged = self.cloud.wire("net1"), self.cloud.wire("net2")
        parent = native.unaddressed_port()
        subport = tagged.unaddressed_port(mac_address=parent.mac)
        peers = native.unaddressed_port(), tagged.unaddressed_port()
        member = {"port_id": subport.id, "segmentation_type": "vlan", "segmentation_id": TAG}
        trunk = self.neutron.create("trunk", port_id=parent.id, sub_ports=[member])
        self.cloud.boot(Vm("first", [parent], capable=True), Vm("second", peers, capable=True))
        nic = Nic(self.cloud.guests[0], parent)
        on_native, on_tagged = (Nic(self.cloud.guests[1], port) for port in peers)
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

        @contextlib.contextmanager
        def removed() -> Iterator[None]:
            self.os_primary.trunks_client.delete_subports_from_trunk(trunk["id"], [member])
            yield
            self.os_primary.trunks_client.add_subports_to_trunk(trunk["id"], [member])

        self.traffic.blocked("without the subport", [Flow((on_tagged, sub))], removed(), inward)
