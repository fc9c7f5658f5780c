# SPDX-License-Identifier: Apache-2.0
"""The exception that a traceback names, for a failure that has no record of its cause."""

import re

from unaddressed_tempest_plugin import causes

# Patterns for the exception's full name. The first that fits counts.
CAUSES = {
    r"\b(ManagementError|JumpHostError)$": causes.MANAGEMENT,
    r"\bGuestError$": causes.GUEST,
    r"Interrupt(ed(Error)?)?$|\bSystemExit$": causes.INTERRUPT,
    r"^fixtures\..*\.TimeoutException$": causes.TIME_LIMIT,
    r"\bMemoryError$": causes.MACHINE,
    r"\b(ConfigError|InvalidConfiguration|InvalidAPIVersion\w+)$|^oslo_config\.": causes.OPTION,
    r"\b(InvalidCredentials|AccountsError)$": causes.ACCOUNTS,
    r"\b(LoginError|Unauthorized|IdentityError|InvalidScope|InvalidIdentityVersion)$": causes.LOGIN,
    r"\bOverLimit$": causes.QUOTA,
    r"^(urllib3|ssl|socket|http\.client)\.|\b(Connection\w*Error|TimeoutError)$": causes.API,
    r"\b(NoAnswer|EndpointNotFound|RateLimitExceeded|TimeoutException)$": causes.API,
    r"\bUnexpectedContentType$": causes.API,
}


class Raised:
    """Of chained exceptions, the last. This plugin's go first: they may quote a guest's."""

    def __init__(self, traceback: str) -> None:
        named = r"(?m)(?:\A|^Traceback .*\n(?:[ \t].*\n|\n)*)([\w.]{1,300})(?::\s|$)"
        lines = re.finditer(named, traceback)
        ranked = sorted(lines, key=lambda line: line[1].startswith("unaddressed_tempest_plugin."))
        self.type = ranked[-1][1] if ranked else ""  # with its module
        self.kind = self.type.rpartition(".")[2]
        self.message = traceback[ranked[-1].end() if ranked else 0 :].strip()
        self.cause = next((c for name, c in CAUSES.items() if re.search(name, self.type)), "")

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.kind, self.message))) or "it ended with no traceback"
