# SPDX-License-Identifier: Apache-2.0
"""The known upstream defects, each with the exact signs by which a test may be excused.

A test reports rows: what it tried, each with RIGHT or with what went wrong.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

OVN, OVS, HYBRID, LINUX_BRIDGE = BACKENDS = "ovn", "ovs", "ovs-hybrid", "linuxbridge"
DVR = "ovs-dvr"  # for what crosses a distributed router of ML2/OVS, with either firewall
# What a row shows, from the best to the worst.
RIGHT, LOST, SOME_LOST, PARTLY_LOST, DIVERTED, UNTRANSLATED, ALTERED, HEARD = _ORDER = (
    "right",
    "lost",
    "lost in some directions or copies, and right in the others",
    "partly lost",
    "diverted",
    "whole, but from the sender's own address",
    "altered",
    "heard",
)
Rows = Mapping[str, str]
Version = tuple[int, ...]

# A known defect's skip reason is this, then the defect's name, then a space and more words.
SKIP = "known defect "


def merged(rows: Iterable[tuple[str, str]]) -> dict[str, str]:
    """One result for each row, of which there may be several, as for two directions."""
    found: dict[str, str] = {}
    for row, got in rows:
        both = {got, found.get(row, got)}
        found[row] = SOME_LOST if both == {RIGHT, LOST} else max(both, key=_ORDER.index)
    return found


@dataclass(frozen=True)
class Signs:
    """How a defect shows on some backends.

    wrong: the rows that it spoils, each with what it shows then.
    right: the rows that must have been tried, and be right.
    either: the rows that it may spoil or not, each with all that it may show.
    """

    backends: Collection[str]
    wrong: Rows
    right: Collection[str] = ()
    either: Mapping[str, Collection[str]] = field(default_factory=dict)


OPEN, FIXED, DOCUMENTED, DEFAULT = (
    "an open bug in {}",
    "a bug that is fixed in {}",
    "behaviour that {} documents",
    "a default that {} changes",
)


@dataclass(frozen=True)
class Kind:
    """What a defect is.

    subject: the project, or for DEFAULT the setting.
    fixed_in: for FIXED, the first version with the fix on each branch, from the oldest.
    since: the first version that has the bug, if that is known.
    """

    what: str
    subject: str
    fixed_in: tuple[str, ...] = ()
    since: str = "0"

    def __str__(self) -> str:
        return self.what.format(f"{self.subject} {', '.join(self.fixed_in)}".strip())

    def affects(self, running: Version) -> bool:
        """Whether that version of a FIXED bug's project has the bug."""
        fixes = [version(each) for each in self.fixed_in]
        on_its_branch = (fix for fix in fixes if fix[:2] == running[:2])
        return version(self.since) <= running < next(on_its_branch, fixes[-1])


def version(text: str) -> Version:
    """The numbers at its start, so a package's version will do."""
    found = re.match(r"\d+(\.\d+)*", text)
    return tuple(map(int, found[0].split("."))) if found else ()


@dataclass(frozen=True)
class Defect:
    """intermittent: a cloud that has it may pass, so no pass shows that it is gone."""

    summary: str
    workaround: str
    kind: Kind
    signs: tuple[Signs, ...]
    intermittent: bool = False

    @property
    def advice(self) -> str:
        return f"{self.workaround}. It is {self.kind}"

    @property
    def backends(self) -> set[str]:
        return {backend for signs in self.signs for backend in signs.backends}

    def matches(self, backends: Collection[str], seen: Rows) -> bool:
        """Whether these rows are exactly its signs, on one of the backends that the cloud may have.

        A row that the signs do not name must be right.
        """
        for signs in self.signs:
            wanted = {**dict.fromkeys(signs.right, RIGHT), **signs.wrong}
            others = ((row, got) for row, got in seen.items() if row not in wanted)
            if (
                set(backends) & set(signs.backends)
                and wanted.items() <= seen.items()
                and all(got in (RIGHT, *signs.either.get(row, ())) for row, got in others)
            ):
                return True
        return False


def _lost(*rows: str) -> Rows:
    return dict.fromkeys(rows, LOST)


def _both(*rows: str) -> list[str]:
    return [*rows, *(f"{row} (IPv6)" for row in rows)]


_ONE_BY_ONE = "Create unaddressed ports one by one"
_ICMP_ERRORS = (
    "fragmentation needed",
    "packet too big",
    *_both("time exceeded", "port unreachable"),
)
# What conntrack calls invalid. The kernel's and Open vSwitch's own differ on TCP in mid-stream.
_INVALID = _lost(*_both("SYN-ACK", "echo reply"), *_ICMP_ERRORS)
_MID_STREAM = {row: [LOST] for row in _both("ACK", "FIN", "RST")}
_ANY_LOSS = LOST, SOME_LOST, PARTLY_LOST
_FIRST_HALVES = _both("SYN", "echo request")
# What a Linux bridge does with link control. Open vSwitch drops it all.
_LINUX_DROPS = "LLDP", "LLDP for non-TPMR bridges", "LACP", "LACP marker", "EAPOL start", "EAPOL"
_LINUX_FORWARDS = "LLDP for customer bridges", "STP", "RSTP", "CDP", "PVST+"

DEFECTS = {
    "bulk-create-loses-none": Defect(
        "A port made in bulk with no fixed IP gets ip_allocation=immediate",
        _ONE_BY_ONE,
        Kind(OPEN, "Neutron"),
        (
            Signs(
                BACKENDS,
                wrong={"ip_allocation": "immediate"},
                right=["fixed_ips"],
                either={"boot": ["requires a FixedIP"]},
            ),
        ),
    ),
    "bulk-create-on-routed-network": Defect(
        "That request gives 500 on a routed network",
        _ONE_BY_ONE,
        Kind(OPEN, "Neutron"),
        (Signs(BACKENDS, wrong={"bulk create": "500"}),),
    ),
    "add-security-group-half-applies": Defect(
        "addSecurityGroup is refused, yet changes one port",
        "Set security groups on the ports, not on the server",
        Kind(OPEN, "Nova"),
        (Signs(BACKENDS, {"addressed port": "has the group"}, right=["unaddressed port"]),),
    ),
    "down-port-hears-other-hosts": Defect(
        "OVN delivers frames from another host to a port that is down",
        "To cut a VM off, detach its port",
        Kind(OPEN, "OVN"),
        (
            Signs(
                [OVN], wrong={"to a port that is down": HEARD}, right=["from a port that is down"]
            ),
        ),
    ),
    "shared-mac-stays-on-one-port": Defect(
        "A MAC that is in two ports' address pairs does not move",
        "Failover works only with port security off",
        Kind(OPEN, "Neutron"),
        (
            Signs(
                [OVN, OVS],
                wrong={"the standby": HEARD},
                either={"icmp": [*_ANY_LOSS, DIVERTED]},
            ),
        ),
    ),
    "virtual-mac-cannot-send": Defect(
        "With OVN, a port cannot send from the MAC of its address pair",
        "Turn port security off for a virtual MAC",
        Kind(FIXED, "Neutron", ("29",), since="28"),
        (Signs([OVN], wrong=_lost("gratuitous ARP"), right=["unicast"]),),
    ),
    "moved-subport-misses-old-host": Defect(
        "With OVN, a migrated subport hears nothing from its old host",
        "Do not live-migrate a trunk's server",
        Kind(FIXED, "OVN", ("24.03.6", "24.09.3", "25.03.1")),
        (Signs([OVN], _lost("to the subport"), ["from the subport"], {"mtu": _ANY_LOSS}),),
        intermittent=True,
    ),
    "moved-port-gets-no-floods": Defect(
        "With l2pop, a migrated port stays DOWN and gets no floods",
        "Do not live-migrate an appliance",
        Kind(OPEN, "Neutron"),
        (
            Signs(
                [OVS, HYBRID],
                wrong={"port status": "DOWN"},
                right=["broadcast"],
                either={"mtu": _ANY_LOSS, "after it has sent": _ANY_LOSS},
            ),
        ),
        intermittent=True,
    ),
    "secured-neighbour-drops-replies": Defect(
        "With OVN, a network with a secured port drops lone replies",
        "Keep secured ports off an active/active pair's networks",
        Kind(DEFAULT, "OVN's use_ct_inv_match=false"),
        (Signs([OVN], wrong=_INVALID, right=_FIRST_HALVES, either=_MID_STREAM),),
    ),
    "wide-ipv6-pair-refused": Defect(
        "Neutron refuses the address pair ::/0",
        "Use 2000::/3 and fc00::/7 in its place",
        Kind(DOCUMENTED, "Neutron"),
        (Signs(BACKENDS, wrong={"::/0": "overlaps multicast"}, right=["2000::/3"]),),
    ),
    "router-arp-is-copied": Defect(
        "OVN copies a unicast ARP for its router to unsecured ports",
        "Expect an unsecured port to hear its neighbours' ARP for the router",
        Kind(FIXED, "OVN", ("25.09.5", "26.03.3")),
        (
            Signs(
                [OVN], {"as unicast ARP for the router": HEARD}, ["as other unicast for the router"]
            ),
        ),
    ),
    "link-control-dropped": Defect(
        "A switch other than OVN drops LLDP, LACP and their like",
        "Do not rely on LLDP, LACP, STP or 802.1X between VMs",
        Kind(DEFAULT, "Open vSwitch's forward-bpdu=true"),
        (
            Signs([OVS, HYBRID], wrong=_lost(*_LINUX_DROPS, *_LINUX_FORWARDS)),
            # The hybrid plug's own Linux bridge still acts once Open vSwitch forwards them.
            Signs([LINUX_BRIDGE, HYBRID], wrong=_lost(*_LINUX_DROPS), right=_LINUX_FORWARDS),
        ),
    ),
    "wide-pair-opens-group": Defect(
        "With iptables, a member's 0.0.0.0/0 pair opens its group to all",
        "Keep a port with a wide pair out of each group that a rule names",
        Kind(DOCUMENTED, "Neutron"),
        (
            Signs(
                [HYBRID], wrong={"from outside the group": HEARD}, right=["without the wide pair"]
            ),
        ),
    ),
    "moved-port-must-send-first": Defect(
        "A switch other than OVN finds a moved port only once it sends",
        "After a move, send a broadcast from each MAC that it serves",
        Kind(OPEN, "Neutron"),
        tuple(
            Signs([HYBRID, LINUX_BRIDGE], wrong={first_probe: got}, right=["after it has sent"])
            for first_probe in ("icmp", "mtu")
            for got in (LOST, SOME_LOST)
        ),
        intermittent=True,
    ),
    "stateless-group-is-stateful": Defect(
        "OVS's own firewall takes a stateless group for a stateful one",
        "Turn port security off where paths are asymmetric",
        Kind(DOCUMENTED, "Neutron"),
        (Signs([OVS], wrong=_INVALID, right=_FIRST_HALVES, either=_MID_STREAM),),
    ),
    "provider-unicast-is-flooded": Defect(
        "OVN floods unicast for an outside MAC to unsecured ports",
        "Give each appliance a provider network of its own",
        Kind(DEFAULT, "Neutron's localnet_learn_fdb=true"),
        (Signs([OVN], {"as unicast for the gateway": HEARD}),),
    ),
    "indirect-subnet-gets-no-snat": Defect(
        "With OVN, a subnet behind an appliance gets no SNAT",
        "Set ovn_router_indirect_snat, or NAT in the appliance",
        Kind(FIXED, "Neutron", ("29",)),
        (Signs([OVN], {"icmp": UNTRANSLATED}),),
    ),
    "dvr-misses-unaddressed-port": Defect(
        "With DVR, what another host routes never reaches such a port",
        "Give the port that faces the router its next hop as a fixed IP",
        Kind(OPEN, "Neutron"),
        (Signs([DVR], _lost("icmp"), right=["udp"]),),
    ),
    "dvr-drops-indirect-subnet": Defect(
        "With DVR, a subnet behind an appliance has no way out",
        "NAT in the appliance, or use a router that is not distributed",
        Kind(OPEN, "Neutron"),
        (Signs([DVR], _lost("icmp"), right=["to the router"]),),
    ),
    "pair-with-host-bits": Defect(
        "With OVN, the pair 192.0.2.9/24 admits only 192.0.2.9",
        "Write a prefix with no host bits",
        Kind(DOCUMENTED, "OVN"),
        (Signs([OVN], _lost("the rest"), ["inside", "from outside the prefixes"]),),
    ),
    "own-mac-may-spoof": Defect(
        "With iptables, such a port's own MAC may send from any address",
        "Give the port a fixed IP if its address pairs must bound it",
        Kind(OPEN, "Neutron"),
        (Signs([HYBRID, LINUX_BRIDGE], {"from outside the prefixes": HEARD}),),
    ),
}
