# SPDX-License-Identifier: Apache-2.0
"""Breaks the running cloud on purpose, to show that the tests notice. See inside/faults.ini."""

import configparser
import shlex

from unaddressed_lab import host, sandbox
from unaddressed_lab.lab import Lab

FAULTS = configparser.ConfigParser(interpolation=None)
FAULTS.read(sandbox.INSIDE / "faults.ini")
LIBRARY = ". /lab/inside/sabotage.sh\n"
# It returns when the VMs that are there already have the fault.
START_SABOTEUR = """set -e
rm -f /run/saboteur-ready
supervisorctl -c /lab/supervisord.conf start saboteur
timeout 60 sh -c 'until [ -e /run/saboteur-ready ]; do sleep 0.1; done'
"""


def current(lab: Lab) -> str | None:
    mark = lab.cache.state / "fault"
    return mark.read_text() if lab.is_up() and mark.exists() else None


def inject(lab: Lab, name: str) -> None:
    """It replaces any earlier fault."""
    if not FAULTS.has_section(name):
        raise host.LabError(f"no fault {name!r}: `unaddressed-lab fault list` names them")
    clear(lab)
    fault = FAULTS[name]
    if fault.get("restart") == "balancer" and not lab.shape().production:
        raise host.LabError(f"the fault {name} needs a balancer: start the lab with --production")
    (lab.cache.state / "fault").write_text(name)
    if kind := next((kind for kind in ("path", "port") if kind in fault), None):
        (lab.cache.state / f"fault-{kind}.sh").write_text(LIBRARY + fault[kind])
        lab.inside(START_SABOTEUR)
    elif "once" in fault:
        lab.inside(LIBRARY + fault["once"])
    else:
        lab.inside(LIBRARY + shlex.join(["patch_all", *fault["patch"].splitlines()]))
    if "restart" in fault:
        lab.restart(fault["restart"])


def clear(lab: Lab) -> None:
    lab.sandbox.enter()  # refuses a lab that is down
    if name := current(lab):
        lab.inside(f"{LIBRARY}supervisorctl -c /lab/supervisord.conf stop saboteur; mend")
        lab.inside("rm -f /lab/fault-*.sh")
        if service := FAULTS[name].get("restart"):
            lab.restart(service)
        (lab.cache.state / "fault").unlink()
