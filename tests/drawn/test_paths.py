# SPDX-License-Identifier: Apache-2.0
"""A drawn path under the forwarding tests. It passes if it is sound, and else is rightly blamed."""

from dataclasses import dataclass, replace

import pytest
from hypothesis import strategies as st

from tests.datapath import netns
from tests.drawn.bench import FAILED, PASSED, PLAIN, STOPPED, Guests, Stub, bench
from tests.drawn.draws import drawn, guests
from tests.drawn.faults import Fault, Packets, deaths, faults, harmless
from tests.drawn.ports import Ports
from unaddressed_tempest_plugin.tests.scenario import (
    test_forwarding,
    test_frames,
    test_nat,
    test_wire,
)

NET1 = [("first-net1", "middle-net1"), ("middle-net1", "first-net1")]
LINE = [*NET1, ("middle-net2", "third-net2"), ("third-net2", "middle-net2")]
ELSEWHERE = {"net1": "third-net2", "net2": "first-net1"}


def ip_traffic(family, tools="tiny"):
    """What "What a pass means" lists, in each direction. CirrOS sends no bursts."""
    burst = 1 if tools == "cirros" else 100
    return [
        Packets(family, "icmp", "small", "unicast", count=1000),
        Packets(family, "icmp", "large", "unicast", count=10),
        Packets(family, "tcp", "small", "unicast", "20000-29999", burst),
        Packets(family, "tcp", "large", "unicast", "20000-29999"),
        Packets(family, "udp", "large", "unicast", "20000-29999"),
        *[Packets(family, "udp", "small", "unicast", "20000-29999", burst)] * (burst > 1),
    ]


FRAMES = [
    Packets("none", None, "small", "unicast", count=1000),
    Packets("none", None, "large", "unicast", count=5),
    *(Packets("none", None, "small", mac, count=5) for mac in ("broadcast", "multicast")),
]
PROTOCOLS = [
    *(Packets(f, "udp", port=port) for f in (4, 6) for port in (53, 500, 1812, 3784, 4500, 6784)),
    *(Packets(family, "tcp", "small", port=179) for family in (4, 6)),
    Packets(4, "udp", mac="broadcast", port=67),
    Packets(4, "udp", mac="multicast", port=6784),
    Packets(6, "udp", mac="multicast", port=547),
    Packets(6, "icmp", mac="multicast"),
]


def nat(b):
    first, left, right, third = b.world.ports()
    vms = Stub(first_on_net1=first, middle_on_net1=left, middle_on_net2=right, third_on_net2=third)
    vars(vms).update({name: b.server(name) for name in ("first", "middle", "third")})
    b.share(Stub(**vars(vms), net1=b.network("net1"), net2=b.network("net2")))


def two_vms(b):
    near, far, _, _ = b.world.ports([None] * 4)
    ends = {b.server("first"): near, b.server("middle"): far}
    b.share(Stub(on_the_wire=ends) if isinstance(b.test, test_nat.NatTest) else ends)


TESTS = {
    "nat": (test_nat.NatTest, "test_ipv4_through_unaddressed_ports", nat),
    "wire": (test_nat.NatTest, "test_two_unaddressed_ports_exchange_traffic", two_vms),
    "nat6": (
        test_forwarding.ForwardingTest,
        "test_ipv6_with_no_link_local_address",
        lambda b: b.share(Stub(ipv6=b.trio(netns.V6))),
    ),
    "bridge": (
        test_forwarding.ForwardingTest,
        "test_transparent_bridge",
        lambda b: b.share(Stub(wide=b.trio())),
    ),
    "frames": (
        test_frames.FramesTest,
        "test_non_ip_frames_through_the_middle_vm",
        lambda b: b.share(Stub(trio=b.trio([None] * 4))),
    ),
    "protocols": (test_wire.WireTest, "test_an_appliances_own_protocols", two_vms),
}


@dataclass(frozen=True)
class World:
    test: str
    guests: Guests = PLAIN
    broken: Fault | None = None
    harmless: Fault | None = None
    down_port_leaks: int = 0
    senders_firewall: str = ""  # the protocol that first's own image drops


@st.composite
def worlds(draw):
    test = draw(st.sampled_from(["nat", *TESTS]))
    hops = NET1 if test in ("wire", "protocols") else LINE
    tools = (
        ("tiny", "python", "cirros") if test in ("nat", "wire", "bridge") else ("tiny", "python")
    )
    world = World(test, draw(guests(tools, ["net1"] if hops is NET1 else ["net1", "net2"])))
    sent = {"frames": FRAMES, "protocols": PROTOCOLS, "nat6": ip_traffic(6)}.get(
        test, ip_traffic(4, world.guests.ends)
    )
    last_check = {"nat": 7, "wire": 2, "nat6": 2, "bridge": 6, "frames": 8, "protocols": 1}[test]
    kinds = {
        "broken": faults(hops, sent, ELSEWHERE if hops is LINE else None, copies=test == "nat"),
        # What is delayed goes round the switch's rules, and so round a port that is down.
        "harmless": harmless(
            hops[test == "wire" :], {"nat6": 4, "frames": 6, "protocols": None}.get(test, 6)
        ),
        "dies": deaths(hops, last_check),
        "down_port_leaks": st.integers(2, 50),
        "senders_firewall": st.sampled_from(["icmp", "tcp", "udp"]),
    }
    choices = ["harmless", "broken", "broken", "broken", "dies"]
    choices += ["down_port_leaks"] * (test == "wire") + ["senders_firewall"] * (test == "nat")
    kind = draw(st.sampled_from(choices))
    return replace(world, **{"broken" if kind == "dies" else kind: draw(kinds[kind])})


def is_rightly_judged(world):
    test_class, method, provide = TESTS[world.test]
    with bench(test_class, method, world.guests) as b:
        provide(b)
        b.test.neutron = Ports(b.world, leaks=world.down_port_leaks)
        for fault in filter(None, (world.broken, world.harmless)):
            b.add(fault)
        if protocol := world.senders_firewall:
            b.at_check(
                0, lambda: b.world.inside("first", f"iptables -A OUTPUT -p {protocol} -j DROP")
            )
        end = b.run()

    if world.senders_firewall:
        assert end.how == STOPPED and end.blamed <= {"first"}, end.said
    elif world.broken:
        assert end.how == FAILED and end.blamed <= world.broken.networks, end.said
    elif world.down_port_leaks:
        assert end.how == FAILED and not end.blamed, end.said
    else:
        assert end.how == PASSED, end.said
        assert end.record.proves == list(getattr(test_class, method).proves)


test_drawn = drawn(worlds(), share=0.6, parts=8)(is_rightly_judged)

TO_THIRD = "middle-net2", "third-net2"
EXAMPLES = {
    "late copies of UDP": World(
        "nat", broken=Fault("duplicate", *TO_THIRD, Packets(protocol="udp"), seconds=0.3)
    ),
    "late copies of a table": World(
        "protocols", broken=Fault("duplicate", *NET1[0], Packets(protocol="udp"), seconds=0.3)
    ),
    "CirrOS, and no UDP": World(
        "nat", Guests("cirros"), Fault("drop", *TO_THIRD, Packets(protocol="udp"))
    ),
    "dead before the middle VM, beside a noisy neighbour": World(
        "nat", Guests(noisy="net1"), Fault("drop", *NET1[0], from_check=7)
    ),
    "a transfer that trickles": World(
        "wire", broken=Fault("drop", *NET1[0], Packets(protocol="tcp"), one_in=2)
    ),
    "the largest MTU": World("nat", Guests(mtus=(65535, 65535))),
}


@pytest.mark.root
@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name):
    is_rightly_judged(EXAMPLES[name])
