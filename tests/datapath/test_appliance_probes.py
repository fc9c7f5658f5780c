# SPDX-License-Identifier: Apache-2.0
"""Failover, multicast and tunnels: they pass when all is well, and name the hop when not."""

import subprocess

import pytest
from scenes import ALIASES, failure

from unaddressed_tempest_plugin.appliances.bridge import Bridge
from unaddressed_tempest_plugin.appliances.failover import VIRTUAL_MACS, Failover
from unaddressed_tempest_plugin.appliances.nat import Nat
from unaddressed_tempest_plugin.traffic import artifacts, datagrams
from unaddressed_tempest_plugin.traffic.checker import PING
from unaddressed_tempest_plugin.traffic.flow import Flow, Line
from unaddressed_tempest_plugin.traffic.stream import Stalled, streaming

pytestmark = pytest.mark.root

PROBES = {probe.name: probe for probe in datagrams.TUNNELS + datagrams.MULTICAST}


@pytest.fixture
def bridge(world):
    bridge = Bridge(world.line([None] * 4))
    bridge.start()
    return bridge


@pytest.fixture
def pair(world):
    line = world.line()
    other = Line(line.first, world.nic("standby", "net1"), world.nic("standby", "net2"), line.third)
    return Failover(line, other, *ALIASES)


def test_every_packet_arrives_and_is_well_formed(traffic, bridge, tmp_path):
    traffic.delivered("all", bridge.flows, list(PROBES.values()))
    artifacts.save(tmp_path / "out", "all", traffic._kept.on([bridge.line.third]).values())
    (file,) = (tmp_path / "out").iterdir()
    shown = subprocess.check_output(["tcpdump", "-Z", "root", "-vvnr", file], text=True)
    for words in "GREv0", "ESP(spi", "AH(", "sctp", "[INIT]", "igmp v2 report", "listener report":
        assert words in shown
    assert "[udp sum ok]" in shown and "[icmp6 sum ok]" in shown
    assert "bad cksum" not in shown and "bad udp cksum" not in shown and "bad igmp" not in shown


@pytest.mark.parametrize(
    "rule, probe, said",
    [
        ("ip protocol gre drop", "gre", "Lost"),
        ("ip protocol sctp drop", "sctp", "Lost"),
        ("ip6 nexthdr esp drop", "esp, IPv6", "Lost"),
        ("ip frag-off & 0x1fff != 0 drop", "fragments", "Lost"),
        ("ip6 nexthdr 44 drop", "fragments, IPv6", "Lost"),
        ("ip dscp set 0", "dscp", "DSCP changed from 46 to 0"),
        ("ip6 dscp set 0", "dscp, IPv6", "DSCP changed from 46 to 0"),
    ],
)
def test_a_fault_is_placed(world, traffic, bridge, rule, probe, said):
    world.filter(f"oifname third-net2 {rule}")
    check = failure(traffic, traffic.delivered, probe, bridge.flows[:1], [PROBES[probe]])
    assert check.blamed == ["net2"]
    assert said in check.diagnosis


def test_each_receiver_must_hear_multicast_also_through_a_snooping_switch(world, traffic):
    world.switch("ip link set net1 type bridge mcast_snooping 1 mcast_querier 1")
    line = world.line([None] * 4)
    flow = Flow((line.left, line.first), other_receivers=(world.nic("standby", "net1"),))
    traffic.delivered("multicast", [flow], datagrams.MULTICAST)
    assert b"233.252.0.1" in (groups := world.switch("bridge mdb")) and b"ff02::12" in groups

    world.filter("oifname standby-net1 ip daddr 224.0.0.0/24 drop")
    check = failure(traffic, traffic.delivered, "multicast", [flow], datagrams.MULTICAST[:1])
    assert "and standby's port" in check.problem


def test_failover_moves_the_traffic_and_back(traffic, pair):
    with pair.watched(), streaming(pair.active.flows[0]) as stream:
        for name in "standby", "middle":
            with stream.paused_by_the_test():
                pair.move()
            stream.await_replies(10, count=30)
            assert pair.active.guest.name == name
            traffic.delivered(name, pair.active.flows, [PING])
        assert stream.own_pause > 0
        assert not pair.standby_got_traffic()
    for flow, announcement in pair.announcements:
        traffic.delivered("ARP", [flow], [announcement])


def test_a_mac_that_stays_on_the_old_port_is_placed(world, traffic, pair):
    world.switch(f"bridge fdb replace {VIRTUAL_MACS[0]} dev middle-net1 master static sticky")
    pair.move()
    assert failure(traffic, traffic.delivered, "", pair.active.flows[:1], [PING]).blamed == ["net1"]


def test_a_stuck_mac_is_known_even_after_it_came_free(world, traffic, pair):
    entry = f"{VIRTUAL_MACS[0]} dev middle-net1 master"
    world.switch(f"bridge fdb replace {entry} static sticky")
    with pair.watched(), streaming(pair.active.flows[0]) as stream:
        pair.move()
        with pytest.raises(Stalled):
            stream.await_replies(3)
        world.switch(f"bridge fdb del {entry}")
        stream.await_replies(10)
        assert pair.standby_got_traffic()
        pair.move()
        assert pair.standby_got_traffic()


def test_a_loss_elsewhere_is_not_a_stuck_mac(world, pair):
    world.filter("oifname standby-net1 drop")
    with pair.watched(), streaming(pair.active.flows[0]) as stream:
        stream.await_replies(10, count=30)
        pair.move()
        with pytest.raises(Stalled):
            stream.await_replies(3)
        assert not pair.standby_got_traffic()


def test_proxy_arp_needs_no_address(world, traffic):
    nat = Nat(world.line(), *ALIASES)
    nat.line.third.pin(nat.first_alias, nat.line.right.mac)
    nat.answer_arp(nat.line.left, nat.third_alias)
    nat.start()
    traffic.timeout = 5
    traffic.delivered("NAT", nat.flows, [PING])
    assert nat.line.left.addresses() == []
