# SPDX-License-Identifier: Apache-2.0
"""Neutron's resources by kind. What is made here is deleted at cleanup."""

import uuid
from collections.abc import Callable
from typing import Any

from tempest.lib import exceptions
from tempest.lib.common.utils import data_utils

from unaddressed_tempest_plugin import claims, interrupts
from unaddressed_tempest_plugin.cloud import api, deletion, errors, lookup, marks
from unaddressed_tempest_plugin.cloud.addressed_retry import (
    RetryWithAddressedPorts,
    Swap,
    swapped,
    unchanged,
)
from unaddressed_tempest_plugin.cloud.deletion import Body

UNNAMED = ("floatingip", "security_group_rule")
_CAN_BE_DOWN = ("network", "port", "router", "trunk")
_EXTENSION_OF = {
    "port_security_enabled": "port-security",
    "stateful": "stateful-security-group",
    "mtu": "net-mtu-writable",
}


class Neutron:
    """One account's requests to Neutron. clients: Tempest's client manager for the account."""

    def __init__(self, clients: Any, deletions: deletion.Deletions, prefix: str) -> None:
        self._clients, self.client = clients, clients.networks_client
        self.deletions, self.prefix = deletions, prefix
        self.made: list[tuple[str, Body]] = []  # each kind and resource, as it was created
        self._deleted: set[str] = set()

    @property
    def unaddressed(self) -> set[str]:
        """The ids of the ports that were made with no address."""
        return {body["id"] for kind, body in self.made if kind == "port" and not body["fixed_ips"]}

    def name(self, label: str) -> str:
        return str(data_utils.rand_name(f"unaddressed-{label}", prefix=self.prefix))

    def marked_name(self, label: str) -> str:
        """A name for a resource that has no other place for the run's mark."""
        return f"{self.name(label)}-{marks.new()}"

    def description(self, mark: str) -> str:
        """Unique, so that a resource can be found even if the answer to its POST was lost."""
        return f"{self.prefix}-unaddressed-{uuid.uuid4()}-{mark}"

    def if_offered(self, **fields: Any) -> Body:
        """Those of these fields whose extension Neutron has. It would refuse the others."""
        offered = lookup.extensions(self._clients)
        return {name: value for name, value in fields.items() if _EXTENSION_OF[name] in offered}

    def create(self, kind: str, label: str = "", /, bulk: Any = False, **fields: Any) -> Body:
        """kind: as Neutron calls one, such as security_group. label: a word for its name.

        bulk: make this one resource through the bulk form of the request.
        """
        if not (kind == "port" and fields.get("fixed_ips") == []):
            return self._with_control(lambda each: self._post(kind, label, each, bulk), fields)

        def repeat(swap: Swap) -> None:
            like = {name: value for name, value in fields.items() if name != "fixed_ips"}
            like["network_id"] = swap(fields["network_id"])
            self.create(kind, label, bulk, **(fields if swap is unchanged else like))

        retry = RetryWithAddressedPorts([fields["network_id"]], repeat, claims.ABOUT_ALLOCATION)
        with retry.on_failure():
            return self._post(kind, label, fields, bulk)

    def show(self, kind: str, id: str) -> Body:
        return dict(self.client.show_resource(f"{_uri(kind)}/{id}")[kind])

    def show_each(self, kind: str, ids: list[str]) -> list[Body]:
        """In one request. One that it does not list is asked for by itself, for Neutron's error."""
        listed = {each["id"]: each for each in self.find(kind, id=ids)} if len(ids) > 1 else {}
        return [listed.get(id) or self.show(kind, id) for id in ids]

    def find(self, kind: str, **filters: Any) -> list[Body]:
        return list(self.client.list_resources(_uri(kind), **filters)[_plural(kind)])

    def update(self, kind: str, id: str, **fields: Any) -> Body:
        def send(id: str) -> Body:
            return dict(self.client.update_resource(f"{_uri(kind)}/{id}", {kind: fields})[kind])

        return self._with_control(send, id)

    def renew_mark(self, mark: str) -> None:
        """Write it on one resource. A security group is best: no agent reads its text."""
        client = self._clients.network_extensions_client  # the test's thread uses self.client
        for wanted in "security_group", "network", "port":
            for kind, body in list(self.made):
                uri = f"{_uri(kind)}/{body['id']}"
                if kind == wanted and uri not in self._deleted:
                    text = body["description"].rpartition(marks.KEY)[0] + mark
                    client.update_resource(uri, {kind: {"description": text}})
                    return

    def closed_group(self, label: str) -> str:
        """The id of a new stateful security group that admits nothing, and lets everything out.

        A cloud's template of default rules may give a new group any rules, or none.
        """
        group = self.create("security_group", label, **self.if_offered(stateful=True))
        missing = {"IPv4", "IPv6"}
        for rule in group["security_group_rules"]:
            if lets_everything_out(rule):
                missing.discard(rule["ethertype"])
            else:
                self.delete("security_group_rule", rule)
        for ethertype in sorted(missing):
            self.add_rule(group["id"], "egress", ethertype)
        return str(group["id"])

    def add_rule(self, group: str, direction: str, ethertype: str, **limits: Any) -> str:
        """Its id."""
        rule = {"security_group_id": group, "direction": direction, "ethertype": ethertype}
        return str(self.create("security_group_rule", **rule, **limits)["id"])

    def add_router_interface(self, router: str, **target: str) -> None:
        uri = f"/routers/{router}/%s_router_interface"

        @interrupts.held()
        def add(target: dict[str, str]) -> Body:
            def find() -> Body:
                ports = self.find("port", device_id=router)
                return next((p for p in ports if all(id in str(p) for id in target.values())), {})

            put = self.client.update_resource
            self.deletions.add("router_interface", lambda: put(uri % "remove", target))
            return api.create_once("its port", lambda: put(uri % "add", target), find)

        self._with_control(add, target)

    def share(self, network: str, project: str) -> None:
        """The policy goes when its network does. It can have no mark, so the network names it."""
        body = next(body for _, body in self.made if body["id"] == network)
        body["description"] = f"{marks.shared_with(project)}{body['description']}"
        self.update("network", network, description=body["description"])
        policy = {"object_type": "network", "object_id": network, "action": "access_as_shared"}
        request = {"rbac_policy": {**policy, "target_tenant": project}}
        api.create_once(
            "the policy",
            lambda: self.client.create_resource("/rbac-policies", request),
            lambda: self.find("rbac_policy", object_id=network),
        )

    def _with_control(self, send: Callable[[Any], Body], request: Any) -> Body:
        """If a request that names an unaddressed port fails, a control can send it with others."""

        def repeat(swap: Swap) -> None:
            self._with_control(send, swapped(request, swap))

        named = [id for id in self.unaddressed if id in str(request)]
        with RetryWithAddressedPorts(named, repeat).on_failure():
            return send(request)

    @interrupts.held()
    def _post(self, kind: str, label: str, fields: Body, bulk: bool) -> Body:
        description = self.description(marks.new())
        body = {**fields, "description": description}
        if kind in _CAN_BE_DOWN:
            body.setdefault("admin_state_up", True)
        if kind not in UNNAMED:
            body["name"] = self.name(label or kind)

        def send() -> Any:
            key = _plural(kind) if bulk else kind
            answer = self.client.create_resource(_uri(kind), {key: [body] if bulk else body})[key]
            return answer[0] if bulk else answer

        def find() -> list[Body]:
            listed = self.find(kind, description=description)  # Neutron may ignore a filter
            return [each for each in listed if each.get("description") == description]

        alone = kind not in ("subnet", "security_group_rule")  # these go with their parents
        made = self.deletions.create(kind, send, find, lambda b: self.delete(kind, b), alone)
        self.made.append((kind, made))
        return made

    def delete(self, kind: str, *resources: Body) -> None:
        """One that is gone already is fine: a request that got no answer may have deleted it."""
        for resource in resources:
            if (uri := f"{_uri(kind)}/{resource['id']}") in self._deleted:
                continue
            try:
                if kind == "port":
                    deletion.delete_port(self.client, resource["id"])
                else:
                    self.client.delete_resource(uri)
            except exceptions.NotFound as error:
                if not errors.is_gone(error):
                    raise
            self._deleted.add(uri)


def lets_everything_out(rule: Body) -> bool:
    limits = "protocol", "remote_group_id", "remote_address_group_id"
    anywhere = rule.get("remote_ip_prefix") in (None, "0.0.0.0/0", "::/0")
    return rule["direction"] == "egress" and anywhere and not any(map(rule.get, limits))


def _plural(kind: str) -> str:
    return f"{kind}s".replace("policys", "policies")


def _uri(kind: str) -> str:
    return "/qos/policies" if kind == "policy" else f"/{_plural(kind).replace('_', '-')}"
