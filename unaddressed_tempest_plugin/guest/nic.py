"""A guest's NIC, found by its MAC: names change with attach, detach and reboot."""

import copy
import re
from dataclasses import dataclass
from typing import NamedTuple

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.guest.shell import GuestError
from unaddressed_tempest_plugin.guest.vm import Guest


@dataclass(frozen=True)
class Port:
    """What a guest and a diagnosis need to know of a Neutron port."""

    id: str
    mac: str
    network: str
    mtu: int
    address: str | None = None  # with its prefix length


class Counters(NamedTuple):
    packets: int
    bytes: int


def names(guest: Guest) -> dict[str, str]:
    """The guest's NICs, by MAC. A bridge, which borrows a MAC, is none of them."""
    listing = guest.run(
        "cd /sys/class/net; for nic in *; do"
        " if [ ! -d $nic/bridge ] && read mac <$nic/address; then echo $mac $nic; fi;"
        " done 2>/dev/null"
    )
    return dict(re.findall(r"^(\S+) (\S+)$", listing, re.M))


def await_removal(guest: Guest, port: Port, timeout: float) -> None:
    what = f"the NIC with MAC {port.mac} to leave {guest.name}"
    waiting.until(what, lambda: names(guest), timeout, lambda nics: port.mac not in nics)


class Nic:
    """A data NIC. Making one brings it up with its port's address, if any, and no other."""

    def __init__(self, guest: Guest, port: Port, ipv6: bool = False) -> None:
        self.guest, self.port, self.mac = guest, port, port.mac
        what = f"a NIC with MAC {port.mac} in {guest.name}"
        found = waiting.until(what, lambda: names(guest), 60, lambda nics: port.mac in nics)
        name = self.name = found[port.mac]
        if guest.tool("dhcpcd"):  # CirrOS runs it on every NIC, and it falls back to 169.254/16
            guest.run(f"dhcpcd -k {name} || :")
        # Down and flush come first, since they wipe routes and neighbours.
        guest.change(
            f"""
            ip link set {name} down
            ip address flush dev {name}
            cd /proc/sys/net
            echo 0 >ipv4/conf/all/rp_filter
            echo 0 >ipv4/conf/{name}/rp_filter
            if [ -d ipv6/conf/{name} ]; then
                cd ipv6/conf/{name}
                echo 1 >addr_gen_mode; echo 0 >accept_ra; echo 0 >accept_dad
                echo {int(not ipv6)} >disable_ipv6
            fi
            exec ip link set {name} mtu {port.mtu} promisc off up
            """,
            undo=f"[ ! -e /sys/class/net/{name} ] || ip link set {name} down",
        )
        self.ip = ""
        if port.address:
            self.add_address(port.address)

    def add_address(self, address: str) -> None:
        self.guest.run(f"exec ip address add {address} dev {self.name}")
        self.ip = address.split("/")[0]

    def addresses(self) -> list[str]:
        return re.findall(r"inet6? (\S+)", self.guest.run(f"exec ip address show dev {self.name}"))

    def route(self, destination: str, via: str | None = None) -> None:
        gateway = f"via {via} dev {self.name} onlink" if via else f"dev {self.name}"
        self.guest.run(f"exec ip route add {destination} {gateway}")

    def pin(self, ip: str, mac: str) -> None:
        """Add a static ARP or neighbour entry."""
        if self._has_ip_neigh(ip):
            self.guest.run(f"exec ip neigh replace {ip} lladdr {mac} dev {self.name} nud permanent")
        else:
            self.guest.run(f"arp -i {self.name} -s {ip} {mac}")

    def unpin(self, ip: str) -> None:
        if self._has_ip_neigh(ip):
            self.guest.run(f"exec ip neigh del {ip} dev {self.name}")
        else:
            self.guest.run(f"arp -i {self.name} -d {ip}")

    def neighbour(self, ip: str) -> str | None:
        """The MAC that the guest has for an IPv4 address."""
        table = self.guest.run("exec cat /proc/net/arp")
        entry = re.search(rf"^{re.escape(ip)} +\S+ +0x[26] +(\S+) .* {self.name}$", table, re.M)
        return entry[1] if entry else None

    def serving(self, subport: Port) -> "Nic":
        """The same NIC, as the end of a trunk's subport."""
        twin = copy.copy(self)
        twin.port = subport
        return twin

    def take_all_frames(self) -> None:
        """Or else virtio drops foreign MACs, and VLAN tags that the guest has not asked for."""
        self.guest.run(f"ip link set {self.name} promisc on")

    def counters(self) -> tuple[Counters, Counters]:
        """Received and sent."""
        files = "rx_packets", "rx_bytes", "tx_packets", "tx_bytes"
        said = self.guest.shell.peek(*(f"/sys/class/net/{self.name}/statistics/{f}" for f in files))
        if not all(said):
            raise GuestError(self.guest.name, f"its NIC {self.name} ({self.mac}) is gone")
        numbers = [int(line) for line in said]
        return Counters(*numbers[:2]), Counters(*numbers[2:])

    def _has_ip_neigh(self, ip: str) -> bool:
        choices = ["iproute2"] if ":" in ip else ["iproute2", "arp"]
        return self.guest.require(*choices) == "iproute2"
