# SPDX-License-Identifier: Apache-2.0
"""What may be tried again, and what a silence must be."""

import contextlib
import logging
import time

import pytest
from scenes import failure, running_nat

from unaddressed_tempest_plugin.traffic import checker, silence, transfer
from unaddressed_tempest_plugin.traffic.checker import IP_PROBES, LOSS, PING, TrafficError

pytestmark = pytest.mark.root

PROBES = {probe.name: probe for probe in IP_PROBES}
TO_THIRD = "oifname third-net2"


def the_first(count):
    return f"numgen inc mod 1000000 < {count}"


@pytest.fixture
def nat(world, monkeypatch):
    monkeypatch.setattr(silence, "LONG_HOLD", 2)
    return running_nat(world)


@pytest.mark.parametrize("max_loss, lost", [(0.1, 1), (0.7, 7)])
def test_a_loss_within_the_limit_passes_and_is_recorded(world, traffic, nat, max_loss, lost):
    traffic.max_loss = max_loss
    world.filter(f"{TO_THIRD} ip protocol icmp {the_first(lost)} drop")
    traffic.delivered("NAT", nat.flows, [LOSS])
    ((attempt,),) = (row.attempts for row in traffic.record.checks[-1].rows)
    assert (attempt.ok, attempt.sent, attempt.replies) == (False, 1000, 1000 - lost)


def test_one_stray_loss_is_tried_again_and_two_are_not(world, traffic, nat):
    world.filter(f"{TO_THIRD} ip protocol udp {the_first(1)} drop")
    traffic.delivered("NAT", nat.flows[:1], [PROBES["udp"]])
    (row,) = traffic.record.checks[-1].rows
    assert [attempt.outcome for attempt in row.attempts] == ["silent", "delivered"]

    world.filter(f"{TO_THIRD} ip protocol udp {the_first(2)} drop")
    failure(traffic, traffic.delivered, "NAT", nat.flows[:1], [PROBES["udp"]])


def test_the_first_probe_waits_for_the_path(world, traffic, nat, caplog):
    traffic.timeout = 30
    world.filter(f"{TO_THIRD} ip protocol icmp {the_first(45)} drop")
    with caplog.at_level(logging.INFO):
        traffic.delivered("NAT", nat.flows[:1], [PING])
    (row,) = traffic.record.checks[-1].rows
    assert [attempt.received for attempt in row.attempts] == [0, 15, 30]
    assert caplog.text.count("first -> third, icmp: ") == 3


@pytest.mark.parametrize("active_for, passes", [(0, True), (90, True), (120, False)])
def test_the_time_to_come_up_counts_from_the_boot(
    world, traffic, nat, monkeypatch, active_for, passes
):
    monkeypatch.setattr(checker, "STARTUP", 0)
    traffic.timeout, traffic.active_at = 120, time.monotonic() - active_for
    world.filter(f"{TO_THIRD} ip protocol icmp {the_first(45)} drop")
    with contextlib.nullcontext() if passes else pytest.raises(TrafficError, match="Lost on net2"):
        traffic.delivered("NAT", nat.flows[:1], [PING])
    assert bool(traffic.active_at) == passes  # a control's new ports get the whole time


@pytest.mark.parametrize(
    "probe, which",
    [
        ("tcp", "tcp dport != 0 ip length > 500 quota until 2200 kbytes"),
        ("udp", f"ip protocol udp {the_first(1)}"),
        ("mtu", f"ip protocol icmp {the_first(1)}"),
    ],
)
def test_altered_data_is_never_tried_again(world, traffic, nat, probe, which):
    traffic.timeout = 30
    world.filter(f"{TO_THIRD} {which} @th,3200,32 set 0")
    check = failure(traffic, traffic.delivered, "NAT", nat.flows[:1], [PROBES[probe]])
    assert check.rows[0].attempts[0].outcome == "wrong"
    assert check.blamed == ["net2"]


def test_a_stalled_transfer_is_no_stray_loss(world, traffic, nat):
    world.filter(f"{TO_THIRD} tcp dport {next(transfer.PORTS) + 1} ip length > 500 drop")
    check = failure(traffic, traffic.delivered, "NAT", nat.flows[:1], [PROBES["tcp"]])
    assert check.rows[0].got.startswith("stalled after 0 of 1048576 B")
    assert check.blamed == ["net2"]


def test_after_an_idle_time_the_path_gets_no_time_to_come_up(world, traffic, nat):
    traffic.timeout = 30
    world.filter(f"{TO_THIRD} ip protocol icmp {the_first(5)} drop")
    failure(traffic, traffic.delivered, "idle", nat.flows[:1], [PING], idle=0.1)


@pytest.mark.parametrize("dropped", [6, 120])
def test_a_short_outage_is_no_block(world, traffic, nat, dropped):
    traffic.delivered("NAT", nat.flows, [PING])
    world.filter(f"icmp type echo-request {the_first(dropped)} drop")
    check = failure(traffic, traffic.silent, "closed", nat.flows, eventually=True)
    assert check.problem.startswith("Not blocked")


def test_silence_on_a_path_that_never_worked_proves_nothing(world, traffic, nat):
    world.filter("drop")
    check = failure(traffic, traffic.silent, "closed", nat.flows)
    assert "never seen to work" in check.problem


@pytest.mark.parametrize("reopens", [True, False])
def test_a_block_must_end_when_the_obstacle_goes(world, traffic, nat, reopens):
    @contextlib.contextmanager
    def closed():
        world.filter(f"{TO_THIRD} drop")
        yield
        if reopens:
            world.switch("nft flush ruleset")

    traffic.delivered("NAT", nat.flows, [PING])
    with (
        contextlib.nullcontext() if reopens else pytest.raises(TrafficError, match=r"^Lost on net2")
    ):
        traffic.blocked("closed", nat.flows[:1], closed())
    assert [check.ok for check in traffic.record.checks] == [True, True, reopens]


def test_each_direction_may_lose_one_ping_of_a_thousand(world, traffic, nat):
    for port in "third-net2", "first-net1":
        world.filter(f"oifname {port} ip protocol icmp numgen inc mod 1000 == 500 drop")
    traffic.delivered("NAT", nat.flows, [LOSS])
    assert traffic.record.checks[-1].rows[0].attempts[0].replies == 998


def test_a_silence_that_nothing_followed_fails_at_the_end(world, traffic, nat):
    traffic.delivered("NAT", nat.flows, [PING])
    world.filter("drop")
    traffic.silent("closed", nat.flows)
    assert failure(traffic, traffic.finish).title == "after: closed"


def test_networks_that_die_are_not_isolated(world, traffic, nat):
    with pytest.raises(TrafficError, match="no ARP answer"), traffic.listening_for_leaks(nat.line):
        world.filter("drop")


def test_a_claim_is_not_proved_without_a_probe_that_no_tool_can_send(make_world, traffic):
    world = make_world("cirros")
    record = traffic.record
    record.claims, record.proves = {"N1": "", "N2": ""}, ["N1", "N2"]
    flows = running_nat(world).flows
    traffic.delivered("NAT", flows)
    assert record.proves == ["N1", "N2"] and len(record.left_out["N1"]) == 2
    world.guests["first"].tools.remove("busybox-traceroute")
    traffic.delivered("NAT", flows)
    assert record.proves == ["N2"]
    assert record.left_out["N1"][-1] == "udp, for which a guest has no tool"
