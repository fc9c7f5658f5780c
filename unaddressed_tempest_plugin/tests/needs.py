# SPDX-License-Identifier: Apache-2.0
"""A test skips unless tempest.conf enables what it needs.

A need returns None, or the reason to skip, which names the option that caused it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from tempest import config
from tempest.lib import exceptions
from tempest.lib.common.api_version_request import APIVersionRequest

from unaddressed_tempest_plugin import hook
from unaddressed_tempest_plugin.settings import accounts

CONF = config.CONF
Need = Callable[[], str | None]
T = TypeVar("T")


class Undeclared(str):
    """The reason to skip for lack of an extension, from which `check` reads the alias."""

    alias: str

    def __new__(cls, alias: str) -> "Undeclared":
        text = f"[network-feature-enabled] api_extensions does not declare {alias}"
        reason = super().__new__(cls, text)
        reason.alias = alias
        return reason


@dataclass(frozen=True)
class Size:
    """Marks a test class with the most that it holds at once, apart from what SSH to it takes.

    `check` holds it against the quotas, and `run` shares the classes among its workers by it.

    seconds: roughly how long all of its tests take. Only the proportions matter.
    endpoints, forwarders, appliances: its servers, by the image and flavor that they boot.
    networks, subnets, ports: how many it makes.
    groups: its security groups, beside that of the endpoints.
    """

    seconds: int = 15
    endpoints: int = 0
    forwarders: int = 0
    appliances: int = 0
    networks: int = 0
    subnets: int = 0
    ports: int = 0
    groups: int = 0

    def __call__(self, target: T) -> T:
        target.size = self  # type: ignore[attr-defined]
        return target


def needs(*wanted: Need) -> Callable[[T], T]:
    """Mark a test, or a class and so its subclasses.

    wanted: the conditions, such as two_hosts or extension("trunk"). It skips unless all are met.
    """

    def mark(target: Any) -> Any:
        target.needs = (*getattr(target, "needs", ()), *wanted)
        return target

    return mark


def size_of(cls: type) -> Size:
    return getattr(cls, "size", Size())


def unmet(*targets: object) -> str | None:
    """Why these classes and tests must skip, if they must."""
    wanted = [need for target in targets for need in getattr(target, "needs", ())]
    if any("alt" in getattr(target, "credentials", ()) for target in targets):
        wanted.append(_second_account)  # Tempest would skip too, but name no option
    return next(filter(None, (need() for need in wanted)), None)


def met(need: Need) -> bool:
    """Whether tempest.conf gives this.

    need: one of the conditions in this module.
    """
    return need() is None


def enabled(section: str, option: str, off: str = "false") -> Need:
    """An option that is on.

    section, option: its place in tempest.conf.
    off: what the reason calls its value when it is not.
    """

    def need() -> str | None:
        value = getattr(getattr(CONF, section.replace("-", "_")), option)
        return None if value else f"[{section}] {option} is {off}"

    return need


def feature(option: str) -> Need:
    """A feature of Nova.

    option: its name in [compute-feature-enabled], such as live_migration.
    """
    return enabled("compute-feature-enabled", option)


def extension(alias: str) -> Need:
    """An extension of Neutron, which api_extensions must declare.

    alias: its alias, such as trunk.
    """

    def need() -> str | None:
        if {"all", alias} & set(CONF.network_feature_enabled.api_extensions):
            return None
        return Undeclared(alias)

    return need


def microversion(version: str) -> Need:
    """A microversion of Nova, which [compute] max_microversion must allow.

    version: the lowest that will do, such as "2.74".
    """

    def need() -> str | None:
        try:
            highest = APIVersionRequest(CONF.compute.max_microversion or "2.1")
        except exceptions.InvalidAPIVersionString:
            return None  # a skip would hide it: configured.settings() fails the test
        if highest >= APIVersionRequest(version):
            return None
        return f"[compute] max_microversion is below {version}"

    return need


def l2() -> str | None:
    """A backend that gives L2 connectivity, as far as [unaddressed] connectivity says."""
    declared = CONF.unaddressed.connectivity
    if declared in ("l3", "legacy"):
        return f"[unaddressed] connectivity is {declared}, and this needs l2"
    return None


def no_l2() -> str | None:
    return "[unaddressed] connectivity is not l3 or legacy" if met(l2) else None


def two_hosts() -> str | None:
    """Two compute hosts or more, by [compute] min_compute_nodes."""
    hosts = CONF.compute.min_compute_nodes or 1
    return None if hosts >= 2 else "[compute] min_compute_nodes is below 2"


def own_networks() -> str | None:
    if CONF.unaddressed.net1_network and CONF.unaddressed.net2_network:
        return "[unaddressed] net1_network is set, and this needs networks of its own"
    return None


def appliance() -> str | None:
    if CONF.unaddressed.appliance_image_ref or CONF.unaddressed.appliance_image_file:
        return None
    return "[unaddressed] appliance_image_ref is not set"


def ssh() -> str | None:
    """A way to log in to the guests."""
    if not CONF.validation.run_validation:
        return "[validation] run_validation is false"
    if CONF.validation.connect_method != "fixed" and not CONF.network_feature_enabled.floating_ips:
        return (
            "[network-feature-enabled] floating_ips is false, "
            "and [validation] connect_method is not fixed"
        )
    return None


def floating_ips() -> str | None:
    if CONF.validation.connect_method == "fixed":
        return "[validation] connect_method is fixed, and this needs floating IPs"
    if not CONF.network_feature_enabled.floating_ips:
        return "[network-feature-enabled] floating_ips is false"
    return None if CONF.network.public_network_id else "[network] public_network_id is not set"


def admin() -> str | None:
    """An account with the admin role."""
    if accounts.has_admin():
        return None
    if hook.current().login():
        return "the tests run as one login, and this needs an admin who may make accounts"
    return "neither [auth] admin_username nor test_accounts_file gives an admin"


def _second_account() -> str | None:
    if accounts.has_second():
        return None
    if hook.current().login():
        return "the tests run as one login, and this needs two accounts"
    return "[auth] test_accounts_file has only one account, and this needs two"


nova = enabled("service_available", "nova")
neutron = enabled("service_available", "neutron")
failing_builds = enabled("unaddressed", "failing_builds")
maintenance = enabled("unaddressed", "maintenance_command", "not set")
source_macs = enabled("unaddressed", "source_macs", "0")
bandwidth = enabled("network-feature-enabled", "qos_placement_physnet", "not set")
port_admin_state = enabled("network-feature-enabled", "port_admin_state_change")
port_security = extension("port-security")
ipv6 = enabled("network-feature-enabled", "ipv6")
ipv6.__doc__ = "The cloud has IPv6."
ipv6_modes = enabled("network-feature-enabled", "ipv6_subnet_attributes")
