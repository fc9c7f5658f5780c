# SPDX-License-Identifier: Apache-2.0
"""What the docs say by hand agrees with the code: their commands, flags, tables and links."""

import argparse
import dataclasses
import re
import shlex
from pathlib import Path

import pytest

from tests.cloud_stubs import SETTINGS
from unaddressed_lab import cli as lab
from unaddressed_lab.faults import FAULTS
from unaddressed_lab.guests import GUESTS
from unaddressed_tempest_plugin import record
from unaddressed_tempest_plugin.claims import CLAIMS
from unaddressed_tempest_plugin.defects import DEFECTS
from unaddressed_tempest_plugin.tests.scenario import test_nat
from unaddressed_tools import catalog, main, require
from unaddressed_tools.check import quotas, workers
from unaddressed_tools.report import document, stream, verdict
from unaddressed_tools.run import plan, selection

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.rst")), *sorted(ROOT.glob("docs/*.rst"))]
PARSERS = {"unaddressed-tempest": main.parser(), "unaddressed-lab": lab.parser()}
FLAG = r"(?<![\w-])--[a-z][a-z0-9-]*"
OTHER_FLAGS = """--help --regex --smoke --include-list --load-list --exclude-regex --exclude-list
--concurrency --serial --parallel --worker-file --slowest --save-state --list-tests
--init-saved-state --prefix"""  # Tempest's own
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text(*names):
    return "".join((ROOT / f"docs/{name}.rst").read_text() for name in names)


def commands(parser):
    groups = (each for each in parser._actions if isinstance(each, argparse._SubParsersAction))
    return {name: sub for group in groups for name, sub in group.choices.items()}


def flags(parser):
    """With those of its subcommands."""
    own = {flag for action in parser._actions for flag in action.option_strings}
    return own.union(*map(flags, commands(parser).values())) - {"-h", "--help"}


@each_page
def test_each_command_is_understood(page):
    lines = re.sub(r"\\\n", " ", page.read_text()).replace("tools/run", "unaddressed-lab run")
    typed = re.findall(r"(?m)^ {3,}(?:\$ |\S+/bin/)?(unaddressed-(?:tempest|lab) [^[\n]*)$", lines)
    for line in typed:
        program, *words = shlex.split(line.partition(" >")[0], comments=True)
        if words[0] == "run" and "--" in words:
            selection.read(words[words.index("--") + 1 :])
            words = words[: words.index("--")]
        PARSERS[program].parse_args(words)


@each_page
def test_each_flag_that_is_named_exists(page):
    named = set(re.findall(f"``({FLAG})", page.read_text()))
    assert not named.difference(OTHER_FLAGS.split(), *map(flags, PARSERS.values()))


@pytest.mark.parametrize(
    ("command", "pages"),
    [
        ("run", ["command", "options", "report"]),
        ("check", ["check"]),
        ("report", ["report"]),
        ("cleanup", ["cleanup", "command"]),
    ],
)
def test_each_flag_of_the_command_is_explained(command, pages):
    wanted = flags(commands(PARSERS["unaddressed-tempest"])[command])
    assert not wanted - set(re.findall(FLAG, text(*pages)))


def test_each_flag_of_the_lab_is_explained():
    wanted = flags(PARSERS["unaddressed-lab"]) - {"-o", "--output"}
    assert not wanted - set(re.findall(FLAG, text("lab")))


def test_the_defaults_in_the_table_of_flags():
    rows = dict(re.findall(r"(?m)^``(--[\w-]+) \S+``  +(.*)", text("command")))
    assert rows["--ssh-timeout"] == str(plan._SSH_TIMEOUT)
    assert rows["--workers"].startswith(f"Up to {workers.DEFAULT},")


def test_the_claims_that_appliance_stands_for():
    [said] = re.findall(r"``--require appliance`` stands for (.*?), and also", text("command"))
    spans = re.findall(r"([A-Z])(\d+)(?: to \1(\d+))?", said)
    listed = [f"{a}{n}" for a, low, high in spans for n in range(int(low), int(high or low) + 1)]
    assert sorted(listed) == sorted(require.GROUPS["appliance"])


def test_what_works_where_has_the_present_words_of_claims_and_defects():
    page = text("appliances").partition("What works where\n===")[2]
    rows = re.findall(r"\b([NA]\d+): (.*)", page)
    assert {claim for claim, _ in rows} >= {claim for claim in CLAIMS if claim[0] == "A"}
    for claim, rest in rows:
        assert rest.startswith(CLAIMS[claim])
    for name, workaround in re.findall(r"(?m)^\.\. \[#(.*?)\] .*`__: (.*)", page):
        assert workaround == DEFECTS[name].workaround


def test_each_regression_names_a_test_of_its_claim_and_a_fault():
    page = text("regressions")
    known = {(claim, each.method.__name__) for each in catalog.entries() for claim in each.claims}
    named = re.findall(r"(\w+)\s+``(test_\w+)``", page)
    assert named
    assert not set(named) - known
    of_reports = {
        name for name in FAULTS.sections() if re.fullmatch(r"(lp|bz|fdp|cpo|scs)-\d+", name)
    }
    assert of_reports <= set(re.findall(r"``([\w]+-[\w-]+)``", page)) <= set(FAULTS.sections())


def test_the_table_of_quotas():
    names = "network", "subnet", "port", "router", "floatingip"
    fixed = dataclasses.replace(SETTINGS, ssh_network="shared")
    for login, settings in ("By floating IP", SETTINGS), ("``connect_method = fixed``", fixed):
        [row] = re.findall(rf"(?m)^{login} +(.*)", text("check"))
        most = [max(map(int, re.findall(r"\d+", cell))) for cell in re.split("  +", row)]
        assert most == [*map(quotas.needed(test_nat.NatTest.size, [], settings).get, names)]


def test_the_table_of_guests():
    rows = re.findall(r"(?m)^``(\S+)``.*? ``(\w+)`` +(\d+) MB", text("guests"))
    assert rows == [(name, each.user, str(each.ram_mb)) for name, each in GUESTS.items()]


def test_the_table_of_jobs():
    def expanded(name):
        if not (found := re.search(r"\{(.*?)\}", name)):
            return [name]
        return [job for one in found[1].split(",") for job in expanded(name.replace(found[0], one))]

    rows = re.findall(r"(?m)^``(\S+)``  ", text("zuul").partition("\nJobs\n====")[2])
    jobs = re.findall(r"- job:\n +name: (\S+)", (ROOT / ".zuul.yaml").read_text())
    assert sorted(job for row in rows for job in expanded(row)) == sorted(jobs)


def test_the_table_of_devstacks_variables():
    defaults = dict(re.findall(r"\{(\w+):-(.*)\}", (ROOT / "devstack/settings").read_text()))
    del defaults["UNADDRESSED_ZUUL_DIR"]  # only for our jobs
    rows = dict(re.findall(r"(?m)^``(UNADDRESSED_\w+)`` +`*(\w+)", text("devstack")))
    assert set(rows) == set(defaults)
    assert all(rows[name] == value for name, value in defaults.items() if value)


def test_the_table_of_the_plugins_modules_follows_its_layers():
    [listed] = re.findall(
        r"(?s)exhaustive = true\nlayers = \[(.*?)\]", (ROOT / "pyproject.toml").read_text()
    )
    layers = {
        name: n for n, line in enumerate(listed.split(",")) for name in re.findall(r"\w+", line)
    }
    rows = re.findall(r"(?m)^``(\w+)(?:\.py|/)``", text("layout").partition("In the plugin,")[2])
    assert set(rows) == set(layers)
    assert rows == sorted(rows, key=layers.get)


def test_each_key_of_the_json_is_explained():
    run = stream.read(ROOT / "tests/fixtures/7a40241-fail.subunit")
    found = document.of(verdict.build_report(run))
    keys = {*found, *found["failures"][0], *found["claims"][0], *found["tests"][0]}
    for part in record.Check, record.Drop, record.Row, record.AttemptRecord:
        keys |= {field.name for field in dataclasses.fields(part)}
    assert not keys - set(re.findall(r"``(\w+)``", text("report").partition("The JSON\n===")[2]))


@each_page
def test_each_link_leads_somewhere(page):
    def anchors(file):
        titles = re.findall(r"(?m)^(\S.*)\n[=-]{3,}$", file.read_text())
        return {"-".join(re.findall(r"[a-z0-9]+", title.lower())) for title in titles}

    for path, anchor in re.findall(r"<(?!https?:)([^<>#\s]*)#?([^<>\s]*)>`_", page.read_text()):
        file = page.parent / path if path else page
        assert file.exists(), path
        assert not anchor or anchor in anchors(file), f"{path}#{anchor}"
