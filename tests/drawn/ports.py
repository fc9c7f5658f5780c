# SPDX-License-Identifier: Apache-2.0
"""What a test asks of Neutron's ports and groups, as rules in the namespaces' switch."""

import itertools

import netaddr

from unaddressed_tempest_plugin.appliances.failover import VIRTUAL_MACS

# What conntrack calls invalid, of what comes with no first half.
LONE_REPLIES = [
    "tcp flags & (syn | ack) == syn | ack",
    "tcp flags & (fin | rst) != 0",
    "icmp type != echo-request",
    "icmpv6 type != echo-request",
]
PROTOCOLS = {"tcp": 6, "udp": 17, "icmp": 1, "ipv6-icmp": 58}


class Ports:
    """It stands in for `test.neutron` and `test.cloud`, with one security group.

    defect: the known defect that this switch has.
    leaks: a port that is down or secured lets one packet in so many through.
    """

    def __init__(self, world, defect="", leaks=0):
        self.world, self.defect, self.leaks = world, defect, leaks
        self.fields, self.rules, self.ids = {}, {}, itertools.count()
        self.own_macs = {}  # of the ports that may send only from their pairs

    def closed_group(self, label=""):
        return "group"

    def allow(self, group, prefix):
        return self._add_rule(f"ip saddr {prefix}")

    def create(self, kind, protocol="", **fields):
        if protocol:
            self._add_rule(f"meta l4proto {PROTOCOLS[protocol]}")

    def delete(self, kind, rule):
        del self.rules[rule["id"]]
        self._render()

    def update(self, kind, id, **fields):
        self.fields.setdefault(id, {}).update(fields)
        self._render()

    def _add_rule(self, match):
        self.rules[id := next(self.ids)] = match
        self._render()
        return id

    def _pairs(self, port):
        return self.fields[port].get("allowed_address_pairs", [])

    def _anti_spoofing(self, port):
        for pair in self._pairs(port):
            prefix = netaddr.IPNetwork(pair["ip_address"])
            has_host_bits = prefix.ip != prefix.network and self.defect == "pair-with-host-bits"
            sources = prefix.ip if has_host_bits else prefix.cidr
            family = "ip" if prefix.version == 4 else "ip6"
            yield f"ether saddr {pair['mac_address']} {family} saddr {sources} accept"
        if self.defect == "own-mac-may-spoof":
            yield f"ether saddr {self.own_macs[port]} accept"
        yield "drop"

    def _render(self):
        rules, leak = [], f"numgen inc mod {self.leaks} == {self.leaks - 1} accept"
        wide = any({"ip_address": "0.0.0.0/0"} in self._pairs(port) for port in self.fields)
        if self.defect == "dvr-misses-unaddressed-port" and "middle-net1" not in self.fields:
            rules.append("iifname first-net1 oifname middle-net1 drop")
        for port, fields in self.fields.items():
            if not fields.get("admin_state_up", True):
                rules += [f"iifname {port} {leak}"] * bool(self.leaks) + [f"iifname {port} drop"]
                rules += [f"oifname {port} drop"] * (self.defect != "down-port-hears-other-hosts")
            if fields.get("port_security_enabled"):
                own = [f"{match} accept" for match in self.rules.values()]
                if self.defect == "stateless-group-is-stateful":
                    own = [f"{match} drop" for match in LONE_REPLIES] + own
                if self.defect == "wide-pair-opens-group" and wide:
                    own.append("accept")
                own += [leak] * bool(self.leaks) + ["ether type { ip, ip6 } drop"]
                rules += [f"oifname {port} {rule}" for rule in own]
                if port in self.own_macs:
                    rules += [f"iifname {port} {rule}" for rule in self._anti_spoofing(port)]
                if self.defect == "virtual-mac-cannot-send":
                    rules += [f"iifname {port} ether saddr {mac} drop" for mac in VIRTUAL_MACS]
        self.world.replace_rules("ports", rules)
        if self.defect == "shared-mac-stays-on-one-port":
            for net, mac in zip(("net1", "net2"), VIRTUAL_MACS, strict=True):
                shared = sum(bool(self._pairs(p)) for p in self.fields if p.endswith(net)) == 2
                entry = f"{mac} dev middle-{net} master"
                change = f"replace {entry} static sticky" if shared else f"del {entry}"
                if shared or mac in self.world.switch("bridge fdb | grep sticky || :").decode():
                    self.world.switch(f"bridge fdb {change}")
