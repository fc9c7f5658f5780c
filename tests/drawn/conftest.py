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
