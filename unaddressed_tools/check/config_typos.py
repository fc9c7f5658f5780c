# SPDX-License-Identifier: Apache-2.0
"""Finds what in tempest.conf Tempest reads in another way than its writer meant."""

import difflib
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from unaddressed_tools.check import conf
from unaddressed_tools.check.finding import ERROR, WARNING, Finding

OURS = "unaddressed"
# The sections that the tests read. The others may belong to plugins that are not installed here.
SECTIONS = (
    OURS,
    "auth",
    "compute",
    "compute-feature-enabled",
    "identity",
    "network",
    "network-feature-enabled",
    "service_available",
    "validation",
)


def findings(path: Path) -> Iterator[Finding]:
    """Values are never shown, since one may be a password."""
    known, text = conf.known_options(), path.read_text()
    for (section, option), values in conf.parse(path).items():
        if section in SECTIONS and option in known[section]:
            has_comment = re.search(r"(^|\s)#|\s;", values[-1]) and f'"{values[-1]}"' not in text
            if has_comment and option != "cloud_description":
                problem = f"in [{section}] {option}, what looks like a comment is part of the value"
                yield Finding(_level(section), problem, "put it on its own line, with no indent")
            if len(set(values)) > 1:
                problem = f"[{section}] {option} is set again, and only the last value counts"
                yield Finding(WARNING, problem, "remove the others")
        elif section in SECTIONS or section == "DEFAULT":
            yield from _unknown_option(section, option, known)
        elif section not in known:
            near = OURS if OURS in section else _nearest(section, SECTIONS, 0.8)
            if near and (near == OURS or option in known[near]):
                problem = f"nothing reads the section [{section}]"
                yield Finding(_level(near), problem, f"did you mean [{near}]?")


def _unknown_option(section: str, option: str, known: dict[str, set[str]]) -> Iterator[Finding]:
    """Real files hold many options that Tempest has dropped, so only near misses count."""
    ignored = f"[{section}] has no option {option}"
    homes = [name for name in SECTIONS if option in known[name]]
    if len(homes) == 1:
        yield Finding(_level(section, *homes), ignored, f"move it to [{homes[0]}]")
    elif near := _nearest(option, known.get(section, ()), 0.6 if section == OURS else 0.9):
        yield Finding(_level(section), ignored, f"did you mean {near}?")
    elif section == OURS:
        yield Finding(ERROR, ignored, "remove it, or see the list in docs/options.rst")


def _level(*sections: str) -> str:
    """A typo among Tempest's options may be in one that our tests do not use."""
    return ERROR if OURS in sections else WARNING


def _nearest(word: str, known: Collection[str], cutoff: float) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower(), known, 1, cutoff)), None)
