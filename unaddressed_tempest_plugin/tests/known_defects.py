# SPDX-License-Identifier: Apache-2.0
"""The one place where a test is excused."""

import unittest
from collections.abc import Callable, Collection

from tempest import config

from unaddressed_tempest_plugin import causes, defects
from unaddressed_tempest_plugin.cloud.neutron import Body
from unaddressed_tempest_plugin.record import Record

CONF = config.CONF


class KnownDefects:
    """Holds what a test saw against the signs in `defects`."""

    def __init__(self, record: Record) -> None:
        self._record = record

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
            raise unittest.SkipTest(f"{defects.SKIP}{name} (listed in [unaddressed] known_defects)")


def allocation_rows(port: Body) -> dict[str, str]:
    """Of a port that was made with no fixed IP."""
    return {
        "ip_allocation": defects.RIGHT
        if port["ip_allocation"] == "none"
        else port["ip_allocation"],
        "fixed_ips": str(port["fixed_ips"] or defects.RIGHT),
    }
