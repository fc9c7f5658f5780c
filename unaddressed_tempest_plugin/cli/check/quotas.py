"""What the NAT test takes of a project's quotas, and whether that much is free."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from unaddressed_tempest_plugin.cli.check.finding import ERROR, OK, WARNING, Finding
from unaddressed_tempest_plugin.cli.resources import Flavor, Quota

# Neutron makes a project's default group at its first use, out of the project's quota.
NEW_PROJECT_USES = {"security_group": 1, "security_group_rule": 4}
COMPUTE = ("instances", "cores", "ram", "key_pairs")


def needed(
    flavors: Sequence[Flavor],
    template: Sequence[Mapping[str, Any]],
    *,
    floating: bool,
    own_networks: bool,
    ssh_group: bool,
) -> dict[str, int]:
    """What the NAT test takes.

    flavors: those of its three servers, as far as they exist.
    floating: whether it makes a management network, with a router and floating IPs.
    own_networks: whether it makes net1 and net2.
    ssh_group: whether it makes a security group for SSH.
    template: the rules that Neutron puts into new security groups, if they are known.
    """
    routers = 1 if floating else 0
    networks = routers + (2 if own_networks else 0)
    groups = 2 if ssh_group else 1
    rules_in_each = sum(rule["used_in_non_default_sg"] for rule in template) if template else 2
    return {
        "instances": 3,
        "cores": sum(flavor.vcpus for flavor in flavors),
        "ram": sum(flavor.ram for flavor in flavors),
        "key_pairs": 1,
        "network": networks,
        "subnet": networks,
        "router": routers,
        "port": 7 + routers + networks,  # each network may get a DHCP or metadata port
        "floatingip": 3 * routers,
        "security_group": groups,
        "security_group_rule": groups * rules_in_each + 2 + int(ssh_group),  # net1, net2 and SSH
    }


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


def of_largest_class(nat: Mapping[str, int], hosts: int) -> dict[str, int]:
    """A class may share four servers. On several hosts, a test may also boot three of its own."""
    servers = 7 if hosts > 1 else 4
    by_server = ("instances", "cores", "ram", "port", "floatingip")
    return {
        name: math.ceil(n * servers / 3) if name in by_server else 2 * n for name, n in nat.items()
    }


def room(needs: Mapping[str, int], quotas: Mapping[str, Quota]) -> float:
    """How many times these fit into the project. Once, for all we know, if a quota is hidden."""
    if any(need and name not in quotas for name, need in needs.items()):
        return 1
    limited = [(quotas[name], n) for name, n in needs.items() if n and quotas[name].limit >= 0]
    return min(((quota.limit - quota.used) // n for quota, n in limited), default=math.inf)


def judge(
    needs: Mapping[str, int], quotas: Mapping[str, Quota], project: str | None, admin: bool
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
            f"and the NAT test needs {needs[name]}",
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
        yield Finding(OK, f"the quotas of {whose} hold the NAT test")


def _raise_it(name: str, limit: int, project: str | None) -> str:
    if not (project or name in COMPUTE):
        return f"set [quotas] quota_{name} = {limit} or more in neutron.conf"
    irregular = {
        "floatingip": "floating-ips",
        "security_group": "secgroups",
        "security_group_rule": "secgroup-rules",
    }
    flag = name.replace("_", "-") if name in COMPUTE else irregular.get(name, f"{name}s")
    return f"run `openstack quota set --{flag} {limit} {project or '--default'}`"
