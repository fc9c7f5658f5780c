"""What a test asks Cloud.boot for."""

from collections.abc import Sequence
from dataclasses import dataclass

from unaddressed_tempest_plugin.guest.nic import Port


@dataclass
class Vm:
    """A guest to boot.

    ports: its data ports, or entries of Nova's `networks`. It also gets a management port.
    capable: boot it from the forwarder's image, which has more tools than Tempest's default.
    apart_from: the name of an earlier Vm, whose compute host this one avoids if it can.
    host: the compute host to boot it on. The Cloud's account must be an admin.
    management_first: whether the management port is its first NIC, or its last.
    """

    name: str
    ports: Sequence[Port | dict[str, str]]
    capable: bool = False
    apart_from: str | None = None
    host: str | None = None
    management_first: bool = True
