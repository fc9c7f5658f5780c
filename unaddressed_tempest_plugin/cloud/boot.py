"""Boots a set of guests together, and logs in to each."""

import base64
import functools
import logging
import threading
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any

from unaddressed_tempest_plugin.cloud import images
from unaddressed_tempest_plugin.cloud.management import Management
from unaddressed_tempest_plugin.cloud.neutron import Body
from unaddressed_tempest_plugin.cloud.nova import Nova
from unaddressed_tempest_plugin.cloud.placement import Placement
from unaddressed_tempest_plugin.cloud.server import Server, as_built
from unaddressed_tempest_plugin.cloud.settings import Image
from unaddressed_tempest_plugin.cloud.vm import Vm
from unaddressed_tempest_plugin.guest import ssh, user_data
from unaddressed_tempest_plugin.guest.vm import CHANGE_THE_DEFAULT, GET_AN_IMAGE, Guest

LOG = logging.getLogger(__name__)


class Boot:
    def __init__(self, nova: Nova, management: Callable[[], Management], vms: Sequence[Vm]) -> None:
        self._nova, self._settings, self._vms = nova, nova.settings, vms
        self._managed = [vm for vm in vms if not vm.private]
        if self._managed:
            self._management = management()
        self._ports: dict[str, Body] = {}  # each Vm's management port
        self._addresses: dict[str, str] = {}
        self._cancel = threading.Event()

    def run(self) -> list[Server]:
        if self._managed and not self._settings.config_drive:  # keys come through the router
            self._management.add_router()
        forwarder = self._settings.forwarder
        servers = self._boot_all(images.for_endpoints(self._nova.clients, self._settings))
        ours = [server for vm, server in zip(self._vms, servers, strict=True) if not vm.image]
        if any(s.image.id != forwarder.id and not images.has_tools(s.guest) for s in ours):
            LOG.warning("[compute] image_ref lacks tools: booting from the forwarder's image")
            self._nova.delete(*servers)
            servers = self._boot_all(forwarder)
        return servers

    def _boot_all(self, endpoint: Image) -> list[Server]:
        placement = Placement(self._nova, self._vms)
        for vm in sorted(self._vms, key=lambda vm: bool(vm.apart_from)):  # those have to wait
            image = vm.image or (self._settings.forwarder if vm.capable else endpoint)
            placement.create(vm, functools.partial(self._create, vm, image))
        servers = [placement.servers[vm.name] for vm in self._vms]
        self._nova.servers.sort(key=lambda each: servers.index(each) if each in servers else -1)
        for server in as_built(*servers):
            server.settle("ACTIVE")
        # The router and floating IPs are made only now, while the guests start. Made earlier, they
        # would keep Neutron busy while the builds wait for it.
        with futures.ThreadPoolExecutor() as pool:
            try:
                logins = [
                    pool.submit(self._log_in, server, self._give_address(server))
                    for server in servers
                    if not server.private
                ]
                futures.wait(logins)
            except BaseException:  # Ctrl-C too: leaving the pool waits for every login
                self._cancel.set()
                raise
        for login in logins:
            login.result()
        return servers

    def _create(self, vm: Vm, image: Image, **fields: Any) -> Server:
        nics, data = list(vm.ports), vm.user_data
        if not vm.private:
            if vm.name not in self._ports:
                self._ports[vm.name] = self._management.port()
            port, fields["key_name"] = self._ports[vm.name], self._management.key_name
            nics.insert(0 if vm.management_first else len(nics), {"port": port["id"]})
            if data is None:
                is_cirros = images.is_cirros(images.show(self._nova.clients, image.id))
                data = user_data.for_image(is_cirros, port["mac_address"]).encode()
        if data:
            fields["user_data"] = base64.b64encode(data).decode()
        server = self._nova.create(vm.name, nics, image, **fields)
        server.private = vm.private
        return server

    def _give_address(self, server: Server) -> str:
        if server.name not in self._addresses:
            self._addresses[server.name] = self._management.address(self._ports[server.name])
        server.address = self._addresses[server.name]
        return server.address

    def _log_in(self, server: Server, address: str) -> None:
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
        server.guest = Guest(
            server.name, lambda: user_data.lock_passwords(connect()), image.named, fix
        )
        server.guest.host = server.host
