"""What helps to explain a result. Gathering it never raises: it must not hide the failure."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tempest import clients, config
from tempest.common import credentials_factory

from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.guest.nic import Port

CONF = config.CONF


def gather(servers: Iterable[Server]) -> Iterator[tuple[str, str]]:
    for server in servers:
        yield f"{server.name}-console", _or_why_not(server.console)
        if hasattr(server, "guest"):
            yield f"{server.name}-state", _or_why_not(server.guest.state)


def describe(port: Port) -> str:
    """Such as `3f2a.. (unaddressed, host a, ovn)`. Only an admin sees the host and driver."""
    facts = [port.address or "unaddressed"]
    if host := (binding := _binding(port)).get("binding:host_id"):
        facts += [f"host {host}", *_drivers(binding)]
    return f"{port.id} ({', '.join(facts)})"


def drivers(port: Port) -> list[str]:
    return _drivers(_binding(port))


def _drivers(binding: dict[str, Any]) -> list[str]:
    return list(binding.get("binding:vif_details", {}).get("bound_drivers", {}).values())


def _binding(port: Port) -> dict[str, Any]:
    try:
        return dict(_admin().ports_client.show_port(port.id)["port"])
    except Exception:
        return {}


@functools.cache
def _admin() -> Any:
    return clients.Manager(credentials_factory.get_configured_admin_credentials(fill_in=False))


def _or_why_not(read: Callable[[], str]) -> str:
    try:
        return read()
    except Exception as error:
        return f"Could not be read: {error}"
