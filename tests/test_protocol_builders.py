# SPDX-License-Identifier: Apache-2.0
"""Scapy, an independent parser, reads each frame that we build. It sends nothing."""

import importlib
import ipaddress
from types import SimpleNamespace

import pytest
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6ND_RA, IPv6, IPv6ExtHdrFragment
from scapy.layers.l2 import ARP, Ether
from scapy.packet import Packet, Padding

from unaddressed_tempest_plugin.traffic import datagrams, frames, packets, protocols
from unaddressed_tempest_plugin.traffic.flow import Flow

for module in [
    "dhcp",
    "dhcp6",
    "dns",
    "eap",
    "hsrp",
    "ipsec",
    "l2tp",
    "ppp",
    "pptp",
    "radius",
    "rip",
    "sctp",
    "vrrp",
    "vxlan",
]:
    importlib.import_module(f"scapy.layers.{module}")
for module in [
    "bfd",
    "bgp",
    "cdp",
    "eigrp",
    "geneve",
    "ikev2",
    "isis",
    "lacp",
    "ldp",
    "lldp",
    "macsec",
    "mpls",
    "nsh",
    "ospf",
    "pim",
    "ripng",
    "wireguard",
]:
    importlib.import_module(f"scapy.contrib.{module}")

# How each row's layers end. Raw is data, or a protocol that scapy lacks.
LAYERS = {
    "UDP BOOTP DHCP": "DHCP discover, DHCP broadcast offer, DHCP unicast offer, DHCP relay",
    "DHCP6_Solicit DHCP6OptClientId DHCP6OptIA_NA DHCP6OptElapsedTime": "DHCPv6 solicit",
    "DHCP6_Advertise DHCP6OptClientId DHCP6OptIA_NA DHCP6OptServerId": "DHCPv6 advertise",
    "DHCP6_RelayForward DHCP6OptRelayMsg": "DHCPv6 relay",
    "Radius": "RADIUS",
    "DNS": "DNS query, DNS answer",
    "ARP Padding": "ARP request, ARP reply",
    "ICMPv6ND_RS ICMPv6NDOptSrcLLAddr ICMPv6NDOptUnknown": "router solicitation",
    "ICMPv6ND_RA ICMPv6NDOptSrcLLAddr ICMPv6NDOptUnknown": "router advertisement",
    "ICMPv6ND_NS ICMPv6NDOptSrcLLAddr ICMPv6NDOptUnknown": "neighbour solicitation",
    "ICMPv6ND_NA ICMPv6NDOptDstLLAddr ICMPv6NDOptUnknown": "neighbour advertisement",
    "ICMPv6ND_Redirect ICMPv6NDOptUnknown": "redirect (IPv6)",
    "ICMP IPerror UDPerror Raw": "redirect, fragmentation needed, time exceeded, port unreachable",
    "ICMPv6TimeExceeded IPerror6 UDPerror Raw": "time exceeded (IPv6)",
    "ICMPv6DestUnreach IPerror6 UDPerror Raw": "port unreachable (IPv6)",
    "ICMPv6PacketTooBig IPerror6 UDPerror Raw": "packet too big",
    "ICMP Raw": "echo request, echo reply",
    "ICMPv6EchoRequest": "echo request (IPv6)",
    "ICMPv6EchoReply": "echo reply (IPv6)",
    "BGPHeader BGPOpen": "BGP, BGP server",
    "RIP RIPAuth RIPEntry": "RIP",
    "RIPng RIPngEntry": "RIPng",
    "EIGRP": "EIGRP",
    "PIMv2Hdr PIMv2Hello": "PIM",
    "LDP LDPHello Raw": "LDP, LDP session",
    "LLC ISIS_CommonHdr ISIS_L2_LAN_Hello": "IS-IS",
    "OSPF_Hdr OSPF_Hello": "unicast OSPF, ospf",
    "OSPFv3_Hdr OSPFv3_Hello": "unicast OSPF (IPv6), ospf (IPv6)",
    "BFD": "BFD, multihop BFD, micro-BFD, first micro-BFD",
    "HSRP HSRPmd5": "HSRP",
    "HSRPv2 HSRPmd5": "HSRP (IPv6)",
    "VRRP": "unicast VRRP, vrrp",
    "VRRPv3": "unicast VRRP (IPv6), vrrp (IPv6)",
    "UDP IKEv2 IKEv2_SA IKEv2_KE IKEv2_Nonce": "IKE",
    "NON_ESP IKEv2 IKEv2_SA IKEv2_KE IKEv2_Nonce": "NAT-T IKE",
    "ESP": "NAT-T ESP, esp",
    "WireguardInitiation": "WireGuard",
    "UDP L2TP PPP Raw": "L2TP",  # scapy takes a control message for data
    "PPTPStartControlConnectionRequest": "PPTP",
    "GRE_PPTP PPP PPP_LCP_Echo": "PPTP data",
    "LLDPDUTimeToLive LLDPDUSystemDescription LLDPDUEndOfLLDPDU": "LLDP",
    "SlowProtocol LACP": "LACP",
    "LLC STP Padding": "STP",
    "EAPOL EAP": "EAPOL",
    "SNAP CDPv2_HDR": "CDP",
    "SNAP STP Raw": "PVST+",
    "Ether MPLS IP UDP Raw": "MPLS",
    "MPLS MPLS IP UDP Raw": "stacked MPLS",
    "PPPoED PPPoED_Tags": "PPPoE discovery",
    "PPPoE PPP IP UDP Raw": "PPPoE session",
    "MACsec Raw": "MACsec",
    "NSH IP UDP Raw": "NSH",
    "Dot3 LLC SNAP Raw": "LLC/SNAP",
    "Dot1Q Dot1Q Raw": "802.1Q in 802.1Q, stacked priority bits",
    "Dot1AD Dot1Q Raw": "802.1Q in 802.1ad",
    "Ether Dot1Q Raw": "priority bits",
    "TCP Raw": "SYN-ACK, ACK, FIN, RST, MSS, SACK, timestamps, window scale, MD5, MPTCP, "
    "Fast Open, unknown option, ECE and CWR",
    "UDP Raw": "Babel, GLBP, BFD echo, OpenVPN, ECT(0), ECT(1), CE, udp, dscp, joined group",
    "IP Raw": "CARP, pfsync, l2tp",
    "IPv6 Raw": "CARP (IPv6), 6in4",
    "GRE Raw": "gre",
    "AH Raw": "ah",
    "IP IP Raw": "ipip",
    "SCTP SCTPChunkInit": "sctp",
    "VXLAN Ether Raw": "vxlan",
    "GENEVE Ether Raw": "geneve",
}
ENDINGS = {name: layers for layers, names in LAYERS.items() for name in names.split(", ")}
COMPUTED = "len", "length", "plen", "optlen", "pdulength", "chksum", "cksum", "ihl", "dataofs"
ALLOWED = [
    *("0.0.0.0/32", "255.255.255.255/32", "224.0.0.0/24", "233.252.0.0/24", "198.18.0.0/15"),
    *("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "fe80::/64"),
    "ff02::/16",
]


def flow(mtu=1500):
    port = SimpleNamespace(mtu=mtu)
    return Flow(tuple(SimpleNamespace(mac=f"fa:16:3e:00:01:0{n}", port=port) for n in (1, 2)))


def built(probe):
    return probe.frames(flow(), frames.Stamps())


TABLES = (
    *protocols.APPLIANCE,
    protocols.LINK_CONTROL,
    protocols.ASYMMETRIC,
    protocols.CARRIER,
    protocols.STACKED_TAGS,
    protocols.TCP_AND_ECN,
)
WHOLE = [p for p in datagrams.TUNNELS if not isinstance(p, datagrams.Fragments)]
FRAMES = {row.name: row.frame(flow(), b"0123456789") for table in TABLES for row in table.rows}
for each in datagrams.UDP, *WHOLE, *datagrams.MULTICAST:
    FRAMES[each.name.replace(", IPv6", " (IPv6)")] = built(each)[0]


def recomputed(frame):
    """The frame with scapy's own lengths and checksums."""

    def forget(packet):
        for layer in packet.iterpayloads():
            if type(layer).__name__ == "LDPHello":
                break  # scapy would leave an unknown TLV out of the length
            for name, value in list(layer.fields.items()):
                if name in COMPUTED and layer.get_field(name).default is None:
                    delattr(layer, name)
                for inner in value if isinstance(value, list) else [value]:
                    if isinstance(inner, Packet):
                        forget(inner)

    packet = Ether(frame)
    packet.clear_cache()
    forget(packet)
    padding = packet.lastlayer() if isinstance(packet.lastlayer(), Padding) else b""
    if padding:  # scapy would count it in an 802.3 length
        padding.underlayer.remove_payload()
    return bytes(packet) + bytes(padding)


@pytest.mark.parametrize("name", FRAMES)
def test_layers_lengths_and_checksums(name):
    frame = FRAMES[name]
    packet = Ether(frame)
    layers = " ".join(layer.__name__ for layer in packet.layers())
    assert layers.endswith(ENDINGS.get(name) or ENDINGS[name.removesuffix(" (IPv6)")])
    assert recomputed(frame).hex() == frame.hex()
    assert len(frame) >= packets.SHORTEST
    for layer in packet.iterpayloads():
        if isinstance(layer, IP | IPv6):
            assert Padding not in layer  # a switch may trim it
            for address in map(ipaddress.ip_address, (layer.src, layer.dst)):
                assert any(address in ipaddress.ip_network(each) for each in ALLOWED)


@pytest.mark.parametrize("probe", [*TABLES, protocols.SIZES], ids=lambda probe: probe.name)
def test_each_frame_has_its_own_stamp(probe):
    stamps = frames.Stamps()
    numbers = [stamps.number(packets.parse(0, frame)) for frame in probe.frames(flow(), stamps)]
    assert numbers == list(range(len(numbers))) and len(numbers) >= probe.packets


def test_only_link_control_goes_to_reserved_macs():
    for table in TABLES:
        for frame in built(table):
            reserved = frame.hex().startswith(("0180c200000", "01000c", "00e02b"))
            assert reserved == (table is protocols.LINK_CONTROL)


def test_fields_that_matter():
    assert Ether(FRAMES["router advertisement"])[ICMPv6ND_RA].routerlifetime == 0
    for name, flags in ("SYN-ACK", "SA"), ("ACK", "A"), ("FIN", "FA"), ("RST", "R"):
        assert Ether(FRAMES[name])[TCP].flags == flags
    assert Ether(FRAMES["ECE and CWR"])[TCP].flags == "SEC"
    options = {"MSS": "MSS", "SACK": "SAckOK", "timestamps": "Timestamp", "window scale": "WScale"}
    options |= {"MD5": "MD5", "MPTCP": 30, "Fast Open": "TFO", "unknown option": 253}
    for name, option in options.items():
        assert Ether(FRAMES[name])[TCP].options[-1][0] == option
    for name, bits in ("ECT(0)", 2), ("ECT(1)", 1), ("CE", 3):
        assert Ether(FRAMES[name]).tos == Ether(FRAMES[f"{name} (IPv6)"]).tc == bits


def test_unicast_arp():
    packet = Ether(built(protocols.ArpTo("02:00:00:00:00:09", "192.0.2.1", "192.0.2.9"))[0])
    arp = packet[ARP]
    assert (packet.dst, arp.op, arp.hwsrc) == ("02:00:00:00:00:09", 1, packet.src)
    assert (arp.pdst, arp.psrc) == ("192.0.2.1", "192.0.2.9")


@pytest.mark.parametrize("probe", datagrams.MULTICAST, ids=lambda probe: probe.name)
def test_group_reports(probe):
    report = probe._report(flow().receiver)
    assert recomputed(report) == report


@pytest.mark.parametrize("probe", datagrams.TUNNELS[-2:], ids=lambda probe: probe.name)
def test_fragments_make_a_datagram(probe):
    whole, flags = b"", []
    for part in map(Ether, built(probe)):
        header = part[IP if probe.version == 4 else IPv6ExtHdrFragment]
        offset, more = (header.frag, header.flags) if IP in part else (header.offset, header.m)
        assert offset * 8 == len(whole)
        whole += header.original[20 if IP in part else 8 :]
        flags.append(int(more))
    ip = type(part.payload)(src=part.payload.src, dst=part.payload.dst)
    assert bytes(ip / UDP(sport=500, dport=500) / whole[8:]).endswith(whole)
    assert flags == [1, 1, 0]


@pytest.mark.parametrize("mtu", [1280, 1442, 1500, 9000])
def test_the_sizes(mtu):
    sweep, back = (protocols.SIZES.frames(each, frames.Stamps()) for each in flow(mtu).and_back())
    sizes = sorted({len(frame) for frame in sweep})
    assert sizes[:197] == list(range(60, 257)) and sizes[-8:] == list(range(mtu + 7, mtu + 15))
    assert {*map(len, sweep + back)} >= set(range(60, min(mtu, 1500) + 15))
    assert len(sizes) < 880
    for start, count in (100, 1), (200, 3), (1000, 6):
        kinds = {Ether(frame).type for frame in sweep if start <= len(frame) < start + count}
        assert kinds == {packets.EXPERIMENTAL, packets.IPV4, packets.IPV6}
    assert all(recomputed(frame) == frame for frame in sweep[::7])


@pytest.mark.parametrize("first, count", [(-1, 1), (0, 0), (65535, 2)])
def test_mac_numbers_must_fit(first, count):
    with pytest.raises(ValueError, match="0 to 65535"):
        frames.FromMany(first, count)
