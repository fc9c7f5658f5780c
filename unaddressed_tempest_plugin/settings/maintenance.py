# SPDX-License-Identifier: Apache-2.0
"""Runs [unaddressed] maintenance_command on Tempest's host. It is never killed on timeout."""

import contextlib
import os
import re
import subprocess
import tempfile
import time

from oslo_log import log

from unaddressed_tempest_plugin import hook
from unaddressed_tempest_plugin.causes import ConfigError
from unaddressed_tempest_plugin.cloud import marks

LOG = log.getLogger(__name__)
# The variables that are for Tempest. Any OpenStack service would obey OS_DEFAULT__LOG_DIR too.
_OURS = re.compile(f"{hook.VARIABLE}$|OS_.+__")


def run(command: str, timeout: float) -> None:
    """The command and its output may hold secrets, so neither is logged or shown."""
    began, folder = time.monotonic(), marks.state_folder()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        output, path = tempfile.mkstemp(".log", "maintenance-", folder)
    except OSError as error:
        raise ConfigError(
            f"the output of [unaddressed] maintenance_command cannot be kept ({error})",
            "set XDG_STATE_HOME to a writable folder",
        ) from None
    with open(output, "wb"):
        process = subprocess.Popen(
            command,
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={name: value for name, value in os.environ.items() if not _OURS.match(name)},
            start_new_session=True,  # out of the reach of Ctrl-C
        )
    what, kept = "[unaddressed] maintenance_command", f"Its output is in {path}"
    still_runs = f"{what} still runs, as process {process.pid}. {kept}"
    try:
        code = process.wait(timeout)
    except subprocess.TimeoutExpired:
        fix = f"let it finish, and raise [unaddressed] maintenance_timeout above {timeout:g}"
        raise ConfigError(still_runs, fix) from None
    except BaseException:  # Ctrl-C, or the test's time limit
        LOG.warning("%s", still_runs)
        with contextlib.suppress(OSError):
            os.write(2, os.fsencode(f"{still_runs}\n"))  # sys.stderr may be captured
        raise
    LOG.info("%s gave exit code %s after %.0f s. %s", what, code, time.monotonic() - began, kept)
    if code:
        raise ConfigError(f"{what} gave exit code {code}. {kept}", "see there why it failed")
