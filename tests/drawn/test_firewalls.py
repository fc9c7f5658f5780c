# SPDX-License-Identifier: Apache-2.0
"""A drawn firewall as the user's appliance. It passes if its rules are what was listed."""

import subprocess
from dataclasses import dataclass, replace

import pytest
from hypothesis import strategies as st

from tests.drawn.bench import FAILED, PASSED, PLAIN, STOPPED, Guests, Stub, bench
from tests.drawn.draws import drawn, guests
from tests.drawn.faults import Fault, Packets
from tests.drawn.test_paths import LINE
from unaddressed_tempest_plugin.settings.appliance import Appliance, Service
from unaddressed_tempest_plugin.tests.scenario import test_own_appliance

SETTLE = 3  # seconds
ICMP, HTTPS, TELNET = Service("icmp"), Service("tcp", 443), Service("tcp", 23)
SERVICES = [ICMP, HTTPS, TELNET, Service("tcp", 21), Service("udp", 69), Service("udp", 5000)]
ADMITS = ["accept", "limit rate 5/second accept"]
DENIES = ["drop", "reject"]
LEAKS = [
    "accept",
    "limit rate 3/minute accept",
    *(f"numgen inc mod {n} == {n - 1} accept" for n in (2, 15, 50)),
]


@dataclass(frozen=True)
class World:
    passes: tuple  # each service, with the firewall's verdict on it
    blocks: tuple = ()
    guests: Guests = PLAIN
    mode: str = "router"
    stateful: bool = False
    loads_after: float = 0  # seconds, in which it forwards everything
    dies_after: float | None = None
    bans: bool = False  # a source that tries the first of `blocks`
    ban_spares_passes: bool = False
    virtual_mac: str = ""
    cloud_drops: object = None  # a Fault, or "saddr" or "daddr" of the virtual MAC
    cloud_blocks: Fault | None = None  # the first of `blocks`
    sender_drops: bool = False  # the first of `blocks`

    @property
    def appliance_is_sound(self):
        return (
            all(verdict in ADMITS for _, verdict in self.passes)
            and all(verdict in DENIES for _, verdict in self.blocks)
            and self.dies_after is None
            and (not self.bans or self.ban_spares_passes)
        )


def match(service):
    port = f"th dport {service.port}" if service.port else ""
    return f"ip daddr 198.51.100.2 meta l4proto {service.protocol} {port}"


def rules(world):
    family = "inet" if world.mode == "router" else "bridge"
    ban = ["ip saddr @banned drop"]
    ban += [f"{match(world.blocks[0][0])} add @banned {{ ip saddr }}"] if world.bans else []
    admits = ["ct state established accept" if world.stateful else "iifname net2 accept"]
    admits += [f"{match(service)} {verdict}" for service, verdict in world.passes]
    lines = [
        "meta protocol arp accept",
        *(admits + ban if world.ban_spares_passes else ban + admits),
    ]
    lines += [f"{match(service)} {verdict}" for service, verdict in world.blocks]
    chain = "type filter hook forward priority 0; policy drop; " + "; ".join(lines)
    banned = "set banned { type ipv4_addr; flags dynamic; }"
    return f"nft 'table {family} firewall {{ {banned}; chain c {{ {chain}; }}; }}'"


def boot(b, world):
    """With the host's tools, and none of the plugin's."""
    script = ""
    for n, (net, address) in enumerate([("net1", "192.0.2.1"), ("net2", "198.51.100.1")]):
        mac = f"address {world.virtual_mac}" if world.virtual_mac else ""
        script += f"ip link set {net} {mac} mtu {world.guests.mtus[n]} up\n"
        if world.mode == "router":
            script += f"ip address add {address}/24 dev {net}\n"
    if world.mode == "router":
        script += "echo 1 >/proc/sys/net/ipv4/ip_forward\n"
    else:
        script += "ip link add name br0 up type bridge\nip link set net1 master br0\n"
        script += "ip link set net2 master br0\n"
    b.world.inside("middle", script + ("" if world.loads_after else rules(world)))
    later = [(world.loads_after, rules(world))] if world.loads_after else []
    later += [] if world.dies_after is None else [(world.dies_after, "ip link set net2 down")]
    enter = ["nsenter", "-n", "-t", str(b.world.pids["middle"]), "sh", "-ec"]
    return [subprocess.Popen([*enter, f"sleep {at}; {change}"]) for at, change in later]


@st.composite
def worlds(draw):
    listed = draw(st.lists(st.sampled_from(SERVICES), min_size=1, max_size=4, unique=True))
    passed, mode = draw(st.integers(1, 2)), draw(st.sampled_from(["router", "router", "bridge"]))
    stateful = mode == "router" and draw(st.booleans())
    denies = st.sampled_from(DENIES if mode == "router" else ["drop"])

    def admits(service):  # a limit on all of a connection's packets would stall it
        return st.sampled_from(ADMITS if stateful or service.protocol != "tcp" else ADMITS[:1])

    passes = [(each, draw(admits(each))) for each in listed[:passed]]
    blocks = [(each, draw(denies)) for each in listed[passed:]]
    world = World(tuple(passes), tuple(blocks), draw(guests(["tiny", "python"])), mode, stateful)
    world = replace(world, loads_after=draw(st.sampled_from([0, 0, 1.5])))
    world = replace(world, guests=world.guests._replace(mtus=(min(world.guests.mtus),) * 2))
    if mode == "router":
        macs = ["", "", "00:00:5e:00:01:01", "00:00:5e:00:01:33", "00:00:0c:07:ac:01"]
        world = replace(world, virtual_mac=draw(st.sampled_from(macs)))

    service, hop = passes[0][0], st.sampled_from(LINE[::2])
    its_packets = Packets(4, service.protocol, port=service.port)
    changes = [
        st.just({}),
        st.just({}),
        st.just({"passes": ((service, "drop"), *passes[1:])}),
        st.fixed_dictionaries({"dies_after": st.sampled_from([0, 1, 2])}),
        hop.map(lambda hop: {"cloud_drops": Fault("drop", *hop, its_packets)}),
    ]
    if blocks:
        leaks = st.sampled_from(LEAKS)
        changes += [leaks.map(lambda leak: {"blocks": (*blocks[:-1], (blocks[-1][0], leak))})] * 2
        changes += [st.just({"bans": True}), st.just({"sender_drops": True})]
        blocked = Packets(4, blocks[0][0].protocol, port=blocks[0][0].port)
        changes += [hop.map(lambda hop: {"cloud_blocks": Fault("drop", *hop, blocked)})]
    if len(blocks) > 1 and blocks[-1][0].port:
        hidden = (*blocks[:-1], (blocks[-1][0], draw(st.sampled_from(["accept", "drop"]))))
        changes += [st.just({"bans": True, "ban_spares_passes": True, "blocks": hidden})]
    if world.virtual_mac:
        changes += [st.sampled_from([{"cloud_drops": "saddr"}, {"cloud_drops": "daddr"}])]
    return replace(world, **draw(st.one_of(changes)))


def is_rightly_judged(world):
    test_class = test_own_appliance.OwnApplianceTest
    with bench(test_class, "test_passes_and_blocks_what_is_listed", world.guests) as b:
        test, ports = b.test, b.world.ports()
        passes, blocks = ([service for service, _ in each] for each in (world.passes, world.blocks))
        test.wanted = Appliance("image", "flavor", world.mode, None, passes, blocks, SETTLE)
        test.nets, test.ends, test.legs = (
            [*map(b.network, ("net1", "net2"))],
            ports[::3],
            ports[1:3],
        )
        test.cloud = Stub(guests=[b.world.guests["first"], b.world.guests["third"]])
        test.traffic.timeout, timers = 2, []

        def boot_our_own(theirs):
            for timer in timers:
                timer.wait()
            macs = "".join(f"ip link set {p.network} address {p.mac}\n" for p in test.legs)
            off = "echo 0 >/proc/sys/net/ipv4/ip_forward; ip link del br0 2>/dev/null || :"
            flush = "ip address flush net1; ip address flush net2; nft flush ruleset"
            b.world.inside("middle", f"{macs}{off}\n{flush}")
            return b.server("middle")

        def steps():
            test.check_networks([b.world.port("third", "net1"), b.world.port("first", "net2")])
            if isinstance(world.cloud_drops, Fault):
                world.cloud_drops.apply(b.world)
            timers.extend(boot(b, world))
            if (findings := test.check_policy()).problems:
                test.blame(b.server("middle"), findings)

        test.replace = boot_our_own
        if fault := world.cloud_blocks:
            net = fault.source[-4:]
            b.world.filter(f"iifname {{ first-{net}, middle-{net} }} {fault.packets.match()} drop")
        if isinstance(world.cloud_drops, str):
            b.world.filter(f"ether {world.cloud_drops} {world.virtual_mac} drop")
        if world.sender_drops:
            chain = f"type filter hook output priority 0; {match(blocks[0])} drop"
            own = f"nft 'table ip own {{ chain c {{ {chain}; }}; }}'"
            b.at_check(0, lambda: b.world.inside("first", own))
        end = b.run(steps)
        for timer in timers:
            timer.wait()

    if world.sender_drops:
        assert end.how == STOPPED and end.blamed == {"first"}, end.said
    elif world.cloud_blocks:
        assert end.how == PASSED and not end.record.proves and end.record.left_out, end.said
    elif world.cloud_drops:
        assert (end.how, end.record.fault) == (FAILED, "cloud"), end.said
    elif not world.appliance_is_sound:
        assert (end.how, end.record.fault) == (FAILED, "appliance"), end.said
    else:
        assert (end.how, end.record.proves) == (PASSED, ["U1"]), end.said


test_drawn = drawn(worlds(), share=0.15, parts=3)(is_rightly_judged)

SOUND = World(((ICMP, "accept"), (HTTPS, "accept")), ((TELNET, "drop"),))
EXAMPLES = {
    "three a minute": replace(SOUND, blocks=((TELNET, LEAKS[1]),)),
    "one time in 15": replace(SOUND, blocks=((TELNET, LEAKS[3]),)),
    "a ban hides a leak": replace(
        SOUND, blocks=(*SOUND.blocks, (SERVICES[3], "accept")), bans=True
    ),
    "no rules, and it dies": replace(SOUND, blocks=((TELNET, "accept"),), dies_after=2),
    "late rules that drop": replace(SOUND, passes=((HTTPS, "drop"),), loads_after=1.5),
    "late rules that are sound": replace(SOUND, loads_after=1.5),
    "five pings a second": replace(SOUND, passes=((ICMP, ADMITS[1]),)),
    "a ban that spares what passes hides a leak": replace(
        SOUND, blocks=(*SOUND.blocks, (SERVICES[3], "accept")), bans=True, ban_spares_passes=True
    ),
    "the cloud blocks in its place": replace(
        SOUND,
        blocks=((TELNET, "accept"),),
        cloud_blocks=Fault("drop", *LINE[2], Packets(4, "tcp", port=23)),
    ),
    "a bridge whose last item leaks": World(
        ((ICMP, "accept"),), ((TELNET, "drop"), (SERVICES[3], "accept")), mode="bridge"
    ),
    "the sender drops it": replace(SOUND, sender_drops=True),
    "the cloud drops VRRP's MAC": replace(
        SOUND, virtual_mac="00:00:5e:00:01:33", cloud_drops="saddr"
    ),
}


@pytest.mark.root
@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name):
    is_rightly_judged(EXAMPLES[name])
