# SPDX-License-Identifier: Apache-2.0
"""The accounts that tempest.conf gives the tests: the one reader of the accounts file."""

import difflib
import importlib.metadata
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tempest import config
from tempest.lib import auth, exceptions
from tempest.lib.common import preprov_creds

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools.files import read_yaml

CONF = config.CONF
_NAMES = ("username", "password", "project_name", "user_domain_name", "project_domain_name")
_IDS = ("user_id", "project_id", "user_domain_id", "project_domain_id")
_LABELS = {"roles": list, "types": list, "resources": dict}  # an entry's keys that are no login

Entry = dict[str, Any]


class Unchecked(BadInput):
    """The tests can use this login, but the commands cannot."""


@dataclass(frozen=True)
class Account:
    login: dict[str, str]  # as the `auth` of a clouds.yaml
    origin: str  # where to correct it
    lock: Path | None = None  # the file that exists while a test class holds the account

    @property
    def is_locked(self) -> bool:
        return bool(self.lock and self.lock.exists())


def configured() -> list[Account]:
    """The accounts that Tempest may give the NAT test, or the admin who makes them."""
    if CONF.auth.use_dynamic_credentials:
        return [_admin()]
    role, needs_role = CONF.identity.admin_role, _primary_needs_role()
    if not (found := _accounts(lambda entry: is_member(entry, role, needs_role))):
        raise BadInput(
            f"{CONF.auth.test_accounts_file} has no account that Tempest takes as a member",
            "give an account that is no admin a project_name and `roles: [member]`",
        )
    return found


def admins() -> list[Account]:
    """Those of the accounts file."""
    return _accounts(lambda entry: _is_admin(entry, CONF.identity.admin_role))


def with_projects() -> list[Account]:
    """Every account in whose project a test may have made something, or the admin."""
    if CONF.auth.use_dynamic_credentials or not CONF.auth.test_accounts_file:
        return [_admin()]
    keys = {"project_name", "project_id", "tenant_name", "tenant_id"}
    return _accounts(lambda entry: bool(keys & set(entry))) or configured()


def is_member(entry: Entry, admin_role: str, needs_role: bool = True) -> bool:
    """needs_role: whether Tempest takes only an entry with a project and the role member."""
    has_role = "member" in entry.get("roles", ()) and {"project_name", "tenant_name"} & set(entry)
    return not _is_admin(entry, admin_role) and (bool(has_role) or not needs_role)


def _primary_needs_role() -> bool:
    """Before 46.3, Tempest gives a test any account that is no admin."""
    major, minor = re.findall(r"\d+", importlib.metadata.version("tempest"))[:2]
    return (int(major), int(minor)) >= (46, 3)


def _is_admin(entry: Entry, admin_role: str) -> bool:
    return admin_role in entry.get("roles", ()) or "admin" in entry.get("types", ())


def _admin() -> Account:
    values = {name: getattr(CONF.auth, f"admin_{name}") for name in ("domain_name", *_NAMES)}
    if CONF.auth.admin_system and not values["project_name"]:
        problem = "[auth] admin_system: the cloud cannot be read without a project"
        raise Unchecked(problem, "set admin_project_name too")
    for name in "username", "password", "project_name":
        if not values[name]:
            raise BadInput(
                f"[auth] admin_{name} is not set, and dynamic credentials need an admin",
                "set it, or set test_accounts_file and use_dynamic_credentials = false",
            )
    origin = "[auth] admin_username, admin_password, admin_project_name or admin_domain_name"
    return Account(_login(values, origin), origin)


def _entries() -> list[Entry]:
    path = CONF.auth.test_accounts_file
    if not path:
        raise BadInput(
            "[auth] use_dynamic_credentials is false, and test_accounts_file is not set",
            "name an accounts file, or use dynamic credentials",
        )
    entries = read_yaml(path, "[auth] test_accounts_file, by its absolute path")
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise BadInput(
            f"[auth] test_accounts_file {path} is not a YAML list of accounts",
            "start each with `- username:`, and give it a password, project_name and roles",
        )
    for number, entry in enumerate(entries, start=1):
        _require_well_formed(entry, f"account {number} in {path}")
    return entries


def _require_well_formed(entry: Entry, name: str) -> None:
    """No message shows a value, or an unknown key: either may be a password."""
    keys = [*auth.KeystoneV3Credentials.ATTRIBUTES, *_LABELS]
    for key, value in entry.items():
        if str(key).startswith("application_credential"):
            raise BadInput(
                f"{name} is an application credential, which an accounts file cannot hold",
                "give it a username and a password",
            )
        if key not in keys:
            near = difflib.get_close_matches(str(key).lower(), keys, 1)
            raise BadInput(
                f"{name} has a key that Tempest does not know",
                f"did you mean {near[0]}?" if near else f"use only {', '.join(keys)}",
            )
        if key in _LABELS and not isinstance(value, _LABELS[key]):
            example = {"roles": "[member]", "types": "[admin]", "resources": "{network: NAME}"}
            raise BadInput(f"{name}: {key} has the wrong form", f"write `{key}: {example[key]}`")
        if key not in _LABELS and not isinstance(value, str | None):
            raise BadInput(f"{name}: YAML does not read its {key} as text", "put it in quotes")


def _accounts(wanted: Callable[[Entry], bool]) -> list[Account]:
    """By their locks, since Tempest counts two entries for one login as one account."""
    found, provider = {}, preprov_creds.PreProvisionedCredentialProvider
    for number, entry in enumerate(_entries(), start=1):
        if wanted(entry):
            origin = f"account {number} in {CONF.auth.test_accounts_file}"
            values = {key: value for key, value in entry.items() if key not in _LABELS}
            (digest,) = provider.get_hash_dict([dict(values)], CONF.identity.admin_role)["creds"]
            lock = Path(CONF.oslo_concurrency.lock_path, digest)
            found[lock] = Account(_login(values, origin), origin, lock)
    return list(found.values())


def _login(values: Entry, origin: str) -> dict[str, str]:
    """Tempest's own class fills in the domains, as it does for the tests."""
    values = {key: value for key, value in values.items() if value}
    if not any("domain" in key for key in values):
        values["domain_name"] = CONF.auth.default_credentials_domain_name
    try:
        filled = auth.KeystoneV3Credentials(**values)
    except exceptions.InvalidCredentials:
        raise BadInput(f"{origin} names two projects", "remove tenant_name and tenant_id") from None
    if not filled.is_valid():
        raise BadInput(f"{origin} is not complete", "give it a username, password and domain_name")
    return {key: filled.get(key) for key in _NAMES + _IDS if filled.get(key)}
