"""Reads tempest.conf, and refuses what cannot work before anything is created."""

import itertools
from collections.abc import Collection
from pathlib import Path

import netaddr
from tempest import config
from tempest.lib import exceptions

from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.cloud.settings import Image, Settings

CONF = config.CONF

RANGES = {
    "net1": "net1_cidr",
    "net2": "net2_cidr",
    "net1_v6": "net1_cidr_v6",
    "net2_v6": "net2_cidr_v6",
    "routed1": "routed1_cidr",
    "routed2": "routed2_cidr",
}


class ConfigError(exceptions.InvalidConfiguration):
    """Says which option is wrong, and the cure."""

    def __init__(self, problem: str, cure: str) -> None:
        super().__init__(f"{problem}: {cure}")
        self.problem, self.cure = problem, cure

    def __str__(self) -> str:
        return f"{self.problem}: {self.cure}"


def settings() -> Settings:
    ours, validation = CONF.unaddressed, CONF.validation
    if unknown := set(ours.known_defects) - {"", *claims.DEFECTS}:
        raise ConfigError(
            f"[unaddressed] known_defects has {', '.join(sorted(unknown))}",
            f"choose from {', '.join(claims.DEFECTS)}",
        )
    endpoint = Image(
        CONF.compute.image_ref, CONF.compute.flavor_ref, validation.image_ssh_user, named=False
    )
    management = _range("[network] project_network_cidr", CONF.network.project_network_cidr, 4, 16)
    management = next(management.subnet(28))
    return Settings(
        prefix=CONF.resource_name_prefix,
        endpoint=endpoint,
        forwarder=Image(
            ours.forwarder_image_ref or endpoint.id,
            ours.forwarder_flavor_ref or endpoint.flavor,
            ours.forwarder_ssh_user or endpoint.user,
            named=bool(ours.forwarder_image_ref),
        ),
        ranges=_ranges(management),
        management=management,
        external_network=CONF.network.public_network_id,
        ssh_network=validation.network_for_ssh if validation.connect_method == "fixed" else None,
        ssh_ip_version=validation.ip_version_for_ssh,
        key_type=validation.ssh_key_type,
        config_drive=CONF.compute_feature_enabled.config_drive,
        build_timeout=CONF.compute.build_timeout,
        ssh_timeout=validation.ssh_timeout,
        traffic_timeout=validation.ping_timeout,
        max_loss=ours.max_packet_loss,
        artifacts=Path(ours.artifacts_dir).expanduser() if ours.artifacts_dir else None,
        keep_on_failure=ours.keep_on_failure,
    )


def require_bootable(settings: Settings) -> None:
    if not settings.endpoint.id:
        raise ConfigError("[compute] image_ref is not set", "set it to the id of an image")


def require_reachable(settings: Settings) -> None:
    if not (settings.ssh_network or settings.external_network):
        raise ConfigError(
            "[network] public_network_id is not set",
            "set it to the id of the external network, or set [validation] connect_method = fixed",
        )


def resize_flavor(settings: Settings) -> str:
    flavor = CONF.unaddressed.forwarder_flavor_ref_alt or CONF.compute.flavor_ref_alt
    if flavor == settings.forwarder.flavor:
        raise ConfigError(
            "the forwarder would be resized to the flavor that it has",
            "name another in [unaddressed] forwarder_flavor_ref_alt",
        )
    return str(flavor)


def require_ip_allocation(extensions: Collection[str]) -> None:
    if "ip_allocation" not in extensions:
        raise ConfigError(
            "[network-feature-enabled] api_extensions declares ip_allocation, but Neutron lacks "
            "it, so Nova would refuse every unaddressed port",
            "add segments to Neutron's service_plugins (on DevStack: enable_service "
            "neutron-segments). To opt out and skip these tests, set api_extensions to a list "
            "without ip_allocation",
        )


def _ranges(management: netaddr.IPNetwork) -> dict[str, netaddr.IPNetwork]:
    ranges, by_option = {}, {"[network] project_network_cidr": management}
    for name, option in RANGES.items():
        size = CONF.unaddressed.router_pairs + 2 if name.startswith("routed") else 16
        label, text = f"[unaddressed] {option}", getattr(CONF.unaddressed, option)
        ranges[name] = by_option[label] = _range(label, text, 6 if "v6" in name else 4, size)
    for (one, a), (other, b) in itertools.combinations(by_option.items(), 2):
        if a in b or b in a:
            raise ConfigError(f"{other} ({b}) overlaps {one} ({a})", "move one of them")
    return ranges


def _range(option: str, text: str, version: int, size: int) -> netaddr.IPNetwork:
    example = "192.0.2.0/24" if version == 4 else "2001:db8:1::/64"
    try:
        network = netaddr.IPNetwork(text, version=version).cidr
    except (netaddr.AddrFormatError, ValueError):
        raise ConfigError(
            f"{option} is {text!r}, which is not an IPv{version} range", f"write it like {example}"
        ) from None
    if network.size < size:
        raise ConfigError(f"{option} ({text}) is too small", f"give it {size} addresses or more")
    return network
