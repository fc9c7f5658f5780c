"""Goes through the loaded tempest.conf and the cloud's facts, and hands each to its judge."""

import collections
import math
from collections.abc import Generator, Iterator, Sequence

from tempest import config

from unaddressed_tempest_plugin.causes import ConfigError
from unaddressed_tempest_plugin.cloud.settings import Settings
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tempest_plugin.guest import jump, ssh
from unaddressed_tempest_plugin.settings import appliance, configured
from unaddressed_tempest_plugin.tests.needs import Size
from unaddressed_tools import catalog, credentials
from unaddressed_tools.check import accounts, conf, judge, quotas, targeting, workers
from unaddressed_tools.check.finding import ERROR, OK, WARNING, Finding
from unaddressed_tools.check.guests import Guests
from unaddressed_tools.facts import Facts

CONF = config.CONF


class Survey:
    """workers: how many test classes will run at once.

    core: whether only the core tests will run, and those of the required claims.
    timeout: seconds for each answer.
    login: the one that `run` hands to the tests, in place of tempest.conf's accounts.
    required: claims that the run must be able to prove.
    """

    def __init__(
        self,
        workers: int,
        core: bool,
        timeout: float,
        login: Facts | None = None,
        required: Sequence[str] = (),
    ) -> None:
        self._required = required
        self._workers, self._core, self._timeout, self._login = workers, core, timeout, login
        self._dynamic = CONF.auth.use_dynamic_credentials
        self._extensions: set[str] | None = None
        self._large: list[str] = []  # the required claims that only tests with four servers prove
        self._appliance: appliance.Appliance | None = None
        # On the workers, for the core tests and for all. Known once the findings are read.
        self.core_limits: dict[str, float] = {}
        self.limits: dict[str, float] = {}

    def findings(self) -> Iterator[Finding]:
        settings = yield from _settings()
        try:
            self._appliance = appliance.configured() if settings else None
        except ConfigError as error:
            yield Finding.of(error)
        entries = [
            entry
            for entry in catalog.entries()
            if entry.is_smoke or not self._core or set(entry.claims) & set(self._required)
        ]
        reasons = {entry.name: entry.skip_reason() for entry in entries}
        small = {
            c for e in entries if getattr(e.cls, "size", Size()).forwarders < 4 for c in e.proves
        }
        self._large = [claim for claim in self._required if claim not in small]
        try:
            if self._login:
                yield from self._project(self._login, settings, users=math.inf)
            else:
                yield from self._accounts(settings, {e.cls for e in entries if not reasons[e.name]})
            yield from workers.judge(self._workers, self.core_limits if self._core else self.limits)
        except BadInput as error:  # the cloud can be asked no more
            yield Finding.of(error, WARNING if isinstance(error, accounts.Unchecked) else ERROR)
        yield from judge.skips(reasons, self._extensions)
        for claim in self._required:
            proofs = [reasons[entry.name] for entry in entries if claim in entry.proves]
            yield judge.required(claim, proofs, self._extensions)

    def _accounts(self, settings: Settings | None, classes: set[type]) -> Iterator[Finding]:
        members = accounts.configured()
        if not self._dynamic:  # else each test class has accounts and a project of its own
            admins = accounts.admins()
            held = [kind for cls in classes for kind in getattr(cls, "credentials", ())]
            self.core_limits |= workers.by_accounts(members, admins, [])
            self.limits |= workers.by_accounts(members, admins, held)
            yield from workers.locks(members, admins)
        projects = collections.defaultdict(list)
        for account in members:
            facts = Facts(credentials.log_in_as(account, self._timeout))
            self._require_roles(account, {role.lower() for role in facts.token.role_names})
            yield Finding(OK, f"Keystone accepts {facts.token.username}")
            projects[facts.token.project_id].append(facts)
        for logins in projects.values():
            yield from _regions(logins[0])
            yield from self._project(logins[0], settings, len(logins))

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

    def _project(self, facts: Facts, settings: Settings | None, users: float) -> Iterator[Finding]:
        """users: how many test classes can be in this project at once."""
        floating = CONF.validation.connect_method != "fixed"
        used = ["security-group", "router"] if floating else ["security-group"]
        self._extensions = facts.extensions()
        declared = CONF.network_feature_enabled.api_extensions
        yield from judge.extensions(declared, self._extensions, used)
        if not settings:
            return
        # With dynamic credentials the tests do not run as this admin, but as new users.
        roles = CONF.auth.tempest_roles if self._dynamic else facts.token.role_names
        member = "admin" not in map(str.lower, roles or ())
        guests = Guests(facts, member)
        yield from guests.findings(settings, self._appliance)
        yield from _network(facts, settings)
        yield from _targets(facts, settings, member)
        yield from self._quotas(facts, settings, guests, member, users)

    def _quotas(
        self,
        facts: Facts,
        settings: Settings,
        guests: Guests,
        member: bool,
        users: float,
    ) -> Iterator[Finding]:
        servers = guests.servers
        template, name = facts.rule_template(), facts.token.project_name
        floating = settings.ssh_network is None
        found = quotas.with_default_group(facts.quotas(defaults=self._dynamic), template)
        if any(each.volume for listed in servers.values() for each in listed):
            found |= facts.volume_quotas(defaults=self._dynamic)
        has_router = not self._dynamic and settings.external_network in facts.gateways()
        project, is_admin = None if self._dynamic else name, self._dynamic or not member
        most: dict[str, int] = {}
        for test, listed in servers.items():
            needs = quotas.needed(
                listed,
                template,
                floating=floating,
                own_networks=not settings.existing_networks,
                ssh_group=settings.ssh_security_group,
            )
            # After the first test, only what the next needs more of.
            least = quotas.at_least(needs, has_router)
            if more := {key: n for key, n in least.items() if needs[key] > most.get(key, 0)}:
                yield from quotas.judge(more, found, project, is_admin, test)
            most = {key: max(n, most.get(key, 0)) for key, n in needs.items()}
        if self._large:
            four, test = quotas.of_servers(4 * guests.forwarder), f"the test of {self._large[0]}"
            yield from quotas.judge(four, found, project, is_admin, test)
        for limits, taken in (self.core_limits, most), (self.limits, quotas.of_largest_class(most)):
            if not self._dynamic and (room := quotas.room(taken, found)) < users and users > 1:
                limits[f"the quota of project {name}"] = room


def _settings() -> Generator[Finding, None, Settings | None]:
    try:
        settings = configured.settings()
    except ConfigError as error:
        yield Finding(ERROR, error.problem, f"{error.fix}; then check again, for the rest")
        return None
    yield Finding(OK, "the ranges are well formed, and apart")
    for require in (configured.require_bootable, configured.require_reachable):
        try:
            require(settings)
        except ConfigError as error:
            yield Finding.of(error)
    if settings.jump_host:
        try:
            ssh.check_jump_host(settings.jump_host)
            yield Finding(OK, f"the jump host {settings.jump_host} lets us in")
        except jump.JumpHostError as error:
            yield Finding(ERROR, f"[unaddressed] ssh_jump_host: {error}", "try it with ssh")
    return settings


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
    yield judge.network(settings, matches, CONF.auth.use_dynamic_credentials)
    if len(matches) == 1:
        yield from judge.overlaps(settings, facts.cidrs(matches[0]))
        if settings.external_subnet and not settings.ssh_network:
            yield from targeting.floating_subnet(settings.external_subnet, matches[0])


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
