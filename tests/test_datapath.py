"""The real appliances and probes: they pass when all is well, and catch each false pass."""

import subprocess
import unittest

import netaddr
import netns
import pytest

from unaddressed_tempest_plugin.appliances.bridge import Bridge
from unaddressed_tempest_plugin.appliances.nat import Nat
from unaddressed_tempest_plugin.appliances.router import Router
from unaddressed_tempest_plugin.guest.shell import GuestError
from unaddressed_tempest_plugin.record import Record
from unaddressed_tempest_plugin.traffic import frames
from unaddressed_tempest_plugin.traffic.checker import IP_PROBES, PING, Checker, TrafficError
from unaddressed_tempest_plugin.traffic.pairs import Pairs
from unaddressed_tempest_plugin.traffic.stream import streaming

pytestmark = pytest.mark.root

ALIASES = A1, A2 = "192.0.2.254", "198.51.100.254"
IP1, IP3 = "192.0.2.2", "198.51.100.2"
RANGES = netaddr.IPNetwork("198.19.0.0/18"), netaddr.IPNetwork("198.19.64.0/18")
PROBES = {probe.name: probe for probe in IP_PROBES}


@pytest.fixture
def make_world(tmp_path, request):
    def make(*args, **kwargs):
        world = netns.World(tmp_path, *args, **kwargs)
        request.addfinalizer(world.close)
        return world

    return make


@pytest.fixture
def world(make_world):
    return make_world()


@pytest.fixture
def traffic():
    return Checker(Record(), lambda port: port.id, timeout=0, patience=0.4)


def running_nat(world, addresses=netns.V4, aliases=ALIASES):
    nat = Nat(world.line(addresses), *aliases)
    nat.pin_aliases()
    nat.start()
    return nat


def failure(traffic, check, *args, **kwargs):
    with pytest.raises(TrafficError, match="<-- WRONG"):
        check(*args, **kwargs)
    return traffic.record.checks[-1]


def plain_ping_passes(world):
    world.inside("first", f"ping -q -c 1 -W 5 {A1} >/dev/null")
    return True


@pytest.mark.parametrize(
    "ends, middle, omitted",
    [("tiny", "tiny", []), ("python", "python", []), ("cirros", "tiny", ["udp"])],
)
def test_nat(make_world, traffic, ends, middle, omitted):
    nat = running_nat(make_world(ends, middle))
    traffic.isolated(nat.line)
    traffic.delivered("NAT", nat.flows)
    check = traffic.record.checks[-1]
    assert (check.omitted, len(check.rows)) == (omitted, 8 - 2 * len(omitted))
    assert nat.line.left.addresses() == nat.line.right.addresses() == []
    nat.stop()
    traffic.silent("off", nat.flows, reaches=1)


@pytest.mark.parametrize("tools", ["tiny", "python"])
def test_ipv6_nat(make_world, traffic, tools):
    aliases = "2001:db8:1::99", "2001:db8:2::99"
    nat = running_nat(make_world(tools, tools), netns.V6, aliases)
    traffic.delivered("NAT", nat.flows)
    assert nat.line.left.addresses() == []


@pytest.mark.parametrize("tools", ["tiny", "python", "cirros"])
def test_router_counts_every_pair(make_world, traffic, tools):
    world = make_world(tools, tools)
    router = Router(world.line(), ALIASES, RANGES)
    router.start()
    pairs = Pairs(*RANGES, 450)
    traffic.delivered("wide", router.flows[:1], [pairs])
    assert traffic.record.checks[-1].rows[0].got == "450 pairs, 450 answered"

    world.filter(f"oifname third-net2 ip saddr {pairs.pairs[-1][0]} drop")
    check = failure(traffic, traffic.delivered, "wide", router.flows[:1], [pairs])
    assert (check.rows[0].got, check.blamed) == ("449 pairs, 449 answered", ["net2"])


@pytest.mark.parametrize("tools", ["tiny", "python"])
def test_bridge_carries_frames_and_their_tags(make_world, traffic, tools):
    world = make_world(tools, tools)
    bridge = Bridge(world.line([None] * 4))
    bridge.start()
    tagged = frames.Frames("vlan", sent_tag=7, seen_tag=7)
    traffic.delivered("frames", bridge.flows, [*frames.EVERY_KIND, tagged])
    failure(traffic, traffic.delivered, "", bridge.flows[:1], [frames.Frames("vlan", seen_tag=7)])

    world.filter("oifname middle-net1 ether type 0x88b5 drop")
    check = failure(traffic, traffic.delivered, "frames", bridge.flows[:1], frames.EVERY_KIND[:1])
    assert check.blamed == ["net1"]


def test_a_router_is_not_taken_for_a_bridge(world, traffic):
    router = Router(world.line(), ALIASES, RANGES)
    router.start()
    check = failure(traffic, traffic.delivered, "", Bridge(router.line).flows[:1], [PING])
    assert "ttl 63" in check.rows[0].got


# In each of these a plain ping passes.


def through_management(world, guest, destination, via):
    world.inside(guest, "for f in /proc/sys/net/ipv4/conf/*/rp_filter; do echo 0 >$f; done")
    world.inside(guest, f"ip route replace {destination} via {netns.MANAGEMENT[via]} dev mgmt")


def management_carries_it(world):
    world.inside("third", f"ip address add {A1}/32 dev lo")
    through_management(world, "first", A1, "third")


def masquerade(world):
    world.inside("middle", "iptables -t nat -I POSTROUTING -j MASQUERADE")
    through_management(world, "middle", "203.0.113.1", "third")


def dnat_alone(world):
    world.inside("middle", "iptables -t nat -F POSTROUTING")
    through_management(world, "middle", "203.0.113.1", "third")
    through_management(world, "third", IP1, "middle")


def middle_sends_through_management(world):
    through_management(world, "third", IP1, "middle")
    through_management(world, "middle", IP3, "third")


def replies_over_management(world):
    through_management(world, "middle", "203.0.113.1", "third")
    through_management(world, "third", A2, "middle")


def middle_answers_for_the_alias(world):
    world.inside("middle", f"iptables -t nat -F; ip address add {A1}/32 dev lo")


@pytest.mark.parametrize(
    "spoil",
    [
        management_carries_it,
        masquerade,
        dnat_alone,
        middle_sends_through_management,
        replies_over_management,
        middle_answers_for_the_alias,
    ],
)
def test_false_pass_is_caught(world, traffic, monkeypatch, spoil):
    monkeypatch.setattr("unaddressed_tempest_plugin.traffic.checker.STARTUP", 1)
    nat = running_nat(world)
    spoil(world)
    assert plain_ping_passes(world)
    with pytest.raises((TrafficError, GuestError), match=r"<-- WRONG|sent nothing on net1"):
        traffic.delivered("NAT", nat.flows[:1], [PING])


def test_replies_over_management_are_caught_by_the_counters(world, traffic):
    nat = running_nat(world)
    replies_over_management(world)
    check = failure(traffic, traffic.delivered, "NAT", nat.flows[:1], [PING])
    assert "not through third on net2" in check.rows[0].got


def test_a_cloud_router_is_caught_by_the_counters_and_the_control(world, traffic):
    nat = running_nat(world)
    world.switch(
        f"""
        ip address add {A1}/24 dev net1; ip address add {A2}/24 dev net2
        echo 1 >/proc/sys/net/ipv4/ip_forward
        iptables -t nat -A PREROUTING -d {A1} -j DNAT --to-destination {IP3}
        iptables -t nat -A POSTROUTING -o net2 -j SNAT --to-source {A2}
        """
    )
    for flow in nat.flows:
        flow.sender.unpin(flow.to)
    assert plain_ping_passes(world)
    check = failure(traffic, traffic.delivered, "NAT", nat.flows[:1], [PING])
    assert "not through middle on net1" in check.rows[0].got
    nat.stop()
    failure(traffic, traffic.silent, "off", nat.flows[:1], reaches=1)


@pytest.mark.parametrize("tools", ["tiny", "python"])
def test_joined_networks_are_caught_by_the_leak_probe(make_world, traffic, tools):
    world = make_world(tools, tools)
    nat = running_nat(world)
    world.switch("ip link set middle-net2 master net1; ip link set third-net2 master net1")
    assert plain_ping_passes(world)
    assert "Leak" in failure(traffic, traffic.isolated, nat.line).diagnosis


@pytest.mark.parametrize("address", ["169.254.1.1/16", "fe80::1/64"])
def test_an_address_on_a_data_nic_is_seen(world, address):
    nat = running_nat(world)
    world.inside("middle", "echo 0 >/proc/sys/net/ipv6/conf/net1/disable_ipv6")
    world.inside("middle", f"ip address add {address} dev net1")
    assert plain_ping_passes(world)
    assert nat.line.left.addresses() == [address]


# Faults that a small ping misses, and where each is placed.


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
    monkeypatch.setattr("unaddressed_tempest_plugin.traffic.checker.STARTUP", 2)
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


def test_a_drop_inside_the_forwarder_is_not_the_clouds(world, traffic):
    nat = running_nat(world)
    world.inside("middle", "iptables -P FORWARD DROP")
    assert failure(traffic, traffic.delivered, "NAT", nat.flows[:1], [PING]).blamed == ["middle"]


def test_silence_before_the_forwarder_is_no_control(world, traffic):
    nat = running_nat(world)
    world.filter("oifname middle-net1 drop")
    assert failure(traffic, traffic.silent, "off", nat.flows[:1], reaches=1).blamed == ["net1"]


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


@pytest.mark.parametrize("promised, error", [(True, GuestError), (False, unittest.SkipTest)])
def test_a_forwarder_without_iptables(make_world, promised, error):
    with pytest.raises(error, match=r"no iptables or nft: .*unaddressed-lab image"):
        running_nat(make_world("cirros", "cirros", promised))


def test_reset_undoes_an_appliance(world, traffic):
    running_nat(world)
    for guest in world.guests.values():
        guest.reset()
    router = Router(world.line(), ALIASES, RANGES)
    router.start()
    traffic.delivered("untranslated", router.flows, [PING])
    assert f"from {IP1}," in traffic.record.checks[-1].rows[0].got


def test_a_stream_shows_its_gap(world):
    nat = running_nat(world)
    with streaming(nat.flows[0]) as stream:
        stream.await_replies(10, count=3)
        nat.stop()
        with pytest.raises(AssertionError, match="last saw 0"):
            stream.await_replies(1, count=3)
        nat.start()
        stream.await_replies(10, count=3)
        assert stream.longest_gap() >= 1


def test_any_bytes_reach_a_guest_whole(world):
    guest, content = world.guests["first"], bytes(range(256)) + b"'%s\\n$(x)\x01123"
    assert guest.shell.run(f"cat {guest.file(content)}") == content


def test_a_dropped_connection_is_the_guests_problem(world):
    subprocess.run(["kill", "-KILL", str(world.pids["first"])], check=True)
    with pytest.raises(GuestError, match="lost its SSH connection"):
        world.guests["first"].run("while :; do :; done", timeout=10)
