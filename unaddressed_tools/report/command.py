# SPDX-License-Identifier: Apache-2.0
"""`report`: reads a run, and shows its verdict. `run` takes the same flags."""

import argparse
import itertools
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import advice, require, words
from unaddressed_tools.files import why_unwritable


@dataclass(frozen=True)
class Options:
    """The report's flags."""

    html: Path | None = None
    json: Path | None = None
    junit: Path | None = None
    against: Path | None = None  # an earlier run to compare with, as a stream or as JSON
    require: Sequence[str] = ()  # as typed: claims that must be proved, beside the core ones
    details: bool = False


def add_arguments(parser: argparse._ActionsContainer) -> None:
    """Adds a flag for each field of Options, with the same name."""
    parser.add_argument(
        "--details", action="store_true", help="also print every claim, skip and whole message"
    )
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
        help="do not pass unless this claim is proved too, such as N7, or `appliance` for "
        "A1 to A6, A8 to A10 and N7, which also measures A11. `run` adds its tests. "
        "Repeat it for more",
    )


def check(options: Options) -> None:
    """Raises BadInput for flags that `run` would refuse. Call it before the tests start."""
    from unaddressed_tools.report import changes

    require.named(options.require)
    _check_outputs(options, None)
    against = options.against
    if against and not (os.path.exists(against) and against.is_fifo()):  # a pipe is read only once
        changes.read_earlier(against)


def run(
    source: Path | None,
    options: Options,
    interrupted: bool = False,
    flags: advice.Flags | None = None,
    temporary: bool = False,
) -> int:
    """Print the report, write its files, and return the exit code.

    source: a subunit stream. By default, the last run of the workspace in the current folder.
    interrupted: a signal ended the run, so it cannot pass.
    flags: those to print beside the options that the report names.
    temporary: the stream is about to be deleted. Unless a file keeps the ids, they are printed.
    """
    # Imported here, so that --help starts quickly.
    from unaddressed_tools.report import changes, details, document, junit, page, stream, terminal
    from unaddressed_tools.report.verdict import EXIT_CODES, build_report

    try:
        events = stream.read(source) if source else stream.read_last(Path.cwd())
        if interrupted:
            events.damage.insert(0, causes.INTERRUPT)
        earlier = changes.read_earlier(options.against) if options.against else None
        _check_outputs(options, Path(events.source))
        report = build_report(events, options.require)
        changed = changes.compare(earlier, report) if earlier else None
        print(terminal.render(report, flags))
        sections = [details.changed(changed)] if changed else []
        if options.details:
            sections.append(details.render(report))
        elif temporary and not (options.html or options.json or options.junit):
            sections.append(details.ids(report))
        for section in filter(None, sections):
            print(f"\n{advice.with_flags(section, flags)}")
        if options.html:
            _write("--html", "Page", options.html, page.render(report, changed))
        if options.json:
            text = json.JSONEncoder(indent=2).iterencode(
                {**document.of(report), "changes": changed}
            )
            _write("--json", "JSON", options.json, itertools.chain(text, "\n"))
        if options.junit:
            _write("--junit", "JUnit", options.junit, [junit.render(report)])
    except MemoryError:
        raise BadInput(
            f"not enough memory to report on {source or 'the last run'}. "
            "Free some memory, or name a stream of this plugin's tests only"
        ) from None
    return EXIT_CODES[report.verdict]


def _check_outputs(options: Options, source: Path | None) -> None:
    """No output may replace an input, a stored run, or another output."""
    taken = {path: "which the report reads" for path in (source, options.against) if path}
    outputs = {"--html": options.html, "--json": options.json, "--junit": options.junit}
    for flag, path in outputs.items():
        if path is None:
            continue
        if problem := why_unwritable(path):
            raise BadInput(f"{flag} {path}: {problem}. Name a file in a folder that you can write")
        if Path(os.path.realpath(path)).parent.name == ".stestr":
            raise BadInput(f"{flag} {path} is among stestr's stored runs. Name another file")
        for other, role in taken.items():
            if _same_file(path, other):
                raise BadInput(f"{flag} {path} would overwrite {other}, {role}. Name another file")
        taken[path] = f"which {flag} writes"


def _same_file(one: Path, other: Path) -> bool:
    if os.path.exists(one) and os.path.exists(other):
        return one.samefile(other) and one.is_file()  # a device such as /dev/null can be shared
    return os.path.realpath(one) == os.path.realpath(other)


def _write(flag: str, label: str, path: Path, pieces: Iterable[str]) -> None:
    try:
        with path.open("w", encoding="utf-8") as file:
            file.writelines(pieces)
    except OSError as error:
        raise BadInput(
            f"{flag} {path}: {error.strerror}. Name a file in a folder that you can write"
        ) from None
    print(words.printable(f"{label}: {path.absolute()}"))
