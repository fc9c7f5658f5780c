# SPDX-License-Identifier: Apache-2.0
"""Lists all that is in the projects, and reads the marks. A name alone never counts."""

import contextlib
import dataclasses
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tempest.lib import exceptions

from unaddressed_tempest_plugin.cloud import deletion, marks
from unaddressed_tempest_plugin.cloud.deletion import Body
from unaddressed_tools.cleanup.client import Client, CutShort, asking
from unaddressed_tools.facts import Facts


class Kind(NamedTuple):
    title: str
    path: str
    service: str = "network"
    extension: str = ""  # Neutron's, without which there is no such kind


KINDS = {
    "server": Kind("server", "/servers", "compute"),
    "server_group": Kind("server group", "/os-server-groups", "compute"),
    "keypair": Kind("key pair", "/os-keypairs", "compute"),
    "volume": Kind("volume", "/volumes", "block_storage"),
    "image": Kind("image", "/images", "image"),
    "user": Kind("user", "/users", "identity"),
    "project": Kind("project", "/projects", "identity"),
    "network": Kind("network", "/networks"),
    "port": Kind("port", "/ports"),
    "security_group": Kind("security group", "/security-groups"),
    "floatingip": Kind("floating IP", "/floatingips", extension="router"),
    "router": Kind("router", "/routers", extension="router"),
    "trunk": Kind("trunk", "/trunks", extension="trunk"),
    "policy": Kind("QoS policy", "/qos/policies", extension="qos"),
    # These are never deleted by themselves, but may be on what is.
    "snapshot": Kind("volume snapshot", "/snapshots", "block_storage"),
    "role": Kind("role assignment", "/role_assignments", "identity"),
    "subnet": Kind("subnet", "/subnets"),
    "rbac": Kind("RBAC policy", "/rbac-policies", extension="rbac-policies"),
    "subnetpool": Kind("subnet pool", "/subnetpools", extension="subnet_allocation"),
    "address_scope": Kind("address scope", "/address-scopes", extension="address-scope"),
    "address_group": Kind("address group", "/address-groups", extension="address-group"),
    "ndp_proxy": Kind("NDP proxy", "/ndp_proxies", extension="l3-ndp-proxy"),
    "local_ip": Kind("local IP", "/local_ips", extension="local_ip"),
    "log": Kind("network log", "/log/logs", extension="logging"),
    "vpn": Kind("VPN service", "/vpn/vpnservices", extension="vpnaas"),
    "firewall": Kind("firewall group", "/fwaas/firewall_groups", extension="fwaas_v2"),
    "tap_service": Kind("tap service", "/taas/tap_services", extension="taas"),
    "tap_flow": Kind("tap flow", "/taas/tap_flows", extension="taas"),
}
INTERFACES = (  # the device_owner of a router's port on a subnet
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
)
_PORTS_OF = {"network": "network_id", "router": "device_id", "server": "device_id"}


@dataclasses.dataclass(eq=False)
class Resource:
    kind: str
    id: str
    body: Body
    project: str
    mark: marks.Mark | None
    connection: Any  # the one that listed it

    def __str__(self) -> str:
        return f"{KINDS[self.kind].title} {self.id}"

    def client(self, service: str = "") -> Client:
        return Client(self.connection, service or KINDS[self.kind].service)


class Search:
    """all_projects: also look in those that a run or Tempest made."""

    def __init__(self, connections: Sequence[Any], all_projects: bool) -> None:
        self.resources: dict[str, Resource] = {}  # by id
        self.unmarked: dict[str, str] = {}  # the names of Tempest's projects, by id
        self.notes: list[str] = []
        self.cut_short = False
        self._projects: set[str] = set()  # those that were searched
        with asking("list what is in the cloud"):
            for connection in connections:
                self._connection, self._has_cinder = connection, Facts(connection).block_storage()
                listed = Client(connection, "network").list("/extensions")
                self._extensions = {each["alias"] for each in listed}
                self._search(connection.current_project_id, [None])
                if all_projects:
                    self._search_other_projects()
        admins = {each.current_project_id for each in connections if all_projects}
        self.test_projects = self._projects - admins  # of the accounts that tests use

    def leftovers(self) -> list[tuple[marks.Mark, Resource]]:
        """What has a mark and is deleted by itself, in the order of deletion."""
        every = self.resources.values()
        with_a_server = {id for each in every for id in deletion.own_volumes(each.body)}
        found = [e for e in every if e.project in self._projects and e.id not in with_a_server]
        return [(e.mark, e) for kind in deletion.ORDER for e in found if e.kind == kind and e.mark]

    def _search_other_projects(self) -> None:
        projects: list[Body] = []
        try:
            projects.extend(Client(self._connection, "identity").list("/projects"))
        except exceptions.Forbidden:
            self.notes.append("This user may not list projects, so only its own is searched.")
        except CutShort:
            self.cut_short = True
            self.notes.append("Keystone's list of projects was cut short: raise its list_limit.")
        elsewhere = tuple(f"{region}-{marks.KEY}" for region in _other_regions(self._connection))
        for project in projects:
            id, name, text = project["id"], project["name"], project.get("description") or ""
            if id == self._connection.current_project_id or text.startswith(elsewhere):
                continue
            if marks.read(text):
                self._store("project", id, [project])
                named = self._list("user", id, domain_id=project["domain_id"], name=name)
                users = [user.id for user in named if user.mark]
                for user in users:
                    self._list("role", id, **{"user.id": user})
                self._list("role", id, **{"scope.project.id": id})
                self._search(id, users)
            elif re.fullmatch(r".+-\d+", name) and text == f"{name}-desc":
                self.unmarked[id] = name
                roles = self._list("role", id, **{"scope.project.id": id})
                self._search(id, [role.body["user"]["id"] for role in roles if "user" in role.body])

    def _search(self, project: str, users: Sequence[str | None]) -> None:
        """users: whose key pairs to look at. None is the connection's own user."""
        self._projects.add(project)
        foreign = project != self._connection.current_project_id
        scope = {"all_tenants": 1, "project_id": project} if foreign else {}
        found = self._list("server", project, "/detail", **scope)
        self._list("server_group", project, **{"all_projects": 1} if foreign else {})
        self._list("image", project, owner=project)
        for user in users:
            self._list("keypair", project, user_id=user)
        for kind in ("volume", "snapshot") if self._has_cinder else ():
            with contextlib.suppress(exceptions.Forbidden):  # who may not list them has made none
                self._list(kind, project, "/detail", **scope)
        for kind in (kind for kind in KINDS if KINDS[kind].service == "network"):
            found += self._list_in_neutron(kind, project)
        for each in found:
            if each.mark and each.kind in _PORTS_OF:  # such a port may be another project's
                self._list("port", project, **{_PORTS_OF[each.kind]: each.id})
            elif each.kind == "floatingip" and each.body.get("port_forwardings"):
                # Only the list of its own is sure to name the ports.
                path = f"/floatingips/{each.id}/port_forwardings"
                each.body["port_forwardings"] = list(each.client().list(path))

    def _list_in_neutron(self, kind: str, project: str) -> list[Resource]:
        extension, is_made = KINDS[kind].extension, kind in deletion.ORDER
        offered = not extension or extension in self._extensions
        try:
            if extension and not is_made:  # not every plugin can filter by project
                return self._list(kind, project) if offered else []
            return self._list(kind, project, project_id=project)
        except exceptions.NotFound:  # Neutron also says so while it restarts
            if offered:
                raise
        except exceptions.Forbidden:  # who may not list them has made none
            if extension in ("", "router", "trunk"):
                raise
        return []

    def _list(self, kind: str, project: str, suffix: str = "", /, **query: Any) -> list[Resource]:
        listed = Client(self._connection, KINDS[kind].service).list(
            KINDS[kind].path + suffix, **query
        )
        if kind == "keypair":
            listed = ({**e["keypair"], "id": e["keypair"]["name"], **query} for e in listed)
        return self._store(kind, project, listed)

    def _store(self, kind: str, project: str, bodies: Iterable[Body]) -> list[Resource]:
        found = []
        for body in bodies:
            id = str(body) if kind == "role" else body["id"]
            owner = body.get("tenant_id") or body.get("project_id") or project
            found.append(Resource(kind, id, body, owner, _mark_of(kind, body), self._connection))
            if id not in self.resources or owner == project:  # its owner's login may delete it
                self.resources[id] = found[-1]
        return found


def _mark_of(kind: str, body: Body) -> marks.Mark | None:
    if kind == "image":
        found = filter(None, map(marks.read, body.get("tags") or ()))
        return max(found, key=lambda mark: mark.time, default=None)
    if kind in ("server", "volume"):
        return marks.read((body.get("metadata") or {}).get(marks.KEY))
    return marks.read(body.get("name" if kind in ("server_group", "keypair") else "description"))


def _other_regions(connection: Any) -> set[str]:
    """Regions share Keystone, but from here nothing tells whether their runs have ended."""
    neutrons = [each for each in connection.service_catalog if each["type"] == "network"]
    regions = [endpoint.get("region") for each in neutrons for endpoint in each["endpoints"]]
    return set(regions) - {connection.config.get_region_name("network") or next(iter(regions), "")}
