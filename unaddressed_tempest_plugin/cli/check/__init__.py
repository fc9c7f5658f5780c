"""`check`: says whether a cloud and its tempest.conf are ready, and creates nothing."""

import itertools
import textwrap
from pathlib import Path

from unaddressed_tempest_plugin import words
from unaddressed_tempest_plugin.cli.check import conf, survey
from unaddressed_tempest_plugin.cli.check.finding import ERROR, OK, Finding
from unaddressed_tempest_plugin.cli.check.lines import Lines


def run(config_file: Path | None, workers: int | None = None, core: bool = False) -> int:
    """Print the findings, and return the exit code.

    workers: how many test classes will run at once. By default one for each processor, as with
    a plain `tempest run`.
    core: whether only the core tests will run.
    """
    path = conf.load(config_file)
    print(words.printable(f"Checking {path}"))
    lines = Lines(path)
    seen: list[Finding] = []
    for finding in itertools.chain(lines.findings(), survey.findings(workers, core)):
        if finding not in seen:  # each account sees much the same cloud
            seen.append(finding)
            number = None if finding.level == OK else lines.number(finding.text)
            print(_render(finding, number), flush=True)
    if errors := sum(finding.level == ERROR for finding in seen):
        print(f"Not ready: {words.count(errors, 'error')}.")
        return 1
    conditions = "".join(f", but only {each.condition}" for each in seen if each.condition)
    print(f"Ready{conditions or ': nothing here stands in the way of the NAT test'}.")
    return 0


def _render(finding: Finding, line: int | None) -> str:
    parts = [
        (finding.level, f"line {line}: {finding.text}" if line else finding.text),
        ("", finding.tests and f"tests: {finding.tests}"),
        ("", finding.fix and f"fix: {finding.fix}"),
    ]
    wrapper = textwrap.TextWrapper(90, break_long_words=False, break_on_hyphens=False)
    return words.printable(
        "\n".join(
            f"  {level:8}" + f"\n{'':10}".join(wrapper.wrap(text)) for level, text in parts if text
        )
    )
