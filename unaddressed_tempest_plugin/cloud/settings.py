# SPDX-License-Identifier: Apache-2.0
"""What the rest of the plugin needs to know of tempest.conf, as plain values."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import netaddr

from unaddressed_tempest_plugin.guest.jump import JumpHost
from unaddressed_tempest_plugin.hosts.shell import HostShell


@dataclass(frozen=True)
class Image:
    """What a Vm boots from: the id of an image, and that of a flavor.

    user: who logs in. With none, nobody logs in to a Vm that is given this image.
    named: it was chosen for these tests, so a missing tool fails a test and does not skip it.
    """

    id: str
    flavor: str
    user: str = ""
    named: bool = True


@dataclass(frozen=True)
class Settings:
    prefix: str
    endpoint: Image
    forwarder: Image
    ranges: dict[str, netaddr.IPNetwork]  # net1, net2, net1_v6, net2_v6, routed1, routed2
    management: netaddr.IPNetwork
    external_network: str | None  # an id, where floating IPs come from
    ssh_network: str | None  # a name, if guests are reached at a fixed IP instead
    ssh_ip_version: int
    key_type: str
    config_drive: bool
    build_timeout: float
    ssh_timeout: float
    traffic_timeout: float
    max_loss: float  # percent
    artifacts: Path | None  # the folder for a failed check's captures
    keep_on_failure: bool
    availability_zone: str | None
    existing_networks: dict[str, str]  # net1, net2: a name or an id
    jump_host: JumpHost | None
    external_subnet: str | None  # an id, where floating IPs must come from
    port_fields: dict[str, Any]  # binding:vnic_type, binding:profile
    ssh_security_group: bool  # whether management ports get a group that admits SSH
    different_host_filter: bool  # whether Nova has it; if not, use anti-affinity
    volumes: bool  # whether a server whose flavor has no disk can boot from a volume
    volume_size: int  # the least size of such a volume, in GiB
    host_shell: HostShell | None = None
