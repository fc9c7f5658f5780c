# SPDX-License-Identifier: Apache-2.0
"""A frame that reaches the other network, or a NIC that it is not for, fails the check."""

import pytest
from scenes import failure, running_nat

from unaddressed_tempest_plugin.traffic import frames
from unaddressed_tempest_plugin.traffic.checker import PING, TrafficError
from unaddressed_tempest_plugin.traffic.flow import Flow

pytestmark = pytest.mark.root

BROADCAST, UNICAST = "ether daddr ff:ff:ff:ff:ff:ff", "@ll,7,1 0"


@pytest.mark.parametrize("tools", ["tiny", "python"])
def test_joined_networks(make_world, traffic, tools):
    world = make_world(tools, tools)
    nat = running_nat(world)
    world.switch("ip link set middle-net2 master net1; ip link set third-net2 master net1")
    assert failure(traffic, traffic.isolated, nat.line).problem.startswith("Leak")


@pytest.mark.parametrize(
    "ends, source, match, target",
    [
        ("tiny", "first-net1", f"{UNICAST} ether type ip", "third-net2"),
        ("tiny", "first-net1", BROADCAST, "third-net2"),
        ("tiny", "first-net1", "ether type 0x88b5", "middle-net2"),
        ("tiny", "middle-net1", BROADCAST, "third-net2"),
        ("tiny", "third-net2", "ip daddr 224.0.0.0/4", "first-net1"),
        ("python", "middle-net2", UNICAST, "first-net1"),
        ("cirros", "first-net1", BROADCAST, "third-net2"),
        ("cirros", "third-net2", UNICAST, "middle-net1"),
    ],
)
def test_one_way_copies(make_world, traffic, ends, source, match, target):
    world = make_world(ends)
    nat = running_nat(world)
    world.mirror(source, match, target)
    check = failure(traffic, traffic.isolated, nat.line)
    assert check.problem.startswith(f"Leak from {source[-4:]} to {target[-4:]}")
    assert sorted(check.blamed) == ["net1", "net2"]


@pytest.mark.parametrize("protocol", ["icmp", "tcp"])
def test_copies_of_the_blocks_own_traffic(world, traffic, protocol):
    nat = running_nat(world)
    world.mirror("first-net1", f"ip protocol {protocol}", "third-net2")
    leak = pytest.raises(TrafficError, match=r"^Leak from net1 to net2")
    with leak, traffic.listening_for_leaks(nat.line):
        traffic.delivered("NAT", nat.flows[:1])
    assert {place for check in traffic.record.checks for place in check.blamed} == {"net1", "net2"}


def test_endpoints_with_no_address(world, traffic):
    line = world.line([None] * 4)
    traffic.isolated(line)
    world.mirror("third-net2", BROADCAST, "first-net1")
    assert failure(traffic, traffic.isolated, line).problem.startswith("Leak from net2 to net1")


def test_a_listener_must_hear_nothing(world, traffic):
    flow = running_nat(world).flows[0]
    traffic.delivered("until the switch has learnt the MACs", [flow], [PING])
    flow = flow.unheard_by(world.nic("standby", "net1"))
    traffic.delivered("NAT", [flow], [PING])
    world.mirror("first-net1", "ip protocol icmp", "standby-net1")
    check = failure(traffic, traffic.delivered, "NAT", [flow], [PING])
    assert check.problem.startswith("Stray copies on net1: standby's port")
    assert (check.blamed, check.listeners) == (["net1"], ["standby"])


def test_a_listener_that_has_died_proves_nothing(world, traffic):
    flow, bystander = running_nat(world).flows[0], world.nic("standby", "net1")
    traffic.delivered("broadcast", [Flow((flow.sender, bystander))], [frames.TO_ALL])
    world.filter("oifname standby-net1 drop")
    traffic.delivered("NAT", [flow.unheard_by(bystander)], [PING])
    assert failure(traffic, traffic.finish).blamed == ["net1"]


def test_listeners_of_each_other_are_proved_alive_once(world, traffic):
    sender, one, other = (world.nic(name, "net1") for name in ("a", "b", "c"))
    traffic.delivered(
        "learn", Flow.between(sender, one) + Flow.between(sender, other), [frames.UNICAST]
    )
    for receiver, listener in (one, other), (other, one):
        traffic.delivered("one", [Flow((sender, receiver)).unheard_by(listener)], [frames.UNICAST])
    traffic.finish()
    assert [check.title for check in traffic.record.checks[3:]] == ["after: one"]
