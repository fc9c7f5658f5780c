"""`report`: reads a run, judges it, and shows the verdict."""

from collections.abc import Sequence
from pathlib import Path

from unaddressed_tempest_plugin.cli.errors import BadInput
from unaddressed_tempest_plugin.cli.report import document, page, stream, terminal
from unaddressed_tempest_plugin.cli.report.arguments import add_arguments, required_claims
from unaddressed_tempest_plugin.cli.report.verdict import EXIT_CODES, judge
from unaddressed_tempest_plugin.tests import catalog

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


def run(
    source: Path | None,
    html: Path | None,
    json: Path | None,
    against: Path | None = None,
    junit: Path | None = None,
    require: Sequence[str] = (),
) -> int:
    check_arguments(source, html, json, against, junit, require)
    events = stream.read(source) if source else stream.read_last(Path.cwd())
    report = judge(events, {entry.name: entry.claims for entry in catalog.entries()})
    print(terminal.render(report))
    for option, label, path, render in (
        ("--html", "Page", html, page.render),
        ("--json", "JSON", json, document.render),
    ):
        if path:
            try:
                path.write_text(render(report), encoding="utf-8")
            except OSError as error:
                raise BadInput(
                    f"{option} {path}: {error.strerror}. Name a file in a folder that you can write"
                ) from None
            print(f"{label}: {path.absolute()}")
    return EXIT_CODES[report.verdict]
