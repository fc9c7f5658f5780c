"""Runs the plugin on the lab, and ends with its report."""

import subprocess
import sys
from collections.abc import Sequence

from unaddressed_lab import host
from unaddressed_lab.lab import Lab
from unaddressed_lab.shape import Shape
from unaddressed_tempest_plugin.claims import NAT_TEST

ALL = r"^unaddressed_tempest_plugin\."
SELECTORS = ("--regex", "-r", "--smoke", "-s", "--include-list", "--load-list")


def run(lab: Lab, shape: Shape | None, everything: bool, extra: Sequence[str]) -> int:
    """Use the lab that is up, or else one of this shape, for this run only."""
    if lab.is_up():
        if shape and shape != lab.shape():
            raise host.LabError(
                f"the lab is up with {lab.shape()}, which is not what was asked for: "
                "stop it with `unaddressed-lab down`, or leave the flags out"
            )
        lab.require_healthy()
        return _tempest(lab, everything, extra)
    lab.up(shape or Shape())
    try:
        return _tempest(lab, everything, extra)
    finally:
        lab.sandbox.stop()


def arguments(everything: bool, extra: Sequence[str]) -> list[str]:
    """Our choice of tests and workers, where the user made none."""
    given = {word.split("=")[0] for word in extra}
    tests = ALL if everything else NAT_TEST
    ours = [] if given & set(SELECTORS) else ["--regex", tests]
    # One more worker than the lab needs cores, since each spends much of its time waiting.
    ours += [] if given & {"--concurrency", "-w", "--serial", "-t"} else ["--concurrency", "3"]
    return [*ours, *extra]


def _tempest(lab: Lab, everything: bool, extra: Sequence[str]) -> int:
    workspace = lab.cache.workspace

    def python(module: str, *words: str) -> int:
        command = [*lab.sandbox.enter("net"), *host.TETHER, sys.executable, "-m", module, *words]
        env = {**lab.environment(), "PYTHON": sys.executable}
        return subprocess.call(command, cwd=workspace, env=env)

    config = str(workspace / "etc/tempest.conf")
    # Tempest writes it anew. The last run's may name the Tempest of another virtual environment.
    (workspace / ".stestr.conf").unlink(missing_ok=True)
    earlier = lab.cache.runs()
    code = python("tempest.cmd.main", "run", "--config-file", config, *arguments(everything, extra))
    if lab.cache.runs() - earlier:
        page = str(workspace / "report.html")
        python("unaddressed_tempest_plugin.cli", "report", "--html", page)
    try:
        lab.require_healthy()
    except host.LabError as error:
        print(f"unaddressed-lab: {error}", file=sys.stderr)
    return code
