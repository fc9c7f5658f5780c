# SPDX-License-Identifier: Apache-2.0
"""The tables of protocols arrive with each set of tools, and a row that does not is named."""

import unittest

import netns
import pytest
from scenes import failure

from unaddressed_tempest_plugin.appliances.bridge import Bridge
from unaddressed_tempest_plugin.traffic import datagrams, frames, protocols
from unaddressed_tempest_plugin.traffic.flow import Flow

pytestmark = pytest.mark.root

BRIDGED = [
    datagrams.UDP,
    *protocols.APPLIANCE,
    protocols.ASYMMETRIC,
    protocols.CARRIER,
    protocols.STACKED_TAGS,
    protocols.SIZES,
    protocols.TCP_AND_ECN,
]


def one_hop(world):
    line = world.line([None] * 4)
    return Flow((line.first, line.left))


@pytest.mark.parametrize("tools, mtu", [("tiny", 1400), ("python", 1400), ("busybox", 9000)])
def test_all_arrive(make_world, monkeypatch, traffic, tools, mtu):
    applets = [f"busybox:{t}" if t in ("sh", "dd") else t for t in netns.TOOLSETS["tiny"]]
    monkeypatch.setitem(netns.TOOLSETS, "busybox", [*applets, "busybox"])
    world = make_world(tools, tools)
    assert ("busybox-echo" in world.guests["first"].tools) == (tools == "busybox")
    world.mtus = {"net1": mtu, "net2": mtu}
    bridge = Bridge(world.line([None] * 4))
    world.switch("ip link set first-net1 type bridge_slave group_fwd_mask 0xfffd")
    traffic.delivered("link", bridge.line.ways_out[0].and_back()[1:], [protocols.LINK_CONTROL])
    bridge.start()
    traffic.delivered("bridged", bridge.flows[:1], BRIDGED)
    rows = traffic.record.checks[-1].rows
    assert [len(row.attempts) for row in rows] == [1] * len(BRIDGED)


@pytest.mark.parametrize(
    "rule, probe, said",
    [
        (
            "udp sport 67 drop",
            protocols.ADDRESS_ASSIGNMENT,
            "DHCP unicast ACK, DHCP NAK, DHCP relay, DHCP offer to a relay",
        ),
        (
            "icmpv6 type nd-router-advert drop",
            protocols.NEIGHBOUR_DISCOVERY,
            "router advertisement, unicast router advertisement, virtual router advertisement",
        ),
        (
            "ip6 saddr :: drop",
            protocols.NEIGHBOUR_DISCOVERY,
            "lost: duplicate address detection, router solicitation from ::, MLDv2 report from ::",
        ),
        ("tcp sport 1723 tcp flags & syn == 0 drop", protocols.VPN_SETUP, "lost: PPTP answer"),
        ("meta length 47-50 drop", protocols.SIZES, "lost: 61 to 64 B"),  # without the header
        ("meta length 1400 drop", protocols.SIZES, "lost: 1414 B"),
        ("meta protocol ip meta length 48-49 drop", protocols.SIZES, "lost: 62 to 63 B"),
        ("meta protocol ip6 meta length 86 drop", protocols.SIZES, "lost: 100 B"),
        ("meta length > 100 drop", protocols.SIZES, "lost: 115 to 233 B, 606 not sent"),
        ("tcp flags & (syn | rst) == 0 drop", protocols.ASYMMETRIC, "ACK (IPv6), FIN, FIN (IPv6)"),
        (
            "meta l4proto tcp @th,160,16 0x0204 @th,176,16 set 1200",
            protocols.TCP_AND_ECN,
            "4 altered: MSS, MSS (IPv6)",
        ),
        ("ip ecn set not-ect", protocols.TCP_AND_ECN, "6 altered: ECT(0), ECT(1), CE"),
        ("ether type 8021ad drop", protocols.STACKED_TAGS, "lost: 802.1Q in 802.1ad"),
        (
            "counter",  # as any Linux bridge
            protocols.LINK_CONTROL,
            "lost: LLDP, LLDP for non-TPMR bridges, LACP, LACP marker, EAPOL start, EAPOL",
        ),
    ],
)
def test_a_fault_is_named(world, traffic, rule, probe, said):
    world.filter(rule)
    check = failure(traffic, traffic.delivered, "", [one_hop(world)], [probe])
    assert check.rows[0].got.endswith(said)
    assert check.blamed == ["net1"]


def test_all_pass_a_bridge_as_neutron_makes_it(world, traffic):
    """It snoops, and gives its packets to iptables. Our queries must not end its floods."""
    flow = one_hop(world)
    world.switch(
        "ip link set net1 type bridge mcast_snooping 1 nf_call_iptables 1 nf_call_ip6tables 1"
    )
    traffic.delivered("protocols", flow.and_back(), protocols.APPLIANCE)


def test_frames_to_many_macs_are_flooded_until_those_have_sent(world, traffic):
    there, back = one_hop(world).and_back()
    back = back.unheard_by(world.nic("bystander", "net1"))
    traffic.delivered("learn", [there], [frames.FromMany(0, 150), frames.FromMany(150, 150)])
    traffic.delivered("known", [back], [frames.ToMany(0, 300)])
    check = failure(traffic, traffic.delivered, "unknown", [back], [frames.ToMany(295, 10)])
    assert check.rows[-1].got == "5 packets"


def test_unicast_arp_reaches_only_its_mac(world, traffic):
    flow, bystander = one_hop(world), world.nic("bystander", "net1")
    traffic.delivered("learn", flow.and_back(), [frames.UNICAST])
    probe = protocols.ArpTo(flow.receiver.mac, "192.0.2.1", "192.0.2.9")
    traffic.delivered("ARP", [flow.unheard_by(bystander)], [probe])
    assert [row.got for row in traffic.record.checks[-1].rows] == ["2 frames intact", "silence"]


def test_none_is_sent_on_a_network_that_others_use(world, traffic):
    world.existing = True
    flow = one_hop(world)
    arp = protocols.ArpTo(flow.receiver.mac, "192.0.2.1", "192.0.2.9")
    before = flow.sender.counters()[1]
    for probe in *BRIDGED, protocols.LINK_CONTROL, arp, frames.FromMany(0, 1), frames.ToMany(0, 1):
        with pytest.raises(unittest.SkipTest):
            traffic.delivered("", [flow], [probe])
    harmless = frames.UNICAST.frames(flow, frames.Stamps())
    for tagged in protocols.STACKED_TAGS.frames(flow, frames.Stamps()):
        with pytest.raises(unittest.SkipTest):
            frames.inject(flow.sender, [*harmless, tagged], peer=flow.receiver)
    assert flow.sender.counters()[1] == before
