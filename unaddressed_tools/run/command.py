# SPDX-License-Identifier: Apache-2.0
"""The steps of `run`: load the options, choose, upload, check, test, report."""

import contextlib
import dataclasses
import functools
import io
import os
import re
import shlex
from pathlib import Path

from tempest import config

from unaddressed_tempest_plugin import hook, record
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import require, words, worker
from unaddressed_tools.check import command as check
from unaddressed_tools.check import conf, workers
from unaddressed_tools.check.survey import Survey
from unaddressed_tools.facts import Facts
from unaddressed_tools.report import command as report
from unaddressed_tools.report import results, verdict
from unaddressed_tools.report import stream as streams
from unaddressed_tools.run import (
    arguments,
    balance,
    discovery,
    flags,
    identity,
    plan,
    runner,
    signals,
    upload,
    workspace,
)
from unaddressed_tools.run.arguments import Arguments
from unaddressed_tools.run.progress import Progress
from unaddressed_tools.run.workspace import Workspace

_INCOMPLETE = 2
_SECRET = re.compile(r"OS_([A-Z0-9]+_)*(PASSWORD|PASSCODE|SECRET|TOKEN)")
_API_TIMEOUT = 60  # seconds for each answer while checking


def run(args: Arguments) -> int:
    report.check(args.outputs)
    os.environ.pop(hook.VARIABLE, None)  # another run's
    with signals.interrupting(), workspace.temporary() as space:
        if args.write_config:
            args.require_too(arguments.load_options(args, space))
            return _write_config(args, args.write_config)
        stream = _new_stream(args, space)
        space.flags = None if args.config_file else flags.BY_OPTION
        try:
            _withdraw_earlier_verdict(args.outputs, stream)
            implied = arguments.load_options(args, space)
            if args.tests.picks_tests:  # an option asks nothing of the tests that are left out
                implied &= discovery.claims_proved_by(args.tests)
            args.require_too(implied)
            with contextlib.ExitStack() as stack, streams.marking_ends(stream):
                survey = _prepare(args, space, stack)
                progress = survey and _test(args, survey, space, stream)
            if not progress:
                print("INCOMPLETE: no test was run.")
                return _INCOMPLETE
            print()
            code = report.run(stream, args.outputs, flags=space.flags, temporary=not args.log_dir)
        except KeyboardInterrupt:
            print()
            report.run(stream, args.outputs, interrupted=True, flags=space.flags)
            raise
        return _code_of_picked(args, progress, stream) if args.tests.picks_tests else code


def _code_of_picked(args: Arguments, progress: Progress, stream: Path) -> int:
    """The core claims need not be proved, but those that were required must."""
    found = _report_of(stream)
    if progress.failed or all(each.status == results.SKIPPED for each in found.results):
        return 1
    proved = {claim.id for claim in found.claims if claim.status == results.PASSED}
    return 0 if proved.issuperset(require.named(args.outputs.require)) else _INCOMPLETE


def _report_of(stream: Path) -> verdict.Report:
    return verdict.build_report(streams.read(stream))


def _new_stream(args: Arguments, space: Workspace) -> Path:
    stream, against = (args.log_dir or space.folder) / "results.subunit", args.outputs.against
    if against and against.resolve() == stream.resolve():
        raise BadInput(f"--log-dir would overwrite {against}, which --against reads. Move it first")
    try:
        stream.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        stream.write_bytes(b"")
    except OSError as error:
        raise BadInput(f"--log-dir {args.log_dir}: {error.strerror}. Name another folder") from None
    return stream


def _withdraw_earlier_verdict(outputs: report.Options, stream: Path) -> None:
    """If we stop early, the files that were asked for must not show an earlier run's."""
    if outputs.html or outputs.json or outputs.junit:
        with contextlib.redirect_stdout(io.StringIO()):
            report.run(stream, dataclasses.replace(outputs, against=None))


def _prepare(args: Arguments, space: Workspace, stack: contextlib.ExitStack) -> Survey | None:
    """Fill the workspace, and check it. None if the cloud is not ready."""
    stack.enter_context(worker.hooked(space.folder))
    file, login = upload.read(args.image_file), None
    if args.config_file:
        print(words.printable(f"Using {args.config_file}"))
        facts = plan.override_config_file(args, file.image if file else None)
    else:
        login, options = _choose(args, file)
        facts, tokens = login, functools.partial(identity.token, login.connection)
        space.write(options)
        conf.load(space.config_file)
        stack.enter_context(worker.serving_login(space.folder, tokens))
    for name in list(filter(_SECRET.fullmatch, os.environ)):
        del os.environ[name]  # the tests need none of an openrc's secrets
    os.environ[worker.CLEANUP_FLAGS] = shlex.join(identity.cleanup_flags(args, login))
    for each in file, args.appliance_upload:
        if each and facts:
            upload.create(facts.connection, each, stack)

    picked = args.tests.picks_tests
    core = not (args.all or picked)
    survey = Survey(1, core, _API_TIMEOUT, login, args.required)  # more start only if they fit
    if picked and config.CONF.auth.use_dynamic_credentials:
        return survey  # no error would stop these tests, and nothing limits their workers
    print()
    ready = check.is_ready(space.config_file, survey, space.flags)
    return survey if ready or picked else None


def _choose(args: Arguments, file: upload.ImageFile | None) -> tuple[Facts, workspace.Options]:
    """The login of a clouds.yaml or OS_* variables, and all that tempest.conf will say."""
    print("Choosing (the flags in brackets change a choice)")
    facts, options = identity.log_in(args)
    return facts, options | plan.for_cloud(args, facts, file.image if file else None)


def _test(args: Arguments, survey: Survey, space: Workspace, stream: Path) -> Progress:
    def part(name: str, count: int, for_tempest: list[str]) -> Progress:
        print(f"\nRunning the {name} tests, on {words.count(count, 'worker')}  [--workers]")
        return runner.run_tests(space, for_tempest, stream)

    tests = args.tests
    if tests.picks_tests:  # the user knows best how large these are
        count = args.workers or workers.choose(None, survey.limits)
        return part("selected", count, tests.flags(count))
    more = _beyond_the_core(args)
    later = workers.choose(args.workers, survey.limits) if more else 0  # it may refuse
    count = workers.choose(args.workers, survey.core_limits)
    name, first = _first_part(args)
    progress = part(name, count, tests.flags(count, first))
    if more and progress.failed:
        print(f"The other tests are left out, because the {name} tests did not pass.")
    elif more:
        if later > 1 and record.BORROWED in _report_of(stream).facts:
            print("No router may be made, and the project's own serves one test at a time.")
            later = 1
        shares = balance.worker_file(space.folder, later) if args.all else []
        rest = tests.flags(later, more, without=first)
        progress = part("other" if args.all else "required", later, shares + rest)
    return progress


def _first_part(args: Arguments) -> tuple[str, str]:
    """Its name and pattern. The appliance's test tells whose fault it is, so it always runs."""
    if require.OWN_APPLIANCE not in args.required:
        return "core", require.SMOKE_TESTS
    own = require.tests_of([require.OWN_APPLIANCE])
    return "core and appliance", f"{require.SMOKE_TESTS}|{own}"


def _beyond_the_core(args: Arguments) -> str:
    """A pattern for the tests that follow the core ones, if any do."""
    if args.all:
        return require.ALL_TESTS
    others = [claim for claim in args.required if claim != require.OWN_APPLIANCE]
    others += require.measured(args.outputs.require)
    return require.tests_of(others) if others else ""


def _write_config(args: Arguments, folder: Path) -> int:
    workspace.require_empty(folder)
    file, space = upload.read(args.image_file), Workspace(folder)
    facts, options = _choose(args, file)
    if args.log_dir:
        args.log_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with contextlib.ExitStack() as removal:
        for each in (uploads := list(filter(None, (file, args.appliance_upload)))):
            upload.create(facts.connection, each, removal)
        space.write(options, identity.stored(facts.connection))
        space.load_tests_from("tempest.test_discover.test_discover")
        print()
        conf.load(space.config_file)
        survey = Survey(args.workers or 1, not args.all, _API_TIMEOUT, required=args.required)
        ready = check.is_ready(space.config_file, survey)
        if uploads:
            removal.pop_all()
            print("What was uploaded stays. `unaddressed-tempest cleanup` removes it.")
    more = _beyond_the_core(args)
    _, count = workers.tightest(
        survey.limits if more else survey.core_limits, args.workers or workers.DEFAULT
    )
    wanted = "|".join(filter(None, (_first_part(args)[1], more)))
    tests = shlex.quote(require.ALL_TESTS if args.all else wanted)
    print(
        f"\nWrote {folder}. Its etc/ holds your password. To use it:\n"
        f"  cd {shlex.quote(str(folder))}\n"
        f"  tempest run --concurrency {count} --regex {tests}\n"
        f"  unaddressed-tempest report{''.join(f' --require {c}' for c in args.required)}"
    )
    return 0 if ready else _INCOMPLETE
