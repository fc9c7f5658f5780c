"""What the NAT test takes of a project's quotas, and whether that much is free."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from unaddressed_tools.check.finding import ERROR, OK, WARNING, Finding
from unaddressed_tools.resources import Flavor, Quota

# Neutron makes a project's default group at its first use, out of the project's quota.
NEW_PROJECT_USES = {"security_group": 1, "security_group_rule": 4}
COMPUTE = ("instances", "cores", "ram", "key_pairs")
VOLUME = ("volumes", "gigabytes")


class Server(NamedTuple):
    flavor: Flavor
    volume: int = 0  # GB, if it boots from one


def of_servers(servers: Sequence[Server]) -> dict[str, int]:
    return {
        "instances": len(servers),
        "cores": sum(each.flavor.vcpus for each in servers),
        "ram": sum(each.flavor.ram for each in servers),
        "volumes": sum(each.volume > 0 for each in servers),
        "gigabytes": sum(each.volume for each in servers),
    }


def needed(
    servers: Sequence[Server],
    template: Sequence[Mapping[str, Any]],
    *,
    floating: bool,
    own_networks: bool,
    ssh_group: bool,
) -> dict[str, int]:
    """What the NAT test's class takes, given room.

    servers: its three, as far as their flavors exist.
    floating: whether it makes a management network, with a router and floating IPs.
    own_networks: whether it makes net1, net2, and a network with no subnet and two ports.
    ssh_group: whether it makes a security group for SSH.
    template: the rules that Neutron puts into new security groups, if they are known.
    """
    routers = 1 if floating else 0
    subnets = routers + (2 if own_networks else 0)
    networks = subnets + int(own_networks)
    ports = 9 if own_networks else 7
    groups = 2 if ssh_group else 1
    rules_in_each = sum(rule["used_in_non_default_sg"] for rule in template) if template else 2
    return {
        **of_servers(servers),
        "instances": 3,
        "key_pairs": 1,
        "network": networks,
        "subnet": subnets,
        "router": routers,
        "port": ports + routers + networks,  # each network may get a DHCP or metadata port
        "floatingip": 3 * routers,
        "security_group": groups,
        "security_group_rule": groups * rules_in_each + 2 + int(ssh_group),  # net1, net2 and SSH
    }


def at_least(needs: Mapping[str, int], has_router: bool) -> dict[str, int]:
    """The tests can reach all guests through one floating IP, and borrow the project's router."""
    router = 0 if has_router else needs["router"]
    return {**needs, "floatingip": min(needs["floatingip"], 1), "router": router}


def with_default_group(
    quotas: Mapping[str, Quota], template: Sequence[Mapping[str, Any]]
) -> dict[str, Quota]:
    """Count the default security group as in use, if the project does not have it yet.

    To look for the group would make it. But a project with any group has the default one.
    """
    counted, uses = dict(quotas), dict(NEW_PROJECT_USES)
    if template:
        uses["security_group_rule"] = sum(rule["used_in_default_sg"] for rule in template)
    if "security_group" in quotas and not quotas["security_group"].used:
        counted |= {name: Quota(quotas[name].limit, uses[name]) for name in uses if name in quotas}
    return counted


def of_largest_class(nat: Mapping[str, int]) -> dict[str, int]:
    """It has four servers, six networks and 24 ports."""
    by_server = ("instances", "cores", "ram", "floatingip", *VOLUME)
    scaled = {name: math.ceil(n * 4 / 3) if name in by_server else 2 * n for name, n in nat.items()}
    return scaled | {"network": 6, "subnet": 6, "port": 24}


def room(needs: Mapping[str, int], quotas: Mapping[str, Quota]) -> float:
    """How many times these fit into the project. Once, for all we know, if a quota is hidden."""
    if any(need and name not in quotas for name, need in needs.items()):
        return 1
    limited = [(quotas[name], n) for name, n in needs.items() if n and quotas[name].limit >= 0]
    return min(((quota.limit - quota.used) // n for quota, n in limited), default=math.inf)


def judge(
    needs: Mapping[str, int],
    quotas: Mapping[str, Quota],
    project: str | None,
    admin: bool,
    test: str = "the NAT test",
) -> Iterator[Finding]:
    """With no project, these are the defaults that each new project gets. admin: who asks."""
    whose = f"project {project}" if project else "a new project"
    needs = {name: need for name, need in needs.items() if need}
    short = [n for n in needs if n in quotas and 0 <= quotas[n].limit < quotas[n].used + needs[n]]
    for name in short:
        limit, used = quotas[name]
        note = " (the default security group counts)" if name in NEW_PROJECT_USES else ""
        yield Finding(
            ERROR,
            f"the {name} quota of {whose} is too small: {limit}, with {used} in use{note}, "
            f"and {test} needs {needs[name]}",
            _raise_it(name, used + needs[name], project)
            if admin
            else f"free some, or ask the cloud's operator to raise it to {used + needs[name]}",
        )
    if unread := [name for name in needs if name not in quotas]:
        yield Finding(
            WARNING,
            f"some quotas of {whose} cannot be read",
            f"see that these are free: {', '.join(f'{name} {needs[name]}' for name in unread)}",
        )
    elif not short:
        yield Finding(OK, f"the quotas of {whose} hold {test}")


def _raise_it(name: str, limit: int, project: str | None) -> str:
    if not (project or name in COMPUTE + VOLUME):
        return f"set [quotas] quota_{name} = {limit} or more in neutron.conf"
    irregular = {
        "floatingip": "floating-ips",
        "security_group": "secgroups",
        "security_group_rule": "secgroup-rules",
    }
    flag = name.replace("_", "-") if name in COMPUTE + VOLUME else irregular.get(name, f"{name}s")
    return f"run `openstack quota set --{flag} {limit} {project or '--default'}`"
