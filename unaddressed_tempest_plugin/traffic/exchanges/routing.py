# SPDX-License-Identifier: Apache-2.0
"""Routing protocols: BGP, LDP, OSPF, EIGRP, RIP, Babel, PIM and IS-IS."""

from collections.abc import Iterator
from typing import Any

from unaddressed_tempest_plugin.traffic.frames import BROADCAST
from unaddressed_tempest_plugin.traffic.packets import EIGRP, ESP, OSPF, PIM, TCP, UDP
from unaddressed_tempest_plugin.traffic.table import (
    ACK,
    CLIENT,
    CS6,
    FIN,
    PSH,
    SYN,
    Ip,
    Link,
    both,
    marked,
    session,
    tcp,
    udp,
)

_ONE_HOP: dict[str, Any] = {"link_local": True, "ttl": 1}
_SIGNATURE = "0101 1312 {stamp:16}"  # TCP's MD5 option

_MARKER = "ff" * 16
_OPEN = f"{_MARKER} 0031 01 04 fbf0 00b4 c0000201 14 0212 ef10 {{stamp:16}}"
_SIGNED_BGP = {
    "SYN": tcp(CLIENT, 179, "", _SIGNATURE),
    "SYN-ACK": tcp(179, CLIENT, "", _SIGNATURE, SYN | ACK),
    "keepalive": tcp(CLIENT, 179, f"{_MARKER} 0013 04", _SIGNATURE, PSH | ACK),
    "update": tcp(179, CLIENT, f"{_MARKER} 001b 02 0004 18c00002 0000", _SIGNATURE, PSH | ACK),
    "notification": tcp(CLIENT, 179, f"{_MARKER} 0015 03 0602", _SIGNATURE, FIN | PSH | ACK),
}
_BGP = (
    *session("BGP", 179, _OPEN, _OPEN, ttl=255),  # with TTL security
    # External BGP has a TTL of 1, and on an unnumbered link it is between link-local addresses.
    *(r for n, body in _SIGNED_BGP.items() for r in both(f"eBGP {n}", TCP, body, **_ONE_HOP)),
)

_PRIVATE = "bf00 0014 00000001 {stamp:16}"  # an LDP TLV, which a receiver may ignore
_LDP_HELLO = "0001 002e c0000201 0000 0100 0024 00000001 0400 0004"
_LINK_HELLO = udp(646, 646, f"{_LDP_HELLO} 000f 0000 {_PRIVATE}")
_LDP_INIT = "0001 0038 c0000201 0000 0200 002e 00000001"
_LDP_INIT += f" 0500 000e 0001 00b4 0000 0000 c0000202 0000 {_PRIVATE}"
_LDP = (
    Ip("LDP hello", UDP, _LINK_HELLO, to="224.0.0.2", ttl=1),
    Ip("LDP hello (IPv6)", UDP, _LINK_HELLO, 6, "ff02::2", ttl=255),  # RFC 7552
    *both("targeted LDP hello", UDP, udp(646, 646, f"{_LDP_HELLO} 002d c000 {_PRIVATE}")),
    *session("LDP", 646, _LDP_INIT, _LDP_INIT, ttl=255),
)


def _ospf(name: str, kind: int, version2: str, version3: str, *groups: int) -> Iterator[Ip]:
    """To the neighbour, and to all routers (5) or the designated ones (6).

    The stamp is the digest of RFC 2328 or 7166, which follows the packet and replaces its checksum.
    """
    size2, size3 = 24 + len(bytes.fromhex(version2)), 16 + len(bytes.fromhex(version3))
    header = "c0000201 00000000 0000"  # the router, its area, and no checksum
    v2 = f"02 {kind:02x} {size2:04x} {header} 0002 0000 0110 00000001 {version2} {{stamp:16}}"
    v3 = f"03 {kind:02x} {size3:04x} {header} 0000 {version3}"
    v3 += " 0001 0024 0000 0001 0000000000000001 {stamp:20}"
    for group in (0, *groups):
        form = {0: "unicast OSPF {}", 5: "OSPF {}", 6: "OSPF {} to the DR"}[group].format(name)
        to = (f"224.0.0.{group}", f"ff02::{group}") if group else ("", "")
        yield Ip(form, OSPF, v2, 4, to[0], has_checksum=False, **_ONE_HOP)
        yield Ip(f"{form} (IPv6)", OSPF, v3, 6, to[1], has_checksum=False, **_ONE_HOP)


# The header of a router's LSA with no links, at the age that withdraws it.
_LSA2 = "0e10 02 01 c0000201 c0000201 80000001 ba21 0018"
_LSA3 = "0e10 2001 00000000 c0000201 80000001 531b 0018"
_NO_DR = "00000000 00000000"
_OSPF = (
    *_ospf(
        "hello",
        1,
        f"ffffff00 000a 02 00 00000028 {_NO_DR}",
        f"00000001 00 000413 000a 0028 {_NO_DR}",
        5,
    ),
    *_ospf("description", 2, "05dc 02 07 00000001", "00 000413 05dc 00 07 00000001", 5),
    *_ospf("request", 3, "00000001 c0000201 c0000201", "0000 2001 00000000 c0000201", 5),
    *_ospf("update", 4, f"00000001 {_LSA2} 00000000", f"00000001 {_LSA3} 00000013", 5, 6),
    *_ospf("acknowledgement", 5, _LSA2, _LSA3, 5, 6),
    Ip("OSPF in ESP (IPv6)", ESP, "00001000 00000001 {stamp:64}", 6, "ff02::5", ttl=1),  # RFC 4552
)


def _eigrp(name: str, start: str, to_all: bool = False, more: str = "") -> tuple[Ip, Ip]:
    """start: from the opcode to the acknowledgement. The stamp is the digest."""
    body = f"02 {start} 0000 fbf0 0002 0028 0002 0010 00000001 {{zeros:12}} {{stamp:16}} {more}"
    groups = ("224.0.0.10", "ff02::a") if to_all else ("", "")
    return both(f"EIGRP {name}", EIGRP, body, groups, **_ONE_HOP)


_EIGRP = (
    *_eigrp("hello", "05 0000 {zeros:12}", to_all=True, more="0001 000c 010001000000 000f"),
    *_eigrp("first update", "01 0000 00000001 00000001 00000000"),
    *_eigrp("update", "01 0000 00000000 00000002 00000000", to_all=True),
    *_eigrp("query", "03 0000 00000000 00000003 00000000", to_all=True),
    *_eigrp("reply", "04 0000 00000000 00000004 00000003"),
    *_eigrp("acknowledgement", "05 0000 00000000 00000000 00000004"),
)

_PASSWORD, _UNREACHABLE = "ffff 0002 {stamp:16}", "20010db80000 {stamp:10} 0000 80 10"
_RIP_REQUEST = udp(520, 520, f"0102 0000 {_PASSWORD} {{zeros:16}} 00000010")
_RIP_RESPONSE = udp(
    520, 520, f"0202 0000 {_PASSWORD} 0002 0000 c0000200 ffffff00 00000000 00000010"
)
_RIPNG_REQUEST, _RIPNG_RESPONSE = (udp(521, 521, f"0{n}01 0000 {_UNREACHABLE}") for n in (1, 2))
_BABEL = udp(6696, 6696, "2a02 0012 1210 {stamp:16}")
_DISTANCE_VECTOR = (
    Ip("RIP request", UDP, _RIP_REQUEST, to="224.0.0.9", ttl=1),
    Ip("RIP response", UDP, _RIP_RESPONSE, to="224.0.0.9", ttl=1),
    Ip("unicast RIP response", UDP, _RIP_RESPONSE),
    Ip("broadcast RIP response", UDP, _RIP_RESPONSE, to="198.18.255.255", mac=BROADCAST),
    Ip("RIPng request", UDP, _RIPNG_REQUEST, 6, "ff02::9", ttl=255),
    Ip("RIPng response", UDP, _RIPNG_RESPONSE, 6, "ff02::9", ttl=255),
    Ip("unicast RIPng response", UDP, _RIPNG_RESPONSE, 6, link_local=True, ttl=255),
    *both("Babel", UDP, _BABEL, ("224.0.0.111", "ff02::1:6"), ttl=1),
    *both("unicast Babel", UDP, _BABEL, **_ONE_HOP),
)


def _pim(version: int) -> Iterator[Ip]:
    """RFC 7761, and 5059 for the bootstrap router."""
    family, bits, address, routers, suffix = {
        4: ("0100", "20", "e9fc0002", "224.0.0.13", ""),
        6: ("0200", "80", "ff0e {zeros:8} 0db8 00000002", "ff02::d", " (IPv6)"),
    }[version]
    own, group = f"{family} {{ip}}", f"{family} 00 {bits} {address}"
    prune = f"{family} {{peer_ip}} 00 01 00d2 {group} 0000 0001 {family} 04 {bits} {{ip}}"
    for name, body, to in (
        ("hello", "2000 0000 0001 0002 0000 fde9 0010 {stamp:16}", routers),
        ("join or prune", f"2300 0000 {prune} {{stamp:10}}", routers),
        ("assert", f"2500 0000 {group} {own} ffffffff ffffffff {{stamp:10}}", routers),
        ("bootstrap", f"2400 0000 0001 00 00 {own} {{stamp:16}}", routers),
        ("register", "2100 0000 00000000 {packet}", ""),
        ("register-stop", f"2200 0000 {group} {own} {{stamp:10}}", ""),
    ):
        yield Ip(f"PIM {name}{suffix}", PIM, body, version, to, ttl=1 if to else 64)


_AREA, _KEY = "0104 03490001 8101 cc", "0a11 01 {stamp:16}"  # IS-IS TLVs
_LAN_HELLO = f"{{mac}} 001e 0037 00 {{mac}} 01 {_AREA} {_KEY}"
_LEVEL2_HELLO = f"831b 0100 1001 0000 02 {_LAN_HELLO}"
_PURGE = f"831b 0100 1401 0000 002e 0000 {{mac}} 0000 00000001 0000 03 {_KEY}"
_CSNP = f"8321 0100 1901 0000 0034 {{mac}} 00 {{zeros:8}} ffffffffffffffff {_KEY}"
_PSNP = f"8311 0100 1b01 0000 0036 {{mac}} 00 0910 0000 {{mac}} 0000 00000001 0000 {_KEY}"
# Of the MACs that start so, only :00 to :0f are reserved for bridges.
_LEVEL1, _LEVEL2, _ALL_SYSTEMS = "01:80:c2:00:00:14", "01:80:c2:00:00:15", "09:00:2b:00:00:05"
_LLC = "fefe03"
_ISIS = (
    Link("IS-IS level 1 hello", _LLC, f"831b 0100 0f01 0000 01 {_LAN_HELLO}", _LEVEL1),
    Link("IS-IS level 2 hello", _LLC, _LEVEL2_HELLO, _LEVEL2),
    Link(
        "IS-IS point-to-point hello",
        _LLC,
        f"8314 0100 1101 0000 02 {{mac}} 001e 0030 01 {_AREA} {_KEY}",
        _ALL_SYSTEMS,
    ),
    Link("IS-IS with jumbo frames' EtherType", 0x8870, f"{_LLC} {_LEVEL2_HELLO}", _LEVEL2),
    Link("IS-IS LSP", _LLC, _PURGE, _LEVEL2),
    Link("IS-IS CSNP", _LLC, _CSNP, _LEVEL2),
    Link("IS-IS PSNP", _LLC, _PSNP, _ALL_SYSTEMS),
)

ROWS: tuple[Ip | Link, ...] = (
    *marked(CS6, *_BGP, *_LDP, *_OSPF, *_EIGRP, *_DISTANCE_VECTOR, *_pim(4), *_pim(6)),
    *_ISIS,
)
