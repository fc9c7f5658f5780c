# SPDX-License-Identifier: Apache-2.0
"""The flags after `--`, which are for `tempest run`."""

import argparse
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from unaddressed_tempest_plugin.errors import BadInput

_FILES = ("include-list", "load-list", "exclude-list", "worker-file")


@dataclass(frozen=True)
class Selection:
    regex: str = ""
    excluded: str = ""  # a pattern
    files: Mapping[str, Path] = field(default_factory=dict)  # by their flags, which are in _FILES
    workers: int | None = None
    others: Sequence[str] = ()

    @property
    def picks_tests(self) -> bool:
        """In place of ours. To leave some out is not that."""
        return bool(self.regex or {"include-list", "load-list"} & set(self.files))

    def flags(self, workers: int, regex: str = "", without: str = "") -> list[str]:
        """The user's, with our choice of tests."""
        flags = ["--concurrency", str(workers)]
        if regex := regex or self.regex:
            flags.append(f"--regex={regex}")
        if excluded := "|".join(filter(None, (self.excluded, without))):
            flags.append(f"--exclude-regex={excluded}")
        return [*flags, *(f"--{name}={path}" for name, path in self.files.items()), *self.others]


def read(words: Sequence[str]) -> Selection:
    parser = argparse.ArgumentParser(prog="unaddressed-tempest run --", add_help=False)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--regex", "-r", default="")
    add("--smoke", "-s", dest="regex", action="store_const", const="smoke")  # as in Tempest
    add = parser.add_argument
    add("--exclude-regex", default="")
    add("--concurrency", "-w", type=int, default=0)
    add("--serial", "-t", dest="concurrency", action="store_const", const=1)
    for name in _FILES:
        add(f"--{name}", f"--{name.replace('-', '_')}", dest=name)
    for name in "parallel", "slowest", "save-state":
        add(f"--{name}", dest="others", action="append_const", const=f"--{name}", default=[])
    given = vars(parser.parse_args(words))
    # Absolute, because Tempest runs in another folder.
    files = {name: Path(given[name]).absolute() for name in _FILES if given[name]}
    for name, path in files.items():
        if not path.is_file():
            raise BadInput(f"--{name} {given[name]} is not a file")
    regex, excluded = given["regex"].strip(), given["exclude_regex"]
    for pattern in *regex.split(), excluded:  # Tempest takes each word for a pattern
        try:
            re.compile(pattern)
        except re.error as error:
            raise BadInput(f"{pattern!r} is not a regular expression: {error}") from None
    return Selection(regex, excluded, files, max(given["concurrency"], 0) or None, given["others"])
