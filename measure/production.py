"""The command on the lab like production, as its member. Arguments choose parts."""

import contextlib
import re
import subprocess
import sys
from collections.abc import Iterator

from measure import harness
from unaddressed_lab import faults
from unaddressed_lab.lab import Lab
from unaddressed_lab.shape import Shape
from unaddressed_tempest_plugin.report import verdict

MEMBER = ["unaddressed-tempest", "run", "--os-cloud", "mycloud"]
README = ["--image", "debian-12", "--ssh-user", "debian"]
ALL = ["--all", "--image", "tiny", "--ssh-user", "tiny", "--flavor", "tiny", "--hosts", "2"]
VLANS = """
import openstack
cloud = openstack.connect()
project = cloud.identity.find_project("tenant").id
for tag, cidr in (101, "192.0.2.0/24"), (102, "198.51.100.0/24"):
    if not cloud.network.find_network(f"vlan{tag}"):
        network = cloud.network.create_network(
            name=f"vlan{tag}", project_id=project, provider_network_type="vlan",
            provider_physical_network="provider", provider_segmentation_id=tag,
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


def command(lab: Lab, words: list[str]) -> int:
    with (lab.cache.logs / "measure.log").open("ab") as log:
        return subprocess.call([*harness.COMMAND, "exec", "--", *words], stdout=log, stderr=log)


@contextlib.contextmanager
def fault(lab: Lab, name: str) -> Iterator[None]:
    faults.inject(lab, name)
    try:
        yield
    finally:
        faults.clear(lab)


def gives(lab: Lab, wanted: str, flags: list[str]) -> bool:
    """Whether the run has this verdict, crosses hosts if it passes, and leaves nothing."""
    before = harness.holdings(lab)
    code = command(lab, [*MEMBER, *flags, "--log-dir", str(lab.cache.workspace)])
    report, left = harness.last_report(lab), harness.holdings(lab) - before
    retries = sum(len(result.record.retries) for result in report.results)
    print(f"  {report.verdict}, {report.reach}, {harness.outcome(report, left)}; {retries} retries")
    print(harness.why(report), flush=True)
    right = (report.verdict, code) == (wanted, verdict.EXIT_CODES[wanted])
    return right and bool(report.crossed_hosts or code) and not left


def stumbles(lab: Lab) -> bool:
    with fault(lab, "stumbles"):
        return gives(lab, "pass", README)


def tunnel(lab: Lab) -> bool:
    with fault(lab, "drop-tunnelled"):
        return gives(lab, "fail", README)


def vlans(lab: Lab) -> bool:
    harness.as_admin(lab, VLANS)
    lab.inside(NEIGHBOURS)
    try:
        passed = gives(lab, "pass", [*ALL, "--net1", "vlan101", "--net2", "vlan102"])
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
    tempest = ["env", f"--chdir={lab.cache.workspace}", sys.executable, "-m", "tempest.cmd.main"]
    log = lab.cache.logs / "balancer.log"
    with fault(lab, "wrong-certificate"):
        start = log.stat().st_size
        codes = [command(lab, [*MEMBER, *README]), command(lab, [ours, "cleanup", *MEMBER[2:]])]
        for file in conf, member:
            codes += [command(lab, [ours, verb, *file]) for verb in ("check", "run", "cleanup")]
            codes.append(command(lab, [*tempest, "run", *file, *test]))
        seen = log.read_bytes()[start:].decode()
    requests, refused = (len(re.findall(each, seen)) for each in (" HTTP/1", "handshake failure"))
    print(f"  exit codes {codes}; {refused} refused handshakes, {requests} requests")
    return all(codes) and refused >= len(codes) and not requests


PARTS = {
    "readme": lambda lab: gives(lab, "pass", README),
    "stumbles": stumbles,
    "tunnel": tunnel,
    "certificate": certificate,
    "all": lambda lab: gives(lab, "pass", ALL),
    "vlans": vlans,
}


def main(names: list[str]) -> int:
    parts, wrong = harness.chosen(names, PARTS), []
    with harness.lab_of(Shape(hosts=2, production=True)) as lab:
        for name in parts:
            print(name, flush=True)
            wrong += [] if PARTS[name](lab) else [name]
    print(f"NOT AS WANTED: {', '.join(wrong)}" if wrong else "All as wanted")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
