# SPDX-License-Identifier: Apache-2.0
"""What a test class takes of a project's quotas, and whether that much is free."""

import functools
import math
import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from unaddressed_tempest_plugin.cloud.settings import Settings
from unaddressed_tempest_plugin.settings.appliance import WIRES, Appliance
from unaddressed_tempest_plugin.tests.needs import Size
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


def with_layout(size: Size, appliance: Appliance) -> Size:
    """size: as a class declares it, for one node with two NICs. `needed` adds management ports."""
    nodes, wires = len(appliance.nodes), sum(nic in WIRES for nic in appliance.nics)
    return replace(
        size,
        appliances=nodes,
        networks=size.networks + wires,
        ports=size.ports + nodes * (2 + wires) - 2,
    )


def needed(
    size: Size,
    servers: Sequence[Server],
    settings: Settings,
    template: Sequence[Mapping[str, Any]] = (),
    ssh: bool = True,
) -> dict[str, int]:
    """What a test class takes, given room.

    size: what it declares.
    servers: those of that size, as far as their flavors exist.
    template: the rules that Neutron puts into new security groups, if they are known.
    ssh: whether it logs in to its servers, for which each gets a management port.
    """
    count = size.endpoints + size.forwarders + size.appliances
    routers = int(ssh and not settings.ssh_network)  # with a management network and floating IPs
    ssh_group = int(ssh and settings.ssh_security_group)
    networks, groups = size.networks + routers, 1 + size.groups + ssh_group
    rules_in_each = sum(rule["used_in_non_default_sg"] for rule in template) if template else 2
    return {
        **of_servers(servers),
        "instances": count,
        "key_pairs": int(ssh),
        "network": networks,
        "subnet": size.subnets + routers,
        "router": routers,
        "port": size.ports + count * ssh + routers + networks,  # a network's DHCP or metadata port
        "floatingip": count * routers,
        "security_group": groups,
        # A group of the test's admits net1 and net2, and the other one SSH.
        "security_group_rule": groups * rules_in_each + 2 * (1 + size.groups) + ssh_group,
    }


def at_least(needs: Mapping[str, int], has_router: bool) -> dict[str, int]:
    """The tests can reach all guests through one floating IP, and borrow the project's router."""
    router = 0 if has_router else needs.get("router", 0)
    return {**needs, "floatingip": min(needs.get("floatingip", 0), 1), "router": router}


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


def most(needs: Iterable[Mapping[str, int]]) -> dict[str, int]:
    """What a worker takes that runs these classes in turn."""
    return dict(functools.reduce(operator.or_, map(Counter, needs), Counter()))


def room(needs: Mapping[str, int], quotas: Mapping[str, Quota]) -> float:
    """How many times these fit into the project. Once, for all we know, if a quota is hidden."""
    if any(need and name not in quotas for name, need in needs.items()):
        return 1
    limited = [(quotas[name], n) for name, n in needs.items() if n and quotas[name].limit >= 0]
    return min(((quota.limit - quota.used) // n for quota, n in limited), default=math.inf)


def findings(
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
