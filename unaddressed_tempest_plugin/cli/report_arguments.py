"""The report's flags, which `report` and `run` share."""

import argparse
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.errors import BadInput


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


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Path | None]) -> None:
    """outputs: each flag's file. None may replace an input, a stored run, or another output."""
    taken = {path: "which the report reads" for path in inputs if path}
    for flag, path in outputs.items():
        if path is None:
            continue
        if problem := _why_unwritable(path):
            raise BadInput(f"{flag} {path}: {problem}. Name a file in a folder that you can write")
        if Path(os.path.realpath(path)).parent.name == ".stestr":
            raise BadInput(f"{flag} {path} is among stestr's stored runs. Name another file")
        for other, role in taken.items():
            if _same_file(path, other):
                raise BadInput(f"{flag} {path} would overwrite {other}, {role}. Name another file")
        taken[path] = f"which {flag} writes"


def _why_unwritable(path: Path) -> str:
    if os.path.isdir(path):
        return "it is a folder"
    if not os.path.isdir(path.parent):
        return f"there is no folder {path.parent}"
    return "" if os.access(path if os.path.exists(path) else path.parent, os.W_OK) else "no access"


def _same_file(one: Path, other: Path) -> bool:
    if os.path.exists(one) and os.path.exists(other):
        return one.samefile(other) and one.is_file()  # a device such as /dev/null can be shared
    return os.path.realpath(one) == os.path.realpath(other)
