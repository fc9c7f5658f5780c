# SPDX-License-Identifier: Apache-2.0
"""What the cloud says of its images, flavors, versions and extensions: asked once a process."""

import logging
from collections.abc import Callable
from typing import Any

from tempest.lib import exceptions

from unaddressed_tempest_plugin.cloud import api

LOG = logging.getLogger(__name__)

_answers: dict[str, Any] = {}


def image(clients: Any, id: str) -> dict[str, Any]:
    return _optional(f"image {id}", lambda: clients.image_client_v2.show_image(id))


def flavor(clients: Any, id: str) -> dict[str, Any]:
    return _optional(f"flavor {id}", lambda: clients.flavors_client.show_flavor(id)["flavor"])


def microversion(clients: Any) -> str:
    """The highest that Nova offers, if it says."""
    listed = _optional("Nova's versions", lambda: clients.compute_versions_client.list_versions())
    return next((each["version"] for each in listed.get("versions", ()) if each.get("version")), "")


def extensions(clients: Any) -> list[str]:
    """The aliases that Neutron offers."""
    if "extensions" not in _answers:
        _answers["extensions"] = clients.network_extensions_client.list_extensions()["extensions"]
    return [each["alias"] for each in _answers["extensions"]]


def _optional(what: str, read: Callable[[], Any]) -> dict[str, Any]:
    """Empty if it cannot be read, as no test depends on it. An outage is not remembered."""
    if what not in _answers:
        try:
            _answers[what] = dict(read())
        except Exception as error:
            LOG.warning("Could not read %s: %s", what, error)
            if not isinstance(error, api.NoAnswer | exceptions.ServerFault):
                _answers[what] = {}
    return dict(_answers.get(what, {}))
