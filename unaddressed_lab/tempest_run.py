# SPDX-License-Identifier: Apache-2.0
"""Calls `unaddressed-tempest run` on the lab."""

import argparse
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Mapping, Sequence

from unaddressed_lab import host
from unaddressed_lab.lab import Lab
from unaddressed_lab.projects import Patch
from unaddressed_lab.shape import Shape

KEPT = """
The lab is still up, with what the failed tests made. Its addresses exist only inside it, so run
the ssh and cleanup lines above behind `unaddressed-lab exec --`. `unaddressed-lab shell` has the
cloud's own tools, and `unaddressed-lab down` ends it all. These commands are in {folder}."""


def run(
    lab: Lab, shape: Shape | None, everything: bool, extra: Sequence[str], keep: bool = False
) -> int:
    """Use the lab that is up, or else one of this shape, for this run only.

    With `keep`, a failed test leaves its VMs, and the lab stays up for them.
    """
    stop = not lab.is_up()
    if stop:
        lab.up(shape or Shape())
    else:
        _require_fit(lab, shape)
    try:
        code = _test(lab, ["--all"] * everything + ["--keep-on-failure"] * keep, extra)
        if code and keep and b"resources were kept" in lab.cache.results.read_bytes():
            stop = False
            print(KEPT.format(folder=sysconfig.get_path("scripts")), file=sys.stderr)
        return code
    finally:
        if stop:
            lab.sandbox.stop()


def _require_fit(lab: Lab, shape: Shape | None) -> None:
    fix = "stop it with `unaddressed-lab down`, or leave the flags out"
    if shape and shape != lab.shape():
        raise host.LabError(
            f"the lab is up with {lab.shape()}, which is not what was asked for: {fix}"
        )
    for patch in lab.changes.patches() if shape else []:
        if patch != Patch.read(patch.file):
            raise host.LabError(f"{patch.file} has changed since the lab came up: {fix}")
    lab.require_healthy()


def _test(lab: Lab, flags: Sequence[str], extra: Sequence[str]) -> int:
    workspace, parser = lab.cache.workspace, argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--config-file", default=str(workspace / "etc/tempest.conf"))
    given, extra = parser.parse_known_args(extra)
    lab.cache.results.write_bytes(b"")  # so that nobody takes an earlier run for this one
    command = [*lab.sandbox.enter("net"), sys.executable, "-m", "unaddressed_tools"]
    command += ["run", "--config-file", given.config_file, *flags]
    command += ["--log-dir", str(workspace), "--html", str(workspace / "report.html")]
    environment = lab.environment()
    if not extra and "--all" not in flags:  # the lab's own command would add its test to the core
        environment.setdefault("OS_UNADDRESSED__MAINTENANCE_COMMAND", "")
    code = _call([*command, "--", *extra] if extra else command, environment)
    try:
        lab.require_healthy()
    except host.LabError as error:
        print(f"unaddressed-lab: {error}", file=sys.stderr)
    return code


def _call(command: Sequence[str], env: Mapping[str, str]) -> int:
    """Pass each signal on, and wait while the tests clean up."""
    # A shell's background job ignores SIGINT. The command must not inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tethered = ["setpriv", "--pdeathsig=TERM", *command]
    with subprocess.Popen(tethered, env=env, start_new_session=True) as process:
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:
                process.send_signal(signal.SIGINT)
