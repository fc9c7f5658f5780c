# SPDX-License-Identifier: Apache-2.0
"""What the user's own appliance did, in the verdict's words and as the page's table."""

from collections.abc import Iterator

from unaddressed_tempest_plugin.record import ApplianceRecord, Failover, ItemResult
from unaddressed_tools.report.results import grouped

NOT_TESTED = "not tested"
DIRECTIONS = {"out": "from inside (net1 to net2)", "in": "from outside (net2 to net1)"}


def remarks(appliance: ApplianceRecord) -> Iterator[str]:
    """Each port and each failover that is wrong, and whether the outside was left out."""
    tried = [item for item in appliance.items if item.got != NOT_TESTED]
    wrong = grouped(((_what_is_wrong(i), i.direction, i.node), i) for i in tried if not i.ok)
    is_pair = len(nodes(appliance)) > 1
    for (what, direction, node), items in wrong.items():
        ports, where = "; ".join(map(_wrong_ports, items)), f", on {node}" * is_pair
        yield f"{what} {DIRECTIONS.get(direction, direction)}{where}: {ports}"
    for failover in appliance.failovers:
        if not failover.ok:
            yield f"failover, {failover.event}: {gap(failover, appliance)}"
    if tried and not any(item.direction == "in" for item in tried):
        yield f"nothing was tried {DIRECTIONS['in']}"


def nodes(appliance: ApplianceRecord) -> list[str]:
    return list(dict.fromkeys(item.node for item in appliance.items))


def policy(appliance: ApplianceRecord) -> dict[tuple[str, str, str], list[ItemResult]]:
    """For each direction, item and wanted result, what each node did. The outside comes first."""
    items = sorted(appliance.items, key=lambda item: item.direction)
    return grouped(((DIRECTIONS.get(i.direction, i.direction), i.item, i.want), i) for i in items)


def gap(failover: Failover, appliance: ApplianceRecord) -> str:
    if not failover.recovered:
        return f"traffic did not come back within {failover.gap:.0f} s"
    bound = f", and {appliance.max_failover_gap:g} s is allowed" * bool(appliance.max_failover_gap)
    return f"the longest gap was {failover.gap:.2f} s{bound}"


def _wrong_ports(item: ItemResult) -> str:
    """As "tcp/23, 80-82"."""
    return f"{item.item.partition('/')[0]}/{item.wrong_ports}" if item.wrong_ports else item.item


def _what_is_wrong(item: ItemResult) -> str:
    if item.want == "block":
        return "not blocked"
    return "passed, then stopped," if item.got == "passed, then stopped" else "did not pass"
