# SPDX-License-Identifier: Apache-2.0
"""What the packages import is declared, and each lower bound is one that `tox -e oldest` tests."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
BOUNDS = re.findall(r"(?m)^[^#\s]+", (ROOT / "requirements.txt").read_text())
DISTRIBUTIONS = {"openstack": "openstacksdk", "subunit": "python-subunit", "yaml": "PyYAML"}


def normalised(name):
    return re.sub(r"[-_.]", "-", name).lower()


def test_each_lower_bound_is_the_oldest_version_that_is_tested():
    oldest = (ROOT / "constraints-oldest.txt").read_text().splitlines()
    assert BOUNDS and {bound.replace(">=", "==") for bound in BOUNDS} <= set(oldest)


def test_each_import_is_declared():
    """Also one that another dependency happens to bring along."""
    packages = {"unaddressed_tempest_plugin", "unaddressed_tools"}
    files = [file for package in packages for file in (ROOT / package).rglob("*.py")]
    statement = r"(?m)^ *(?:import|from(?= \S+ import)) (\w+)(?:$|[. ])"
    imported = {name for file in files for name in re.findall(statement, file.read_text())}
    declared = {normalised(bound.split(">=")[0]) for bound in BOUNDS}
    assert "tempest" in imported
    others = imported - packages - sys.stdlib_module_names
    assert {normalised(DISTRIBUTIONS.get(name, name)) for name in others} <= declared
