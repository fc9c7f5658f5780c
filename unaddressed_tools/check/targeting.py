"""Judgements of the options that aim the tests at a part of the cloud."""

from collections.abc import Iterator, Mapping, Sequence

from unaddressed_tempest_plugin.errors import BadInput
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


def floating_subnet(subnet: str, network: Network) -> Iterator[Finding]:
    if subnet not in network.subnet_ids:
        yield Finding(
            ERROR,
            f"[network] subnet_id: network {network.name} has no subnet {subnet}",
            f"remove the option, or choose one of: {', '.join(network.subnet_ids)}",
        )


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
