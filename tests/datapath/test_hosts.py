# SPDX-License-Identifier: Apache-2.0
"""The search for a drop, on a host that has Linux bridges. The lab tries Open vSwitch and OVN."""

import os
import subprocess
import time

import pytest
from scenes import running_nat

from unaddressed_tempest_plugin.hosts import describe, search, shell
from unaddressed_tempest_plugin.hosts.cause import BoundPort
from unaddressed_tempest_plugin.traffic.checker import MTU, PING, TrafficError
from unaddressed_tempest_plugin.traffic.flow import Hop
from unaddressed_tempest_plugin.traffic.transfer import Transfer

pytestmark = pytest.mark.root
IDS = {
    name: f"0000000{n}-aaaa-4bbb-8ccc-dddddddddddd"
    for n, name in enumerate(["first-net1", "middle-net1", "middle-net2", "third-net2"])
}
FIRST, LEFT, RIGHT, THIRD = (f"tap{id[:11]}" for id in IDS.values())


def bound(nic, host="compute1"):
    body = {"id": IDS[nic.port.id], "network_id": "NETWORK"}
    return BoundPort(nic.guest.name, nic.port.network, body, host, body["id"])


def on_egress(device, *rules):
    chain = f"chain netdev t {device} {{ type filter hook egress device {device} priority 0; }}"
    added = "".join(f"; add rule netdev t {device} {rule}" for rule in rules)
    return f"nft 'add table netdev t; add {chain}{added}'"


def in_bridge(rule):
    chain = "chain bridge t c { type filter hook forward priority 0; }"
    return f"nft 'add table bridge t; add {chain}; add rule bridge t c {rule}'"


@pytest.fixture
def failure(world, traffic, tmp_path, monkeypatch):
    nat = running_nat(world)
    for name, id in IDS.items():
        world.switch(f"ip link set {name} down; ip link set {name} name tap{id[:11]} up")
    (tmp_path / "host").mkdir()
    enter = ["env", f"TMPDIR={tmp_path}/host", "nsenter", "-n", "-t", str(world.pids["cloud"])]
    monkeypatch.setattr("unaddressed_tempest_plugin.traffic.loss.PATIENCE", 0.5)

    def fail(fault, probe=PING, command=(*enter, "sh", "-s", "{host}"), host="compute1"):
        def locate(loss):
            ends = (bound(nic, host) for nic in loss.hop)
            return search.search(shell.HostShell(command), loss, *ends, time.monotonic())[0]

        traffic.locate = locate
        world.switch(fault)
        with pytest.raises(TrafficError) as raised:
            traffic.delivered("NAT", nat.flows[:1], [probe])
        assert not list((tmp_path / "host").iterdir())
        return str(raised.value), traffic.record.checks[-1].drop

    return fail


@pytest.mark.parametrize(
    ("fault", "probe", "device", "words"),
    [
        (on_egress(THIRD, "meta l4proto tcp drop"), Transfer("tcp", 9000), THIRD, "l4proto tcp"),
        (on_egress(FIRST, "icmp type echo-reply drop"), PING, FIRST, "to first's port on net1"),
        (
            on_egress(LEFT, "udp dport 7 counter drop", "numgen inc mod 7 3 counter drop"),
            PING,
            LEFT,
            "`numgen inc mod 7 3 drop`",
        ),
        (
            f"{on_egress(THIRD, 'tcp dport 25 drop')}; {in_bridge(f'iifname {RIGHT} drop')}",
            PING,
            RIGHT,
            "from middle's port on net2",
        ),
        (f"ip link set {THIRD} mtu 1000", MTU, THIRD, "an MTU of 1000"),
        (f"ip link set {THIRD} nomaster", PING, THIRD, "is in no bridge"),
        (f"tc qdisc add dev {LEFT} root tbf rate 1gbit burst 600 limit 9000", MTU, LEFT, "tbf"),
    ],
)
def test_the_device_and_the_rule_are_named(failure, fault, probe, device, words):
    message, drop = failure(fault, probe)
    assert (drop.host, drop.device, drop.notes) == ("compute1", device, [])
    assert words in drop.sentence
    assert message.splitlines()[1] == drop.sentence


def test_of_two_rules_with_no_counter_neither_is_guessed(failure):
    rules = on_egress(THIRD, "meta mark 7 drop"), in_bridge(f"oifname {THIRD} drop")
    _, drop = failure("; ".join(rules))
    assert not drop.host
    assert f"last seen on compute1, at {RIGHT}" in drop.sentence


def test_beside_a_router_neither_the_bridge_nor_a_rule_is_guessed(failure, monkeypatch):
    monkeypatch.setattr(Hop, "routed", True)
    _, drop = failure(in_bridge(f"oifname {THIRD} drop"))
    assert not drop.host
    assert f"last seen on compute1, at {RIGHT}" in drop.sentence


def test_a_tool_that_fails_adds_one_line_and_gives_no_cause(failure, world, tmp_path):
    (tmp_path / "tc").symlink_to("/bin/false")
    enter = ["nsenter", "-n", "-t", str(world.pids["cloud"]), "sh", "-s", "{host}"]
    command = ["env", f"PATH={tmp_path}:{os.environ['PATH']}", *enter]
    _, drop = failure(f"ip link set {THIRD} nomaster", command=command)
    assert (drop.host, drop.notes) == ("", ["compute1 got no answer from tc"])


@pytest.mark.parametrize(
    ("command", "host", "note"),
    [
        (["sh", "-c", "exec sleep 4321", "{host}"], "compute1", "no answer"),
        (["sh", "-c", "echo Permission denied >&2", "{host}"], "compute1", "Permission denied"),
        (["sh", "-c", "echo {host}"], "a; touch b", "not a host's name"),
    ],
)
def test_a_shell_that_hangs_or_fails_adds_one_line(failure, monkeypatch, command, host, note):
    monkeypatch.setattr(shell, "COMMAND_TIMEOUT", 0.5)
    message, drop = failure(on_egress(THIRD, "drop"), command=command, host=host)
    assert message.startswith("Lost on net2")
    assert (drop.host, len(drop.notes)) == ("", 1)
    assert note in drop.notes[0]
    assert subprocess.call(["pgrep", "--full", "--exact", "sleep 4321"]) == 1


def test_an_admin_gets_commands_with_the_ids_and_the_packet(world, traffic):
    nat, lines = running_nat(world), []
    world.filter("oifname third-net2 meta l4proto udp drop")

    def locate(loss):
        ends = (bound(nic, host="") for nic in loss.hop)
        lines.extend(describe.commands(loss.packet, *ends, {"ovn"}))
        return search.Drop(commands=lines)

    traffic.locate = locate
    with pytest.raises(TrafficError, match=f"(?s)an admin can run.*d={RIGHT}.*d={THIRD}"):
        traffic.delivered("NAT", nat.flows[:1], [Transfer("udp", 100, port=5353)])
    assert "nw_src=198.51.100.254,nw_dst=198.51.100.2,nw_proto=17" in lines[-2]
    assert f'inport=="{IDS["middle-net2"]}"' in lines[-1]
    assert "udp.dst==5353" in lines[-1]
    subprocess.run(["sh", "-n"], input="\n".join(lines), text=True, check=True)
