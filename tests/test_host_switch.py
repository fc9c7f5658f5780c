# SPDX-License-Identifier: Apache-2.0
"""Reading Open vSwitch's and OVN's answers, which are cut down from those of the lab."""

import json
from types import SimpleNamespace
from unittest import mock

import pytest

from unaddressed_tempest_plugin.hosts import flows
from unaddressed_tempest_plugin.hosts.cause import BoundPort
from unaddressed_tempest_plugin.hosts.lost import Lost
from unaddressed_tempest_plugin.hosts.path import Path
from unaddressed_tempest_plugin.hosts.switch import Switch
from unaddressed_tempest_plugin.hosts.watch import Point, Sighting
from unaddressed_tempest_plugin.traffic import packets

PING = packets.parse(
    0,
    packets.ethernet("fa:16:3e:00:00:02", "fa:16:3e:00:00:01", packets.IPV4)
    + packets.echo_request("192.0.2.2", "192.0.2.254", bytes(8)),
)
PORTS = """netdev@ovs-netdev: hit:0 missed:0
  br-int:
    ovn-e61d19-0 1/7: (geneve: csum=true, key=flow, local_ip=198.18.255.1, remote_ip=198.18.255.2)
    tap1 3/8: (system)
    tap2 4/9: (system)
"""
TRACE = """bridge("br-int")
----------------
 0. in_port=3, priority 100
    ct(table=51,zone=NXM_NX_REG13[0..15])
    drop
     -> A clone of the packet is forked to recirculate.
Datapath actions: ct(zone=5),recirc(0x5211)
recirc(0x5211) - resume conntrack with ct_state=trk

bridge("br-int")
----------------
"""
DROPPED = """51. ip,reg15=0x2,metadata=0x2, priority 2000, cookie 0xacc1
    resubmit(,53)
53. reg8=0x20000/0x20000,metadata=0x2, priority 1000, cookie 0xd409
    drop
Datapath actions: drop
"""
SENT = "65. reg15=0x2,metadata=0x2, priority 100, cookie 0x5e\n    output:4\nDatapath actions: 9\n"
COUNTED = """ cookie=0x0, table=0, n_packets=9, n_bytes=9, priority=100,in_port=3 actions=ct
 cookie=0xacc1, table=51, n_packets=9, n_bytes=9, priority=2000,ip,reg15=0x2,metadata=0x2 actions=x
 cookie=0xd409, table=53, n_packets=9, n_bytes=9, priority=1000,reg8=0x20000/0x20000,metadata=0x2\
 actions=drop
"""
LOGICAL = [
    [["uuid", f"{cookie}-0"], ["map", [["stage-name", stage]]], 2000, match, "next;"]
    for cookie, stage, match in [
        ("0000acc1", "ls_out_acl_eval", "outport == @neutron_pg_drop && ip"),
        ("0000d409", "ls_out_acl_action", "reg8[17] == 1"),
    ]
]


def host(counted):
    def ask(*words, **_):
        answers = {
            "dpif/show": PORTS,
            "trk,new": TRACE + DROPPED,
            "ofproto/trace": TRACE + SENT,
            "external_ids:ovn-remote": '"tcp:198.18.254.1:6642"',
            "Logical_Flow": json.dumps({"data": LOGICAL}),
            "Port_Group": "2_neutron_pg_drop",
        }
        return next((text for word, text in answers.items() if word in words), "")

    return SimpleNamespace(
        ask=ask,
        ask_json=lambda *words: json.loads(ask(*words)),
        run=lambda script: counted.encode(),
        tool=str,
        transcript=[],
    )


def traces(counted):
    switch = Switch(host(counted), in_use=True)
    switch.compare_counters()
    return switch.traces("tap1", "", PING)


def test_the_counters_choose_among_the_states_of_conntrack():
    assert [(each.state, each.exits) for each in traces(COUNTED)] == [("new", set())]
    sent = " cookie=0x5e, table=65, n_packets=1, n_bytes=9,"
    sent += " priority=100,reg15=0x2,metadata=0x2 actions=output:4"
    assert {"".join(each.exits) for each in traces(sent)} == {"tap2"}


@pytest.mark.parametrize(
    ("secured", "words"), [(False, "should not be in that group"), (True, "groups allows it (web)")]
)
def test_an_acl_is_told_in_neutrons_words(secured, words):
    body = {"id": "id", "port_security_enabled": secured, "security_groups": ["web"]}
    sender, receiver = (BoundPort(name, "net1", body, "h", "id") for name in ("first", "middle"))
    cause = flows.Ovn(host(COUNTED)).cause(traces(COUNTED)[0].steps, sender, receiver)
    assert cause.words.startswith("by an ACL of the port group neutron_pg_drop.")
    assert words in cause.words
    assert (cause.port.guest, cause.device) == ("middle", "br-int")


def test_a_packet_from_a_tunnel_is_traced_with_its_network_and_ports():
    geneve = bytes.fromhex("02006558 00000200 01028001 00010002")
    outer = packets.Packet(0, b"", "udp", "198.18.255.2", "198.18.255.1", payload=geneve)
    interface, fields = Switch(host(""), in_use=True).entrance("genev_sys_6081", outer)
    assert interface == "ovn-e61d19-0"
    assert {"tun_id=0x000002", "tun_metadata0=0x00010002"} < set(fields.split(","))


def test_a_packet_that_is_tunnelled_to_a_third_host_is_said_to_be():
    ports = [BoundPort(name, "net1", {}, name, "id") for name in ("one", "two")]
    watches = {port.host: mock.Mock(uplinks=["eth0"], seen={}) for port in ports}
    for name, watch in watches.items():
        watch.host.name, watch.kernel.addresses = name, {"198.18.255.2"}
        watch.kernel.is_down = lambda device: False
        watch.points = lambda port, way: [Point(port.host, "tapid", way)]
    sent = Sighting(PING, 50)
    outer = packets.Packet(0, b"", "udp", "198.18.255.1", "198.18.255.3")
    watches["one"].seen[Point("one", "tapid", "in")] = [sent]
    watches["one"].seen[Point("one", "eth0", "out")] = [sent._replace(outer=outer)]
    path = Path(Lost(*ports, sent, lambda packet: True), watches, 1400, routed=False)
    assert path.cause() is None
    assert path.remark == "It was tunnelled to 198.18.255.3, and to no address of two."
