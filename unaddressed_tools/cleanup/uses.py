# SPDX-License-Identifier: Apache-2.0
"""What uses what. A marked resource stays if, however indirectly, something that stays uses it."""

import ipaddress
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from unaddressed_tempest_plugin.cloud import deletion, marks
from unaddressed_tempest_plugin.cloud.neutron import lets_everything_out
from unaddressed_tools.cleanup.find import INTERFACES, KINDS, Resource, Search

# Earlier releases wrote no mark on this subnet. It counts only on a network that has one.
_ROUTED_SUBNET = re.compile(r"(^|-)unaddressed-routed-\d+$")


class Uses:
    """A resource of Neutron's uses each one whose id it holds, and all use their project."""

    def __init__(self, search: Search) -> None:
        self._resources, self._test_projects = search.resources, search.test_projects
        self._used: dict[str, set[str]] = defaultdict(set)  # by the id of what uses them
        self._parts: set[str] = set()  # each stays or goes with what it is a part of
        for resource in self._resources.values():
            self._note(resource)

    def needed(self, candidates: Collection[str]) -> dict[str, str]:
        """Those of these ids that must stay, each with what needs it."""
        needed: dict[str, str] = {}
        going = {*candidates, *self._parts}
        staying = [(id, str(self._resources.get(id, id))) for id in self._used if id not in going]
        for id, cause in staying:  # which grows
            for used in self._used.get(id, set()) & going - needed.keys():
                needed[used] = cause
                staying.append((used, cause))
        return {id: cause for id, cause in needed.items() if id in candidates}

    def _note(self, resource: Resource) -> None:
        id, body = resource.id, resource.body
        match resource.kind:
            case "server":
                self._note_server(resource)
            case "server_group":
                self._add_users(id, *body.get("members") or ())
            case "keypair":
                self._add(id, body["user_id"])
            case "volume":
                self._add_users(id, *(each["server_id"] for each in body.get("attachments", ())))
            case "snapshot":
                self._add(id, body["volume_id"])
            case "user":
                self._add(resource.project, id)
            case "role":
                who = (body.get("user") or body["group"])["id"]
                if project := body["scope"].get("project", {}).get("id"):
                    self._add(who, project)
                    self._add(project, who)
                return
            case "port" if not self._note_port(resource):
                return
            case "trunk":
                self._add_users(id, body.get("port_id"), *_strings(body["sub_ports"]))
            case "floatingip":  # one that forwards ports has only a router
                forwarding = body.get("router_id") and "a port forwarding"
                self._add_users(id, body.get("port_id") or forwarding)
            case "router":
                next_hops = {route["nexthop"] for route in body.get("routes") or ()}
                if next_hops and next_hops - self._spare_addresses():
                    self._add_users(id, "a static route")
                self._add_users(id, "a conntrack helper" if body.get("conntrack_helpers") else None)
            case "network":
                self._add_users(id, *body.get("subnets") or ())
            case "subnet" if resource.mark or _ROUTED_SUBNET.search(body["name"]):
                self._add_part(id, body["network_id"])
            case "rbac" if self._is_our_policy(body):
                self._add_part(id, body["object_id"])
            case "security_group" if body["name"] == "default":
                self._add_part(id, resource.project)
            case "security_group" if resource.mark:
                for rule in body.get("security_group_rules", ()):
                    if not (marks.read(rule.get("description")) or lets_everything_out(rule)):
                        self._add(f"security group rule {rule['id']}", id)
        if KINDS[resource.kind].service == "network":
            self._add(id, *_strings(body))
        self._add(id, resource.project)

    def _note_server(self, server: Resource) -> None:
        id, body = server.id, server.body
        self._add(id, body.get("key_name"), (body.get("image") or {}).get("id"))
        self._add_users(id, "a lock" if body.get("locked") else None)
        attached = body.get(deletion.ATTACHED, ())
        is_its_disk = len(attached) == 1 and not body.get("image")
        for volume in (each["id"] for each in attached):
            known = self._resources[volume].body if volume in self._resources else {}
            # A user may attach one with delete_on_termination too. Nova gives its own no name.
            is_novas = not known.get("name") and (
                known.get("snapshot_id") or known.get("bootable") != "false"
            )
            if volume in deletion.own_volumes(body) and (is_its_disk or is_novas):
                self._add_part(volume, id)
            else:
                self._add(f"volume {volume}", id, volume)

    def _spare_addresses(self) -> set[str]:
        """The one of each marked subnet through which a test's route leads. No port has it."""
        subnets = (each for each in self._resources.values() if each.kind == "subnet" and each.mark)
        cidrs = filter(None, (each.body.get("cidr") for each in subnets))
        return {str(ipaddress.ip_network(cidr)[-2]) for cidr in cidrs}

    def _note_port(self, port: Resource) -> bool:
        """Whether it counts. Of Neutron's own, only a router's interface does."""
        id, device, owner = port.id, port.body.get("device_id"), port.body.get("device_owner") or ""
        network, on = port.body.get("network_id"), self._resources.get(device or "")
        is_plain = not (port.body.get("name") or port.body.get("description"))
        if owner.startswith("network:"):
            if owner not in INTERFACES:
                return False
            self._add_users(id, network)
            if device and is_plain:
                self._add_part(id, device)
        elif on or not owner.startswith("compute:"):  # or else its server may be gone
            self._add_users(id, device)
            if on and on.kind == "server" and is_plain and self._is_marked(network):
                self._add_part(id, on.id)  # Nova made it
        return True

    def _is_our_policy(self, policy: deletion.Body) -> bool:
        """Its network names it. Those of earlier releases only lead to another test account."""
        network = self._resources.get(policy["object_id"])
        if not network or network.kind != "network":
            return False
        target = policy.get("target_tenant") or policy["target_project"]
        return marks.shared_with(target) in (network.body.get("description") or "") or (
            target in self._test_projects and policy["action"] == "access_as_shared"
        )

    def _is_marked(self, id: str | None) -> bool:
        return id in self._resources and bool(self._resources[id].mark)

    def _add(self, user: str, *used: str | None) -> None:
        self._used[user].update(filter(None, used))

    def _add_users(self, used: str, *users: str | None) -> None:
        for user in filter(None, users):
            self._add(user, used)

    def _add_part(self, part: str, whole: str) -> None:
        self._parts.add(part)
        self._add(part, whole)
        self._add(whole, part)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
