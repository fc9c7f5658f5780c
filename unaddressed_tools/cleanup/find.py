"""Finds the resources that carry a run's mark, and what uses them. A name alone never counts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from openstack import exceptions

from unaddressed_tempest_plugin.cloud import marks
from unaddressed_tools.cleanup.uses import Uses, own_volumes

SERVER, KEY_PAIR, SERVER_GROUP, IMAGE = "server", "key pair", "server group", "image"
TRUNK, FLOATING_IP, ROUTER, PORT = "trunk", "floating IP", "router", "port"
NETWORK, SECURITY_GROUP, USER, PROJECT = "network", "security group", "user", "project"
VOLUME, QOS_POLICY = "volume", "QoS policy"


@dataclass(frozen=True)
class Leftover:
    kind: str
    id: str
    name: str
    mark: marks.Mark
    connection: Any  # one that may delete it
    project: str
    user: str | None = None  # whose key pair it is, if not the connection's own


@dataclass
class Search:
    leftovers: dict[str, Leftover] = field(default_factory=dict)  # by id
    uses: Uses = field(default_factory=Uses)
    unmarked: dict[str, str] = field(default_factory=dict)  # the names of Tempest's projects, by id

    def own_project(self, connection: Any) -> None:
        self._resources(connection, connection.current_project_id, [None])

    def other_projects(self, connection: Any) -> None:
        """Those that a run made, and those that Tempest made, in which a run may have been."""
        try:
            projects = list(connection.identity.projects())
        except exceptions.ForbiddenException:
            print("This user may not list projects, so only its own project is searched.")
            return
        elsewhere = tuple(f"{region}-{marks.KEY}" for region in _other_regions(connection))
        for project in projects:
            text = project.description or ""
            if project.id == connection.current_project_id or text.startswith(elsewhere):
                continue
            if mark := marks.read(text):
                self._account(connection, project, mark)
            elif re.fullmatch(r".+-\d+", project.name) and text == f"{project.name}-desc":
                self.unmarked[project.id] = project.name
                users = [each.user["id"] for each in _roles(connection, project) if each.user]
                self._resources(connection, project.id, users)

    def _account(self, connection: Any, project: Any, mark: marks.Mark) -> None:
        self._add(Leftover(PROJECT, project.id, project.name, mark, connection, project.id))
        keystone, users = connection.identity, []
        for user in keystone.users(domain_id=project.domain_id, name=project.name):
            if own_mark := marks.read(user.description):
                users.append(user.id)
                self._add(Leftover(USER, user.id, user.name, own_mark, connection, project.id))
                self.uses.add(user.id, project.id)
                self.uses.add(project.id, user.id)
                for role in keystone.role_assignments(user_id=user.id):
                    self.uses.add(role.scope.get("project", {}).get("id"), user.id)
        for role in _roles(connection, project):
            self.uses.add((role.user or role.group)["id"], project.id)
        if any(
            each["type"] in ("block-storage", "volumev3") for each in connection.service_catalog
        ):
            for volume in connection.block_storage.volumes(
                all_projects=True, project_id=project.id
            ):
                self.uses.add(volume.id, volume.project_id)
        self._resources(connection, project.id, users)

    def _resources(self, connection: Any, project: str, users: list[Any]) -> None:
        """users: whose key pairs to look at. None is the connection's own user."""
        for kind, each, texts in _listed(connection, project):
            mark = max(filter(None, map(marks.read, texts)), key=lambda m: m.time, default=None)
            self.uses.note(kind, each, project, mark.run if mark else None)
            if mark:
                self._add(Leftover(kind, each.id, each.name, mark, connection, project))
                for volume in own_volumes(each) if kind == SERVER else ():
                    self._add(
                        Leftover(VOLUME, volume, f"of {each.name}", mark, connection, project)
                    )
        for user in users:
            for key in connection.compute.keypairs(**({"user_id": user} if user else {})):
                self.uses.add(key.name, user)
                if found := marks.read(key.name):
                    self._add(Leftover(KEY_PAIR, key.name, "", found, connection, project, user))

    def _add(self, leftover: Leftover) -> None:
        self.leftovers[leftover.id] = leftover


def _roles(connection: Any, project: Any) -> Any:
    return connection.identity.role_assignments(scope_project_id=project.id)


def _other_regions(connection: Any) -> set[str]:
    """Regions share Keystone, but from here nothing tells whether their runs have ended."""
    neutrons = [each for each in connection.service_catalog if each["type"] == "network"]
    regions = [endpoint.get("region") for each in neutrons for endpoint in each["endpoints"]]
    return set(regions) - {connection.config.get_region_name("network") or next(iter(regions), "")}


def _listed(connection: Any, project: str) -> Iterator[tuple[str, Any, list[str]]]:
    """Each resource, after its kind, and the texts that would hold its mark. Servers come first."""
    nova, neutron = connection.compute, connection.network
    foreign = project != connection.current_project_id
    for server in nova.servers(
        **({"all_projects": True, "project_id": project} if foreign else {})
    ):
        if server.project_id == project:
            yield SERVER, server, [(server.metadata or {}).get(marks.KEY, "")]
    for group in nova.server_groups(**({"all_projects": True} if foreign else {})):
        if not foreign or group.project_id == project:
            yield SERVER_GROUP, group, [group.name]
    for kind, listing in (
        (TRUNK, neutron.trunks),
        (FLOATING_IP, neutron.ips),
        (ROUTER, neutron.routers),
        (PORT, neutron.ports),
        (NETWORK, neutron.networks),
        (SECURITY_GROUP, neutron.security_groups),
        (QOS_POLICY, neutron.qos_policies),
    ):
        try:
            for each in listing(project_id=project):
                yield kind, each, [each.description]
        except exceptions.ForbiddenException:
            if kind != QOS_POLICY:  # who may not list them has made none
                raise
        except exceptions.NotFoundException:
            if kind not in (TRUNK, FLOATING_IP, ROUTER, QOS_POLICY):  # Neutron need not have these
                raise
    for image in connection.image.images(owner=project):
        yield IMAGE, image, image.tags or []
