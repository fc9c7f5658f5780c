# SPDX-License-Identifier: Apache-2.0
"""What routers, firewalls and access servers send, as rows of data. `table` explains a row.

Each is well formed, with its stamp in a field whose content is free, such as a nonce or a digest.
A message that has no such field is followed by its stamp. Addresses are for documentation or
benchmarks, or link-local. Nothing here offers a usable route.
"""

from unaddressed_tempest_plugin.traffic import packets
from unaddressed_tempest_plugin.traffic.exchanges import access, liveness, neighbours, routing, vpn
from unaddressed_tempest_plugin.traffic.frames import BROADCAST
from unaddressed_tempest_plugin.traffic.packets import (
    ARP,
    ICMP,
    ICMP6,
    SERVICE_VLAN,
    TCP,
    UDP,
    VLAN,
)
from unaddressed_tempest_plugin.traffic.table import (
    ACK,
    CLIENT,
    CWR,
    ECE,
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

ADDRESS_ASSIGNMENT = Table("address assignment", *access.ROWS)
NEIGHBOUR_DISCOVERY = Table("neighbours and groups", *neighbours.ROWS)
ROUTING = Table("routing", *routing.ROWS)
LIVENESS = Table("liveness", *liveness.ROWS)
VPN_SETUP = Table("VPN set-up", *vpn.ROWS)
APPLIANCE = ADDRESS_ASSIGNMENT, NEIGHBOUR_DISCOVERY, ROUTING, LIVENESS, VPN_SETUP

# These go to MACs that a standard bridge does not forward.
_LLDP = "0207 04 {mac} 0407 03 {mac} 0602 0001 0c20 {stamp:32} 0000"
_LACP = "0101 0114 ffff {mac} 0001 ffff 0001 04 000000 0214 {stamp:10} {zeros:8}"
_LACP += " 0310 {zeros:14} 0000 {zeros:50}"
_MARKER = "0201 0110 0001 {stamp:10} 0000 0000 {zeros:90}"
_ROOT = "f000 {mac} 00000004 {stamp:10} 0100 1400 0200 0f00"  # the worst one
_BPDU = f"0000 00 00 00 {_ROOT}"
LINK_CONTROL = Table(
    "link control",
    Link("LLDP", 0x88CC, _LLDP, "01:80:c2:00:00:0e"),
    Link("LLDP for non-TPMR bridges", 0x88CC, _LLDP, "01:80:c2:00:00:03"),
    Link("LLDP for customer bridges", 0x88CC, _LLDP, "01:80:c2:00:00:00"),
    Link("LACP", 0x8809, _LACP, "01:80:c2:00:00:02"),
    Link("LACP marker", 0x8809, _MARKER, "01:80:c2:00:00:02"),
    Link("STP", "424203", _BPDU, "01:80:c2:00:00:00"),
    Link("RSTP", "424203", f"0000 02 02 0e {_ROOT} 00", "01:80:c2:00:00:00"),
    Link("EAPOL start", 0x888E, "0201 0000 {stamp:42}", "01:80:c2:00:00:03"),
    Link("EAPOL", 0x888E, "0200 002d 0201 002d 01 {stamp:40}", "01:80:c2:00:00:03"),
    Link("CDP", "aaaa03 00000c 2000", "0201 0000 0001 0024 {stamp:32}", "01:00:0c:cc:cc:cc", 2),
    Link("PVST+", "aaaa03 00000c 010b", _BPDU + " 00 0000 0002 0001", "01:00:0c:cc:cc:cd"),
)

# What a stateful firewall admits of the protocols in ASYMMETRIC.
FIRST_HALVES = Table(
    "first halves",
    *both("SYN", TCP, tcp(CLIENT, 9)),
    *liveness.ECHO_REQUESTS,
)

# No other row is the first half of these.
ASYMMETRIC = Table(
    "asymmetric",
    *both("SYN-ACK", TCP, tcp(443, CLIENT, flags=SYN | ACK)),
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

_TAGS = "0028 0101 0000 0103 0020 {stamp:32}"  # PPPoE's: any service, and Host-Uniq
CARRIER = Table(
    "carrier",
    Link("MPLS", 0x8847, "00010140 {packet}"),
    Link("stacked MPLS", 0x8847, "00010040 00011140 {packet}"),
    Link("multicast MPLS", 0x8848, "00010140 {packet}", "01:00:5e:80:00:10"),
    Link("PPPoE discovery", 0x8863, f"1109 0000 {_TAGS}", BROADCAST),
    Link("PPPoE offer", 0x8863, f"1107 0000 {_TAGS}"),
    Link("PPPoE request", 0x8863, f"1119 0000 {_TAGS}"),
    Link("PPPoE confirmation", 0x8863, f"1165 0001 {_TAGS}"),
    Link("PPPoE termination", 0x8863, f"11a7 0001 {_TAGS}"),
    Link("PPPoE link control", 0x8864, "1100 0001 002a c021 0901 0028 00000001 {stamp:32}"),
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
    *(row for name, o in _OPTIONS.items() for row in both(name, TCP, tcp(CLIENT, 9, options=o))),
    *both("ECE and CWR", TCP, tcp(CLIENT, 9, flags=SYN | ECE | CWR)),
    *(row for name, e in _MARKS.items() for row in both(name, UDP, udp(9, 9, "{stamp:32}"), ecn=e)),
)


class ArpTo(Table):
    """Unicast ARP requests to `mac` for `address`, which say that they are from `source`."""

    def __init__(self, mac: str, address: str, source: str) -> None:
        request = neighbours.arp(
            1, packets.packed(source).hex(), "{zeros:6}", packets.packed(address).hex()
        )
        super().__init__("unicast ARP", Link("ARP request", ARP, request, mac))


def with_macs(macs: list[str], source: str, endpoint: str) -> tuple[Table, Table]:
    """ARP answers and UDP from each of these MACs to an endpoint, and UDP from it to each.

    source: an address that the endpoint admits, and gets no ARP answer for.
    """
    answer, body = neighbours.arp(2, "{ip}", "{peer_mac}", "{peer_ip}"), udp(9, 9, "{stamp:32}")
    answers = (
        Link(m, ARP, answer.replace("{mac}", m.replace(":", "")), source_mac=m) for m in macs
    )
    sent = (Ip(m, UDP, body, to=endpoint, source=source, source_mac=m) for m in macs)
    received = (Ip(m, UDP, body, source=endpoint, mac=m) for m in macs)
    return Table("ARP and UDP", *answers, *sent), Table("UDP", *received)
