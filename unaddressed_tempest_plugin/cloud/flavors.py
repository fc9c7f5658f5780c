"""What is known of the guests' flavors. Nova is asked once for each, in each process."""

import logging
from typing import Any

LOG = logging.getLogger(__name__)

_shown: dict[str, dict[str, Any]] = {}


def show(clients: Any, id: str) -> dict[str, Any]:
    """What Nova says of a flavor, such as its name and disk, or nothing if it cannot be asked."""
    if id not in _shown:
        try:
            _shown[id] = dict(clients.flavors_client.show_flavor(id)["flavor"])
        except Exception as error:
            LOG.warning("Could not read flavor %s: %s", id, error)
            _shown[id] = {}
    return _shown[id]
