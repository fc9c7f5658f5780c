# SPDX-License-Identifier: Apache-2.0
"""What Open vSwitch does with a packet: its trace, held against the counters of its flows."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from unaddressed_tempest_plugin.hosts import describe
from unaddressed_tempest_plugin.hosts.shell import Host
from unaddressed_tempest_plugin.traffic.packets import Packet

# Conntrack's answer cannot be simulated, so each is tried. The counters tell which was given.
CT_STATES = "new", "est,rpl", "est", "inv"
_VERSIONS = "--protocols=OpenFlow10,OpenFlow13,OpenFlow15"
_STEP = re.compile(r" *(\d+)\. (?:No match.*|(.*?)(?:, )?priority (\d+)(?:, cookie 0x(\w+))?)")
_FLOW = re.compile(r"cookie=0x(\w+), table=(\d+), n_packets=[1-9]\d*, n_bytes=\d+,(.*) actions=")


class Step(NamedTuple):
    """A flow that the packet meets. Where none matches, it has no priority."""

    bridge: str
    table: int
    priority: str
    match: frozenset[str]
    cookie: str
    line: str = ""
    actions: str = ""

    def __str__(self) -> str:
        if not self.priority:
            return f"table={self.table}: no flow matches"
        match = ",".join(filter(None, [f"priority={self.priority}", self.line]))
        return f"table={self.table},{match} actions={self.actions}"


@dataclass
class Trace:
    """exits: the devices to which it is sent. counted: the steps whose counters rose."""

    steps: list[Step]
    exits: set[str]
    counted: set[Step]
    state: str
    text: str


class Switch:
    """in_use: whether the ports are on Open vSwitch. If not, the host is asked nothing."""

    def __init__(self, host: Host, in_use: bool) -> None:
        self._host = host
        shown = host.ask("ovs-appctl", "dpif/show", show=False) if in_use else ""
        self.bridge_of: dict[str, str] = {}  # by interface
        self._by_number: dict[str, str] = {}  # the first interface of each port of the data path
        self._tunnels: dict[str, str] = {}  # by their far end's address
        bridge = ""
        for line in shown.splitlines():
            if found := re.fullmatch(r" +(\S+):", line):
                bridge = found[1]
            elif found := re.match(r" +(\S+) \d+/(\w+):", line):
                self.bridge_of[found[1]] = bridge
                self._by_number.setdefault(found[2], found[1])
                if remote := re.search(r"remote_ip=([^,)]+)", line):
                    self._tunnels[remote[1]] = found[1]
        self._risen: set[tuple[object, ...]] = set()

    @property
    def far_ends(self) -> set[str]:
        """The addresses to which it has tunnels."""
        return set(self._tunnels)

    def is_tunnel(self, interface: str) -> bool:
        return interface in self._tunnels.values()

    def note_counters(self) -> None:
        self._dump('>"$folder/{n}.flows"')

    def compare_counters(self) -> None:
        for bridge, flows in self._dump('| grep -vxFf "$folder/{n}.flows"').items():
            for cookie, table, rest in _FLOW.findall(flows):
                match = set(rest.rpartition(" ")[2].split(",")) - {""}
                given = {each for each in match if each.startswith("priority=")}
                priority = "".join(given).removeprefix("priority=") or "32768"
                self._risen.add((bridge, int(table), priority, frozenset(match - given), cookie))

    def entrance(self, device: str, outer: Packet | None) -> tuple[str, str]:
        """The interface by which a packet on that device comes in, and its tunnel's fields."""
        if not outer:
            return device if device in self.bridge_of else "", ""
        header, kind = outer.payload, "ipv6_" if ":" in outer.source else ""
        fields = f"tun_id=0x{header[4:7].hex()},"
        fields += f"tun_{kind}src={outer.source},tun_{kind}dst={outer.destination},"
        if header[8:11] == b"\x01\x02\x80" and header[0] & 63:  # OVN's option of Geneve
            fields += f"tun_metadata0=0x{header[12:16].hex()},"
        return self._tunnels.get(outer.source, ""), fields

    def traces(self, interface: str, fields: str, packet: Packet) -> list[Trace]:
        """Those that the counters bear out best."""
        flow, found = f"in_port={interface},{fields}{describe.openflow(packet)}", []
        for state in CT_STATES:
            words = "ofproto/trace", self.bridge_of[interface], flow
            states = ["--ct-next", f"trk,{state}"] * 4
            if text := self._host.ask("ovs-appctl", *words, *states, show=False):
                shown = f"# ovs-appctl {' '.join(words)} --ct-next trk,{state}\n{text}"
                found.append(self._parse(shown, state))
            if "resume conntrack" not in text:
                break
        fewest = min((len(set(each.steps) - each.counted) for each in found), default=0)
        return [each for each in found if len(set(each.steps) - each.counted) == fewest]

    def _dump(self, then: str) -> dict[str, str]:
        """then: ends the command. It has {n}, the bridge's number."""
        if self.bridge_of:  # the counters of a cached flow are up to date only after this
            self._host.ask("ovs-appctl", "revalidator/wait", show=False)
        dump = f"{self._host.tool('ovs-ofctl')} {_VERSIONS} dump-flows"
        ageless = r"sed -E 's/ (duration|idle_age|hard_age)=[^,]*,//g'"
        return {
            bridge: self._host.run(f"{dump} '{bridge}' | {ageless} {then.format(n=n)}").decode()
            for n, bridge in enumerate(dict.fromkeys(self.bridge_of.values()))
            if re.fullmatch(r"[\w.-]+", bridge)
        }

    def _parse(self, text: str, state: str) -> Trace:
        steps: list[Step] = []
        bridge, exits, indent = "", set(), ""
        for line in text.splitlines():
            if found := re.match(r' *bridge\("(.*)"\)', line):
                bridge, indent = found[1], ""
            elif found := _STEP.fullmatch(line):
                table, match, priority, cookie = found.groups("")
                fields = frozenset(match.split(",")) - {""}
                steps.append(Step(bridge, int(table), priority, fields, cookie or "0", match))
                indent = " +"
            elif line.startswith("Datapath actions:"):
                numbers = re.findall(r"(?:: |,|clone\()(\d+)(?=[,)]|$)", line)
                exits |= {self._by_number.get(number, number) for number in numbers}
            elif indent and (found := re.match(rf"{indent}(\w.*)", line)):
                actions = ",".join(filter(None, [steps[-1].actions, found[1]]))
                steps[-1] = steps[-1]._replace(actions=actions)
            elif not line.startswith(" "):
                indent = ""
        counted = {step for step in steps if not step.priority or step[:5] in self._risen}
        return Trace(steps, exits, counted, state, text)
