# SPDX-License-Identifier: Apache-2.0
"""What Neutron must show of a port, for the assertions of the base classes."""

from unaddressed_tempest_plugin import causes, waiting
from unaddressed_tempest_plugin.cloud.neutron import Body, Neutron

RELEASED = {"device_id": "", "device_owner": "", "status": "DOWN"}


def require_allocation(port: Body, allocation: str, addresses: int) -> None:
    if (port.get("ip_allocation"), len(port["fixed_ips"])) != (allocation, addresses):
        raise causes.AllocationError(
            f"port {port['id']} has ip_allocation={port.get('ip_allocation')} and the fixed IPs "
            f"{port['fixed_ips']}; wanted ip_allocation={allocation} and {addresses} fixed IPs"
        )


def await_fields(neutron: Neutron, ids: list[str], wanted: dict[str, str], timeout: float) -> None:
    def others() -> dict[str, dict[str, str]]:
        bodies = neutron.show_each("port", ids)
        seen = {body["id"]: {name: body[name] for name in wanted} for body in bodies}
        return {id: fields for id, fields in seen.items() if fields != wanted}

    waiting.until(f"port {', '.join(ids)} to show {wanted}", others, timeout, lambda seen: not seen)
