# SPDX-License-Identifier: Apache-2.0
"""An image file: read before anything is created, uploaded privately, removed."""

import contextlib
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from keystoneauth1 import exceptions

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.cloud import marks
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tempest_plugin.settings import appliance
from unaddressed_tools import credentials, words
from unaddressed_tools.resources import Image

_SAVING = 600  # seconds for which Glance may go on storing an image after a balancer gave up


@dataclass(frozen=True)
class ImageFile:
    path: Path
    disk_format: str
    image: Image


def read(path: Path | None, flag: str = "--image-file") -> ImageFile | None:
    if not path:
        return None
    try:  # by hand: oslo.utils has no format inspector under the constraints of 2024.1 and older
        with path.open("rb") as file:
            header, size = file.read(512), path.stat().st_size
    except OSError as error:
        raise BadInput(f"{flag} {path}: {error.strerror}. Name a disk image") from None
    id = str(uuid.uuid4())  # ours, so that the image can be deleted even if Glance never answers
    if header.startswith(b"QFI\xfb"):
        disk = int.from_bytes(header[24:32], "big")
        return ImageFile(path, "qcow2", Image(id, path.name, size=size, virtual_size=disk))
    if header[510:] == b"\x55\xaa":  # a boot sector
        return ImageFile(path, "raw", Image(id, path.name, size=size))
    raise BadInput(
        f"{flag} {path} is neither a qcow2 nor a raw disk. Unpack it if it is compressed, "
        "or convert it with `qemu-img convert -O qcow2`"
    )


def create(connection: Any, file: ImageFile, removal: contextlib.ExitStack) -> None:
    """The image stays until `removal` is closed. Its pop_all() leaves the image in the cloud."""
    image, url = file.image, f"/images/{file.image.id}"

    def mark_again(mark: str) -> None:
        connection.image.patch(
            url,
            json=[{"op": "replace", "path": "/tags", "value": [mark]}],
            headers={"Content-Type": "application/openstack-images-v2.1-json-patch"},
            raise_exc=True,
        )

    body = {
        "id": image.id,
        "name": f"unaddressed-{image.id[:8]}",
        "disk_format": file.disk_format,
        "container_format": "bare",
        "visibility": "private",
        "tags": [marks.new()],
        appliance.FILE_PROPERTY: words.printable(image.name),
    }
    removal.callback(_remove, connection, image.id)
    removal.callback(marks.start_heartbeat(mark_again))
    print(f"Uploading {file.path} ({image.size / 1e6:.0f} MB) as {body['name']}")
    with (
        credentials.asking(f"upload {file.path} to the image service"),
        file.path.open("rb") as data,
    ):
        _send(connection.image, body, data)


def _send(glance: Any, body: dict[str, Any], data: IO[bytes]) -> None:
    """The id is ours, so a conflict says that a request whose answer was lost had its effect."""
    url, headers = f"/images/{body['id']}", {"Content-Type": "application/octet-stream"}
    with contextlib.suppress(exceptions.Conflict):
        glance.post("/images", json=body, raise_exc=True)
    try:
        glance.put(f"{url}/file", data=data, headers=headers, raise_exc=True)
    except exceptions.Conflict:
        for _ in waiting.ticks(_SAVING, 2):
            if (status := glance.get(url, raise_exc=True).json()["status"]) != "saving":
                break
        if status != "active":
            raise


def _remove(connection: Any, image_id: str) -> None:
    """A refusal must not hide the verdict, so it is only told."""
    try:
        with credentials.asking(f"remove the uploaded image {image_id}"):
            connection.image.delete_image(image_id, ignore_missing=True)
    except BadInput as error:
        print(f"{error}. Remove it with `unaddressed-tempest cleanup`", file=sys.stderr)
