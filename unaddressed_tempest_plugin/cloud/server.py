"""One Nova server: its status, and what can be done to it."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tempest.lib import exceptions
from tempest.lib.common.api_microversion_fixture import APIMicroversionFixture

from unaddressed_tempest_plugin import interrupts
from unaddressed_tempest_plugin.cloud import api, polling, volumes
from unaddressed_tempest_plugin.cloud.errors import ServerError
from unaddressed_tempest_plugin.cloud.neutron import Body
from unaddressed_tempest_plugin.cloud.settings import Image
from unaddressed_tempest_plugin.cloud.suspicion import Suspicion, Swap, unchanged
from unaddressed_tempest_plugin.guest.nic import Port
from unaddressed_tempest_plugin.guest.vm import Guest

LOG = logging.getLogger(__name__)
Step = Callable[["Server"], Any]
TASK = "OS-EXT-STS:task_state"


@contextlib.contextmanager
def microversion(version: str | None) -> Iterator[None]:
    with APIMicroversionFixture(compute_microversion=version):
        yield


def as_built(*servers: "Server") -> Iterator["Server"]:
    """Yield each server as it leaves BUILD, so that a slow one does not hide one in ERROR.

    It lists the servers. Showing one would make Nova call Neutron, and so slow the build.
    """
    yield from (server for server in servers if server.built)
    if not (pending := [server for server in servers if not server.built]):
        return
    timeout = pending[0].timeout
    LOG.info("Waiting up to %g s for %s to leave BUILD", timeout, [s.name for s in pending])
    for _ in polling.ticks(timeout, min(server.asked for server in pending)):
        listed = servers[0].servers.list_servers(status="BUILD")["servers"]
        building = {each["id"] for each in listed}
        yield from (server for server in pending if server.id not in building)
        if not (pending := [server for server in pending if server.id in building]):
            return
    slow = min(pending, key=lambda server: len(server.suspicion().ids))  # which needs no control
    task = slow.show().get(TASK)
    with slow.suspicion().on_failure():
        raise ServerError(f"waited {timeout:g} s for {slow} to leave BUILD; its task is {task}")


class Server:
    """A Nova server. `Cloud.boot` also gives it a `guest`, and the `address` of its SSH."""

    guest: Guest
    address: str | None = None
    gateway: "Server | None" = None  # the guest through which that address is reached
    built = False  # whether it was seen to leave BUILD
    private = False  # it runs the user's own image, which we never look into
    host = ""  # Nova's hostId, as of the last wait
    zone = ""  # its availability zone, likewise

    def __init__(
        self,
        clients: Any,
        name: str,
        created: Body,
        image: Image,
        timeout: float,
        suspicion: Callable[[Sequence[Step]], Suspicion] = lambda _: Suspicion((), bool),
        on_volume: bool = False,
    ) -> None:
        self._clients, self.on_volume = clients, on_volume
        self._volumes: set[str] = set()  # those that are to go with it
        self._gone = False
        self.hosts_seen: set[str] = set()
        self.servers, self.interfaces = clients.servers_client, clients.interfaces_client
        self.name, self.image, self.timeout = name, image, timeout
        self.id, self.request_id = created["id"], created.get("request_id")
        self.asked = time.monotonic()  # when Nova was last given work on it
        self._suspicion = suspicion
        self._steps: list[Step] = []  # what was done to it since it was last ACTIVE

    def __str__(self) -> str:
        return f"server {self.name} ({self.id})"

    def suspicion(self) -> Suspicion:
        """For a failure now: a new server would be booted, and taken through the same steps."""
        return self._suspicion(tuple(self._steps))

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
            now = body["status"], body.get(TASK)
            if now[0] == "ERROR" and "ERROR" not in statuses:
                raise ServerError(f"{self} went to ERROR: {fault_of(body)}")
            if now in (("ACTIVE", None), ("SHUTOFF", None)) and now[0] not in statuses:
                raise ServerError(f"waited for {what}, but Nova gave up and left it {now[0]}")
            return now

        what = f"{self} to be {' or '.join(statuses)}"
        with self.suspicion().on_failure():
            polling.until(
                what, state, self.timeout, lambda s: s[0] in statuses and not s[1], self.asked
            )
        self.built = body["status"] != "BUILD"
        self.host, self.zone = body.get("hostId", ""), body.get("OS-EXT-AZ:availability_zone") or ""
        self.hosts_seen |= {self.host} - {""}
        if hasattr(self, "guest"):
            self.guest.host = self.host
        return body

    def perform(self, step: Step) -> Any:
        """What step(server) returns. If it fails, a control takes the same step."""
        self._steps.append(step)
        with self.suspicion().on_failure():
            result = step(self)
        if not isinstance(result, dict) or result["status"] == "ACTIVE":
            self._steps.clear()
        return result

    def do(self, action: Callable[..., object], *statuses: str, **arguments: Any) -> Body:
        """Take an action of the servers client, and wait for its result."""

        def step(server: Server) -> Body:
            action(server.id, **arguments)
            server.asked = time.monotonic()
            return server.wait(*statuses)

        return dict(self.perform(step))

    def ports(self) -> dict[str, Body]:
        """What os-interface shows, by port id."""
        attached = self.interfaces.list_interfaces(self.id)["interfaceAttachments"]
        return {each["port_id"]: each for each in attached}

    def attach(self, port: Port) -> Body:
        def repeat(swap: Swap) -> Body:
            with _suspicion(port, repeat).on_failure():
                return self._attach(swap(port.id))

        return repeat(unchanged)

    def detach(self, port: Port) -> None:
        def repeat(swap: Swap) -> None:
            if (id := swap(port.id)) != port.id:
                self._attach(id)
            with _suspicion(port, repeat).on_failure():
                with contextlib.suppress(exceptions.NotFound):
                    self.interfaces.delete_interface(self.id, id)
                what, asked = f"port {id} to leave {self.name}'s os-interface", time.monotonic()
                polling.until(
                    what, lambda: [*self.ports()], self.timeout, lambda ids: id not in ids, asked
                )

        repeat(unchanged)

    @interrupts.held()
    def _attach(self, port: str) -> Body:
        def send() -> Body:
            return self.interfaces.create_interface(self.id, port_id=port)["interfaceAttachment"]

        return dict(api.create_once("the interface", send, lambda: self.ports().get(port, {})))

    def console(self) -> str:
        return str(self.servers.get_console_output(self.id)["output"])

    def disconnect(self) -> None:
        """Close its SSH connection, if it has one."""
        if hasattr(self, "guest"):
            self.guest.shell.close()

    def start_deleting(self) -> None:
        if self._gone:
            return
        if self.on_volume:  # it may go before the next look, and nothing else names its volume
            with contextlib.suppress(exceptions.TempestException, api.NoAnswer):
                self._show_noting_volumes()
        with contextlib.suppress(exceptions.NotFound):
            self.servers.delete_server(self.id)
            self.asked = time.monotonic()

    def await_deletion(self, timeout: float | None = None, insist: bool = True) -> None:
        """Wait until Nova answers 404, and its root volume is gone too.

        If the server could be restored, force its deletion.
        insist: ask again if Nova gives up, as it does when Neutron is restarting. Else that fails.
        """

        def status() -> str:
            body = self._show_noting_volumes()
            now = str(body["status"])
            if body.get(TASK) or now == "DELETED":
                return now
            if now == "SOFT_DELETED":
                self.servers.force_delete_server(self.id)
                return now
            gave_up = f"Nova gave up deleting {self}, and left it {now}: {fault_of(body)}"
            if not insist:
                raise ServerError(gave_up)
            api.note_retry(gave_up)
            self.servers.delete_server(self.id)
            return now

        timeout = self.timeout if timeout is None else timeout
        if not self._gone:
            with contextlib.suppress(exceptions.NotFound):
                polling.until(f"{self} to go", status, timeout, "DELETED".__eq__, self.asked)
            self._gone = True
        for id in sorted(self._volumes):
            volumes.await_deletion(self._clients.volumes_client_latest, id, timeout)
            self._volumes.remove(id)

    def _show_noting_volumes(self) -> Body:
        """A server that is still being built may get its volume late."""
        with microversion("2.3") if self.on_volume else contextlib.nullcontext():
            body = self.show()
        if self.on_volume:
            self._volumes |= volumes.going_with(body)
        return body


def fault_of(server: Body) -> str:
    return str(server.get("fault", {}).get("message", "no fault given"))


def _suspicion(port: Port, repeat: Callable[[Swap], object]) -> Suspicion:
    return Suspicion([] if port.address else [port.id], repeat)
