# SPDX-License-Identifier: Apache-2.0
"""Whatever selects them, the real `tempest run` starts only tests that are built on ours."""

import os
from pathlib import Path

import pytest

from unaddressed_tools.report import stream
from unaddressed_tools.run import runner, selection, workspace

EXAMPLE = Path(__file__).parents[1] / "examples/firewall"
# Its names are like ours.
LOOKALIKE = """
import unittest
class NatTest(unittest.TestCase):
    def test_bulk_create(self): pass
"""
THEIRS = "unaddressed_tempest_plugin_extra.test_it.NatTest.test_bulk_create"


@pytest.fixture
def started(tmp_path, monkeypatch):
    """The classes that a run starts. Without Neutron each of ours skips, and needs no cloud."""
    (other := tmp_path / "unaddressed_tempest_plugin_extra").mkdir()
    (other / "__init__.py").write_text((EXAMPLE / "firewall_tests/__init__.py").read_text())
    (other / "test_it.py").write_text(LOOKALIKE)
    (info := tmp_path / "others-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: others\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        f"[tempest.test_plugins]\nextra = {other.name}:Plugin\nwall = firewall_tests:Plugin\n"
    )
    paths = tmp_path, EXAMPLE, EXAMPLE.parents[1]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, paths)))
    monkeypatch.chdir(tmp_path)

    def run(*words):
        with workspace.temporary() as space:
            space.write({"service_available.neutron": False})
            runner.run_tests(space, selection.read(words).flags(1), tmp_path / "results")
        ids = [each.id for each in stream.read(tmp_path / "results").tests]
        return {each.removeprefix("setUpClass (").split(".")[0] for each in ids}

    return run


def test_a_loose_pattern_finds_ours_and_the_example(started):
    found = started("--regex", "Firewall|NatTest|test_bulk_create")
    assert found == {"unaddressed_tempest_plugin", "firewall_tests"}


def test_a_list_cannot_name_another_plugins_test(started):
    Path("list").write_text(f"{THEIRS}\n")
    assert started("--load-list", "list") <= {"process-returncode"}
