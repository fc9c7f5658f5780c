"""The flags after `--`, which are for `tempest run`."""

import argparse
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from unaddressed_tempest_plugin.errors import BadInput

_FILES = ("include-list", "load-list", "exclude-list", "worker-file")


@dataclass(frozen=True)
class Selection:
    picks_tests: bool  # in place of ours. To leave some out is not that
    workers: int | None
    excluded: str  # a pattern
    others: Sequence[str]

    def flags(self, workers: int, regex: str = "", without: str = "") -> list[str]:
        """The user's, with our choice of tests."""
        flags = ["--concurrency", str(workers), *(["--regex", regex] if regex else [])]
        if excluded := "|".join(filter(None, (self.excluded, without))):
            flags.append(f"--exclude-regex={excluded}")
        return [*flags, *self.others]


def read(words: Sequence[str]) -> Selection:
    parser = argparse.ArgumentParser(prog="unaddressed-tempest run --", add_help=False)
    parser.add_argument("--regex", "-r")
    parser.add_argument("--smoke", "-s", action="store_true")
    parser.add_argument("--exclude-regex", default="")
    parser.add_argument("--concurrency", "-w", type=int)
    parser.add_argument("--serial", "-t", dest="concurrency", action="store_const", const=1)
    for name in _FILES:
        parser.add_argument(f"--{name}", f"--{name.replace('-', '_')}", dest=name)
    for name in "parallel", "slowest", "save-state":
        parser.add_argument(f"--{name}", dest="plain", action="append_const", const=f"--{name}")
    given = vars(parser.parse_args(words))
    others = [*(given["plain"] or ()), *["--smoke"] * given["smoke"]]
    others += [f"--regex={given['regex']}"] if given["regex"] else []
    for name in filter(given.get, _FILES):
        if not os.path.isfile(given[name]):
            raise BadInput(f"--{name} {given[name]} is not a file")
        others.append(f"--{name}={os.path.abspath(given[name])}")  # Tempest runs in another folder
    for name in "regex", "exclude_regex":
        try:
            re.compile(given[name] or "")
        except re.error as error:
            raise BadInput(f"{given[name]!r} is not a regular expression: {error}") from None
    picks = any(given[name] for name in ("regex", "smoke", "include-list", "load-list"))
    return Selection(
        picks, max(given["concurrency"] or 0, 0) or None, given["exclude_regex"], others
    )
