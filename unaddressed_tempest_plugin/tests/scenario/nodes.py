# SPDX-License-Identifier: Apache-2.0
"""The servers of the user's appliance, with their NICs in the order that it wants."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tempest.lib import exceptions

from unaddressed_tempest_plugin.cloud import errors, marks
from unaddressed_tempest_plugin.cloud.cloud import Cloud, Image, Vm
from unaddressed_tempest_plugin.cloud.network import Network
from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.guest.nic import Port
from unaddressed_tempest_plugin.settings.appliance import WIRES, Appliance

_NO_ROOM = exceptions.Forbidden, exceptions.OverLimit, errors.ServerError


@dataclass(eq=False)
class Node:
    name: str
    server: Server
    legs: list[Port]  # on net1 and on net2
    started: float | None = field(default_factory=time.monotonic)  # None while it is off
    last_console: str | None = None  # from just before it was stopped


class Nodes:
    """One node, or a pair. Making this boots them, and waits until Nova calls them ACTIVE.

    One node is in an affinity group, and a pair in an anti-affinity group. Through that group,
    `replace` aims at the node's host.
    """

    def __init__(self, cloud: Cloud, wanted: Appliance, nets: Sequence[Network]) -> None:
        self._cloud, self._wanted = cloud, wanted
        self._group: str | None = None
        with contextlib.suppress(*_NO_ROOM):
            policy = "anti-affinity" if wanted.peer_user_data else "affinity"
            self._group = cloud.nova.new_group(policy)
        by_name = {net.name: net for net in nets}
        self._networks = [cloud.wire(n) if n in WIRES else by_name.get(n) for n in wanted.nics]
        self._secured = self._management_fields() if "management" in wanted.nics else {}
        self.all = [self._boot(name, user_data) for name, user_data in wanted.nodes.items()]

    def stop(self, node: Node) -> None:
        with contextlib.suppress(exceptions.RestClientException):  # a cloud may offer no console
            node.last_console = node.server.console()  # Nova has none of a server that is off
        node.server.do(node.server.servers.stop_server, "SHUTOFF")
        node.started = None

    def start(self, node: Node) -> None:
        node.server.do(node.server.servers.start_server, "ACTIVE")
        node.started = time.monotonic()

    def replace(self, node: Node, await_free: Callable[[Port], None]) -> Server:
        """Boot our forwarder on the node's legs, with any other node off."""
        for other in self.all:
            if other is not node and other.started:
                self.stop(other)
        if self._group and len(self.all) == 1:
            with contextlib.suppress(*_NO_ROOM):  # it keeps the group on that host meanwhile
                hints = {"group": self._group}
                self._cloud.server("placeholder", scheduler_hints=hints).wait("ACTIVE")
        self._cloud.delete(node.server)
        node.started = None
        for port in node.legs:
            await_free(port)
        return self._cloud.boot(Vm("middle", node.legs, capable=True, group=self._group))[0]

    def _management_fields(self) -> dict[str, object]:
        """The nodes reach each other and the outside. Nobody reaches their default passwords."""
        fields: dict[str, object] = {"network_id": self._cloud.management.network}
        if self._cloud.management.group:
            group = self._cloud.closed_group("appliance")
            self._cloud.neutron.add_rule(group, "ingress", "IPv4", remote_group_id=group)
            fields["security_groups"] = [group]
        return fields

    def _boot(self, name: str, user_data: bytes | None) -> Node:
        nics: list[Port | dict[str, str]] = [
            network.unaddressed_port()
            if network
            else {"port": self._cloud.neutron.create("port", "management", **self._secured)["id"]}
            for network in self._networks
        ]
        ports = {nic.network: nic for nic in nics if isinstance(nic, Port)}
        image, files = Image(self._wanted.image, self._wanted.flavor), self._wanted.files
        vm = Vm(name, nics, image=image, user_data=user_data, group=self._group, files=files)
        try:
            (server,) = self._cloud.boot(vm)
        except errors.ServerError as error:
            if not (name == "peer" and vm.group and errors.found_no_host(error)):
                raise
            # A member cannot count the hosts. Where Nova finds no other, it boots wherever it can.
            self._cloud.delete(*(each for each in self._cloud.servers if each.name == name))
            vm.group = self._group = None
            (server,) = self._cloud.boot(vm)
        return Node(name, server, [ports["net1"], ports["net2"]])


def keep_console(node: Node) -> str:
    """In a private file, since it may show secrets. Returns a line that says where."""
    try:
        text = (not node.started and node.last_console) or node.server.console()
        folder = marks.state_folder()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(
            suffix=".log", prefix="console-", dir=folder, delete=False
        ) as file:
            file.write(text.encode())
    except Exception as error:  # it must not hide the failure
        return f"\nThe {node.name}'s console log could not be kept: {error}"
    return f"\nThe {node.name}'s console log is in {file.name}"
