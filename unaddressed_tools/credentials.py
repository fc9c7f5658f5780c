# SPDX-License-Identifier: Apache-2.0
"""The one login of all commands, with a clouds.yaml, OS_* variables or a tempest.conf.

It gives openstacksdk connections that Keystone has accepted, or raises BadInput.
"""

import contextlib
import os
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openstack.config
import openstack.exceptions
import requests
from keystoneauth1 import exceptions
from keystoneauth1.identity import BaseIdentityPlugin
from openstack.connection import Connection
from tempest import config

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tempest_plugin.settings import clients
from unaddressed_tools import clouds_yaml, retries, words
from unaddressed_tools.check import accounts, conf, targeting

CONF = config.CONF
SERVICES = ("compute", "network", "image")
_LOGIN_TIMEOUT = 20  # seconds for Keystone's answer
_API_TIMEOUT = 120  # seconds for any later answer
_CLOUD_ERRORS = (
    exceptions.ClientException,
    openstack.exceptions.SDKException,
    requests.RequestException,
)

_services: dict[str, str] = {}  # by the URL of each endpoint of a login


def connections(
    os_cloud: str | None,
    config_file: Path | None,
    region: str | None = None,
    cacert: Path | None = None,
) -> list[Connection]:
    """One connection for each account that the tests may have used."""
    if not (path := tempest_conf(os_cloud, config_file)):
        return [log_in(clouds_yaml.read(os_cloud, region, cacert))]
    if region:
        raise BadInput(f"--os-region-name is for a clouds.yaml. With {path}, edit that file")
    conf.load(path)
    conf.override({"identity.ca_certificates_file": cacert} if cacert else {})
    return [log_in_as(account) for account in accounts.with_projects()]


def tempest_conf(os_cloud: str | None, config_file: Path | None) -> Path | None:
    """The tempest.conf to use: the one named, or this workspace's if no cloud is named."""
    if config_file or os_cloud or os.getenv("OS_CLOUD") or os.getenv("OS_AUTH_URL"):
        return config_file
    return conf.in_workspace() if conf.in_workspace().is_file() else None


def log_in(
    cloud: Any,
    origin: str = "the login. In YAML, put a secret in single quotes",
    proxy: str | None = None,
    timeout: float = _API_TIMEOUT,
) -> Connection:
    """A connection with a token for a project.

    cloud: the SDK's CloudRegion.
    origin: what to correct if Keystone refuses.
    proxy: the one to go through, or "" for none. By default, the environment's.
    """
    given = cloud.config["auth"]
    who = given.get("username") or given.get("user_id") or f"this {cloud.config['auth_type']} login"
    connection = Connection(config=cloud)
    session = connection.session
    if not isinstance(session.auth, BaseIdentityPlugin):
        raise BadInput(f"{who} does not go through Keystone. Use another auth_type")
    if isinstance(session.verify, str):
        clients.require_ca_file(session.verify)
    if proxy is not None:
        session.session.trust_env = False
        session.session.proxies = {"all": proxy} if proxy else {}
    retries.install(session.session)
    session.timeout = min(timeout, _LOGIN_TIMEOUT)
    try:
        token = access(connection)
    except exceptions.Unauthorized:
        raise BadInput(
            f"Keystone refuses {who}: a wrong or expired secret, user, project or domain",
            f"correct {origin}",
        ) from None
    except (*_CLOUD_ERRORS, OSError, ValueError) as error:
        where = f"log in as {who} to the identity service at {given['auth_url']}"
        raise _failure(where, error) from None
    if not token.project_id:
        raise BadInput(f"{who} is logged in to no project", "give project_name or project_id")
    session.timeout = timeout
    _note_endpoints(connection)
    return connection


def log_in_as(account: accounts.Account, timeout: float = _API_TIMEOUT) -> Connection:
    """With the trust, the proxy and the endpoints that the loaded tempest.conf gives the tests."""
    identity, system = CONF.identity, ssl.get_default_verify_paths()
    if not identity.uri_v3:
        raise BadInput("[identity] uri_v3 is not set", "set it to Keystone's URL, ending in /v3")
    verify = not identity.disable_ssl_certificate_validation
    cloud = openstack.config.OpenStackConfig(load_yaml_config=False, load_envvars=False).get_one(
        auth_type="v3password",
        auth={"auth_url": identity.uri_v3, **account.login},
        verify=verify,
        cacert=(identity.ca_certificates_file or system.cafile) if verify else None,
        interface=identity.v3_endpoint_type.removesuffix("URL"),
    )
    connection = log_in(cloud, account.origin, CONF.service_clients.proxy_url or "", timeout)
    for service in SERVICES:
        options = getattr(CONF, service)
        interface = options.endpoint_type.removesuffix("URL")
        offered = regions(connection, options.catalog_type, interface)
        # Whatever the file says, Tempest takes a lone region. `check` warns of that.
        option, wanted = conf.region(service) if len(offered) > 1 else ("", "")
        cloud.config[f"{service}_service_type"] = options.catalog_type
        cloud.config[f"{service}_interface"] = interface
        cloud.config[f"{service}_region_name"] = targeting.region(option, wanted, offered)
    interface = CONF.volume.endpoint_type.removesuffix("URL")
    several = len(regions(connection, "block-storage", interface)) > 1
    cloud.config["block_storage_interface"] = interface
    cloud.config["block_storage_region_name"] = conf.region("volume")[1] if several else None
    return connection


def access(connection: Connection) -> Any:
    """What the token says: user, project, roles and catalog, as keystoneauth's AccessInfo."""
    plugin: Any = connection.session.auth
    return plugin.get_access(connection.session)


def admin_role(connection: Connection) -> str | None:
    """The role as Keystone spells it, if the user is an admin."""
    return next((role for role in access(connection).role_names if role.lower() == "admin"), None)


def interfaces(connection: Connection, service: str) -> list[str]:
    """Those that the login wants for this service, the best first."""
    wanted = connection.config.get_interface(service) or "public"
    return [each.removesuffix("URL") for each in ([wanted] if isinstance(wanted, str) else wanted)]


def regions(connection: Connection, service: str, interface: str) -> list[str]:
    """Those in which the catalog has such an endpoint."""
    catalog = access(connection).service_catalog
    listed = catalog.get_endpoints_data(service_type=service, interface=interface)
    return sorted({each.region_name or "" for found in listed.values() for each in found})


@contextlib.contextmanager
def asking(what: str) -> Iterator[None]:
    """Turns an error of the cloud into "cannot WHAT: why", with the service's name."""
    retries.failed.url = ""
    try:
        yield
    except (*_CLOUD_ERRORS, AttributeError) as error:
        if (service := _service_at(retries.failed.url)) and f"{service} service" not in what:
            what += f" ({service} service)"
        if not isinstance(error, AttributeError):
            raise _failure(what, error) from None
        # So openstacksdk 4.7 and older fail, if a service is down whose URL was given to them.
        if service and error.obj is None:
            raise _failure(what, ConnectionError("it does not list its API versions")) from None
        raise


def _note_endpoints(connection: Connection) -> None:
    options, catalog = connection.config.config, access(connection).service_catalog
    for service, endpoints in catalog.get_endpoints_data(interface=None).items():
        _services.update({endpoint.url: service for endpoint in endpoints})
    for option, url in options.items():
        if option.endswith("_endpoint_override") and url:
            _services[url] = option.removesuffix("_endpoint_override").replace("_", "-")
    _services[options["auth"]["auth_url"]] = "identity"


def _service_at(url: str) -> str:
    """The SDK's errors do not say. It also asks above an endpoint, for the list of versions."""
    asked = words.without_logins(url).split("/")

    def nearness(endpoint: str) -> tuple[int, int]:
        parts = words.without_logins(endpoint).split("/")
        return len(os.path.commonprefix([parts, asked])), -len(parts)  # noqa: RUF071

    on_host = (each for each in _services if nearness(each)[0] >= 3)  # https:, nothing, the host
    found = _services.get(max(on_host, key=nearness, default=""), "")
    return "volume" if found in ("block-storage", "volumev3") else found


def _failure(what: str, error: Exception) -> BadInput:
    fix = "see that the service runs, and that its URL is right and can be reached from here"
    if "certificate" in str(error):
        what += ", whose certificate is not trusted"
        fix = f"name the file of the CA that signed it, in {clients.CA_OPTIONS}"
    elif isinstance(error, exceptions.MissingAuthMethods):
        fix = "use auth_type v3multifactor, a token or an application credential"
    elif 400 <= (getattr(error, "http_status", 0) or getattr(error, "status_code", 0) or 0) < 429:
        fix = ""  # the service has said why
    said = words.one_line(words.without_logins(str(error))).rstrip(".")
    return BadInput(f"cannot {words.without_logins(what)}: {said}", fix)
