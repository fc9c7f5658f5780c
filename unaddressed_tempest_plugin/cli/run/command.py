"""The steps of `run`: choose, upload, check, test, judge."""

import argparse
import contextlib
import io
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from unaddressed_tempest_plugin import claims, words
from unaddressed_tempest_plugin.cli import credentials, report
from unaddressed_tempest_plugin.cli.run import (
    arguments,
    balance,
    plan,
    runner,
    signals,
    upload,
    workers,
    workspace,
)
from unaddressed_tempest_plugin.cloud import kept
from unaddressed_tempest_plugin.errors import BadInput

_INCOMPLETE = 2


def run(args: argparse.Namespace) -> int:
    environment = dict(os.environ)  # before loading a tempest.conf changes it
    config_file = credentials.tempest_conf(args.os_cloud, args.config_file)
    arguments.refuse_conflicts(args, config_file)
    report.check(_outputs(args))
    if args.write_config:
        workspace.require_empty(args.write_config)

    with signals.interrupting(), contextlib.ExitStack() as stack:
        if config_file:
            print(f"Using {config_file.absolute()}")
            chosen = plan.from_config_file(config_file, args)
        else:
            print("Choosing (the flags in brackets change a choice)")
            chosen = plan.from_cloud(args)
        if chosen.account:
            workers.limit(args.workers, allowed=1)
        _make_log_folder(args.log_dir)
        if chosen.image_file:
            removal = stack.enter_context(upload.uploaded(chosen.connection, chosen.image_file))
        if not args.write_config:
            return _test(args, chosen, environment)
        code = _write_config(args, chosen, environment)
        if chosen.image_file:
            removal.pop_all()
            print("The uploaded image stays for that. `unaddressed-tempest cleanup` removes it.")
        return code


def _test(args: argparse.Namespace, chosen: plan.Plan, environment: dict[str, str]) -> int:
    environment = {**environment, kept.SOURCE: shlex.join(chosen.source)}
    with workspace.temporary(
        chosen.options, chosen.account, environment, chosen.config_file
    ) as space:
        stream = space.folder / "results.subunit"
        stream.touch()
        # If we stop early, the files that were asked for must not show an earlier run's verdict.
        with contextlib.redirect_stdout(io.StringIO()):
            report.run(stream, report.Options(args.html, args.json, args.junit))
        if not _is_ready(space, args):
            if not chosen.config_file:
                print("To change an option that has no flag, give --set SECTION.OPTION=VALUE.")
            print("INCOMPLETE: no test was run.")
            return _INCOMPLETE

        core = ["--regex", claims.SMOKE_TESTS]
        rest = ["--regex", claims.ALL_TESTS, "--exclude-regex", claims.SMOKE_TESTS]
        later_workers = _workers(args, chosen, args.all)  # it may refuse, so before any test
        passed = _run_part("core", core, _workers(args, chosen, everything=False), space, stream)
        if args.all and passed:
            rest += balance.worker_file(space.folder, later_workers)
            _run_part("other", rest, later_workers, space, stream)
        elif args.all:
            print("The other tests are left out, because the core tests did not pass.")
        if args.log_dir:
            stream = Path(shutil.copy(stream, args.log_dir))
        print()
        return report.run(stream, _outputs(args))


def _run_part(
    name: str, selection: list[str], count: int, space: workspace.Workspace, stream: Path
) -> bool:
    print(f"\nRunning the {name} tests, on {words.count(count, 'worker')}  [--workers]")
    return runner.run_tests(space, selection, count, stream)


def _write_config(args: argparse.Namespace, chosen: plan.Plan, environment: dict[str, str]) -> int:
    space = workspace.kept(args.write_config, chosen.options, chosen.account, environment)
    ready = _is_ready(space, args)
    tests = shlex.quote(claims.ALL_TESTS if args.all else claims.SMOKE_TESTS)
    print(
        f"\nWrote {space.folder}. Its etc/ holds your password. To use it:\n"
        f"  cd {shlex.quote(str(space.folder))}\n"
        f"  tempest run --concurrency {_workers(args, chosen, args.all)} --regex {tests}\n"
        "  unaddressed-tempest report"
    )
    return 0 if ready else _INCOMPLETE


def _is_ready(space: workspace.Workspace, args: argparse.Namespace) -> bool:
    """Runs `check` in a process of its own, since Tempest reads its options only once in each."""
    print()
    command = [sys.executable, "-m", "unaddressed_tempest_plugin.cli", "check"]
    command += ["--config-file", str(space.config_file)]
    command += ["--workers", str(args.workers or 1)]  # unless asked, we take no more than fit
    command += [] if args.all else ["--core"]
    return subprocess.call(command, cwd=space.folder, env=space.environment) == 0


def _workers(args: argparse.Namespace, chosen: plan.Plan, everything: bool) -> int:
    if chosen.config_file:
        return workers.limit(args.workers, workers.allowed_by_conf(everything))
    return workers.limit(args.workers, 1 if chosen.account else None)


def _make_log_folder(folder: Path | None) -> None:
    try:
        if folder:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"--log-dir {folder}: {error.strerror}. Name another folder") from None


def _outputs(args: argparse.Namespace) -> report.Options:
    return report.Options(args.html, args.json, args.junit, args.against, args.require)
