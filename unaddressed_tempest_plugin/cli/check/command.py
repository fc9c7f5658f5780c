"""Prints what `check` finds, and sums it up."""

import itertools
import os
import re
import textwrap
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from unaddressed_tempest_plugin import words
from unaddressed_tempest_plugin.cli.check import conf, slips
from unaddressed_tempest_plugin.cli.check.finding import ERROR, OK, Finding
from unaddressed_tempest_plugin.cli.check.survey import Survey

_PATIENCE = 10  # seconds for each answer


def run(config_file: Path | None, workers: int | None, core: bool) -> int:
    """workers: how many test classes will run at once. Default: as with a plain `tempest run`."""
    path = conf.load(config_file)
    print(words.printable(f"Checking {path}"))
    return 0 if is_ready(path, Survey(workers or os.cpu_count() or 1, core, _PATIENCE)) else 1


def is_ready(path: Path, survey: Survey, flags: Mapping[str, str] | None = None) -> bool:
    """Print the findings. flags: for a file that `run` wrote, the flag of each option."""
    seen: list[Finding] = []
    for finding in itertools.chain(slips.findings(path), survey.findings()):
        if finding not in seen:  # each account sees much the same cloud
            seen.append(finding)
            print(_render(with_flag(finding, flags) if flags and finding.level != OK else finding))
    if errors := sum(finding.level == ERROR for finding in seen):
        print(f"Not ready: {words.count(errors, 'error')}.")
        return False
    conditions = "".join(f", but only {each.condition}" for each in seen if each.condition)
    print(f"Ready{conditions or ': nothing here stands in the way of the NAT test'}.")
    return True


def with_flag(finding: Finding, flags: Mapping[str, str]) -> Finding:
    if not (named := re.search(r"\[([\w-]+)\] (?!has )(\w+)", f"{finding.text} {finding.fix}")):
        return finding
    option = ".".join(named.groups())
    return replace(finding, fix=f"{finding.fix}  [{flags.get(option, f'--set {option}=VALUE')}]")


def _render(finding: Finding) -> str:
    parts = [
        (finding.level, finding.text),
        ("", finding.tests and f"tests: {finding.tests}"),
        ("", finding.fix and f"fix: {finding.fix}"),
    ]
    wrapper = textwrap.TextWrapper(90, break_long_words=False, break_on_hyphens=False)
    return words.printable(
        "\n".join(
            f"  {level:8}" + f"\n{'':10}".join(wrapper.wrap(text)) for level, text in parts if text
        )
    )
