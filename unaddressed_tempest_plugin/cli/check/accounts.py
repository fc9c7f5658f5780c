"""The credentials that tempest.conf gives the tests."""

import difflib
import importlib.metadata
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tempest import config
from tempest.lib import auth, exceptions
from tempest.lib.common import preprov_creds

from unaddressed_tempest_plugin.cli.check.finding import SAVE_AS_UTF8, Stop

CONF = config.CONF
ADMIN_OPTIONS = (
    "username",
    "password",
    "project_name",
    "domain_name",
    "user_domain_name",
    "project_domain_name",
    "system",
)
_LABELS = {"roles": list, "types": list, "resources": dict}  # an entry's keys that are no login

Entry = dict[str, Any]


@dataclass(frozen=True)
class Account:
    credentials: auth.KeystoneV3Credentials
    origin: str  # where to correct it
    dynamic: bool  # an admin, who stands for the new project that each test class gets
    lock: Path | None = None  # the file that exists while a test class holds the account


def configured() -> list[Account]:
    """The accounts that Tempest may give the NAT test, or the admin who makes them."""
    if CONF.auth.use_dynamic_credentials:
        return [_admin()]
    entries = _entries()
    usable = members(entries, CONF.identity.admin_role, _primary_needs_role())
    if not usable:
        raise Stop(
            f"{CONF.auth.test_accounts_file} has no account that Tempest takes as a member",
            "give an account that is no admin a project_name and `roles: [member]`",
        )
    return _accounts(usable, entries)


def admins() -> list[Account]:
    """Those of the accounts file."""
    entries = _entries()
    return _accounts([e for e in entries if _is_admin(e, CONF.identity.admin_role)], entries)


def members(entries: list[Entry], admin_role: str, needs_role: bool = True) -> list[Entry]:
    """The entries that Tempest may give the NAT test.

    needs_role: whether it takes only those with a project and the role member.
    """
    found = [entry for entry in entries if not _is_admin(entry, admin_role)]
    if needs_role:
        found = [entry for entry in found if "member" in entry.get("roles", ())]
        found = [entry for entry in found if {"project_name", "tenant_name"} & set(entry)]
    return found


def _primary_needs_role() -> bool:
    """Before 46.3, Tempest gives a test any account that is no admin."""
    major, minor = re.findall(r"\d+", importlib.metadata.version("tempest"))[:2]
    return (int(major), int(minor)) >= (46, 3)


def _is_admin(entry: Entry, admin_role: str) -> bool:
    return admin_role in entry.get("roles", ()) or "admin" in entry.get("types", ())


def _admin() -> Account:
    values = {option: getattr(CONF.auth, f"admin_{option}") for option in ADMIN_OPTIONS}
    for option in ("username", "password", "system" if values["system"] else "project_name"):
        if not values[option]:
            raise Stop(
                f"[auth] admin_{option} is not set, and dynamic credentials need an admin",
                "set it, or set test_accounts_file and use_dynamic_credentials = false",
            )
    origin = "[auth] admin_username, admin_password, admin_project_name or admin_domain_name"
    return Account(auth.KeystoneV3Credentials(**values), origin, dynamic=True)


def _entries() -> list[Entry]:
    path = CONF.auth.test_accounts_file
    if not path:
        raise Stop(
            "[auth] use_dynamic_credentials is false, and test_accounts_file is not set",
            "name an accounts file, or use dynamic credentials",
        )
    name, where = f"[auth] test_accounts_file {path}", ""
    try:
        entries = preprov_creds.read_accounts_yaml(path)
    except exceptions.InvalidConfiguration:
        raise Stop(f"{name} cannot be opened", "give its absolute path") from None
    except UnicodeError:
        raise Stop(f"{name} is not text in this locale", SAVE_AS_UTF8) from None
    except Exception as error:  # YAML's errors quote the file, passwords and all
        mark = getattr(error, "problem_mark", None)
        entries, where = None, f", at its line {mark.line + 1}" if mark else ""
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise Stop(
            f"{name} is not a YAML list of accounts{where}",
            "start each with `- username:`, give it a password, project_name and roles, "
            "indent with spaces, and quote the passwords",
        )
    for number, entry in enumerate(entries, start=1):
        _require_well_formed(entry, f"account {number} in {path}")
    return entries


def _require_well_formed(entry: Entry, name: str) -> None:
    """No message shows a value, or an unknown key: either may be a password."""
    keys = [*auth.KeystoneV3Credentials.ATTRIBUTES, *_LABELS]
    for key, value in entry.items():
        if str(key).startswith("application_credential"):
            raise Stop(
                f"{name} is an application credential, which an accounts file cannot hold",
                "give it a username and a password",
            )
        if key not in keys:
            near = difflib.get_close_matches(str(key).lower(), keys, 1)
            raise Stop(
                f"{name} has a key that Tempest does not know",
                f"did you mean {near[0]}?" if near else f"use only {', '.join(keys)}",
            )
        if key in _LABELS and not isinstance(value, _LABELS[key]):
            example = {"roles": "[member]", "types": "[admin]", "resources": "{network: NAME}"}
            raise Stop(f"{name}: {key} has the wrong form", f"write `{key}: {example[key]}`")
        if key not in _LABELS and not isinstance(value, str | None):
            raise Stop(f"{name}: YAML does not read its {key} as text", "put it in quotes")


def _accounts(chosen: list[Entry], entries: list[Entry]) -> list[Account]:
    """By their locks, since Tempest counts two entries for one login as one account."""
    found = {}
    for entry in chosen:
        origin = f"account {entries.index(entry) + 1} in {CONF.auth.test_accounts_file}"
        login = {key: value for key, value in entry.items() if key not in _LABELS}
        provider = preprov_creds.PreProvisionedCredentialProvider
        (digest,) = provider.get_hash_dict([dict(login)], CONF.identity.admin_role)["creds"]
        if not any("domain" in key for key in login):
            login["domain_name"] = CONF.auth.default_credentials_domain_name
        try:
            credentials = auth.KeystoneV3Credentials(**login)
        except exceptions.InvalidCredentials:
            raise Stop(f"{origin} names two projects", "remove tenant_name and tenant_id") from None
        if not credentials.is_valid():
            raise Stop(f"{origin} is not complete", "give it a username, password and domain_name")
        lock = Path(CONF.oslo_concurrency.lock_path, digest)
        found[lock] = Account(credentials, origin, dynamic=False, lock=lock)
    return list(found.values())
