# SPDX-License-Identifier: Apache-2.0
import logging
import os
import tempfile

from hypothesis import HealthCheck, Phase, settings

os.environ["TEMPEST_CONFIG_DIR"] = tempfile.gettempdir()  # the options' defaults, and no user's
os.environ["TEMPEST_CONFIG"] = os.devnull
logging.disable(logging.INFO)  # each command in each guest

# A case takes seconds, so a failure is shrunk only on request.
shrink = [Phase.shrink] if os.getenv("DRAWN_SHRINK") else []
settings.register_profile(
    "drawn",
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate, *shrink],
    suppress_health_check=list(HealthCheck),
    report_multiple_bugs=False,
)


def pytest_collection_modifyitems(items):
    """Spread the long tests evenly among the examples, so that each process starts with one."""
    groups = [
        [each for each in items if ("test_drawn" in each.name) is long] for long in (True, False)
    ]
    places = {each: n / len(group) for group in groups for n, each in enumerate(group)}
    items.sort(key=lambda each: (places[each], each in groups[1]))
