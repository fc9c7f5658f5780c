# SPDX-License-Identifier: Apache-2.0
"""The real appliances and probes pass when all is well."""

import subprocess
import unittest

import pytest
from scenes import ALIASES, IP1, RANGES, failure, running_nat

from unaddressed_tempest_plugin.appliances.bridge import Bridge
from unaddressed_tempest_plugin.appliances.router import Router
from unaddressed_tempest_plugin.guest.shell import GuestError
from unaddressed_tempest_plugin.traffic import frames
from unaddressed_tempest_plugin.traffic.checker import PING
from unaddressed_tempest_plugin.traffic.pairs import Pairs
from unaddressed_tempest_plugin.traffic.stream import streaming

pytestmark = pytest.mark.root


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


@pytest.mark.parametrize("fails, error", [(True, GuestError), (False, unittest.SkipTest)])
def test_a_forwarder_without_iptables(make_world, fails, error):
    with pytest.raises(error, match=r"no iptables or nft: .*unaddressed-lab image"):
        running_nat(make_world("cirros", "cirros", fails))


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
