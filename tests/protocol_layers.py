# SPDX-License-Identifier: Apache-2.0
"""The layers that Scapy must find in each row of the tables of protocols."""

import importlib
import re

for module in [
    "dhcp",
    "dhcp6",
    "dns",
    "eap",
    "hsrp",
    "igmp",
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

# How each row's layers end, by a pattern for its name. Raw is data, or a protocol that scapy lacks.
_LEASES = "DHCP6OptClientId DHCP6OptIA_NA DHCP6OptIA_PD"
LAYERS = {
    "UDP BOOTP DHCP": "DHCP .*",
    f"DHCP6_Solicit {_LEASES} DHCP6OptElapsedTime": "DHCPv6 solicit",
    **{f"DHCP6_{step.title()} {_LEASES}": f"DHCPv6 {step}" for step in ("confirm", "rebind")},
    **{
        f"DHCP6_{step.title()} {_LEASES} DHCP6OptServerId": f"DHCPv6 {step}"
        for step in ("advertise", "request", "reply", "renew", "release", "decline")
    },
    "DHCP6_InfoRequest DHCP6OptClientId": "DHCPv6 information request",
    "DHCP6_Reconf DHCP6OptClientId DHCP6OptServerId DHCP6OptReconfMsg": "DHCPv6 reconfigure",
    "DHCP6_RelayForward DHCP6OptRelayMsg": "DHCPv6 relay( to all servers)?",
    "DHCP6_RelayReply DHCP6OptRelayMsg": "DHCPv6 relay reply",
    "Radius": "RADIUS .*",
    "UDP DNS": "DNS (query|answer)",
    "TCP DNS": "DNS over TCP (request|answer)",
    "ARP Padding": ".*ARP .*",
    "ICMPv6ND_RS ICMPv6NDOptUnknown": "router solicitation from ::",
    "ICMPv6ND_RS ICMPv6NDOptSrcLLAddr ICMPv6NDOptUnknown": "router solicitation",
    "ICMPv6ND_RA ICMPv6NDOptSrcLLAddr ICMPv6NDOptUnknown": ".*router advertisement",
    "ICMPv6ND_NS ICMPv6NDOptUnknown": "duplicate address detection",
    "ICMPv6ND_NS ICMPv6NDOptSrcLLAddr ICMPv6NDOptUnknown": ".*neighbour solicitation",
    "ICMPv6ND_NA ICMPv6NDOptDstLLAddr ICMPv6NDOptUnknown": ".*neighbour advertisement",
    "ICMPv6ND_Redirect ICMPv6NDOptUnknown": "redirect, IPv6",
    "IGMPv3_MQ Raw": "IGMP .* query",
    "IGMPv3_MR Raw": "IGMPv3 report",
    "IGMPv2_MR Raw": "IGMPv2 report",
    "IGMPv2_LG Raw": "IGMPv2 leave",
    "HopByHop ICMPv6MLQuery2 Raw": "MLD .* query",
    "HopByHop ICMPv6MLReport2": "MLDv2 report.*",
    "HopByHop ICMPv6MLReport Raw": "MLDv1 report",
    "HopByHop ICMPv6MLDone Raw": "MLDv1 done",
    "ICMP IPerror UDPerror Raw": "redirect|fragmentation needed|time exceeded|port unreachable",
    "ICMPv6TimeExceeded IPerror6 UDPerror Raw": "time exceeded, IPv6",
    "ICMPv6DestUnreach IPerror6 UDPerror Raw": "port unreachable, IPv6",
    "ICMPv6PacketTooBig IPerror6 UDPerror Raw": "packet too big",
    "ICMP Raw": "echo (request|reply)",
    "ICMPv6EchoRequest": "echo request, IPv6",
    "ICMPv6EchoReply": "echo reply, IPv6",
    "TCP": ".* SYN(-ACK)?",
    "BGPHeader BGPOpen": "BGP (request|answer)",
    "BGPKeepAlive": "eBGP keepalive",
    "BGPHeader BGPUpdate": "eBGP update",
    "BGPHeader BGPNotification": "eBGP notification",
    "RIP RIPAuth RIPEntry": ".*RIP .*",
    "RIPng RIPngEntry": ".*RIPng .*",
    "EIGRP": "EIGRP .*",
    "PIMv2Hdr PIMv2Hello": "PIM hello",
    "PIMv2Hdr PIMv2JoinPrune Padding": "PIM join or prune",
    "PIMv2Hdr Raw": "PIM (assert|bootstrap|register.*)",
    "LDP LDPHello Raw": ".*LDP hello",
    "LDP LDPInit Raw": "LDP (request|answer)",
    "LLC ISIS_CommonHdr ISIS_L1_LAN_Hello": "IS-IS level 1 hello",
    "LLC ISIS_CommonHdr ISIS_L2_LAN_Hello": "IS-IS (level 2|with jumbo) .*",
    "LLC ISIS_CommonHdr ISIS_P2P_Hello": "IS-IS point-to-point hello",
    **{f"LLC ISIS_CommonHdr ISIS_L2_{pdu}": f"IS-IS {pdu}" for pdu in ("LSP", "CSNP", "PSNP")},
    "OSPF_Hdr OSPF_Hello": "ospf",
    "OSPFv3_Hdr OSPFv3_Hello": "ospf, IPv6",
    **{
        f"{version}_Hdr {version}_{layer} Raw": f".*OSPF {step}( to the DR)?{suffix}"
        for version, suffix in (("OSPF", ""), ("OSPFv3", ", IPv6"))
        for step, layer in {
            "hello": "Hello",
            "description": "DBDesc",
            "request": "LSReq",
            "update": "LSUpd",
            "acknowledgement": "LSAck",
        }.items()
    },
    "BFD": "BFD (down|init|up)|.*[ -]BFD",
    "HSRP HSRPmd5": "HSRP .*",
    "HSRPv2 HSRPmd5": "HSRPv2 .*",
    "VRRP": "VRRPv2( from .*)?|unicast VRRP|vrrp",
    "VRRPv3": "VRRPv3.*|(unicast VRRP|vrrp), IPv6",
    "UDP IKEv2 IKEv2_SA IKEv2_KE IKEv2_Nonce": "IKE( answer to a NAT)?",
    "UDP IKEv2 IKEv2_Encrypted": "IKE authentication",
    "UDP ISAKMP Raw": "IKEv1",
    "NON_ESP IKEv2 IKEv2_SA IKEv2_KE IKEv2_Nonce": "NAT-T IKE",
    "NON_ESP IKEv2 IKEv2_Encrypted": "NAT-T IKE .* a NAT",
    "ESP": ".*ESP|esp",
    "WireguardInitiation": "WireGuard",
    "WireguardResponse": "WireGuard response",
    "WireguardTransport": "WireGuard data",
    "UDP L2TP PPP Raw": "L2TP( reply)?",  # scapy takes a control message for data
    "L2TP HDLC PPP PPP_LCP_Echo": "L2TP data",
    "PPTPStartControlConnectionRequest": "PPTP request",
    "PPTPStartControlConnectionReply": "PPTP answer",
    "GRE_PPTP PPP PPP_LCP_Echo": "PPTP data",
    "LLDPDUTimeToLive LLDPDUSystemDescription LLDPDUEndOfLLDPDU": "LLDP.*",
    "SlowProtocol LACP": "LACP",
    "SlowProtocol MarkerProtocol": "LACP marker",
    "LLC STP Padding": "STP",
    "LLC STP Raw Padding": "RSTP",
    "EAPOL Padding": "EAPOL start",
    "EAPOL EAP": "(unicast )?EAPOL",
    "SNAP CDPv2_HDR": "CDP",
    "SNAP STP Raw": "PVST[+]",
    "Ether MPLS IP UDP Raw": "MPLS",
    "MPLS MPLS IP UDP Raw": "stacked MPLS",
    "Ether Raw": "multicast MPLS",
    "PPPoED PPPoED_Tags": "PPPoE (discovery|offer|request|confirmation|termination)",
    "PPPoE PPP PPP_LCP_Echo": "PPPoE link control",
    "PPPoE PPP IP UDP Raw": "PPPoE session",
    "MACsec Raw": "MACsec",
    "NSH IP UDP Raw": "NSH",
    "Dot3 LLC SNAP Raw": "LLC/SNAP",
    "Dot1Q Dot1Q Raw": "802.1Q in 802.1Q|stacked priority bits",
    "Dot1AD Dot1Q Raw": "802.1Q in 802.1ad",
    "Ether Dot1Q Raw": "priority bits",
    "TCP Raw": "SYN-ACK|ACK|FIN|RST|MSS|SACK|timestamps|window scale|MD5|MPTCP|Fast Open|"
    "unknown option|ECE and CWR|OpenVPN over TCP (request|answer)",
    "UDP Raw": ".*Babel|GLBP.*|.*BFD echo.*|OpenVPN( answer| data)?|ECT.*|CE|udp|dscp|joined group",
    "IP Raw": "(unicast )?(CARP|pfsync)|l2tp",
    "IPv6 Raw": "(unicast )?(CARP|pfsync), IPv6|6in4",
    "GRE Raw": "gre",
    "AH Raw": "ah|VRRPv2 in AH.*",
    "IP IP Raw": "ipip",
    "SCTP SCTPChunkInit": "sctp",
    "VXLAN Ether Raw": "vxlan",
    "GENEVE Ether Raw": "geneve",
}


def ending(name):
    """A row in IPv6 ends as in IPv4, unless it has a pattern of its own."""
    own, shared = (name.replace(" (IPv6)", suffix) for suffix in (", IPv6", ""))
    found = (end for each in (own, shared) for end, of in LAYERS.items() if re.fullmatch(of, each))
    return next(found)
