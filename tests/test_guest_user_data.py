# SPDX-License-Identifier: Apache-2.0
"""What the user data leaves running must not hold up the program that ran it."""

import os
import signal
import subprocess

import pytest

from unaddressed_tempest_plugin.guest import user_data


@pytest.mark.parametrize("shell", ["dash", "bash", "busybox sh"])
def test_the_output_ends_with_the_script(shell):
    """cloud-init reads it to its end. No NIC has this MAC, so the wait for its route goes on."""
    script = user_data.KEEP_ROUTE.replace("@MAC@", "no-such-mac")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*shell.split(), "-c", script], start_new_session=True, **pipes) as sh:
        try:
            assert sh.communicate(timeout=10) == (b"", b"")
        finally:
            os.killpg(sh.pid, signal.SIGKILL)  # it raises if the wait has ended
