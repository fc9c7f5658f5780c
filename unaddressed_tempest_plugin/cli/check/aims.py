"""Judgements of the options that aim the tests at a part of the cloud."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from unaddressed_tempest_plugin.cli.check.finding import ERROR, OK, WARNING, Finding
from unaddressed_tempest_plugin.cloud.settings import Settings

Json = Mapping[str, Any]


def region(option: str, name: str, service: str, catalog: Sequence[Json]) -> Iterator[Finding]:
    """Given a region that is not there, Tempest quietly takes the first one."""
    endpoints = (end for each in catalog if each["type"] == service for end in each["endpoints"])
    offered = sorted({end.get("region") or "" for end in endpoints})
    if offered and name not in offered and (len(offered) > 1 or name not in ("", "RegionOne")):
        yield Finding(
            ERROR if len(offered) > 1 else WARNING,
            f"{option}: the catalog has no region {name!r}, so Tempest would take any other",
            f"choose one of: {', '.join(offered)}",
        )


def zone(option: str, name: str, zones: Mapping[str, bool] | None) -> Finding:
    """zones: whether each of Nova's is available, or None if they cannot be listed."""
    if zones is None:
        return Finding(WARNING, f"{option} is not checked: Nova does not list its zones")
    if zones.get(name):
        return Finding(OK, f"{option}: zone {name} is available")
    others = ", ".join(sorted(each for each in zones if zones[each])) or "none"
    problem = f"zone {name} has no working host" if name in zones else f"there is no zone {name}"
    return Finding(ERROR, f"{option}: {problem}", f"choose one of the available zones: {others}")


def floating_subnet(subnet: str, network: Json) -> Iterator[Finding]:
    if subnet not in network["subnets"]:
        yield Finding(
            ERROR,
            f"[network] subnet_id: network {network['name']} has no subnet {subnet}",
            f"remove the option, or choose one of: {', '.join(network['subnets'])}",
        )


def existing_network(
    option: str, ref: str, matches: Sequence[Json], project: str | None, member: bool
) -> Finding:
    """project: the id of the tests' project, or None if each test class gets a new one."""
    if len(matches) != 1:
        return Finding(
            ERROR,
            f"{option}: {ref} matches {len(matches)} networks that the tests can see",
            "take an id from `openstack network list`",
        )
    (found,) = matches
    name, owned = f"{option}: network {found['name']}", found.get("project_id") == project
    if not (owned or found["shared"]):
        return Finding(
            ERROR,
            f"{name} is not shared with the tests' projects",
            "use an accounts file with a member of the project that owns it",
        )
    if member and not owned and found.get("port_security_enabled"):
        return Finding(
            ERROR,
            f"{name} has port security, which only its owner or an admin may turn off on a port",
            "use an accounts file with a member of the project that owns it, "
            "or name a network whose port security is off",
        )
    return Finding(OK, f"{name} can be used")


def unverified(settings: Settings, member: bool) -> Iterator[Finding]:
    """What only a test can find out."""
    if member and "binding:profile" in settings.port_fields:
        yield Finding(
            WARNING,
            "[network] port_profile is set, and Neutron's default policy refuses it to a member",
            "see that this cloud's policy allows create_port:binding:profile",
        )
    if jump := settings.jump_host:
        key = ["-i", str(jump.key_file)] if jump.key_file else []
        command = shlex.join(["ssh", *key, "-p", str(jump.port), "-l", jump.user, jump.host])
        yield Finding(WARNING, "[unaddressed] ssh_jump_host is not checked", f"try `{command}`")
