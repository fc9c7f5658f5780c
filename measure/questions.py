# SPDX-License-Identifier: Apache-2.0
"""An operator's questions, asked as the member: my claims, how fast, my cloud."""

import json
import subprocess

from measure import harness
from measure.member import MEMBER, TINY, command, fault, gives
from unaddressed_lab.lab import Lab
from unaddressed_tempest_plugin import waiting

ROUTER = """
import openstack
neutron = openstack.connect().network
router = neutron.find_router("own-router")
print(router.external_gateway_info, router.routes, router.description, router.is_admin_state_up)
print(sorted(port.id for port in neutron.ports(device_id=router.id)))
"""


def required(lab: Lab) -> bool:
    """With one floating IP, and the project's own router, which must be left as it was."""
    before = harness.as_admin(lab, ROUTER)
    passed = gives(lab, "pass", [*TINY, "--require", "appliance"])
    return passed and harness.as_admin(lab, ROUTER) == before


def cap(lab: Lab) -> bool:
    """A cap on a tap shows in --against, and fails a floor."""
    before, after = (str(lab.cache.workspace / name) for name in ("before.json", "after.json"))
    run, test = [*MEMBER, *TINY, "--hosts=2", "--min-throughput=4"], ["--", "--regex", "test_speed"]
    codes = [command(lab, [*run, "--json", before, *test])]
    with fault(lab, "lp-2017868"):
        codes.append(command(lab, [*run, "--json", after, "--against", before, *test]))
    with open(after) as file:
        report = json.load(file)
    figures = report["changes"]["figures"]
    print(*(f"  {each}" for each in figures), sep="\n")
    shown = any("TCP, through the forwarder" in each.values() for each in figures)
    return codes == [0, 1] and shown and report["verdict"] == "fail"


def killed(lab: Lab) -> bool:
    """kill -9 once the servers exist. `cleanup` must then leave nothing."""
    before, router = harness.holdings(lab), harness.as_admin(lab, ROUTER)
    run = [*harness.COMMAND, "exec", "--", *MEMBER, *TINY]

    def made() -> set[str]:
        return harness.holdings(lab) - before

    with subprocess.Popen(run, stdout=subprocess.DEVNULL) as process:
        try:
            waiting.until("a floating IP", made, 300, lambda each: "floating IP" in str(each))
        finally:
            process.kill()
    kinds = sorted(each.split("\t")[0] for each in made())
    code = command(lab, ["unaddressed-tempest", "cleanup", *MEMBER[2:], "--yes"])
    print(f"  {len(kinds)} resources, {kinds.count('volume')} of them volumes; left: {made() or 0}")
    return not code and not made() and harness.as_admin(lab, ROUTER) == router
