"""Runs the plugin on the lab, and ends with its report."""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from unaddressed_lab import host
from unaddressed_lab.lab import Lab
from unaddressed_lab.projects import Patch
from unaddressed_lab.shape import Shape
from unaddressed_tempest_plugin.claims import ALL_TESTS, SMOKE_TESTS
from unaddressed_tempest_plugin.cli.run import balance

ALL = ALL_TESTS
SELECTORS = ("--regex", "-r", "--smoke", "-s", "--include-list", "--load-list")
KEEP = {"OS_UNADDRESSED__KEEP_ON_FAILURE": "true"}  # oslo.config prefers this to the file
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
        earlier = lab.cache.runs()
        code = _tempest(lab, everything, extra, keep)
        if code and keep and lab.cache.runs() - earlier:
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


def arguments(everything: bool, extra: Sequence[str]) -> list[str]:
    """Our choice of tests and workers, where the user made none."""
    given = {word.split("=")[0] for word in extra}
    tests = ALL_TESTS if everything else SMOKE_TESTS
    ours = [] if given & set(SELECTORS) else ["--regex", tests]
    # One more worker than the lab needs cores, since each spends much of its time waiting.
    ours += [] if given & {"--concurrency", "-w", "--serial", "-t"} else ["--concurrency", "3"]
    return [*ours, *extra]


def _even_workers(words: Sequence[str], folder: Path) -> list[str]:
    """The flags for our plan, if these arguments ask for nothing but all tests on some workers."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--regex", nargs="?")
    parser.add_argument("--concurrency", nargs="?")
    asked, others = parser.parse_known_args(words)
    workers = asked.concurrency or ""
    if others or asked.regex != ALL_TESTS or not workers.isdecimal() or int(workers) < 2:
        return []
    return balance.worker_file(folder, int(workers))


def _tempest(lab: Lab, everything: bool, extra: Sequence[str], keep: bool) -> int:
    workspace = lab.cache.workspace

    def python(module: str, *words: str) -> int:
        command = [*lab.sandbox.enter("net"), sys.executable, "-m", module, *words]
        env = {**lab.environment(), "PYTHON": sys.executable, **(KEEP if keep else {})}
        return _call(command, workspace, env)

    config = str(workspace / "etc/tempest.conf")
    # Tempest writes it anew. The last run's may name the Tempest of another virtual environment.
    (workspace / ".stestr.conf").unlink(missing_ok=True)
    earlier = lab.cache.runs()
    words = arguments(everything, extra)
    words += _even_workers(words, workspace)
    code = python("tempest.cmd.main", "run", "--config-file", config, *words)
    if lab.cache.runs() - earlier:
        page = str(workspace / "report.html")
        python("unaddressed_tempest_plugin.cli", "report", "--html", page)
    try:
        lab.require_healthy()
    except host.LabError as error:
        print(f"unaddressed-lab: {error}", file=sys.stderr)
    return code


def _call(command: Sequence[str], folder: Path, env: dict[str, str]) -> int:
    """On Ctrl-C, wait while Tempest's workers clean up. A second one kills them.

    They share its stderr, so that ends only when the last of them has.
    """
    # A shell's background job ignores SIGINT. Tempest must not inherit that: it is how we stop it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(
        ["setpriv", "--pdeathsig=TERM", *command],
        cwd=folder,
        env=env,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        assert process.stderr
        try:
            try:
                sys.stderr.writelines(process.stderr)
            except KeyboardInterrupt:
                os.killpg(process.pid, signal.SIGINT)
                sys.stderr.writelines(process.stderr)
                raise
            return process.wait()
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
