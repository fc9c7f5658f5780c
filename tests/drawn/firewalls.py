# SPDX-License-Identifier: Apache-2.0
"""What is drawn of a user's firewall, and how it is put into the namespaces."""

import subprocess
import time
from dataclasses import dataclass

from tests.drawn.bench import PLAIN, Guests
from unaddressed_tempest_plugin.tests.scenario.nodes import Node

ADMITS = ["accept", "limit rate 5/second accept"]
DENIES = ["drop", "reject"]
NETS = {"net1": "192.0.2", "net2": "198.51.100"}
MAX_GAP = 1.5  # seconds


@dataclass(frozen=True)
class World:
    passes: tuple  # each service, with the firewall's verdict on it
    blocks: tuple = ()
    guests: Guests = PLAIN
    mode: str = "router"
    prefix: int = 24
    stateful: bool = False
    holes: tuple = ()  # a range, and one of its ports that gets the opposite of what is listed
    loads_after: float = 0  # seconds, in which it forwards everything
    dies_after: float | None = None
    bans: bool = False  # a source that tries the first of `blocks`
    ban_spares_passes: bool = False
    virtual_mac: str = ""
    takeover: float | None = None  # the seconds that a pair takes. With none, there is one node
    no_rules_on: str = ""  # this node of a pair
    dead: str = ""  # this node of a pair never takes over
    cloud_drops: str = ""  # the first of `passes` on this network; or "saddr" or "daddr", the MAC
    cloud_holds_mac: bool = False  # on the first node's port
    cloud_blocks: str = ""  # the first of `blocks`, on this network
    sender_drops: bool = False  # the first of `blocks`

    @property
    def appliance_is_sound(self):
        return (
            all(verdict in ADMITS for _, verdict in self.passes)
            and all(verdict in DENIES for _, verdict in self.blocks)
            and not (self.holes or self.no_rules_on or self.dead)
            and self.dies_after is None
            and (not self.bans or self.ban_spares_passes)
            and (self.takeover or 0) < MAX_GAP
        )


def match(service, port=None, reply=False):
    near, far = ("saddr", "sport") if reply else ("daddr", "dport")
    words = f"ip {near} {NETS['net1' if service.inbound else 'net2']}.0/24"
    if service.protocol == "icmp":
        return f"{words} icmp type echo-{'reply' if reply else 'request'}"
    ports = port or (f"{service.port}-{service.last}" if service.last else service.port)
    return f"{words} meta l4proto {service.protocol} " + (f"th {far} {ports}" if ports else "")


def rules(world):
    family = "inet" if world.mode == "router" else "bridge"
    passed = [service for service, _ in world.passes]
    ban = ["ip saddr @banned drop"]
    ban += [f"{match(world.blocks[0][0])} add @banned {{ ip saddr }}"] if world.bans else []
    admits = [f"{match(each, reply=True)} accept" for each in passed if each.protocol in "icmp tcp"]
    admits = ["ct state established accept"] if world.stateful else admits
    admits += [f"{match(service)} {verdict}" for service, verdict in world.passes]
    lines = [
        "meta protocol arp accept",
        *(f"{match(s, port)} {'drop' if s in passed else 'accept'}" for s, port in world.holes),
        *(admits + ban if world.ban_spares_passes else ban + admits),
    ]
    lines += [f"{match(service)} {verdict}" for service, verdict in world.blocks]
    chain = "type filter hook forward priority 0; policy drop; " + "; ".join(lines)
    banned = "set banned { type ipv4_addr; flags dynamic; }"
    return f"nft 'table {family} firewall {{ {banned}; chain c {{ {chain}; }}; }}'"


class Nodes:
    """It stands in for the test's, with the host's tools and none of the plugin's.

    A node that is off, or is the standby, has its NICs down.
    """

    def __init__(self, b, world, legs):
        self.b, self.world, self.timers = b, world, []
        self.all = [Node("appliance", b.server("middle"), legs)]
        if world.takeover is not None:
            legs = [b.world.port("peer", net) for net in NETS]
            self.all.append(Node("peer", b.server("peer"), legs))
        for host, node in enumerate(self.all, 2):
            self._boot(node, host)
        self.active = self.all[0]
        self._run(self.active, "ip link set net1 up; ip link set net2 up")
        if world.dies_after is not None:
            self._later(self.active, world.dies_after, "ip link set net2 down")

    def _boot(self, node, host):
        world, script = self.world, ""
        for net, start in NETS.items():
            mac = f"address {world.virtual_mac}" if world.virtual_mac else ""
            script += f"ip link set {net} {mac} mtu {world.guests.mtus[0]}\n"
            if world.mode == "router":
                script += f"echo 1 >/proc/sys/net/ipv4/conf/{net}/arp_notify\n"
                for last in 1, host:
                    script += f"ip address add {start}.{last}/{world.prefix} dev {net}\n"
        if world.mode == "router":
            script += "echo 1 >/proc/sys/net/ipv4/ip_forward\n"
        else:
            script += "ip link add name br0 up type bridge\nip link set net1 master br0\n"
            script += "ip link set net2 master br0\n"
        self._run(node, script)
        if world.loads_after:
            self._later(node, world.loads_after, rules(world))
        elif world.no_rules_on != node.name:
            self._run(node, rules(world))

    def stop(self, node):
        self._run(node, "ip link set net1 down; ip link set net2 down")
        node.started = None
        if node is self.active:
            (self.active,) = (each for each in self.all if each is not node)
            if self.active.name != self.world.dead:
                up = "ip link set net1 up; ip link set net2 up"
                self._later(self.active, self.world.takeover, up)

    def start(self, node):
        node.started = time.monotonic()

    def replace(self, node, await_free):
        self.await_timers()
        for each in self.all:
            self._run(each, "ip link set net1 down; ip link set net2 down")
        macs = "".join(f"ip link set {leg.network} address {leg.mac}\n" for leg in node.legs)
        off = "echo 0 >/proc/sys/net/ipv4/ip_forward; ip link del br0 2>/dev/null || :"
        flush = "ip address flush net1; ip address flush net2; nft flush ruleset"
        self._run(node, f"{macs}{off}\n{flush}")
        self.b.test.cloud.guests.append(node.server.guest)
        return node.server

    def await_timers(self):
        for timer in self.timers:
            timer.wait()

    def _run(self, node, script):
        self.b.world.inside(node.server.name, script)

    def _later(self, node, seconds, script):
        enter = ["nsenter", "-n", "-t", str(self.b.world.pids[node.server.name]), "sh", "-ec"]
        self.timers.append(subprocess.Popen([*enter, f"sleep {seconds}; {script}"]))
