# SPDX-License-Identifier: Apache-2.0
"""A user's own appliances, tested as the member.

The pair is examples/firewall-pair. Each other is user data for the lab's tiny image, which has
iptables' statistic match, but neither limit nor recent, and no macvlan.
"""

import shutil
from collections.abc import Mapping
from pathlib import Path

from measure import harness
from measure.member import TINY, fault, gives
from unaddressed_lab.lab import Lab

EXAMPLE = Path(__file__).parents[1] / "examples/firewall-pair"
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


def _pair(lab: Lab, said: str, changes: Mapping[str, str], nics: str = "") -> bool:
    """The example of a pair, with these of its files changed. With nothing said, it must pass."""
    folder = lab.cache.workspace / "firewall-pair"
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
    for name, text in changes.items():
        (folder / name).write_text(text)
    flags = ["--appliance-image", "debian-12", "--appliance-flavor", "debian-12"]
    flags += ["--appliance-mode", "router", "--appliance-nics", f"management,net1,net2{nics}"]
    flags += [f"--appliance-user-data={folder}/node1", f"--appliance-peer-user-data={folder}/node2"]
    for path in "/etc/firewall.sh", "/etc/nftables.conf", "/etc/keepalived/keepalived.conf":
        flags += ["--appliance-file", f"{path}={folder / Path(path).name}"]
    flags += ["--appliance-pass", "icmp,tcp/443,esp,in:udp/5000-5100"]
    flags += ["--appliance-block", "tcp/23,in:tcp/1-1024"]
    # Four emulated guests share the machine, and one of them boots under the stream.
    flags += ["--max-failover-gap", "15", "--set", "unaddressed.appliance_settle_time=10"]
    flags += ["--set", "validation.ping_timeout=30", "--set", "validation.ssh_timeout=240"]
    flags += ["--", "--exclude-regex", "NatTest"] if said else []  # a failure needs no core test
    right = gives(lab, "fail" if said else "pass", [*TINY, *flags])
    report = harness.last_report(lab)
    found = [each.record.appliance for each in report.results if each.record.appliance.mode]
    for each in found:
        print("  gaps:", ", ".join(f"{one.event} {one.gap:g} s" for one in each.failovers))
    apart = [len(set(each.hosts.values())) for each in found] == [2]
    return right and apart and (not said or any(said in each for each in report.reasons))


def pair(lab: Lab) -> bool:
    return _pair(lab, "", {})


def pair_with_an_open_port(lab: Lab) -> bool:
    """It also has NICs that it does not use."""
    rules = (EXAMPLE / "nftables.conf").read_text()
    rules += "add rule inet firewall inbound tcp dport 445 accept\n"
    said = "The fault is the appliance's: on the peer, in:tcp/445 is not blocked, and on the "
    return _pair(lab, said, {"nftables.conf": rules}, ",sync,spare")


def pair_with_a_standby_with_no_rules(lab: Lab) -> bool:
    boot = "#cloud-boothook\n#!/bin/sh\nsh /etc/firewall.sh 3\nnft flush ruleset\n"
    said = "The fault is the appliance's: on the peer, tcp/23, in:tcp/1-1024 are not blocked (every"
    return _pair(lab, said, {"node2": boot})
