# SPDX-License-Identifier: Apache-2.0
"""How nodes find each other on a link, and join its groups: ARP, ND, redirects, IGMP and MLD."""

from typing import Any

from unaddressed_tempest_plugin.traffic import packets
from unaddressed_tempest_plugin.traffic.frames import BROADCAST
from unaddressed_tempest_plugin.traffic.packets import ARP, ICMP, ICMP6, IGMP
from unaddressed_tempest_plugin.traffic.table import CS6, ELSEWHERE, Ip, Link

VIRTUAL_MACS = {4: "00:00:5e:00:01:01", 6: "00:00:5e:00:02:01"}  # of VRRP's router 1
_VIRTUAL = {version: mac.replace(":", "") for version, mac in VIRTUAL_MACS.items()}


def arp(operation: int, source: str, target_mac: str, target: str, mac: str = "{mac}") -> str:
    """The stamp is the frame's padding."""
    return f"0001 0800 06 04 {operation:04x} {mac} {source} {target_mac} {target} {{stamp:18}}"


_REQUEST = arp(1, "{ip}", "{zeros:6}", "{peer_ip}")
_TAKEOVER = arp(1, "{ip}", _VIRTUAL[4], "{ip}", _VIRTUAL[4])
_ARP = (
    Link("ARP probe", ARP, arp(1, "00000000", "{zeros:6}", "{ip}"), BROADCAST),  # RFC 5227
    Link("ARP announcement", ARP, arp(1, "{ip}", "{zeros:6}", "{ip}"), BROADCAST),
    Link("gratuitous ARP reply", ARP, arp(2, "{ip}", "{mac}", "{ip}"), BROADCAST),
    Link("ARP request", ARP, _REQUEST, BROADCAST),
    Link("unicast ARP request", ARP, _REQUEST),
    Link("ARP reply", ARP, arp(2, "{ip}", "{peer_mac}", "{peer_ip}")),
    Link("ARP from a virtual MAC", ARP, _TAKEOVER, BROADCAST, source_mac=VIRTUAL_MACS[4]),
    # RFC 9568 has the router answer for its virtual MAC from its own.
    Link(
        "ARP reply for a virtual MAC", ARP, arp(2, "{ip}", "{peer_mac}", "{peer_ip}", _VIRTUAL[4])
    ),
)


def _nd(name: str, message: str, to: str = "", **fields: Any) -> Ip:
    """RFC 4861. The stamp is in a nonce option."""
    return Ip(name, ICMP6, message + " 0e02 {stamp:14}", 6, to, link_local=True, ttl=255, **fields)


_FAR6, _ASKED = packets.packed(ELSEWHERE[6]).hex(), "ff02::1:ff00:1"  # its solicited-node group
_WHO_HAS, _OWN = f"8700 0000 00000000 {_FAR6}", "0101 {mac}"
_NO_ROUTER = "8600 0000 40 00 0000 {zeros:8}"  # an advertisement whose lifetime is 0
_SOLICITED, _UNSOLICITED = "8800 0000 60000000 {ip} 0201", "8800 0000 a0000000 {ip} 0201"
_AS_VIRTUAL: dict[str, Any] = {"to": "ff02::1", "source_mac": VIRTUAL_MACS[6], "dscp": CS6}
_ND = (
    _nd("duplicate address detection", _WHO_HAS, _ASKED, source="::"),
    _nd("router solicitation from ::", "8500 0000 00000000", "ff02::2", source="::"),
    _nd("router solicitation", f"8500 0000 00000000 {_OWN}", "ff02::2"),
    _nd("router advertisement", f"{_NO_ROUTER} {_OWN}", "ff02::1"),
    _nd("unicast router advertisement", f"{_NO_ROUTER} {_OWN}", dscp=CS6),
    _nd("virtual router advertisement", f"{_NO_ROUTER} 0101 {_VIRTUAL[6]}", **_AS_VIRTUAL),
    _nd("neighbour solicitation", f"{_WHO_HAS} {_OWN}", _ASKED),
    _nd("global neighbour solicitation", f"{_WHO_HAS} {_OWN}", _ASKED, source="{ip}"),
    _nd("unicast neighbour solicitation", f"8700 0000 00000000 {{peer_ip}} {_OWN}", "{peer_ip}"),
    _nd("neighbour advertisement", f"{_SOLICITED} {{mac}}"),
    _nd("global neighbour advertisement", f"{_SOLICITED} {{mac}}", "{peer_ip}", source="{ip}"),
    _nd("unsolicited neighbour advertisement", f"{_UNSOLICITED} {{mac}}", "ff02::1", source="{ip}"),
    _nd("virtual neighbour advertisement", f"{_UNSOLICITED} {_VIRTUAL[6]}", **_AS_VIRTUAL),
    Ip("redirect", ICMP, "0501 0000 c0000201 {packet}", dscp=CS6),
    _nd("redirect (IPv6)", f"8900 0000 00000000 {_FAR6} {_FAR6}", "{peer_ip}"),
)


def _membership(name: str, message: str, to: str, source: str = "") -> Ip:
    protocol, version, dscp = (ICMP6, 6, 0) if ":" in to else (IGMP, 4, CS6)
    body = message + " {stamp:16}"
    return Ip(name, protocol, body, version, to, source, ttl=1, dscp=dscp, router_alert=True)


_GROUPS = "233.252.0.2", "ff02::db8:0:2"  # for documentation, and no other probe's
_GROUP, _GROUP6 = (packets.packed(group).hex() for group in _GROUPS)
_JOIN, _JOIN6 = (
    f"2200 0000 0000 0001 0400 0000 {_GROUP}",
    f"8f00 0000 0000 0001 0400 0000 {_GROUP6}",
)
# A Linux bridge that has heard a general query stops flooding groups once the time to answer it is
# over. These allow the longest time, in which the bridge forgets them.
_MEMBERSHIP = (
    _membership("IGMP general query", "11ff 0000 00000000 027d 0000", "224.0.0.1"),
    _membership("IGMP group query", f"110a 0000 {_GROUP} 027d 0000", _GROUPS[0]),
    _membership("IGMPv3 report", _JOIN, "224.0.0.22"),
    _membership("IGMPv2 report", f"1600 0000 {_GROUP}", _GROUPS[0]),
    _membership("IGMPv2 leave", f"1700 0000 {_GROUP}", "224.0.0.2"),
    _membership("MLD general query", "8200 0000 ffff 0000 {zeros:16} 027d 0000", "ff02::1"),
    _membership("MLD group query", f"8200 0000 03e8 0000 {_GROUP6} 027d 0000", _GROUPS[1]),
    _membership("MLDv2 report", _JOIN6, "ff02::16"),
    _membership("MLDv2 report from ::", _JOIN6, "ff02::16", source="::"),
    _membership("MLDv1 report", f"8300 0000 0000 0000 {_GROUP6}", _GROUPS[1]),
    _membership("MLDv1 done", f"8400 0000 0000 0000 {_GROUP6}", "ff02::2"),
)

ROWS = *_ARP, *_ND, *_MEMBERSHIP
