# SPDX-License-Identifier: Apache-2.0
"""A guest's NIC, found by its MAC: names change with attach, detach and reboot."""

import copy
import ipaddress
import re
import unittest
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import netaddr

from unaddressed_tempest_plugin import causes, waiting
from unaddressed_tempest_plugin.guest import daemons
from unaddressed_tempest_plugin.guest.nic_setup import Setup, addresses_in, network
from unaddressed_tempest_plugin.guest.shell import GuestError
from unaddressed_tempest_plugin.guest.vm import Guest

_T = TypeVar("_T")


@dataclass(frozen=True)
class Port:
    """What a guest and a diagnosis need to know of a Neutron port.

    id, mac: the port's.
    network: its network's name in messages, such as net1.
    mtu: its network's.
    address: its fixed IP with the prefix length, or None if it is unaddressed.
    existing: its network is the operator's, and so has other users.
    """

    id: str
    mac: str
    network: str
    mtu: int
    address: str | None = None
    existing: bool = False

    def require_own_network(self, action: str) -> None:
        """Skip the test if others use the network. Call it before all that could disturb them.

        action: ends the words "this test would".
        """
        if self.existing:
            raise unittest.SkipTest(
                f"this test would {action} on {self.network}, which could disturb that network's "
                "users: it runs when [unaddressed] net1_network and net2_network are not set"
            )


class NicError(causes.Disproved):
    """An unaddressed port's NIC did not come to its guest, or did not leave."""

    unaffected_claims = ("N2",)

    def __init__(self, message: str, guest: Guest, port: Port) -> None:
        super().__init__(message)
        self.guest, self.port = guest, port


class AddressError(causes.AllocationError):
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
    _await(guest, port, what, lambda: port.mac not in names(guest), timeout)


def give_addresses(one: "Nic", other: "Nic", cidr: netaddr.IPNetwork) -> None:
    """Let two NICs reach each other, by addresses that are outside the pools of our subnets.

    They get host routes, since the image may have set up another NIC in the same range.
    """
    one.add_address(f"{cidr[-2]}/32")
    other.add_address(f"{cidr[-3]}/32")
    one.route(other.ip)
    other.route(one.ip)


def _await_name(guest: Guest, port: Port) -> str:
    def look() -> str:
        found = names(guest)
        if port.mac in found and guest.tool("udevadm"):
            # udev renames a NIC that was just plugged in, and starts daemons for it.
            guest.shell.builtins("[ ! -e /run/udev/queue ] || udevadm settle --timeout=30")
            found = names(guest)
        return found.get(port.mac, "")

    return _await(guest, port, f"a NIC with MAC {port.mac} in {guest.name}", look, 60)


def _await(guest: Guest, port: Port, what: str, look: Callable[[], _T], timeout: float) -> _T:
    try:
        return waiting.until(what, look, timeout)
    except waiting.Timeout:
        problem = f"waited {timeout:g} s for {what}; it has {names(guest)}"
        if port.address:
            raise GuestError(guest.name, problem) from None
        raise NicError(problem, guest, port) from None


class Nic:
    """A data NIC. Making one brings it up with its port's address, if any, and no other.

    It raises AddressError if the port has no address, but the NIC got one from the cloud.

    guest: the guest that has it.
    port: the port that it is plugged into.
    ipv6: leave IPv6 on, but with no automatic address.
    """

    def __init__(self, guest: Guest, port: Port, ipv6: bool = False) -> None:
        self.guest, self.port, self.mac = guest, port, port.mac
        name = self.name = _await_name(guest, port)
        if not port.address:
            self._assert_no_address_from_the_cloud()  # first: a daemon may remove it
        daemons.release(guest, name)
        # Down and flush come first, since they wipe routes and neighbours. The NIC uses only its
        # own addresses in ARP: another of the guest's may be somebody else's on this network.
        guest.change(
            f"""
            ip link set {name} down
            ip address flush dev {name}
            cd /proc/sys/net
            echo 0 >ipv4/conf/all/rp_filter
            echo 0 >ipv4/conf/{name}/rp_filter
            echo 1 >ipv4/conf/{name}/arp_ignore; echo 2 >ipv4/conf/{name}/arp_announce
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
        """Add an address, which becomes `ip`.

        address: with its prefix length.
        """
        if address != self.port.address:
            self.port.require_own_network("use an address that Neutron did not give it")
        self.guest.run(f"exec ip address add {address} dev {self.name}")
        self._setup.addresses.add(ipaddress.ip_interface(address))
        self.ip = address.split("/")[0]

    def remove_address(self, address: str) -> None:
        """Take away one that `add_address` gave it. With the last, its routes go too.

        address: with its prefix length.
        """
        self.guest.run(f"exec ip address del {address} dev {self.name}")
        self._setup.addresses.discard(ipaddress.ip_interface(address))
        if not self._setup.addresses:
            self._setup.routes.clear()

    def addresses(self) -> list[str]:
        """All that the NIC has now, with their prefix lengths."""
        return list(addresses_in(self._show()))

    def route(self, destination: str, via: str | None = None) -> None:
        """Add a route out of this NIC.

        destination: an address, a range, or "default".
        via: the gateway, if any. It need not be in a subnet of the NIC.
        """
        gateway = f"via {via} dev {self.name} onlink" if via else f"dev {self.name}"
        self.guest.run(f"exec ip route add {destination} {gateway}")
        self._setup.routes.add(network(destination, 6 if ":" in (via or "") else 4))

    def pin(self, ip: str, mac: str) -> None:
        """Add a static ARP or neighbour entry.

        ip, mac: the neighbour's addresses.
        """
        if self._has_ip_neigh(ip):
            self.guest.run(f"exec ip neigh replace {ip} lladdr {mac} dev {self.name} nud permanent")
        else:
            self.guest.run(f"arp -i {self.name} -s {ip} {mac}")
        self._setup.neighbours[ipaddress.ip_address(ip)] = mac.lower()

    def unpin(self, ip: str) -> None:
        """Remove an entry that `pin` added.

        ip: the neighbour's address.
        """
        self._setup.neighbours.pop(ipaddress.ip_address(ip), None)
        if self._has_ip_neigh(ip):
            self.guest.run(f"exec ip neigh del {ip} dev {self.name}")
        else:
            self.guest.run(f"arp -i {self.name} -d {ip}")

    def neighbour(self, ip: str) -> str | None:
        """The MAC in the guest's ARP table, if it has one.

        ip: the neighbour's IPv4 address.
        """
        table = self.guest.run("exec cat /proc/net/arp")
        entry = re.search(rf"^{re.escape(ip)} +\S+ +0x[26] +(\S+) .* {self.name}$", table, re.M)
        return entry[1] if entry else None

    def serving(self, subport: Port) -> "Nic":
        """The same NIC, as the end of another port.

        subport: a subport of the trunk whose parent is this NIC's port.
        """
        nic = copy.copy(self)
        nic.port = subport
        return nic

    def counters(self) -> tuple[Counters, Counters]:
        """What the NIC has received, and what it has sent."""
        files = "rx_packets", "rx_bytes", "tx_packets", "tx_bytes"
        said = self.guest.shell.peek(*(f"/sys/class/net/{self.name}/statistics/{f}" for f in files))
        if not all(said):
            raise GuestError(self.guest.name, f"its NIC {self.name} ({self.mac}) is gone")
        numbers = [int(line) for line in said]
        return Counters(*numbers[:2]), Counters(*numbers[2:])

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

    def _assert_no_address_from_the_cloud(self) -> None:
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
