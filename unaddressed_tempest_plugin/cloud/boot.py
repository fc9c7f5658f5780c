"""Boots a set of guests together, and logs in to each."""

import functools
import threading
from collections.abc import Sequence
from concurrent import futures
from typing import TYPE_CHECKING

from oslo_log import log

from unaddressed_tempest_plugin.cloud import images
from unaddressed_tempest_plugin.cloud.neutron import Body
from unaddressed_tempest_plugin.cloud.placement import Placement
from unaddressed_tempest_plugin.cloud.server import Server, as_built
from unaddressed_tempest_plugin.cloud.settings import Image
from unaddressed_tempest_plugin.cloud.vm import Vm
from unaddressed_tempest_plugin.guest import ssh
from unaddressed_tempest_plugin.guest.vm import CHANGE_THE_DEFAULT, GET_AN_IMAGE, Guest

if TYPE_CHECKING:
    from unaddressed_tempest_plugin.cloud.cloud import Cloud

LOG = log.getLogger(__name__)


class Boot:
    def __init__(self, cloud: "Cloud", vms: Sequence[Vm]) -> None:
        self._cloud, self._settings, self._vms = cloud, cloud.settings, vms
        self._management = cloud.management
        self._ports: dict[str, Body] = {}  # each Vm's management port
        self._addresses: dict[str, str] = {}
        self._cancel = threading.Event()

    def run(self) -> list[Server]:
        if not self._settings.config_drive:  # the guests fetch their key through the router
            self._management.add_router()
        servers = self._boot_all()
        if any(s.image is not self._image(vm) for s, vm in zip(servers, self._vms, strict=True)):
            LOG.warning("[compute] image_ref lacks tools: booting from the forwarder's image")
            self._cloud.delete(*servers)
            servers = self._boot_all()
        return servers

    def _boot_all(self) -> list[Server]:
        placement = Placement(self._cloud, self._vms)
        servers: dict[str, Server] = {}
        for vm in self._vms:
            with placement.fields(vm, servers) as fields:
                servers[vm.name] = self._create(vm, fields)
        hosts = {each: each.settle("ACTIVE")["hostId"] for each in as_built(*servers.values())}
        # The router and floating IPs are made only now, while the guests start. Made earlier, they
        # would keep Neutron busy while the builds wait for it.
        with futures.ThreadPoolExecutor() as pool:
            try:
                logins = [
                    pool.submit(self._log_in, server, self._give_address(server), hosts[server])
                    for server in servers.values()
                ]
                futures.wait(logins)
            except BaseException:  # Ctrl-C too: leaving the pool waits for every login
                self._cancel.set()
                raise
        for login in logins:
            login.result()
        return list(servers.values())

    def _image(self, vm: Vm) -> Image:
        if vm.capable:
            return self._settings.forwarder
        return images.for_endpoints(self._cloud.clients, self._settings)

    def _create(self, vm: Vm, fields: Body) -> Server:
        if vm.name not in self._ports:
            self._ports[vm.name] = self._management.port()
        nics = list(vm.ports)
        nics.insert(0 if vm.management_first else len(nics), {"port": self._ports[vm.name]["id"]})
        key_name = self._management.key_name
        return self._cloud.server(
            vm.name, *nics, image=self._image(vm), key_name=key_name, **fields
        )

    def _give_address(self, server: Server) -> str:
        if server.name not in self._addresses:
            self._addresses[server.name] = self._management.address(self._ports[server.name])
        server.address = self._addresses[server.name]
        return server.address

    def _log_in(self, server: Server, address: str, host: str) -> None:
        settings, image = self._settings, server.image
        connect = functools.partial(
            ssh.connect,
            server.name,
            address,
            image.user,
            self._management.key,
            settings.ssh_timeout,
            jump=settings.jump_host,
            cancel=self._cancel,
        )
        fix = GET_AN_IMAGE if image is settings.forwarder else CHANGE_THE_DEFAULT
        server.guest = Guest(server.name, connect, image.named, fix)
        server.guest.host = host
        images.note_tools(image, server.guest)
