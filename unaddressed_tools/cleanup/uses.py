"""What uses what. A marked resource stays if, however indirectly, something that stays uses it."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any


def own_volumes(server: Any) -> list[str]:
    """Those that Nova deletes with the server. They can carry no mark of their own."""
    attached = server.attached_volumes or ()
    return [each["id"] for each in attached if each["id"] and each.get("delete_on_termination")]


class Uses:
    def __init__(self) -> None:
        self._used: dict[str, set[str]] = defaultdict(set)  # by the id of what uses them
        self._servers: set[str] = set()
        self._runs: dict[str, str | None] = {}  # whose mark each resource has

    def add(self, user: str | None, *used: str | None) -> None:
        if user:
            self._used[user].update(filter(None, used))

    def note(self, kind: str, resource: Any, project: str, run: str | None) -> None:
        """resource: as the SDK lists it. A project's servers and routers must precede its ports.

        run: the one whose mark it has, if any.
        """
        id = resource.id
        self._runs[id] = run
        self.add(id, getattr(resource, "qos_policy_id", None))
        match kind:
            case "server":
                self._servers.add(id)
                self.add(id, resource.key_name, getattr(resource.image, "id", None))
                self.add("a lock" if resource.is_locked else None, id)
                for volume in resource.attached_volumes or ():
                    self.add(id, volume["id"])
                    if volume["id"] not in own_volumes(resource):
                        self.add(volume["id"], id)
            case "server group":
                for server in resource.member_ids or ():
                    self.add(server, id)
            case "trunk":
                for port in resource.port_id, *(each["port_id"] for each in resource.sub_ports):
                    self._join(id, port)
            case "floating IP":  # one that forwards ports has only a router
                self.add(resource.port_id or (resource.router_id and "a port forwarding"), id)
            case "port":
                return self._note_port(resource, project)
            case "security group":
                rules = resource.security_group_rules or ()
                self.add(id, *(rule.get("remote_group_id") for rule in rules))
                if resource.name == "default":  # it goes with its project
                    return None
        return self.add(id, project)

    def needed(self, candidates: Collection[str]) -> dict[str, str]:
        """Those of these ids that must stay, each with what needs it."""
        needed: dict[str, str] = {}
        staying = [(id, id) for id in self._used if id not in candidates]
        for id, cause in staying:  # which grows
            for used in self._used.get(id, ()):
                if used in candidates and used not in needed:
                    needed[used] = cause
                    staying.append((used, cause))
        return needed

    def _note_port(self, port: Any, project: str) -> None:
        id, device, owner = port.id, port.device_id, port.device_owner or ""
        if owner.startswith("network:"):  # of Neutron's own, only a router's interface counts
            if "interface" in owner and self._runs[id] not in (None, self._runs.get(device)):
                self._join(id, port.network_id)  # a run's port on a router that it borrowed
                self.add(id, device)
            elif "interface" in owner:
                self._join(device, port.network_id)
                self.add(device, id)
            return
        if device in self._servers and not (port.name or port.description):
            id = device  # Nova made it, and deletes it with the server
        elif device in self._servers or not owner.startswith("compute:"):
            self._join(device, id)
        self.add(id, project, port.network_id, *(port.security_group_ids or ()))

    def _join(self, one: str, other: str) -> None:
        self.add(one, other)
        self.add(other, one)
