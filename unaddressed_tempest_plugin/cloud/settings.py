"""What the rest of the plugin needs to know of tempest.conf, as plain values."""

from dataclasses import dataclass

import netaddr


@dataclass(frozen=True)
class Image:
    id: str
    flavor: str
    user: str
    named: bool  # chosen for the forwarder, rather than Tempest's default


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
