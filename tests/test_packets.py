# SPDX-License-Identifier: Apache-2.0
"""The header parser takes whatever a broken cloud delivers."""

from hypothesis import given, settings
from hypothesis import strategies as st

from unaddressed_tempest_plugin.traffic import packets

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=200)
ADDRESSES = st.ip_addresses(v=4).map(str)
MACS = "02:00:00:00:00:01", "02:00:00:00:00:02"


@SEEDED
@given(st.sampled_from([packets.IPV4, packets.IPV6, packets.VLAN]), st.binary(max_size=90))
def test_any_bytes_parse(ethertype, rest):
    frame = packets.ethernet(*MACS, ethertype) + rest
    assert packets.parse(0, frame).payload in frame


@SEEDED
@given(ADDRESSES, ADDRESSES, st.binary(min_size=16, max_size=16))
def test_an_echo_request_reads_back(source, destination, nonce):
    frame = packets.ethernet(*MACS, packets.IPV4) + packets.echo_request(source, destination, nonce)
    packet = packets.parse(0, frame)
    assert (packet.kind, packet.payload) == ("request", nonce)
    assert (packet.source, packet.destination) == (source, destination)
