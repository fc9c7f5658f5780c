"""What helps to explain a result. Gathering it never raises: it must not hide the failure."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from unaddressed_tempest_plugin import interrupts
from unaddressed_tempest_plugin.cloud.api import REQUEST_ID
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.guest.nic import Port


def gather(servers: Iterable[Server]) -> Iterator[tuple[str, str]]:
    """Each server's console and its guest's state, with a name for each. Ctrl-C ends it early."""
    for server in servers:
        if interrupts.requested():
            return
        if not server.private:  # the user's own image may print secrets there
            yield f"{server.name}-console", _or_why_not(server.console)
        if hasattr(server, "guest"):
            yield f"{server.name}-state", _or_why_not(server.guest.state)


def resources(clouds: Iterable[Cloud]) -> Iterator[str]:
    """A line for each server, network and port, with its id. It asks the cloud nothing."""
    for cloud in clouds:
        for server in cloud.servers:
            request = f" (created by {server.request_id})" if server.request_id else ""
            yield f"server   {server.id}  {server.name}{request}"
        for network in cloud.existing.values():
            yield f"network  {network.id}  {network.name} (existing)"
        for kind, body in cloud.neutron.made:
            if kind == "network":
                yield f"network  {body['id']}  {body['name']}"
        for kind, body in cloud.neutron.made:
            if kind == "port":
                ips = " ".join(each["ip_address"] for each in body["fixed_ips"]) or "unaddressed"
                yield f"port     {body['id']}  {body['name']} ({body['mac_address']}, {ips})"


def failed_requests(error: BaseException | None) -> Iterator[str]:
    """A line for each failed API call among this error and its causes, with the request's id."""
    while error:
        headers = getattr(error, "resp", None) or {}
        if request := headers.get(REQUEST_ID) or headers.get("x-compute-request-id"):
            yield f"request  {request}  failed with HTTP {headers.get('status')}"
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def describe(admin: Callable[[], Any], port: Port) -> str:
    """Such as `3f2a.. (unaddressed, host a, ovn)`. Only an admin sees the host and driver.

    admin: gives an admin's clients, or None.
    """
    facts = [port.address or "unaddressed"]
    if host := (binding := _binding(admin, port)).get("binding:host_id"):
        facts += [f"host {host}", *_drivers(binding)]
    return f"{port.id} ({', '.join(facts)})"


@functools.cache
def backend(admin: Callable[[], Any], port: Port) -> tuple[list[str], str]:
    """The port's drivers, and its network's type. Only an admin sees them."""
    binding = _binding(admin, port)
    try:
        network = admin().networks_client.show_network(binding["network_id"])["network"]
    except Exception:
        network = {}
    return _drivers(binding), network.get("provider:network_type") or "not shown to this account"


def is_hybrid(admin: Callable[[], Any], port: Port) -> bool | None:
    """Whether ML2/OVS plugs the port through a Linux bridge, for iptables. None if not shown."""
    return _binding(admin, port).get("binding:vif_details", {}).get("ovs_hybrid_plug")


def _drivers(binding: dict[str, Any]) -> list[str]:
    return list(binding.get("binding:vif_details", {}).get("bound_drivers", {}).values())


def _binding(admin: Callable[[], Any], port: Port) -> dict[str, Any]:
    try:
        return dict(admin().ports_client.show_port(port.id)["port"])
    except Exception:
        return {}


def _or_why_not(read: Callable[[], str]) -> str:
    try:
        return read()
    except Exception as error:
        return f"Could not be read: {error}"
