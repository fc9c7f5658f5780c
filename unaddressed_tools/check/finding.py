# SPDX-License-Identifier: Apache-2.0
"""One thing that `check` has to say."""

from dataclasses import dataclass

from unaddressed_tempest_plugin.errors import BadInput

OK, SKIP, WARNING, ERROR = "ok", "skip", "warning", "ERROR"


@dataclass(frozen=True)
class Finding:
    level: str  # ERROR: the NAT test cannot pass, or would not do what [unaddressed] asks for
    text: str
    fix: str = ""
    tests: str = ""
    condition: str = ""  # how the tests must be run, if the cloud is ready only then

    @classmethod
    def of(cls, error: BadInput, level: str = ERROR) -> "Finding":
        return cls(level, error.problem, error.fix)
