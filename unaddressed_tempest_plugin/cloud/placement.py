"""Puts a guest on a given compute host, or keeps it off another guest's."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from unaddressed_tempest_plugin import interrupts
from unaddressed_tempest_plugin.cloud.neutron import Body
from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.cloud.vm import Vm

if TYPE_CHECKING:
    from unaddressed_tempest_plugin.cloud.cloud import Cloud


class Placement:
    """For the Vms of one boot. It uses Nova's DifferentHostFilter, or else anti-affinity groups.

    All members of such a group get different hosts, and a server can join only one. So on a cloud
    of two hosts, only the first guest that must avoid another can join that one's group. A later
    one shares a new group with a placeholder, which is a short-lived server on the host to avoid.
    """

    def __init__(self, cloud: "Cloud", vms: Sequence[Vm]) -> None:
        self._cloud = cloud
        self._avoided = {vm.apart_from for vm in vms}
        self._groups: dict[str, str] = {}  # by the name of each member
        self._placeholders: list[Server] = []

    @contextlib.contextmanager
    def fields(self, vm: Vm, servers: dict[str, Server]) -> Iterator[Body]:
        """What to add to Nova's request. In the block, create the server and add it to servers."""
        fields: Body = {"host": vm.host} if vm.host else {}
        if hints := self._hints(vm, servers):
            fields["scheduler_hints"] = hints
        yield fields
        if self._placeholders:
            servers[vm.name].wait("ACTIVE")
            self._delete_placeholders()

    def _hints(self, vm: Vm, servers: dict[str, Server]) -> Body:
        if vm.apart_from:
            other = servers[vm.apart_from]
            host = other.wait("ACTIVE")["hostId"]  # only then does the scheduler know where it is
            if self._cloud.settings.different_host_filter:
                return {"different_host": [other.id]}
            self._groups[vm.name] = self._group_that_avoids(other, host, servers)
        elif vm.name in self._avoided and not self._cloud.settings.different_host_filter:
            self._groups[vm.name] = self._new_group()
        else:
            return {}
        return {"group": self._groups[vm.name]}

    def _group_that_avoids(self, other: Server, host: str, servers: dict[str, Server]) -> str:
        others_group = self._groups[other.name]
        members = [name for name, group in self._groups.items() if group == others_group]
        if len(members) == 1:
            return others_group
        for name in members:
            servers[name].wait("ACTIVE")
        group = self._new_group()
        for _ in members:
            placeholder = self._cloud.server("placeholder", scheduler_hints={"group": group})
            if placeholder.wait("ACTIVE")["hostId"] == host:
                self._delete_placeholders()  # the earlier ones, which are on other hosts
                self._placeholders = [placeholder]
                return group
            self._placeholders.append(placeholder)
        # Each placeholder found another host, so there are enough hosts for one more member.
        self._delete_placeholders()
        return others_group

    def _delete_placeholders(self) -> None:
        self._cloud.delete(*self._placeholders)
        self._placeholders = []

    @interrupts.held()
    def _new_group(self) -> str:
        client, neutron = self._cloud.clients.server_groups_client, self._cloud.neutron
        name = neutron.marked_name("apart")

        def delete() -> None:  # by name, in case the answer to the request is lost
            for group in client.list_server_groups()["server_groups"]:
                if group["name"] == name:
                    client.delete_server_group(group["id"])

        neutron.at_close(delete)
        made = client.create_server_group(name=name, policies=["anti-affinity"])
        return str(made["server_group"]["id"])
