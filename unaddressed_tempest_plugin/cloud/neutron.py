"""Neutron's resources by kind. What is made here is deleted when the stack closes."""

import contextlib
import uuid
from collections.abc import Callable
from typing import Any

import urllib3
from oslo_log import log
from tempest.lib import exceptions
from tempest.lib.common.utils import data_utils

from unaddressed_tempest_plugin import interrupts, waiting
from unaddressed_tempest_plugin.cloud import marks

LOG = log.getLogger(__name__)
Body = dict[str, Any]
REQUEST_ID = "x-openstack-request-id"  # a header of each answer
UNNAMED = ("floatingip", "security_group_rule")

# A service gave no clear answer, perhaps because it is restarting.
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
        self.made: list[tuple[str, Body]] = []  # each kind and resource, as it was created
        self.gave_up = False  # after one cleanup step has timed out, each later one gets one try

    def name(self, label: str) -> str:
        return str(data_utils.rand_name(f"unaddressed-{label}", prefix=self.prefix))

    def marked_name(self, label: str) -> str:
        """A name for a resource that has no other place for the run's mark."""
        return f"{self.name(label)}-{marks.new()}"

    def description(self, mark: str) -> str:
        """Unique, so that a resource can be found even if the answer to its POST was lost."""
        return f"{self.prefix}-unaddressed-{uuid.uuid4()}-{mark}"

    def create(self, kind: str, label: str = "", /, **fields: Any) -> Body:
        """kind: as Neutron calls one, such as security_group. label: a word for its name."""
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
            elif _matches_everything(rule):
                missing.discard(rule["ethertype"])
        for ethertype in sorted(missing):
            outward = {"direction": "egress", "ethertype": ethertype}
            self.create("security_group_rule", security_group_id=group["id"], **outward)
        return str(group["id"])

    def add_router_interface(self, router: str, **target: str) -> None:
        uri = f"/routers/{router}/%s_router_interface"
        self.at_close(lambda: self.client.update_resource(uri % "remove", target))
        with interrupts.held():
            self.client.update_resource(uri % "add", target)

    def share(self, network: str, project: str) -> None:
        """The policy goes when its network does."""
        policy = {"object_type": "network", "object_id": network, "action": "access_as_shared"}
        self.client.create_resource(
            "/rbac-policies", {"rbac_policy": {**policy, "target_tenant": project}}
        )

    def at_close(self, step: Callable[[], object]) -> None:
        """Add a step to the cleanup. The last one added is taken first.

        If several fail, all are logged and the first error is raised: it often causes the others.
        """

        def take_step(_type: object, earlier_error: object, _traceback: object) -> None:
            try:
                self._retry_cleanup(step)
            except Exception as error:
                LOG.error("Gave up on a cleanup step: %s", error)
                if earlier_error is None:
                    raise

        self.stack.push(take_step)

    def _retry_cleanup(self, step: Callable[[], object]) -> None:
        """Take one cleanup step. Try again while a service restarts or a resource is in use."""
        for _ in waiting.ticks(0 if self.gave_up else self.timeout, 0.5):
            try:
                step()
                return
            except exceptions.NotFound as error:
                # Just after a restart, Neutron answers HTTPNotFound for resources that exist.
                # For one that is really gone it names the kind, as in PortNotFound.
                if "HTTPNotFound" not in str(error):
                    return
                last = error
            except waiting.Timeout:
                self.gave_up = True
                raise
            except (*UNSURE, exceptions.Conflict, exceptions.Forbidden) as error:
                last = error
            LOG.warning("A cleanup step failed, and may be tried again: %s", last)
        self.gave_up = True
        raise last

    @interrupts.held()
    def _post(self, kind: str, label: str, fields: Body, bulk: bool) -> Body:
        description = self.description(marks.new())
        body = {**fields, "description": description}
        if kind not in UNNAMED:
            body["name"] = self.name(label or kind)
        try:
            answer = self.client.create_resource(
                _uri(kind), {f"{kind}s": [body]} if bulk else {kind: body}
            )
        except Exception as error:
            if not isinstance(error, exceptions.ClientRestClientException):  # not a clear refusal
                self.at_close(lambda: self._delete_if_made(kind, description))
            raise
        made: Body = answer[f"{kind}s"][0] if bulk else answer[kind]
        self.made.append((kind, made))
        if kind not in ("subnet", "security_group_rule"):  # these go with their parents
            self.at_close(lambda: self.delete(kind, made))
        return made

    def _delete_if_made(self, kind: str, description: str) -> None:
        for found in self.find(kind, description=description):
            if found.get("description") == description:  # Neutron may ignore a filter
                self.delete(kind, found)

    def delete(self, kind: str, *resources: Body) -> None:
        for resource in resources:
            uri = f"{_uri(kind)}/{resource['id']}"
            try:
                self.client.delete_resource(uri)
            except exceptions.Forbidden:
                if kind != "port":
                    raise
                # Nova failed to release the port, and a member cannot delete a server's port.
                self.update(kind, resource["id"], device_owner="")
                self.client.delete_resource(uri)


def _matches_everything(rule: Body) -> bool:
    limits = "protocol", "remote_group_id", "remote_address_group_id"
    anywhere = rule.get("remote_ip_prefix") in (None, "0.0.0.0/0", "::/0")
    return anywhere and not any(rule.get(limit) for limit in limits)


def _uri(kind: str) -> str:
    return f"/{kind.replace('_', '-')}s"
