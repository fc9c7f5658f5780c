"""Things that go wrong in the middle of the NAT test. After each, the cloud must hold nothing.

The accounts are pre-provisioned, so no project is deleted that could take leftovers with it.
"""

import contextlib
import re
import subprocess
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
    return "Lost on net1"


def quota_runs_out(lab: Lab, undo: contextlib.ExitStack) -> str:
    harness.members(lab, 1)
    harness.as_admin(lab, QUOTA.format(9))  # enough for one server, and not for the next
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


def neutron_restarts(lab: Lab, undo: contextlib.ExitStack) -> str:
    log = harness.Log(lab)
    undo.enter_context(_nat(lab))
    log.wait_for(r"POST \S+/v2.0/ports", 5)
    lab.restart("neutron-api")
    return "Connection|Max retries"


def killed_then_tempest_cleanup(lab: Lab, undo: contextlib.ExitStack) -> str:
    def cleanup(*words: str) -> None:
        tempest = [*harness.COMMAND[:2], "tempest.cmd.main", "cleanup", *words]
        command = [*harness.COMMAND, "exec", "--", *tempest]
        subprocess.run(command, cwd=lab.cache.workspace, check=True, capture_output=True)

    log = harness.Log(lab)
    with _nat(lab):
        log.wait_for(LOGGED_IN, 3)
        for child in psutil.Process().children():
            child.kill()
    cleanup("--prefix", "tempest")
    return ""


MISHAPS = (
    nothing,
    a_failed_check,
    quota_runs_out,
    server_in_error,
    guest_never_answers,
    ssh_drops,
    neutron_restarts,
    killed_then_tempest_cleanup,
)


def each(lab: Lab) -> Iterator[bool]:
    """Each mishap returns a pattern for the test's message."""
    for mishap in MISHAPS:
        before = harness.holdings(lab)
        with contextlib.ExitStack() as undo:
            pattern = mishap(lab, undo)
        report, left = harness.last_report(lab), sorted(harness.holdings(lab) - before)
        good = bool(re.search(pattern, harness.why(report))) and not left
        print(f"{mishap.__name__:30}{report.seconds:4.0f} s  left: {left or 'nothing'}", flush=True)
        if not good:
            print(f"NOT AS WANTED, which is {pattern!r}: {harness.why(report)}", flush=True)
        yield good
