# SPDX-License-Identifier: Apache-2.0
"""Three guests in network namespaces, for the real guest, appliance and probe code to run on.

The namespace `cloud` holds the bridges net1, net2 and mgmt. The host's network is not touched.
"""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from unaddressed_tempest_plugin.guest.nic import Nic, Port
from unaddressed_tempest_plugin.guest.shell import Shell
from unaddressed_tempest_plugin.guest.vm import Guest
from unaddressed_tempest_plugin.traffic.flow import Line

MTU = 1400
MANAGEMENT = {"first": "198.18.0.1", "middle": "198.18.0.2", "third": "198.18.0.3"}
PLUGS = [("first", "net1"), ("middle", "net1"), ("middle", "net2"), ("third", "net2")]
V4 = "192.0.2.2/24", None, None, "198.51.100.2/24"
V6 = "2001:db8:1::2/64", None, None, "2001:db8:2::2/64"

COREUTILS = ["cat", "dd", "head", "mktemp", "rm", "sha512sum", "tail", "wc"]
BASICS = [*COREUTILS, "sh", "grep", "mount", "ping"]
TOOLSETS = {
    "tiny": [*BASICS, "ip", "iptables", "ip6tables", "socat", "tcpdump", "busybox:arping"],
    "python": [*BASICS, "ip", "nft", "python3"],
    "cirros": [
        *BASICS,
        "tcpdump",
        "busybox:ip",
        "busybox:arp",
        "busybox:arping",
        "busybox:nc",
        "busybox:traceroute",
    ],
}


class World(contextlib.ExitStack):
    def __init__(self, folder, ends="tiny", middle="tiny", missing_tool_fails=True):
        super().__init__()
        self.folder, self.pids = folder, {}
        self.mtus, self.existing = {"net1": MTU, "net2": MTU}, False
        self.cloud = Shell("cloud", self._namespace("cloud", os.environ["PATH"]))
        self.switch("echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6")
        self.switch("for f in /proc/sys/net/bridge/*-call-*; do [ ! -e $f ] || echo 0 >$f; done")
        for net in "net1", "net2", "mgmt":
            self.switch(f"ip link add name {net} up type bridge mcast_snooping 0")
        self.guests = {}
        for name, address in MANAGEMENT.items():
            shell = self._boot(name, middle if name == "middle" else ends, missing_tool_fails).shell
            self._plug(name, "mgmt")
            shell.run(
                f"ip address add {address}/24 dev mgmt; ip link set mgmt up; ip link set lo up"
            )
        self.macs = [self._plug(*plug) for plug in PLUGS]

    def switch(self, script):
        return self.cloud.run(script)

    def inside(self, guest, script):
        """With all of the host's tools."""
        subprocess.run(
            ["nsenter", "-n", "-t", str(self.pids[guest]), "sh", "-ec", script], check=True
        )

    def filter(self, rule):
        """An nftables rule on frames that cross the cloud. Its ports are named like first-net1."""
        self.switch(
            "nft add table bridge t\n"
            "nft 'add chain bridge t c { type filter hook forward priority 0; }'\n"
            f"nft 'add rule bridge t c {rule}'"
        )

    def replace_rules(self, table, rules):
        """As `filter`, in place of that table's earlier rules."""
        chain = f"chain bridge {table} c"
        lines = [
            f"add table bridge {table}",
            f"add {chain} {{ type filter hook forward priority 0; }}",
        ]
        lines += [f"flush {chain}", *(f"add rule bridge {table} c {rule}" for rule in rules)]
        self.cloud.run("nft -f /dev/stdin", stdin="\n".join([*lines, ""]).encode())

    def on_frames_from(self, source, rule):
        """An nftables rule on all that comes into the cloud by one port."""
        chain = f"from_{source.replace('-', '_')}"
        hook = f"type filter hook ingress device {source} priority 0;"
        self.switch(
            "nft add table netdev t\n"
            f"nft 'add chain netdev t {chain} {{ {hook} }}'\n"
            f"nft 'add rule netdev t {chain} {rule}'"
        )

    def mirror(self, source, match, target):
        """Copy the frames that come from one port to another as well."""
        self.on_frames_from(source, f"{match} dup to {target}")

    def ports(self, addresses=V4):
        plugs = zip(PLUGS, self.macs, addresses, strict=True)
        return [self._port(guest, net, mac, ip) for (guest, net), mac, ip in plugs]

    def line(self, addresses=V4):
        ends = zip(PLUGS, self.ports(addresses), strict=True)
        return Line(*(Nic(self.guests[guest], port, addresses is V6) for (guest, _), port in ends))

    def port(self, guest, net, label=""):
        """A further unaddressed port, perhaps of a further guest."""
        if guest not in self.guests:
            self._boot(guest, "tiny", True).run("ip link set lo up")
        return self._port(guest + label, net, self._plug(guest, net, label))

    def nic(self, guest, net):
        port = self.port(guest, net)
        return Nic(self.guests[guest], port)

    def _port(self, guest, net, mac, address=None):
        self.switch(f"ip link set {guest}-{net} mtu {self.mtus[net]}")
        return Port(f"{guest}-{net}", mac, net, self.mtus[net], address, self.existing)

    def delay_line(self, port, seconds):
        """A device that gives each frame to this port, late."""
        for name in "early", "late":
            ends = f"name {name} mtu 65535 up type veth peer name {name}-peer mtu 65535"
            self.switch(f"ip link add {ends}; ip link set {name}-peer up")
        self.on_frames_from("late", f"fwd to {port}")
        self._relay("early-peer", "late-peer", seconds)
        return "early"

    def delay(self, port, seconds):
        """Hold each frame to or from a port of the cloud's for so long. The kernel has no netem."""
        self.switch(
            f"""
            ip link set {port} nomaster
            ip link add name inner up type veth peer name outer
            ip link set outer master {port[-4:]} up
            """
        )
        self._relay(port, "inner", seconds)

    def _relay(self, *arguments):
        relay = [sys.executable, "-S", Path(__file__).with_name("relay.py"), *arguments]
        enter = ["nsenter", "-n", "-t", self.pids["cloud"]]
        process = self.enter_context(
            subprocess.Popen(map(str, enter + relay), stdout=subprocess.PIPE)
        )
        self.callback(process.kill)
        assert process.stdout.readline()

    def _boot(self, name, tools, missing_tool_fails):
        shell = Shell(name, self._namespace(name, self._toolset(tools)))
        self.guests[name] = Guest(name, lambda: shell, missing_tool_fails)
        return self.guests[name]

    def _plug(self, guest, net, label=""):
        name = guest + label + net
        mac = f"02:00:00:00:{len(name):02x}:{sum(name.encode()) % 256:02x}"
        self.switch(
            f"ip link add name {guest}{label}-{net} master {net} up type veth"
            f" peer name {net}{label} address {mac} netns {self.pids[guest]}"
        )
        return mac

    def _toolset(self, name):
        folder = self.folder / name
        if not folder.exists():
            folder.mkdir()
            for entry in TOOLSETS[name]:
                real = sys.executable if entry == "python3" else shutil.which(entry.split(":")[0])
                assert real, f"these tests need {entry}: tools/test installs it"
                (folder / entry.split(":")[-1]).symlink_to(os.path.realpath(real))
        return str(folder)

    def _namespace(self, name, path):
        """A shell whose end takes its namespaces, and all that runs in them, with it."""
        ours, theirs = socket.socketpair()
        script = "mount -t sysfs sysfs /sys; echo; PATH=$0 TMPDIR=$1 exec sh"
        # The switch stays in our process namespace, since it names the guests by process id.
        alone = [] if name == "cloud" else ["--pid", "--kill-child"]
        command = ["unshare", "--net", "--mount", *alone, "sh", "-ec", script, path, self.folder]
        process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)
        theirs.close()
        self.callback(process.wait)
        self.callback(process.kill)
        self.callback(ours.close)
        assert ours.recv(4096) == b"\n"
        self.pids[name] = process.pid
        return ours
