"""What is known of the guests' images. Glance is asked once for each, in each process."""

import re
from typing import Any

from oslo_log import log

from unaddressed_tempest_plugin.cloud.settings import Image, Settings
from unaddressed_tempest_plugin.guest.vm import Guest

LOG = log.getLogger(__name__)

_shown: dict[str, dict[str, Any]] = {}


def show(clients: Any, id: str) -> dict[str, Any]:
    """What Glance says of an image, or nothing if it cannot be asked. No test depends on it."""
    if id not in _shown:
        try:
            _shown[id] = dict(clients.image_client_v2.show_image(id))
        except Exception as error:
            LOG.warning("Could not read image %s: %s", id, error)
            _shown[id] = {}
    return _shown[id]


def is_cirros(image: dict[str, Any]) -> bool:
    return "cirros" in f"{image.get('name')} {image.get('os_distro')}".lower()


def is_old_cirros(image: dict[str, Any]) -> bool:
    """Whether Glance's record is of a CirrOS before 0.6, which has no tcpdump or iputils ping."""
    names = image.get("name"), f"{image.get('os_distro')} {image.get('os_version')}"
    return any(re.search(r"(?i)cirros\D{0,2}0\.[0-5](?!\d)", str(name)) for name in names)


def for_endpoints(clients: Any, settings: Settings) -> Image:
    """Tempest's default image; or the forwarder's, if the default cannot be an endpoint."""
    default = settings.endpoint
    if default.id == settings.forwarder.id:
        return default
    return settings.forwarder if is_old_cirros(show(clients, default.id)) else default


def has_tools(guest: Guest) -> bool:
    """Whether it can be an endpoint. An image's name does not always tell."""
    return bool(guest.tool("iputils-ping") and guest.tool("tcpdump", "python3"))
