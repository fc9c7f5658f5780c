"""The report's flags, which `report` and `run` share."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.cli.errors import BadInput


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds html, json, against, junit and require, named as the arguments of `report.run`."""
    parser.add_argument("--html", type=Path, metavar="F", help="write a self-contained page")
    parser.add_argument("--json", type=Path, metavar="F", help="write the same facts as JSON")
    parser.add_argument("--junit", type=Path, metavar="F", help="write the tests as JUnit XML")
    parser.add_argument(
        "--against",
        type=Path,
        metavar="EARLIER",
        help="list what changed since an earlier run: its subunit stream, or what --json wrote",
    )
    parser.add_argument(
        "--require",
        action="append",
        default=[],
        metavar="CLAIM",
        help="do not pass unless this claim, such as N7, is proved too (repeat it for more)",
    )


def required_claims(typed: Sequence[str]) -> list[str]:
    """The claims that --require names. It takes `n7`, `claim-N7` and `N7,P4` too."""
    found = []
    for text in typed:
        for word in text.replace(",", " ").split() or [text]:
            claim = word.lower().removeprefix(claims.ATTRIBUTE).upper()
            if claim not in claims.CLAIMS:
                raise BadInput(
                    f"--require {word!r}: no such claim. Choose from {', '.join(claims.CLAIMS)}"
                )
            found.append(claim)
    return list(dict.fromkeys(found))
