# SPDX-License-Identifier: Apache-2.0
"""Deletes leftovers by the tests' own order and rules, going on past any error."""

import contextlib
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from tempest.lib import exceptions

from unaddressed_tempest_plugin import retrying, waiting
from unaddressed_tempest_plugin.cloud import api, deletion, marks
from unaddressed_tempest_plugin.cloud.errors import ServerError
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import words
from unaddressed_tools.cleanup.client import Client, asking
from unaddressed_tools.cleanup.find import INTERFACES, KINDS, Resource, Search

_TIMEOUT = 180  # seconds for all servers to go, or for a resource to stop being in use
Remains = Callable[[], str]  # says what is left of a server or a volume that is being deleted
T = TypeVar("T")


class Removal:
    """search: lists the cloud anew. Only that shows what has gone, since a proxy may say "done"."""

    def __init__(self, search: Callable[[], Search]) -> None:
        self.left: set[Resource] = set()  # what could not be deleted
        self._search = search

    def delete(self, leftovers: Sequence[Resource]) -> None:
        """Says at once why one cannot be deleted."""
        accounts = [each for each in leftovers if each.kind in ("user", "project")]
        self._delete([each for each in leftovers if each not in accounts])
        unfinished = {each.project for each in self.left}
        for each in accounts:
            if each.project in unfinished:
                self._fail(each, f"{each} stays until its resources are deleted")
        self._delete([each for each in accounts if each not in self.left])

    def _delete(self, leftovers: Sequence[Resource]) -> None:
        going: dict[Resource, Remains] = {}
        for kind in deletion.ORDER:
            for each in leftovers:
                if each.kind == kind and (remains := self._try(each, partial(self._start, each))):
                    going[each] = remains
            if kind == "volume" and going:
                self._wait(going)
        listed = self._search().resources if leftovers else {}
        for each in leftovers:
            if each.id in listed and each not in self.left:
                self._fail(each, f"cannot delete {each}: it is still listed after its deletion")

    def _start(self, leftover: Resource) -> Remains | None:
        id, client = leftover.id, leftover.client()
        if leftover.kind == "server":
            mark, cinder = leftover.body["metadata"][marks.KEY], leftover.client("block_storage")
            server = deletion.ServerDeletion(id, str(leftover), client, cinder, mark)
            server.start()
            return server.remains
        if leftover.kind == "volume":
            return partial(deletion.volume_remains, client, id)
        timeout = 0 if self.left else _TIMEOUT  # what is left may be what uses it
        retrying.call(partial(_delete, leftover, client), _is_in_use, api.note_retry, timeout)
        return None

    def _wait(self, going: dict[Resource, Remains]) -> None:
        states = dict.fromkeys(going, "")
        for _ in waiting.ticks(_TIMEOUT, waiting.API_INTERVAL):
            states = {each: state for each in states if (state := self._try(each, going[each]))}
            if not states:
                return
        for each, state in states.items():
            self._fail(each, f"cannot delete {each}: after {_TIMEOUT} s, there is still {state}")

    def _try(self, leftover: Resource, step: Callable[[], T]) -> T | None:
        try:
            with asking(f"delete {leftover}"), contextlib.suppress(exceptions.NotFound):
                return step()
        except BadInput as error:
            self._fail(leftover, str(error))
        return None

    def _fail(self, leftover: Resource, why: str) -> None:
        self.left.add(leftover)
        print(words.printable(why), file=sys.stderr)


def _is_in_use(error: Exception) -> bool:
    return isinstance(error, exceptions.Conflict)


def _delete(leftover: Resource, client: Client) -> None:
    id, query = leftover.id, {}
    match leftover.kind:
        case "keypair":
            query = {"user_id": leftover.body["user_id"]}
        case "router":
            if leftover.body.get("routes"):  # they hold on to its interfaces
                client.update_resource(f"/routers/{id}", {"router": {"routes": []}})
            for port in list(client.list("/ports", device_id=id)):
                _take_off_its_router(client, port)
        case "port":
            port = client.send("GET", f"/ports/{id}", key="port")["port"]
            _take_off_its_router(client, port)
            if port.get("device_owner", "").startswith("compute:") and port["device_id"]:
                with contextlib.suppress(exceptions.NotFound):
                    leftover.client("compute").show_server(port["device_id"])
                    raise ServerError(f"server {port['device_id']} has it")
            return deletion.delete_port(client, id)
        case "project":
            neutron = leftover.client("network")
            for group in list(neutron.list("/security-groups", project_id=id, name="default")):
                neutron.delete_resource(f"/security-groups/{group['id']}")
    client.send("DELETE", f"{KINDS[leftover.kind].path}/{id}", **query)


def _take_off_its_router(neutron: Client, port: deletion.Body) -> None:
    if port.get("device_owner") in INTERFACES and port["device_id"]:
        with contextlib.suppress(exceptions.NotFound):
            path = f"/routers/{port['device_id']}/remove_router_interface"
            neutron.update_resource(path, {"port_id": port["id"]})
