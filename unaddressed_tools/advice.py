# SPDX-License-Identifier: Apache-2.0
"""Tells a user of `run`, who has no tempest.conf, the flag for each option that a text names."""

import re
from collections.abc import Mapping

Flags = Mapping[str, str]  # by "section.option"

_OPTION = re.compile(r"\[([\w-]+)\]\s+(\w+)")
# Where --set is good advice. Not [auth], which `run` fills from the login, nor Neutron's sections.
_SETTABLE = ("unaddressed", "compute", "network", "validation", "service_available", "volume")


def with_flags(text: str, flags: Flags | None) -> str:
    """As "[unaddressed] max_round_trip (--max-round-trip) is 2". With no flags, the text itself."""

    def named(found: re.Match[str]) -> str:
        section, name = found.groups()
        option = f"{section}.{name}"
        flag = (flags or {}).get(option)
        if not flag and section.removesuffix("-feature-enabled") in _SETTABLE and name != "has":
            flag = f"--set {option}=VALUE"
        return f"{found[0]} ({flag})" if flag else found[0]

    return _OPTION.sub(named, text) if flags else text
