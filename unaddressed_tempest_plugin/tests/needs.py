"""What a test needs tempest.conf to declare. The configuration declares; the tests verify.

A need returns None, or the reason to skip, which names the option that caused it.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from tempest import config
from tempest.common import credentials_factory

CONF = config.CONF
Need = Callable[[], str | None]
T = TypeVar("T")


def needs(*wanted: Need) -> Callable[[T], T]:
    """Mark a test, or a class and so its subclasses."""

    def mark(target: Any) -> Any:
        target.needs = (*getattr(target, "needs", ()), *wanted)
        return target

    return mark


def unmet(*targets: object) -> str | None:
    """Why these classes and tests must skip, if they must."""
    reasons = (need() for target in targets for need in getattr(target, "needs", ()))
    return next(filter(None, reasons), None)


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
        return f"[network-feature-enabled] api_extensions does not declare {alias}"

    return need


def microversion(version: str) -> Need:
    def number(text: str | None) -> tuple[int, ...]:
        return (99,) if text == "latest" else tuple(map(int, (text or "2.1").split(".")))

    def need() -> str | None:
        if number(CONF.compute.max_microversion) >= number(version):
            return None
        return f"[compute] max_microversion is below {version}"

    return need


def l2() -> str | None:
    declared = CONF.unaddressed.connectivity
    if declared in (None, "l2"):
        return None
    return f"[unaddressed] connectivity is {declared}, and this needs l2"


def no_l2() -> str | None:
    return None if l2() else "[unaddressed] connectivity is not l3 or legacy"


def two_hosts() -> str | None:
    return None if CONF.compute.min_compute_nodes >= 2 else "[compute] min_compute_nodes is below 2"


def floating_ips() -> str | None:
    if CONF.validation.connect_method == "fixed":
        return "[validation] connect_method is fixed, and this needs floating IPs"
    return None if CONF.network.public_network_id else "[network] public_network_id is not set"


def admin() -> str | None:
    if credentials_factory.is_admin_available(CONF.identity.auth_version):
        return None
    return "neither [auth] admin_username nor test_accounts_file gives an admin"


nova = enabled("service_available", "nova")
neutron = enabled("service_available", "neutron")
ssh = enabled("validation", "run_validation")
port_security = extension("port-security")
ipv6 = enabled("network-feature-enabled", "ipv6")
ipv6_modes = enabled("network-feature-enabled", "ipv6_subnet_attributes")
