# SPDX-License-Identifier: Apache-2.0
"""What the tested cloud is and has."""

import functools
from importlib import metadata
from typing import Any
from urllib.parse import urlsplit

from oslo_log import log
from tempest import config
from tempest.lib.common.api_version_request import APIVersionRequest

from unaddressed_tempest_plugin import words
from unaddressed_tempest_plugin.cloud import images, lookup
from unaddressed_tempest_plugin.cloud.settings import Image, Settings
from unaddressed_tempest_plugin.settings import accounts

CONF = config.CONF
LOG = log.getLogger(__name__)


def describe(clients: Any, settings: Settings) -> dict[str, str]:
    """For the report. It holds no secret, and gathering it never raises."""
    url = urlsplit(words.without_logins(CONF.identity.uri_v3 or ""))
    nova = CONF.service_available.nova
    compute = nova and f"compute {lookup.microversion(clients) or 'unknown'}"
    versions = compute, "network 2.0", f"identity {CONF.identity.auth_version[1:]}"
    dynamic = CONF.auth.use_dynamic_credentials
    endpoint = images.for_endpoints(clients, settings)
    facts = {
        "description": CONF.unaddressed.cloud_description,
        "cloud": url.netloc + url.path,
        "region": CONF.network.region or CONF.identity.region,
        "project": "made by Tempest" if dynamic else clients.credentials.tenant_name,
        "availability zone": settings.availability_zone,
        "API versions": ", ".join(filter(None, versions)),
        "forwarder image": _image(clients, settings.forwarder),
        "forwarder flavor": _flavor(clients, settings.forwarder.flavor),
        "endpoint image": _image(clients, endpoint),
        "endpoint flavor": _flavor(clients, endpoint.flavor),
        "plugin version": _version("unaddressed-tempest-plugin"),
        "Tempest version": _version("tempest"),
    }
    return {name: str(value) for name, value in facts.items() if value}


@functools.cache
def has_one_host() -> bool:
    """Whether an admin sees exactly one compute host that works. False if nobody can tell."""
    try:
        admin = accounts.admin()
        found = admin.services_client.list_services(binary="nova-compute") if admin else {}
        states = [(each["state"], each["status"]) for each in found.get("services", ())]
    except Exception as error:
        LOG.warning("Could not count the compute hosts: %s", error)
        return False
    return states.count(("up", "enabled")) == 1


def nova_offers(clients: Any, microversion: str) -> bool:
    """Whatever tempest.conf allows. False if Nova does not say."""
    highest = lookup.microversion(clients) or "2.1"
    return APIVersionRequest(highest) >= APIVersionRequest(microversion)


def _image(clients: Any, image: Image) -> str:
    name = image.id and lookup.image(clients, image.id).get("name")
    return f"{name} ({image.id})" if name else image.id


def _flavor(clients: Any, id: str) -> str:
    if not (id and CONF.service_available.nova):
        return ""
    if not (found := lookup.flavor(clients, id)):
        return id
    return f"{found['name']} ({words.count(found['vcpus'], 'vCPU')}, {found['ram']} MB)"


def _version(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "unknown"
