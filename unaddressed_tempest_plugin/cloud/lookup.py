"""What the cloud says of its images, flavors and extensions. Each is asked for once a process."""

import logging
from collections.abc import Callable
from typing import Any

LOG = logging.getLogger(__name__)

_answers: dict[str, Any] = {}


def image(clients: Any, id: str) -> dict[str, Any]:
    return _optional(f"image {id}", lambda: clients.image_client_v2.show_image(id))


def flavor(clients: Any, id: str) -> dict[str, Any]:
    return _optional(f"flavor {id}", lambda: clients.flavors_client.show_flavor(id)["flavor"])


def extensions(clients: Any) -> list[str]:
    """The aliases that Neutron offers."""
    if "extensions" not in _answers:
        _answers["extensions"] = clients.network_extensions_client.list_extensions()["extensions"]
    return [each["alias"] for each in _answers["extensions"]]


def _optional(what: str, read: Callable[[], Any]) -> dict[str, Any]:
    """Empty if it cannot be read, since no test depends on it."""
    if what not in _answers:
        try:
            _answers[what] = dict(read())
        except Exception as error:
            LOG.warning("Could not read %s: %s", what, error)
            _answers[what] = {}
    return dict(_answers[what])
