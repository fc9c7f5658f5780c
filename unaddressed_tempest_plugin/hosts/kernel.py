# SPDX-License-Identifier: Apache-2.0
"""What drops a packet in a host's kernel: a device, its qdisc, a bridge, or a firewall's rule."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from unaddressed_tempest_plugin.hosts.cause import BoundPort, Cause
from unaddressed_tempest_plugin.hosts.shell import Host
from unaddressed_tempest_plugin.traffic import packets
from unaddressed_tempest_plugin.traffic.packets import Packet

_PORT = re.compile(r"(?:tap|qv[bo]|qbr|-[ios])([0-9a-f]{8}-[0-9a-f])")
# The chains of Neutron's iptables firewall: i for what goes to a port, o and s for what it sends.
_NEUTRON_CHAIN = re.compile(r"neutron-\w+-([ios])[0-9a-f]{8}-[0-9a-f]")
_PROTOCOLS = {"tcp": packets.TCP, "udp": packets.UDP, "icmp": packets.ICMP}
_PROTOCOLS |= dict.fromkeys(("icmpv6", "ipv6-icmp"), packets.ICMP6)
_NEUTRON_WORDS = {
    "i": "the ingress rules of its security groups",
    "o": "the egress rules of its security groups",
    "s": "its port security, against spoofing",
}


class Rule(NamedTuple):
    """One that drops. hooks: its devices, each with ingress or egress, if it is bound to any."""

    tool: str
    chain: str
    text: str
    hooks: frozenset[tuple[str, str]] = frozenset()
    in_bridge: bool = False


@dataclass
class Gap:
    """The part of one host in which a packet was lost.

    entered, leaves: the devices by which it came in, and by which it should go on.
    packet: as the rules there see it.
    lost: how many of the probe's packets were.
    needs_mtu: of each device that it does not fit, the least MTU that would do.
    """

    sender: BoundPort
    receiver: BoundPort
    entered: Sequence[str]
    leaves: Sequence[str]
    packet: Packet
    lost: int
    needs_mtu: dict[str, int] = field(default_factory=dict)
    bridge: str = ""  # a Linux bridge between them
    in_tunnel: bool = False
    is_certain: bool = False  # whether each device on the way was watched

    @property
    def hooks(self) -> list[tuple[str, str]]:
        return [(d, "ingress") for d in self.entered] + [(d, "egress") for d in self.leaves]

    def port_of(self, text: str) -> BoundPort | None:
        """The port whose device or chain is named there."""
        return next((p for p in (self.receiver, self.sender) if p.plugged[:10] in text), None)


class Kernel:
    """It takes a first look at the counters as it is made."""

    def __init__(self, host: Host) -> None:
        self._host = host
        links = host.ask_json("ip", "-details", "-json", "link")
        self.links: dict[str, dict[str, Any]] = {link["ifname"]: link for link in links}
        listed = host.ask_json("ip", "-json", "address")
        self.addresses = {each.get("local") for link in listed for each in link["addr_info"]}
        self._before = self._counters()
        self._noisy: set[Rule] = set()
        self._risen: dict[Rule, int | None] = {}  # None for a rule that has no counter

    def kind(self, device: str) -> str:
        return str(self.links.get(device, {}).get("linkinfo", {}).get("info_kind", ""))

    def is_down(self, device: str) -> bool:
        return device in self.links and "UP" not in self.links[device]["flags"]

    def device_towards(self, address: str) -> str:
        routes = self._host.ask_json("ip", "-json", "route", "get", address)
        return str(routes[0].get("dev", "")) if routes else ""

    def note_counters(self) -> None:
        """Just before the probe. A rule that has counted since the first look counts others'."""
        first, self._before = self._before, self._counters()
        self._noisy = {rule for rule, count in self._before.items() if count != first.get(rule)}

    def compare_counters(self) -> None:
        for rule, count in self._counters().items():
            self._risen[rule] = count and count - (self._before.get(rule) or 0)

    def broken_device(self, gap: Gap) -> Cause | None:
        for device in (each for each in (*gap.entered, gap.bridge, *gap.leaves) if each):
            if why := self._why_broken(device, gap):
                self._host.ask("ip", "-details", "link", "show", device)
                return Cause(device, f"at {device}, which {why}.", port=gap.port_of(device))
        return None

    def counted_rule(self, gap: Gap) -> Cause | None:
        """One whose counter rose by as much as was lost. One that others share must be the only."""
        rules = [rule for rule, count in self._risen.items() if (count or 0) >= gap.lost]
        rules = [r for r in rules if _may_match(r, gap.packet) and _is_there(r, gap)]
        if own := [rule for rule in rules if gap.port_of(f"{rule.chain} {rule.text} {rule.hooks}")]:
            return self._cause(max(own, key=lambda rule: self._risen[rule] or 0), gap)
        port = f"dport {gap.packet.number}"  # the rule against a tunnel counts all that is in it
        shared = [r for r in rules if r not in self._noisy or (gap.in_tunnel and port in r.text)]
        is_clear = gap.is_certain and len({rule.chain for rule in shared}) == 1
        return self._cause(shared[0], gap) if is_clear else None

    def suspects(self, gap: Gap) -> list[Cause]:
        """The rules there that have no counter, as one for each chain."""
        rules = [rule for rule, count in self._risen.items() if count is None]
        rules = [r for r in rules if _may_match(r, gap.packet) and _is_there(r, gap)]
        rules = [r for r in rules if _is_for_ports(r, gap) or r.in_bridge]
        for device, hook in gap.hooks:
            listed = self._host.ask("tc", "filter", "show", "dev", device, hook, needed=False)
            # The qdisc counts what an action drops, and not what one takes away.
            for action in re.findall(r"action order \d+: +(.*(?:stolen|Redirect).*)", listed):
                rules.append(Rule("tc", hook, action.strip(), frozenset([(device, hook)])))
        chains: dict[tuple[str, str], list[Rule]] = {}
        for rule in rules:
            chains.setdefault((rule.tool, rule.chain), []).append(rule)
        return [self._cause(first, gap, others) for first, *others in chains.values()]

    def wrong_bridge_port(self, gap: Gap, mac: str) -> Cause | None:
        table = self._host.ask_json("bridge", "-json", "fdb", "show", "br", gap.bridge)
        ports = {each["ifname"] for each in table if each["mac"] == mac and "master" in each}
        if not ports or ports & set(gap.leaves):
            return None
        words = f"in the bridge {gap.bridge}, whose table has {mac} at {ports.pop()}."
        return Cause(gap.bridge, words, port=gap.port_of(gap.bridge))

    def _why_broken(self, device: str, gap: Gap) -> str:
        if not (link := self.links.get(device)):
            return ""
        if self.is_down(device):
            return "is down"
        if "NO-CARRIER" in link["flags"]:
            return "has no carrier"
        if link["mtu"] < gap.needs_mtu.get(device, 0):
            return f"has an MTU of {link['mtu']}, where the packet needs {gap.needs_mtu[device]}"
        state = link.get("linkinfo", {}).get("info_slave_data", {}).get("state", "forwarding")
        if gap.bridge and link.get("master") == gap.bridge and state != "forwarding":
            return f"is {state} in the bridge {gap.bridge}"
        return ""

    def _cause(self, rule: Rule, gap: Gap, others: Sequence[Rule] = ()) -> Cause:
        texts = [each.text for each in (rule, *others)]
        self._host.transcript.append("\n".join([f"# {rule.tool}: {rule.chain}", *texts, ""]))
        named = [d for d, hook in gap.hooks if (d, hook) in rule.hooks or d in rule.text]
        port = gap.port_of(" ".join([*named, rule.chain]))
        device = next(iter(named), port.device() if port else gap.bridge)
        if rule.tool == "qdisc":
            words = f"by its {rule.text} qdisc"
            if port and port.body.get("qos_policy_id"):
                words += f". That port has the QoS policy {port.body['qos_policy_id']}"
        elif neutrons := _NEUTRON_CHAIN.fullmatch(rule.chain):
            words = f"by {_NEUTRON_WORDS[neutrons[1]]}, in the {rule.tool} chain {rule.chain}"
        elif others:
            words = f"by one of {len(texts)} rules of the {rule.tool} chain {rule.chain}"
        else:
            words = f"by the {rule.tool} rule `{rule.text}`"
        return Cause(device, f"at {device}, " * bool(device) + f"{words}.", "\n".join(texts), port)

    def _counters(self) -> dict[Rule, int | None]:
        def ask(*words: str) -> str:
            return self._host.ask(*words, show=False, needed=False)

        found: list[tuple[Rule, int | None]] = []
        for tool in "iptables", "ip6tables", "ebtables":
            found += _xtables_rules(tool, ask(f"{tool}-save", "-c"))
        known = {rule.chain for rule, _ in found if rule.tool != "ebtables"}
        found += _nft_rules(ask("nft", "list", "ruleset"), known)
        for qdisc in self._host.ask_json("tc", "-statistics", "-json", "qdisc"):
            ways = {"ingress": ["ingress"], "clsact": ["ingress", "egress"]}
            hooks = frozenset((qdisc["dev"], way) for way in ways.get(qdisc["kind"], ["egress"]))
            found.append((Rule("qdisc", qdisc["dev"], qdisc["kind"], hooks), qdisc.get("drops", 0)))
        counts: Counter[Rule] = Counter()
        for rule, count in found:
            counts[rule] += count or 0
        return {rule: None if count is None else counts[rule] for rule, count in found}


def _is_for_ports(rule: Rule, gap: Gap) -> bool:
    """Whether it names a device or a port of the gap, in the packet's direction."""
    if rule.hooks:
        return bool(rule.hooks & set(gap.hooks))
    devices = [*gap.entered, *gap.leaves]
    if neutrons := _NEUTRON_CHAIN.fullmatch(rule.chain):
        port = gap.receiver if neutrons[1] == "i" else gap.sender
        return bool(gap.bridge) and port.plugged[:10] in rule.chain and port.device() in devices
    named = set(re.findall(r"[\w.-]+", rule.text)) | {rule.chain.partition("-")[2]}
    return bool(gap.bridge or gap.in_tunnel) and bool(named & {*devices, gap.bridge} - {""})


def _is_there(rule: Rule, gap: Gap) -> bool:
    """Whether the packet passes the rule in the gap."""
    if _is_for_ports(rule, gap):
        return True
    if rule.hooks or _PORT.search(f"{rule.chain} {rule.text}") or "sg-fallback" in rule.chain:
        return False
    passed = {"input": gap.in_tunnel and gap.entered, "output": gap.in_tunnel and not gap.entered}
    passed["forward"] = gap.bridge
    known = (bool(passed[hook]) for hook in passed if hook in rule.chain.lower())
    return next(known, bool(gap.bridge) or (gap.in_tunnel and not rule.in_bridge))


def _may_match(rule: Rule, packet: Packet) -> bool:
    """False if it is plainly for another protocol, port or address."""
    text = re.sub(r'".*?"', "", rule.text)
    if "!" in text:
        return True
    protocols = {_PROTOCOLS[word] for word in re.findall(r"[\w-]+", text) if word in _PROTOCOLS}
    ports = {int(port) for port in re.findall(r"dport (\d+)(?: |$)", text)}
    named = set(re.findall(r" ((?:\d+\.){3}\d+|(?:\w\w:){5}\w\w)(?:/32)?(?= |$)", text))
    has = {packet.source, packet.destination, packet.source_mac, packet.destination_mac}
    is_ip = bool(packet.source)
    return (
        (not protocols or packet.protocol in protocols)
        and (not ports or packet.number in ports)
        and (not (named and is_ip) or "&" in text or bool(named & has))
    )


def _xtables_rules(tool: str, saved: str) -> Iterator[tuple[Rule, int]]:
    for count, chain, text in re.findall(r"(?m)^\[(\d+):\d+\] -A (\S+) (.*)$", saved):
        if re.search(r"-j (DROP|REJECT|\S+-sg-fallback)\b", text):
            yield Rule(tool, chain, text.strip(), in_bridge=tool == "ebtables"), int(count)
    for chain, count in re.findall(r"(?m)^:(\S+) DROP \[(\d+):", saved):
        yield Rule(tool, chain, f"-P {chain} DROP", in_bridge=tool == "ebtables"), int(count)


def _nft_rules(ruleset: str, known: set[str]) -> Iterator[tuple[Rule, int | None]]:
    """known: the chains that iptables has shown already."""
    for family, table in re.findall(r"(?ms)^table (\w+) (.*?)^}", ruleset):
        for chain, body in re.findall(r"(?ms)^\tchain (\S+) {(.*?)^\t}", table):
            hooks = _hooks(body) or _hooks(table)  # the table's other chains may jump to it
            for line in () if chain in known else body.splitlines():
                if re.search(r"\b(drop|reject|queue|fwd to)\b", re.sub(r'".*?"', "", line)):
                    counter = re.search(r"counter packets (\d+) bytes \d+ ", line)
                    text = line.replace(counter[0], "") if counter else line
                    text = "policy drop" if "policy drop" in text else text.strip()
                    rule = Rule("nftables", chain, text, hooks, family == "bridge")
                    yield rule, int(counter[1]) if counter else None


def _hooks(text: str) -> frozenset[tuple[str, str]]:
    found = re.findall(r"hook (ingress|egress) devices? (.*?) priority", text)
    return frozenset((d, hook) for hook, names in found for d in re.findall(r"[\w.-]+", names))
