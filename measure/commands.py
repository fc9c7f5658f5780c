# SPDX-License-Identifier: Apache-2.0
"""The time of each short command, on a small and on a large input."""

import statistics
import sys
import time

import subunit

from measure import harness
from measure.member import command
from unaddressed_lab.lab import Lab
from unaddressed_lab.shape import Shape
from unaddressed_tools.require import SMOKE_TESTS

MOST = 3  # times as long in the crowded project
FULL = 1500  # tests of Tempest's own in one run, each with 16 KiB of log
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


def reports(lab: Lab) -> bool:
    """Of our core tests among a full run of Tempest's own, and among ten times as many."""
    harness.run(lab, SMOKE_TESTS)
    path, times = lab.cache.workspace / "large.subunit", []
    log = {"file_name": "pythonlogging:''", "file_bytes": b"x" * 2**14, "eof": True}
    for count in FULL, 10 * FULL:
        with path.open("wb") as file:
            file.write(lab.cache.results.read_bytes())
            stream = subunit.StreamResultToBytes(file)
            for n in range(count):
                stream.status(f"tempest.api.Test.test_{n}", "inprogress")
                stream.status(f"tempest.api.Test.test_{n}", "success", **log)
        times.append(seconds(lab, ["report", str(path), f"--html={path}.html"]))
        print(f"report: {times[-1]:.1f} s for {path.stat().st_size / 1e6:.0f} MB")
    path.unlink()
    return times[1] <= 10 * times[0]


if __name__ == "__main__":
    harness.require_room()  # the crowd would stay in a lab that is up
    with harness.lab_of(Shape()) as lab:
        sys.exit(not all([reports(lab), crowded(lab)]))
