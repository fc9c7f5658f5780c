# SPDX-License-Identifier: Apache-2.0
"""Finds the tests that `run` may start: those of any plugin that are built on our base classes.

They delete what they make, and touch nothing else. Other tests promise no such thing, so they are
never loaded, and no pattern or list can select one.
"""

import unittest
from typing import Any

import stestr.selection
import testtools
from tempest.test_discover import plugins

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tempest_plugin.tests.base import Test
from unaddressed_tools.files import read_text
from unaddressed_tools.run.selection import Selection


def load_tests(loader: unittest.TestLoader, *_: Any) -> unittest.TestSuite:
    """unittest's hook. A module that cannot be imported is left in the loader's errors."""
    suite = unittest.TestSuite()
    for folder, top in plugins.TempestTestPluginManager().get_plugin_load_tests_tuple().values():
        found = testtools.iterate_tests(loader.discover(folder, top_level_dir=top))
        suite.addTests(test for test in found if isinstance(test, Test))
    return suite


def claims_proved_by(picked: Selection) -> set[str]:
    """If they pass. Raises BadInput if no test is picked."""
    loader, files = unittest.TestLoader(), picked.files
    tests = {test.id(): test for test in testtools.iterate_tests(load_tests(loader))}
    ids = set(tests)
    if "load-list" in files:
        ids &= set(map(str.strip, read_text(files["load-list"], "--load-list").splitlines()))
    lists = files.get("exclude-list"), files.get("include-list")
    try:
        ids = stestr.selection.construct_list(ids, picked.regex.split(), *lists, picked.excluded)
    except SystemExit:  # it has printed the pattern
        raise BadInput("correct that line of --include-list or --exclude-list") from None
    if not ids:
        raise BadInput(
            "the flags after -- select no test that is built on this plugin's base classes, and "
            "no other is run on your cloud",
            "\n".join(["`tempest run --list-tests` gives the ids", *map(str, loader.errors)]),
        )
    methods = (getattr(tests[id], tests[id]._testMethodName) for id in ids)
    return {claim for method in methods for claim in getattr(method, "proves", ())}
