# SPDX-License-Identifier: Apache-2.0
"""One Nova server: its status, and what can be done to it."""

import contextlib
import dataclasses
import operator
import time
from collections.abc import Callable, Iterator
from typing import Any

from tempest.lib import exceptions
from tempest.lib.common.api_microversion_fixture import APIMicroversionFixture

from unaddressed_tempest_plugin import interrupts, waiting
from unaddressed_tempest_plugin.cloud import api, marks
from unaddressed_tempest_plugin.cloud.addressed_retry import (
    RetryWithAddressedPorts,
    Swap,
    unchanged,
)
from unaddressed_tempest_plugin.cloud.deletion import TASK, Body, ServerDeletion
from unaddressed_tempest_plugin.cloud.errors import ServerError, fault_of
from unaddressed_tempest_plugin.cloud.settings import Image
from unaddressed_tempest_plugin.guest.nic import Port
from unaddressed_tempest_plugin.guest.vm import Guest

Repeat = Callable[["Server", Swap], object]  # does something to a control, which has other ports


def microversion(version: str | None) -> APIMicroversionFixture:
    return APIMicroversionFixture(compute_microversion=version)


def as_built(*servers: "Server") -> Iterator["Server"]:
    """Yield each server as it leaves BUILD, so that a slow one does not hide one in ERROR.

    It lists the servers. Showing one would make Nova call Neutron, and so slow the build.
    """
    yield from (server for server in servers if server.built)
    pending = [server for server in servers if not server.built]
    began = time.monotonic()

    def building() -> list[Server]:
        listed = {each["id"] for each in slow.servers.list_servers(status="BUILD")["servers"]}
        return [server for server in pending if server.id in listed]

    def some_have_left(still: list[Server]) -> bool:
        return still != pending

    while pending:
        # A time-out names one with no unaddressed port, if any is slow: that needs no control.
        slow = min(pending, key=lambda server: len(server.retry().ids))
        what, left = f"{slow} to leave BUILD", max(0, slow.timeout - int(time.monotonic() - began))
        try:
            still = slow.poll(what, building, some_have_left, left)
        except ServerError:
            said = f"waited {slow.timeout:g} s for {what}; its task is {slow.show().get(TASK)}"
            with slow.retry().on_failure():
                raise ServerError(said) from None
        for server in pending:
            if server not in still:
                server.built = True
                yield server
        pending = still


class Server:
    """A Nova server. `Cloud.server` and `Cloud.boot` make it.

    id, name, image: Nova's id, the test's name for it, and the Image that it boots from.
    guest: the Guest in it, once `Cloud.boot` has logged in.
    address: where its SSH is reached. gateway: the Server through which, if any.
    host, zone: Nova's hostId and its availability zone, as of the last wait.
    """

    address: str | None = None
    gateway: "Server | None" = None

    def __init__(
        self,
        clients: Any,
        name: str,
        created: Body,
        image: Image,
        timeout: float,
        retry: Callable[["Server"], RetryWithAddressedPorts],
        await_guest: Repeat,
        on_volume: bool,
        private: bool,
    ) -> None:
        self.servers, self.interfaces = clients.servers_client, clients.interfaces_client
        self._retry, self._await_guest = retry, await_guest
        self.id, self.request_id = created["id"], created.get("request_id")
        self.name, self.image, self.timeout = name, image, timeout
        self.on_volume = on_volume
        self.private = private  # it runs the user's own image, which we never look into
        self.host = self.zone = ""
        self.hosts_seen: set[str] = set()
        self.built = False  # whether it was seen to leave BUILD
        self.seen_at = 0.0  # when the last wait for it ended, by time.monotonic
        self.history: tuple[Repeat, ...] = ()  # each step since its boot, for a control to repeat
        self.attached: set[Port] = set()  # the ports in those steps
        self._guest: Guest | None = None
        self._asked = time.monotonic()  # when Nova was last given work on it
        cinder = clients.volumes_client_latest if on_volume else None
        self._deletion = ServerDeletion(self.id, str(self), self.servers, cinder, marks.new())

    def __repr__(self) -> str:
        return f"server {self.name} ({self.id})"

    @property
    def logged_in(self) -> bool:
        """Whether it has a `guest`."""
        return self._guest is not None

    @property
    def guest(self) -> Guest:
        if self._guest is None:
            raise AttributeError(f"{self} has no guest, since Cloud.boot has not logged in to it")
        return self._guest

    @guest.setter
    def guest(self, guest: Guest) -> None:
        self._guest, guest.host = guest, self.host

    def retry(self) -> RetryWithAddressedPorts:
        """For a failure now: a new server would be booted, and taken through the same steps."""
        return self._retry(self)

    def show(self) -> Body:
        """What Nova says of it now."""
        return dict(self.servers.show_server(self.id)["server"])

    def poll(
        self,
        what: str,
        look: Callable[[], Any],
        good: Callable[[Any], object],
        timeout: float | None = None,
    ) -> Any:
        """As `waiting.until`, for what is the cloud's to do: a time-out is no failed assertion.

        what, look, good: as there. timeout: in seconds; by default, [compute] build_timeout.
        """
        timeout, interval = self.timeout if timeout is None else timeout, waiting.API_INTERVAL
        time.sleep(max(0, self._asked + interval - time.monotonic()))  # the first interval
        try:
            return waiting.until(what, look, timeout, good, interval, growth=1.1)
        except waiting.Timeout as error:
            raise ServerError(str(error)) from None

    def wait(self, *statuses: str) -> Body:
        """Wait until it has no task, and return what Nova says of it. ERROR fails at once.

        statuses: it must then have one of these, such as "ACTIVE".
        """
        next(as_built(self))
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
        with self.retry().on_failure():
            self.poll(what, state, lambda now: now[0] in statuses and not now[1])
        self.host, self.zone = body.get("hostId", ""), body.get("OS-EXT-AZ:availability_zone") or ""
        self.hosts_seen |= {self.host} - {""}
        self.seen_at = time.monotonic()
        if self._guest:
            self._guest.host = self.host
        return body

    def perform(self, step: Callable[["Server"], Any]) -> Any:
        """Take a step, and return its result. If it or a later one fails, a control takes it too.

        step: is given this server, or the control.
        """
        before = self.history
        self.history = after = (*before, lambda control, _: control.perform(step))
        try:
            with self.retry().on_failure():
                result = step(self)
        finally:
            self.history = before  # without a step that failed, or the steps inside one
        self.history = after
        return result

    def do(self, action: Callable[..., object], *statuses: str, **arguments: Any) -> Body:
        """Perform an action, wait for its result, and return what Nova then says of the server.

        action: a method of Tempest's servers client, such as reboot_server.
        statuses: as for `wait`.
        arguments: the action's, after the server's id.
        """

        def step(server: Server) -> Body:
            action(server.id, **arguments)
            server._asked = time.monotonic()
            return server.wait(*statuses)

        return dict(self.perform(step))

    def ports(self) -> dict[str, Body]:
        """What os-interface shows, by port id."""
        attached = self.interfaces.list_interfaces(self.id)["interfaceAttachments"]
        return {each["port_id"]: each for each in attached}

    def attach(self, port: Port) -> Body:
        """Attach a port, and return Nova's record of that. `Cloud.attach` also detaches it.

        port: one that no server has.
        """

        def repeat(swap: Swap) -> Body:
            with _retry_here(port, repeat).on_failure():
                return self._attach(swap(port.id))

        attachment = repeat(unchanged)
        self.attached.add(port)
        self.history += (lambda control, swap: control.attach(_swapped(port, swap)),)
        return attachment

    def detach(self, port: Port) -> None:
        """Detach a port, and wait until Nova no longer lists it.

        port: one that this server has.
        """

        def repeat(swap: Swap) -> None:
            if (id := swap(port.id)) != port.id:
                self._attach(id)
            with _retry_here(port, repeat).on_failure():
                with contextlib.suppress(exceptions.NotFound):
                    self.interfaces.delete_interface(self.id, id)
                what, self._asked = f"port {id} to leave {self.name}", time.monotonic()
                self.poll(what, lambda: [*self.ports()], lambda ids: id not in ids)

        repeat(unchanged)
        self.history += (
            self._await_guest,  # one that is still booting does not let go of a NIC
            lambda control, swap: control.detach(_swapped(port, swap)),
        )

    @interrupts.held()
    def _attach(self, port: str) -> Body:
        def send() -> Body:
            return self.interfaces.create_interface(self.id, port_id=port)["interfaceAttachment"]

        return dict(api.create_once("the interface", send, lambda: self.ports().get(port, {})))

    def console(self) -> str:
        """Its console log."""
        return str(self.servers.get_console_output(self.id)["output"] or "")

    def disconnect(self) -> None:
        """Close its SSH connection, if it has one."""
        if self._guest:
            self._guest.shell.close()

    def start_deleting(self) -> None:
        """Ask Nova to delete it, and do not wait."""
        if self._deletion.start():
            self._asked = time.monotonic()

    def await_deletion(self, timeout: float | None = None, insist: bool = True) -> None:
        """Wait until Nova answers 404, and its root volume is gone too.

        timeout: in seconds; by default, [compute] build_timeout.
        insist: ask again if Nova gives up, as it does when Neutron is restarting. Else that fails.
        """
        self.poll(f"{self} to go", lambda: self._deletion.remains(insist), operator.not_, timeout)


def _retry_here(port: Port, repeat: Callable[[Swap], object]) -> RetryWithAddressedPorts:
    return RetryWithAddressedPorts([] if port.address else [port.id], repeat)


def _swapped(port: Port, swap: Swap) -> Port:
    return dataclasses.replace(port, id=swap(port.id))
