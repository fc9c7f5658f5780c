# SPDX-License-Identifier: Apache-2.0
"""NAT in both directions. Each endpoint knows the other only by an alias on its own network."""

from unaddressed_tempest_plugin.appliances.forwarding import Forwarding
from unaddressed_tempest_plugin.traffic.flow import Flow, Line

# SNAT, never MASQUERADE: on a NIC with no address, that borrows the management address.
RULES = {
    "iptables": """
        {tool} -t nat -A PREROUTING -i {inward} -d {alias} -j DNAT --to-destination {receiver}
        {tool} -t nat -A POSTROUTING -o {outward} -s {sender} -j SNAT --to-source {seen_from}
    """,
    "nft": """nft -f - <<END
        add table {ip} unaddressed
        add chain {ip} unaddressed pre {{ type nat hook prerouting priority -100; }}
        add chain {ip} unaddressed post {{ type nat hook postrouting priority 100; }}
        add rule {ip} unaddressed pre iifname {inward} {ip} daddr {alias} dnat to {receiver}
        add rule {ip} unaddressed post oifname {outward} {ip} saddr {sender} snat to {seen_from}
END""",
}
UNDO = {"iptables": "{tool} -t nat -F", "nft": "nft flush table {ip} unaddressed"}
# Linux receives packets in batches. If a batch holds several first packets of a new flow, each gets
# its own NAT entry, and conntrack drops all but one. That would look like loss.
_BATCH_SIZE = "/proc/sys/net/core/gro_normal_batch"


class Nat(Forwarding):
    """The line's middle VM translates, from `start` until `stop`.

    third_alias: the third VM's address as the first sees it, on net1.
    first_alias: the first VM's address as the third sees it, on net2.
    """

    def __init__(self, line: Line, third_alias: str, first_alias: str) -> None:
        super().__init__(line)
        self.third_alias, self.first_alias = third_alias, first_alias
        self.flows = Flow(line, to=third_alias, seen_from=first_alias, routers=1).and_back()
        ip = "ip" if self.version == 4 else "ip6"
        tool = self.guest.require(f"{ip}tables", "nft")
        dialect = "nft" if tool == "nft" else "iptables"
        self.guest.run(f"[ ! -e {_BATCH_SIZE} ] || echo 1 >{_BATCH_SIZE}")
        for flow in self.flows:
            sender, inward, outward, receiver = flow.nics
            rules = RULES[dialect].format(
                tool=tool,
                ip=ip,
                inward=inward.name,
                outward=outward.name,
                alias=flow.to,
                sender=sender.ip,
                receiver=receiver.ip,
                seen_from=flow.seen_from,
            )
            self.guest.change(rules, UNDO[dialect].format(tool=tool, ip=ip))

    def pin_aliases(self) -> None:
        """Give the endpoints their static entries: nothing answers ARP for an alias."""
        for flow in self.flows:
            flow.sender.pin(flow.to, flow.nics[1].mac)
