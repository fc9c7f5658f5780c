# SPDX-License-Identifier: Apache-2.0
"""The time of each short command, for a member, in an empty and in a crowded project."""

import statistics
import sys
import time

from measure import harness
from measure.member import command
from unaddressed_lab.lab import Lab
from unaddressed_lab.shape import Shape

MOST = 3  # times as long in the crowded project
CROWD = """
import openstack
cloud = openstack.connect()
neutron, ours = cloud.network, {"project_id": cloud.identity.find_project("member0").id}
neutron.update_quota(ours["project_id"], networks=-1, subnets=-1, ports=-1)
for n in range(50):
    network = neutron.create_network(name="crowd", **ours).id
    neutron.create_subnet(network_id=network, ip_version=4, cidr=f"198.19.{200 + n}.0/24", **ours)
    list(neutron.create_ports([{"network_id": network, **ours}] * 20))
"""


def seconds(lab: Lab, words: list[str]) -> float:
    """The median of three."""
    times = []
    for _ in range(3):
        began = time.monotonic()
        if command(lab, ["unaddressed-tempest", *words]):
            sys.exit(f"{words[0]} failed. {lab.tail('measure')}")
        times.append(time.monotonic() - began)
    return statistics.median(times)


def crowded(lab: Lab) -> bool:
    """Among 50 networks and 1,000 ports of the user's own, which `cleanup` must leave."""
    conf = harness.variant(lab, auth=harness.members(lab, 1))
    commands = ["--help"], ["check", *conf, "--core", "--workers=1"], ["cleanup", *conf, "--yes"]
    empty = {words[0]: seconds(lab, words) for words in commands}
    harness.as_admin(lab, CROWD)
    before = harness.holdings(lab)
    full = {words[0]: seconds(lab, words) for words in commands}
    is_whole = harness.holdings(lab) == before
    for name in empty:
        print(f"{name}: {empty[name]:.1f} s, and {full[name]:.1f} s in the crowded project")
    return is_whole and all(full[name] <= MOST * empty[name] for name in empty)


if __name__ == "__main__":
    harness.require_room()  # the crowd would stay in a lab that is up
    with harness.lab_of(Shape()) as lab:
        sys.exit(not crowded(lab))
