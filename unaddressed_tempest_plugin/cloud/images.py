# SPDX-License-Identifier: Apache-2.0
"""What an image is good for, by Glance's record of it."""

import math
import re
from typing import Any

from unaddressed_tempest_plugin.cloud import lookup
from unaddressed_tempest_plugin.cloud.settings import Image, Settings


def disk_size(image: dict[str, Any]) -> int:
    """The GiB that it needs, of a flavor's disk or as a volume. Never 0."""
    content = max(image.get("virtual_size") or 0, image.get("size") or 0)
    return max(1, image.get("min_disk") or 0, math.ceil(content / 2**30))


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
    return settings.forwarder if is_old_cirros(lookup.image(clients, default.id)) else default
