"""Finds the lines of tempest.conf that Tempest reads in another way than their writer meant."""

import difflib
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from oslo_config import iniparser
from tempest import config

from unaddressed_tempest_plugin.cli.check.finding import ERROR, WARNING, Finding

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


class Line(NamedTuple):
    number: int
    section: str
    option: str
    value: str


class Lines(iniparser.BaseParser):
    """The file as oslo.config parses it, with the line numbers that oslo.config drops."""

    def __init__(self, path: Path) -> None:
        self.text = path.read_text().split("\n")
        self.lines: list[Line] = []
        self._section = ""
        self._headers: dict[str, int] = {}
        self._known = _known_options()
        self.parse([*self.text, ""])  # so that each value ends at the line after it

    def new_section(self, section: str) -> None:
        self._section = section if section == "DEFAULT" else section.lower()
        self._headers.setdefault(self._section, self.lineno)

    def assignment(self, key: str, value: list[str]) -> None:
        self.lines.append(Line(self.lineno - len(value), self._section, key, "\n".join(value)))

    def number(self, text: str) -> int | None:
        """The line that sets the "[section] option" with which this text starts."""
        named = re.match(r"\[([\w-]+)\] (\w+)", text)
        found = [n for n, *name, _ in self.lines if named and tuple(name) == named.groups()]
        return found[-1] if found else None

    def indented(self) -> int | None:
        """The first option or section that its indent makes a part of the value above it."""
        options = set().union(*self._known.values())
        for line in self.lines:
            for offset, rest in enumerate(line.value.split("\n")[1:], start=1):
                if rest.partition("=")[0].strip() in options or rest.strip("[]") in SECTIONS:
                    return line.number + offset
        return None

    def findings(self) -> Iterator[Finding]:
        for line in self.lines:
            if line.section in SECTIONS and line.option in self._known[line.section]:
                yield from self._misread(line)
            elif line.section in SECTIONS or line.section == "DEFAULT":
                yield from self._unknown_option(line)
            elif line.section not in self._known:
                yield from self._unknown_section(line)

    def _misread(self, line: Line) -> Iterator[Finding]:
        """Values are never shown, since one may be a password."""
        name = f"[{line.section}] {line.option}"
        quoted = self.text[line.number - 1].rstrip().endswith(f'"{line.value}"')
        has_comment = re.search(r"(^|\s)#|\s;", line.value) and not quoted
        if has_comment and line.option != "cloud_description":
            yield Finding(
                _level(line.section),
                f"line {line.number}: in {name}, what looks like a comment is part of the value",
                "put a comment on a line of its own, with no indent",
            )
        last = self.number(name)
        if any(each.number == last and each.value != line.value for each in self.lines):
            yield Finding(
                WARNING,
                f"line {line.number}: {name} is set again on line {last}, and that one counts",
                "remove one of them",
            )

    def _unknown_option(self, line: Line) -> Iterator[Finding]:
        """Real files hold many options that Tempest has dropped, so only near misses count."""
        ours = line.section == OURS
        ignored = f"line {line.number}: [{line.section}] has no option {line.option}"
        homes = [name for name in SECTIONS if line.option in self._known[name]]
        if len(homes) == 1:
            yield Finding(_level(line.section, *homes), ignored, f"move it to [{homes[0]}]")
        elif near := _nearest(line.option, self._known.get(line.section, ()), 0.6 if ours else 0.9):
            yield Finding(_level(line.section), ignored, f"did you mean {near}?")
        elif ours:
            yield Finding(ERROR, ignored, "remove it, or see the list in docs/options.rst")

    def _unknown_section(self, line: Line) -> Iterator[Finding]:
        near = OURS if OURS in line.section else _nearest(line.section, SECTIONS, 0.8)
        if near and (near == OURS or line.option in self._known[near]):
            yield Finding(
                _level(near),
                f"line {self._headers[line.section]}: nothing reads the section [{line.section}]",
                f"did you mean [{near}]?",
            )


def _level(*sections: str) -> str:
    """A slip among Tempest's options may be in one that our tests do not use."""
    return ERROR if OURS in sections else WARNING


def _nearest(word: str, known: Collection[str], cutoff: float) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower(), known, 1, cutoff)), None)


def _known_options() -> dict[str, set[str]]:
    """By section, those of Tempest and of every installed plugin, with their older names."""
    known: dict[str, set[str]] = {}
    for group, options in config.list_opts():
        section = getattr(group, "name", group) or ""  # [DEFAULT] is mostly oslo's
        for option in options:
            known.setdefault(section, set()).add(option.dest)
            for old in option.deprecated_opts:
                known.setdefault(old.group or section, set()).add(old.name or option.dest)
    return known
