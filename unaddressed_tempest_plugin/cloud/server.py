"""One Nova server: its status, and what can be done to it."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from oslo_log import log
from tempest.lib import exceptions
from tempest.lib.common.api_microversion_fixture import APIMicroversionFixture

from unaddressed_tempest_plugin import interrupts, waiting
from unaddressed_tempest_plugin.cloud.errors import BootError, ServerError, may_be_about_ports
from unaddressed_tempest_plugin.cloud.neutron import Body
from unaddressed_tempest_plugin.cloud.settings import Image
from unaddressed_tempest_plugin.guest.nic import Port
from unaddressed_tempest_plugin.guest.vm import Guest

LOG = log.getLogger(__name__)


@contextlib.contextmanager
def microversion(version: str | None) -> Iterator[None]:
    with APIMicroversionFixture(compute_microversion=version):
        yield


def as_built(*servers: "Server") -> Iterator["Server"]:
    """Yield each server as it leaves BUILD, so that a slow one does not hide one in ERROR.

    It lists the servers. Showing one would make Nova call Neutron, and so slow the build.
    """
    pending, timeout = list(servers), servers[0].timeout
    LOG.info("Waiting up to %g s for %s to leave BUILD", timeout, [s.name for s in servers])
    for _ in waiting.ticks(timeout, 0.5):
        listed = servers[0].servers.list_servers(status="BUILD")["servers"]
        building = {each["id"] for each in listed}
        yield from (server for server in pending if server.id not in building)
        if not (pending := [server for server in pending if server.id in building]):
            return
    slow = pending[0]
    raise waiting.Timeout(
        f"waited {timeout:g} s for server {slow.name} ({slow.id}) to leave BUILD; "
        f"last saw the task {slow.show().get('OS-EXT-STS:task_state')!r}"
    )


class Server:
    guest: Guest  # once it has been logged in to

    def __init__(self, clients: Any, name: str, id: str, image: Image, timeout: float) -> None:
        self.servers, self.interfaces = clients.servers_client, clients.interfaces_client
        self.name, self.id, self.image, self.timeout = name, id, image, timeout
        self.address: str | None = None  # for SSH, if it has a management port
        self.request_id: str | None = None  # of the request that created it
        self.tests_booting = False  # it has an unaddressed port, and has not been built yet

    def show(self) -> Body:
        return dict(self.servers.show_server(self.id)["server"])

    def wait(self, *statuses: str) -> Body:
        """Wait until it has one of these statuses and no task. ERROR fails at once."""
        return next(as_built(self)).settle(*statuses)

    def settle(self, *statuses: str) -> Body:
        """As `wait`, for a server that has left BUILD."""
        body: Body = {}

        def state() -> tuple[str, str | None]:
            body.update(self.show())
            if body["status"] == "ERROR" and "ERROR" not in statuses:
                fault = body.get("fault", {}).get("message", "no fault given")
                kind = (
                    BootError if self.tests_booting and may_be_about_ports(fault) else ServerError
                )
                raise kind(f"server {self.name} ({self.id}) went to ERROR: {fault}")
            now = body["status"], body.get("OS-EXT-STS:task_state")
            if now in (("ACTIVE", None), ("SHUTOFF", None)) and now[0] not in statuses:
                raise ServerError(f"waited for {what}, but Nova gave up and left it {now[0]}")
            return now

        what = f"server {self.name} ({self.id}) to be {' or '.join(statuses)}"
        waiting.until(what, state, self.timeout, lambda s: s[0] in statuses and not s[1], 1)
        self.tests_booting = False
        if hasattr(self, "guest"):
            self.guest.host = body["hostId"]
        return body

    def do(self, action: Callable[..., object], *statuses: str, **arguments: Any) -> Body:
        """Take an action of the servers client, and wait for its result."""
        action(self.id, **arguments)
        return self.wait(*statuses)

    def ports(self) -> dict[str, Body]:
        """What os-interface shows, by port id."""
        attached = self.interfaces.list_interfaces(self.id)["interfaceAttachments"]
        return {each["port_id"]: each for each in attached}

    @interrupts.held()
    def attach(self, port: Port) -> Body:
        return dict(
            self.interfaces.create_interface(self.id, port_id=port.id)["interfaceAttachment"]
        )

    def detach(self, port: Port) -> None:
        self.interfaces.delete_interface(self.id, port.id)
        what = f"port {port.id} to leave {self.name}'s os-interface"
        waiting.until(
            what, lambda: list(self.ports()), self.timeout, lambda ids: port.id not in ids
        )

    def console(self) -> str:
        return str(self.servers.get_console_output(self.id)["output"])

    def start_deleting(self) -> None:
        self.servers.delete_server(self.id)

    def await_deletion(self) -> None:
        """Wait until Nova answers 404. If the server could be restored, force its deletion."""
        with contextlib.suppress(exceptions.NotFound):
            what = f"server {self.name} ({self.id}) to go"
            waiting.until(what, lambda: self.show()["status"], self.timeout, "SOFT_DELETED".__eq__)
            self.servers.force_delete_server(self.id)
            waiting.until(what, lambda: self.show()["status"], self.timeout, "DELETED".__eq__)
