"""A guest's NIC, found by its MAC: names change with attach, detach and reboot."""

import copy
import ipaddress
import re
from dataclasses import dataclass
from typing import NamedTuple

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.guest import daemons
from unaddressed_tempest_plugin.guest.nic_setup import Setup, addresses_in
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


class AddressError(AssertionError):
    """The cloud gave an address to a NIC whose port has none. `network` is the port's network."""

    def __init__(self, message: str, network: str) -> None:
        super().__init__(message)
        self.network = network


class Counters(NamedTuple):
    packets: int
    bytes: int


def names(guest: Guest) -> dict[str, str]:
    """The guest's NICs, by MAC. Bridges are left out, since they copy a NIC's MAC."""
    listing = guest.run(
        "cd /sys/class/net; for nic in *; do"
        " if [ ! -d $nic/bridge ] && read mac <$nic/address; then echo $mac $nic; fi;"
        " done 2>/dev/null"
    )
    return dict(re.findall(r"^(\S+) (\S+)$", listing, re.M))


def await_removal(guest: Guest, port: Port, timeout: float) -> None:
    what = f"the NIC with MAC {port.mac} to leave {guest.name}"
    waiting.until(what, lambda: names(guest), timeout, lambda nics: port.mac not in nics)


def _await_name(guest: Guest, port: Port) -> str:
    def look() -> dict[str, str]:
        found = names(guest)
        if port.mac in found and guest.tool("udevadm"):
            # udev renames a NIC that was just plugged in, and starts daemons for it.
            guest.shell.builtins("[ ! -e /run/udev/queue ] || udevadm settle --timeout=30")
            found = names(guest)
        return found

    what = f"a NIC with MAC {port.mac} in {guest.name}"
    return waiting.until(what, look, 60, lambda nics: port.mac in nics)[port.mac]


class Nic:
    """A data NIC. Making one brings it up with its port's address, if any, and no other.

    It raises AddressError if the port has no address, but the NIC got one from the cloud.

    ipv6: leave IPv6 on, but with no automatic address.
    """

    def __init__(self, guest: Guest, port: Port, ipv6: bool = False) -> None:
        self.guest, self.port, self.mac = guest, port, port.mac
        name = self.name = _await_name(guest, port)
        if not port.address:
            self._refuse_addresses_from_the_cloud()  # first: a daemon that lets go removes them
        daemons.release(guest, name)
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
        (index,) = guest.shell.peek(f"/sys/class/net/{name}/ifindex")
        guest.nics[port.mac] = Setup(name, index, port.mtu)
        self.ip = ""
        if port.address:
            self.add_address(port.address)

    def add_address(self, address: str) -> None:
        """Add an address, given with its prefix length."""
        self.guest.run(f"exec ip address add {address} dev {self.name}")
        self._setup.addresses.add(ipaddress.ip_interface(address))
        self.ip = address.split("/")[0]

    def addresses(self) -> list[str]:
        """All that the NIC has now, with their prefix lengths."""
        return list(addresses_in(self._show()))

    def route(self, destination: str, via: str | None = None) -> None:
        """Add a route out of this NIC. The gateway `via` need not be in a subnet of the NIC."""
        gateway = f"via {via} dev {self.name} onlink" if via else f"dev {self.name}"
        self.guest.run(f"exec ip route add {destination} {gateway}")
        self._setup.add_route(destination, via)

    def pin(self, ip: str, mac: str) -> None:
        """Add a static ARP or neighbour entry."""
        if self._has_ip_neigh(ip):
            self.guest.run(f"exec ip neigh replace {ip} lladdr {mac} dev {self.name} nud permanent")
        else:
            self.guest.run(f"arp -i {self.name} -s {ip} {mac}")
        self._setup.neighbours[ipaddress.ip_address(ip)] = mac.lower()

    def unpin(self, ip: str) -> None:
        """Remove an entry that `pin` added."""
        self._setup.neighbours.pop(ipaddress.ip_address(ip), None)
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
        """Turn promiscuous mode on. Without it, virtio drops other MACs and unknown VLAN tags."""
        self.guest.run(f"ip link set {self.name} promisc on")

    def counters(self) -> tuple[Counters, Counters]:
        """What the NIC has received, and what it has sent."""
        files = "rx_packets", "rx_bytes", "tx_packets", "tx_bytes"
        said = self.guest.shell.peek(*(f"/sys/class/net/{self.name}/statistics/{f}" for f in files))
        if not all(said):
            raise GuestError(self.guest.name, f"its NIC {self.name} ({self.mac}) is gone")
        numbers = [int(line) for line in said]
        return Counters(*numbers[:2]), Counters(*numbers[2:])

    def dropped(self) -> int:
        """The count of frames that reached the NIC, and that the guest's kernel then dropped.

        Frames of a protocol that the guest does not know are counted too.
        """
        (said,) = self.guest.shell.peek(f"/sys/class/net/{self.name}/statistics/rx_dropped")
        if not said:
            raise GuestError(self.guest.name, f"its NIC {self.name} ({self.mac}) is gone")
        return int(said)

    def verify(self) -> None:
        """Raise GuestError if the guest itself has changed what was set up on this NIC.

        Loss of carrier and an unplugged NIC are the cloud's doing, and so raise nothing.
        """
        setup = self._setup
        if not setup.active:  # the guest was reset, or has booted again
            return
        if not (name := names(self.guest).get(self.mac)):
            return
        if self.guest.shell.peek(f"/sys/class/net/{name}/ifindex") != [setup.index]:
            return  # unplugged, and plugged in again
        changes = [f"{daemon} manages it again" for daemon in daemons.managing(self.guest, name)]
        changes += setup.changes(self.guest.run, name)
        if changes:
            nic = f"its NIC {setup.name} ({self.port.network})"
            raise GuestError(
                self.guest.name, f"{nic} changed during the test: {'; '.join(changes)}"
            )

    @property
    def _setup(self) -> Setup:
        """What was set up since the guest booted. All objects for one NIC share it."""
        nothing = Setup(self.name, "", self.port.mtu, active=False)
        return self.guest.nics.setdefault(self.mac, nothing)

    def _show(self) -> str:
        return self.guest.run(f"exec ip address show dev {self.name}")

    def _refuse_addresses_from_the_cloud(self) -> None:
        ours, shown = self._setup.addresses, self._show()
        foreign = [
            text
            for text, address in addresses_in(shown).items()
            if address not in ours and not address.ip.is_link_local
        ]
        if foreign:
            raise AddressError(
                f"{self.guest.name}'s NIC {self.name} on {self.port.network} got the address "
                f"{', '.join(foreign)} from the cloud, but its port {self.port.id} must have none\n"
                "Look for a DHCP server or router advertisements on that network, and for the "
                f"address in the server's network_data.json. The guest shows:\n{shown.rstrip()}",
                self.port.network,
            )

    def _has_ip_neigh(self, ip: str) -> bool:
        choices = ["iproute2"] if ":" in ip else ["iproute2", "arp"]
        return self.guest.require(*choices) == "iproute2"
