"""The command line of unaddressed-tempest."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from unaddressed_tempest_plugin.cli import check, report
from unaddressed_tempest_plugin.cli.errors import BadInput


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="unaddressed-tempest",
        description="Check a cloud before the tests of unaddressed ports, and judge their run.",
    )
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    before = commands.add_parser(
        "check",
        help="say whether a cloud and its tempest.conf are ready",
        description="Say whether a cloud and its tempest.conf are ready. Nothing is created.",
        epilog="Exit code: 0 ready, 1 the NAT test cannot pass, 2 tempest.conf is unreadable.",
    )
    before.add_argument(
        "--config-file", type=Path, metavar="F", help="default: the file that Tempest would read"
    )
    before.set_defaults(run=lambda args: check.run(args.config_file))

    after = commands.add_parser(
        "report",
        help="give a run's verdict, claim by claim",
        description="Give a run's verdict, claim by claim.",
        epilog="Exit code: 0 pass, 1 fail, 2 incomplete or unreadable.",
    )
    after.add_argument(
        "stream",
        nargs="?",
        type=Path,
        metavar="SUBUNIT-FILE",
        help="default: the last run of the Tempest workspace in the current folder",
    )
    after.add_argument("--html", type=Path, metavar="F", help="write a self-contained page")
    after.add_argument("--json", type=Path, metavar="F", help="write the same facts as JSON")
    after.set_defaults(run=lambda args: report.run(args.stream, args.html, args.json))
    return top


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    try:
        return args.run(args)
    except BadInput as error:
        print(f"unaddressed-tempest: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
