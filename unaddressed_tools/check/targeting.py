# SPDX-License-Identifier: Apache-2.0
"""Checks the options that name a part of the cloud: a region, a zone or a network."""

from collections.abc import Iterator, Mapping, Sequence

import netaddr

from unaddressed_tempest_plugin.cloud.settings import Settings
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tempest_plugin.settings import configured
from unaddressed_tools.check.finding import ERROR, OK, WARNING, Finding
from unaddressed_tools.resources import Network


def region(option: str, wanted: str | None, offered: Sequence[str]) -> str:
    """The region to use. Given one that is not there, Tempest would quietly take any other."""
    if wanted and wanted in offered:
        return wanted
    if not wanted and len(offered) <= 1:
        return "".join(offered)
    problem = f"has no region {wanted!r}" if wanted else "has several regions"
    raise BadInput(f"{option}: the catalog {problem}", f"choose one of: {', '.join(offered)}")


def zone(option: str, name: str, zones: Mapping[str, bool]) -> Finding:
    """zones: whether each of Nova's is available. Empty if they cannot be listed."""
    if not zones:
        return Finding(WARNING, f"{option} is not checked: Nova does not list its zones")
    if zones.get(name):
        return Finding(OK, f"{option}: zone {name} is available")
    others = ", ".join(sorted(each for each in zones if zones[each])) or "none"
    problem = f"zone {name} has no working host" if name in zones else f"there is no zone {name}"
    return Finding(ERROR, f"{option}: {problem}", f"choose one of the available zones: {others}")


def existing_network(
    option: str, ref: str, matches: Sequence[Network], project: str | None, member: bool
) -> Finding:
    """project: the id of the tests' project, or None if each test class gets a new one."""
    if len(matches) != 1:
        return Finding(
            ERROR,
            f"{option}: {ref} matches {len(matches)} networks that the tests can see",
            "take an id from `openstack network list`",
        )
    (found,) = matches
    name, owned = f"{option}: network {found.name}", found.project_id == project
    if not (owned or found.is_shared):
        return Finding(
            ERROR,
            f"{name} is not shared with the tests' projects",
            "run the tests as a member of the project that owns it",
        )
    if member and not owned and found.is_port_security_enabled:
        return Finding(
            ERROR,
            f"{name} has port security, which only its owner or an admin may turn off on a port",
            "run the tests as a member of the project that owns it, "
            "or name a network whose port security is off",
        )
    return Finding(OK, f"{name} can be used")


def ssh_network(settings: Settings, matches: Sequence[Network], dynamic: bool) -> Finding:
    """The network over which Tempest reaches the guests."""
    if settings.ssh_network:
        option, ref = "[validation] network_for_ssh", settings.ssh_network
        fix = "name one shared network that has a subnet and can be reached from here"
    else:
        option, ref = "[network] public_network_id", settings.external_network or ""
        fix = "take an id from `openstack network list --external`, of one that has a subnet"
    if len(matches) != 1:
        return Finding(ERROR, f"{option}: {ref} matches {len(matches)} networks", fix)
    (found,) = matches
    name = f"{option}: network {found.name}"
    if not (settings.ssh_network or found.is_router_external):
        return Finding(ERROR, f"{name} is not external", fix)
    if settings.ssh_network and dynamic and not found.is_shared:
        return Finding(ERROR, f"{name} is not shared, so new projects cannot use it", fix)
    if not found.subnet_ids:
        return Finding(ERROR, f"{name} has no subnet", fix)
    subnet = None if settings.ssh_network else settings.external_subnet
    if subnet and subnet not in found.subnet_ids:
        fix = f"remove the option, or choose one of: {', '.join(found.subnet_ids)}"
        return Finding(ERROR, f"[network] subnet_id: {found.name} has no subnet {subnet}", fix)
    return Finding(OK, f"{name} has a subnet" if settings.ssh_network else f"{name} is external")


def overlaps(settings: Settings, cidrs: Sequence[str]) -> Iterator[Finding]:
    """Our ranges against that network's. A router refuses an overlap; a guest misroutes SSH."""
    ours = {f"[unaddressed] {configured.RANGES[n]}": r for n, r in settings.ranges.items()}
    if settings.ssh_network:
        fatal = [settings.ranges[n] for n in ("net1", "net2") if not settings.existing_networks]
    else:
        fatal = [settings.management]
        ours["[network] project_network_cidr"] = settings.management
    for theirs in map(netaddr.IPNetwork, cidrs):
        for option, own in ours.items():
            if own in theirs or theirs in own:
                yield Finding(
                    ERROR if own in fatal else WARNING,
                    f"{option} ({own}) overlaps {theirs}, over which the guests are reached",
                    "move it to a range that the cloud does not use",
                )
