# SPDX-License-Identifier: Apache-2.0
"""What the tests have set up on a NIC, and how the NIC differs from that now."""

import ipaddress
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

_Address = ipaddress.IPv4Address | ipaddress.IPv6Address
_Interface = ipaddress.IPv4Interface | ipaddress.IPv6Interface
_Network = ipaddress.IPv4Network | ipaddress.IPv6Network
_Run = Callable[[str], str]


def addresses_in(shown: str) -> dict[str, _Interface]:
    """The addresses in the output of `ip address show`, as text and as values."""
    found = re.findall(r"^ +inet6? (\S+)", shown, re.M)
    return {text: ipaddress.ip_interface(text) for text in found}


@dataclass
class Setup:
    name: str
    index: str  # the kernel's: a NIC that is plugged in again gets a new one
    mtu: int
    addresses: set[_Interface] = field(default_factory=set)
    routes: set[_Network] = field(default_factory=set)
    neighbours: dict[_Address, str] = field(default_factory=dict)
    active: bool = True  # until the guest is reset

    def changes(self, run: _Run, name: str) -> list[str]:
        """Each difference, in words. `run` runs a command in the guest, where the NIC is `name`."""
        shown = run(f"exec ip address show dev {name}")
        changes = [] if name == self.name else [f"it was renamed to {name}"]
        if not re.search(r"[<,]UP[,>]", shown):
            return [*changes, "it was set down"]  # which also removes routes and neighbours
        if (mtu := int(re.findall(r" mtu (\d+)", shown)[0])) != self.mtu:
            changes.append(f"its MTU is {mtu}, not {self.mtu}")
        now = set(addresses_in(shown).values())
        changes += sorted(f"the address {each} is gone" for each in self.addresses - now)
        changes += sorted(
            f"it gave itself the address {each}"
            for each in now - self.addresses
            if each.ip.is_link_local
        )
        return [*changes, *self._lost_routes(run, name, now), *self._lost_neighbours(run, name)]

    def _lost_routes(self, run: _Run, name: str, addresses: set[_Interface]) -> Iterator[str]:
        subnets = {each.network for each in self.addresses & addresses}
        wanted = self.routes | {subnet for subnet in subnets if subnet.num_addresses > 1}
        present = set()
        for version in {route.version for route in wanted}:
            table = run(f"exec ip -{version} route show dev {name}")
            found = re.findall(r"^(default|[\da-f]*[.:]\S+)", table, re.M)
            present |= {network(destination, version) for destination in found}
        yield from sorted(f"the route to {route} is gone" for route in wanted - present)

    def _lost_neighbours(self, run: _Run, name: str) -> Iterator[str]:
        versions, found = {ip.version for ip in self.neighbours}, []
        if 4 in versions:  # BusyBox may have no `ip neigh`
            entry = rf"^(\S+) +\S+ +0x6 +(\S+) .* {re.escape(name)}$"
            found += re.findall(entry, run("exec cat /proc/net/arp"), re.M)
        if 6 in versions:
            entry = r"^(\S+) lladdr (\S+) .*PERMANENT"
            found += re.findall(entry, run(f"exec ip -6 neigh show dev {name}"), re.M)
        present = {ipaddress.ip_address(ip): mac for ip, mac in found}
        for ip, mac in self.neighbours.items():
            if present.get(ip) != mac:
                yield f"the static neighbour {ip} at {mac} is gone"


def network(destination: str, version: int) -> _Network:
    if destination == "default":
        destination = "0.0.0.0/0" if version == 4 else "::/0"
    return ipaddress.ip_network(destination, strict=False)
