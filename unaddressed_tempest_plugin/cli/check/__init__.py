"""`check`: says whether a cloud and its tempest.conf are ready, and creates nothing."""

import textwrap
from pathlib import Path

from unaddressed_tempest_plugin.cli import words
from unaddressed_tempest_plugin.cli.check import conf, survey
from unaddressed_tempest_plugin.cli.check.finding import ERROR, Finding


def run(config_file: Path | None, workers: int | None = None) -> int:
    """Print the findings, and return the exit code.

    workers: how many test classes will run at once. By default one for each processor, as with
    a plain `tempest run`.
    """
    print(f"Checking {conf.load(config_file)}")
    seen: list[Finding] = []
    for finding in survey.findings():
        if finding not in seen:  # each account sees much the same cloud
            seen.append(finding)
            print(_render(finding), flush=True)
    if errors := sum(finding.level == ERROR for finding in seen):
        print(f"Not ready: the NAT test cannot pass ({words.count(errors, 'error')}).")
        return 1
    print("Ready: nothing here stands in the way of the NAT test.")
    return 0


def _render(finding: Finding) -> str:
    parts = [
        (finding.level, finding.text),
        ("", finding.tests and f"tests: {finding.tests}"),
        ("", finding.cure and f"cure: {finding.cure}"),
    ]
    wrapper = textwrap.TextWrapper(90, break_long_words=False, break_on_hyphens=False)
    return words.printable(
        "\n".join(
            f"  {level:8}" + f"\n{'':10}".join(wrapper.wrap(text)) for level, text in parts if text
        )
    )
