"""`report`: reads a run, judges it, and shows the verdict."""

import os
from collections.abc import Sequence
from pathlib import Path

from unaddressed_tempest_plugin import words
from unaddressed_tempest_plugin.cli import catalog
from unaddressed_tempest_plugin.cli.report_arguments import (
    add_arguments,
    check_outputs,
    required_claims,
)
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tempest_plugin.report import changes, document, page, stream, terminal
from unaddressed_tempest_plugin.report.junit import render as render_junit
from unaddressed_tempest_plugin.report.verdict import EXIT_CODES, judge

__all__ = ["add_arguments", "check_arguments", "run"]


def check_arguments(
    source: Path | None,
    html: Path | None,
    json: Path | None,
    against: Path | None = None,
    junit: Path | None = None,
    require: Sequence[str] = (),
) -> None:
    """Raises BadInput for flags that `run` would refuse. Call it before the tests start."""
    required_claims(require)
    check_outputs({"--html": html, "--json": json, "--junit": junit}, [source, against])
    is_pipe = against is not None and os.path.exists(against) and against.is_fifo()
    if against and not is_pipe:  # a pipe can be read only once
        changes.read_earlier(against, _claims_by_test())


def run(
    source: Path | None,
    html: Path | None,
    json: Path | None,
    against: Path | None = None,
    junit: Path | None = None,
    require: Sequence[str] = (),
) -> int:
    """Print the report, write its files, and return the exit code.

    source: a subunit stream. By default, the last run of the workspace in the current folder.
    html, json, junit: the files to write.
    against: an earlier run to compare with, as a stream or as JSON.
    require: claims that must be proved for a pass, beside the core ones.
    """
    required, known = required_claims(require), _claims_by_test()
    try:
        events = stream.read(source) if source else stream.read_last(Path.cwd())
        earlier = changes.read_earlier(against, known) if against else None
        check_outputs(
            {"--html": html, "--json": json, "--junit": junit}, [Path(events.source), against]
        )
        report = judge(events, known, required)
        changed = changes.compare(earlier, report) if earlier else None
        words.show(terminal.render(report, changed))
        if html:
            _write("--html", "Page", html, page.render(report, changed))
        if json:
            _write("--json", "JSON", json, document.render(report, changed))
        if junit:
            _write("--junit", "JUnit", junit, render_junit(report))
    except MemoryError:
        raise BadInput(
            f"not enough memory to report on {source or 'the last run'}. "
            "Free some memory, or name a stream of this plugin's tests only"
        ) from None
    return EXIT_CODES[report.verdict]


def _claims_by_test() -> dict[str, list[str]]:
    return {entry.name: entry.claims for entry in catalog.entries()}


def _write(flag: str, label: str, path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise BadInput(
            f"{flag} {path}: {error.strerror}. Name a file in a folder that you can write"
        ) from None
    words.show(f"{label}: {path.absolute()}")
