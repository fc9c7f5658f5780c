"""What the NAT test takes of a project's quotas, and whether that much is free."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from unaddressed_tempest_plugin.cli.check.finding import ERROR, OK, WARNING, Finding

NEW_PROJECT_USES = {"security_group": 1, "security_group_rule": 4}  # its default group
COMPUTE = ("instances", "cores", "ram", "key_pairs")


class Quota(NamedTuple):
    limit: int  # -1 for none
    used: int


def needed(flavors: Sequence[Mapping[str, Any]], floating: bool) -> dict[str, int]:
    """Flavors are those of its three servers, as far as they exist."""
    networks = 3 if floating else 2
    routers = 1 if floating else 0
    return {
        "instances": 3,
        "cores": sum(flavor["vcpus"] for flavor in flavors),
        "ram": sum(flavor["ram"] for flavor in flavors),
        "key_pairs": 1,
        "network": networks,
        "subnet": networks,
        "router": routers,
        "port": 7 + routers + networks,  # each network may get a DHCP or metadata port
        "floatingip": 3 * routers,
        "security_group": 2,
        "security_group_rule": 10,
    }


def judge(
    needs: Mapping[str, int], quotas: Mapping[str, Quota], project: str | None
) -> Iterator[Finding]:
    """With no project, these are the defaults that each new project gets."""
    whose = f"project {project}" if project else "a new project"
    needs = {name: need for name, need in needs.items() if need}
    short = [n for n in needs if n in quotas and 0 <= quotas[n].limit < quotas[n].used + needs[n]]
    for name in short:
        limit, used = quotas[name]
        yield Finding(
            ERROR,
            f"the {name} quota of {whose} is too small: {limit}, with {used} in use, "
            f"and the NAT test needs {needs[name]}",
            _cure(name, used + needs[name], project),
        )
    if unread := [name for name in needs if name not in quotas]:
        yield Finding(
            WARNING,
            f"some quotas of {whose} cannot be read",
            f"see that these are free: {', '.join(f'{name} {needs[name]}' for name in unread)}",
        )
    elif not short:
        yield Finding(OK, f"the quotas of {whose} hold the NAT test")


def _cure(name: str, limit: int, project: str | None) -> str:
    if not (project or name in COMPUTE):
        return f"set [quotas] quota_{name} = {limit} or more in neutron.conf"
    irregular = {
        "floatingip": "floating-ips",
        "security_group": "secgroups",
        "security_group_rule": "secgroup-rules",
    }
    flag = name.replace("_", "-") if name in COMPUTE else irregular.get(name, f"{name}s")
    return f"as an admin, run `openstack quota set --{flag} {limit} {project or '--default'}`"
