# SPDX-License-Identifier: Apache-2.0
"""The command on the lab like production, as its member. Arguments choose parts."""

import itertools
import re
import subprocess
import sys
import time
from collections.abc import Callable

from measure import firewalls, harness, questions
from measure.catches import PORT_UPDATE
from measure.member import MEMBER, TINY, command, fault, gives, roomy
from unaddressed_lab.lab import Lab
from unaddressed_lab.shape import Shape

README = ["--image", "debian-12", "--ssh-user", "debian"]
ALL = ["--all", *TINY, "--hosts", "2"]
VLANS = """
import openstack
cloud = openstack.connect()
project = cloud.identity.find_project("tenant").id
for tag, cidr in (101, "192.0.2.0/24"), (102, "198.51.100.0/24"):
    if not cloud.network.find_network(f"vlan{tag}"):
        network = cloud.network.create_network(
            name=f"vlan{tag}", project_id=project, provider_network_type="vlan",
            provider_physical_network="provider", provider_segmentation_id=tag,
            is_port_security_enabled=True,
        )
        cloud.network.create_subnet(
            network_id=network.id, project_id=project, ip_version=4, cidr=cidr,
            is_dhcp_enabled=False,
        )
"""
# The operator's own machines: one broadcasts on net1, and one listens on each network.
NEIGHBOURS = """
for port in sender:101 vlan101:101 vlan102:102; do
    name=${port%:*}
    ovs-vsctl --may-exist add-port br-provider $name tag=${port#*:} \\
        -- set interface $name type=internal
    ip link set $name addrgenmode none up
done
arping -q -D -I sender 192.0.2.250 -c 100000 >/dev/null 2>&1 &
echo $! >/run/neighbours
for name in vlan101 vlan102; do
    tcpdump -Z root -U -s 64 -i $name -w /run/$name.pcap >/dev/null 2>&1 &
    echo $! >>/run/neighbours
done
"""
HEARD = "tcpdump -Z root -n -r /run/{}.pcap '{}' 2>/dev/null | wc -l"
BROADCAST, VIRTUAL_MAC = "arp host 192.0.2.250", "ether[6:4] = 0x00005e00"


def stumbles(lab: Lab) -> bool:
    with fault(lab, "stumbles"):
        return gives(lab, "pass", README)


def balancer_500(lab: Lab) -> bool:
    with fault(lab, "balancer-500-once"):
        passed = gives(lab, "pass", TINY)
    return passed and any(each.record.retries for each in harness.last_report(lab).results)


def neutron_500(lab: Lab) -> bool:
    """Under plain `tempest run`, it must fail the test and leave nothing. The next run passes."""
    conf = ["--config-file", str(lab.cache.workspace / "etc/tempest.conf")]
    run = [*harness.COMMAND, "exec", "--", *harness.plain_tempest(lab), "run", *conf, "--serial"]
    run += ["--regex", f"{harness.ALL}.*{PORT_UPDATE}"]
    before = harness.holdings(lab)
    with fault(lab, "neutron-500-once"):
        first, second = (subprocess.run(run, capture_output=True, text=True) for _ in range(2))
    left = harness.holdings(lab) - before
    print(f"  exit codes {first.returncode} and {second.returncode}, left: {left or 'nothing'}")
    failed = re.search(rf"(?s){PORT_UPDATE}[^\n]* FAILED.*internal server error", first.stdout)
    if not failed or second.returncode:
        print(first.stdout, first.stderr, second.stdout, sep="\n")
    return bool(failed and first.returncode) and not second.returncode and not left


def tunnel(lab: Lab) -> bool:
    """A dead path's FAIL may take half as long again as a PASS."""

    def timed(wanted: str) -> tuple[bool, float]:
        began = time.monotonic()
        return gives(lab, wanted, README), time.monotonic() - began

    passes, sound = timed("pass")
    with fault(lab, "drop-tunnelled"):
        fails, dead = timed("fail")
    print(f"  FAIL in {dead:.0f} s / PASS in {sound:.0f} s = {dead / sound:.2f}, at most 1.5")
    return passes and fails and dead <= 1.5 * sound


def everything(lab: Lab, *flags: str) -> bool:
    with roomy(lab):
        return gives(lab, "pass", [*ALL, *flags])


def vlans(lab: Lab) -> bool:
    harness.as_admin(lab, VLANS)
    lab.inside(NEIGHBOURS)
    try:
        passed = everything(lab, "--net1", "vlan101", "--net2", "vlan102")
    finally:
        lab.inside("kill $(cat /run/neighbours)")
    own, crossed, virtual = (
        int(lab.inside(HEARD.format(*each)))
        for each in [("vlan101", BROADCAST), ("vlan102", BROADCAST), ("vlan101", VIRTUAL_MAC)]
    )
    print(f"  broadcasts: {own} on net1, {crossed} on net2; {virtual} frames of a virtual MAC")
    return passed and own > 0 and not crossed and not virtual


def certificate(lab: Lab) -> bool:
    """Each way to log in must fail, and the balancer must see no request."""
    conf = ["--config-file", str(lab.cache.workspace / "etc/tempest.conf")]
    member = harness.variant(lab, auth=harness.members(lab, 1))
    ours, test = "unaddressed-tempest", ["--regex", r"^unaddressed.*(NatTest|BindingTest)"]
    log = lab.cache.logs / "balancer.log"
    with fault(lab, "wrong-certificate"):
        start = log.stat().st_size
        codes = [command(lab, [*MEMBER, *README]), command(lab, [ours, "cleanup", *MEMBER[2:]])]
        for file in conf, member:
            codes += [command(lab, [ours, verb, *file]) for verb in ("check", "run", "cleanup")]
            codes.append(command(lab, [*harness.plain_tempest(lab), "run", *file, *test]))
        seen = log.read_bytes()[start:].decode()
    requests, refused = (len(re.findall(each, seen)) for each in (" HTTP/1", "handshake failure"))
    print(f"  exit codes {codes}; {refused} refused handshakes, {requests} requests")
    return all(codes) and refused >= len(codes) and not requests


PARTS: dict[str, Callable[[Lab], bool]] = {
    "readme": lambda lab: gives(lab, "pass", README),
    "stumbles": stumbles,
    "balancer-500": balancer_500,
    "neutron-500": neutron_500,
    "tunnel": tunnel,
    "certificate": certificate,
    "all": everything,
    "vlans": vlans,
    "required": questions.required,
    "appliance": firewalls.bridge,
    "its-fault": firewalls.drops_https,
    "clouds-fault": firewalls.bridge_over_a_broken_tunnel,
    "sound": firewalls.sound,
    "leaks": firewalls.leaks,
    "dies": firewalls.dies,
    "bans": firewalls.bans,
    "virtual-macs": firewalls.virtual_macs,
    "virtual-macs-dropped": firewalls.virtual_macs_dropped,
    "pair": firewalls.pair,
    "pair-open-port": firewalls.pair_with_an_open_port,
    "pair-no-rules": firewalls.pair_with_a_standby_with_no_rules,
    "cap": questions.cap,
    "killed": questions.killed,
    "diskless": lambda lab: gives(lab, "pass", TINY) & questions.killed(lab),
}


def main(names: list[str]) -> int:
    parts, wrong = harness.chosen(names, PARTS), []
    up = Lab().is_up() and Lab().shape().diskless  # every part can use that one too
    for diskless, group in itertools.groupby(parts, lambda name: up or name == "diskless"):
        with harness.lab_of(Shape(hosts=2, production=True, diskless=diskless)) as lab:
            for name in group:
                print(name, flush=True)
                wrong += [] if PARTS[name](lab) else [name]
    print(f"NOT AS WANTED: {', '.join(wrong)}" if wrong else "All as wanted")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
