# SPDX-License-Identifier: Apache-2.0
"""Boots a set of guests together, and logs in to each."""

import base64
import contextlib
import functools
import logging
import threading
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any

from tempest.lib import exceptions

from unaddressed_tempest_plugin import causes, phases
from unaddressed_tempest_plugin.cloud import images, lookup
from unaddressed_tempest_plugin.cloud.addressed_retry import Swap
from unaddressed_tempest_plugin.cloud.management import Management
from unaddressed_tempest_plugin.cloud.neutron import Body
from unaddressed_tempest_plugin.cloud.nova import Nova
from unaddressed_tempest_plugin.cloud.placement import Placement
from unaddressed_tempest_plugin.cloud.server import Server, as_built
from unaddressed_tempest_plugin.cloud.settings import Image
from unaddressed_tempest_plugin.cloud.vm import Vm
from unaddressed_tempest_plugin.guest import ssh, user_data
from unaddressed_tempest_plugin.guest.jump import Gateway
from unaddressed_tempest_plugin.guest.shell import Shell
from unaddressed_tempest_plugin.guest.vm import CHANGE_THE_DEFAULT, GET_AN_IMAGE, Guest

LOG = logging.getLogger(__name__)

# By image and user: None once a login has worked, or else a failure that every test would meet.
_logins: dict[tuple[str, str], causes.Stopped | None] = {}


class Boot:
    def __init__(self, nova: Nova, management: Callable[[], Management], vms: Sequence[Vm]) -> None:
        self._nova, self._settings, self._vms = nova, nova.settings, vms
        self._managed = [vm for vm in vms if not vm.private]
        self._management = management  # it is made at the first call
        self._ports: dict[str, Body] = {}  # each Vm's management port
        self._cancel = threading.Event()

    def run(self) -> list[Server]:
        forwarder = self._settings.forwarder
        servers = self._boot_all(images.for_endpoints(self._nova.clients, self._settings))
        ours = [server for vm, server in zip(self._vms, servers, strict=True) if not vm.image]
        if any(s.image.id != forwarder.id and not _has_tools(s.guest) for s in ours):
            LOG.warning("[compute] image_ref lacks tools: booting from the forwarder's image")
            self._nova.delete(*servers)
            servers = self._boot_all(forwarder)
        return servers

    def _boot_all(self, endpoint: Image) -> list[Server]:
        def image(vm: Vm) -> Image:
            return vm.image or (self._settings.forwarder if vm.capable else endpoint)

        for each in map(image, self._managed):
            if failure := _logins.get((each.id, each.user)):
                said = f"No server was booted, since SSH failed before: {failure}"
                raise causes.Stopped(said, failure.cause)
        phases.enter("booting")
        if self._managed and not self._settings.config_drive:  # keys come through the router
            self._management().add_router()
        placement = Placement(self._nova, self._vms)
        for vm in sorted(self._vms, key=lambda vm: bool(vm.apart_from)):  # these wait for another
            placement.create(vm, functools.partial(self._create, vm, image(vm)))
        servers = [placement.servers[vm.name] for vm in self._vms]
        self._nova.servers.sort(key=lambda each: servers.index(each) if each in servers else -1)
        for server in as_built(*(each for each in servers if not each.built)):
            server.wait("ACTIVE")
        if self._managed:
            self._log_in_to_all([server for server in servers if not server.private])
        return servers

    def _log_in_to_all(self, servers: list[Server]) -> None:
        """The router and floating IPs are made only now, while the guests start.

        Made earlier, they would keep Neutron busy while the builds wait for it.
        """
        phases.enter("logging in")
        logins: dict[Server, futures.Future[None]] = {}

        def log_in(server: Server) -> None:
            if server.gateway and server.gateway in logins:
                logins[server.gateway].result()  # its failure is this one's too
            image = server.image
            fix = GET_AN_IMAGE if image is self._settings.forwarder else CHANGE_THE_DEFAULT
            server.guest = Guest(server.name, lambda: self._connect(server), image.named, fix)

        with futures.ThreadPoolExecutor(len(servers)) as pool:
            try:
                # The last may become the others' gateway, since tests reboot and move the first.
                for server in reversed(servers):
                    self._management().give_address(server, self._ports[server.name])
                    logins[server] = pool.submit(log_in, server)
                futures.wait(logins.values())
            except BaseException:  # Ctrl-C too: leaving the pool waits for every login
                self._cancel.set()
                raise
        self._remember({server: logins[server].exception() for server in servers})
        for server in servers:
            logins[server].result()

    def _remember(self, ends: dict[Server, BaseException | None]) -> None:
        """ends: how each login ended. One guest's time-out may be bad luck, but not that of all."""
        relevant = {
            server: end
            for vm, (server, end) in zip(self._managed, ends.items(), strict=True)
            # A failure may be that of the test's own user data, or of the gateway.
            if not end
            or (vm.user_data is None and not (server.gateway and ends.get(server.gateway)))
        }
        timed_out = [isinstance(end, ssh.TimedOut) for end in relevant.values()]
        all_timed_out = len(ends) > 1 and all(timed_out)
        for server, end in relevant.items():
            if end is None:
                _logins[server.image.id, server.image.user] = None
            elif isinstance(end, ssh.Refused | ssh.NoSudo) or (
                all_timed_out and isinstance(end, ssh.TimedOut)
            ):
                _logins.setdefault((server.image.id, server.image.user), end)

    def _create(self, vm: Vm, image: Image, **fields: Any) -> Server:
        nics, data = list(vm.ports), vm.user_data
        if not vm.private:
            if vm.name not in self._ports:
                self._ports[vm.name] = self._management().port()
            port, fields["key_name"] = self._ports[vm.name], self._management().key_name
            nics.insert(0 if vm.management_first else len(nics), {"port": port["id"]})
            if data is None:
                is_cirros = images.is_cirros(lookup.image(self._nova.clients, image.id))
                data = user_data.for_image(is_cirros, port["mac_address"]).encode()
        if data:
            fields["user_data"] = base64.b64encode(data).decode()
        if vm.files:  # Nova takes these only below microversion 2.57
            fields["personality"] = [
                {"path": path, "contents": base64.b64encode(contents).decode()}
                for path, contents in vm.files.items()
            ]
        return self._nova.create(vm.name, nics, image, await_guest=self._await_guest, **fields)

    def _await_guest(self, control: Server, swap: Swap) -> None:
        """Until a control's SSH answers, as the server's did. If it never does, go on."""
        if port := self._ports.get(control.name):
            with contextlib.suppress(causes.Stopped, exceptions.RestClientException):
                twin = self._management().neutron.show("port", swap(port["id"]))
                self._management().give_address(control, twin)
                self._connect(control).close()

    def _connect(self, server: Server) -> Shell:
        """By the way that leads to it now, which changes when its gateway is deleted."""
        via = server.gateway
        shell = ssh.connect(
            server.name,
            str(server.address),
            server.image.user,
            self._management().key,
            self._settings.ssh_timeout,
            jump=self._settings.jump_host,
            cancel=self._cancel,
            gateway=Gateway(via.name, str(via.address), via.image.user) if via else None,
            console=server.console,
        )
        return user_data.lock_passwords(shell)


def _has_tools(guest: Guest) -> bool:
    """Whether it can be an endpoint. An image's name does not always tell."""
    return bool(guest.tool("iputils-ping") and guest.tool("tcpdump", "python3"))
