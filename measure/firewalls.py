# SPDX-License-Identifier: Apache-2.0
"""A user's own appliances, tested as the member. Each is user data for the lab's tiny image.

That image has iptables' statistic match, but neither limit nor recent, and no macvlan.
"""

from measure import harness
from measure.member import TINY, fault, gives
from unaddressed_lab.lab import Lab

PASSES, BLOCKS = "icmp,tcp/443,tcp/22,udp/53", "tcp/23,tcp/21"
BRIDGE = """
ip link add firewall up type bridge
for nic in eth0 eth1; do ip link set $nic master firewall up; done
"""
ROUTER = """
ip address add 192.0.2.1/24 dev eth0; ip link set eth0 up
ip address add 198.51.100.1/24 dev eth1; ip link set eth1 up
echo 1 >/proc/sys/net/ipv4/ip_forward
"""
RULES = """
iptables -P FORWARD DROP
iptables -A FORWARD -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT
iptables -A FORWARD -i eth0 -p icmp -j ACCEPT
iptables -A FORWARD -i eth0 -p tcp -m multiport --dports 22,443 -j ACCEPT
iptables -A FORWARD -i eth0 -p udp --dport 53 -j ACCEPT
"""
DROP_HTTPS = "iptables -A FORWARD -p tcp -m multiport --dports 21,23,443 -j DROP"
LEAK = (
    "iptables -A FORWARD -p tcp --dport 21 -m statistic --mode nth --every 15 --packet 0 -j ACCEPT"
)
DIE = "(sleep 10; echo 0 >/proc/sys/net/ipv4/ip_forward) &"
# The ban hides that tcp/21 is open. With no recent match, a loop watches the trap's counter.
BAN = """
iptables -N trap
iptables -A trap -j DROP
iptables -A FORWARD -p tcp --dport 23 -j trap
iptables -A FORWARD -p tcp --dport 21 -j ACCEPT
(
    until iptables -w -nvxL trap | grep -q '^ *[1-9]'; do sleep 0.2; done
    iptables -w -I FORWARD -s 192.0.2.0/24 -j DROP
) &
"""
VIRTUAL_MACS = """
ip link set eth0 address 00:00:5e:00:01:33
ip link set eth1 address 00:00:5e:00:01:34
"""


def _blames(lab: Lab, party: str, *script: str) -> bool:
    """Whether the run fails and says that the fault is this party's. With none, it must pass."""
    file = lab.cache.workspace / "user-data"
    file.write_text("\n".join(["#!/bin/sh", *script, ""]))
    flags = ["--appliance-image", "tiny", "--appliance-flavor", "tiny"]
    flags += ["--appliance-user-data", str(file), "--appliance-pass", PASSES]
    if BRIDGE in script:
        flags += ["--appliance-mode", "bridge"]
    else:
        flags += ["--appliance-mode", "router", "--appliance-block", BLOCKS]
    flags += ["--set", "validation.ping_timeout=15", "--set", "validation.ssh_timeout=120"]
    flags += ["--", "--exclude-regex", "NatTest"] if party else []  # a failure needs no core test
    right = gives(lab, "fail" if party else "pass", [*TINY, *flags])
    said = [each for each in harness.last_report(lab).reasons if "The fault is" in each]
    return right and [f"The fault is the {party}:" in each for each in said] == [True] * bool(party)


def bridge(lab: Lab) -> bool:
    return _blames(lab, "", BRIDGE)


def bridge_over_a_broken_tunnel(lab: Lab) -> bool:
    with fault(lab, "drop-tunnelled"):
        return _blames(lab, "cloud's", BRIDGE)


def sound(lab: Lab) -> bool:
    return _blames(lab, "", RULES, ROUTER)


def drops_https(lab: Lab) -> bool:
    return _blames(lab, "appliance's", DROP_HTTPS, ROUTER)


def leaks(lab: Lab) -> bool:
    return _blames(lab, "appliance's", RULES, LEAK, ROUTER)


def dies(lab: Lab) -> bool:
    """It has no rules, so only its death makes it look as if it blocked."""
    return _blames(lab, "appliance's", ROUTER, DIE)


def bans(lab: Lab) -> bool:
    return _blames(lab, "appliance's", RULES, BAN, ROUTER)


def virtual_macs(lab: Lab) -> bool:
    return _blames(lab, "", VIRTUAL_MACS, RULES, ROUTER)


def virtual_macs_dropped(lab: Lab) -> bool:
    with fault(lab, "drop-virtual-macs"):
        return _blames(lab, "cloud's", VIRTUAL_MACS, RULES, ROUTER)
