# SPDX-License-Identifier: Apache-2.0
"""VPNs, from the first message to data: IPsec, WireGuard, OpenVPN, L2TP and PPTP."""

from unaddressed_tempest_plugin.traffic.packets import ESP, GRE, UDP
from unaddressed_tempest_plugin.traffic.table import CLIENT, Ip, both, marked, session, udp

_AF41 = 34  # the DSCP of WireGuard's handshake

_OFFER = "00000000 00000080 2200 0028 0000 0024 01010003"
_OFFER += " 0300000c 01000014 800e0080 03000008 02000005 00000008 0400001f"
_OFFER += " 2800 0028 001f 0000 {stamp:32} 0000 0014 {stamp:16}"
_SPIS = "0000000000000001 0000000000000002"
_SA_INIT = f"0000000000000001 {{zeros:8}} 21 20 22 08 {_OFFER}"
_SEALED = "00000001 00000040 2300 0024 {stamp:32}"
_AUTH, _AUTH_ANSWER = f"{_SPIS} 2e 20 23 08 {_SEALED}", f"{_SPIS} 2e 20 23 20 {_SEALED}"
_MAIN_MODE = f"{_SPIS} 05 10 02 01 00000000 0000003c {{stamp:32}}"
_ESP = "00001000 00000001 {stamp:64}"
_IPSEC = (
    *both("IKE", UDP, udp(500, 500, _SA_INIT)),
    *both("IKE answer to a NAT", UDP, udp(500, CLIENT, f"{_SPIS} 21 20 22 20 {_OFFER}")),
    *both("IKE authentication", UDP, udp(500, 500, _AUTH)),
    *both("IKEv1", UDP, udp(500, 500, _MAIN_MODE)),
    *both("ESP", ESP, _ESP),
    *both("NAT-T IKE", UDP, udp(4500, 4500, f"00000000 {_SA_INIT}")),
    *both("NAT-T IKE from a NAT", UDP, udp(CLIENT, 4500, f"00000000 {_AUTH}")),
    *both("NAT-T IKE answer to a NAT", UDP, udp(4500, CLIENT, f"00000000 {_AUTH_ANSWER}")),
    Ip("NAT-T ESP", UDP, udp(4500, 4500, _ESP), has_checksum=False),  # RFC 3948
    Ip("NAT-T ESP (IPv6)", UDP, udp(4500, 4500, _ESP), 6),
)

_INITIATION = udp(CLIENT, 51820, "01000000 01000000 {stamp:124} {zeros:16}")
_RESPONSE = udp(51820, CLIENT, "02000000 02000000 01000000 {stamp:64} {zeros:16}")
_WIREGUARD = (
    *marked(
        _AF41, *both("WireGuard", UDP, _INITIATION), *both("WireGuard response", UDP, _RESPONSE)
    ),
    *both("WireGuard data", UDP, udp(51820, 51820, "04000000 02000000 {zeros:8} {stamp:48}")),
)

_SIGNED = "0000000000000001 {stamp:20} 00000001 00000001"
_CLIENT_RESET = f"38 {_SIGNED} 00 00000000"
_SERVER_RESET = f"40 {_SIGNED} 01 00000000 0000000000000001 00000000"
_OPENVPN = (
    *both("OpenVPN", UDP, udp(CLIENT, 1194, _CLIENT_RESET)),
    *both("OpenVPN answer", UDP, udp(1194, CLIENT, _SERVER_RESET)),
    *both("OpenVPN data", UDP, udp(CLIENT, 1194, "48 000000 00000001 {stamp:48}")),
    *session("OpenVPN over TCP", 1194, f"002a {_CLIENT_RESET}", f"0036 {_SERVER_RESET}"),
)

_PPP_ECHO = "c021 0901 0018 00000001 {stamp:16}"
_TUNNEL = "8008 0000 0002 0100 800a 0000 0003 00000003 800a 0000 0007 74657374"
_TUNNEL += " 8008 0000 0009 0001 8016 0000 000b {stamp:16}"
_L2TP_REQUEST = f"c802 004e 0000 0000 0000 0000 8008 0000 0000 0001 {_TUNNEL}"
_L2TP_REPLY = f"c802 004e 0001 0000 0000 0001 8008 0000 0000 0002 {_TUNNEL}"
_HOST = "00000001 00000001 0000 0001 {zeros:64} {stamp:64}"
_PPTP_REQUEST = f"009c 0001 1a2b3c4d 0001 0000 0100 0000 {_HOST}"
_PPTP_REPLY = f"009c 0001 1a2b3c4d 0002 0000 0100 0100 {_HOST}"
_OF_PPP = (
    *both("L2TP", UDP, udp(1701, 1701, _L2TP_REQUEST)),
    *both("L2TP reply", UDP, udp(1701, CLIENT, _L2TP_REPLY)),
    *both("L2TP data", UDP, udp(1701, 1701, f"0002 0001 0001 ff03 {_PPP_ECHO}")),
    *(row for row in session("PPTP", 1723, _PPTP_REQUEST, _PPTP_REPLY) if row.version == 4),
    Ip("PPTP data", GRE, f"3001 880b 001a 0001 00000001 {_PPP_ECHO}"),
)

ROWS = *_IPSEC, *_WIREGUARD, *_OPENVPN, *_OF_PPP
