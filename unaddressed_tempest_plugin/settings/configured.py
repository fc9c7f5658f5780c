# SPDX-License-Identifier: Apache-2.0
"""Reads tempest.conf, and refuses what cannot work before anything is created."""

import getpass
import itertools
import os
import re
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import netaddr
from tempest import config
from tempest.lib import exceptions
from tempest.lib.common.api_version_request import APIVersionRequest

from unaddressed_tempest_plugin.causes import ConfigError
from unaddressed_tempest_plugin.cloud.settings import Image, Settings
from unaddressed_tempest_plugin.config import OPTIONS
from unaddressed_tempest_plugin.defects import DEFECTS, version
from unaddressed_tempest_plugin.guest.jump import JumpHost
from unaddressed_tempest_plugin.hosts.shell import HostShell
from unaddressed_tempest_plugin.option import BadValue

CONF = config.CONF

RANGES = {
    "net1": "net1_cidr",
    "net2": "net2_cidr",
    "net1_v6": "net1_cidr_v6",
    "net2_v6": "net2_cidr_v6",
    "routed1": "routed1_cidr",
    "routed2": "routed2_cidr",
}
ADD_SEGMENTS = (
    "add segments to Neutron's service_plugins (Kolla-Ansible: enable_neutron_segments: true; "
    "OpenStack-Ansible: add it to neutron_plugin_base; DevStack: enable_service neutron-segments)"
)
# "This network", loopback, link-local, multicast and reserved: no router forwards these.
_UNROUTABLE = (
    "0.0.0.0/8",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "224.0.0.0/3",
    "::/8",
    "fe80::/10",
    "ff00::/8",
)
_JUMP_HOST = re.compile(
    r"(ssh://)?((?P<user>[^\s:,]+)@)?"
    r"((?P<name>\w[\w.-]*)|\[(?P<ipv6>[0-9a-fA-F:.]+)\])"
    r"(:(?P<port>[0-9]{1,5}))?"
)


def settings() -> Settings:
    ours, validation = CONF.unaddressed, CONF.validation
    if error := next(bad_values(), None):
        raise error
    if unknown := set(ours.known_defects) - set(DEFECTS):
        raise ConfigError(
            f"[unaddressed] known_defects has {', '.join(sorted(unknown))}",
            f"choose from {', '.join(DEFECTS)}",
        )
    if ours.ovn_version and len(version(ours.ovn_version)) != 3:
        raise ConfigError(
            f"[unaddressed] ovn_version is {ours.ovn_version!r}",
            "write the three numbers of ovn-controller --version, like 25.03.1",
        )
    for option, user in (
        ("[validation] image_ssh_user", validation.image_ssh_user),
        ("[unaddressed] forwarder_ssh_user", ours.forwarder_ssh_user),
    ):
        if user and not re.fullmatch(r"[\w.@-]+", user):
            raise ConfigError(
                f"{option} is {user!r}, which is not a user's name",
                "write only the name, with no comment after it",
            )
    endpoint = Image(
        CONF.compute.image_ref, CONF.compute.flavor_ref, validation.image_ssh_user, named=False
    )
    management = _range("[network] project_network_cidr", CONF.network.project_network_cidr, 4, 16)
    management = next(management.subnet(28))
    filters = CONF.compute_feature_enabled.scheduler_enabled_filters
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
        artifacts=_artifacts(),
        keep_on_failure=ours.keep_on_failure,
        availability_zone=ours.availability_zone or CONF.compute.compute_volume_common_az or None,
        existing_networks=_existing_networks(),
        jump_host=_jump_host(),
        external_subnet=CONF.network.subnet_id or None,
        port_fields=_port_fields(),
        ssh_security_group=validation.security_group,
        different_host_filter="all" in filters or "DifferentHostFilter" in filters,
        volumes=CONF.service_available.cinder,
        volume_size=CONF.volume.volume_size,
        host_shell=_host_shell(),
    )


def bad_values() -> Iterator[ConfigError]:
    """An error for each option that the tests use, and whose value is not of its type."""
    for option in OPTIONS:
        value = getattr(CONF.unaddressed, option.dest)
        if isinstance(value, BadValue):
            yield ConfigError(f"[unaddressed] {option.name} {value.problem}", value.fix)
    for section, name in (
        ("compute", "build_timeout"),
        ("validation", "ssh_timeout"),
        ("validation", "ping_timeout"),
    ):
        if (getattr(getattr(CONF, section), name) or 0) <= 0:
            yield ConfigError(f"[{section}] {name} gives no time", "write a number of seconds")
    if CONF.validation.ip_version_for_ssh not in (4, 6):
        yield ConfigError("[validation] ip_version_for_ssh is no IP version", "write 4 or 6")
    try:
        APIVersionRequest(CONF.compute.max_microversion or None)
    except exceptions.InvalidAPIVersionString:
        yield ConfigError(
            f"[compute] max_microversion is {CONF.compute.max_microversion!r}",
            "write it like 2.96 or latest, or remove the line",
        )


def require_bootable(settings: Settings) -> None:
    if not settings.endpoint.id:
        raise ConfigError("[compute] image_ref is not set", "set it to the id of an image")


def require_reachable(settings: Settings) -> None:
    if settings.ssh_network == "":
        raise ConfigError(
            "[validation] network_for_ssh is empty, and connect_method is fixed",
            "name the network on which the guests are reached",
        )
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
            f"{ADD_SEGMENTS}. To opt out and skip these tests, set api_extensions to a list "
            "without ip_allocation",
        )


def _artifacts() -> Path | None:
    given = CONF.unaddressed.artifacts_dir
    return creatable_folder("[unaddressed] artifacts_dir", given) if given else None


def creatable_folder(option: str, given: str) -> Path:
    """The folder that an option names, if it can be written, or made and then written."""
    folder = _path(given)
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not (os.path.isdir(existing) and os.access(existing, os.W_OK | os.X_OK)):
        raise ConfigError(
            f"{option} is {folder}, but {existing} is not a writable folder",
            "name a folder that this user can write or create",
        )
    return folder


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text)).absolute()


def _existing_networks() -> dict[str, str]:
    net1, net2 = CONF.unaddressed.net1_network, CONF.unaddressed.net2_network
    if not (net1 or net2):
        return {}
    if not (net1 and net2):
        given, missing = ("net1", "net2") if net1 else ("net2", "net1")
        raise ConfigError(
            f"[unaddressed] {given}_network is set, but {missing}_network is not",
            "set both, or neither",
        )
    if net1 == net2:
        raise ConfigError(
            "[unaddressed] net2_network is the same as net1_network", "name two different networks"
        )
    return {"net1": net1, "net2": net2}


def _jump_host() -> JumpHost | None:
    text, key = CONF.unaddressed.ssh_jump_host, CONF.unaddressed.ssh_jump_key_file
    if not text:
        if key:
            raise ConfigError(
                "[unaddressed] ssh_jump_key_file is set, but ssh_jump_host is not",
                "set ssh_jump_host, or remove the key",
            )
        return None
    parts = _JUMP_HOST.fullmatch(text)
    if not parts or not 0 < int(parts["port"] or 22) < 65536:
        raise ConfigError(  # without the value, in which someone may have put a password
            "[unaddressed] ssh_jump_host is not one [user@]host[:port]",
            "write it like me@jump.example.org:22 or me@[2001:db8::1], with no password",
        )
    if key and not (os.path.isfile(_path(key)) and os.access(_path(key), os.R_OK)):
        raise ConfigError(  # without the value, which may be the key itself
            "[unaddressed] ssh_jump_key_file is not a file that this user can read",
            "give the full path of the private key",
        )
    return JumpHost(
        host=parts["name"] or parts["ipv6"],
        user=parts["user"] or getpass.getuser(),
        port=int(parts["port"] or 22),
        key_file=_path(key) if key else None,
    )


def _host_shell() -> HostShell | None:
    def words(option: str) -> list[str]:
        try:
            return shlex.split(getattr(CONF.unaddressed, option) or "")
        except ValueError:  # without the value, which may hold a password
            problem = f"[unaddressed] {option} has a quote that is not closed"
            raise ConfigError(problem, "write it as you would in a shell") from None

    command, ovs, ovn = map(words, ("host_shell", "host_ovs_prefix", "host_ovn_prefix"))
    if command and not any("{host}" in word for word in command):
        raise ConfigError("[unaddressed] host_shell has no {host}", "write it like ssh root@{host}")
    return HostShell(command, ovs, ovn) if command else None


def _port_fields() -> dict[str, Any]:
    fields = {
        "binding:vnic_type": CONF.network.port_vnic_type,
        "binding:profile": CONF.network.port_profile,
    }
    return {name: value for name, value in fields.items() if value}


def _ranges(management: netaddr.IPNetwork) -> dict[str, netaddr.IPNetwork]:
    ranges, by_option = {}, {"[network] project_network_cidr": management}
    for name, option in RANGES.items():
        size = CONF.unaddressed.router_pairs + 2 if name.startswith("routed") else 8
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
    for special in map(netaddr.IPNetwork, _UNROUTABLE):
        if network in special or special in network:
            raise ConfigError(
                f"{option} ({text}) overlaps {special}, whose addresses cannot be forwarded",
                f"use an ordinary unicast range, like {example}",
            )
    return network
