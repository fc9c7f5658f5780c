# SPDX-License-Identifier: Apache-2.0
"""Prints what `check` finds, and sums it up."""

import itertools
import os
import textwrap
from pathlib import Path

from unaddressed_tools import advice, words
from unaddressed_tools.check import conf, config_typos
from unaddressed_tools.check.finding import ERROR, OK, Finding
from unaddressed_tools.check.survey import Survey

_API_TIMEOUT = 10  # seconds for each answer


def run(config_file: Path | None, workers: int | None, core: bool) -> int:
    """workers: how many test classes will run at once. Default: as with a plain `tempest run`."""
    path = conf.load(config_file)
    print(words.printable(f"Checking {path}"))
    return 0 if is_ready(path, Survey(workers or os.cpu_count() or 1, core, _API_TIMEOUT)) else 1


def is_ready(path: Path, survey: Survey, flags: advice.Flags | None = None) -> bool:
    """Print the findings. flags: for a file that `run` wrote, the flag of each option."""
    seen: list[Finding] = []
    for finding in itertools.chain(config_typos.findings(path), survey.findings()):
        if finding not in seen:  # each account sees much the same cloud
            seen.append(finding)
            print(_render(finding, None if finding.level == OK else flags))
    if errors := sum(finding.level == ERROR for finding in seen):
        print(f"Not ready: {words.count(errors, 'error')}.")
        return False
    conditions = "".join(f", but only {each.condition}" for each in seen if each.condition)
    print(f"Ready{conditions or ': nothing here stands in the way of the NAT test'}.")
    return True


def _render(finding: Finding, flags: advice.Flags | None) -> str:
    parts = [
        (finding.level, advice.with_flags(finding.text, flags)),
        ("", finding.tests and f"tests: {finding.tests}"),
        ("", finding.fix and f"fix: {advice.with_flags(finding.fix, flags)}"),
    ]
    wrapper = textwrap.TextWrapper(90, break_long_words=False, break_on_hyphens=False)
    return words.printable(
        "\n".join(
            f"  {level:8}" + f"\n{'':10}".join(wrapper.wrap(text)) for level, text in parts if text
        )
    )
