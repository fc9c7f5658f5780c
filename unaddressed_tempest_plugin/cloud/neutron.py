"""Neutron's resources by kind. What is made here is deleted when the stack closes."""

import contextlib
import uuid
from collections.abc import Callable
from typing import Any

import urllib3
from tempest.lib import exceptions
from tempest.lib.common.utils import data_utils

from unaddressed_tempest_plugin import waiting

Body = dict[str, Any]
UNNAMED = ("floatingip", "security_group_rule")
RULE_LIMITS = ("protocol", "remote_ip_prefix", "remote_group_id", "remote_address_group_id")

# After one of these, the request may or may not have taken effect.
UNSURE = (
    urllib3.exceptions.HTTPError,
    exceptions.ServerFault,
    exceptions.UnexpectedResponseCode,
    exceptions.UnexpectedContentType,
    OSError,
)


class Neutron:
    def __init__(
        self, client: Any, stack: contextlib.ExitStack, prefix: str, timeout: float
    ) -> None:
        self.client, self.stack, self.prefix, self.timeout = client, stack, prefix, timeout
        self._gave_up = False  # once the cloud has had its time, each other step gets one try

    def name(self, label: str) -> str:
        return str(data_utils.rand_name(f"unaddressed-{label}", prefix=self.prefix))

    def create(self, kind: str, label: str = "", /, **fields: Any) -> Body:
        return self._post(kind, label, fields, bulk=False)

    def create_in_bulk(self, kind: str, **fields: Any) -> Body:
        """One resource, but through the bulk form of the request."""
        return self._post(kind, "", fields, bulk=True)

    def show(self, kind: str, id: str) -> Body:
        return dict(self.client.show_resource(f"{_uri(kind)}/{id}")[kind])

    def find(self, kind: str, **filters: Any) -> list[Body]:
        return list(self.client.list_resources(_uri(kind), **filters)[f"{kind}s"])

    def update(self, kind: str, id: str, **fields: Any) -> Body:
        return dict(self.client.update_resource(f"{_uri(kind)}/{id}", {kind: fields})[kind])

    def closed_group(self, label: str) -> str:
        """The id of a new security group that admits nothing, and lets everything out.

        A cloud's template of default rules may give a new group any rules, or none.
        """
        group = self.create("security_group", label)
        missing = {"IPv4", "IPv6"}
        for rule in group["security_group_rules"]:
            if rule["direction"] == "ingress":
                self.delete("security_group_rule", rule)
            elif not any(rule.get(limit) for limit in RULE_LIMITS):
                missing.discard(rule["ethertype"])
        for ethertype in sorted(missing):
            outward = {"direction": "egress", "ethertype": ethertype}
            # Neutron takes a rule for 0.0.0.0/0 to be the same rule, and answers 409.
            with contextlib.suppress(exceptions.Conflict):
                self.create("security_group_rule", security_group_id=group["id"], **outward)
        return str(group["id"])

    def add_router_interface(self, router: str, **target: str) -> None:
        uri = f"/routers/{router}/%s_router_interface"
        self.at_close(lambda: self.client.update_resource(uri % "remove", target))
        self.client.update_resource(uri % "add", target)

    def share(self, network: str, project: str) -> None:
        """The policy goes when its network does."""
        policy = {"object_type": "network", "object_id": network, "action": "access_as_shared"}
        self.client.create_resource(
            "/rbac-policies", {"rbac_policy": {**policy, "target_tenant": project}}
        )

    def at_close(self, step: Callable[[], object]) -> None:
        self.stack.callback(self._persist, step)

    def _persist(self, step: Callable[[], object]) -> None:
        """Take one step of cleaning up, waiting out a service that restarts or is not done yet."""
        for _ in waiting.ticks(0 if self._gave_up else self.timeout, 0.5):
            try:
                step()
                return
            except exceptions.NotFound as error:
                # Until it has loaded its policy, a restarted Neutron hides what is there. Of what
                # is really gone it gives the kind, as in PortNotFound.
                if "HTTPNotFound" not in str(error):
                    return
                last = error
            except (*UNSURE, exceptions.Conflict, exceptions.Forbidden) as error:
                last = error
        self._gave_up = True
        raise last

    def _post(self, kind: str, label: str, fields: Body, bulk: bool) -> Body:
        mark = f"{self.prefix}-unaddressed-{uuid.uuid4()}"
        body = {**fields, "description": mark}
        if kind not in UNNAMED:
            body["name"] = self.name(label or kind)
        try:
            answer = self.client.create_resource(
                _uri(kind), {f"{kind}s": [body]} if bulk else {kind: body}
            )
        except UNSURE:
            self.at_close(lambda: self.delete(kind, *self.find(kind, description=mark)))
            raise
        made: Body = answer[f"{kind}s"][0] if bulk else answer[kind]
        if kind not in ("subnet", "security_group_rule"):  # these go with their parents
            self.at_close(lambda: self.delete(kind, made))
        return made

    def delete(self, kind: str, *resources: Body) -> None:
        for resource in resources:
            uri = f"{_uri(kind)}/{resource['id']}"
            try:
                self.client.delete_resource(uri)
            except exceptions.Forbidden:
                if kind != "port":
                    raise
                # A member cannot delete a port that Nova has not let go of, and Nova tries once.
                self.update(kind, resource["id"], device_owner="")
                self.client.delete_resource(uri)


def _uri(kind: str) -> str:
    return f"/{kind.replace('_', '-')}s"
