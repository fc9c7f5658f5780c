# SPDX-License-Identifier: Apache-2.0
"""The claims that a run must prove, as --require names them, and the tests that it takes."""

from collections.abc import Collection, Sequence

from unaddressed_tempest_plugin.claims import ATTRIBUTE, CLAIMS
from unaddressed_tempest_plugin.errors import BadInput

# A run that leaves one of these out proves too little. They need no admin and no optional feature.
CORE = ("N1", "N2", "N3", "N8", "P1", "P2", "P3")

OWN_APPLIANCE = "U1"  # the claim about the user's own image

# What --require takes for several claims. An appliance's need no option or second router.
GROUPS: dict[str, tuple[str, ...]] = {
    "appliance": ("A1", "A2", "A3", "A4", "A5", "A6", "A8", "A9", "A10", "N7")
}
# A group runs the tests of these claims too. Only a bound can prove them, so it requires none.
_MEASURED_BY = {"appliance": "A11"}

NAT_TEST = (
    "unaddressed_tempest_plugin.tests.scenario.test_nat.NatTest.test_ipv4_through_unaddressed_ports"
)

# Patterns for `tempest run --regex`. The smoke tests are the fewest that prove every core claim.
ALL_TESTS = r"^unaddressed_tempest_plugin\."
SMOKE_TESTS = ALL_TESTS + r".*\[.*\bsmoke\b"


def named(typed: Sequence[str], known: Collection[str] = CLAIMS) -> list[str]:
    """The claims that --require names. It takes `n7`, `claim-N7` and `N7,P4` too."""
    spellings = GROUPS | {(prefix + c).lower(): (c,) for prefix in (ATTRIBUTE, "") for c in known}
    found: list[str] = []
    for word in _words(typed, known):
        if word.lower() not in spellings:
            choices = ", ".join([*known, *GROUPS])
            raise BadInput(f"--require {word!r}: no such claim. Choose from {choices}")
        found += [word] if word in known else spellings[word.lower()]
    return list(dict.fromkeys(found))


def measured(typed: Sequence[str]) -> list[str]:
    """The claims whose tests --require runs, though it does not require them."""
    given = {word.lower() for word in _words(typed, CLAIMS)}
    return [claim for group, claim in _MEASURED_BY.items() if group in given]


def tests_of(wanted: Collection[str]) -> str:
    """A pattern for the tests that prove or touch any of these claims."""
    return ALL_TESTS + rf".*\[.*\b{ATTRIBUTE}({'|'.join(wanted)})\b"


def _words(typed: Sequence[str], known: Collection[str]) -> list[str]:
    words: list[str] = []
    for value in typed:
        words += [value] if value in known else value.replace(",", " ").split() or [value]
    return words
