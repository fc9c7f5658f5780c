"""What helps to explain a result. Gathering it never raises: it must not hide the failure."""

from collections.abc import Callable, Iterable, Iterator

from unaddressed_tempest_plugin import interrupts
from unaddressed_tempest_plugin.cloud.api import REQUEST_ID
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.cloud.server import Server


def gather(servers: Iterable[Server]) -> Iterator[tuple[str, str]]:
    """Each server's console and its guest's state, with a name for each. Ctrl-C ends it early."""
    for server in servers:
        if interrupts.requested():
            return
        if not server.private:  # the user's own image may print secrets there
            yield f"{server.name}-console", _or_why_not(server.console)
        if server.logged_in:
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


def _or_why_not(read: Callable[[], str]) -> str:
    try:
        return read()
    except Exception as error:
        return f"Could not be read: {error}"
