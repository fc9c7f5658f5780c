# SPDX-License-Identifier: Apache-2.0
"""Hands a login from clouds.yaml or OS_* variables on to Tempest."""

import json
import os
from typing import Any
from urllib.parse import urlsplit

import requests

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import clouds_yaml, credentials, words, worker
from unaddressed_tools.check import targeting
from unaddressed_tools.facts import Facts
from unaddressed_tools.run import flags
from unaddressed_tools.run.arguments import Arguments
from unaddressed_tools.run.choose import say
from unaddressed_tools.run.workspace import Options


def log_in(args: Arguments) -> tuple[Facts, Options]:
    """The login, and the options that lead Tempest to the same cloud."""
    cacert = args.options.get("identity.ca_certificates_file")
    cloud = clouds_yaml.read(args.os_cloud, args.os_region_name, cacert)
    _refuse_what_tempest_lacks(cloud, stored=bool(args.write_config))
    facts = Facts(credentials.log_in(cloud, proxy=args.options.get("service-clients.proxy_url")))
    options = endpoints(facts.connection)
    say("cloud", f"{options['identity.uri_v3']}, {options['compute.region']}")
    say("login", f"{facts.token.username}, in project {facts.token.project_name}")
    if cloud.name != "envvars":
        options["unaddressed.cloud_description"] = cloud.name
    return facts, options


def cleanup_flags(args: Arguments, login: Facts | None) -> list[str]:
    """Those that name the same cloud to `cleanup`. login: None for a tempest.conf."""
    given = {"--config-file": args.config_file, "--os-cacert": args.os_cacert}
    if login:
        name = login.connection.config.name
        cacert = args.options.get("identity.ca_certificates_file") or os.getenv("OS_CACERT")
        given = {
            "--os-cloud": name != "envvars" and name,
            "--os-region-name": args.os_region_name,
            "--os-cacert": cacert and flags.path(str(cacert)),
        }
    return [str(word) for pair in given.items() if pair[1] for word in pair]


def _refuse_what_tempest_lacks(cloud: Any, stored: bool) -> None:
    """cloud: the SDK's CloudRegion. stored: the login is for a tempest.conf that outlives us."""
    if stored and (kind := cloud.config["auth_type"]) not in ("password", "v3password"):
        raise BadInput(
            f"--write-config needs a password login, as tempest.conf cannot hold {kind}. "
            "Leave it out, and pick tests with `run -- --regex PATTERN`"
        )
    if cloud.config.get("cert"):
        raise BadInput("Tempest cannot show a client certificate. Use endpoints that need no cert")
    for service in credentials.SERVICES:
        if cloud.get_endpoint(service):
            raise BadInput(
                f"Tempest takes endpoints only from the catalog. Remove {service}_endpoint_override"
            )


def endpoints(connection: Any) -> Options:
    """Where Tempest finds each service, and how it trusts them: as this connection does."""
    session = connection.session
    # Tempest would not send a login that the URL holds, but would log it.
    keystone = words.without_logins(session.auth.auth_url).rstrip("/").removesuffix("/v3") + "/v3"
    found: Options = {"identity.uri_v3": keystone}
    for service in credentials.SERVICES:
        interface, offered = _interface(connection, service)
        region = connection.config.get_region_name(service)
        found[f"{service}.region"] = targeting.region("--os-region-name", region, offered)
        found[f"{service}.endpoint_type"] = interface
    found["identity.region"] = found["compute.region"]
    found["identity.v3_endpoint_type"] = found["compute.endpoint_type"]

    used = session.session.merge_environment_settings(keystone, {}, None, session.verify, None)
    if used["verify"]:
        bundle = requests.utils.DEFAULT_CA_BUNDLE_PATH if used["verify"] is True else used["verify"]
        found["identity.ca_certificates_file"] = os.path.abspath(bundle)
    else:
        found["identity.disable_ssl_certificate_validation"] = True
    if proxy := requests.utils.select_proxy(keystone, used["proxies"]):
        proxy = requests.utils.prepend_scheme_if_needed(proxy, "http")
        if urlsplit(proxy).password:
            raise BadInput("Tempest cannot log in to a proxy. Name one that needs no password")
        found["service-clients.proxy_url"] = proxy
    return found


def token(connection: Any, refused: str) -> worker.Token:
    """A token for the tests, other than the one that the cloud has refused."""
    plugin = connection.session.auth
    with credentials.asking("renew the login at the identity service"):
        if credentials.access(connection).auth_token == refused:
            # Not invalidate(): a login with a one-time passcode would lose its only token.
            plugin.auth_ref = plugin.get_auth_ref(connection.session)
    state = json.loads(plugin.get_auth_state())
    return state["auth_token"], state["body"]["token"]


def stored(connection: Any) -> dict[str, str]:
    """A password login as Tempest stores it. It needs names, and a clouds.yaml may give ids."""
    names = "username", "user_domain_name", "project_name", "project_domain_name"
    login = {name: getattr(credentials.access(connection), name) for name in names}
    return login | {"password": str(connection.config.config["auth"]["password"])}


def _interface(connection: Any, service: str) -> tuple[str, list[str]]:
    """The first of those wanted that the catalog has, and its regions."""
    wanted = credentials.interfaces(connection, service)
    for interface in wanted:
        if offered := credentials.regions(connection, service, interface):
            return interface, offered
    problem = f"the catalog has no {' or '.join(wanted)} endpoint of the {service} service"
    raise BadInput(f"{problem}. Correct interface")
