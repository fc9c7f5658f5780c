# SPDX-License-Identifier: Apache-2.0
"""Goes through the loaded tempest.conf and the cloud's facts, and gives the findings."""

import collections
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tempest import config

from unaddressed_tempest_plugin.causes import ConfigError
from unaddressed_tempest_plugin.cloud.settings import Settings
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tempest_plugin.guest import jump, ssh
from unaddressed_tempest_plugin.settings import appliance, appliance_files, configured
from unaddressed_tempest_plugin.tests.needs import size_of
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tools import catalog, credentials, require, words
from unaddressed_tools.check import accounts, conf, extensions, hosts, quotas, targeting, workers
from unaddressed_tools.check.finding import ERROR, OK, WARNING, Finding
from unaddressed_tools.check.guests import Guests
from unaddressed_tools.facts import Facts
from unaddressed_tools.resources import Quota

CONF = config.CONF


@dataclass
class Survey:
    """workers: how many test classes will run at once.

    core: whether only the core tests will run, and those of the required claims.
    timeout: seconds for each answer.
    login: the one that `run` hands to the tests, in place of tempest.conf's accounts.
    required: claims that the run must be able to prove.
    core_limits, limits: on the workers, for the core tests and for all. The findings fill them.
    """

    workers: int
    core: bool
    timeout: float
    login: Facts | None = None
    required: Sequence[str] = ()
    core_limits: dict[str, float] = field(default_factory=dict)
    limits: dict[str, float] = field(default_factory=dict)

    def findings(self) -> Iterator[Finding]:
        self._dynamic = CONF.auth.use_dynamic_credentials
        self._extensions: set[str] | None = None
        self._settings: Settings | None = None
        self._appliance: appliance.Appliance | None = None
        yield from self._options()
        own: list[str] = [require.OWN_APPLIANCE] if self._appliance else []
        self._claims = list(dict.fromkeys([*own, *self.required]))
        entries = [
            entry
            for entry in catalog.entries()
            if entry.is_smoke or not self.core or set(entry.claims) & set(self._claims)
        ]
        reasons = {entry.name: entry.skip_reason() for entry in entries}
        self._running = [entry for entry in entries if not reasons[entry.name]]
        try:
            yield from self._project(self.login, math.inf) if self.login else self._accounts()
            yield from workers.findings(
                self.workers, self.core_limits if self.core else self.limits
            )
        except BadInput as error:  # the cloud can be asked no more
            yield Finding.of(error, WARNING if isinstance(error, accounts.Unchecked) else ERROR)
        yield from extensions.skips(reasons, self._extensions)
        for claim in self.required:
            proofs = {each.name: reasons[each.name] for each in entries if claim in each.proves}
            yield extensions.required(claim, proofs, self._extensions)

    def _options(self) -> Iterator[Finding]:
        try:
            self._settings = settings = configured.settings()
        except ConfigError as error:
            yield Finding(ERROR, error.problem, f"{error.fix}; then check again, for the rest")
            return
        yield Finding(OK, "the ranges are well formed, and apart")
        for check in (
            lambda: configured.require_bootable(settings),
            lambda: configured.require_reachable(settings),
            conf.require_tempest_can_start,
        ):
            try:
                check()
            except BadInput as error:
                yield Finding.of(error)
        try:
            self._appliance = appliance.configured()
        except ConfigError as error:
            yield Finding.of(error)
        if settings.jump_host:
            try:
                ssh.check_jump_host(settings.jump_host)
                yield Finding(OK, f"the jump host {settings.jump_host} lets us in")
            except jump.JumpHostError as error:
                yield Finding(ERROR, f"[unaddressed] ssh_jump_host: {error}", "try it with ssh")

    def _accounts(self) -> Iterator[Finding]:
        members = accounts.configured()
        if not self._dynamic:  # else each test class has accounts and a project of its own
            admins, classes = accounts.admins(), {entry.cls for entry in self._running}
            held = [kind for cls in classes for kind in getattr(cls, "credentials", ())]
            self.core_limits |= workers.by_accounts(members, admins, [])
            self.limits |= workers.by_accounts(members, admins, held)
            yield from workers.locks(members, admins)
        projects = collections.defaultdict(list)
        for account in members:
            facts = Facts(credentials.log_in_as(account, self.timeout))
            self._require_roles(account, {role.lower() for role in facts.token.role_names})
            yield Finding(OK, f"Keystone accepts {facts.token.username}")
            projects[facts.token.project_id].append(facts)
        for logins in projects.values():
            yield from _regions(logins[0])
            yield from self._project(logins[0], len(logins))

    def _require_roles(self, account: accounts.Account, roles: set[str]) -> None:
        if self._dynamic and not roles & {"admin", CONF.identity.admin_role.lower()}:
            raise BadInput(
                f"[auth] admin_username: that user lacks the role {CONF.identity.admin_role}",
                "name an admin, or set test_accounts_file and use_dynamic_credentials = false",
            )
        if roles == {"reader"}:
            raise BadInput(
                f"{account.origin} is only a reader, yet Tempest may give it to a test",
                "give it the role member in Keystone, or remove it",
            )

    def _project(self, facts: Facts, users: float) -> Iterator[Finding]:
        """users: how many test classes can be in this project at once."""
        floating = CONF.validation.connect_method != "fixed"
        used = ["security-group", "router"] if floating else ["security-group"]
        self._extensions = facts.extensions()
        declared = CONF.network_feature_enabled.api_extensions
        yield from extensions.findings(declared, self._extensions, used)
        if not (settings := self._settings):
            return
        # With dynamic credentials the tests do not run as this admin, but as new users.
        roles = CONF.auth.tempest_roles if self._dynamic else facts.token.role_names
        member = "admin" not in map(str.lower, roles or ())
        guests = Guests(facts, member, settings, self._appliance)
        yield from guests.findings
        yield from _network(facts, settings)
        yield from _targets(facts, settings, member)
        if settings.host_shell:
            names = facts.hosts(settings.availability_zone)
            yield from hosts.findings(settings.host_shell, names, CONF.unaddressed.bound_drivers)
        yield from self._quotas(facts, settings, guests, member, users)

    def _quotas(
        self, facts: Facts, settings: Settings, guests: Guests, member: bool, users: float
    ) -> Iterator[Finding]:
        template, name = facts.rule_template(), facts.token.project_name
        project, is_admin = None if self._dynamic else name, self._dynamic or not member

        def needed(entry: catalog.Entry) -> dict[str, int]:
            size, logs_in = size_of(entry.cls), issubclass(entry.cls, ScenarioTest)
            if entry.is_smoke and (given := len(settings.existing_networks)):
                size = replace(size, networks=size.networks - given, subnets=size.subnets - given)
            if size.appliances and self._appliance:
                size = quotas.with_layout(size, self._appliance)
            return quotas.needed(size, guests.servers(size), settings, template, logs_in)

        core = quotas.most(needed(entry) for entry in catalog.entries() if entry.is_smoke)
        every = quotas.most([core, *map(needed, self._running)])
        found = facts.quotas(defaults=self._dynamic, volumes=bool(every.get("volumes")))
        found = quotas.with_default_group(found, template)
        has_router = not self._dynamic and settings.external_network in facts.gateways()
        yield from quotas.findings(quotas.at_least(core, has_router), found, project, is_admin)
        for claim in self._claims:
            tests = [needed(entry) for entry in self._running if claim in entry.proves]
            taken = min(tests, key=lambda each: each["instances"], default={})
            if claim == require.OWN_APPLIANCE:
                taken = quotas.at_least(taken, has_router)
            else:
                taken = {key: taken.get(key, 0) for key in quotas.of_servers([])}
            if more := {key: n for key, n in taken.items() if n > core.get(key, 0)}:
                yield from quotas.findings(more, found, project, is_admin, f"the test of {claim}")
            if claim == require.OWN_APPLIANCE:  # its test runs beside the core ones
                core = quotas.most([core, taken])
        if self._appliance and self._appliance.files:
            yield _files(self._appliance.files, found)
        for limits, taken in (self.core_limits, core), (self.limits, every):
            if not self._dynamic and (room := quotas.room(taken, found)) < users and users > 1:
                limits[f"the quota of project {name}"] = room


def _files(files: Mapping[str, bytes], found: Mapping[str, Quota]) -> Finding:
    """A quota that cannot be read is left to the test, which asks before it boots anything."""
    names = "injected_files", "injected_file_content_bytes"
    try:
        appliance_files.require_quota(files, *(found[n].limit if n in found else -1 for n in names))
    except ConfigError as error:
        return Finding.of(error)
    return Finding(OK, f"the appliance has {words.count(len(files), 'file')} for its config drive")


def _regions(facts: Facts) -> Iterator[Finding]:
    """The login has refused a wrong region among several."""
    for service in "compute", "network":
        option, wanted = conf.region(service)
        used = facts.connection.config.get_region_name(service)
        if used and wanted not in (used, "", "RegionOne"):  # Tempest's default
            problem = f"{option}: the catalog has no region {wanted!r}"
            yield Finding(WARNING, problem, f"write {used}, which Tempest will take")


def _network(facts: Facts, settings: Settings) -> Iterator[Finding]:
    if settings.ssh_network:
        matches = facts.networks(name=settings.ssh_network)
    elif settings.external_network:
        matches = facts.networks(id=settings.external_network)
    else:
        return
    yield targeting.ssh_network(settings, matches, CONF.auth.use_dynamic_credentials)
    if len(matches) == 1:
        yield from targeting.overlaps(settings, facts.cidrs(matches[0]))


def _targets(facts: Facts, settings: Settings, member: bool) -> Iterator[Finding]:
    if zone := settings.availability_zone:
        ours = CONF.unaddressed.availability_zone
        option = "[unaddressed] availability_zone" if ours else "[compute] compute_volume_common_az"
        yield targeting.zone(option, zone, facts.zones())
    project = None if CONF.auth.use_dynamic_credentials else facts.token.project_id
    for name, ref in settings.existing_networks.items():
        option, matches = f"[unaddressed] {name}_network", facts.networks(id=ref)
        matches = matches or facts.networks(name=ref)
        yield targeting.existing_network(option, ref, matches, project, member)
    if member and "binding:profile" in settings.port_fields:
        yield Finding(
            WARNING,
            "[network] port_profile is set, and Neutron's default policy refuses it to a member",
            "see that this cloud's policy allows create_port:binding:profile",
        )
