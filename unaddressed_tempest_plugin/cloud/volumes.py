"""The root volume of a server whose flavor has no disk. Nova makes it, and should delete it."""

import contextlib
from typing import Any

from tempest.lib import exceptions

from unaddressed_tempest_plugin.cloud import api, images, lookup, polling
from unaddressed_tempest_plugin.cloud.errors import ServerError
from unaddressed_tempest_plugin.cloud.neutron import Body
from unaddressed_tempest_plugin.cloud.settings import Image, Settings

MAPPING = "block_device_mapping_v2"


def root_disk(clients: Any, settings: Settings, image: Image) -> Body:
    """The fields of a request for a server that say what it boots from."""
    if not (settings.volumes and lookup.flavor(clients, image.flavor).get("disk") == 0):
        return {"imageRef": image.id}
    known = lookup.image(clients, image.id)
    if known.get("block_device_mapping") and not known.get("size"):
        return {"imageRef": image.id}  # a snapshot of a server on a volume: it names its own
    volume = {
        "boot_index": 0,
        "source_type": "image",
        "uuid": image.id,
        "destination_type": "volume",
        "volume_size": max(settings.volume_size, images.disk_size(known)),
        "delete_on_termination": True,
    }
    return {MAPPING: [volume]}


def going_with(server: Body) -> set[str]:
    """The ids of the volumes that are to be deleted with it. Nova tells from microversion 2.3."""
    attached = server.get("os-extended-volumes:volumes_attached", ())
    return {each["id"] for each in attached if each.get("delete_on_termination")}


def await_deletion(client: Any, id: str, timeout: float) -> None:
    """For a volume whose server is gone. Nova only logs its own failure to delete one."""

    def status() -> str:
        now = str(client.show_volume(id)["volume"]["status"])
        if now == "error_deleting":
            raise ServerError(f"Cinder failed to delete volume {id}: ask an admin to")
        if now in ("available", "error"):
            api.note_retry(f"Nova left volume {id} {now}; deleting it")
            with contextlib.suppress(exceptions.BadRequest):  # Nova's request came first after all
                client.delete_volume(id)
        return now

    with contextlib.suppress(exceptions.NotFound):
        polling.until(f"volume {id} to go", status, timeout, "deleted".__eq__)
