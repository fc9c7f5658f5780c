# SPDX-License-Identifier: Apache-2.0
"""Calls `tempest run`, shows its progress, and stops it in good order when we are interrupted."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Collection, Sequence
from concurrent import futures
from pathlib import Path
from typing import Any

import subunit
import testtools

from unaddressed_tools import words, worker
from unaddressed_tools.run import display
from unaddressed_tools.run.progress import Progress
from unaddressed_tools.run.workspace import Workspace

_TICK = 0.5  # seconds between looks at what the workers are doing


def run_tests(workspace: Workspace, flags: Sequence[str], stream: Path) -> Progress:
    """Adds the results to the stream. flags: those of `tempest run`."""
    command = [sys.executable, "-m", "tempest.cmd.main", "run", "--subunit", *flags]
    return follow([*command, "--config-file", str(workspace.config_file)], workspace, stream)


def follow(command: Sequence[str], workspace: Workspace, stream: Path) -> Progress:
    """A command that ends early counts as failed."""
    with (
        stream.open("ab") as file,
        (workspace.folder / worker.PHASES).open("w+b") as told,
        contextlib.closing(display.for_stdout()) as shown,
        futures.ThreadPoolExecutor(2) as pool,
    ):
        progress = Progress(shown, workspace.flags)
        saved = subunit.StreamResultToBytes(file)
        process: Any = subprocess.Popen(
            command,
            cwd=workspace.folder,
            env={**os.environ, "PYTHON": sys.executable},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # a group of its own, which gets a signal once, from us
        )
        workspace.watch(process.pid)
        # The workers share Tempest's stderr, so it ends only when the last of them has.
        errors = pool.submit(process.stderr.read)
        parser = subunit.ByteStreamToStreamResult(process.stdout, non_subunit_name="stdout")
        readers = errors, pool.submit(parser.run, testtools.CopyStreamResult([saved, progress]))
        try:
            _wait(readers, lambda: progress.tick(worker.read_phases(told)), shown, process.pid)
        except BaseException:
            _signal(process.pid, signal.SIGKILL)
            raise
        finally:
            process.wait()
            workspace.watch(None)
        died = not progress.failed and (process.returncode != 0 or not progress.ended)
        if died:
            saved.status(test_id="process-returncode", test_status="fail")  # as stestr says it
    if died or progress.listed - progress.ended or not progress.ended:
        output = (progress.stray_output() + errors.result()).decode(errors="replace").strip()
        print(f"`tempest run` ended early, with exit code {process.returncode}.", file=sys.stderr)
        print(words.printable("\n".join(output.splitlines()[-30:])), file=sys.stderr)
    progress.failed |= died
    return progress


def _wait(
    readers: Sequence[futures.Future[Any]],
    tick: Callable[[], None],
    shown: display.Plain,
    group: int,
) -> None:
    try:
        going: Collection[futures.Future[Any]] = readers
        while going:
            done, going = futures.wait(readers, _TICK, futures.FIRST_EXCEPTION)
            for reader in done:
                reader.result()  # raises what the reader raised
            tick()
    except KeyboardInterrupt:
        # SIGINT even for a SIGTERM, which would end stestr at once and break its workers' pipes.
        _signal(group, signal.SIGINT)
        try:
            shown.say(
                "\nStopping. The tests are deleting what they made; Ctrl-C again ends that too."
            )
            while futures.wait(readers, _TICK).not_done:
                tick()
        except KeyboardInterrupt:
            shown.say("\nRemove what is left with `unaddressed-tempest cleanup`.")
            raise
        raise


def _signal(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, number)
