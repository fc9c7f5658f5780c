# SPDX-License-Identifier: Apache-2.0
"""Every claim has a test, and the docs' tables are fresh. Run this file to write them."""

import re
import textwrap
from pathlib import Path

import pytest

from measure.catches import CATCHES, STOCK_NIC
from unaddressed_lab.faults import FAULTS
from unaddressed_tempest_plugin import claims, config
from unaddressed_tempest_plugin.defects import DEFECTS, OPEN
from unaddressed_tools import catalog, require
from unaddressed_tools.report import catalog as report_catalog

DOCS = Path(__file__).parents[1] / "docs"
ENTRIES = catalog.entries()


def wrapped(text, indent):
    return textwrap.wrap(
        text, 100, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def claim_table():
    lines = []
    for claim, text in claims.CLAIMS.items():
        parts, by_class = claims.parts([claim]).get(claim, []), {}
        for entry in (each for each in ENTRIES if claim in each.proves):
            note = " (part)" * (entry.name in parts)
            by_class.setdefault(entry.cls.__name__, []).append(f"``{entry.method.__name__}``{note}")
        lines.append(f"{claim}: {text}{' (core)' * (claim in require.CORE)}")
        lines += wrapped(" ".join(f"{c}: {', '.join(t)}." for c, t in by_class.items()), "  ")
    return "\n".join(lines) + "\n"


def option_table():
    lines = []
    for option in config.OPTIONS:
        default = ",".join(option.default) if isinstance(option.default, list) else option.default
        term = f"``{option.name}``"
        if option.name == "known_defects":
            assert option.default == list(DEFECTS)
            term += " = `all of them <defects.rst>`_"
        elif default:
            term += f" = ``{default}``"
        term += f", or ``{option.flag}``" if option.flag else ""
        term += f" (requires {option.requires})" if option.requires else ""
        lines += [term, *wrapped(option.help, "  ")]
    return "\n".join(lines) + "\n"


def defect_table():
    rows = (f"   `{name}`_; {each.kind}; {each.workaround}\n" for name, each in DEFECTS.items())
    return "   Defect; What it is; On a cloud that has it\n" + "".join(rows) + "\n"


# Each table, and a pattern for its place in its page.
MARKED = r"(?s)(?<=writes this list\.\n\n).*?\n(?=\n|\Z)"
TABLES = {
    "claims.rst": (claim_table, MARKED),
    "options.rst": (option_table, MARKED),
    "defects.rst": (defect_table, r"(?s)   Defect; What it is.*?\n\n"),
}


def fresh(page):
    table, place = TABLES[page]
    before, after = re.split(place, (DOCS / page).read_text())
    return before + table() + after


def test_every_claim_has_a_test_and_every_test_a_claim():
    assert {claim for entry in ENTRIES for claim in entry.claims} == set(claims.CLAIMS)
    assert [entry.name for entry in ENTRIES if not entry.claims] == []
    assert require.NAT_TEST in [entry.name for entry in ENTRIES]


def test_the_report_reads_from_the_source_what_the_tests_declare():
    parts = claims.parts(claims.CLAIMS)
    assert {name: tuple(map(set, each)) for name, each in report_catalog.read().items()} == {
        e.name: ({*e.claims}, {*e.proves}, {c for c in parts if e.name in parts[c]})
        for e in ENTRIES
    }


def test_the_smoke_tests_prove_every_core_claim_and_each_is_needed():
    smoke = [entry for entry in ENTRIES if entry.is_smoke]
    assert require.NAT_TEST in [entry.name for entry in smoke]

    def unproved(entries):
        return set(require.CORE).difference(*(entry.proves for entry in entries))

    assert unproved(smoke) == set()
    for left_out in smoke:
        assert unproved(entry for entry in smoke if entry is not left_out), left_out.name


@pytest.mark.parametrize("page", TABLES)
def test_the_table_is_fresh(page):
    assert (DOCS / page).read_text() == fresh(page)


def test_each_defect_has_a_section_and_each_open_bug_its_commands():
    _, *parts = re.split(r"^(.+)\n-+$", (DOCS / "defects.rst").read_text(), flags=re.M)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    assert set(DEFECTS) == set(sections)
    for name, defect in DEFECTS.items():
        assert defect.kind.what != OPEN or "   openstack " in sections[name], name


def test_each_fault_has_a_test_meant_to_catch_it():
    assert set(CATCHES) == set(FAULTS.sections())
    for catch in CATCHES.values():
        if catch.test != STOCK_NIC:  # a scene of in_turn.py's own
            assert any(re.search(catch.test, entry.name) for entry in ENTRIES), catch.test


if __name__ == "__main__":
    for name in TABLES:
        (DOCS / name).write_text(fresh(name))
