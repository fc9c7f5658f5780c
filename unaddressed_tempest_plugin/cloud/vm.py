# SPDX-License-Identifier: Apache-2.0
"""What a test asks Cloud.boot for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from unaddressed_tempest_plugin.cloud.settings import Image
from unaddressed_tempest_plugin.guest.nic import Port

MAX_USER_DATA = 65535 // 4 * 3  # bytes. Nova's limit is on the base64, and its refusal quotes that


@dataclass
class Vm:
    """A guest to boot.

    name: what messages call it.
    ports: its data ports, or entries of Nova's `networks`. It also gets a management port.
    capable: boot it from the forwarder's image, which has more tools than Tempest's default.
    apart_from: the name of an earlier Vm, whose compute host this one avoids if it can.
    host: the compute host to boot it on. The Cloud's account must be an admin.
    management_first: whether the management port is its first NIC, or its last.
    image: boot it from this one instead. If that names no user, the Vm is private: it gets no
        management port, key or floating IP, nobody logs in to it, and its console is not read.
    user_data: replaces ours. It is kept out of the log.
    group: the id of a server group to join, from `Nova.new_group`. Not with apart_from.
    files: for its config drive, by their paths in the guest. They are kept out of the log.
    """

    name: str
    ports: Sequence[Port | dict[str, str]]
    capable: bool = False
    apart_from: str | None = None
    host: str | None = None
    management_first: bool = True
    image: Image | None = None
    user_data: bytes | None = field(default=None, repr=False)
    group: str | None = None
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if self.group and self.apart_from:
            raise ValueError(f"the Vm {self.name} has both group and apart_from: give it one")
        if len(self.user_data or b"") > MAX_USER_DATA:
            raise ValueError(f"the Vm {self.name} has over {MAX_USER_DATA} bytes of user data")

    @property
    def private(self) -> bool:
        return bool(self.image and not self.image.user)
