"""Deletes leftovers in an order that works, going on past any error."""

import contextlib
from collections.abc import Sequence
from typing import Any

from openstack import exceptions

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import credentials
from unaddressed_tools.cleanup import find
from unaddressed_tools.cleanup.find import Leftover

_PATIENCE = 180  # seconds for a server to go, or for a resource to stop being in use
_ORDER = (
    *(find.SERVER, find.VOLUME, find.KEY_PAIR, find.SERVER_GROUP, find.IMAGE),
    *(find.TRUNK, find.FLOATING_IP, find.ROUTER, find.PORT, find.NETWORK, find.SECURITY_GROUP),
    *(find.QOS_POLICY, find.USER, find.PROJECT),
)


class _InUse(Exception):
    """By something that is not ours."""


def turn(leftover: Leftover) -> int:
    return _ORDER.index(leftover.kind)


def all_of(leftovers: Sequence[Leftover]) -> list[str]:
    """Returns a line for each one that could not be deleted."""
    problems: list[str] = []
    unfinished: set[str] = set()  # projects

    def attempt(step: Any, leftover: Leftover, *arguments: object) -> bool:
        what = f"delete {leftover.kind} {leftover.id}"
        try:
            with credentials.asking(what), contextlib.suppress(exceptions.NotFoundException):
                step(leftover, *arguments)
            return True
        except BadInput as error:
            problems.append(str(error))
        except (_InUse, waiting.Timeout) as error:
            problems.append(f"cannot {what}: {error}")
        unfinished.add(leftover.project)
        return False

    # All servers start to go at once.
    servers = [each for each in leftovers if each.kind == find.SERVER]
    for server in [each for each in servers if attempt(_start_deleting, each)]:
        attempt(_await_deletion, server)
    for each in sorted(leftovers, key=turn):
        if each.kind in (find.USER, find.PROJECT) and each.project in unfinished:
            problems.append(f"{each.kind} {each.name} stays until its resources are deleted")
        elif each.kind == find.VOLUME:
            attempt(_await_volume, each)
        elif each.kind != find.SERVER:
            attempt(_delete_when_free, each, 0 if problems else _PATIENCE)
    return problems


def _start_deleting(server: Leftover) -> None:
    server.connection.compute.delete_server(server.id)


def _await_deletion(server: Leftover) -> None:
    """Until Nova answers 404. It is asked again if it gives up, or keeps the server to restore."""
    nova = server.connection.compute

    def status() -> str:
        now = nova.get_server(server.id)
        if not now.task_state and now.status != "DELETED":
            nova.delete_server(server.id, force=now.status == "SOFT_DELETED")
        return str(now.status)

    waiting.until("it to go", status, _PATIENCE, "DELETED".__eq__, interval=2)


def _await_volume(volume: Leftover) -> None:
    """Until Cinder answers 404. Nova leaves one behind if Cinder stumbles, or the build failed."""
    cinder, state = volume.connection.block_storage, ""
    for _ in waiting.ticks(_PATIENCE, 1):
        state = cinder.get_volume(volume.id).status
        if state == "error_deleting":
            break
        if state in ("available", "error"):
            try:
                cinder.delete_volume(volume.id)
            except exceptions.BadRequestException as error:  # as when Nova has just asked too
                state = f"{state} ({error.details})"
    raise _InUse(
        f"it is still {state}. With its server gone, `cleanup` will not find it again: "
        f"run `openstack volume delete {volume.id}`"
    )


def _delete_when_free(leftover: Leftover, timeout: float) -> None:
    for _ in waiting.ticks(timeout, 1):
        try:
            return _delete(leftover)
        except exceptions.ConflictException as error:
            last = error
    raise last


def _delete(leftover: Leftover) -> None:
    connection, id = leftover.connection, leftover.id
    match leftover.kind:
        case find.KEY_PAIR:
            connection.compute.delete_keypair(id, user_id=leftover.user)
        case find.SERVER_GROUP:
            connection.compute.delete_server_group(id)
        case find.IMAGE:
            connection.image.delete_image(id)
        case find.TRUNK:
            connection.network.delete_trunk(id)
        case find.FLOATING_IP:
            connection.network.delete_ip(id)
        case find.ROUTER:
            _delete_router(connection.network, id)
        case find.PORT:
            _delete_port(connection, id)
        case find.NETWORK:
            connection.network.delete_network(id)
        case find.SECURITY_GROUP:
            connection.network.delete_security_group(id)
        case find.QOS_POLICY:
            connection.network.delete_qos_policy(id)
        case find.USER:
            connection.identity.delete_user(id)
        case find.PROJECT:
            for group in connection.network.security_groups(project_id=id, name="default"):
                connection.network.delete_security_group(group.id)
            connection.identity.delete_project(id)


def _delete_router(neutron: Any, id: str) -> None:
    for port in list(neutron.ports(device_id=id)):
        if "interface" in port.device_owner:
            with contextlib.suppress(exceptions.NotFoundException):
                neutron.remove_interface_from_router(id, None, port.id)
    neutron.delete_router(id)


def _delete_port(connection: Any, id: str) -> None:
    port = connection.network.get_port(id)
    if "interface" in (port.device_owner or "") and port.device_id:  # of a borrowed router
        with contextlib.suppress(exceptions.NotFoundException):
            connection.network.remove_interface_from_router(port.device_id, None, id)
    if (port.device_owner or "").startswith("compute:") and port.device_id:
        with contextlib.suppress(exceptions.NotFoundException):
            server = connection.compute.get_server(port.device_id)
            raise _InUse(f"server {server.name} ({server.id}) has it")
        # Nova failed to release the port, and a member cannot delete a server's port.
        connection.network.update_port(id, device_owner="")
    connection.network.delete_port(id)
