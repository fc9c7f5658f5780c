# SPDX-License-Identifier: Apache-2.0
"""How a client gets onto a network: DHCP, DHCPv6, 802.1X, RADIUS and DNS."""

from typing import Any

from unaddressed_tempest_plugin.traffic.packets import UDP
from unaddressed_tempest_plugin.traffic.table import (
    CLIENT,
    CS6,
    EVERYONE,
    Ip,
    Link,
    both,
    session,
    udp,
)

_NONE, _TEST = "00000000", b"test".hex()
_LOW_DELAY = 4  # the DSCP of ISC's DHCP client


def _dhcp(start: str, addresses: str, client: str, kind: int, options: str = "") -> str:
    """RFC 2131. The stamp is in a site's own option.

    start: from the operation to the flags.
    addresses: the client's own, the one offered, the next server's and the relay's.
    """
    fixed = f"{start} {addresses} {client} {{zeros:202}}"
    return f"{fixed} 63825363 3501 {kind:02x} {options} e010 {{stamp:16}} ff {{zeros:38}}"


def _unbound(name: str, kind: int, flags: str, options: str = "", **fields: Any) -> Ip:
    """From a client that has no address yet."""
    message = _dhcp(f"01010600 00000001 0000 {flags}", "{zeros:16}", "{mac}", kind, options)
    return Ip(f"DHCP {name}", UDP, udp(68, 67, message), to=EVERYONE, source="0.0.0.0", **fields)


def _bound(name: str, kind: int, to: str = "", options: str = "") -> Ip:
    message = _dhcp("01010600 00000001 0000 0000", "{ip} {zeros:12}", "{mac}", kind, options)
    return Ip(f"DHCP {name}", UDP, udp(68, 67, message), to=to)


def _server(name: str, kind: int, to: str = "", lease: bool = True) -> Ip:
    start = f"02010600 00000001 0000 {'8000' if to else '0000'}"
    yours, time = ("{peer_ip}", "3304 0000003c") if lease else (_NONE, "")
    message = _dhcp(
        start, f"{_NONE} {yours} {{zeros:8}}", "{peer_mac}", kind, f"3604 {{ip}} {time}"
    )
    return Ip(f"DHCP {name}", UDP, udp(67, 68, message), to=to, dscp=CS6)


_CHOSEN = "3204 {ip} 3604 {peer_ip}"  # the address, and its server
_RELAYED = _dhcp("01010601 00000001 0000 0000", "{zeros:12} {ip}", "020000000001", 1)
_TO_RELAY = _dhcp(
    "02010601 00000001 0000 0000", f"{_NONE} c0000202 {_NONE} {{peer_ip}}", "020000000001", 2
)
_DHCP = (
    _unbound("discover", 1, "8000"),
    _server("broadcast offer", 2, EVERYONE),
    _server("unicast offer", 2),
    _unbound("request", 3, "0000", _CHOSEN, ttl=128, dscp=_LOW_DELAY),
    _server("broadcast ACK", 5, EVERYONE),
    _server("unicast ACK", 5),
    _server("NAK", 6, EVERYONE, lease=False),
    _unbound("decline", 4, "0000", _CHOSEN),
    _bound("renewal", 3),
    _bound("rebinding", 3, EVERYONE),
    _bound("inform", 8, EVERYONE),
    _bound("release", 7, options="3604 {peer_ip}"),
    Ip("DHCP relay", UDP, udp(67, 67, _RELAYED)),
    Ip("DHCP offer to a relay", UDP, udp(67, 67, _TO_RELAY)),
)

# RFC 8415. The stamp is in the client's DUID. It asks for an address and for a prefix.
_DUID = "0001 0012 0004 {stamp:16}"
_LEASES = f"{_DUID} 0003 000c 00000001 {{zeros:8}} 0019 000c 00000001 {{zeros:8}}"
_SERVER = "0002 000a 0003 0001 020000000002"
_SOLICIT = f"01 000001 {_LEASES} 0008 0002 0000"
_ADVERTISE = f"02 000001 {_LEASES} {_SERVER}"
_FORWARD = f"0c 00 {{ip}} fe80 {{zeros:13}} 01 0009 0040 {_SOLICIT}"
_RELAY_REPLY = f"0d 00 {{peer_ip}} fe80 {{zeros:13}} 01 0009 0048 {_ADVERTISE}"
_FROM_CLIENT = {
    "solicit": _SOLICIT,
    "request": f"03 000001 {_LEASES} {_SERVER}",
    "confirm": f"04 000001 {_LEASES}",
    "renew": f"05 000001 {_LEASES} {_SERVER}",
    "rebind": f"06 000001 {_LEASES}",
    "release": f"08 000001 {_LEASES} {_SERVER}",
    "decline": f"09 000001 {_LEASES} {_SERVER}",
    "information request": f"0b 000001 {_DUID}",
}
_FROM_SERVER = {
    "advertise": _ADVERTISE,
    "reply": f"07 000001 {_LEASES} {_SERVER}",
    "reconfigure": f"0a 000000 {_DUID} {_SERVER} 0013 0001 05",
}
_DHCP6 = (
    *(
        Ip(f"DHCPv6 {name}", UDP, udp(546, 547, message), 6, "ff02::1:2", ttl=1)
        for name, message in _FROM_CLIENT.items()
    ),
    *(
        Ip(f"DHCPv6 {name}", UDP, udp(547, 546, message), 6, link_local=True, dscp=CS6)
        for name, message in _FROM_SERVER.items()
    ),
    Ip("DHCPv6 relay", UDP, udp(547, 547, _FORWARD), 6),
    Ip("DHCPv6 relay to all servers", UDP, udp(547, 547, _FORWARD), 6, "ff05::1:3", "{ip}", ttl=8),
    Ip("DHCPv6 relay reply", UDP, udp(547, 547, _RELAY_REPLY), 6),
)


def _radius(name: str, port: int, request: int, attributes: str) -> tuple[Ip, ...]:
    """The code of the answer that accepts it is the next one. attributes: 30 bytes."""
    asked, answer = f"{request:02x} 01 0032 {{stamp:16}}", f"{request + 1:02x} 01 0014 {{stamp:16}}"
    return (
        *both(f"RADIUS {name}", UDP, udp(CLIENT, port, f"{asked} {attributes}")),
        *both(f"RADIUS {name} answer", UDP, udp(port, CLIENT, answer)),
    )


_USER = f"0106 {_TEST} 2006 {_TEST}"  # and its access server
_QUESTION = f"0001 0000 0000 0001 04 {_TEST} 00 0001 0001"
_QUESTION += " 00 0029 04d0 00000000 0014 000a 0010 {stamp:16}"  # an EDNS cookie
_QUERY, _ANSWER = f"0001 0100 {_QUESTION}", f"0001 8183 {_QUESTION}"

ROWS: tuple[Ip | Link, ...] = (
    *_DHCP,
    *_DHCP6,
    # Once an authenticator knows the client's MAC. `LINK_CONTROL` has the steps before that.
    Link("unicast EAPOL", 0x888E, "0200 002d 0101 002d 01 {stamp:40}"),
    *_radius("access", 1812, 1, f"{_USER} 0212 {{stamp:16}}"),
    *_radius("accounting", 1813, 4, f"{_USER} 2806 00000001 2c0c {{stamp:10}}"),
    *_radius("disconnect", 3799, 40, f"{_USER} 2c12 {{stamp:16}}"),
    *both("DNS query", UDP, udp(CLIENT, 53, _QUERY)),
    *both("DNS answer", UDP, udp(53, CLIENT, _ANSWER)),
    *session("DNS over TCP", 53, f"0035 {_QUERY}", f"0035 {_ANSWER}"),
)
