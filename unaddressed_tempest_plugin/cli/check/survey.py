"""Goes through tempest.conf and the cloud in order, and hands each answer to its judge."""

import dataclasses
from collections.abc import Generator, Iterator

from tempest import config

from unaddressed_tempest_plugin.cli.check import accounts, judge, quotas
from unaddressed_tempest_plugin.cli.check.api import Api, Json
from unaddressed_tempest_plugin.cli.check.finding import ERROR, OK, WARNING, Finding, Stop
from unaddressed_tempest_plugin.cloud.settings import Settings
from unaddressed_tempest_plugin.tests import catalog, configured

CONF = config.CONF


def findings() -> Iterator[Finding]:
    settings = yield from _settings()
    try:
        found = accounts.configured()  # first: the skips read the accounts file too
        yield from judge.skips({entry.name: entry.skip_reason() for entry in catalog.entries()})
        projects = set()
        for account in found:
            api = Api(account)
            yield _login(api)
            if api.project.get("id") not in projects:
                projects.add(api.project.get("id"))
                yield from _project(api, settings)
    except Stop as stop:
        yield stop.finding


def _settings() -> Generator[Finding, None, Settings | None]:
    try:
        settings = configured.settings()
    except configured.ConfigError as error:
        yield Finding(ERROR, error.problem, f"{error.cure}; then check again, for the rest")
        return None
    yield Finding(OK, "the ranges are well formed, and apart")
    for require in (configured.require_bootable, configured.require_reachable):
        try:
            require(settings)
        except configured.ConfigError as error:
            yield Finding(ERROR, error.problem, error.cure)
    return settings


def _login(api: Api) -> Finding:
    if api.dynamic and CONF.identity.admin_role not in api.roles:
        raise Stop(
            f"[auth] admin_username: {api.user} lacks the role {CONF.identity.admin_role}",
            "name an admin, or set test_accounts_file and use_dynamic_credentials = false",
        )
    return Finding(OK, f"Keystone accepts {api.user}")


def _project(api: Api, settings: Settings | None) -> Iterator[Finding]:
    yield from judge.extensions(CONF.network_feature_enabled.api_extensions, api.extensions())
    if settings:
        flavors = yield from _guests(api, settings)
        yield from _network(api, settings)
        yield from quotas.judge(
            quotas.needed(flavors, floating=not settings.ssh_network),
            api.compute_quotas() | api.network_quotas(),
            None if api.dynamic else api.project["name"],
        )


def _guests(api: Api, settings: Settings) -> Generator[Finding, None, list[Json]]:
    """Returns the flavors of the NAT test's servers."""
    flavors = []
    for guest, servers, middle in ((settings.endpoint, 2, False), (settings.forwarder, 1, True)):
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
        flavor = api.flavor(guest.flavor) if guest.flavor else None
        yield judge.flavor(_option("flavor_ref", middle), guest.flavor, flavor, image, api.dynamic)
        flavors += [flavor] * servers if flavor else []
    if CONF.compute_feature_enabled.resize:
        try:
            ref = configured.resize_flavor(settings)
        except configured.ConfigError as error:
            yield Finding(WARNING, error.problem, error.cure)
            return flavors
        flavor = api.flavor(ref) if ref else None
        found = judge.flavor(_option("flavor_ref_alt", True), ref, flavor, image, api.dynamic)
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
