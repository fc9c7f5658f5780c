# SPDX-License-Identifier: Apache-2.0
"""The command line of unaddressed-tempest."""

import argparse
import importlib.metadata
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from unaddressed_tempest_plugin.cloud import marks
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import output, words
from unaddressed_tools.report import command as report
from unaddressed_tools.run import flags


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="unaddressed-tempest",
        description="Test whether an OpenStack cloud runs VMs on ports that have no IP address.",
    )
    version = importlib.metadata.version("unaddressed-tempest-plugin")
    top.add_argument("--version", action="version", version=f"%(prog)s {version}")
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    for add in _add_run, _add_check, _add_report, _add_cleanup, _add_workers:
        add(commands)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    ours, theirs = list(sys.argv[1:] if argv is None else argv), []
    if ours[:1] == ["run"] and "--" in ours:
        ours, theirs = ours[: ours.index("--")], ours[ours.index("--") + 1 :]
    with output.tolerant():
        try:
            args = parser().parse_args(ours, argparse.Namespace(for_tempest=theirs))
            return args.run(args)
        except (BadInput, OSError, UnicodeError) as error:  # an OSError names its file
            print(words.printable(f"unaddressed-tempest: {error}"), file=sys.stderr)
            return 2
        except KeyboardInterrupt as interruption:
            return 128 + getattr(interruption, "signal_number", signal.SIGINT)


def _add_run(commands: Any) -> None:
    command = commands.add_parser(
        "run",
        help="test a cloud, and give the verdict",
        usage="%(prog)s [--os-cloud NAME | --config-file F] [--all] [FLAG ...] [-- TEMPEST-FLAGS]",
        description="Choose what a cloud offers, check it, run the tests, and give the verdict.",
        epilog="Exit code: 0 pass, 1 fail, 2 incomplete, not ready or bad input. If the flags "
        "after -- select tests: 1 if one failed or all skipped, and else 2 if a required "
        "claim is not proved.",
    )
    _add_credentials(command)
    flags.add_arguments(command)
    report.add_arguments(command.add_argument_group("report"))
    command.set_defaults(run=_run)


def _add_check(commands: Any) -> None:
    command = commands.add_parser(
        "check",
        help="say whether a cloud and its tempest.conf are ready",
        description="Say whether a cloud and its tempest.conf are ready. Nothing is created.",
        epilog="Exit code: 0 ready, 1 the NAT test cannot pass, 2 tempest.conf is unreadable.",
    )
    command.add_argument(
        "--config-file", type=Path, metavar="F", help="default: the file that Tempest would read"
    )
    command.add_argument(
        "--workers",
        type=flags.count,
        metavar="N",
        help="the --concurrency that you will give `tempest run`; default: one for each processor",
    )
    command.add_argument("--core", action="store_true", help="judge only the core tests")
    command.set_defaults(run=_check)


def _add_report(commands: Any) -> None:
    command = commands.add_parser(
        "report",
        help="give a run's verdict, claim by claim",
        description="Give a run's verdict, claim by claim.",
        epilog="Exit code: 0 pass, 1 fail, 2 incomplete or unreadable.",
    )
    command.add_argument(
        "stream",
        nargs="?",
        type=Path,
        metavar="SUBUNIT-FILE",
        help="default: the last run of the Tempest workspace in the current folder",
    )
    report.add_arguments(command)
    command.set_defaults(run=_report)


def _add_cleanup(commands: Any) -> None:
    command = commands.add_parser(
        "cleanup",
        help="list and delete what a killed or kept run left",
        description="List what a killed or kept run left in the cloud, and then delete it.",
        epilog="Exit code: 0 done or only listed, 1 a run or resource remains, 2 no access.",
    )
    _add_credentials(command)
    command.add_argument("--yes", action="store_true", help="delete without asking")
    command.add_argument(
        "--run",
        dest="only_run",
        type=_run_id,
        metavar="ID",
        help="only what this run left; the list and a kept failure's message give the id",
    )
    command.set_defaults(run=_cleanup)


def _add_workers(commands: Any) -> None:
    command = commands.add_parser(
        "workers",
        help="print a --worker-file for plain `tempest run`",
        description="Print a --worker-file that shares all of the tests evenly among N workers.",
    )
    command.add_argument("count", type=flags.count, metavar="N")
    command.set_defaults(run=_workers)


def _run_id(text: str) -> str:
    if not re.fullmatch(marks.RUN, text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is no run's id. Without --run, all are listed")
    return text.strip()


def _add_credentials(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group(
        "cloud", "Default: the OS_* variables; or else etc/tempest.conf; or else the only cloud."
    )
    source = group.add_mutually_exclusive_group()
    source.add_argument(
        "--os-cloud", type=flags.text, metavar="NAME", help="a cloud in clouds.yaml"
    )
    source.add_argument("--config-file", type=Path, metavar="F", help="a tempest.conf")
    group.add_argument(
        "--os-region-name", type=flags.text, metavar="NAME", help="one of that cloud's regions"
    )
    group.add_argument(
        "--os-cacert", type=flags.path, metavar="F", help="the CA of the cloud's certificates"
    )


# Each command imports its own libraries, so that --help and the other commands start quickly.


def _run(args: argparse.Namespace) -> int:
    from unaddressed_tools.run import arguments, command

    return command.run(arguments.Arguments(args, _outputs(args)))


def _check(args: argparse.Namespace) -> int:
    from unaddressed_tools.check import command

    return command.run(args.config_file, args.workers, args.core)


def _report(args: argparse.Namespace) -> int:
    return report.run(args.stream, _outputs(args))


def _outputs(args: argparse.Namespace) -> report.Options:
    return report.Options(
        args.html, args.json, args.junit, args.against, args.require, args.details
    )


def _cleanup(args: argparse.Namespace) -> int:
    from unaddressed_tools import credentials
    from unaddressed_tools.cleanup import command

    connections = credentials.connections(
        args.os_cloud, args.config_file, args.os_region_name, args.os_cacert
    )
    return command.run(connections, args.yes, args.only_run)


def _workers(args: argparse.Namespace) -> int:
    from unaddressed_tools.run import balance

    print(balance.plan(args.count))
    return 0
