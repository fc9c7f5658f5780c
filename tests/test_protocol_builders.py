# SPDX-License-Identifier: Apache-2.0
"""Scapy, an independent parser, reads each frame that we build. It sends nothing."""

import ipaddress
import re
from types import SimpleNamespace

import pytest
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6ND_RA, IPv6, IPv6ExtHdrFragment
from scapy.layers.l2 import ARP, Ether
from scapy.packet import Packet, Padding, Raw
from scapy.utils import checksum

from tests.protocol_layers import ending
from unaddressed_tempest_plugin.traffic import datagrams, frames, packets, protocols
from unaddressed_tempest_plugin.traffic.flow import Flow

COMPUTED = "len", "length", "plen", "optlen", "pdulength", "chksum", "cksum", "ihl", "dataofs"
ALLOWED = [
    *("0.0.0.0/32", "255.255.255.255/32", "224.0.0.0/24", "233.252.0.0/24", "198.18.0.0/15"),
    *("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "fe80::/64"),
    *("::/128", "ff02::/16", "ff05::1:3/128", "ff12::f0/128"),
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


def has_a_test_of_its_own(layer):
    """Scapy would count OSPF's digest in its length, and fill in a checksum that must be zero."""
    kind = type(layer).__name__
    signed = kind in ("OSPF_Hdr", "OSPFv3_Hdr") and isinstance(layer.lastlayer(), Raw)
    return signed or (kind == "VRRPv3" and isinstance(layer.underlayer, IP))


def recomputed(frame):
    """The frame with scapy's own lengths and checksums."""

    def forget(packet):
        for layer in packet.iterpayloads():
            if type(layer).__name__ in ("LDPHello", "LDPInit"):
                break  # scapy would leave an unknown TLV out of the length
            if has_a_test_of_its_own(layer):
                continue
            for name, value in list(layer.fields.items()):
                if name in COMPUTED and layer.get_field(name).default is None:
                    delattr(layer, name)
                for inner in value if isinstance(value, list) else [value]:
                    if isinstance(inner, Packet):
                        forget(inner)

    packet = Ether(frame)
    if update := packet.getlayer("BGPUpdate"):  # scapy reads a withdrawal, and cannot write it
        update.underlayer.remove_payload()
        packet.add_payload(update.original)
    packet.clear_cache()
    forget(packet)
    padding = packet.lastlayer() if isinstance(packet.lastlayer(), Padding) else b""
    if padding:  # scapy would count it in an 802.3 length
        padding.underlayer.remove_payload()
    if "PIMv2JoinPrune" in packet:  # and leave PIM's stamp out of the checksum
        return bytes(packet / padding.load)
    return bytes(packet) + bytes(padding)


@pytest.mark.parametrize("name", FRAMES)
def test_layers_lengths_and_checksums(name):
    frame = FRAMES[name]
    packet = Ether(frame)
    layers = " ".join(layer.__name__ for layer in packet.layers())
    assert layers.endswith(ending(name))
    if name != "NAT-T ESP":  # it has no checksum
        assert recomputed(frame).hex() == frame.hex()
    assert len(frame) >= packets.SHORTEST
    for layer in packet.iterpayloads():
        if isinstance(layer, IP | IPv6):
            size = layer.len if isinstance(layer, IP) else 40 + layer.plen
            assert len(layer.original) == size  # a switch may trim padding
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


def test_rows_have_names_of_their_own():
    names = [row.name for table in TABLES for row in table.rows]
    assert len(names) == len(set(names))


@pytest.mark.parametrize("name", [name for name in FRAMES if re.search("OSPF (?!in)", name)])
def test_signed_ospf(name):
    ip = Ether(FRAMES[name]).payload
    assert ip.payload.chksum == 0
    assert ip.payload.len + (16 if ip.version == 4 else 36) == len(ip.payload.original)


def test_checksums_that_scapy_computes_otherwise():
    assert Ether(FRAMES["NAT-T ESP"])[UDP].chksum == 0
    # RFC 9568 leaves the IPv4 header out.
    assert checksum(Ether(FRAMES["VRRPv3"])[IP].payload.original) == 0
    assert checksum(FRAMES["VRRPv2 in AH"][-20:]) == 0


# As the RFCs have them: the source's MAC and the destination's, their addresses, the TTL and DSCP.
FORMS = {
    "DHCP request": "own ff:ff:ff:ff:ff:ff 0.0.0.0 255.255.255.255 128 4",
    "DHCP renewal": "own peer 198.18.1.2 198.18.1.3 64 0",
    "DHCP rebinding": "own ff:ff:ff:ff:ff:ff 198.18.1.2 255.255.255.255 64 0",
    "DHCPv6 renew": "own 33:33:00:01:00:02 fe80::1:101 ff02::1:2 1 0",
    "DHCPv6 relay to all servers": "own 33:33:00:01:00:03 2001:db8:a::1:101 ff05::1:3 8 0",
    "duplicate address detection": "own 33:33:ff:00:00:01 :: ff02::1:ff00:1 255 0",
    "VRRPv3 (IPv6)": "00:00:5e:00:02:01 33:33:00:00:00:12 fe80::1:101 ff02::12 255 48",
    "IGMPv3 report": "own 01:00:5e:00:00:16 198.18.1.2 224.0.0.22 1 48",
    "MLDv2 report from ::": "own 33:33:00:00:00:16 :: ff02::16 1 0",
    "eBGP SYN (IPv6)": "own peer fe80::1:101 fe80::1:102 1 48",
    "LDP hello": "own 01:00:5e:00:00:02 198.18.1.2 224.0.0.2 1 48",
    "OSPF update to the DR (IPv6)": "own 33:33:00:00:00:06 fe80::1:101 ff02::6 1 48",
    "first micro-BFD": "own 01:00:5e:90:00:01 198.18.1.2 198.18.1.3 255 48",
    "BFD echo": "own peer 198.18.1.2 198.18.1.2 255 48",
    "returned BFD echo": "own peer 198.18.1.3 198.18.1.3 254 48",
    "VRRPv2": "00:00:5e:00:01:01 01:00:5e:00:00:12 198.18.1.2 224.0.0.18 255 48",
}


@pytest.mark.parametrize("name", FORMS)
def test_addresses_ttl_and_dscp(name):
    packet, ends = Ether(FRAMES[name]), {flow().sender.mac: "own", flow().receiver.mac: "peer"}
    ip = packet.payload
    ttl, traffic_class = (ip.ttl, ip.tos) if ip.version == 4 else (ip.hlim, ip.tc)
    macs = (ends.get(mac, mac) for mac in (packet.src, packet.dst))
    assert " ".join([*macs, ip.src, ip.dst, str(ttl), str(traffic_class >> 2)]) == FORMS[name]


@pytest.mark.parametrize("name", [name for name in FRAMES if name.startswith(("IGMP", "MLD"))])
def test_the_router_alert(name):
    ip = Ether(FRAMES[name]).payload
    option = (ip if ip.version == 4 else ip.payload).options[0]
    assert type(option).__name__ in ("IPOption_Router_Alert", "RouterAlert")


def test_dhcp_has_each_message():
    rows = (Ether(frame) for name, frame in FRAMES.items() if name.startswith("DHCP "))
    assert {row["DHCP options"].options[0] for row in rows} == {
        ("message-type", n) for n in range(1, 9)
    }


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
