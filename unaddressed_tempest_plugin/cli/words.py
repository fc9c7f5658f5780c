"""Small pieces of English that both commands print."""

import re
from collections.abc import Iterable
from itertools import groupby


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def tests(names: Iterable[str]) -> str:
    """Full test names, made short: a lone test by its name, several by their class."""
    parts = []
    for cls, group in groupby(sorted(n.split(".")[-2:] for n in names), lambda pair: pair[0]):
        methods = [pair[-1] for pair in group]
        parts.append(f"{cls}.{methods[0]}" if len(methods) == 1 else f"{cls} ({len(methods)})")
    return ", ".join(parts)


def printable(text: str) -> str:
    """What a guest or a cloud said must not drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)
