# SPDX-License-Identifier: Apache-2.0
"""Things that go wrong in the middle of the NAT test. After each, the cloud must hold nothing.

The accounts are pre-provisioned, so no project is deleted that could take leftovers with it.
"""

import contextlib
import re
import subprocess
import sys
from collections.abc import Iterator

import psutil

from measure import harness
from measure.harness import LOGGED_IN, NAT
from unaddressed_lab import faults
from unaddressed_lab.lab import Lab

QUOTA = """
import openstack
cloud = openstack.connect()
cloud.network.update_quota(cloud.identity.find_project("member0").id, ports={})
"""
COMPUTE = """
import openstack
nova = openstack.connect().compute
for service in nova.services(binary="nova-compute"):
    nova.{}_service(service)
"""
RESET_SSH = """nft 'add table ip cut; add chain ip cut out { type filter hook output priority 0; };
    add rule ip cut out tcp dport 22 reject with tcp reset'"""


def _nat(lab: Lab, **sections: dict[str, object]) -> contextlib.AbstractContextManager[object]:
    return harness.running(
        lab, NAT, *harness.variant(lab, auth=harness.members(lab, 1), **sections)
    )


def nothing(lab: Lab, undo: contextlib.ExitStack) -> str:
    undo.enter_context(_nat(lab))
    return "^$"


def a_failed_check(lab: Lab, undo: contextlib.ExitStack) -> str:
    faults.inject(lab, "admin-down")
    undo.callback(faults.clear, lab)
    undo.enter_context(_nat(lab))
    return "no ARP answer for first"


def quota_runs_out(lab: Lab, undo: contextlib.ExitStack) -> str:
    harness.members(lab, 1)
    harness.as_admin(lab, QUOTA.format(6))  # it runs out after the first server was made
    undo.callback(harness.as_admin, lab, QUOTA.format(500))
    undo.enter_context(_nat(lab))
    return "Quota exceeded"


def server_in_error(lab: Lab, undo: contextlib.ExitStack) -> str:
    harness.as_admin(lab, COMPUTE.format("disable"))
    undo.callback(harness.as_admin, lab, COMPUTE.format("enable"))
    undo.enter_context(_nat(lab))
    return "went to ERROR"


def guest_never_answers(lab: Lab, undo: contextlib.ExitStack) -> str:
    lab.inside(RESET_SSH)
    undo.callback(lab.inside, "nft delete table ip cut")
    undo.enter_context(_nat(lab, validation={"ssh_timeout": 10}))
    return "not on the data path: no SSH"


def ssh_drops(lab: Lab, undo: contextlib.ExitStack) -> str:
    log = harness.Log(lab)
    undo.callback(lab.inside, "nft destroy table ip cut")
    undo.enter_context(_nat(lab))
    log.wait_for(LOGGED_IN, 3)
    lab.inside(RESET_SSH)
    return "not on the data path: .*SSH connection"


def _restart_neutron(lab: Lab, undo: contextlib.ExitStack, after: str, count: int) -> str:
    log = harness.Log(lab)
    undo.enter_context(_nat(lab))
    log.wait_for(after, count)
    lab.restart("neutron-api")
    return ""  # the test may get by, if no request was under way


def neutron_restarts_early(lab: Lab, undo: contextlib.ExitStack) -> str:
    return _restart_neutron(lab, undo, r"POST \S+/networks", 1)


def neutron_restarts_in_a_boot(lab: Lab, undo: contextlib.ExitStack) -> str:
    return _restart_neutron(lab, undo, harness.BOOT, 3)


def neutron_restarts_in_cleanup(lab: Lab, undo: contextlib.ExitStack) -> str:
    return _restart_neutron(lab, undo, r"DELETE \S+/floatingips", 1)


MISHAPS = (
    nothing,
    a_failed_check,
    quota_runs_out,
    server_in_error,
    guest_never_answers,
    ssh_drops,
    neutron_restarts_early,
    neutron_restarts_in_a_boot,
    neutron_restarts_in_cleanup,
)


def each(lab: Lab) -> Iterator[bool]:
    """Each mishap returns a pattern for the test's message."""
    for mishap in MISHAPS:
        before = harness.holdings(lab)
        with contextlib.ExitStack() as undo:
            pattern = mishap(lab, undo)
        report, left = harness.last_report(lab), sorted(harness.holdings(lab) - before)
        ran = report.having("passed") or report.having("failed")
        good = bool(ran and re.search(pattern, harness.why(report))) and not left
        print(f"{mishap.__name__:28}{harness.outcome(report, left)}", flush=True)
        if not good:
            print(f"NOT AS WANTED, which is {pattern!r}: {harness.why(report)}", flush=True)
        yield good


def killed(lab: Lab) -> Iterator[bool]:
    """Kill a member's run. Our `cleanup`, as that member, must then leave nothing."""
    accounts = harness.variant(lab, auth=harness.members(lab, 1))
    before, log = harness.holdings(lab), harness.Log(lab)
    with harness.start(lab, NAT, *accounts) as process:
        log.wait_for(LOGGED_IN, 3)
        for member in psutil.Process(process.pid), *psutil.Process(process.pid).children(True):
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
    held = harness.holdings(lab) - before
    cleanup = [sys.executable, "-m", "unaddressed_tools", "cleanup", "--yes"]
    command = [*harness.COMMAND, "exec", "--", *cleanup, *accounts]
    code = subprocess.call(command, cwd=lab.cache.workspace, stdout=subprocess.DEVNULL)
    left = sorted(harness.holdings(lab) - before)
    print(f"killed with {len(held)} resources; after cleanup, left: {left or 'nothing'}")
    yield bool(held) and not code and not left
