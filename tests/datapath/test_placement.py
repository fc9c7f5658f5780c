"""Each fault is blamed on the network or the guest that has it."""

import pytest
from scenes import ALIASES, RANGES, failure, running_nat

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.appliances.bridge import Bridge
from unaddressed_tempest_plugin.appliances.router import Router
from unaddressed_tempest_plugin.guest.shell import GuestError
from unaddressed_tempest_plugin.traffic.checker import IP_PROBES, PING
from unaddressed_tempest_plugin.traffic.pairs import Pairs
from unaddressed_tempest_plugin.traffic.ping import Pinging

pytestmark = pytest.mark.root

PROBES = {probe.name: probe for probe in IP_PROBES}


@pytest.mark.parametrize(
    "rule, probe, word, place",
    [
        ("oifname third-net2 ip protocol tcp drop", "tcp", "Lost", "net2"),
        ("oifname middle-net1 ip protocol udp drop", "udp", "Lost", "net1"),
        ("oifname middle-net2 ip protocol icmp drop", "icmp", "Lost", "net2"),
        ("oifname first-net1 ip protocol icmp drop", "icmp", "Lost", "net1"),
        ("oifname third-net2 ip length > 1300 drop", "mtu", "Lost", "net2"),
        ("oifname middle-net1 numgen inc mod 10 0 drop", "icmp", "Lost", "net1"),
        ("oifname third-net2 ip length > 500 @th,3200,32 set 0", "tcp", "Altered", "net2"),
        ("oifname middle-net1 ip length > 500 @th,3200,32 set 0", "udp", "Altered", "net1"),
    ],
)
def test_fault_is_placed(world, traffic, rule, probe, word, place):
    nat = running_nat(world)
    world.filter(rule)
    check = failure(traffic, traffic.delivered, "NAT", nat.flows[:1], [PROBES[probe]])
    assert check.blamed == [place]
    assert f"{word} on {place}" in check.diagnosis


def test_duplicates_are_placed(world, traffic):
    nat = running_nat(world)
    world.switch(
        "nft add table netdev t\n"
        "nft 'add chain netdev t c { type filter hook ingress device middle-net2 priority 0; }'\n"
        "nft add rule netdev t c dup to third-net2"
    )
    check = failure(traffic, traffic.delivered, "NAT", nat.flows[:1], [PING])
    assert "Duplicated on net2" in check.diagnosis


def test_dropped_arp_is_placed(world, traffic):
    nat = running_nat(world)
    world.filter("oifname third-net2 ether type arp drop")
    assert failure(traffic, traffic.isolated, nat.line).blamed == ["net2"]


def test_a_bridge_that_arp_cannot_cross_is_not_the_guests_problem(world, traffic, monkeypatch):
    monkeypatch.setattr("unaddressed_tempest_plugin.traffic.attempt.STARTUP", 2)
    # One request for each lookup: what is sent while it lasts never leaves the guest.
    world.inside(
        "first",
        "cd /proc/sys/net/ipv4/neigh/net1; echo 1 >mcast_solicit; echo 2000 >retrans_time_ms",
    )
    bridge = Bridge(world.line())
    bridge.flows[0].sender.route(bridge.flows[0].to)
    bridge.start()
    world.filter("oifname middle-net1 drop")
    check = failure(traffic, traffic.delivered, "bridge", bridge.flows[:1], [PROBES["mtu"]])
    assert check.blamed == ["net1"]


@pytest.mark.parametrize("which", ["", "-m statistic --mode nth --every 10 --packet 0"])
def test_a_drop_inside_the_forwarder_is_not_the_clouds(world, traffic, which):
    nat = running_nat(world)
    world.inside("middle", f"iptables -A FORWARD -i net1 {which} -j DROP")
    assert failure(traffic, traffic.delivered, "NAT", nat.flows[:1], [PING]).blamed == ["middle"]


def test_nor_is_a_drop_inside_a_router(world, traffic):
    router = Router(world.line(), ALIASES, RANGES)
    router.start()
    world.inside("middle", "iptables -P FORWARD DROP")
    check = failure(traffic, traffic.delivered, "wide", router.flows[:1], [Pairs(*RANGES, 10)])
    assert check.blamed == ["middle"]


def test_silence_before_the_forwarder_is_no_control(world, traffic):
    nat = running_nat(world)
    world.filter("oifname middle-net1 drop")
    assert failure(traffic, traffic.silent, "off", nat.flows[:1], reaches=1).blamed == ["net1"]


@pytest.mark.parametrize("heard", [0, 1])
def test_silence_in_one_direction_does_not_hide_the_other(world, traffic, heard):
    nat = running_nat(world)
    quiet = nat.flows[1 - heard].sender
    world.filter(f"iifname {quiet.port.id} icmp type echo-request drop")
    check = failure(traffic, traffic.silent, "off", nat.flows)
    assert [row.ok for row in check.rows] == [n != heard for n in (0, 1)]


def test_a_capture_that_died_since_the_last_check_is_never_silence(world, traffic):
    nat = running_nat(world)
    traffic.delivered("NAT", nat.flows[:1], [PING])
    job = traffic._captures[nat.line.third.port.id].job
    job.stop()
    waiting.until("tcpdump to end", job.code, 10, lambda code: code is not None, 0.05)
    with pytest.raises(GuestError, match=r"guest third.*died"):
        traffic.silent("off", nat.flows[:1])


def test_a_nic_that_went_is_the_guests_problem(world, traffic):
    nat = running_nat(world)
    world.inside("middle", "ip link del net2")
    with pytest.raises(GuestError, match=r"guest middle.*net2 .* is gone"):
        traffic.silent("off", nat.flows[:1])


def test_other_traffic_does_not_keep_a_dead_attempt_alive(world, traffic):
    nat = running_nat(world)
    world.filter("oifname middle-net2 drop")
    noise = Pinging(nat.flows[0], count=3000, interval=0.01, size=1000)
    failure(traffic, traffic.delivered, "NAT", nat.flows[:1], [PING])
    assert noise.job.code() is None


@pytest.mark.parametrize("tool", ["ping", "tcpdump"])
def test_a_broken_tool_is_never_silence(world, traffic, tool):
    nat = running_nat(world)
    (world.folder / "tiny" / tool).unlink()
    with pytest.raises(GuestError, match="not found"):
        traffic.silent("off", nat.flows)


def test_a_dead_listener_is_the_guests_problem(world, traffic):
    nat = running_nat(world)
    (world.folder / "tiny/socat").unlink()
    with pytest.raises(GuestError, match=r"guest third.*did not listen"):
        traffic.delivered("NAT", nat.flows[:1], [PROBES["tcp"]])
    assert traffic.record.checks[-1].blamed == ["third"]
