# SPDX-License-Identifier: Apache-2.0
"""What the commands need to know of a cloud's resources, under openstacksdk's names."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from unaddressed_tempest_plugin.cloud import images


@dataclass(frozen=True)
class Image:
    id: str
    name: str = ""
    status: str = "active"
    visibility: str = "private"
    size: int = 0  # bytes, as stored
    virtual_size: int = 0  # bytes, as a disk
    min_ram: int = 0  # MB
    min_disk: int = 0  # GB
    os_distro: str = ""
    os_version: str = ""
    os_admin_user: str = ""
    block_device_mapping: str = ""  # JSON, on a snapshot of a server that had volumes

    @property
    def is_public(self) -> bool:
        return self.visibility in ("public", "community")

    @property
    def disk(self) -> int:
        return images.disk_size(vars(self))


@dataclass(frozen=True)
class Flavor:
    id: str
    name: str = ""
    ram: int = 0  # MB
    disk: int = 0  # GB
    vcpus: int = 1
    is_public: bool = True
    is_disabled: bool = False
    extra_specs: Collection[str] = ()

    def holds(self, image: Image, diskless: bool = False) -> bool:
        """diskless: whether a disk of 0 will do, as it does with a volume or for an admin."""
        has_room = self.disk >= image.disk or (diskless and not self.disk)
        return self.ram >= image.min_ram and has_room


@dataclass(frozen=True)
class Network:
    id: str
    name: str = ""
    project_id: str = ""
    subnet_ids: Sequence[str] = ()
    is_shared: bool = False
    is_default: bool = False
    is_router_external: bool = False
    is_port_security_enabled: bool = False


class Quota(NamedTuple):
    limit: int  # -1 for none
    used: int
