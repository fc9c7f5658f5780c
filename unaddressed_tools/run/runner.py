"""Calls `tempest run`, shows its progress, and stops it in good order when we are interrupted."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent import futures
from pathlib import Path
from typing import IO, Any

import subunit
import testtools

from unaddressed_tempest_plugin import phases
from unaddressed_tools import words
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
        tempfile.NamedTemporaryFile(prefix="phases-", dir=workspace.folder) as told,
        contextlib.closing(display.for_stdout()) as shown,
        futures.ThreadPoolExecutor(2) as pool,
    ):
        progress = Progress(shown, workspace.flags)
        saved = subunit.StreamResultToBytes(file)
        process: Any = subprocess.Popen(
            command,
            cwd=workspace.folder,
            env={**os.environ, "PYTHON": sys.executable, phases.VARIABLE: told.name},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # a group of its own, which gets a signal once, from us
        )
        workspace.watch(process.pid)
        # The workers share Tempest's stderr, so it ends only when the last of them has.
        errors = pool.submit(process.stderr.read)
        events = pool.submit(_read_events, process.stdout, [saved, progress])
        try:
            _wait([errors, events], progress, told, process.pid)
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
        output = (progress.chatter() + errors.result()).decode(errors="replace").strip()
        print(f"`tempest run` ended early, with exit code {process.returncode}.", file=sys.stderr)
        print(words.printable("\n".join(output.splitlines()[-30:])), file=sys.stderr)
    progress.failed |= died
    return progress


def _wait(
    readers: Sequence[futures.Future[Any]], progress: Progress, told: IO[bytes], group: int
) -> None:
    try:
        while futures.wait(readers, _TICK, futures.FIRST_EXCEPTION).not_done:
            _raise_errors(readers)
            progress.tick(phases.read(told))
        _raise_errors(readers)
    except KeyboardInterrupt:
        # SIGINT even for a SIGTERM, which would end stestr at once and break its workers' pipes.
        _signal(group, signal.SIGINT)
        try:
            progress.stopping(
                "\nStopping. The tests are deleting what they made; Ctrl-C again ends that too."
            )
            while futures.wait(readers, _TICK).not_done:
                progress.tick(phases.read(told))
        except KeyboardInterrupt:
            progress.stopping("\nRemove what is left with `unaddressed-tempest cleanup`.")
            raise
        raise


def _raise_errors(readers: Sequence[futures.Future[Any]]) -> None:
    for reader in readers:
        if reader.done():
            reader.result()


def _read_events(source: IO[bytes], targets: list[Any]) -> None:
    parser = subunit.ByteStreamToStreamResult(source, non_subunit_name="stdout")
    parser.run(testtools.CopyStreamResult(targets))


def _signal(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, number)
