"""Logs in with a clouds.yaml, OS_* variables or a tempest.conf, for `run` and `cleanup`.

Each function gives openstacksdk connections that Keystone has accepted, or raises BadInput.
"""

import contextlib
import getpass
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keystoneauth1.exceptions
import openstack.config
import openstack.exceptions
import requests
import yaml
from openstack.config import loader
from openstack.connection import Connection
from oslo_config import cfg
from tempest import config
from tempest.lib import auth
from tempest.lib.common import preprov_creds

from unaddressed_tempest_plugin.cli.check import conf
from unaddressed_tempest_plugin.cli.check.finding import SAVE_AS_UTF8
from unaddressed_tempest_plugin.errors import BadInput

CONF = config.CONF
_LOGIN_TIMEOUT = 20  # seconds for Keystone's answer
_API_TIMEOUT = 120  # seconds for any later answer
_CLOUD_ERRORS = (
    keystoneauth1.exceptions.ClientException,
    openstack.exceptions.SDKException,
    requests.RequestException,
)


def connections(
    os_cloud: str | None, config_file: Path | None, region: str | None = None
) -> list[Connection]:
    """One connection for each account that the tests may have used."""
    if path := tempest_conf(os_cloud, config_file):
        if region:
            raise BadInput(f"--os-region-name is for a clouds.yaml. With {path}, edit that file")
        return from_tempest_conf(path)
    return [log_in(read_cloud(os_cloud, region))]


def tempest_conf(os_cloud: str | None, config_file: Path | None) -> Path | None:
    """The tempest.conf to use: the one named, or this workspace's if no cloud is named."""
    if config_file or os_cloud or os.getenv("OS_CLOUD") or os.getenv("OS_AUTH_URL"):
        return config_file
    path = Path(os.getenv("TEMPEST_CONFIG_DIR", "etc"), os.getenv("TEMPEST_CONFIG", "tempest.conf"))
    return path if path.is_file() else None


def read_cloud(name: str | None, region: str | None = None) -> Any:
    """The SDK's CloudRegion, from clouds.yaml or OS_* variables. It asks the cloud nothing."""
    path = _require_readable("OS_CLIENT_CONFIG_FILE", loader.CONFIG_FILES)
    _require_readable("OS_CLIENT_SECURE_FILE", loader.SECURE_FILES)
    name = name or os.getenv("OS_CLOUD")
    origin = f"cloud {name} in {path}" if name else path or "the OS_* variables"
    try:
        files = openstack.config.OpenStackConfig(pw_func=_ask_password)
        names = [str(each) for each in files.get_cloud_names() if each != "defaults"]
        if not name and os.getenv("OS_AUTH_URL"):
            name, origin = files.envvar_key, "the OS_* variables"
        elif not name and len(in_file := set(names) - {files.envvar_key}) == 1:
            name = in_file.pop()
        if name not in names:
            raise BadInput(_no_such_cloud(name, path, names))
        chosen: dict[str, Any] = {"region_name": region or os.getenv("OS_REGION_NAME") or ""}
        # With no auth_type the SDK would ask for a password.
        if "application_credential_secret" in files.get_one(name, False, **chosen).config["auth"]:
            chosen["auth_type"] = "v3applicationcredential"
        cloud = files.get_one(name, **chosen)
    except _CLOUD_ERRORS as error:
        raise BadInput(f"{origin}: {_one_line(error)}") from None
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):  # a value's wrong shape
        raise BadInput(
            f"{origin} cannot be read. Under `clouds:` and the cloud's name, indent `auth:` with "
            "auth_url, username, password and project_name. Write { and } only in a password"
        ) from None
    given = cloud.config["auth"]
    if not given.get("auth_url"):
        raise BadInput(f"{origin}: auth_url is missing. Give Keystone's URL, under `auth:`")
    if given.get("password") and not (given.get("username") or given.get("user_id")):
        raise BadInput(f"{origin}: username is missing. Give it beside the password")
    return cloud


def log_in(cloud: Any) -> Connection:
    """A connection to what read_cloud gave, with a token for a project."""
    given = cloud.config["auth"]
    who = given.get("username") or given.get("user_id") or "these credentials"
    verify, _ = cloud.get_requests_verify_args()
    if isinstance(verify, str) and not Path(verify).exists():
        raise BadInput(f"the CA certificate {verify} is not there. Correct cacert, or OS_CACERT")
    connection = Connection(config=cloud)
    session = connection.session
    session.timeout = _LOGIN_TIMEOUT
    try:
        token = access(connection)
    except keystoneauth1.exceptions.Unauthorized:
        raise BadInput(
            f"Keystone refuses {who}: wrong password, user, project or domain. "
            "In YAML, put the password in single quotes"
        ) from None
    except (*_CLOUD_ERRORS, OSError, ValueError) as error:
        raise BadInput(
            f"cannot log in as {who} at {given['auth_url']}: {_one_line(error)}. Check that URL, "
            "the user's and the project's domain, and for a private CA its certificate (cacert)"
        ) from None
    if not token.project_id:
        raise BadInput(f"{who} is logged in to no project. Give project_name or project_id")
    session.timeout = _API_TIMEOUT
    return connection


def access(connection: Connection) -> Any:
    """What the token says: user, project, roles and catalog, as keystoneauth's AccessInfo."""
    plugin: Any = connection.session.auth
    return plugin.get_access(connection.session)


def admin_role(connection: Connection) -> str | None:
    """The role as Keystone spells it, if the user is an admin."""
    return next((role for role in access(connection).role_names if role.lower() == "admin"), None)


def from_tempest_conf(path: Path) -> list[Connection]:
    """The admin if credentials are dynamic, or else each project's accounts. Loads CONF."""
    conf.load(path)
    if not CONF.identity.uri_v3:
        raise BadInput(f"{path}: set [identity] uri_v3 to Keystone's URL, ending in /v3")
    settings = {
        "auth_type": "v3password",
        "verify": not CONF.identity.disable_ssl_certificate_validation,
        "cacert": CONF.identity.ca_certificates_file,
        # Tempest's default, RegionOne, stands for any region if the cloud has none of that name.
        "region_name": "" if is_default("identity", "region") else CONF.identity.region,
        "interface": CONF.identity.v3_endpoint_type.removesuffix("URL"),
    }
    for service in "compute", "network", "image":
        options = getattr(CONF, service)
        settings[f"{service}_interface"] = options.endpoint_type.removesuffix("URL")
        settings[f"{service}_region_name"] = options.region or None
    files = openstack.config.OpenStackConfig(load_yaml_config=False, load_envvars=False)
    return [log_in(files.get_one(auth=account, **settings)) for account in _accounts(path)]


def is_default(section: str, option: str) -> bool:
    """Whether the tempest.conf that is loaded leaves this option alone."""
    found = cfg.CONF.get_location(option, section)
    return not found or found.location == cfg.Locations.opt_default


@contextlib.contextmanager
def asking(what: str) -> Iterator[None]:
    """Turns an error of the cloud into "cannot WHAT: why"."""
    try:
        yield
    except _CLOUD_ERRORS as error:
        raise BadInput(f"cannot {what}: {_one_line(error)}") from None


def _accounts(path: Path) -> list[dict[str, str]]:
    """Each account of tempest.conf that has a project, as the `auth` of a clouds.yaml."""
    if CONF.auth.use_dynamic_credentials or not CONF.auth.test_accounts_file:
        names = "username password project_name domain_name user_domain_name project_domain_name"
        entries = [{name: getattr(CONF.auth, f"admin_{name}") for name in names.split()}]
    else:
        entries = _read_accounts(CONF.auth.test_accounts_file)
    found = [_auth(entry) for entry in entries]
    found = [each for each in found if {"project_name", "project_id"} & set(each)]
    if not found or not all("password" in each for each in found):
        raise BadInput(
            f"{path} gives no account, or one with no password. Set [auth] test_accounts_file, "
            "or admin_username, admin_password and admin_project_name"
        )
    return found


def _read_accounts(path: str) -> list[dict[str, Any]]:
    try:
        return [dict(entry) for entry in preprov_creds.read_accounts_yaml(path)]
    except Exception:  # YAML's errors quote the file, passwords and all
        raise BadInput(
            f"[auth] test_accounts_file {path} cannot be read as a YAML list of accounts. "
            "`unaddressed-tempest check` says why"
        ) from None


def _auth(entry: dict[str, Any]) -> dict[str, str]:
    known = auth.KeystoneV3Credentials.ATTRIBUTES
    values = {key.replace("tenant", "project"): str(entry[key]) for key in known if entry.get(key)}
    domain_id = values.pop("domain_id", None)
    domain_name = values.pop("domain_name", CONF.auth.default_credentials_domain_name)
    for owner, other in ("user", "project"), ("project", "user"):
        if not {f"{owner}_domain_id", f"{owner}_domain_name"} & set(values):
            # As Tempest does: the other's domain, or else the one given for both.
            if by_id := values.get(f"{other}_domain_id", domain_id):
                values[f"{owner}_domain_id"] = by_id
            else:
                values[f"{owner}_domain_name"] = values.get(f"{other}_domain_name", domain_name)
    values.pop("system", None)
    return {"auth_url": CONF.identity.uri_v3, **values}


def _require_readable(variable: str, candidates: list[str]) -> str | None:
    """The file that the SDK will read. It would pass over a broken one, on to another cloud's."""
    path = os.getenv(variable) or next(filter(os.path.exists, candidates), None)
    if not path:
        return None
    try:
        content = yaml.safe_load(Path(path).read_text())  # in the locale's encoding, as the SDK
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Name a readable file in {variable}") from None
    except UnicodeError:
        raise BadInput(f"{path} is not text in this locale. {SAVE_AS_UTF8}") from None
    except (yaml.YAMLError, ValueError) as error:  # its message may quote a password
        mark = getattr(error, "problem_mark", None)
        raise BadInput(
            f"{path}{f':{mark.line + 1}' if mark else ''}: this is not valid YAML. "
            "Indent with spaces, and put the password in single quotes"
        ) from None
    if content and not (isinstance(content, dict) and isinstance(content.get("clouds"), dict)):
        raise BadInput(f"{path} has no clouds. Start it with `clouds:`, and indent each under that")
    return path


def _no_such_cloud(name: str | None, path: str | None, names: list[str]) -> str:
    if not path:
        return (
            "there is no clouds.yaml here, in ~/.config/openstack or in /etc/openstack. Put one "
            "there and name its cloud with --os-cloud, or source an openrc, or give --config-file"
        )
    problem = f"{path} has no cloud {name}" if name else "no cloud is named"
    return f"{problem}. Give --os-cloud one of: {', '.join(names) or '(it has none)'}"


def _ask_password(prompt: str | None = None) -> str:
    """A clouds.yaml from Horizon has no password."""
    if password := os.getenv("OS_PASSWORD"):
        return password
    if not (sys.stdin and sys.stdin.isatty()):
        raise BadInput("there is no password. Put it in clouds.yaml, secure.yaml or OS_PASSWORD")
    return getpass.getpass(prompt or "Password: ")


def _one_line(error: BaseException) -> str:
    return " ".join(str(error).split())[:400].rstrip(".")
