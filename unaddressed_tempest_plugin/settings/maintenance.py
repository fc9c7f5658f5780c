"""Runs [unaddressed] maintenance_command on Tempest's host."""

import contextlib
import os
import signal
import subprocess
import time

from oslo_log import log

from unaddressed_tempest_plugin.settings.configured import ConfigError

LOG = log.getLogger(__name__)


def run(command: str, timeout: float) -> None:
    """The command and its output may hold secrets, so neither is logged or shown."""
    began, quiet = time.monotonic(), subprocess.DEVNULL
    with subprocess.Popen(
        command, shell=True, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
    ) as process:
        try:
            code = process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise ConfigError(
                f"[unaddressed] maintenance_command was stopped after {timeout:g} s",
                "raise [unaddressed] maintenance_timeout",
            ) from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    LOG.info("maintenance_command gave exit code %s after %.0f s", code, time.monotonic() - began)
    if code:
        raise ConfigError(
            f"[unaddressed] maintenance_command gave exit code {code}",
            "run it by hand, or end it with `>FILE 2>&1` to keep its output",
        )
