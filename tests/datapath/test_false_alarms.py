# SPDX-License-Identifier: Apache-2.0
"""Healthy clouds and guests of other kinds pass, and their faults are still found."""

import time

import netaddr
import netns
import pytest
from scenes import ALIASES, IP1, RANGES, failure, running_nat

from unaddressed_tempest_plugin.appliances.bridge import Bridge
from unaddressed_tempest_plugin.appliances.router import Router
from unaddressed_tempest_plugin.guest.nic import give_addresses
from unaddressed_tempest_plugin.guest.shell import GuestError
from unaddressed_tempest_plugin.traffic import datagrams, frames
from unaddressed_tempest_plugin.traffic.checker import IP_PROBES, LOSS, PING
from unaddressed_tempest_plugin.traffic.flow import Flow

pytestmark = pytest.mark.root
PROBES = {probe.name: probe for probe in IP_PROBES}
FRAGMENTS = datagrams.TUNNELS[-2:]


@pytest.mark.parametrize("ends", ["tiny", "python", "cirros"])
@pytest.mark.parametrize(
    "rule, said",
    [
        ("oifname third-net2 ip protocol tcp drop", "Lost on net2"),
        ("oifname middle-net2 tcp flags & (syn|ack) == syn|ack drop", "Lost on net2"),
        ("oifname third-net2 tcp flags & syn == 0 drop", "Lost on net2"),
        ("oifname middle-net1 ip length > 500 drop", "Lost on net1"),
        ("oifname third-net2 ip length > 500 @th,3200,32 set 0", "Altered on net2"),
    ],
)
def test_each_listener_with_each_fault(make_world, traffic, ends, rule, said):
    world = make_world(ends)
    nat = running_nat(world)
    world.filter(rule)
    check = failure(traffic, traffic.delivered, "NAT", nat.flows[:1], [PROBES["tcp"]])
    assert check.problem.startswith(said)


@pytest.mark.parametrize("ends", ["tiny", "cirros"])
def test_another_nic_that_the_image_set_up_in_the_same_range(make_world, traffic, ends):
    world = make_world(ends)
    world.inside("first", f"ip address add {IP1}/24 dev net1; ip link set net1 up")
    one, other = world.nic("first", "net2"), world.nic("fourth", "net2")
    give_addresses(one, other, netaddr.IPNetwork("192.0.2.0/24"))
    flows = Flow.between(one, other)
    traffic.delivered("exchange", flows, [PROBES["tcp"]] if ends == "cirros" else IP_PROBES)
    assert traffic.record.checks[-1].ok


def bridged(world, addresses=(None,) * 4):
    bridge = Bridge(world.line(addresses))
    bridge.start()
    return bridge


def routed(world):
    router = Router(world.line(), ALIASES, RANGES)
    router.start()
    return router


def bridged_ip(world):
    bridge = bridged(world, netns.V4)
    for flow in bridge.flows:
        flow.sender.route(flow.to)
    return bridge


def nat6(world):
    return running_nat(world, netns.V6, ("2001:db8:1::99", "2001:db8:2::99"))


@pytest.mark.parametrize("port", ["first-net1", "middle-net1"])
@pytest.mark.parametrize("start", [running_nat, routed, bridged_ip, nat6, bridged])
def test_each_hop_is_probed_at_its_own_mtu(make_world, traffic, start, port):
    world = make_world("tiny" if start in (nat6, bridged) else "cirros")
    world.mtus = {"net1": 9000, "net2": 1500}
    flows = start(world).flows
    probes = [frames.UNICAST, frames.EVERY_KIND[4]] if start is bridged else [PING, PROBES["mtu"]]
    for _ in range(2):  # it leaves nothing in a guest that spoils the next one
        traffic.delivered("jumbo", flows, probes)
    assert len(traffic.record.checks[-1].rows) == 6
    world.filter(f"oifname {port} meta length > 1600 drop")
    check = failure(traffic, traffic.delivered, "jumbo", flows, probes)
    assert check.problem.startswith("Lost on net1") and check.blamed == ["net1"]


def test_a_switch_may_join_fragments(world, traffic):
    bridge = bridged(world)
    world.switch(
        """
        for f in /proc/sys/net/bridge/*-call-ip*; do echo 1 >$f; done
        for tool in iptables ip6tables; do $tool -A FORWARD -m conntrack --ctstate NEW; done
        """
    )
    traffic.delivered("fragments", bridge.flows, FRAGMENTS)


@pytest.mark.parametrize("probe", FRAGMENTS, ids=["4", "6"])
def test_an_altered_fragment_is_placed(world, traffic, probe):
    bridge = bridged(world)
    world.filter("oifname third-net2 meta length > 500 @th,3200,32 set 0")
    check = failure(traffic, traffic.delivered, "fragments", bridge.flows[:1], [probe])
    assert check.problem.startswith("Altered on net2")


@pytest.mark.parametrize(
    "tools, rules",
    [
        ("tiny", "iptables -P FORWARD DROP; iptables -A INPUT -p tcp -j REJECT"),
        ("tiny", "iptables -t raw -A PREROUTING -j DROP; iptables -P OUTPUT DROP"),
        ("python", "iptables -N ufw; iptables -A ufw -j DROP; iptables -A INPUT -j ufw"),
        ("python", "iptables-legacy -P INPUT DROP; iptables-legacy -A FORWARD -j DROP"),
        (
            "python",
            "nft 'add table inet f; add chain inet f c "
            "{ type filter hook prerouting priority 10; policy drop; }'",
        ),
    ],
)
def test_the_images_own_firewall_is_cleared(make_world, traffic, tools, rules):
    world = make_world(tools, tools)
    (world.folder / tools / "iptables-legacy").symlink_to("/usr/sbin/iptables-legacy")
    for guest in world.guests:
        world.inside(guest, rules)
    traffic.delivered("NAT", running_nat(world).flows[:1], [PING, PROBES["tcp"]])


@pytest.mark.parametrize("tools, mtu", [("tiny", 1400), ("tiny", 8942), ("python", 8942)])
def test_a_capture_that_falls_behind_is_no_loss(make_world, traffic, tools, mtu):
    world = make_world(tools)
    world.mtus = {"net1": mtu, "net2": mtu}
    nat = running_nat(world)
    third = nat.line.third
    job = traffic._kept.on([third])[third].job
    third.guest.run(f"read pid <{job.file}.pid; kill -STOP $pid")
    third.guest.spawn(f"sh -c '/bin/sleep 2; kill -CONT $(cat {job.file}.pid)'")
    if (tools, mtu) == ("tiny", 8942):
        with pytest.raises(GuestError, match=r"guest third.*capture on net2 missed"):
            traffic.delivered("NAT", nat.flows[:1], [LOSS])
    else:
        traffic.delivered("NAT", nat.flows[:1], [LOSS])


@pytest.mark.parametrize("tools", ["tiny", "python"])
def test_a_slow_path_passes_and_is_not_taken_for_silence(make_world, traffic, tools):
    world, traffic.patience = make_world(tools, tools), 3
    nat = running_nat(world)
    world.delay("third-net2", 0.6)
    with traffic.listening_for_leaks(nat.line):
        traffic.delivered("NAT", nat.flows, [PING, PROBES["udp"]])
    assert failure(traffic, traffic.silent, "on", nat.flows[:1]).problem.startswith("Not blocked")


def test_a_slow_leak_is_seen(world, traffic):
    nat = running_nat(world)
    world.delay("third-net2", 1.2)
    world.mirror("first-net1", "ether type 0x88b5", "outer")
    assert failure(traffic, traffic.isolated, nat.line).problem.startswith("Leak from net1 to net2")


@pytest.mark.parametrize("which", ["ip protocol tcp", "ip protocol tcp ip length > 500"])
def test_a_neighbours_broadcasts_are_no_progress(world, traffic, which):
    nat, traffic.patience = running_nat(world), 1
    neighbour = world.nic("standby", "net2")
    neighbour.add_address("198.51.100.9/24")
    neighbour.guest.spawn("ping -q -b -c 400 -i 0.125 -s 1300 198.51.100.255")
    world.filter(f"oifname third-net2 {which} drop")
    began = time.monotonic()
    check = failure(traffic, traffic.delivered, "NAT", nat.flows[:1], [PROBES["tcp"]])
    assert check.problem.startswith("Lost on net2") and time.monotonic() - began < 20


def test_a_dead_path_gets_one_probe_each_way(world, traffic):
    nat = running_nat(world)
    world.filter("drop")
    check = failure(traffic, traffic.delivered, "NAT", nat.flows)
    assert ([row.probe for row in check.rows], check.blamed) == (["icmp"] * 2, ["net1", "net2"])
