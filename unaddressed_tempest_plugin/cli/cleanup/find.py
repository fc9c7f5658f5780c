"""Finds the resources that carry a run's mark. A name alone never counts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from openstack import exceptions

from unaddressed_tempest_plugin.cloud import marks

SERVER, KEY_PAIR, SERVER_GROUP, IMAGE = "server", "key pair", "server group", "image"
TRUNK, FLOATING_IP, ROUTER, PORT = "trunk", "floating IP", "router", "port"
NETWORK, SECURITY_GROUP, USER, PROJECT = "network", "security group", "user", "project"


@dataclass(frozen=True)
class Leftover:
    kind: str
    id: str
    name: str
    mark: marks.Mark
    connection: Any  # one that may delete it
    project: str
    user: str | None = None  # whose key pair it is, if not the connection's own


def leftovers(connections: Sequence[Any], dynamic: bool) -> list[Leftover]:
    """What is marked, in each connection's project.

    dynamic: whether Tempest makes projects. The connections are then an admin's, and those
        projects are searched too.
    """
    found: list[Leftover] = []
    for connection in connections:
        found += _in_project(connection, connection.current_project_id)
        if dynamic:
            for project in _other_projects(connection):
                if _made_by_tempest(project):
                    found += _with_its_account(connection, project)
    return list({(each.kind, each.id): each for each in found}.values())


def _other_projects(connection: Any) -> list[Any]:
    try:
        projects = list(connection.identity.projects())
    except exceptions.ForbiddenException:
        print("This user may not list projects, so only its own project is searched.")
        return []
    return [each for each in projects if each.id != connection.current_project_id]


def _made_by_tempest(project: Any) -> bool:
    named = re.fullmatch(r".+-\d+", project.name)
    return bool(named) and project.description == f"{project.name}-desc"


def _with_its_account(connection: Any, project: Any) -> list[Leftover]:
    """A project of Tempest's, and its users, are a run's if all that is marked there is."""
    assigned = connection.identity.role_assignments(scope_project_id=project.id, include_names=True)
    users = {
        each.user["id"]: each.user["name"]
        for each in assigned
        if each.user and each.user["name"].startswith(f"{project.name}-")
    }
    found = list(_in_project(connection, project.id, list(users)))
    if len({each.mark.run for each in found}) == 1:
        accounts = [(USER, id, name) for id, name in users.items()]
        accounts.append((PROJECT, project.id, project.name))
        found += [Leftover(*each, found[0].mark, connection, project.id) for each in accounts]
    return found


def _in_project(
    connection: Any, project: str, users: list[str] | None = None
) -> Iterator[Leftover]:
    """users: given when an admin looks into another project, to find their key pairs."""
    for kind, id, name, text in _candidates(connection, project, as_admin=users is not None):
        if mark := marks.read(text):
            yield Leftover(kind, id, name, mark, connection, project)
    for user in [None] if users is None else users:
        for key in connection.compute.keypairs(**({"user_id": user} if user else {})):
            if mark := marks.read(key.name):
                yield Leftover(KEY_PAIR, key.name, "", mark, connection, project, user)


def servers(connection: Any, project: str) -> list[Any]:
    foreign = project != connection.current_project_id
    listed = connection.compute.servers(
        **({"all_projects": True, "project_id": project} if foreign else {})
    )
    return [server for server in listed if server.project_id == project]


def _candidates(connection: Any, project: str, as_admin: bool) -> Iterator[tuple[str, ...]]:
    """Each resource's kind, id and name, and the text that would hold its mark."""
    for server in servers(connection, project):
        yield SERVER, server.id, server.name, (server.metadata or {}).get(marks.KEY, "")
    for group in connection.compute.server_groups(**({"all_projects": True} if as_admin else {})):
        if not as_admin or group.project_id == project:
            yield SERVER_GROUP, group.id, group.name, group.name

    neutron = connection.network
    for kind, listing in (
        (TRUNK, neutron.trunks),
        (FLOATING_IP, neutron.ips),
        (ROUTER, neutron.routers),
        (PORT, neutron.ports),
        (NETWORK, neutron.networks),
        (SECURITY_GROUP, neutron.security_groups),
    ):
        try:
            for each in listing(project_id=project):
                yield kind, each.id, each.name, each.description
        except exceptions.NotFoundException:
            if kind not in (TRUNK, FLOATING_IP, ROUTER):  # Neutron need not have these
                raise

    if not as_admin:
        for image in connection.image.images(owner=project):
            for tag in image.tags or ():
                yield IMAGE, image.id, image.name, tag
