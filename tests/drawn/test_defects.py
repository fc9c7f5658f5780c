# SPDX-License-Identifier: Apache-2.0
"""Each known defect of the data path: excused alone on its own backend, and never otherwise."""

from dataclasses import dataclass, replace
from typing import NamedTuple
from unittest import mock

import pytest
from hypothesis import strategies as st

from tests.drawn.bench import EXCUSED, FAILED, NOISY, PASSED, PLAIN, Guests, Stub, bench
from tests.drawn.draws import drawn, guests
from tests.drawn.faults import Fault, Packets, faults
from tests.drawn.ports import LONE_REPLIES, Ports
from tests.drawn.test_paths import LINE, NET1, ip_traffic, two_vms
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.tests.scenario import (
    test_appliance,
    test_lifecycle,
    test_multinode,
    test_services,
    test_wire,
)
from unaddressed_tempest_plugin.tests.scenario.quartet import Quartet

BACKENDS = ["ovn", "ovs", "ovs-hybrid", "linuxbridge"]
# What docs/defects.rst says that the control sends between unsecured ports.
EVERY_PACKET = [
    Packets(family, protocol, size, mac, count=count)
    for size, count in (("small", 80), ("large", 8))
    for family, protocol, mac in [
        *(
            (family, protocol, "unicast")
            for family in (4, 6)
            for protocol in ("icmp", "tcp", "udp")
        ),
        *(("none", None, mac) for mac in ("unicast", "broadcast", "multicast")),
        *((4, "udp", "broadcast"), (4, "udp", "multicast"), (6, "udp", "multicast")),
    ]
]


def quartet(b):
    vms, (first, left, right, third) = Quartet.__new__(Quartet), b.world.ports()
    standby = [b.world.port("standby", net) for net in ("net1", "net2")]
    bare = b.world.port("first", "net1", "bare")
    vms.ports = {"middle": (left, right), "standby": standby, "first": (first, bare)}
    vms.ports["third"] = (third, b.world.port("third", "net2", "bare"))
    vms.guests, vms.networks = b.world.guests, (b.network("net1"), b.network("net2"))
    vms.aliases = [net.spare_address() for net in vms.networks]
    b.share(vms)


def neutron_28(b, has_it):
    quartet(b)
    b.extensions.append("extraroute-atomic")


def secured_neighbour(b, has_it):
    quartet(b)
    b.world.replace_rules("defect", [f"{match} drop" for match in LONE_REPLIES] * has_it)


def link_control(b, has_it):
    """A Linux bridge has it by itself."""
    two_vms(b)
    if not has_it:
        for port, _ in NET1:
            b.world.switch(f"ip link set {port} type bridge_slave group_fwd_mask 0xfffd")
    elif b.test.backends(None) != {"linuxbridge"}:
        b.world.filter("ether daddr { 01:80:c2:00:00:00, 01:00:0c:cc:cc:cc/47 } drop")


def down_port(b, has_it):
    two_vms(b)
    b.world.guests["first"].host, b.world.guests["middle"].host = "one", "two"


def bound_by_its_pairs(b, has_it):
    two_vms(b)
    near = next(iter(b.test.shared(None).values()))
    b.test.neutron.own_macs[near.id] = near.mac
    b.test.neutron.create("security_group_rule", "udp")  # for conntrack, which admits the replies


def router_arp(b, has_it):
    trio, router = b.trio(), b.world.nic("router", "net1")
    router.add_address("192.0.2.1/24")
    bystander = b.world.port("third", "net1")
    b.share(Stub(trio=trio, bystander=bystander, macs={"net1": router.mac}))
    b.test.shared(None).gateways = {"net1": "192.0.2.1"}
    if has_it:
        b.world.mirror("middle-net1", f"ether daddr {router.mac} ether type arp", "third-net1")


class OnlyTheWayIn(test_services.ServicesTest):
    """The namespaces have no router, so first stands in for that of another host."""

    __test__ = False  # for pytest

    @checks("A6")
    def come_in(self):
        nat = self.vms.trio.nat()
        self.skip_if_dvr_misses(nat)
        self.assertCarries("NAT", nat)


def distributed_router(b, has_it):
    b.world.guests["first"].host, b.world.guests["middle"].host = "one", "two"
    vms = Stub(trio=b.trio(), bystander=b.world.port("third", "net1"))
    vms.is_distributed = b.test.backends(None) == {"ovs-dvr"}
    b.share(vms)
    b.test.clouds = Stub()
    b.test.neutron.update("port", "first-net1")


def router_with_a_gateway(defect):
    """Linux routes between net1 and `outside`. defect: its rule for what comes from net2."""

    def provide(b, has_it):
        world, trio = b.world, b.trio()
        world.switch("ip link add name outside up type bridge")
        world.mtus["outside"] = world.mtus["net1"]
        router, gateway = world.nic("router", "net1"), world.nic("router", "outside")
        router.add_address("192.0.2.1/24")
        gateway.add_address("203.0.113.1/24")
        router.route(str(trio.net2.cidr), via=trio.aliases[0])
        world.inside("router", "echo 1 >/proc/sys/net/ipv4/ip_forward")
        if has_it:
            world.inside("router", f"iptables {defect} -s {trio.net2.cidr}")
        world.inside("router", "iptables -t nat -A POSTROUTING -o outside -j MASQUERADE")
        far = replace(world.port("first", "outside"), address="203.0.113.2/24")
        vms = Stub(trio=trio, bystander=world.port("third", "net1"), cloud=mock.Mock())
        vms.gateways, vms.macs = {"net1": router.ip}, {"net1": router.mac}
        vms.outside_address, vms.outside = "203.0.113.2", lambda _: Nic(trio.first.guest, far)
        vms.cloud.router.snat_address = lambda: gateway.ip
        vms.is_distributed = b.test.backends(None) == {"ovs-dvr"}
        b.test.cloud = vms.cloud
        b.share(vms)

    return provide


def hear_nothing_until_it_sends(world):
    """From first, whose switch has the moved port's MAC at the tunnel."""
    world.switch("nft add table bridge defect; nft 'add set bridge defect sent { type ifname; }'")
    sends = "iifname middle-net1", "iifname first-net1 ether daddr ff:ff:ff:ff:ff:ff"
    mends = [f"{match} add @sent {{ iifname }}" for match in sends]
    lost = "iifname first-net1 oifname middle-net1 iifname != @sent oifname != @sent drop"
    noise = f"ip saddr {NOISY} accept"  # from a MAC of its own, so it teaches the switch nothing
    world.replace_rules("defect", [noise, *mends, lost])


def cold_move(b, has_it):
    trio = b.trio()
    trio.middle.hosts_seen, guest = {"one", "two"}, trio.middle.guest
    guest.reconnect = lambda: setattr(guest, "boot_id", "again")
    b.test.trio, b.test.middle, b.test.nova = trio, trio.middle, mock.Mock()
    trio.middle.do = lambda *_, **__: has_it and hear_nothing_until_it_sends(b.world)


def live_move(change, status="ACTIVE"):
    def provide(b, has_it):
        trio = b.trio()
        trio.middle.perform = lambda step: has_it and change(b.world, trio)
        b.test.assertPortsFollowed = lambda: None
        b.test.neutron.show = lambda kind, id: {"status": status}
        b.world.enter_context(mock.patch.object(test_multinode, "_ends_apart", lambda _: trio))
        b.world.enter_context(mock.patch.object(type(trio), "trunked", lambda *_, **__: trio))

    return provide


def no_floods(world, trio):
    world.filter(f"oifname middle-net1 ether daddr != {trio.ports[1].mac} drop")


class Case(NamedTuple):
    """hops, sent: the rest of its path, and what must still arrive there."""

    defect: str
    backends: list
    test_class: type
    method: str
    provide: object
    hops: list
    sent: list = EVERY_PACKET


TO_STANDBY, IPV4 = [("middle-net1", "standby-net1")], ip_traffic(4)
BRIDGE = test_multinode.BridgeMigrationTest, "test_live_migration_of_a_bridge"
SNAT = test_services.ServicesTest, "test_the_subnet_behind_the_appliance_gets_snat"
HOST_BITS = test_wire.WireTest, "test_a_prefix_that_is_written_with_host_bits"
CASES = {
    "link control": Case(
        "link-control-dropped",
        BACKENDS[1:],
        test_wire.WireTest,
        "test_link_control_protocols",
        link_control,
        NET1,
    ),
    "secured neighbour": Case(
        *("secured-neighbour-drops-replies", ["ovn"], test_appliance.ApplianceTest),
        *("test_lone_replies_beside_a_secured_port", secured_neighbour, TO_STANDBY),
    ),
    "stateless group": Case(
        *("stateless-group-is-stateful", ["ovs"], test_wire.WireTest),
        *("test_lone_replies_pass_a_group_that_was_made_stateless", down_port, NET1[:1]),
    ),
    "down port": Case(
        *("down-port-hears-other-hosts", ["ovn"], test_wire.WireTest),
        *("test_a_port_that_is_down_hears_nothing", down_port, NET1),
    ),
    "router's ARP": Case(
        *("router-arp-is-copied", ["ovn"], test_services.ServicesTest),
        "test_a_bystander_hears_no_unicast_arp_for_the_router",
        *(router_arp, [("middle-net1", "third-net1")]),
    ),
    "DVR": Case(
        *("dvr-misses-unaddressed-port", ["ovs-dvr"], OnlyTheWayIn, "come_in"),
        *(distributed_router, LINE, IPV4),
    ),
    "no SNAT": Case(
        *("indirect-subnet-gets-no-snat", ["ovn"], *SNAT),
        *(router_with_a_gateway("-t nat -A POSTROUTING -j ACCEPT"), LINE[2:], IPV4),
    ),
    "no way out": Case(
        *("dvr-drops-indirect-subnet", ["ovs-dvr"], *SNAT),
        *(router_with_a_gateway("-A FORWARD -j DROP"), LINE[2:], IPV4),
    ),
    "wide pair": Case(
        *("wide-pair-opens-group", ["ovs-hybrid"], test_appliance.ApplianceTest),
        *("test_a_wide_pair_does_not_open_a_remote_group", lambda b, _: quartet(b)),
        [("firstbare-net1", "standby-net1")],
    ),
    "own MAC": Case(
        *("own-mac-may-spoof", BACKENDS[2:], test_wire.WireTest),
        *("test_a_prefix_in_a_pair_admits_all_of_it_and_no_more", bound_by_its_pairs, NET1[:1]),
    ),
    "host bits": Case("pair-with-host-bits", ["ovn"], *HOST_BITS, bound_by_its_pairs, NET1[:1]),
    "shared MAC": Case(
        *("shared-mac-stays-on-one-port", BACKENDS[:2], test_appliance.ApplianceTest),
        *("test_failover_with_port_security_on", lambda b, _: quartet(b)),
        *([*LINE[1:3], ("standby-net1", "first-net1"), ("standby-net2", "third-net2")], IPV4),
    ),
    "virtual MAC": Case(
        *("virtual-mac-cannot-send", ["ovn"], test_appliance.ApplianceTest),
        *("test_failover_with_port_security_on", neutron_28),
        *([*LINE[1:3], ("standby-net1", "first-net1"), ("standby-net2", "third-net2")], IPV4),
    ),
    "cold move": Case(
        *("moved-port-must-send-first", BACKENDS[2:], test_lifecycle.LifecycleTest),
        *("test_hard_reboot", cold_move, LINE, IPV4),
    ),
    "moved bridge": Case(
        *("moved-port-must-send-first", BACKENDS[2:], *BRIDGE),
        *(live_move(lambda world, _: hear_nothing_until_it_sends(world)), LINE, IPV4),
    ),
    "no floods": Case(
        *("moved-port-gets-no-floods", BACKENDS[1:3], *BRIDGE),
        *(live_move(no_floods, "DOWN"), LINE, IPV4),
    ),
    "moved subport": Case(
        *("moved-subport-misses-old-host", ["ovn"], test_multinode.TrunkMigrationTest),
        "test_live_migration_of_a_trunk",
        *(live_move(lambda world, _: world.filter("oifname middle-net2 drop")), LINE[:3]),
    ),
}


@dataclass(frozen=True)
class World:
    case: str
    backend: str
    second: Fault | None = None
    has_it: bool = True
    guests: Guests = PLAIN


@st.composite
def worlds(draw):
    name = draw(st.sampled_from(list(CASES)))
    case, kind = CASES[name], draw(st.sampled_from(["second"] * 5 + ["alone", "other", "fixed"]))
    others = [each for each in BACKENDS if each not in case.backends]
    backend = draw(st.sampled_from(others if kind == "other" else case.backends))
    second = draw(faults(case.hops, case.sent)) if kind == "second" else None
    return World(name, backend, second, kind != "fixed", draw(guests(["tiny", "python"], ["net2"])))


def is_rightly_judged(world):
    case = CASES[world.case]
    with bench(case.test_class, case.method, world.guests, world.backend) as b:
        b.test.neutron = b.test.cloud = Ports(b.world, case.defect * world.has_it)
        case.provide(b, world.has_it)
        if world.second:  # once the test's first checks have passed
            b.before_defect.append(lambda: world.second.apply(b.world))
        end = b.run()

    if not world.has_it:
        assert end.how == PASSED, end.said
    elif world.second or world.backend not in case.backends:
        assert end.how == FAILED, end.said
    else:
        assert (end.how, end.record.defect) == (EXCUSED, case.defect), end.said


test_drawn = drawn(worlds(), share=0.25, parts=5)(is_rightly_judged)

EXAMPLES = {f"{name}, alone": World(name, case.backends[0]) for name, case in CASES.items()}
EXAMPLES |= {
    f"{name}, and UDP is lost": replace(
        EXAMPLES[f"{name}, alone"], second=Fault("drop", *case.hops[0], Packets(protocol="udp"))
    )
    for name, case in CASES.items()
}
EXAMPLES |= {
    f"secured neighbour, and {what}": World(
        "secured neighbour", "ovn", Fault("drop", *TO_STANDBY[0], packets, one_in)
    )
    for what, packets, one_in in [
        ("no IPv6", Packets(6), 1),
        ("10% loss", Packets(), 10),
        ("a dead network", Packets(), 1),
    ]
}
EXAMPLES |= {
    f"{name}, and the router gets no UDP": replace(
        EXAMPLES[f"{name}, alone"],
        second=Fault("drop", "middle-net1", "router-net1", Packets(protocol="udp")),
    )
    for name in ("no SNAT", "no way out")
}
EXAMPLES |= {
    "no SNAT, mended": World("no SNAT", "ovn", has_it=False),
    "moved bridge, and late copies of the last SYNs": World(
        "moved bridge",
        "ovs-hybrid",
        Fault("duplicate", *LINE[1], Packets(4, "tcp", port="20000-29999"), after=66, seconds=0.3),
        guests=Guests("python", "tiny", (65535, 65535)),
    ),
    "moved bridge, on OVS, with noise": World("moved bridge", "ovs", guests=Guests(noisy="net2")),
    "own MAC, mended": World("own MAC", "linuxbridge", has_it=False),
    "own MAC, on OVS": World("own MAC", "ovs"),
    "link control, on a Linux bridge": World("link control", "linuxbridge"),
    "link control, on OVN": World("link control", "ovn"),
    "link control, and a dead network": World("link control", "ovs", Fault("drop", *NET1[0])),
    "a stateless group that admits no TCP": World(
        "stateless group", "ovs", Fault("drop", *NET1[0], Packets(protocol="tcp"))
    ),
}


@pytest.mark.root
@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name):
    is_rightly_judged(EXAMPLES[name])
