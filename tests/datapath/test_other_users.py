# SPDX-License-Identifier: Apache-2.0
"""On a network that the test did not make, nothing is sent that could disturb its users."""

import unittest

import pytest
from scenes import ALIASES, RANGES, running_nat

from unaddressed_tempest_plugin.appliances.bridge import Bridge
from unaddressed_tempest_plugin.appliances.failover import Announcement, Failover
from unaddressed_tempest_plugin.appliances.nat import Nat
from unaddressed_tempest_plugin.appliances.router import Router
from unaddressed_tempest_plugin.traffic import datagrams, frames
from unaddressed_tempest_plugin.traffic.checker import PING
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.pairs import Pairs

pytestmark = pytest.mark.root


def test_what_could_disturb_them_skips_and_sends_nothing(world, traffic):
    world.existing = True
    line = world.line()
    flow = Flow((line.left, line.first), "224.0.0.1")
    probes = [
        *datagrams.MULTICAST,
        PING,
        Announcement(line.left.mac, ALIASES[0]),
        frames.Frames("foreign", foreign=True),
        frames.Frames("tagged", sent_tag=7),
        frames.Frames("spanning tree", destination="01:80:c2:00:00:00"),
    ]
    before = [nic.counters()[1] for nic in line]
    for action in [
        lambda: Bridge(line),
        lambda: Failover(line, line, *ALIASES),
        lambda: line.left.add_address("192.0.2.9/24"),
        lambda: Nat(line, *ALIASES).answer_arp(line.left, ALIASES[0]),
        *(lambda probe=probe: traffic.delivered("", [flow], [probe]) for probe in probes),
    ]:
        with pytest.raises(unittest.SkipTest, match=r"\[unaddressed\] net1_network"):
            action()
    assert [nic.counters()[1] for nic in line] == before


@pytest.mark.parametrize("ends", ["tiny", "cirros"])
def test_nat_passes_and_no_neighbour_answers(make_world, traffic, ends):
    world = make_world(ends)
    world.existing, world.mtus["net1"] = True, 1500
    neighbour = world.nic("standby", "net1")
    world.inside("standby", "ip address add 192.0.2.9/24 dev net1")
    world.inside("standby", "echo 0 >/proc/sys/net/ipv4/icmp_echo_ignore_broadcasts")
    nat, before = running_nat(world), neighbour.counters()[1]
    with traffic.listening_for_leaks(nat.line):
        traffic.delivered("NAT", nat.flows)
    assert neighbour.counters()[1] == before


def test_a_router_passes_and_its_endpoints_answer_no_arp_for_the_range(world, traffic):
    world.existing = True
    router = Router(world.line(), ALIASES, RANGES)
    router.start()
    traffic.delivered("wide", router.flows[:1], [Pairs(*RANGES, 10)])
    said = router.guest.run(f"arping -D -c 1 -w 1 -I net1 {RANGES[0][5]}")
    assert "Received 0" in said
