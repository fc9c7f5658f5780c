# SPDX-License-Identifier: Apache-2.0
"""A lab for the length of one measurement, and runs of Tempest on it."""

import configparser
import contextlib
import json
import re
import subprocess
import sys
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from unaddressed_lab import faults, host
from unaddressed_lab.lab import Lab
from unaddressed_lab.shape import Shape
from unaddressed_tempest_plugin import waiting
from unaddressed_tools import require
from unaddressed_tools.report import stream, verdict

ALL = require.ALL_TESTS
NAT = r"NatTest\.test_ipv4"
BOOT = r"202 POST \S+/servers "
LOGGED_IN = r"Authentication \(publickey\) successful"
COMMAND = [sys.executable, "-m", "unaddressed_lab"]

# All that a test can make. A project's default group is Neutron's own doing.
HOLDINGS = """
SELECT 'network', id FROM neutron.networks UNION SELECT 'port', id FROM neutron.ports
UNION SELECT 'router', id FROM neutron.routers UNION SELECT 'trunk', id FROM neutron.trunks
UNION SELECT 'floating IP', id FROM neutron.floatingips
UNION SELECT 'group', id FROM neutron.securitygroups WHERE name != 'default'
UNION SELECT 'server', uuid FROM nova.instances WHERE deleted = 0
UNION SELECT 'server', uuid FROM nova_cell0.instances WHERE deleted = 0
UNION SELECT 'QoS policy', id FROM neutron.qos_policies
UNION SELECT 'server group', uuid FROM nova_api.instance_groups
UNION SELECT 'project', name FROM keystone.project WHERE name LIKE 'tempest-%'
UNION SELECT 'key pair', name FROM nova_api.key_pairs
UNION SELECT 'image', id FROM glance.images WHERE deleted = 0
"""
VOLUMES = "UNION SELECT 'volume', id FROM cinder.volumes WHERE deleted = 0"
MEMBERS = """
import openstack
keystone = openstack.connect().identity
for name in {names!r}:
    if not keystone.find_user(name):
        project = keystone.create_project(name=name, domain_id="default")
        user = keystone.create_user(name=name, password=name, domain_id="default")
        keystone.assign_project_role_to_user(project, user, keystone.find_role("member"))
"""


def chosen(names: list[str], known: Collection[str]) -> list[str]:
    """The ones that the user named, or else all."""
    if unknown := set(names) - set(known):
        sys.exit(f"there is no {', '.join(unknown)}: choose from {', '.join(known)}")
    return [name for name in known if name in names or not names]


def require_room(*shapes: Shape) -> None:
    """A lab that is up is used as it is, so it must be sound and the only one that is needed."""
    lab = Lab()
    if lab.is_up() and (set(shapes) != {lab.shape()} or faults.current(lab)):
        sys.exit("the lab that is up will not do: stop it with `unaddressed-lab down`")


@contextlib.contextmanager
def lab_of(shape: Shape) -> Iterator[Lab]:
    """The lab that is up, or else one that lasts for the block."""
    lab = Lab()
    try:
        host.require_root()
        require_room(shape)
        if lab.is_up():
            yield lab
            return
        lab.up(shape)
        try:
            yield lab
        finally:
            lab.sandbox.stop()
    except host.LabError as error:
        sys.exit(str(error))


def plain_tempest(lab: Lab) -> list[str]:
    """Its own command, for `exec`."""
    return ["env", f"--chdir={lab.cache.workspace}", sys.executable, "-m", "tempest.cmd.main"]


def start(lab: Lab, regex: str, *words: str) -> subprocess.Popen[bytes]:
    """Tempest, with its output in the lab's logs."""
    tests = ["--all", "--"] if regex == ALL else ["--", "--regex", regex]
    with (lab.cache.logs / "measure.log").open("ab") as log:
        command = ["setpriv", "--pdeathsig=TERM", *COMMAND, "run", *tests, *words]
        return subprocess.Popen(command, stdout=log, stderr=log)


@contextlib.contextmanager
def running(lab: Lab, regex: str, *words: str) -> Iterator[subprocess.Popen[bytes]]:
    """Start Tempest, and wait for it at the end of the block."""
    with start(lab, regex, *words) as process:
        yield process
    if not lab.cache.results.stat().st_size:
        sys.exit(f"Tempest did not run. {lab.tail('measure')}")


def last_report(lab: Lab) -> verdict.Report:
    return verdict.build_report(stream.read(lab.cache.results))


def run(lab: Lab, regex: str, *words: str) -> verdict.Report:
    with running(lab, regex, *words):
        pass
    return last_report(lab)


def holdings(lab: Lab) -> set[str]:
    query = HOLDINGS + VOLUMES * lab.shape().diskless
    return set(lab.inside(f"mariadb -N <<END\n{query}\nEND").splitlines())


def as_admin(lab: Lab, program: str) -> str:
    """Run Python inside the lab, where it has openstacksdk."""
    return lab.inside(f". /etc/lab.env; python - <<'END'\n{program}\nEND")


def variant(lab: Lab, **sections: dict[str, Any]) -> list[str]:
    """Tempest's arguments for the lab's tempest.conf with these changes. `auth` is replaced."""
    conf = configparser.ConfigParser(interpolation=None, default_section="none")
    conf.read(lab.cache.workspace / "etc/tempest.conf")
    if "auth" in sections:
        conf.remove_section("auth")
    conf.read_dict(sections)
    path = lab.cache.workspace / "etc/variant.conf"
    with path.open("w") as file:
        conf.write(file)
    return ["--config-file", str(path)]


def members(lab: Lab, count: int = 4) -> dict[str, Any]:
    """An [auth] section with pre-provisioned member accounts, and no admin."""
    names = [f"member{n}" for n in range(count)]
    as_admin(lab, MEMBERS.format(names=names))
    path = lab.cache.workspace / "etc/accounts.yaml"
    keys = "username", "password", "project_name"
    path.write_text(json.dumps([{**dict.fromkeys(keys, n), "roles": ["member"]} for n in names]))
    return {"use_dynamic_credentials": False, "test_accounts_file": path}


class Log:
    """What Tempest has logged since this was made."""

    def __init__(self, lab: Lab) -> None:
        self.path = lab.cache.workspace / "tempest.log"
        self.path.touch()
        self.start = self.path.stat().st_size

    def times(self, pattern: str) -> list[float]:
        with self.path.open("rb") as file:
            file.seek(self.start)
            stamps = re.findall(rf"^(\d\S+ \S+) .*{pattern}", file.read().decode(), re.M)
        return [datetime.fromisoformat(stamp).timestamp() for stamp in stamps]

    def wait_for(self, pattern: str, count: int = 1) -> None:
        what = f"{count} of {pattern} in {self.path}"
        waiting.until(what, lambda: len(self.times(pattern)), 300, lambda n: n >= count, 0.2)


def passed(report: verdict.Report, regex: str) -> bool:
    """A run of less than all has no verdict, so there every test must have passed."""
    if regex == ALL:
        return report.verdict == "pass" and not report.absent
    return bool(report.results) and report.having("passed") == report.results


def outcome(report: verdict.Report, left: Collection[str]) -> str:
    return f"{report.seconds:4.0f} s, {report.tally}, left: {left or 'nothing'}"


def why(report: verdict.Report) -> str:
    return "\n".join(f"{r.short_name}: {r.reason}" for r in report.having("failed"))
