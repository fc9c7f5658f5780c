# SPDX-License-Identifier: Apache-2.0
"""Small pieces of English that the commands print."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable
from itertools import groupby

from unaddressed_tempest_plugin.words import count as count
from unaddressed_tempest_plugin.words import without_logins as without_logins


def duration(seconds: float) -> str:
    """In the largest unit of which there are at least two: `90 seconds`, `3 days`."""
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return count(int(seconds // size), unit)
    return count(int(seconds), "second")


def one_line(message: str) -> str:
    """The start of a message's first paragraph."""
    return textwrap.shorten(message.partition("\n\n")[0], 300)


def first_line(message: str) -> str:
    return one_line(message.strip().partition("\n")[0])


def short(name: str) -> str:
    """A test's class and method."""
    return ".".join(name.split(".")[-2:])


def tests(names: Iterable[str]) -> str:
    """Full test names, made short: a lone test by its name, several by their class."""
    parts = []
    for cls, group in groupby(sorted(n.split(".")[-2:] for n in names), lambda pair: pair[0]):
        methods = [pair[-1] for pair in group]
        parts.append(f"{cls}.{methods[0]}" if len(methods) == 1 else f"{cls} ({len(methods)})")
    return ", ".join(parts)


def printable(text: str) -> str:
    """What a guest or a cloud said must not drive the terminal, reorder text or break XML."""

    def shown(found: re.Match[str]) -> str:
        hidden = unicodedata.category(found[0]) in ("Cc", "Cf", "Cs", "Zl", "Zp")
        return "?" if hidden or found[0] in "\ufffe\uffff" else found[0]

    return re.sub(r"[^\t\n -~]", shown, text.replace("\r\n", "\n"))
