# SPDX-License-Identifier: Apache-2.0
"""Broken set-ups in which a plain ping passes."""

import shutil

import netns
import pytest
from scenes import A1, A2, IP1, IP3, failure, running_nat

from unaddressed_tempest_plugin.guest.shell import GuestError
from unaddressed_tempest_plugin.traffic.checker import PING, TrafficError
from unaddressed_tempest_plugin.traffic.transfer import Burst

pytestmark = pytest.mark.root


def plain_ping_passes(world):
    world.inside("first", f"ping -q -c 1 -W 5 {A1} >/dev/null")
    return True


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
    monkeypatch.setattr("unaddressed_tempest_plugin.traffic.attempt.STARTUP", 1)
    nat = running_nat(world)
    spoil(world)
    assert plain_ping_passes(world)
    said = r"<-- WRONG|sent nothing on net1|changed during the test"
    with pytest.raises((TrafficError, GuestError), match=said):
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


@pytest.mark.parametrize("address", ["169.254.1.1/16", "fe80::1/64"])
def test_an_address_on_a_data_nic_is_seen(world, address):
    nat = running_nat(world)
    world.inside("middle", "echo 0 >/proc/sys/net/ipv6/conf/net1/disable_ipv6")
    world.inside("middle", f"ip address add {address} dev net1")
    assert plain_ping_passes(world)
    assert nat.line.left.addresses() == [address]


@pytest.mark.parametrize("protocol", ["tcp", "udp"])
def test_a_forwarder_whose_capture_misses_the_last_packets_hides_nothing(world, traffic, protocol):
    def fall_behind(capture):
        read, room = capture.read, len(capture.packets) + 50
        capture.read = lambda: (read(), capture.packets.__delitem__(slice(room, None)))

    nat = running_nat(world)
    traffic.delivered("NAT", nat.flows[:1], [PING])
    for capture in traffic._kept.on([nat.line.left, nat.line.right]).values():
        fall_behind(capture)
    spoil = {"tcp": "dup to third-net2", "udp": "@nh,448,32 set 0xdeadbeef"}[protocol]
    world.on_frames_from("middle-net2", f"meta l4proto {protocol} numgen inc mod 100 > 66 {spoil}")
    check = failure(traffic, traffic.delivered, "NAT", nat.flows[:1], [Burst(protocol)])
    assert "between the two ends" in check.diagnosis


def test_a_late_copy_is_seen_though_reading_the_captures_outlasts_the_wait(world, traffic):
    nat = running_nat(world)
    traffic.delivered("NAT", nat.flows[:1], [PING])
    late = world.delay_line("third-net2", 0.6)
    world.on_frames_from("middle-net2", f"meta l4proto tcp dup to {late}")
    slow = traffic._kept.on([nat.line.right])[nat.line.right]  # it is read after the receiver's
    read = slow.read
    slow.read = lambda: (nat.guest.shell.run(f"{shutil.which('sleep')} 1.1"), read())[1]
    check = failure(traffic, traffic.delivered, "NAT", nat.flows[:1], [Burst("tcp")])
    assert check.problem.startswith("Duplicated on net2")
