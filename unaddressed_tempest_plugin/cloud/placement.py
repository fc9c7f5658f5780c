# SPDX-License-Identifier: Apache-2.0
"""Puts a guest on a given compute host, or off another guest's where the cloud can do that."""

import logging
from collections.abc import Callable, Sequence

from tempest.lib import exceptions

from unaddressed_tempest_plugin.cloud import errors
from unaddressed_tempest_plugin.cloud.neutron import Body
from unaddressed_tempest_plugin.cloud.nova import Nova
from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.cloud.vm import Vm

LOG = logging.getLogger(__name__)


class Placement:
    """For the Vms of one boot. It uses Nova's DifferentHostFilter, or else anti-affinity groups.

    All members of such a group get different hosts, and a server can join only one. So on a cloud
    of two hosts, only the first guest that must avoid another can join that one's group. A later
    one shares a new group with a placeholder, which is a short-lived server on the host to avoid.

    A member cannot count the hosts. Where Nova finds no other, the guest boots wherever it can.
    """

    def __init__(self, nova: Nova, vms: Sequence[Vm]) -> None:
        self.servers: dict[str, Server] = {}
        self._nova, self._by_filter = nova, nova.settings.different_host_filter
        self._avoided = {vm.apart_from for vm in vms}
        self._groups: dict[str, str] = {}  # by the name of each member
        self._placeholders: list[Server] = []
        self._possible = True

    def create(self, vm: Vm, make: Callable[..., Server]) -> None:
        """make: asks Nova for the server, with the fields that it is given."""
        fields: Body = {"host": vm.host} if vm.host else {}
        if vm.group:  # a server can join only one
            self.servers[vm.name] = make(**fields, scheduler_hints={"group": vm.group})
            return None
        # Only once the other is built does the scheduler know where it is.
        avoid = self.servers[vm.apart_from] if vm.apart_from else None
        if avoid and not avoid.built:
            avoid.wait("ACTIVE")
        if self._possible and (avoid or (vm.name in self._avoided and not self._by_filter)):
            before = list(self._nova.servers)
            try:
                server = make(**fields, scheduler_hints=self._hints(vm, avoid))
                if avoid:
                    server.wait("ACTIVE")
                self.servers[vm.name] = server
                return self._delete_placeholders()
            except (errors.ServerError, exceptions.Forbidden, exceptions.OverLimit) as error:
                if isinstance(error, errors.ServerError) and not errors.found_no_host(error):
                    raise
                LOG.warning("%s gets no host of its own: %s", vm.name, error)
            self._possible, self._placeholders = False, []
            self._nova.delete(*(each for each in self._nova.servers if each not in before))
        self.servers[vm.name] = make(**fields)

    def _hints(self, vm: Vm, avoid: Server | None) -> Body:
        if avoid and self._by_filter:
            return {"different_host": [avoid.id]}
        if avoid and vm.apart_from:
            self._groups[vm.name] = self._group_that_avoids(vm.apart_from, avoid.host)
        else:
            self._groups[vm.name] = self._nova.new_group()
        return {"group": self._groups[vm.name]}

    def _group_that_avoids(self, other: str, host: str) -> str:
        if other not in self._groups:
            raise ValueError(f"the Vm {other} has a group, so no Vm can be apart_from it")
        others_group = self._groups[other]
        members = list(self._groups.values()).count(others_group)
        if members == 1:
            return others_group
        group, image = self._nova.new_group(), self._nova.settings.endpoint
        for _ in range(members):
            placeholder = self._nova.create(
                "placeholder", [], image, scheduler_hints={"group": group}
            )
            if placeholder.wait("ACTIVE")["hostId"] == host:
                self._delete_placeholders()  # the earlier ones, which are on other hosts
                self._placeholders = [placeholder]
                return group
            self._placeholders.append(placeholder)
        # Each placeholder found another host, so there are enough hosts for one more member.
        self._delete_placeholders()
        return others_group

    def _delete_placeholders(self) -> None:
        self._nova.delete(*self._placeholders)
        self._placeholders = []
