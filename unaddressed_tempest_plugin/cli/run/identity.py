"""Turns a login from clouds.yaml or OS_* variables into Tempest's options and accounts."""

import os
from pathlib import Path
from typing import Any

import requests.utils

from unaddressed_tempest_plugin.cli import credentials
from unaddressed_tempest_plugin.cli.run.arguments import Options
from unaddressed_tempest_plugin.errors import BadInput

_SERVICES = ("compute", "network", "image")


def refuse_what_tempest_lacks(cloud: Any) -> None:
    """cloud: the SDK's CloudRegion."""
    given, kind = cloud.config["auth"], cloud.config["auth_type"]
    if kind not in ("password", "v3password"):
        what = "an application credential" if "applicationcred" in kind else f"auth_type {kind}"
        raise BadInput(
            f"Tempest cannot log in with {what}: its stable interfaces take only a password. "
            "Use a user's name and password, with auth_type password"
        )
    if not given.get("password"):
        raise BadInput("there is no password. Put it in clouds.yaml, secure.yaml or OS_PASSWORD")
    if cloud.config.get("cert"):
        raise BadInput("Tempest cannot show a client certificate. Use endpoints that need no cert")
    for service in _SERVICES:
        if cloud.get_endpoint(service):
            raise BadInput(
                f"Tempest takes endpoints only from the catalog. Remove {service}_endpoint_override"
            )


def endpoints(connection: Any) -> Options:
    """Where Tempest finds each service, and how it trusts them."""
    cloud, session = connection.config, connection.session
    catalog = credentials.access(connection).service_catalog
    keystone = session.auth.auth_url.rstrip("/").removesuffix("/v3") + "/v3"
    found: Options = {"identity.uri_v3": keystone}
    for service in _SERVICES:
        interface, region = _endpoint(cloud, catalog, service)
        found |= {f"{service}.endpoint_type": interface, f"{service}.region": region}
    found["identity.region"] = found["compute.region"]
    found["identity.v3_endpoint_type"] = found["compute.endpoint_type"]

    bundle = os.getenv("REQUESTS_CA_BUNDLE") if session.verify is True else session.verify
    if session.verify is False:
        found["identity.disable_ssl_certificate_validation"] = True
    elif bundle:
        found["identity.ca_certificates_file"] = Path(bundle).absolute()
    # The SDK obeys https_proxy and no_proxy. Tempest must be told.
    if proxy := requests.utils.select_proxy(keystone, requests.utils.get_environ_proxies(keystone)):
        found["service-clients.proxy_url"] = proxy
    return found


def as_admin(connection: Any) -> Options:
    """Tempest's dynamic credentials: it makes a project and a user for each test class."""
    found = {f"auth.admin_{name}": value for name, value in _names(connection).items()}
    return found | {
        "auth.use_dynamic_credentials": True,
        "auth.admin_domain_name": found["auth.admin_project_domain_name"],
        "identity.admin_role": credentials.admin_role(connection),
    }


def as_member(connection: Any) -> dict[str, Any]:
    """The entry of an accounts file. Tempest looks for the role member, whatever the cloud's is."""
    return {**_names(connection), "roles": ["member"]}


def _names(connection: Any) -> dict[str, str]:
    """Tempest needs names, and a clouds.yaml may give ids. The token has both."""
    token = credentials.access(connection)
    return {
        "username": token.username,
        "password": str(connection.config.config["auth"]["password"]),
        "user_domain_name": token.user_domain_name,
        "project_name": token.project_name,
        "project_domain_name": token.project_domain_name,
    }


def _endpoint(cloud: Any, catalog: Any, service: str) -> tuple[str, str]:
    """Its interface and region. Given one that is not there, Tempest would take any other."""
    listed = catalog.get_endpoints_data(service_type=service).get(service, [])
    wanted = cloud.get_interface(service) or "public"
    region = cloud.get_region_name(service)
    for interface in [wanted] if isinstance(wanted, str) else wanted:
        interface = interface.removesuffix("URL")
        regions = {each.region_name or "" for each in listed if each.interface == interface}
        if not region and len(regions) > 1:
            raise BadInput(
                f"the cloud has several regions. Give --os-region-name one of: "
                f"{', '.join(sorted(regions))}"
            )
        if regions and (not region or region in regions):
            return interface, region or regions.pop()
    offered = sorted({f"{each.interface} in {each.region_name}" for each in listed})
    raise BadInput(
        f"the catalog has no {wanted} {service} endpoint in {region or 'any region'}. "
        f"Correct interface or region_name. It has: {', '.join(offered) or 'none'}"
    )
