"""`unaddressed-tempest cleanup`: lists, then deletes, what a killed or kept run left."""

import argparse
import re
from collections.abc import Sequence
from typing import Any

from unaddressed_tempest_plugin.cloud import marks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags for `run(connections, args.yes, args.only_run)`."""
    parser.add_argument("--yes", action="store_true", help="delete without asking")
    parser.add_argument(
        "--run",
        dest="only_run",
        type=_run_id,
        metavar="ID",
        help="only what this run left; the list and a kept failure's message give the id",
    )
    parser.epilog = "Exit code: 0 done or only listed, 1 a run or resource remains, 2 no access."


def run(connections: Sequence[Any], yes: bool = False, only_run: str | None = None) -> int:
    """connections: from cli.credentials. If that loaded a tempest.conf, it counts here too."""
    from unaddressed_tempest_plugin.cli.cleanup import command  # slow, and --help needs none of it

    return command.run(connections, yes, only_run)


def _run_id(text: str) -> str:
    if not re.fullmatch(marks.RUN, text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is no run's id. Without --run, all are listed")
    return text.strip()
