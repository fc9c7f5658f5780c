# SPDX-License-Identifier: Apache-2.0
"""Runs of the command as the member of the lab like production."""

import contextlib
import subprocess
from collections.abc import Iterator

from measure import harness
from unaddressed_lab import faults
from unaddressed_lab.lab import Lab
from unaddressed_tools.report import verdict

MEMBER = ["unaddressed-tempest", "run", "--os-cloud", "mycloud"]
TINY = ["--image", "tiny", "--ssh-user", "tiny", "--flavor", "tiny"]
QUOTA = """
import openstack
cloud = openstack.connect()
cloud.network.update_quota(cloud.identity.find_project("tenant").id, floating_ips={0}, routers={0})
"""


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
    code = command(lab, [*MEMBER, "--log-dir", str(lab.cache.workspace), *flags])
    report, left = harness.last_report(lab), harness.holdings(lab) - before
    retries = sum(len(result.record.retries) for result in report.results)
    print(f"  {report.verdict}, {report.reach}, {harness.outcome(report, left)}; {retries} retries")
    print(harness.why(report), flush=True)
    right = (report.verdict, code) == (wanted, verdict.EXIT_CODES[wanted])
    return right and bool(report.crossed_hosts or code) and not left


@contextlib.contextmanager
def roomy(lab: Lab) -> Iterator[None]:
    """With floating IPs and routers for several workers."""
    harness.as_admin(lab, QUOTA.format(20))
    try:
        yield
    finally:
        harness.as_admin(lab, QUOTA.format(1))
