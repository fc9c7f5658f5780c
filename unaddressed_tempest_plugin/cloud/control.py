"""Decides what a failure means. A claim is disproved only by evidence about an unaddressed port."""

import dataclasses
from collections.abc import Iterable

import netaddr
from tempest.lib import exceptions

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.cloud import errors
from unaddressed_tempest_plugin.cloud.neutron import Body, Neutron
from unaddressed_tempest_plugin.cloud.suspicion import Suspicion, unchanged
from unaddressed_tempest_plugin.guest.nic import Port

_COPIED = "port_security_enabled", "security_groups", "allowed_address_pairs", "binding:vnic_type"
_COPIED_IF_SET = "qos_policy_id", "vlan_transparent"
_PROVIDER = "provider:network_type", "provider:physical_network"


def judge(error: BaseException) -> causes.Disproved | causes.Stopped:
    """What this error, which ended a test, says by itself."""
    if isinstance(error, causes.Disproved):
        return error
    if isinstance(error, AssertionError) and not isinstance(error, exceptions.TempestException):
        return causes.Disproved(str(error) or type(error).__name__)
    cause = errors.cause_of(error)
    name = "" if isinstance(error, causes.Stopped) else f"{type(error).__name__}: "
    return causes.Stopped(f"{name}{error}", cause)


class Control:
    """Addressed ports that stand in for unaddressed ones.

    cidr: for a network that stands in for one with no subnet.
    """

    def __init__(self, neutron: Neutron, cidr: netaddr.IPNetwork) -> None:
        self._neutron, self._cidr = neutron, cidr
        self._networks: dict[str, str] = {}

    def judge(
        self, error: BaseException, suspicion: Suspicion
    ) -> causes.Disproved | causes.Stopped:
        """The ports are the cause if it works with addressed ones, and then again not with them."""
        own = errors.cause_of(error)
        if own in (causes.QUOTA, causes.POLICY, causes.LOGIN):
            return judge(error)
        try:
            self._repeat(suspicion, addressed=True)
        except Exception as other:
            note = f"The control, with addressed ports, failed too: {other}"
            return causes.Stopped(f"{error}\n{note}", errors.cause_of(other))
        note = "The control, with addressed ports, worked."
        try:
            self._repeat(suspicion, addressed=False)
        except Exception as again:
            alike = (type(again), errors.cause_of(again)) == (type(error), own)
            if alike and hasattr(again, "suspicion"):
                note += " With unaddressed ones it failed again."
                return causes.Disproved(
                    f"{error}\n{note}", unaffected_claims=suspicion.unaffected_claims
                )
            note += f" The next try with unaddressed ones failed in another way: {again}"
        else:
            note += " So did the next try with unaddressed ones, so the fault was a passing one."
        return causes.Stopped(f"{error}\n{note}", causes.REQUEST if own == causes.TEST else own)

    def open_twin(self, port: Port) -> Port:
        """An addressed port on the same network, with port security off and no subnet's route."""
        off = {"port_security_enabled": False, "security_groups": [], "allowed_address_pairs": []}
        body = self._twin(port.id, True, **off)
        address = str(netaddr.IPNetwork(body["fixed_ips"][0]["ip_address"]))
        return dataclasses.replace(port, id=body["id"], mac=body["mac_address"], address=address)

    def _repeat(self, suspicion: Suspicion, addressed: bool) -> None:
        ports = {body["id"] for kind, body in self._neutron.made if kind == "port"}

        def swap(id: str) -> str:
            if id in suspicion.ids and addressed:
                return self._twin(id)["id"] if id in ports else self._with_a_subnet(id)
            if id in suspicion.held:
                return self._twin(id, addressed=id not in suspicion.ids)["id"]
            return id

        suspicion.repeat(swap if addressed or suspicion.held else unchanged)

    def _twin(self, port: str, addressed: bool = True, **fields: object) -> Body:
        """A new port like this one, and with a trunk like its own."""
        body = self._neutron.show("port", port)
        like = {name: fields.get(name, body[name]) for name in _COPIED if name in body}
        like |= _set_in(body, _COPIED_IF_SET)
        if addressed:
            like["network_id"] = self._with_a_subnet(body["network_id"])
        else:
            like |= {"network_id": body["network_id"], "fixed_ips": []}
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
                like = _set_in(body, _COPIED_IF_SET + _PROVIDER * bool(body.get(_PROVIDER[1])))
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
