# SPDX-License-Identifier: Apache-2.0
"""How routers watch and replace each other: BFD, VRRP, HSRP, GLBP, CARP, pfsync and ping."""

from typing import Any

from unaddressed_tempest_plugin.traffic import datagrams
from unaddressed_tempest_plugin.traffic.exchanges.neighbours import VIRTUAL_MACS
from unaddressed_tempest_plugin.traffic.packets import AH, ICMP, ICMP6, UDP, VRRP
from unaddressed_tempest_plugin.traffic.table import CLIENT, CS6, Ip, both, marked, udp

_PFSYNC = 240  # an IP protocol

_TIMES_AND_DIGEST = "000f4240 000f4240 00000000 0218 0100 00000001 {stamp:16}"
_DOWN = f"20 44 03 30 00000001 00000000 {_TIMES_AND_DIGEST}"
_INIT = f"20 84 03 30 00000001 00000002 {_TIMES_AND_DIGEST}"
_UP = f"20 c4 03 30 00000001 00000002 {_TIMES_AND_DIGEST}"
_ECHO = udp(3785, 3785, "{stamp:32}")
_BFD = (
    *both("BFD down", UDP, udp(CLIENT, 3784, _DOWN), ttl=255),
    *both("BFD init", UDP, udp(CLIENT, 3784, _INIT), ttl=255),
    *both("BFD up", UDP, udp(CLIENT, 3784, _UP), link_local=True, ttl=255),
    *both("multihop BFD", UDP, udp(CLIENT, 4784, _DOWN), ttl=255),
    # RFC 7130 has a MAC of its own until the session is up.
    *both("first micro-BFD", UDP, udp(CLIENT, 6784, _DOWN), ttl=255, mac="01:00:5e:90:00:01"),
    *both("micro-BFD", UDP, udp(CLIENT, 6784, _UP), ttl=255),
    # An echo is from and to its sender's own address, so that the peer routes it back.
    *both("BFD echo", UDP, _ECHO, ("{ip}", "{ip}"), ttl=255),
    *both("returned BFD echo", UDP, _ECHO, ("{peer_ip}", "{peer_ip}"), source="{peer_ip}", ttl=254),
    *both("BFD echo to the peer", UDP, _ECHO, ttl=255),
)


def _vrrp(name: str, version: int, body: str, protocol: int = VRRP) -> tuple[Ip, Ip]:
    """From the virtual MAC, as RFC 9568 asks, and from the NIC's, as keepalived's default is."""
    to, suffix = ("224.0.0.18", "") if version == 4 else ("ff02::12", " (IPv6)")
    fields: dict[str, Any] = {"version": version, "to": to, "ttl": 255}
    return (
        Ip(f"{name}{suffix}", protocol, body, source_mac=VIRTUAL_MACS[version], **fields),
        Ip(f"{name} from the NIC's MAC{suffix}", protocol, body, **fields),
    )


_VRRP2, _VRRP3 = datagrams.VRRP2 + "{stamp:10}", datagrams.VRRP3 + "{stamp:10}"
_RESIGNATION = "31 01 00 05 0064 0000 c0000201 c0000202 c612 {stamp:10}"  # its priority is 0
_IN_AH = "70 04 0000 c0000201 00000001 {stamp:12} 21 01 01 01 02 01 19fb c0000201 {zeros:8}"
_CARP = "21 01 f0 07 00 01 0000 {zeros:8} {stamp:20}"
_STATES = "0500 001c {stamp:16} 0c01 0001 {zeros:4}"
_VRRP_AND_CARP = (
    *_vrrp("VRRPv2", 4, _VRRP2),
    *_vrrp("VRRPv2 in AH", 4, _IN_AH, AH),
    *_vrrp("VRRPv3", 4, _RESIGNATION),
    *_vrrp("VRRPv3", 6, _VRRP3),
    Ip("unicast VRRP", VRRP, _VRRP2, ttl=255),
    Ip("unicast VRRP (IPv6)", VRRP, _VRRP3, 6, link_local=True, ttl=255),
    *both("CARP", VRRP, _CARP, ("224.0.0.18", "ff02::12"), ttl=255, source_mac=VIRTUAL_MACS[4]),
    *both("unicast CARP", VRRP, _CARP, ttl=255),
    *both("pfsync", _PFSYNC, _STATES, ("224.0.0.240", "ff12::f0"), ttl=255),
    *both("unicast pfsync", _PFSYNC, _STATES, ttl=255),
)

_DIGEST = "041c 0100 0000 c0000201 00000001 {stamp:16}"


def _hsrp1(name: str, opcode_and_state: str, mac: str = "") -> Ip:
    body = udp(1985, 1985, f"00 {opcode_and_state} 03 0a 01 01 00 {{zeros:8}} c0000202 {_DIGEST}")
    return Ip(f"HSRP {name}", UDP, body, to="224.0.0.2", ttl=1, source_mac=mac)


def _hsrp2(name: str, state: str, macs: tuple[str, str] = ("", "")) -> tuple[Ip, Ip]:
    group = "0001 {mac} 00000001 00000bb8 00002710"
    v4 = udp(1985, 1985, f"0128 02 00 {state} 04 {group} {{ip}} {{zeros:12}} {_DIGEST}")
    v6 = udp(2029, 2029, f"0128 02 00 {state} 06 {group} {{ip}} {_DIGEST}")
    return (
        Ip(f"HSRPv2 {name}", UDP, v4, to="224.0.0.102", ttl=1, source_mac=macs[0]),
        Ip(f"HSRPv2 {name} (IPv6)", UDP, v6, 6, "ff02::66", ttl=255, source_mac=macs[1]),
    )


_GLBP, _GLBP_GROUPS = (
    udp(3222, 3222, "0100 0001 0000 {mac} 0314 0210 {stamp:16}"),
    ("224.0.0.102", "ff02::66"),
)
# The router that is active sends from the virtual MAC.
_HSRP_AND_GLBP = (
    _hsrp1("standby hello", "00 08"),
    _hsrp1("coup", "01 04"),
    _hsrp1("active hello", "00 10", "00:00:0c:07:ac:01"),
    _hsrp1("resignation", "02 10", "00:00:0c:07:ac:01"),
    *_hsrp2("standby hello", "05"),
    *_hsrp2("active hello", "06", ("00:00:0c:9f:f0:01", "00:05:73:a0:00:01")),
    *both("GLBP", UDP, _GLBP, _GLBP_GROUPS, ttl=255),
    *both("GLBP forwarder", UDP, _GLBP, _GLBP_GROUPS, ttl=255, source_mac="00:07:b4:00:01:01"),
)

ECHO_REQUESTS = (
    Ip("echo request", ICMP, "0800 0000 0001 0001 {stamp:32}"),
    Ip("echo request (IPv6)", ICMP6, "8000 0000 0001 0001 {stamp:32}", 6),
)
ROWS = *marked(CS6, *_BFD, *_VRRP_AND_CARP, *_HSRP_AND_GLBP), *ECHO_REQUESTS
