# SPDX-License-Identifier: Apache-2.0
"""Fixed ports, a hop that cannot be looked into, service chains, and speed."""

import shutil

import netns
import pytest
from scenes import A1, A2, ALIASES, IP1, RANGES, failure, running_nat

from unaddressed_tempest_plugin.appliances.chain import Chain
from unaddressed_tempest_plugin.appliances.router import Router
from unaddressed_tempest_plugin.guest.shell import GuestError
from unaddressed_tempest_plugin.traffic import silence, speed, tools, transfer
from unaddressed_tempest_plugin.traffic.checker import CONTROL, PING, QUICK_PROBES
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.stream import Stalled
from unaddressed_tempest_plugin.traffic.transfer import Transfer

pytestmark = pytest.mark.root

TCP, UDP = Transfer("tcp", 2**16, 443), Transfer("udp", 1000, 53)
EVERY_TOOLSET = [("tiny", [TCP, UDP]), ("python", [TCP, UDP]), ("cirros", [TCP])]


@pytest.fixture(autouse=True)
def short_silences(monkeypatch):
    monkeypatch.setattr(silence, "HOLD", 0)
    monkeypatch.setattr(silence, "QUIET", 0.2)


def running_router(world):
    router = Router(world.line(), ALIASES, RANGES)
    router.start()
    return router


def opaque(router):
    return Flow.through(router.line.first, "appliance", router.line.third)


def serve(guest, probe):
    """A server of the guest's own, which outlives its clients."""
    address = {"tcp": "tcp4-LISTEN:{},fork", "udp": "udp4-RECV:{}"}[probe.protocol]
    socat = shutil.which("socat")
    job = guest.spawn(f"{socat} -u {address.format(probe.port)} OPEN:/dev/null")
    transfer.await_listener(job, probe.protocol, probe.port)
    return job


def said(traffic):
    return [row.got for row in traffic.record.checks[-1].rows]


@pytest.mark.parametrize("toolset, probes", EVERY_TOOLSET, ids=list(netns.TOOLSETS))
def test_a_fixed_port_twice_and_then_one_that_is_taken(make_world, traffic, toolset, probes):
    flow = running_router(make_world(toolset)).flows[0]
    whole = [f"{probe.size} B from {IP1}, same hash" for probe in probes]
    traffic.delivered("twice", [flow], probes * 2)
    assert said(traffic) == whole * 2

    servers = [serve(flow.receiver.guest, probe) for probe in probes]
    traffic.delivered("taken", [flow], probes)
    assert said(traffic) == ["the handshake", *whole[1:]]
    assert all(server.code() is None for server in servers)


@pytest.mark.parametrize(
    "probe, rule, got",
    [
        (TCP, "tcp sport 443 drop", "a SYN, whose answer was lost"),
        (TCP, "tcp dport 443 drop", "silence"),
        (UDP, "udp dport 53 drop", "silence"),
    ],
)
def test_a_taken_port_does_not_pass_on_an_earlier_attempt(world, traffic, probe, rule, got):
    flow = opaque(running_router(world))
    serve(flow.receiver.guest, probe)
    traffic.delivered("before", [flow], [probe])
    world.filter(rule)
    failure(traffic, traffic.delivered, "after", [flow], [probe])
    assert said(traffic) == [got]


def test_an_opaque_hop_may_translate_and_block(world, traffic):
    flow = opaque(router := running_router(world))
    router.line.third.pin(A2, router.line.right.mac)
    router.guest.run(f"iptables -t nat -A POSTROUTING -s {IP1} -j SNAT --to-source {A2}")
    traffic.delivered("all", [flow], [CONTROL, TCP, UDP])
    assert all(f"from {A2}" in got for got in said(traffic))
    check = failure(traffic, traffic.silent, "as tcp/443", [flow], TCP)
    assert check.problem == "Not blocked: first -> third passes as tcp/443."

    router.guest.run("iptables -A FORWARD -p tcp --dport 443 -j DROP")
    traffic.silent("as tcp/443", [flow], TCP)
    traffic.delivered("the rest", [flow], [Transfer("tcp", 1000, 80), UDP])
    check = failure(traffic, traffic.delivered, "tcp/443", [flow], [TCP])
    assert check.chain == ["first", "net1", "appliance", "net2", "third"]
    assert check.blamed == ["net1", "appliance", "net2"]


def test_an_appliances_own_broadcast_is_not_taken_for_the_probe(world, traffic):
    flow, dhcp = opaque(router := running_router(world)), Transfer("udp", 1000, 67)
    serve(flow.receiver.guest, dhcp)
    traffic.delivered("open", [flow], [CONTROL])
    router.guest.run("iptables -A FORWARD -p udp -j DROP")
    target = f"UDP4-DATAGRAM:255.255.255.255:67,broadcast,so-bindtodevice={router.line.right.name}"
    router.guest.spawn(f"sh -c 'while echo discover | socat -u - {target}; do :; done'")
    traffic.silent("as udp/67", [flow], dhcp)
    assert any(p.number == 67 for p in traffic._kept.on([flow.receiver])[flow.receiver].packets)


def test_a_chain_of_two(world, traffic):
    world.switch("ip link add name wire up type bridge")
    world.mtus["wire"], line = netns.MTU, world.line()
    wire, last = (
        [world.nic(name, "wire") for name in ("middle", "second")],
        world.nic("second", "net2"),
    )
    chain = Chain(line.first, line.left, *wire, last, line.third, gateway=A1)
    chain.start()
    traffic.delivered("both", chain.flows, QUICK_PROBES)
    assert "ttl 62" in said(traffic)[0]
    diverted = chain.divert_udp(line.right).unheard_by(wire[1])
    traffic.delivered("round the second", [diverted], [Transfer("udp", 1000)])

    chain.stop_last()
    traffic.silent("off", chain.flows[:1], reaches=3)
    with pytest.raises(GuestError, match="Lost inside the guest second"):
        traffic.delivered("off", chain.flows[:1], [PING])
    world.filter("oifname second-wire drop")
    assert failure(traffic, traffic.delivered, "", chain.flows[:1], [PING]).blamed == ["wire"]


@pytest.fixture
def turned_back(world):
    """On a network that floods every frame, as a switch does until it has learnt the MAC."""
    world.switch("ip link set net1 type bridge ageing_time 0")
    line, peer = world.line(), world.nic("peer", "net1")
    peer.add_address("192.0.2.9/32")
    chain = Chain(line.first, line.left, line.left, peer, gateway=A1)
    chain.start()
    return chain


def test_one_nic_turns_traffic_back(turned_back, traffic):
    traffic.delivered("turned back", turned_back.flows, QUICK_PROBES)
    turned_back.stop_last()
    traffic.silent("off", turned_back.flows[:1], reaches=1)
    with pytest.raises(GuestError, match="Lost inside the guest middle"):
        traffic.delivered("off", turned_back.flows[:1], [PING])


@pytest.mark.parametrize(
    "rule, near, far",
    [
        ("iifname first-net1", "first", "middle"),
        ("oifname peer-net1", "middle", "peer"),
        ("oifname first-net1", "middle", "first"),
    ],
)
def test_a_loss_beside_one_nic_is_placed(world, turned_back, traffic, rule, near, far):
    world.filter(f"{rule} drop")
    check = failure(traffic, traffic.delivered, "", turned_back.flows[:1], [PING])
    between = f"between {near}'s port {near}-net1 and {far}'s port {far}-net1"
    assert check.problem == f"Lost on net1, {between}."


@pytest.mark.parametrize("toolset", ["tiny", "python"])
def test_a_cap_shows_in_the_speed(make_world, monkeypatch, toolset):
    monkeypatch.setattr(speed, "WINDOW", 0.5)
    world = make_world(toolset)
    flow = running_nat(world).flows[0]
    world.switch("tc qdisc add dev third-net2 root tbf rate 8mbit burst 16k latency 20ms")
    tcp, small = speed.throughput(flow), speed.packet_rate(flow)
    assert (tcp.unit, small.unit) == ("Mbit/s", "packets/s")
    assert 0 < tcp.value < 8 * 1.25
    assert 0 < small.value < 8e6 / (60 * 8) * 1.25


def test_the_round_trip_is_read_from_ping(world):
    figure = speed.round_trip(running_nat(world).flows[0])
    assert figure.value > 0 and figure.unit == "ms"


def test_a_sender_that_dies_disproves_nothing(world, monkeypatch):
    monkeypatch.setitem(tools.COMMANDS, "udp-flood", {"socat": "socat --no-such-flag"})
    with pytest.raises(GuestError, match="ended"):
        speed.packet_rate(running_nat(world).flows[0])


def test_a_transfer_that_stalls_has_no_speed(world, monkeypatch):
    monkeypatch.setattr(speed, "_START", 2)
    flow = running_nat(world).flows[0]
    world.filter("oifname third-net2 ip protocol tcp quota over 2 mbytes drop")
    with pytest.raises(Stalled, match="stalled"):
        speed.throughput(flow)


def test_pings_that_are_lost_have_no_round_trip(world):
    flow = running_nat(world).flows[0]
    world.filter("oifname third-net2 numgen inc mod 100 != 0 drop")
    with pytest.raises(Stalled, match="with 1 received"):
        speed.round_trip(flow)


def test_a_denial_is_never_tried_until_it_holds(world, traffic):
    flow, traffic.timeout = opaque(running_router(world)), 30
    traffic.delivered("open", [flow], [CONTROL])
    world.filter("oifname third-net2 udp dport 53 numgen inc mod 100000 >= 1 drop")
    failure(traffic, traffic.silent, "as udp/53", [flow], UDP, eventually=True)
