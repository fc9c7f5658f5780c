# SPDX-License-Identifier: Apache-2.0
"""Each fault is blamed on the network or the guest that has it."""

import subprocess

import pytest
from scenes import ALIASES, RANGES, failure, running_nat

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.appliances.bridge import Bridge
from unaddressed_tempest_plugin.appliances.router import Router
from unaddressed_tempest_plugin.guest.shell import GuestError
from unaddressed_tempest_plugin.traffic import artifacts
from unaddressed_tempest_plugin.traffic.checker import IP_PROBES, PING, TrafficError
from unaddressed_tempest_plugin.traffic.pairs import Pairs
from unaddressed_tempest_plugin.traffic.ping import Pinging

pytestmark = pytest.mark.root

PROBES = {probe.name: probe for probe in IP_PROBES}


@pytest.mark.parametrize(
    "rule, probe, place, field",
    [
        ("oifname first-net1 ip ttl set 9", "icmp", "net1", "TTL"),
        ("oifname middle-net1 ip ttl set 1", "icmp", "net1", "TTL"),
        ("oifname third-net2 udp sport set 7", "udp", "net2", "source port"),
        ("oifname middle-net1 ether daddr set 02:00:00:00:00:99", "icmp", "net1", "MAC"),
        ("oifname middle-net1 icmp checksum set 1", "icmp", "net1", "checksum"),
    ],
)
def test_other_changes_are_placed(world, traffic, rule, probe, place, field):
    nat = running_nat(world)
    world.filter(rule)
    check = failure(traffic, traffic.delivered, "NAT", nat.flows[:1], [PROBES[probe]])
    assert check.blamed == [place]
    assert f"{field} changed" in check.diagnosis


def test_a_receiver_that_ignores_pings_is_the_guests_problem(world, traffic):
    nat = running_nat(world)
    world.inside("third", "echo 1 >/proc/sys/net/ipv4/icmp_echo_ignore_all")
    with pytest.raises(GuestError, match="Lost inside the guest third"):
        traffic.delivered("NAT", nat.flows[:1], [PING])


def test_a_packet_that_came_with_an_unfinished_checksum_blames_nobody(world, traffic):
    nat = running_nat(world)  # a veth offloads TCP's checksum
    world.inside("middle", "iptables -A FORWARD -p tcp -j DROP")
    check = failure(traffic, traffic.delivered, "NAT", nat.flows[:1], [PROBES["tcp"]])
    assert check.blamed == []
    assert "Either checksum offload is broken on net1, or middle dropped it" in check.diagnosis


def test_a_failed_check_saves_a_capture_of_each_nic(world, traffic, tmp_path, monkeypatch):
    monkeypatch.setattr(artifacts, "MAX_BYTES", 3000)
    nat, traffic.artifacts = running_nat(world), tmp_path / "artifacts"
    traffic.delivered("NAT", nat.flows[:1], [PING])
    assert not traffic.artifacts.exists()
    world.filter("oifname third-net2 drop")
    failure(traffic, traffic.delivered, "../NAT", nat.flows[:1], [PING])
    files = list(traffic.artifacts.iterdir())
    assert len(files) == 4
    for file in files:
        assert file.stat().st_size <= 3000
        assert b"echo request" in subprocess.check_output(["tcpdump", "-Z", "root", "-nr", file])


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
    with pytest.raises(GuestError, match="Lost inside the guest middle"):
        traffic.delivered("NAT", nat.flows[:1], [PING])
    assert traffic.record.checks[-1].blamed == ["middle"]


def test_nor_is_a_drop_inside_a_router(world, traffic):
    router = Router(world.line(), ALIASES, RANGES)
    router.start()
    world.inside("middle", "iptables -P FORWARD DROP")
    with pytest.raises(GuestError, match="Lost inside the guest middle"):
        traffic.delivered("wide", router.flows[:1], [Pairs(*RANGES, 10)])


@pytest.mark.parametrize("heard", [0, 1])
def test_silence_in_one_direction_does_not_hide_the_other(world, traffic, heard):
    nat = running_nat(world)
    traffic.delivered("NAT", nat.flows, [PING])
    quiet = nat.flows[1 - heard].sender
    world.filter(f"iifname {quiet.port.id} icmp type echo-request drop")
    check = failure(traffic, traffic.silent, "off", nat.flows)
    assert [row.ok for row in check.rows] == [n != heard for n in (0, 1)]


def test_a_capture_that_died_since_the_last_check_is_never_silence(world, traffic):
    nat = running_nat(world)
    traffic.delivered("NAT", nat.flows[:1], [PING])
    job = traffic._kept.on([nat.line.third])[nat.line.third].job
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


@pytest.mark.parametrize("match", ["ether type arp", "ip protocol icmp"])
@pytest.mark.parametrize("host", ["other", "same", ""])
def test_a_loss_between_hosts_says_so(world, traffic, match, host):
    nat = running_nat(world)
    nat.guest.host, nat.line.third.guest.host = "same", host
    world.filter(f"oifname third-net2 {match} drop")
    with pytest.raises(TrafficError) as caught, traffic.listening_for_leaks(nat.line):
        traffic.delivered("NAT", nat.flows[:1], [PING])
    apart, said = host == "other", str(caught.value)
    assert list(caught.value.lost_between_hosts) == [(nat.line.right, nat.line.third)] * apart
    assert ("The two ports are on different hosts" in said) == apart
    assert "The cause may be at the sender's port, at the receiver's port" in said


@pytest.mark.parametrize(
    "rule, near, far",
    [
        ("oifname third-net2 ether type arp", "middle", "third"),
        ("oifname middle-net2", "third", "middle"),
    ],
)
def test_an_unanswered_arp_is_placed_by_what_else_arrives(world, traffic, rule, near, far):
    """OVN answers on the asker's own host, so third may never see a request that is answered."""
    nat = running_nat(world)
    world.filter(f"oifname third-net2 ether type arp drop; add rule bridge t c {rule} drop")
    with pytest.raises(TrafficError, match="middle got no ARP answer for third") as caught:
        traffic.isolated(nat.line)
    assert caught.value.headline == f"Lost on net2, between {near} and {far}."


def test_a_neighbours_broadcasts_do_not_show_that_a_probe_came(world, traffic):
    nat, neighbour = running_nat(world), world.nic("neighbour", "net1")
    neighbour.add_address("192.0.2.9/24")
    neighbour.guest.spawn("ping -q -b -l 100 -i 0.005 192.0.2.255")
    world.filter("iifname first-net1 drop")
    assert failure(traffic, traffic.silent, "off", nat.flows[:1], reaches=1).blamed == ["net1"]


def test_a_tcpdump_that_crashes_gives_way_to_python(make_world, traffic):
    world = make_world("python")
    (crashes := world.folder / "python/tcpdump").write_text("#!/bin/sh\nkill -SEGV $$\n")
    crashes.chmod(0o755)
    world.guests["third"].tools.add("tcpdump")
    traffic.delivered("NAT", running_nat(world).flows, [PING])
    assert "tcpdump" not in world.guests["third"].tools
