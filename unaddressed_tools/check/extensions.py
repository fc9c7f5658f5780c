# SPDX-License-Identifier: Apache-2.0
"""Checks Neutron's extensions, and says which tests will skip."""

from collections.abc import Collection, Iterator, Mapping

from unaddressed_tempest_plugin import causes, claims
from unaddressed_tempest_plugin.settings import configured
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tools import require, words
from unaddressed_tools.check.finding import ERROR, OK, SKIP, WARNING, Finding

# Each extension that some tests need, and how Neutron comes to have it.
EXTENSIONS = {
    "port-security": "add port_security to [ml2] extension_drivers",
    "allowed-address-pairs": "turn on [securitygroup] enable_security_group",
    "binding": "set core_plugin = ml2",
    "rbac-policies": "set core_plugin = ml2",
    "router": "add router or ovn-router to service_plugins",
    "trunk": "add trunk to service_plugins",
    "vlan-transparent": "use the ovn driver (openvswitch cannot do it) and, before 2025.2, set "
    "[DEFAULT] vlan_transparent = true",
    "segment": configured.ADD_SEGMENTS,
}
_HOW_TO_GET = EXTENSIONS | {
    "ip_allocation": configured.ADD_SEGMENTS,
    "security-group": "turn on [securitygroup] enable_security_group",
}


def skips(
    reasons: Mapping[str, str | None], present: Collection[str] | None = None
) -> Iterator[Finding]:
    """From each test's name and its reason to skip.

    present: Neutron's extensions, or None if it could not be asked.
    """
    for reason in dict.fromkeys(filter(None, reasons.values())):
        names = [name for name in reasons if reasons[name] == reason]
        nat = require.NAT_TEST in names
        yield Finding(
            ERROR if nat else SKIP,
            f"{words.count(len(names), 'test')} will skip{', with the NAT test' * nat}: {reason}",
            _skip_fix(reason, present),
            "" if len(names) == len(reasons) else words.tests(names),
        )
    if running := sum(not reason for reason in reasons.values()):
        yield Finding(OK, f"tempest.conf lets {running} of {len(reasons)} tests run")


def required(
    claim: str, reasons: Mapping[str, str | None], present: Collection[str] | None
) -> Finding:
    """reasons: why each test that would prove it must skip, if it must, by the test's name."""
    parts = claims.parts([claim]).get(claim, [])
    ways = [reason for name, reason in reasons.items() if name not in parts]
    ways += [next(filter(None, map(reasons.get, parts)), None)] if parts else []
    if not all(ways):
        return Finding(OK, f"the required claim {claim} has a test that can run")
    reason = ways[0] or ""
    problem = f"the required claim {claim} cannot be proved here: {reason}"
    return Finding(ERROR, problem, f"{_skip_fix(reason, present)}; or do not require it")


def _skip_fix(reason: str, present: Collection[str] | None) -> str:
    if not isinstance(reason, needs.Undeclared):
        return "change that option, if the cloud can do this"
    alias, how = reason.alias, _HOW_TO_GET.get(reason.alias, "turn it on")
    if present is None:
        return f"add {alias} to that list. Neutron could not be asked; if it lacks it, {how}"
    if alias in present:
        return f"Neutron has it, so add {alias} to that list"
    return f"Neutron lacks it. In Neutron, {how}; then add {alias} to that list"


def findings(
    declared: Collection[str], present: Collection[str], used: Collection[str]
) -> Iterator[Finding]:
    """used: those that the NAT test uses, whether or not they are declared."""

    def is_declared(alias: str) -> bool:
        return "all" in declared or alias in declared

    try:
        configured.require_ip_allocation(present)
        yield Finding(OK, "Neutron has ip_allocation")
    except causes.ConfigError as error:
        if is_declared("ip_allocation"):
            yield Finding.of(error)
    for alias in used:
        if alias not in present:
            workaround = ", or set [validation] connect_method = fixed" if alias == "router" else ""
            yield Finding(
                ERROR,
                f"Neutron lacks the extension {alias}, which the NAT test uses",
                f"in Neutron, {_HOW_TO_GET[alias]}{workaround}",
            )
    for alias, fix in EXTENSIONS.items():
        if is_declared(alias) and alias not in present and alias not in used:
            yield Finding(
                ERROR if alias == "port-security" else WARNING,  # the NAT test needs that one
                f"[network-feature-enabled] api_extensions declares {alias}, but Neutron lacks "
                "it, so the tests that need it will fail",
                f"in Neutron, {fix}; or set api_extensions to a list without {alias}",
            )
