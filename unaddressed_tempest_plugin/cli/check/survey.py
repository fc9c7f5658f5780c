"""Goes through tempest.conf and the cloud in order, and hands each answer to its judge."""

import collections
import dataclasses
import os
from collections.abc import Collection, Generator, Iterator, Sequence

from tempest import config

from unaddressed_tempest_plugin.cli import catalog
from unaddressed_tempest_plugin.cli.check import accounts, aims, concurrency, judge, quotas
from unaddressed_tempest_plugin.cli.check.accounts import Account
from unaddressed_tempest_plugin.cli.check.api import Api, Json
from unaddressed_tempest_plugin.cli.check.finding import ERROR, OK, WARNING, Finding, Stop
from unaddressed_tempest_plugin.cloud import images
from unaddressed_tempest_plugin.cloud.settings import Settings
from unaddressed_tempest_plugin.settings import configured

CONF = config.CONF


def findings(workers: int | None = None, core: bool = False) -> Iterator[Finding]:
    """The arguments are those of `check.run`."""
    settings = yield from _settings()
    entries = [entry for entry in catalog.entries() if not core or _is_smoke(entry)]
    reasons = {entry.name: entry.skip_reason() for entry in entries}
    present = None
    try:
        found = accounts.configured()
        if not found[0].dynamic:
            yield from concurrency.locks(found, accounts.admins())
        rooms: dict[str, int | None] = {}  # by project, how many NAT tests its quotas hold
        users: collections.Counter[str] = collections.Counter()
        for account in found:
            api = _login(account)
            yield Finding(OK, f"Keystone accepts {api.user}")
            project = api.project["name"]
            users[project] += 1
            if project not in rooms:
                yield from _regions(api)
                present = api.extensions()
                rooms[project] = yield from _project(api, settings, present)
        if not found[0].dynamic:  # else each test class has an account and a project of its own
            limits = _account_limits(found, whole_suite=workers is None and not core)
            for project, room in rooms.items():
                if room is not None and room < users[project]:
                    limits[f"the quota of project {project}"] = room
            yield from concurrency.judge(workers or os.cpu_count() or 1, limits)
    except Stop as stop:
        yield stop.finding
    yield from judge.skips(reasons, present)


def _is_smoke(entry: catalog.Entry) -> bool:
    return "smoke" in getattr(entry.method, "__testtools_attrs", ())


def _account_limits(members: Sequence[Account], whole_suite: bool) -> dict[str, int]:
    """Each test class holds a member's account. Some also hold a second one, or an admin's."""
    limits = {"the accounts file": concurrency.free(members)}
    if whole_suite:
        running = {entry.cls for entry in catalog.entries() if not entry.skip_reason()}
        held = [kind for cls in running for kind in getattr(cls, "credentials", ())]
        limits["the accounts file"] -= held.count("alt")
        admins = concurrency.free(accounts.admins())
        if admins < held.count("admin"):
            limits["the number of admins in the accounts file"] = admins
    return limits


def _settings() -> Generator[Finding, None, Settings | None]:
    try:
        settings = configured.settings()
    except configured.ConfigError as error:
        yield Finding(ERROR, error.problem, f"{error.fix}; then check again, for the rest")
        return None
    yield Finding(OK, "the ranges are well formed, and apart")
    for require in (configured.require_bootable, configured.require_reachable):
        try:
            require(settings)
        except configured.ConfigError as error:
            yield Finding(ERROR, error.problem, error.fix)
    return settings


def _login(account: Account) -> Api:
    if account.dynamic and not account.credentials.project_name:
        raise Stop(
            "[auth] admin_system: the cloud is not checked, since that needs a project",
            "set admin_project_name too",
            WARNING,
        )
    api = Api(account)
    roles = {role.lower() for role in api.roles}  # Tempest and Keystone ignore a role's case
    if not api.project:
        raise Stop(
            f"{account.origin} has no project, yet this Tempest may give it to a test",
            "give it a project_name, or remove it",
        )
    if api.dynamic and not roles & {"admin", CONF.identity.admin_role.lower()}:
        raise Stop(
            f"[auth] admin_username: {api.user} lacks the role {CONF.identity.admin_role}",
            "name an admin, or set test_accounts_file and use_dynamic_credentials = false",
        )
    if roles == {"reader"}:
        raise Stop(
            f"{account.origin} is only a reader, yet Tempest may give it to a test",
            "give it the role member in Keystone, or remove it",
        )
    return api


def _regions(api: Api) -> Iterator[Finding]:
    for section in "compute", "network":
        options = getattr(CONF, section)
        option = f"[{section if options.region else 'identity'}] region"
        name = options.region or CONF.identity.region
        yield from aims.region(option, name, options.catalog_type, api.catalog)


def _project(
    api: Api, settings: Settings | None, present: Collection[str]
) -> Generator[Finding, None, int | None]:
    """Returns how many NAT tests the project's quotas hold, if they set a limit."""
    floating = CONF.validation.connect_method != "fixed"
    used = ["security-group", "router"] if floating else ["security-group"]
    yield from judge.extensions(CONF.network_feature_enabled.api_extensions, present, used)
    if not settings:
        return None
    flavors = yield from _guests(api, settings)
    yield from _network(api, settings)
    yield from _aims(api, settings)
    template = api.rule_template() if "security-groups-default-rules" in present else []
    needs = quotas.needed(
        flavors, floating, not settings.existing_networks, settings.ssh_security_group, template
    )
    found = quotas.with_default_group(api.compute_quotas() | api.network_quotas(), template)
    yield from quotas.judge(needs, found, None if api.dynamic else api.project["name"])
    return quotas.room(needs, found)


def _guests(api: Api, settings: Settings) -> Generator[Finding, None, list[Json]]:
    """Returns the flavors of the NAT test's servers."""
    flavors = []
    forwarders = 1  # how many of the three servers have the forwarder's image and flavor
    for guest, middle in (settings.endpoint, False), (settings.forwarder, True):
        image = None
        if not CONF.service_available.glance:
            yield Finding(
                WARNING, "images are not checked", "set [service_available] glance = true"
            )
        elif guest.id:
            image = api.image(guest.id)
            yield judge.image(_option("image_ref", middle), guest.id, image, api.dynamic)
        if image and middle:
            yield from judge.forwarder(_option("image_ref", middle), image, guest.named)
        elif image and guest.id != settings.forwarder.id and images.is_old_cirros(image):
            yield judge.old_cirros(image)
            forwarders = 3
        flavor = api.flavor(guest.flavor) if guest.flavor else None
        yield judge.flavor(
            _option("flavor_ref", middle), guest.flavor, flavor, image, api.dynamic, api.member
        )
        flavors += [flavor] * (forwarders if middle else 3 - forwarders) if flavor else []
    if CONF.compute_feature_enabled.resize:
        try:
            ref = configured.resize_flavor(settings)
        except configured.ConfigError as error:
            yield Finding(WARNING, error.problem, error.fix)
            return flavors
        flavor = api.flavor(ref) if ref else None
        found = judge.flavor(
            _option("flavor_ref_alt", True), ref, flavor, image, api.dynamic, api.member
        )
        yield dataclasses.replace(found, level=WARNING) if found.level == ERROR else found
    return flavors


def _option(name: str, middle: bool) -> str:
    """The option that a guest's value came from."""
    if middle and getattr(CONF.unaddressed, f"forwarder_{name}"):
        return f"[unaddressed] forwarder_{name}"
    return f"[compute] {name}"


def _network(api: Api, settings: Settings) -> Iterator[Finding]:
    if settings.ssh_network:
        matches = api.networks(name=settings.ssh_network)
    elif settings.external_network:
        matches = api.networks(id=settings.external_network)
    else:
        return
    yield judge.network(settings, matches, api.dynamic)
    if len(matches) == 1:
        yield from judge.overlaps(settings, api.cidrs(matches[0]))
        if settings.external_subnet and not settings.ssh_network:
            yield from aims.floating_subnet(settings.external_subnet, matches[0])


def _aims(api: Api, settings: Settings) -> Iterator[Finding]:
    if zone := settings.availability_zone:
        ours = CONF.unaddressed.availability_zone
        option = "[unaddressed] availability_zone" if ours else "[compute] compute_volume_common_az"
        yield aims.zone(option, zone, api.zones())
    project = None if api.dynamic else api.project["id"]
    for name, ref in settings.existing_networks.items():
        matches = api.networks(id=ref) or api.networks(name=ref)
        yield aims.existing_network(
            f"[unaddressed] {name}_network", ref, matches, project, api.member
        )
    yield from aims.unverified(settings, api.member)
