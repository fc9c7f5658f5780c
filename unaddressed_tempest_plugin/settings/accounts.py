# SPDX-License-Identifier: Apache-2.0
"""Where a test class's accounts come from: an admin, an accounts file, or the login of `run`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tempest import config
from tempest.common import credentials_factory
from tempest.lib import auth, exceptions
from tempest.lib.common.utils import data_utils, test_utils

from unaddressed_tempest_plugin import causes, hook
from unaddressed_tempest_plugin.cloud import api, marks
from unaddressed_tempest_plugin.cloud.deletion import Deletions
from unaddressed_tempest_plugin.settings import clients

CONF = config.CONF


class AccountsError(causes.Stopped):
    """An account could be neither made nor borrowed."""

    cause = causes.ACCOUNTS


def has_admin() -> bool:
    return _available(credentials_factory.is_admin_available)


def has_second() -> bool:
    return _available(credentials_factory.is_alt_available)


def _available(ask: Callable[[str], bool]) -> bool:
    if hook.current().login():
        return bool(CONF.auth.use_dynamic_credentials)
    try:
        with clients.secrets_omitted():
            return ask(CONF.identity.auth_version)
    except Exception:  # a broken accounts file. A skip would hide it: the test fails on it later
        return True


@functools.cache
def admin() -> Any:
    """The clients of the admin that tempest.conf names or `run` hands over. None if none does."""
    if login := hook.current().login():
        manager = clients.Manager(login)
        roles = {
            role["name"].lower() for role in manager.auth_provider.get_auth()[1].get("roles", ())
        }
        is_admin = CONF.auth.use_dynamic_credentials or CONF.identity.admin_role.lower() in roles
        return manager if is_admin else None
    try:
        return clients.Manager(credentials_factory.get_configured_admin_credentials(fill_in=False))
    except exceptions.InvalidConfiguration:
        return None


class Accounts:
    """The accounts of one test class. Tempest's provider of new ones checks no certificate."""

    def __init__(self, name: str, dynamic: bool) -> None:
        self.kept: set[str] = set()  # the projects that must stay
        self._name, self._dynamic = name, dynamic or CONF.auth.use_dynamic_credentials
        self._held: dict[str, auth.Credentials] = {}
        self._deletions = Deletions(CONF.network.build_timeout)

    def get(self, kind: str, roles: Sequence[str] = (), new: bool = False) -> auth.Credentials:
        """kind: Tempest's word, such as primary, alt or admin. roles: these, and not the kind's."""
        key = " ".join([kind, *roles])
        if new or key not in self._held:
            try:
                self._held[key] = self._take(kind, roles, new)
            except (exceptions.TempestException, LookupError) as error:
                raise AccountsError(f"{self._name} got no {key} account: {error}") from error
        return self._held[key]

    def retire_kept(self) -> bool:
        """Whether `get` will now make a new account, in place of one whose project was kept."""
        kept = [key for key, each in self._held.items() if each.tenant_id in self.kept]
        for key in kept if self._dynamic else ():
            del self._held[key]
        return self._dynamic and bool(kept)

    def release(self) -> None:
        """Give back or delete each account, going on past any error."""
        self._deletions.run()

    def _take(self, kind: str, roles: Sequence[str], new: bool) -> auth.Credentials:
        if self._dynamic:
            last_word = kind.rpartition("_")[2]  # as in project_reader
            named = {"primary": "member", "alt": "member", "admin": CONF.identity.admin_role}
            return self._make(roles or [named.get(last_word, last_word)])
        if login := hook.current().login():
            return login
        if roles:
            return self._preprovisioned.get_creds_by_roles(roles, force_new=new).credentials
        return getattr(self._preprovisioned, f"get_{kind}_creds")().credentials

    @functools.cached_property
    def _preprovisioned(self) -> Any:
        provider = clients.preprovisioned(self._name)
        self._deletions.add("project", provider.clear_creds)
        return provider

    def _make(self, roles: Sequence[str]) -> auth.Credentials:
        """A project and a user of one name. Both carry the run's mark from the start."""
        if not (manager := admin()):
            raise causes.ConfigError(
                "[auth] use_dynamic_credentials is true, and no admin is named",
                "set admin_username, admin_password and admin_project_name",
            )
        projects, users, grants = (
            manager.projects_client,
            manager.users_v3_client,
            manager.roles_v3_client,
        )
        known = _roles(manager)
        wanted = {role.lower() for role in (*roles, *(CONF.auth.tempest_roles or ()))}
        if missing := wanted - known.keys():
            raise LookupError(f"Keystone has no role {', '.join(sorted(missing))}")
        name = data_utils.rand_name(self._name, prefix=CONF.resource_name_prefix)
        password, domain = data_utils.rand_password(), _domain(manager)
        named = {"name": name, "domain_id": domain}
        mark = f"{manager.networks_client.region}-{marks.new()}"  # regions share their accounts

        made: dict[str, str] = {}
        self._deletions.add("project", lambda: self._delete(manager, named, mark, made))
        project = made["project"] = api.create_once(
            f"project {name}",
            lambda: projects.create_project(**named, description=mark)["project"]["id"],
            lambda: _marked(projects.list_projects(named)["projects"], mark),
        )
        more = {"description": mark, "password": password, "default_project_id": project}
        user = made["user"] = api.create_once(
            f"user {name}",
            lambda: users.create_user(**named, **more)["user"]["id"],
            lambda: _marked(users.list_users(**named)["users"], mark),
        )
        for role in wanted:
            grants.create_user_role_on_project(project, user, known[role])
            if role == CONF.identity.admin_role.lower() and CONF.identity.admin_domain_scope:
                grants.create_user_role_on_domain(domain, user, known[role])
        ids = {"user_id": user, "project_id": project, "user_domain_id": domain}
        return auth.KeystoneV3Credentials(
            username=name, project_name=name, password=password, **ids
        )

    def _delete(self, manager: Any, named: dict[str, str], mark: str, made: dict[str, str]) -> None:
        """The project goes last, so that `cleanup` finds whatever an error leaves.

        made: the ids that are known. A request that got no answer may have made the rest.
        """
        projects, users = manager.projects_client, manager.users_v3_client
        project = made.get("project") or _marked(projects.list_projects(named)["projects"], mark)
        if not project or project in self.kept:
            return
        delete, groups = test_utils.call_and_ignore_notfound_exc, manager.security_groups_client
        if user := made.get("user") or _marked(users.list_users(**named)["users"], mark):
            delete(users.delete_user, user)
        listed = groups.list_security_groups(project_id=project, name="default")
        for group in listed["security_groups"]:
            delete(groups.delete_security_group, group["id"])
        delete(projects.delete_project, project)


def _marked(found: list[Any], mark: str) -> str:
    """The id of ours among them, if any. A name alone does not make it ours."""
    return next((each["id"] for each in found if each.get("description") == mark), "")


@functools.cache
def _roles(manager: Any) -> dict[str, str]:
    return {
        role["name"].lower(): role["id"] for role in manager.roles_v3_client.list_roles()["roles"]
    }


def _domain(manager: Any) -> str:
    """The id of the domain for new accounts: as in Tempest, that of the admin's own project."""
    if project := manager.auth_provider.get_auth()[1].get("project"):
        return str(project["domain"]["id"])
    name = manager.credentials.project_domain_name or CONF.auth.default_credentials_domain_name
    for domain in manager.domains_client.list_domains(name=name)["domains"]:
        return str(domain["id"])
    raise LookupError(f"Keystone has no domain {name}")
