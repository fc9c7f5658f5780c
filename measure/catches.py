# SPDX-License-Identifier: Apache-2.0
"""For each of the lab's faults: the test that must catch it, and what that test must say."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from measure.harness import NAT
from unaddressed_lab.shape import Shape
from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.record import Check, Drop

FRAMES = "test_non_ip_frames_through"
SIZES, PROTOCOLS = "test_frame_sizes_tcp_options_and_ecn", "test_an_appliances_own_protocols"
BYSTANDER = "test_a_bystander_hears_broadcasts_and_no_unicast"
STOCK_NIC = "a NIC that takes router advertisements"
ONE_HOST, OVS = Shape(), Shape("ovs", hosts=2)  # each shape of lab costs a start and a control
PRODUCTION = Shape(hosts=2, production=True)
ALONE = "test_only_an_unaddressed_port"
PORT = "test_no_fixed_ip_on_a_network_with_a"
PORT_UPDATE = "test_taking_the_address_away_stays_immediate"


@dataclass(frozen=True)
class Catch:
    test: str  # a pattern; each test that it finds must fail
    message: str  # a pattern. If it is empty, each test must pass, and record a retry
    hops: str = ""  # what the report's picture must mark, and nothing else
    claims: str = ""  # those that the report must fail; with none, its verdict is incomplete
    shape: Shape = ONE_HOST
    in_turn: bool = False  # tried on VMs that are shared with other faults, with no report
    ssh_timeout: int = 120
    build_timeout: int = 180
    cause: str = ""  # with no claims, what the report must say stopped it
    options: dict[str, str] = field(default_factory=dict)  # in [unaddressed]

    def fits(self, messages: Collection[str], hops: Collection[str]) -> bool:
        said = bool(messages) and all(re.search(self.message, each) for each in messages)
        return said and " ".join(sorted(hops)) == self.hops


class Where(NamedTuple):
    """What the hosts must say of a fault that loses a packet.

    guest: a pattern for those on whose hosts it is dropped.
    words: a pattern for the sentence, which has the device or the rule.
    """

    guest: str
    words: str

    def score(self, checks: Sequence[Check]) -> str:
        check = next((each for each in checks if each.drop.host), None)
        if not check:
            return "not found"
        hosts = re.findall(rf"{self.guest}'s port \S+ \([^)]*host (\w+)", check.diagnosis)
        is_right = check.drop.host in hosts
        return "right" if is_right and re.search(self.words, check.drop.sentence) else "WRONG"


def in_turn(message: str, hops: str, test: str = NAT) -> Catch:
    """test: one of the scenes of in_turn.py."""
    return Catch(test, message, hops, in_turn=True)


def wrong(first_line: str, probe: str) -> str:
    return rf"(?s){first_line}.* {probe} +want [^\n]*<-- WRONG"


CATCHES = {
    "cloud-router": in_turn("Diverted on net1", "net1 net2"),
    "reply-shortcut": in_turn("Diverted on net2", "net1 net2"),
    "impostor": in_turn(wrong("Lost on net1", "icmp"), "net1"),
    "leak": in_turn("Leak from net. to net.", "net1 net2"),
    "leak-unicast": in_turn("Leak from net1 to net2", "net1 net2"),
    "leak-one-way": in_turn("Leak from net1 to net2", "net1 net2"),
    "swap": in_turn("Swapped", "net1 net2"),
    "drop-udp": in_turn(wrong("Lost on net1", "udp"), "net1"),
    "drop-large": in_turn(wrong("Lost on net2", "mtu"), "net2"),
    "corrupt": in_turn("Altered on net1", "net1"),
    "corrupt-some": in_turn(wrong("Altered on net2", "tcp"), "net2"),
    "ttl-net1": in_turn("(?s)Altered on net1.*TTL changed from 64 to 33", "net1"),
    "ttl-net2": in_turn("(?s)Altered on net2.*TTL changed from 63 to 33", "net2"),
    "udp-source": in_turn("(?s)Altered on net2.*source address changed", "net2"),
    "loss": in_turn("Lost on net2, between middle's .* and third's", "net2"),
    "loss-1-in-40": in_turn("Lost on net2", "net2"),
    "loss-1-in-100": in_turn("Lost on net1", "net1"),
    "loss-1-in-200": in_turn(wrong("Lost on net1", "loss"), "net1"),
    "duplicate": in_turn("Duplicated on net1", "net1"),
    "duplicate-some": in_turn("Duplicated on net2", "net2"),
    "drop-into-left": in_turn("(?s)Lost on net1, between first.*no ARP answer for first", "net1"),
    "drop-from-left": in_turn("(?s)Lost on net1.*no ARP answer for first", "net1"),
    "drop-into-right": in_turn("(?s)Lost on net2.*no ARP answer for third", "net2"),
    "drop-from-right": in_turn("(?s)Lost on net2.*no ARP answer for third", "net2"),
    "admin-down": in_turn(
        r"(?s)^Lost on net1.*\(unaddressed, host host., ovn\).*no ARP answer", "net1 net2"
    ),
    "lease": in_turn("on net1 got the address 2001:db8:bad:.* from the cloud", "", STOCK_NIC),
    "drop-broadcast": in_turn(wrong("Lost on net2", "broadcast"), "net2", FRAMES),
    "drop-non-ip": in_turn("Lost on net2", "net2", FRAMES),
    "drop-mpls": in_turn("(?is)Lost on net2.*mpls", "net2", FRAMES),
    "lp-2006949": in_turn("(?s)Lost on wire.*router advertisement", "wire", PROTOCOLS),
    "crowbar-676": in_turn("(?s)Lost on wire.*DHCP broadcast offer", "wire", PROTOCOLS),
    "crowbar-1959": in_turn("(?is)Lost on wire.*lldp", "wire", "test_link_control_protocols"),
    "drop-syn-ack": in_turn(
        "(?is)Lost on wire.*syn-ack", "wire", "test_replies_arrive_without_their_requests"
    ),
    "drop-some-sizes": in_turn("(?s)Lost on net1.*61", "net1", SIZES),
    "clear-ecn": in_turn("Altered on net1", "net1", SIZES),
    "drop-into-standby": in_turn("Lost on wire", "net2 wire", "test_a_service_chain"),
    "drop-unaddressed": in_turn("Lost on net1", "net1", "test_one_nic_turns_traffic_back"),
    "bz-2242830": in_turn("(?s)Lost on net1, between first's.*MAC moved", "net1", "test_failover"),
    "lp-2162126": in_turn(
        wrong("Lost on net1", "gratuitous ARP"), "net1", "test_failover_with_port_security_on"
    ),
    "lp-1899967": in_turn(wrong("Lost on net1", "vrrp"), "net1", "test_multicast"),
    "lp-1884723": in_turn("(?s)Lost on net1.*multicast to", "net1", "test_multicast"),
    "fdp-1992": in_turn(
        wrong("Lost on net1", "fragments"), "net1", "test_tunnels_fragments_and_dscp"
    ),
    "lp-2051351": in_turn("Stray copies on net1", "net1", BYSTANDER),
    "fdp-1132": in_turn("Stray copies on net", "net1 net2", BYSTANDER),
    "forgets-when-idle": in_turn(
        "(?s)Lost on net1.* s idle", "net1", "test_traffic_passes_after_an_idle_time"
    ),
    "lp-2131928": in_turn(
        "overlaps with multicast", "", "test_an_address_pair_for_everything_forwards"
    ),
    "lp-1605654": Catch(  # not in turn: the ports stay broken once the fault is gone
        "test_port_security_changes_on_a_running_vm",
        "(?s)Lost on net1.*no longer with port security on",
        "net1 net2",
        "P5 A5",
    ),
    "lp-1952653": Catch("test_lone_replies_pass", "(?s)Lost on wire.*stateless", "wire", "A9"),
    "lp-1867119": Catch("test_a_wide_pair", "Not blocked.*outside the group", "", "A10", OVS),
    "lp-1775797": Catch(
        "test_many_source_macs",
        "Stray copies on net1",
        "net1",
        "A10",
        OVS,
        options={"source_macs": "3000"},
    ),
    "ovs-362": Catch("test_tags_survive", "Lost on transparent", "transparent", "N4"),
    "lp-2065707": Catch("test_a_trunk_is_added", "(?s)in use.*failed too", cause=causes.REQUEST),
    "lp-2017868": Catch("test_speed", "Too slow: TCP", "", "A11", options={"min_throughput": "5"}),
    "no-routed-arp": Catch("test_traffic_comes_by_way", "Lost on net0 / net1", "net0 / net1", "A6"),
    "lp-1939723": Catch("MaintenanceTest", "(?s)Lost on net2.*after: maintenance", "net2", "A7"),
    "second-host": Catch("EveryHostTest", "The forwarder fails on host2[.]", "net2", "N1 N7", OVS),
    "lp-1978088": Catch("MaintenanceTest", "Lost on net2", "net2", "A7", OVS),
    "lp-1914747": Catch(
        "TrunkMigrationTest", "(?s)Lost on net2.*live migration", "net2", "N7", OVS
    ),
    "lp-2051935": Catch("test_the_subnet_behind", "Wrongly translated", "net1 / outside", "A12"),
    "cpo-2491": Catch(
        "test_an_extra_route", "(?s)Lost on net0 / net1.*were updated", "net0 / net1", "A12"
    ),
    "scs-544": Catch(
        "test_a_floating_ip_follows", "(?s)Lost on.*failover", "net1 / outside", "A12"
    ),
    "cpo-2454": Catch("test_an_unsecured_port_takes_no", "Conflict not raised", "", "P5"),
    "pair-prefix-halved": Catch("test_a_prefix_in_a_pair", "lost: 198.19.1.128", "wire", "A12"),
    "lp-2000046": Catch("test_a_qos_policy", "DSCP 26", "", "A5", Shape("ovs-hybrid")),
    "drop-tcp": Catch(NAT, wrong("Lost on net2", "tcp"), "net2", "N1"),
    "outage-for-a-block": Catch("test_nat_passes_an_open_group", "Not blocked", "", "N6"),
    "dead-floating-ip": Catch(
        "test_login_is_by", "on the management path", ssh_timeout=10, cause=causes.MANAGEMENT
    ),
    "port-gets-address": Catch(PORT, "fixed IP", "", "N2"),
    "routed-bulk-immediate": Catch(
        r"RoutedNetworkTest\.test_bulk", "immediate", "", "N2", options={"known_defects": ""}
    ),
    "omit-connectivity": Catch("test_connectivity", "None not in", "", "B1"),
    "omit-bound-drivers": Catch("test_bound_drivers", "no bound_drivers", "", "B2"),
    "down-stays-up": Catch("test_a_port_that_is_down", "from a port that is down", "", "P3"),
    "nova-refuses-port": Catch(ALONE, "requires a FixedIP", "", "N3 P2"),
    "nova-fails-delete": Catch(
        "the_port_outlives_its_server", "(?s)gave up deleting.*failed again", "", "N3 P1 P2"
    ),
    "detach-leaves-nic": Catch(
        "test_attach_detach",
        "(?s)NIC with MAC .* to leave.*came and left",
        "",
        "P4",
        build_timeout=40,
    ),
    "drop-tunnelled": Catch(
        NAT,
        "(?s)Lost on net1.*on different hosts.*addressed ports.* do not lose it",
        "net1",
        "N1",
        PRODUCTION,
    ),
    "drop-after-move": Catch("test_live_migration_under", "Lost on net2", "net2", "N1 N7", OVS),
    "dead-tunnel": Catch(
        NAT,
        "(?s)Lost on net1.*on different hosts.*addressed ports.* lose it too",
        "net1",
        shape=PRODUCTION,
        cause=causes.BETWEEN_HOSTS,
    ),
    "drop-virtual-macs": Catch(
        "test_failover",
        wrong("Lost on net1", "gratuitous ARP"),
        "net1",
        shape=PRODUCTION,
        in_turn=True,
    ),
    "lp-2080531": Catch(
        "test_live_migration_under",
        "(?s)live migration left.*failed too",
        shape=PRODUCTION,
        cause=causes.BUILD,
    ),
    "neutron-500-once": Catch(PORT_UPDATE, "", shape=PRODUCTION),
    "balancer-500-once": Catch(PORT, "", shape=PRODUCTION),
    "stumbles": Catch(NAT, "", shape=PRODUCTION),
    "late-504": Catch("test_no_router_interface", "", shape=PRODUCTION),
    "networks-500": Catch(
        PORT, "POST /v2.0/networks .* gave 500", shape=PRODUCTION, cause=causes.API
    ),
    "page-403": Catch(PORT, "403, from something in front", shape=PRODUCTION, cause=causes.API),
    "page-404": Catch(PORT, "404, from something in front", shape=PRODUCTION, cause=causes.API),
    "page-408": Catch(ALONE, "gave 408", shape=PRODUCTION, cause=causes.API),
    "wrong-certificate": Catch(PORT, "certificate", shape=PRODUCTION, cause=causes.LOGIN),
    "policy-403": Catch(PORT, "disallowed by policy", cause=causes.POLICY),
    "neutron-refuses-port": Catch(PORT, "With unaddressed ones it failed again", "", "N2"),
    "no-host-unaddressed": Catch(NAT, "(?s)No valid host.*addressed ports, worked", "", "N3"),
    "third-fails": Catch(NAT, "server third .* went to ERROR", cause=causes.BUILD),
    "third-is-slow": Catch(
        NAT, "server third .* to leave BUILD", build_timeout=30, cause=causes.BUILD
    ),
    "middle-fails-once": Catch(NAT, "(?s)number of retries.*was transient", cause=causes.BUILD),
    "delete-fails-once": Catch("test_empty_before_binding_and_after_unbinding", ""),
    "disk-full": Catch(ALONE, "(?s)No space left.*failed too", cause=causes.CAPACITY),
}


def into(guest: str, network: str) -> Where:
    return Where(guest, rf"to {guest}'s port on {network}, at tap\S+, by .*nftables")


def out_of(guest: str, network: str) -> Where:
    return Where(guest, rf"from {guest}'s port on {network}, by the flow `table=0,priority=65535")


_INTO = {
    ("first", "net1"): "loss-1-in-200",
    ("middle", "net1"): "loss-1-in-100 drop-into-left drop-some-sizes drop-unaddressed fdp-1992 "
    "forgets-when-idle",
    ("middle", "net2"): "drop-into-right second-host drop-after-move lp-1914747",
    ("third", "net2"): "drop-tcp drop-large loss loss-1-in-40 drop-broadcast drop-non-ip drop-mpls",
    ("standby", "net1"): "bz-2242830",
    ("standby", "wire"): "drop-into-standby",
    ("second", "wire"): "lp-2006949 crowbar-1959 drop-syn-ack",
    ("third", "transparent"): "ovs-362",
}
_OUT_OF = {
    ("first", "net1"): "drop-udp impostor",
    ("middle", "net1"): "drop-from-left lp-1899967 no-routed-arp drop-virtual-macs",
    ("middle", "net2"): "drop-from-right",
    ("first", "wire"): "crowbar-676",
}
DROPS = {
    **{name: into(*port) for port, names in _INTO.items() for name in names.split()},
    **{name: out_of(*port) for port, names in _OUT_OF.items() for name in names.split()},
    "admin-down": Where("middle", "middle's port on net1, .*administratively down"),
    "lp-1605654": Where("middle", "neutron_pg_drop. That port has port security off"),
    "lp-1939723": Where("middle", "net2, .*neutron_pg_drop. That port has port security off"),
    "lp-2162126": Where("middle", "from middle's port on net1, by its port security"),
    "lp-1952653": Where("second", "conntrack calls the packet invalid"),
    "lp-1884723": Where("standby", "to standby's port on net1, in br-int, whose flood leaves"),
    "pair-prefix-halved": Where("first", "by its port security, which allows .*198.19.1.0/25"),
    "scs-544": out_of("third", "net1"),
    "cpo-2491": Where("first", "lr_in_"),
    "lp-1978088": Where("middle", "table 22 of br-tun"),
    "drop-tunnelled": Where("(?:first|middle)", "at tunnel, by .*nftables"),
    "dead-tunnel": Where("(?:first|middle)", "at tunnel, by .*nftables"),
}


def drop_is_not_wrong(name: str, checks: Sequence[Check]) -> bool:
    """Prints the score of a fault that loses a packet. Any other must be given no host."""
    drop = next((check.drop for check in checks if check.drop != Drop()), Drop())
    score = DROPS[name].score(checks) if name in DROPS else "WRONG" * bool(drop.host)
    if score:
        print(f"{name:24}{score:15}{drop.sentence}", *drop.notes, flush=True)
    return score != "WRONG"
