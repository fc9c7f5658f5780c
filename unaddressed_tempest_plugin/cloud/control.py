# SPDX-License-Identifier: Apache-2.0
"""Decides what a failure means. A claim is disproved only by evidence about an unaddressed port."""

import dataclasses
import functools
import inspect
import traceback
import unittest
from collections.abc import Iterable

import netaddr
from tempest.lib import exceptions

from unaddressed_tempest_plugin import causes, waiting
from unaddressed_tempest_plugin.cloud import errors
from unaddressed_tempest_plugin.cloud.addressed_retry import (
    RetryWithAddressedPorts,
    retry_of,
    unchanged,
)
from unaddressed_tempest_plugin.cloud.neutron import Body, Neutron
from unaddressed_tempest_plugin.guest.nic import Port

_SECURITY = "port_security_enabled"
_COPIED = _SECURITY, "security_groups", "binding:vnic_type"
_COPIED_IF_SET = "allowed_address_pairs", "qos_policy_id", "vlan_transparent"
_PROVIDER = "provider:network_type", "provider:physical_network"


def meaning_of(error: BaseException) -> causes.Disproved | causes.Stopped:
    """What this error, which ended a test, says by itself."""
    if isinstance(error, causes.Disproved):
        return error
    refusal = error.__context__
    if type(error) is AssertionError and isinstance(refusal, exceptions.RestClientException):
        return meaning_of(refusal)  # the test expected a refusal, but with another message
    if isinstance(error, AssertionError) and _is_a_tests_own(error):
        return causes.Disproved(str(error) or type(error).__name__)
    cause = errors.cause_of(error)
    name = "" if isinstance(error, causes.Stopped) else f"{type(error).__name__}: "
    return causes.Stopped(f"{name}{error}", cause)


def _is_a_tests_own(error: AssertionError) -> bool:
    """Whether it is from self.assert* or self.fail, or from an assert or a wait in a test class."""
    if isinstance(error, exceptions.TempestException):
        return False
    stack = list(traceback.walk_tb(error.__traceback__))
    callers = (frame.f_locals.get("self") for frame, _ in stack)
    tests = [type(each) for each in callers if isinstance(each, unittest.TestCase)]
    for frame, line in reversed(stack):
        if (module := frame.f_globals.get("__name__", "")) != waiting.__name__:
            return module.partition(".")[0] in ("unittest", "testtools") or any(
                each.__module__ == module and line in _lines_of(each)
                for test in tests
                for each in test.__mro__
            )
    return False


def _lines_of(cls: type) -> range:
    try:
        lines, first = inspect.getsourcelines(cls)
    except OSError:
        return range(0)
    return range(first, first + len(lines))


class Control:
    """Addressed ports that stand in for unaddressed ones.

    cidr: for a network that stands in for one with no subnet.
    """

    def __init__(self, neutron: Neutron, cidr: netaddr.IPNetwork) -> None:
        self._neutron, self._cidr = neutron, cidr
        self._networks: dict[str, str] = {}

    def run(
        self, error: BaseException, retry: RetryWithAddressedPorts
    ) -> causes.Disproved | causes.Stopped:
        """The ports are the cause if it works with addressed ones, and then again not with them."""
        own = errors.cause_of(error)
        if own in (causes.QUOTA, causes.POLICY, causes.LOGIN):
            return meaning_of(error)
        try:
            self._repeat(retry, addressed=True)
        except Exception as other:
            note = f"The control, with addressed ports, failed too: {other}"
            return causes.Stopped(f"{error}\n{note}", errors.cause_of(other))
        note = "The control, with addressed ports, worked."
        try:
            self._repeat(retry, addressed=False)
        except Exception as again:
            alike = (type(again), errors.cause_of(again)) == (type(error), own)
            if alike and retry_of(again):
                note += " With unaddressed ones it failed again."
                return causes.Disproved(
                    f"{error}\n{note}", unaffected_claims=retry.unaffected_claims
                )
            note += f" The next try with unaddressed ones failed in another way: {again}"
        else:
            note += " So did the next try with unaddressed ones, so the fault was transient."
        return causes.Stopped(f"{error}\n{note}", causes.REQUEST if own == causes.TEST else own)

    def open_twin(self, port: Port) -> Port:
        """An addressed port on the same network, with port security off and no subnet's route."""
        off = {"port_security_enabled": False, "security_groups": [], "allowed_address_pairs": []}
        body = self._twin(port.id, True, **off)
        address = str(netaddr.IPNetwork(body["fixed_ips"][0]["ip_address"]))
        return dataclasses.replace(port, id=body["id"], mac=body["mac_address"], address=address)

    def _repeat(self, retry: RetryWithAddressedPorts, addressed: bool) -> None:
        ports = {body["id"] for kind, body in self._neutron.made if kind == "port"}

        @functools.cache
        def swap(id: str) -> str:
            if id in retry.held:
                return str(self._twin(id, addressed or id not in retry.ids)["id"])
            if id in retry.ids and addressed:
                return str(self._twin(id)["id"] if id in ports else self._with_a_subnet(id))
            return id

        retry.repeat(swap if addressed or retry.held else unchanged)

    def _twin(self, port: str, addressed: bool = True, **fields: object) -> Body:
        """A new port like this one, and with a trunk like its own."""
        try:
            body = self._neutron.show("port", port)
        except exceptions.NotFound:  # an earlier test attached it to a shared server
            off = self._neutron.if_offered(port_security_enabled=False)
            body = {"network_id": self._neutron.create("network", "control", **off)["id"], **off}
        like = {name: fields.get(name, body[name]) for name in _COPIED if name in body}
        like |= _set_in(body | fields, _COPIED_IF_SET)
        network = self._with_a_subnet(body["network_id"]) if addressed else body["network_id"]
        like |= {"network_id": network} if addressed else {"network_id": network, "fixed_ips": []}
        # On another project's network, Neutron forbids this field even with its default value.
        if like.get(_SECURITY) == self._neutron.show("network", network).get(_SECURITY):
            like.pop(_SECURITY, None)
        twin = self._neutron.create("port", "control", **like)
        if trunk := body.get("trunk_details"):
            members = [
                {name: each[name] for name in ("segmentation_type", "segmentation_id")}
                | {"port_id": self._twin(each["port_id"], addressed)["id"]}
                for each in trunk["sub_ports"]
            ]
            self._neutron.create("trunk", port_id=twin["id"], sub_ports=members)
        return twin

    def _with_a_subnet(self, network: str) -> str:
        """The network itself, or else a new one like it."""
        if network not in self._networks:
            body = self._neutron.show("network", network)
            if not body["subnets"]:
                provider = _PROVIDER if body.get("provider:physical_network") else ()
                like = _set_in(body, [*_COPIED_IF_SET, *provider])
                like |= self._neutron.if_offered(
                    port_security_enabled=body.get("port_security_enabled"), mtu=body.get("mtu")
                )
                body = self._neutron.create("network", "control", **like)
                plain = {"ip_version": 4, "gateway_ip": None, "enable_dhcp": False}
                self._neutron.create("subnet", network_id=body["id"], cidr=str(self._cidr), **plain)
            self._networks[network] = body["id"]
        return self._networks[network]


def _set_in(body: Body, names: Iterable[str]) -> Body:
    return {name: body[name] for name in names if body.get(name)}
