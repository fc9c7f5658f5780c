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

# The reason to skip for lack of an extension is this, and then the extension's alias.
UNDECLARED = "[network-feature-enabled] api_extensions does not declare "


@dataclass(frozen=True)
class Size:
    """Marks a test class with the most that it holds at once, apart from what SSH to it takes.

    `check` holds it against the quotas, and `run` shares the classes among its workers by it.

    seconds: roughly how long all of its tests take. Only the proportions matter.
    endpoints, forwarders, appliances: its servers, by the image and flavor that they boot.
    networks, subnets, ports: how many it makes.
    """

    seconds: int = 15
    endpoints: int = 0
    forwarders: int = 0
    appliances: int = 0
    networks: int = 0
    subnets: int = 0
    ports: int = 0

    def __call__(self, target: T) -> T:
        target.size = self  # type: ignore[attr-defined]
        return target


def needs(*wanted: Need) -> Callable[[T], T]:
    """Mark a test, or a class and so its subclasses."""

    def mark(target: Any) -> Any:
        target.needs = (*getattr(target, "needs", ()), *wanted)
        return target

    return mark


def unmet(*targets: object) -> str | None:
    """Why these classes and tests must skip, if they must."""
    wanted = [need for target in targets for need in getattr(target, "needs", ())]
    if any("alt" in getattr(target, "credentials", ()) for target in targets):
        wanted.append(_second_account)  # Tempest would skip too, but name no option
    return next(filter(None, (need() for need in wanted)), None)


def met(need: Need) -> bool:
    return need() is None


def enabled(section: str, option: str) -> Need:
    def need() -> str | None:
        value = getattr(getattr(CONF, section.replace("-", "_")), option)
        return None if value else f"[{section}] {option} is false"

    return need


def feature(option: str) -> Need:
    return enabled("compute-feature-enabled", option)


def extension(alias: str) -> Need:
    def need() -> str | None:
        if {"all", alias} & set(CONF.network_feature_enabled.api_extensions):
            return None
        return UNDECLARED + alias

    return need


def microversion(version: str) -> Need:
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
    declared = CONF.unaddressed.connectivity
    if declared in ("l3", "legacy"):
        return f"[unaddressed] connectivity is {declared}, and this needs l2"
    return None


def no_l2() -> str | None:
    return "[unaddressed] connectivity is not l3 or legacy" if met(l2) else None


def maintenance() -> str | None:
    if CONF.unaddressed.maintenance_command:
        return None
    return "[unaddressed] maintenance_command is not set"


def appliance() -> str | None:
    if CONF.unaddressed.appliance_image_ref:
        return None
    return "[unaddressed] appliance_image_ref is not set"


def source_macs() -> str | None:
    return None if CONF.unaddressed.source_macs else "[unaddressed] source_macs is 0"


def bandwidth() -> str | None:
    if CONF.network_feature_enabled.qos_placement_physnet:
        return None
    return "[network-feature-enabled] qos_placement_physnet is not set"


def two_hosts() -> str | None:
    hosts = CONF.compute.min_compute_nodes or 1
    return None if hosts >= 2 else "[compute] min_compute_nodes is below 2"


def own_networks() -> str | None:
    if CONF.unaddressed.net1_network and CONF.unaddressed.net2_network:
        return "[unaddressed] net1_network is set, and this needs networks of its own"
    return None


def ssh() -> str | None:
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
port_admin_state = enabled("network-feature-enabled", "port_admin_state_change")
port_security = extension("port-security")
ipv6 = enabled("network-feature-enabled", "ipv6")
ipv6_modes = enabled("network-feature-enabled", "ipv6_subnet_attributes")
