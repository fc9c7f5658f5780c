"""The credentials that tempest.conf gives the tests."""

from dataclasses import dataclass
from typing import Any

from tempest import config
from tempest.lib import auth, exceptions
from tempest.lib.common import preprov_creds

from unaddressed_tempest_plugin.cli.check.finding import Stop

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


@dataclass(frozen=True)
class Account:
    credentials: auth.KeystoneV3Credentials
    origin: str  # where to correct it
    dynamic: bool  # an admin, who stands for the new project that each test class gets


def configured() -> list[Account]:
    if not CONF.identity.uri_v3:
        raise Stop("[identity] uri_v3 is not set", "set it to Keystone's URL, ending in /v3")
    if CONF.auth.use_dynamic_credentials:
        return [_admin()]
    path = CONF.auth.test_accounts_file
    if not path:
        raise Stop(
            "[auth] use_dynamic_credentials is false, and test_accounts_file is not set",
            "name an accounts file, or use dynamic credentials",
        )
    try:
        entries = preprov_creds.read_accounts_yaml(path)
        found = [
            Account(_credentials(entry), f"that account in {path}", dynamic=False)
            for entry in members(entries, CONF.identity.admin_role)
        ]
    except exceptions.InvalidConfiguration:
        raise Stop(
            f"[auth] test_accounts_file {path} cannot be opened", "give its absolute path"
        ) from None
    except Exception:  # YAML's errors quote the file, passwords and all
        raise Stop(
            f"[auth] test_accounts_file {path} is not a YAML list of accounts",
            "give each a username, password, project_name and roles, and quote the passwords",
        ) from None
    if not found:
        raise Stop(f"{path} has no project member", "give an account `roles: [member]`")
    return found


def members(entries: list[dict[str, Any]], admin_role: str) -> list[dict[str, Any]]:
    """The accounts that Tempest may give the NAT test."""
    return [
        entry
        for entry in entries
        if "member" in entry.get("roles", ())
        and admin_role not in entry["roles"]
        and "admin" not in entry.get("types", ())
        and {"project_name", "tenant_name"} & set(entry)
    ]


def _admin() -> Account:
    values = {option: getattr(CONF.auth, f"admin_{option}") for option in ADMIN_OPTIONS}
    for option in ("username", "password", "project_name"):
        if not values[option]:
            raise Stop(
                f"[auth] admin_{option} is not set, and dynamic credentials need an admin",
                "set it, or set test_accounts_file and use_dynamic_credentials = false",
            )
    origin = "[auth] admin_username, admin_password, admin_project_name or admin_domain_name"
    return Account(auth.KeystoneV3Credentials(**values), origin, dynamic=True)


def _credentials(entry: dict[str, Any]) -> auth.KeystoneV3Credentials:
    values = {key: entry[key] for key in entry.keys() - {"roles", "types", "resources"}}
    if not any("domain" in key for key in values):
        values["domain_name"] = CONF.auth.default_credentials_domain_name
    return auth.KeystoneV3Credentials(**values)
