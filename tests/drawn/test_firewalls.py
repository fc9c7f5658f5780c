# SPDX-License-Identifier: Apache-2.0
"""A drawn firewall as the user's appliance. It passes if its rules are what was listed."""

import re
from dataclasses import replace

import netaddr
import pytest
from hypothesis import strategies as st

from tests.drawn.bench import FAILED, PASSED, STOPPED, Guests, Stub, bench
from tests.drawn.draws import drawn, guests
from tests.drawn.firewalls import ADMITS, DENIES, MAX_GAP, NETS, Nodes, World, match
from unaddressed_tempest_plugin.settings.appliance import Appliance
from unaddressed_tempest_plugin.settings.policy import Service
from unaddressed_tempest_plugin.tests.scenario import test_own_appliance

SETTLE = 3  # seconds, where the firewall changes by itself
ICMP, HTTPS, ESP = Service("icmp"), Service("tcp", 443), Service("esp")
TELNET, FTP, RTP = Service("tcp", 23), Service("tcp", 21), Service("udp", 5000, 5100)
LOW_IN, ESP_IN = Service("tcp", 1, 1024, inbound=True), Service("esp", inbound=True)
SERVICES = [
    *(ICMP, HTTPS, TELNET, FTP, RTP, ESP, Service("udp", 69), Service("gre")),
    *(LOW_IN, ESP_IN, Service("icmp", inbound=True), Service("tcp", 8443, inbound=True)),
    *(Service("udp", 69, inbound=True), Service("udp", 5000, 5002, inbound=True)),
]
LEAKS = [
    "accept",
    "limit rate 3/minute accept",
    *(f"numgen inc mod {n} == {n - 1} accept" for n in (2, 15, 50)),
]
MACS = ["", "", "00:00:5e:00:01:01", "00:00:5e:00:01:33", "00:00:0c:07:ac:01"]


@st.composite
def sound_worlds(draw):
    listed = draw(st.lists(st.sampled_from(SERVICES), min_size=1, max_size=4, unique=True))
    passed, mode = draw(st.integers(1, 2)), draw(st.sampled_from(["router", "router", "bridge"]))
    stateful = mode == "router" and draw(st.booleans())
    denies = st.sampled_from(DENIES if mode == "router" else ["drop"])

    def admits(service):  # a limit on all of a connection's packets, or a sweep's, would stall it
        may_limit = not service.last and (stateful or service.protocol != "tcp")
        return st.sampled_from(ADMITS if may_limit else ADMITS[:1])

    passes = tuple((each, draw(admits(each))) for each in listed[:passed])
    two_way = any(each.protocol in ("icmp", "tcp") for each, _ in passes)
    ways = {False, True} if two_way else {each.inbound for each, _ in passes}  # or it is refused
    blocks = tuple((each, draw(denies)) for each in listed[passed:] if each.inbound in ways)
    tools, prefix = draw(guests(["tiny", "python"])), draw(st.sampled_from([24, 24, 29]))
    tools = tools._replace(mtus=(min(tools.mtus),) * 2)
    world = World(passes, blocks, tools, mode, prefix, stateful)
    if mode == "router":
        world = replace(world, virtual_mac=draw(st.sampled_from(MACS)))
        if two_way and draw(st.integers(0, 3)) == 3:
            return replace(world, takeover=draw(st.sampled_from([0, 0.3])))
    return replace(world, loads_after=draw(st.sampled_from([0, 0, 1.5])))


@st.composite
def worlds(draw):
    """A sound one, with at most one fault."""
    world = draw(sound_worlds())
    passes, blocks, nets = world.passes, world.blocks, st.sampled_from([*NETS])
    changes = [
        st.just({}),
        st.just({}),
        st.just({"passes": ((passes[0][0], "drop"), *passes[1:])}),
        st.fixed_dictionaries({"dies_after": st.sampled_from([0, 1, 2])}),
        st.fixed_dictionaries({"cloud_drops": nets}),
    ]
    for each in (service for service, _ in passes + blocks if service.last):
        ports = st.sets(st.integers(each.port, each.last), min_size=1, max_size=2)
        changes += [ports.map(lambda ports, s=each: {"holes": tuple((s, p) for p in ports)})] * 2
    if blocks:
        first, last = blocks[0][0], blocks[-1][0]
        changes += [st.sampled_from(LEAKS).map(lambda v: {"blocks": (*blocks[:-1], (last, v))})] * 2
        changes += [st.fixed_dictionaries({"cloud_blocks": nets})]
        if first.protocol != "esp":  # which may be sent only from an address that can be spared
            changes += [st.just({"bans": True})]
        if first.protocol not in ("esp", "gre") and not first.last:  # raw packets pass that by
            changes += [st.just({"sender_drops": True})]
    if len(blocks) > 1 and world.prefix == 24:  # a /29 has no address for each item
        hidden = (*blocks[:-1], (blocks[-1][0], draw(st.sampled_from(["accept", "drop"]))))
        changes += [st.just({"bans": True, "ban_spares_passes": True, "blocks": hidden})]
    if world.virtual_mac:
        changes += [st.sampled_from([{"cloud_drops": "saddr"}, {"cloud_drops": "daddr"}])]
    if world.takeover is not None:
        nodes = st.sampled_from(["appliance", "peer"])
        changes += [st.fixed_dictionaries({"dead": nodes}), st.just({"takeover": MAX_GAP + 0.2})]
        changes += [st.fixed_dictionaries({"no_rules_on": nodes})] * 2 * bool(blocks)
        changes += [st.just({"cloud_holds_mac": True})] * bool(world.virtual_mac)
    return replace(world, **draw(st.one_of(changes)))


def drop_in_the_cloud(b, net, packets):
    ports = ", ".join(f"{guest}-{net}" for guest in ("first", "middle", "peer", "third"))
    b.world.filter(f"iifname {{ {ports} }} {packets} drop")


def run(world):
    test_class = test_own_appliance.OwnApplianceTest
    with bench(test_class, "test_passes_and_blocks_what_is_listed", world.guests) as b:
        ranges = {
            net: netaddr.IPNetwork(f"{start}.0/{world.prefix}") for net, start in NETS.items()
        }
        test = b.test
        test.settings.ranges, test.settings.traffic_timeout = ranges, 4
        passes, blocks = ([service for service, _ in each] for each in (world.passes, world.blocks))
        settle = SETTLE if world.loads_after or world.dies_after else 0.5
        wanted = Appliance("image", "flavor", world.mode, None, passes, blocks, settle)
        if world.takeover is not None:
            wanted = replace(wanted, peer_user_data=b"peer", max_failover_gap=MAX_GAP)
        test.begin(wanted, {})
        near, far = (f"{address}/{world.prefix}" for address in test.policy.endpoints)
        ports = b.world.ports([near, None, None, far])
        test.nets, test.ends = [b.network(net, ranges) for net in NETS], ports[::3]
        test.cloud = Stub(guests=[b.world.guests["first"], b.world.guests["third"]])
        test.traffic.timeout = 2

        def steps():
            test.check_networks([b.world.port("third", "net1"), b.world.port("first", "net2")])
            if world.cloud_drops in NETS:
                drop_in_the_cloud(b, world.cloud_drops, match(passes[0], passes[0].last))
            if world.sender_drops:  # only now, as a guest that has nft was cleared of its rules
                chain = f"type filter hook output priority 0; {match(blocks[0])} drop"
                table = f"nft 'table ip own {{ chain c {{ {chain}; }}; }}'"
                b.world.inside(sender(blocks[0]), table)
            test.nodes = Nodes(b, world, ports[1:3])
            b.world.callback(test.nodes.await_timers)
            if world.cloud_holds_mac:
                entry = f"{world.virtual_mac} dev middle-net1 master static sticky"
                b.world.switch(f"bridge fdb replace {entry}")
            test.check_appliance()

        if world.cloud_blocks:
            drop_in_the_cloud(b, world.cloud_blocks, match(blocks[0], blocks[0].last))
        if world.cloud_drops in ("saddr", "daddr"):
            b.world.filter(f"ether {world.cloud_drops} {world.virtual_mac} drop")
        return b.run(steps)


def sender(service):
    return "third" if service.inbound else "first"


def is_rightly_judged(world):
    end = run(world)
    report, first_line = end.record.appliance, end.said.partition("\n")[0]
    wrong = [each for each in report.items if not each.ok]
    if world.sender_drops:
        assert end.how == STOPPED and end.blamed == {sender(world.blocks[0][0])}, end.said
    elif world.cloud_blocks:
        assert end.how == PASSED and not end.record.proves and end.record.left_out, end.said
        assert {each.got for each in wrong} == {"not tested"}
    elif world.cloud_drops or world.cloud_holds_mac:
        assert (end.how, end.record.fault) == (FAILED, "cloud"), end.said
    elif not world.appliance_is_sound:
        assert (end.how, end.record.fault) == (FAILED, "appliance"), end.said
    else:
        assert (end.how, end.record.proves, wrong) == (PASSED, ["U1"], []), end.said
        assert len(report.failovers) == (0 if world.takeover is None else 4)
        went_in = any(each.inbound for each, _ in world.passes + world.blocks)
        assert went_in != any(re.match("anything from net2", each) for each in report.not_tested)
    if world.holes:
        spans = re.findall(r"p/(\d+)(?:-(\d+))?", first_line)
        named = {port for low, high in spans for port in range(int(low), int(high or low) + 1)}
        assert named == {port for _, port in world.holes}, end.said
        assert ("in:" in first_line) == world.holes[0][0].inbound
    if world.no_rules_on:
        assert {each.node for each in wrong} == {world.no_rules_on}, end.said
        assert re.findall(r"on the (\w+), ", first_line) == [world.no_rules_on]
        assert "no rules" in first_line or len(world.blocks) == 1


test_drawn = drawn(worlds(), share=0.15, parts=3)(is_rightly_judged)

SOUND = World(((ICMP, "accept"), (HTTPS, "accept")), ((TELNET, "drop"),))
PAIR = World(((ICMP, "accept"),), ((LOW_IN, "drop"),), takeover=0, virtual_mac=MACS[3])
EXAMPLES = {
    "three a minute": replace(SOUND, blocks=((TELNET, LEAKS[1]),)),
    "one time in 15": replace(SOUND, blocks=((TELNET, LEAKS[3]),)),
    "a ban hides a leak": replace(SOUND, blocks=(*SOUND.blocks, (FTP, "accept")), bans=True),
    "no rules, and it dies": replace(SOUND, blocks=((TELNET, "accept"),), dies_after=2),
    "late rules that drop": replace(SOUND, passes=((HTTPS, "drop"),), loads_after=1.5),
    "sound in a /29: late rules, five pings a second, and ESP that may only go out": World(
        ((ICMP, ADMITS[1]), (HTTPS, "accept"), (ESP, "accept")),
        ((ESP_IN, "drop"),),
        prefix=29,
        stateful=True,
        loads_after=1.5,
    ),
    "a ban that spares what passes hides a leak": replace(
        SOUND, blocks=(*SOUND.blocks, (FTP, "accept")), bans=True, ban_spares_passes=True
    ),
    "the cloud blocks in its place": replace(
        SOUND, blocks=((TELNET, "accept"),), cloud_blocks="net2"
    ),
    "a bridge with one port open from outside": World(
        ((ICMP, "accept"),),
        ((TELNET, "drop"), (LOW_IN, "drop")),
        mode="bridge",
        holes=((LOW_IN, 7),),
    ),
    "the sender drops it": replace(SOUND, sender_drops=True),
    "a sender with Python drops it": replace(SOUND, sender_drops=True, guests=Guests("python")),
    "the cloud drops VRRP's MAC": replace(SOUND, virtual_mac=MACS[3], cloud_drops="saddr"),
    "a standby with no rules": replace(PAIR, no_rules_on="peer"),
}


@pytest.mark.root
@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name):
    is_rightly_judged(EXAMPLES[name])
