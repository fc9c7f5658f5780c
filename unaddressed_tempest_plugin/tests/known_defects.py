# SPDX-License-Identifier: Apache-2.0
"""The one place where a test is excused."""

import unittest
from collections.abc import Callable, Collection

from tempest import config

from unaddressed_tempest_plugin import causes, defects
from unaddressed_tempest_plugin.cloud.neutron import Body
from unaddressed_tempest_plugin.record import Record

CONF = config.CONF
# Neutron's API shows no version. With OVN, each of these releases was the first with an extension.
_FIRST_WITH = {"extraroute-atomic": 28, "security-groups-default-statefulness": 29}


class KnownDefects:
    """Holds what a test saw against the signs in `defects`.

    extensions: gives the aliases that Neutron offers.
    """

    def __init__(self, record: Record, extensions: Callable[[], Collection[str]] = list) -> None:
        self._record, self._extensions = record, extensions

    def may_have(self, name: str, backends: Collection[str]) -> bool:
        """Whether a cloud with one of these backends, at this cloud's version, can have it."""
        defect = defects.DEFECTS[name]
        if not defect.backends & set(backends):
            return False
        running = self._version(defect.kind.subject) if defect.kind.fixed_in else ()
        return not running or defect.kind.affects(running)

    def _version(self, project: str) -> defects.Version:
        """Empty if nothing shows it."""
        if project == "Neutron":
            return (max((_FIRST_WITH.get(alias, 0) for alias in self._extensions()), default=0),)
        return defects.version(CONF.unaddressed.ovn_version or "") if project == "OVN" else ()

    def skip_if_seen(
        self,
        name: str,
        seen: defects.Rows,
        control: Callable[[], object],
        backends: Collection[str] = defects.BACKENDS,
    ) -> None:
        """Skip if the rows are exactly that defect's and the control passes. Otherwise return.

        The test fails instead if [unaddressed] known_defects does not list the defect.

        control: shows that all else works, or raises.
        backends: those that the cloud may have.
        """
        if not self.may_have(name, backends):
            return
        defect, listed = defects.DEFECTS[name], name in CONF.unaddressed.known_defects
        if set(seen.values()) == {defects.RIGHT}:
            if listed and not defect.intermittent and defect.backends >= set(backends):
                self._record.absent_defects.append(name)
        elif defect.matches(backends, seen):
            control()
            if not listed:
                fix = f"To allow it, list {name} in [unaddressed] known_defects"
                raise causes.Disproved(f"{defect.summary}. {fix}")
            self._record.defect = name
            why = f"{defect.kind}; listed in [unaddressed] known_defects"
            raise unittest.SkipTest(f"{defects.SKIP}{name} ({why})")


def allocation_rows(port: Body) -> dict[str, str]:
    """Of a port that was made with no fixed IP."""
    return {
        "ip_allocation": defects.RIGHT
        if port["ip_allocation"] == "none"
        else port["ip_allocation"],
        "fixed_ips": str(port["fixed_ips"] or defects.RIGHT),
    }
