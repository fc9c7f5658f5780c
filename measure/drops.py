# SPDX-License-Identifier: Apache-2.0
"""Draws faults by place and by mechanism, and sees whether the hosts name each rightly.

Run it on a lab that is up: unaddressed-lab exec -- python -m measure.drops SEED COUNT
"""

import random
import sys
from typing import NamedTuple

from measure import in_turn
from measure.catches import CATCHES, DROPS, Where
from measure.catches import in_turn as catch
from unaddressed_lab import faults
from unaddressed_lab.lab import Lab

PLACES = {
    "FIRST": ("first", "net1"),
    "LEFT": ("middle", "net1"),
    "RIGHT": ("middle", "net2"),
    "THIRD": ("third", "net2"),
}
ON_OVS, ON_BRIDGES = ("ovn", "ovs", "ovs-dvr", "ovs-hybrid"), ("ovs-hybrid", "linuxbridge")
# What is lost, for nftables, OpenFlow, iptables and OVN.
KINDS = [
    ("meta l4proto tcp", "tcp", "-p tcp", "tcp"),
    ("meta l4proto udp", "udp", "-p udp", "udp"),
    ("icmp type echo-reply", "icmp,icmp_type=0", "-p icmp --icmp-type 0", "icmp4.type==0"),
    ("ether type ip", "ip", "", "ip4"),
]


class Mechanism(NamedTuple):
    """script, undo: have P for the place, and the kind as {0} to {3}. words: as for Where."""

    script: str
    undo: str
    words: str
    backends: tuple[str, ...] = (*ON_OVS, "linuxbridge")


_LINK, _TC, _FORWARD = 'on P ip link set "$P"', "on P tc qdisc", "FORWARD -m physdev --physdev"
_SWITCHED = '"$(in_switch "$P")"'
_ACL = r'"neutron-$P_NETWORK" {} 3000 "{}port==\"$P_ID\" && {{3}}"'
MECHANISMS = {
    "nftables": Mechanism("into P {0} drop", "", "{port}, at tap.*nftables"),
    "nftables, counted, beside a rule that drops nothing": Mechanism(
        "into P udp dport 7 counter drop; into P {0} counter drop", "", "{port}, at tap.*`{0} drop`"
    ),
    "a tap that is down": Mechanism(  # with Open vSwitch, the lab would bring it up again
        f"{_LINK} down", f"{_LINK} up", "{port}, at tap.*is down", ("linuxbridge",)
    ),
    "a small MTU": Mechanism(f"{_LINK} mtu 1000", f"{_LINK} mtu 1500", "{port}, at tap.*MTU"),
    "a qdisc": Mechanism(
        f'{_TC} replace dev "$P" root tbf rate 1gbit burst 600 limit 9000',
        f'{_TC} del dev "$P" root',
        "{port}, at tap.*tbf",
    ),
    "a tc filter": Mechanism(
        f'{_TC} add dev "$P" clsact; on P tc filter add dev "$P" egress protocol ip'
        " u32 match ip protocol 17 0xff action mirred egress redirect dev lo",
        f'{_TC} del dev "$P" clsact',
        "{port}, at tap.*(tc rule|clsact)",
    ),
    "a flow for what a port sends": Mechanism(
        "from P {1} drop", "", "from {port}, by the flow `table=0", ON_OVS
    ),
    "a flow for a port's MAC": Mechanism(
        "on P ovs-ofctl add-flow br-int "
        '"cookie=$COOKIE,priority=65000,dl_dst=$P_MAC,{1},actions=drop"',
        "",
        "by the flow `table=0,priority=65000",
        ON_OVS,
    ),
    "an ACL on the way to a port": Mechanism(
        f"ovn-nbctl --wait=hv acl-add {_ACL.format('to-lport', 'out')} drop",
        'ovn-nbctl --wait=hv acl-del "neutron-$P_NETWORK"',
        "to {port}, by an ACL",
        ("ovn",),
    ),
    "an ACL on the way from a port": Mechanism(
        f"ovn-nbctl --wait=hv acl-add {_ACL.format('from-lport', 'in')} drop",
        'ovn-nbctl --wait=hv acl-del "neutron-$P_NETWORK"',
        "from {port}, by an ACL",
        ("ovn",),
    ),
    "a lost iface-id": Mechanism(
        f"on P ovs-vsctl remove interface {_SWITCHED} external_ids iface-id",
        'on P ovs-vsctl set interface "$P" "external_ids:iface-id=$P_ID"',
        "{port}, at tap.*iface-id",
        ("ovn",),
    ),
    "iptables": Mechanism(
        f'on P iptables -I {_FORWARD}-out "$P" --physdev-is-bridged {{2}} -j DROP',
        f'on P iptables -D {_FORWARD}-out "$P" --physdev-is-bridged {{2}} -j DROP',
        "to {port}, at tap.*iptables",
        ON_BRIDGES,
    ),
    "ebtables": Mechanism(
        'on P ebtables -I FORWARD -i "$P" -p IPv4 -j DROP',
        'on P ebtables -D FORWARD -i "$P" -p IPv4 -j DROP',
        "from {port}, at tap.*ebtables",
        ON_BRIDGES,
    ),
    "a bridge's port that is disabled": Mechanism(
        'on P bridge link set dev "$P" state 0',
        'on P bridge link set dev "$P" state 3',
        "{port}, at tap.*disabled",
        ON_BRIDGES,
    ),
    "a veth that is down": Mechanism(
        'on P ip link set "qvb${{P#tap}}" down',
        'on P ip link set "qvb${{P#tap}}" up',
        "{port}, at qv.*(is down|no carrier)",
        ("ovs-hybrid",),
    ),
}


def draw(seed: int, count: int, backend: str) -> list[str]:
    """Adds them to the faults that this process knows, and returns their names."""
    chance, names = random.Random(seed), []
    usable = [name for name, each in MECHANISMS.items() if backend in each.backends]
    for n, name in enumerate(chance.sample(usable, min(count, len(usable)))):
        mechanism, place, kind = MECHANISMS[name], chance.choice([*PLACES]), chance.choice(KINDS)
        guest, network = PLACES[place]
        script = f"{mechanism.script}\n" + f"at clear {mechanism.undo}" * bool(mechanism.undo)
        for old in " P ", '$P"', "$P_", "{P#":
            script = script.replace(old, old.replace("P", place))
        names.append(f"drawn-{seed}-{n}")
        print(f"{names[-1]:24}{name}, at {place}, for {kind[1]}", flush=True)
        faults.FAULTS[names[-1]] = {"path": script.format(*kind)}
        CATCHES[names[-1]] = catch(f"Lost on {network}", network)
        words = mechanism.words.format(*kind, port=f"{guest}'s port on {network}")
        DROPS[names[-1]] = Where(guest, words)
    return names


if __name__ == "__main__":
    seed, count = map(int, sys.argv[1:])
    sys.exit(in_turn.main(draw(seed, count, Lab().shape().backend)))
