# SPDX-License-Identifier: Apache-2.0
"""What routers, firewalls and access servers send, as rows of data. `table` explains a row.

Each is well formed, with its stamp in a field whose content is free, such as a nonce or a digest.
Addresses are for documentation or benchmarks, or link-local. Nothing here offers a usable route.
"""

from unaddressed_tempest_plugin.traffic import datagrams, packets
from unaddressed_tempest_plugin.traffic.frames import BROADCAST
from unaddressed_tempest_plugin.traffic.packets import (
    ARP,
    EIGRP,
    GRE,
    ICMP,
    ICMP6,
    OSPF,
    PIM,
    SERVICE_VLAN,
    TCP,
    UDP,
    VLAN,
    VRRP,
)
from unaddressed_tempest_plugin.traffic.table import (
    ACK,
    CWR,
    ECE,
    ELSEWHERE,
    EVERYONE,
    FIN,
    RST,
    SYN,
    Ip,
    Link,
    Mixed,
    Sizes,
    Table,
    both,
    tcp,
    udp,
)

_PFSYNC = 240  # an IP protocol
_ANY = 49152  # a client's port
_NONE, _TEST = "00000000", b"test".hex()
_FAR6 = packets.packed(ELSEWHERE[6]).hex()


def _dhcp(start: str, yours: str, relay: str, client: str, options: str) -> str:
    """start: from the operation to the flags. The stamp is in a site's own option."""
    fixed = f"{start} {_NONE} {yours} {_NONE} {relay} {client} {{zeros:202}}"
    return f"{fixed} 63825363 {options} e010 {{stamp:16}} ff {{zeros:38}}"


def _arp(operation: int, source: str, target_mac: str, target: str) -> str:
    """The stamp is the frame's padding."""
    return f"0001 0800 06 04 {operation:04x} {{mac}} {source} {target_mac} {target} {{stamp:18}}"


def _nd(name: str, message: str, to: str = "") -> Ip:
    """The stamp is in a nonce option."""
    return Ip(name, ICMP6, message + " 0e02 {stamp:14}", 6, to, link_local=True, ttl=255)


_LEASE = "350102 3604 {ip} 3304 0000003c"
_DISCOVER = _dhcp("01010600 00000001 0000 8000", _NONE, _NONE, "{mac}", "350101")
_RELAYED = _dhcp("01010601 00000001 0000 0000", _NONE, "{ip}", "020000000001", "350101")
_OFFER_TO_ALL = _dhcp("02010600 00000001 0000 8000", "{peer_ip}", _NONE, "{peer_mac}", _LEASE)
_OFFER = _dhcp("02010600 00000001 0000 0000", "{peer_ip}", _NONE, "{peer_mac}", _LEASE)
_CLIENT = "0001 0012 0004 {stamp:16} 0003 000c 00000001 {zeros:8}"  # its DUID, and its IA_NA
_SOLICIT = f"01 000001 {_CLIENT} 0008 0002 0000"
_ADVERTISE = f"02 000001 {_CLIENT} 0002 000a 0003 0001 {{mac}}"
_RELAY_FORWARD = f"0c 00 {{ip}} fe80 {{zeros:13}} 01 0009 0030 {_SOLICIT}"
_RADIUS = f"01 01 0032 {{stamp:16}} 0106 {_TEST} 2006 {_TEST} 0212 {{stamp:16}}"
_QUESTION = f"0001 0000 0000 0001 04 {_TEST} 00 0001 0001"
_QUESTION += " 00 0029 04d0 00000000 0014 000a 0010 {stamp:16}"  # an EDNS cookie
ADDRESS_ASSIGNMENT = Table(
    "address assignment",
    Ip("DHCP discover", UDP, udp(68, 67, _DISCOVER), to=EVERYONE, source="0.0.0.0"),
    Ip("DHCP broadcast offer", UDP, udp(67, 68, _OFFER_TO_ALL), to=EVERYONE),
    Ip("DHCP unicast offer", UDP, udp(67, 68, _OFFER)),
    Ip("DHCP relay", UDP, udp(67, 67, _RELAYED)),
    Ip("DHCPv6 solicit", UDP, udp(546, 547, _SOLICIT), 6, "ff02::1:2", ttl=1),
    Ip("DHCPv6 advertise", UDP, udp(547, 546, _ADVERTISE), 6, link_local=True),
    Ip("DHCPv6 relay", UDP, udp(547, 547, _RELAY_FORWARD), 6),
    *both("RADIUS", UDP, udp(_ANY, 1812, _RADIUS)),
    *both("DNS query", UDP, udp(_ANY, 53, f"0001 0100 {_QUESTION}")),
    *both("DNS answer", UDP, udp(53, _ANY, f"0001 8183 {_QUESTION}")),
)

NEIGHBOUR_DISCOVERY = Table(
    "neighbour discovery",
    Link("ARP request", ARP, _arp(1, "{ip}", "{zeros:6}", "{peer_ip}"), BROADCAST),
    Link("ARP reply", ARP, _arp(2, "{ip}", "{peer_mac}", "{peer_ip}")),
    _nd("router solicitation", "8500 0000 00000000 0101 {mac}", "ff02::2"),
    _nd("router advertisement", "8600 0000 40 00 0000 {zeros:8} 0101 {mac}", "ff02::1"),
    _nd("neighbour solicitation", f"8700 0000 00000000 {_FAR6} 0101 {{mac}}", "ff02::1:ff00:1"),
    _nd("neighbour advertisement", "8800 0000 60000000 {ip} 0201 {mac}"),
    Ip("redirect", ICMP, "0501 0000 c0000201 {packet}"),
    _nd("redirect (IPv6)", f"8900 0000 00000000 {_FAR6} {_FAR6}"),
)

_BGP_OPEN = "ff" * 16 + "0031 01 04 fbf0 00b4 c0000201 14 0212 ef10 {stamp:16}"
_RIP = "0202 0000 ffff 0002 {stamp:16} 0002 0000 c0000200 ffffff00 00000000 00000010"
_RIPNG = "0201 0000 20010db80000 {stamp:10} 0000 80 10"
_EIGRP_HELLO = "0205 0000 {zeros:12} 0000 fbf0 0002 0028 0002 0010 00000001 {zeros:12} {stamp:16}"
_EIGRP_HELLO += " 0001 000c 010001000000 000f"
_PIM_HELLO = "2000 0000 0001 0002 0000 fde9 0010 {stamp:16}"
_LDP_HELLO = "0001 002e c0000201 0000 0100 0024 00000001 0400 0004 000f 0000"
_LDP_HELLO += " bf00 0014 00000001 {stamp:16}"
_ISIS_HELLO = "831b 0100 1001 0000 02 {mac} 001e 0037 00 {mac} 01 0104 03490001 8101 cc"
_ISIS_HELLO += " 0a11 01 {stamp:16}"
ROUTING = Table(
    "routing",
    *both("BGP", TCP, tcp(_ANY, 179, _BGP_OPEN), ttl=255),
    *both("BGP server", TCP, tcp(179, _ANY, _BGP_OPEN, flags=SYN | ACK), ttl=255),
    Ip("Babel", UDP, udp(6696, 6696, "2a02 0012 1210 {stamp:16}"), 6, "ff02::1:6", ttl=1),
    Ip("RIP", UDP, udp(520, 520, _RIP), to="224.0.0.9", ttl=1),
    Ip("RIPng", UDP, udp(521, 521, _RIPNG), 6, "ff02::9", ttl=255),
    *both("EIGRP", EIGRP, _EIGRP_HELLO, ("224.0.0.10", "ff02::a"), ttl=1),
    *both("PIM", PIM, _PIM_HELLO, ("224.0.0.13", "ff02::d"), ttl=1),
    *both("LDP", UDP, udp(646, 646, _LDP_HELLO), ("224.0.0.2", "ff02::2"), ttl=255),
    *both("LDP session", TCP, tcp(_ANY, 646, _LDP_HELLO), ttl=255),
    Link("IS-IS", "fefe03", _ISIS_HELLO, "01:80:c2:00:00:15"),  # only :00 to :0f are reserved
    Ip("unicast OSPF", OSPF, datagrams.OSPF2 + "{stamp:64}", ttl=1),
    Ip("unicast OSPF (IPv6)", OSPF, datagrams.OSPF3 + "{stamp:64}", 6, link_local=True, ttl=1),
)

_BFD = "20 44 03 30 00000001 00000000 000f4240 000f4240 00000000 0218 0100 00000001 {stamp:16}"
_HSRP_DIGEST = "041c 0100 0000 c0000201 00000001 {stamp:16}"
_HSRP = f"00 00 04 03 0a 01 01 00 {{zeros:8}} c0000202 {_HSRP_DIGEST}"
_HSRP2 = f"0128 02 00 04 06 0001 {{mac}} 00000001 00000bb8 00002710 {_FAR6} {_HSRP_DIGEST}"
_CARP = "21 01 f0 07 00 01 0000 {zeros:8} {stamp:20}"
_ECHO_REQUESTS = (
    Ip("echo request", ICMP, "0800 0000 0001 0001 {stamp:32}"),
    Ip("echo request (IPv6)", ICMP6, "8000 0000 0001 0001 {stamp:32}", 6),
)
LIVENESS = Table(
    "liveness",
    *both("BFD", UDP, udp(_ANY, 3784, _BFD), ttl=255),
    *both("multihop BFD", UDP, udp(_ANY, 4784, _BFD)),
    *both("micro-BFD", UDP, udp(_ANY, 6784, _BFD), ttl=255),
    *both("first micro-BFD", UDP, udp(_ANY, 6784, _BFD), ttl=255, mac="01:00:5e:90:00:01"),
    *both("BFD echo", UDP, udp(_ANY, 3785, "{stamp:32}"), ttl=255),
    *_ECHO_REQUESTS,
    Ip("HSRP", UDP, udp(1985, 1985, _HSRP), to="224.0.0.2", ttl=1),
    Ip("HSRP (IPv6)", UDP, udp(2029, 2029, _HSRP2), 6, "ff02::66", ttl=255),
    *both("CARP", VRRP, _CARP, ("224.0.0.18", "ff02::12"), ttl=255),
    Ip("GLBP", UDP, udp(3222, 3222, "0100 0001 0000 {mac} 0314 0210 {stamp:16}"), to="224.0.0.102"),
    Ip("pfsync", _PFSYNC, "0500 001c {stamp:16} 0c01 0001 {zeros:4}", to="224.0.0.240", ttl=255),
    Ip("unicast VRRP", VRRP, datagrams.VRRP2 + "{stamp:10}", ttl=255),
    Ip("unicast VRRP (IPv6)", VRRP, datagrams.VRRP3 + "{stamp:10}", 6, link_local=True, ttl=255),
)

_IKE_SA_INIT = (
    "0000000000000001 {zeros:8} 21 20 22 08 00000000 00000080"
    " 2200 0028 0000 0024 01010003 0300000c 01000014 800e0080 03000008 02000005 00000008 0400001f"
    " 2800 0028 001f 0000 {stamp:32} 0000 0014 {stamp:16}"
)
_OPENVPN_RESET = "38 0000000000000001 {stamp:20} 00000001 00000001 00 00000000"
_L2TP_START = (
    "c802 004e {zeros:8} 8008 0000 0000 0001 8008 0000 0002 0100 800a 0000 0003 00000003"
    f" 800a 0000 0007 {_TEST} 8008 0000 0009 0001 8016 0000 000b {{stamp:16}}"
)
_PPTP_START = "009c 0001 1a2b3c4d 0001 0000 0100 0000 00000001 00000001 0000 0001"
_PPTP_START += " {zeros:64} {stamp:64}"
VPN_SETUP = Table(
    "VPN set-up",
    *both("IKE", UDP, udp(500, 500, _IKE_SA_INIT)),
    *both("NAT-T IKE", UDP, udp(4500, 4500, f"00000000 {_IKE_SA_INIT}")),
    *both("NAT-T ESP", UDP, udp(4500, 4500, "00001000 00000001 {stamp:64}")),
    *both("WireGuard", UDP, udp(51820, 51820, "01000000 01000000 {stamp:124} {zeros:16}")),
    *both("OpenVPN", UDP, udp(_ANY, 1194, _OPENVPN_RESET)),
    *both("L2TP", UDP, udp(1701, 1701, _L2TP_START)),
    Ip("PPTP", TCP, tcp(_ANY, 1723, _PPTP_START)),
    Ip("PPTP data", GRE, "3001 880b 001a 0001 00000001 c021 0901 0018 00000001 {stamp:16}"),
)

APPLIANCE = ADDRESS_ASSIGNMENT, NEIGHBOUR_DISCOVERY, ROUTING, LIVENESS, VPN_SETUP

# These go to MACs that a standard bridge does not forward.
_LLDP = "0207 04 {mac} 0407 03 {mac} 0602 0001 0c20 {stamp:32} 0000"
_LACP = "0101 0114 ffff {mac} 0001 ffff 0001 04 000000 0214 {stamp:10} {zeros:8}"
_LACP += " 0310 {zeros:14} 0000 {zeros:50}"
_BPDU = "0000 00 00 00 f000 {mac} 00000004 {stamp:10} 0100 1400 0200 0f00"  # the worst root
LINK_CONTROL = Table(
    "link control",
    Link("LLDP", 0x88CC, _LLDP, "01:80:c2:00:00:0e"),
    Link("LACP", 0x8809, _LACP, "01:80:c2:00:00:02"),
    Link("STP", "424203", _BPDU, "01:80:c2:00:00:00"),
    Link("EAPOL", 0x888E, "0200 002d 0201 002d 01 {stamp:40}", "01:80:c2:00:00:03"),
    Link("CDP", "aaaa03 00000c 2000", "0201 0000 0001 0024 {stamp:32}", "01:00:0c:cc:cc:cc", 2),
    Link("PVST+", "aaaa03 00000c 010b", _BPDU + " 00 0000 0002 0001", "01:00:0c:cc:cc:cd"),
)

# What a stateful firewall admits of the protocols in ASYMMETRIC.
FIRST_HALVES = Table(
    "first halves",
    *both("SYN", TCP, tcp(_ANY, 9)),
    *_ECHO_REQUESTS,
)

# No other row is the first half of these.
ASYMMETRIC = Table(
    "asymmetric",
    *both("SYN-ACK", TCP, tcp(443, _ANY, flags=SYN | ACK)),
    *both("ACK", TCP, tcp(8443, 9, flags=ACK)),
    *both("FIN", TCP, tcp(8444, 9, flags=FIN | ACK)),
    *both("RST", TCP, tcp(8445, 9, flags=RST)),
    Ip("echo reply", ICMP, "0000 0000 0002 0001 {stamp:32}"),
    Ip("echo reply (IPv6)", ICMP6, "8100 0000 0002 0001 {stamp:32}", 6),
    Ip("fragmentation needed", ICMP, "0304 0000 0000 0500 {packet}"),
    Ip("packet too big", ICMP6, "0200 0000 00000500 {packet}", 6),
    Ip("time exceeded", ICMP, "0b00 0000 00000000 {packet}"),
    Ip("time exceeded (IPv6)", ICMP6, "0300 0000 00000000 {packet}", 6),
    Ip("port unreachable", ICMP, "0303 0000 00000000 {packet}"),
    Ip("port unreachable (IPv6)", ICMP6, "0104 0000 00000000 {packet}", 6),
)

CARRIER = Table(
    "carrier",
    Link("MPLS", 0x8847, "00010140 {packet}"),
    Link("stacked MPLS", 0x8847, "00010040 00011140 {packet}"),
    Link("PPPoE discovery", 0x8863, "1109 0000 0028 0101 0000 0103 0020 {stamp:32}", BROADCAST),
    Link("PPPoE session", 0x8864, "1100 0001 003e 0021 {packet}"),
    Link("MACsec", 0x88E5, "2c00 00000001 {mac} 0001 {stamp:80}"),
    Link("NSH", 0x894F, "0fc6 0101 000001ff {zeros:16} {packet}"),
    Link("LLC/SNAP", "aaaa03 000000 88b5", "{stamp:64}"),
)
STACKED_TAGS = Table(
    "stacked tags",
    Link("802.1Q in 802.1Q", VLAN, "0064 8100 00c8 88b5 {stamp:64}"),
    Link("802.1Q in 802.1ad", SERVICE_VLAN, "0064 8100 00c8 88b5 {stamp:64}"),
    Link("priority bits", VLAN, "a064 88b5 {stamp:64}"),
    Link("stacked priority bits", VLAN, "a064 8100 60c8 88b5 {stamp:64}"),
)

SIZES = Sizes()

# Shows that a path between two unsecured ports is sound, before a known defect is excused on it.
EVERY_PACKET = Mixed("every kind, full size", 96, full_size=True), Mixed("every kind", 1000)

_OPTIONS = {
    "MSS": "0204 05b4",
    "SACK": "0101 0402",
    "timestamps": "0101 080a 00000001 00000000",
    "window scale": "01 0303 07",
    "MD5": "0101 1312" + "5a" * 16,
    "MPTCP": "1e04 0101",
    "Fast Open": "0101 220a" + "5a" * 8,
    "unknown option": "fd08" + "5a" * 6,
}
_MARKS = {"ECT(0)": 2, "ECT(1)": 1, "CE": 3}
TCP_AND_ECN = Table(
    "TCP options and ECN",
    *(row for name, o in _OPTIONS.items() for row in both(name, TCP, tcp(_ANY, 9, options=o))),
    *both("ECE and CWR", TCP, tcp(_ANY, 9, flags=SYN | ECE | CWR)),
    *(row for name, e in _MARKS.items() for row in both(name, UDP, udp(9, 9, "{stamp:32}"), ecn=e)),
)


class ArpTo(Table):
    """Unicast ARP requests to `mac` for `address`, which say that they are from `source`."""

    def __init__(self, mac: str, address: str, source: str) -> None:
        request = _arp(1, packets.packed(source).hex(), "{zeros:6}", packets.packed(address).hex())
        super().__init__("unicast ARP", Link("ARP request", ARP, request, mac))


def with_macs(macs: list[str], source: str, endpoint: str) -> tuple[Table, Table]:
    """ARP answers and UDP from each of these MACs to an endpoint, and UDP from it to each.

    source: an address that the endpoint admits, and gets no ARP answer for.
    """
    answer, body = _arp(2, "{ip}", "{peer_mac}", "{peer_ip}"), udp(9, 9, "{stamp:32}")
    answers = (
        Link(m, ARP, answer.replace("{mac}", m.replace(":", "")), source_mac=m) for m in macs
    )
    sent = (Ip(m, UDP, body, to=endpoint, source=source, source_mac=m) for m in macs)
    received = (Ip(m, UDP, body, source=endpoint, mac=m) for m in macs)
    return Table("ARP and UDP", *answers, *sent), Table("UDP", *received)


def first_packet(protocol: str, port: int | None, source: str, to: str) -> Table:
    """Of an "icmp", "tcp" or "udp" conversation between these addresses."""
    number, body = {
        "icmp": (ICMP, _ECHO_REQUESTS[0].body),
        "tcp": (TCP, tcp(_ANY, port or 0)),
        "udp": (UDP, udp(_ANY, port or 0, "{stamp:32}")),
    }[protocol]
    return Table(protocol, Ip(protocol, number, body, source=source, to=to))
