# SPDX-License-Identifier: Apache-2.0
"""The order and the rules of deletion, for the tests and for `unaddressed-tempest cleanup`."""

import contextlib
import logging
from collections.abc import Callable
from typing import Any

from tempest.lib import exceptions
from tempest.lib.common.api_microversion_fixture import APIMicroversionFixture

from unaddressed_tempest_plugin import causes, interrupts, retrying
from unaddressed_tempest_plugin.cloud import api, marks
from unaddressed_tempest_plugin.cloud.errors import ServerError, fault_of, is_gone

LOG = logging.getLogger(__name__)
Body = dict[str, Any]
TASK = "OS-EXT-STS:task_state"
ATTACHED = "os-extended-volumes:volumes_attached"
_WILL_NOT_MARK = exceptions.BadRequest, exceptions.Forbidden, exceptions.NotFound
_TRANSIENT = (
    api.NoAnswer,
    exceptions.Conflict,
    exceptions.Forbidden,  # as Neutron's policy says just after a restart
    exceptions.NotFound,  # likewise, for what is not gone
    exceptions.ServerFault,
    exceptions.Unauthorized,  # the next try has a new token
)

# Servers are only asked to go. They are waited for in the turn of their volumes, so that what
# does not need them gone is deleted meanwhile.
ORDER = (
    *("server", "interface", "floatingip", "router_interface", "router", "keypair"),
    *("volume", "server_group", "image", "trunk", "port", "security_group", "network", "policy"),
    *("user", "project"),
)


class Deletions:
    """The steps that delete what was made. timeout: the seconds for which one is tried again."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout  # 0 once a step has used it up: each later one gets one try
        self._steps: list[tuple[str, Callable[[], object]]] = []

    def add(self, kind: str, step: Callable[[], object]) -> None:
        self._steps.append((kind, step))

    @interrupts.held()
    def create(
        self,
        kind: str,
        send: Callable[[], Body],
        find: Callable[[], list[Body]],
        delete: Callable[[Body], object],
        add: bool = True,
    ) -> Body:
        """What `send` makes. Whatever a request with no clear answer made is found, and deleted.

        add: whether to delete the result too. If not, the caller does, or it goes with its parent.
        """

        def delete_strays() -> None:
            for stray in find():
                delete(stray)

        made = api.create_once(
            f"the {kind}", lambda: [send()], find, lambda: self.add(kind, delete_strays)
        )[0]
        if add:
            self.add(kind, lambda: delete(made))
        return made

    @interrupts.held()
    def run(self) -> None:
        """By ORDER, and the newest first. Any other kind goes after all that was made later.

        If several steps fail, all are logged and the first is raised: it often causes the others.
        """
        turns: list[tuple[int, Callable[[], object]]] = []
        while self._steps:
            kind, step = self._steps.pop()
            latest = max((turn for turn, _ in turns), default=0)
            turns.append((ORDER.index(kind) if kind in ORDER else latest, step))
        turns.sort(key=lambda each: each[0])
        failures = [error for _, step in turns if (error := self._failure_of(step))]
        passed, api.unreported[:] = api.unreported[:1], []
        if failures:
            advice = "Remove what is left with `unaddressed-tempest cleanup`"
            raise causes.Stopped(f"{failures[0]}\n{advice}", causes.CLEANUP) from failures[0]
        if passed:
            raise causes.Stopped(f"{passed[0]}\nA later try deleted it.", causes.REQUEST)

    def _failure_of(self, step: Callable[[], object]) -> Exception | None:
        def is_transient(error: Exception) -> bool:
            return isinstance(error, _TRANSIENT) and not is_gone(error)

        def note(error: Exception) -> None:
            in_use = isinstance(error, exceptions.Conflict)  # no error: its user is being deleted
            (api.note_retry if in_use else api.note_error)(f"a cleanup step failed: {error}")

        try:
            retrying.call(step, is_transient, note, self.timeout, longest_pause=2)
        except Exception as error:
            if not is_gone(error):
                if isinstance(error, (ServerError, *_TRANSIENT)):
                    self.timeout = 0
                LOG.error("Gave up on a cleanup step: %s", error)
                return error
        return None


class ServerDeletion:
    """Deletes a server, and the volumes that are to go with it.

    nova, cinder: Tempest's clients, or others like them. cinder is None if it has no volume.
    mark: for those volumes, since nothing else names them once the server is gone.
    """

    def __init__(self, id: str, name: str, nova: Any, cinder: Any, mark: str) -> None:
        self._id, self._name, self._nova, self._cinder, self._mark = id, name, nova, cinder, mark
        self._volumes: list[str] = []
        self._gone = False

    def start(self) -> bool:
        """Whether Nova was asked."""
        if self._gone:
            return False
        with contextlib.suppress(exceptions.NotFound):
            if self._cinder:  # it may go before the next look
                self._show_marking_volumes()
            self._nova.delete_server(self._id)
            return True
        return False

    def remains(self, insist: bool = True) -> str:
        """What is still there, if anything. A server that could be restored is deleted by force.

        insist: ask again if Nova gives up, as it does when Neutron is restarting. Else that fails.
        """
        with contextlib.suppress(exceptions.NotFound):
            if not self._gone and (server := self._show_marking_volumes())["status"] != "DELETED":
                if not server.get(TASK):
                    self._ask_again(server, insist)
                return f"the server, {server['status']}"
        self._gone = True
        left = {id: state for id in self._volumes if (state := volume_remains(self._cinder, id))}
        self._volumes = list(left)
        return ", ".join(left.values())

    def _ask_again(self, server: Body, insist: bool) -> None:
        if (status := server["status"]) == "SOFT_DELETED":
            self._nova.force_delete_server(self._id)
            return
        gave_up = f"Nova gave up deleting {self._name}, and left it {status}: {fault_of(server)}"
        if not insist:
            raise ServerError(gave_up)
        (api.note_error if status == "ERROR" else api.note_retry)(gave_up)
        self._nova.delete_server(self._id)

    def _show_marking_volumes(self) -> Body:
        """A server that is still being built may get its volume late."""
        with APIMicroversionFixture("2.3") if self._cinder else contextlib.nullcontext():
            server = dict(self._nova.show_server(self._id)["server"])
        for id in own_volumes(server) if self._cinder else ():
            if id not in self._volumes:
                with contextlib.suppress(*_WILL_NOT_MARK):
                    self._cinder.create_volume_metadata(id, {marks.KEY: self._mark})
                self._volumes.append(id)
        return server


def own_volumes(server: Body) -> list[str]:
    """The ids of the volumes that are to be deleted with it. Nova tells from microversion 2.3."""
    return [each["id"] for each in server.get(ATTACHED, ()) if each.get("delete_on_termination")]


def volume_remains(cinder: Any, id: str) -> str:
    """For one whose server is gone. Nova only logs its own failure to delete it, so this does."""
    with contextlib.suppress(exceptions.NotFound):
        status = cinder.show_volume(id)["volume"]["status"]
        if status == "error_deleting":
            raise ServerError(f"Cinder failed to delete volume {id}: ask an admin to")
        if status in ("available", "error"):
            api.note_retry(f"Nova left volume {id} {status}; deleting it")
            try:
                cinder.delete_volume(id)
            except exceptions.BadRequest as error:  # as when Nova has just asked too
                status += f" ({error.resp_body})"
        return "" if status == "deleted" else f"volume {id}, {status}"
    return ""


def delete_port(neutron: Any, id: str) -> None:
    """For one that no server has. If Nova failed to release it, Neutron refuses a member."""
    try:
        neutron.delete_resource(f"/ports/{id}")
    except exceptions.Forbidden:
        neutron.update_resource(f"/ports/{id}", {"port": {"device_owner": ""}})
        neutron.delete_resource(f"/ports/{id}")
