"""Deletes leftovers by the tests' own order and rules, going on past any error."""

import contextlib
import functools
import operator
import sys
from collections.abc import Callable, Sequence

from tempest.lib import exceptions

from unaddressed_tempest_plugin import retrying, waiting
from unaddressed_tempest_plugin.cloud import api, deletion, marks
from unaddressed_tempest_plugin.cloud.errors import ServerError
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import words
from unaddressed_tools.cleanup.client import Client, asking
from unaddressed_tools.cleanup.find import INTERFACES, KINDS, Resource, Search

_PATIENCE = 180  # seconds for all servers to go, or for a resource to stop being in use


class Removal:
    """search: lists the cloud anew. Only that shows what has gone, since a proxy may say "done"."""

    def __init__(self, search: Callable[[], Search]) -> None:
        self.left: dict[str, Resource] = {}  # what could not be deleted, by id
        self._search = search
        self._going: list[tuple[Resource, Callable[[], str]]] = []  # each with what remains of it

    def delete(self, leftovers: Sequence[Resource]) -> None:
        """Says at once why one cannot be deleted."""
        accounts = [each for each in leftovers if each.kind in ("user", "project")]
        self._delete([each for each in leftovers if each not in accounts])
        unfinished = {each.project for each in self.left.values()}
        for each in accounts:
            if each.project in unfinished:
                self._fail(each, f"{each} stays until its resources are deleted")
        self._delete([each for each in accounts if each.id not in self.left])

    def _delete(self, leftovers: Sequence[Resource]) -> None:
        for kind in deletion.ORDER:
            for each in leftovers:
                if each.kind == kind:
                    self._attempt(each, functools.partial(self._start, each))
            if kind == "volume" and self._going:
                self._await_all()
        listed = self._search().resources if leftovers else {}
        for each in leftovers:
            if each.id in listed and each.id not in self.left:
                self._fail(
                    each, f"cannot delete {each}: the answer was yes, but it is still listed"
                )

    def _start(self, leftover: Resource) -> None:
        id, client = leftover.id, leftover.client()
        if leftover.kind == "server":
            mark, cinder = leftover.body["metadata"][marks.KEY], leftover.client("block_storage")
            server = deletion.ServerDeletion(id, str(leftover), client, cinder, mark)
            server.start()
            self._going.append((leftover, server.remains))
        elif leftover.kind == "volume":
            self._going.append((leftover, lambda: deletion.volume_remains(client, id)))
        else:
            patience = 0 if self.left else _PATIENCE
            retrying.call(lambda: _delete(leftover, client), _is_in_use, api.note_retry, patience)

    def _await_all(self) -> None:
        states: list[object] = []

        def look() -> list[object]:
            seen = [(each, self._attempt(*each)) for each in self._going]
            self._going = [each for each, state in seen if state]
            states[:] = [state for _, state in seen if state]
            return states

        with contextlib.suppress(waiting.Timeout):
            waiting.until("the servers to go", look, _PATIENCE, operator.not_, waiting.API_INTERVAL)
        for (each, _), state in zip(self._going, states, strict=True):
            self._fail(each, f"cannot delete {each}: after {_PATIENCE} s, there is still {state}")
        self._going = []

    def _attempt(self, leftover: Resource, step: Callable[[], object]) -> object:
        try:
            with asking(f"delete {leftover}"), contextlib.suppress(exceptions.NotFound):
                return step()
        except BadInput as error:
            self._fail(leftover, str(error))
        return None

    def _fail(self, leftover: Resource, why: str) -> None:
        self.left[leftover.id] = leftover
        print(words.printable(why), file=sys.stderr)


def _is_in_use(error: Exception) -> bool:
    return isinstance(error, exceptions.Conflict)


def _delete(leftover: Resource, client: Client) -> None:
    id, query = leftover.id, {}
    match leftover.kind:
        case "keypair":
            query = {"user_id": leftover.body["user_id"]}
        case "router":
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
