"""Judgements of what the cloud answered. Plain data in, findings out."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence

import netaddr

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.cloud import images
from unaddressed_tempest_plugin.cloud.settings import Settings
from unaddressed_tempest_plugin.guest.vm import GET_AN_IMAGE
from unaddressed_tempest_plugin.settings import configured
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tools import require, words
from unaddressed_tools.check.finding import ERROR, OK, SKIP, WARNING, Finding
from unaddressed_tools.resources import Flavor, Image, Network

# Each extension that some tests need, and how Neutron comes to have it.
EXTENSIONS = {
    "port-security": "add port_security to [ml2] extension_drivers",
    "allowed-address-pairs": "turn on [securitygroup] enable_security_group",
    "binding": "set core_plugin = ml2",
    "rbac-policies": "set core_plugin = ml2",
    "router": "add router or ovn-router to service_plugins",
    "trunk": "add trunk to service_plugins",
    "vlan-transparent": "use the ovn driver (openvswitch cannot do it) and, before 2025.2, set "
    "[DEFAULT] vlan_transparent = true",
    "segment": "add segments to service_plugins",
}
_HOW_TO_GET = EXTENSIONS | {
    "ip_allocation": "add segments to service_plugins (on DevStack: enable_service "
    "neutron-segments)",
    "security-group": "turn on [securitygroup] enable_security_group",
}


def skips(
    reasons: Mapping[str, str | None], present: Collection[str] | None = None
) -> Iterator[Finding]:
    """From each test's name and its reason to skip.

    present: Neutron's extensions, or None if it could not be asked.
    """
    for reason in dict.fromkeys(filter(None, reasons.values())):
        names = [name for name in reasons if reasons[name] == reason]
        nat = require.NAT_TEST in names
        yield Finding(
            ERROR if nat else SKIP,
            f"{words.count(len(names), 'test')} will skip{', with the NAT test' * nat}: {reason}",
            _skip_fix(reason, present),
            "" if len(names) == len(reasons) else words.tests(names),
        )
    if running := sum(not reason for reason in reasons.values()):
        yield Finding(OK, f"tempest.conf lets {running} of {len(reasons)} tests run")


def required(claim: str, reasons: Sequence[str | None], present: Collection[str] | None) -> Finding:
    """reasons: why each test that would prove it must skip, if it must."""
    if not all(reasons):
        return Finding(OK, f"the required claim {claim} has a test that can run")
    reason = str(reasons[0])
    problem = f"the required claim {claim} cannot be proved here: {reason}"
    return Finding(ERROR, problem, f"{_skip_fix(reason, present)}; or do not require it")


def _skip_fix(reason: str, present: Collection[str] | None) -> str:
    if not reason.startswith(needs.UNDECLARED):
        return "change that option, if the cloud can do this"
    alias = reason.removeprefix(needs.UNDECLARED)
    how = _HOW_TO_GET.get(alias, "turn it on")
    if present is None:
        return f"add {alias} to that list. Neutron could not be asked; if it lacks it, {how}"
    if alias in present:
        return f"Neutron has it, so add {alias} to that list"
    return f"Neutron lacks it. In Neutron, {how}; then add {alias} to that list"


def extensions(
    declared: Collection[str], present: Collection[str], used: Collection[str]
) -> Iterator[Finding]:
    """used: those that the NAT test uses, whether or not they are declared."""

    def is_declared(alias: str) -> bool:
        return "all" in declared or alias in declared

    try:
        configured.require_ip_allocation(present)
        yield Finding(OK, "Neutron has ip_allocation")
    except causes.ConfigError as error:
        if is_declared("ip_allocation"):
            yield Finding.of(error)
    for alias in used:
        if alias not in present:
            way_round = ", or set [validation] connect_method = fixed" if alias == "router" else ""
            yield Finding(
                ERROR,
                f"Neutron lacks the extension {alias}, which the NAT test uses",
                f"{_HOW_TO_GET[alias]} in Neutron{way_round}",
            )
    for alias, fix in EXTENSIONS.items():
        if is_declared(alias) and alias not in present and alias not in used:
            yield Finding(
                ERROR if alias == "port-security" else WARNING,  # the NAT test needs that one
                f"[network-feature-enabled] api_extensions declares {alias}, but Neutron lacks "
                "it, so the tests that need it will fail",
                f"{fix} in Neutron, or set api_extensions to a list without {alias}",
            )


def image(option: str, ref: str, found: Image | None, dynamic: bool) -> Finding:
    if not found:
        return Finding(
            ERROR,
            f"{option}: there is no image {ref} that the tests can see",
            "set it to an id, not a name, from `openstack image list`",
        )
    name = f"{option}: image {found.name}"
    if found.status != "active":
        return Finding(ERROR, f"{name} is {found.status}", "upload its data, or reactivate it")
    if dynamic and not found.is_public:
        return Finding(
            ERROR,
            f"{name} is {found.visibility}, so the tests' new projects cannot boot it",
            f"run `openstack image set --public {ref}`",
        )
    if _leaves_a_volume(found):
        return Finding(
            ERROR,
            f"{name} makes a volume that outlives its server, so each boot would leave one behind",
            "use an ordinary image, as from `openstack image create --volume`, or a snapshot of a "
            "server whose volumes have delete_on_termination",
        )
    return Finding(OK, f"{name} is active")


def _leaves_a_volume(image: Image) -> bool:
    try:
        return any(
            each.get("destination_type") == "volume"
            and str(each.get("delete_on_termination")).lower() != "true"
            for each in json.loads(image.block_device_mapping)
        )
    except (ValueError, TypeError, AttributeError):  # it has none, or one that Nova cannot read
        return False


def forwarder(option: str, found: Image, named: bool) -> Iterator[Finding]:
    if images.is_cirros(vars(found)):
        fate = "fail" if named else "skip"
        yield Finding(
            ERROR, f"{option} is CirrOS, which cannot NAT: the NAT test will {fate}", GET_AN_IMAGE
        )


def old_cirros(found: Image) -> Finding:
    return Finding(
        WARNING,
        f"[compute] image_ref: image {found.name} has no tcpdump or iputils, so the "
        "endpoints will use the forwarder's image and flavor",
        "none is needed; or name CirrOS 0.6 or later",
    )


def flavor(
    option: str,
    ref: str,
    found: Flavor | None,
    image: Image | None,
    *,
    dynamic: bool,
    member: bool,
    volumes: bool,
) -> Finding:
    """member: whether the tests' account lacks the admin role. volumes: whether there is Cinder."""
    if not found:
        return Finding(
            ERROR,
            f"{option}: there is no flavor {ref} that the tests can see",
            "set it to an id, not a name, from `openstack flavor list`",
        )
    name = f"{option}: flavor {found.name}"
    if dynamic and not found.is_public:
        return Finding(
            ERROR, f"{name} is private, so the tests' new projects lack it", "choose a public one"
        )
    if member and not (found.disk or volumes):
        return Finding(
            ERROR,
            f"{name} has no disk, and Nova's default policy lets only an admin boot an image on it",
            "choose one with a root disk; or, to boot from volumes where the cloud has them, set "
            "[service_available] cinder = true",
        )
    if image and not found.holds(image, diskless=volumes or not member):
        return Finding(
            ERROR,
            f"{name} is too small for image {image.name}",
            f"choose one with at least {image.min_ram} MB of memory and {image.disk} GB of disk",
        )
    note = ", and boots from a volume" if volumes and not found.disk else ""
    return Finding(OK, f"{name} has {found.ram} MB{note}")


def network(settings: Settings, matches: Sequence[Network], dynamic: bool) -> Finding:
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
