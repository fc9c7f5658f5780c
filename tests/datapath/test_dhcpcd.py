# SPDX-License-Identifier: Apache-2.0
"""Taking NICs from the host's real dhcpcd. Debian 12 has 9.4.1, as CirrOS 0.6 does."""

import shutil

import netns
import pytest

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.guest.nic import Nic, Port

pytestmark = pytest.mark.root
LEASES = {"mgmt": "198.18.0.9", "net1": "192.0.2.9", "net2": "198.51.100.9"}
SETTINGS = "nodelay\nnoarp\nnodev\nnoipv4ll\nipv4only\nscript /bin/true\n"


def serve_dhcp(world):
    """From a further guest, whose end takes the servers with it."""
    world.mtus["mgmt"] = netns.MTU
    for net, address in LEASES.items():
        nic = world.nic("server", net)
        nic.add_address(f"{address}9/24")
        lines = f"interface {net}", f"start {address}", f"end {address}", "opt subnet 255.255.255.0"
        file = nic.guest.file("\n".join([*lines, f"lease_file {nic.guest.file(b'')}", ""]).encode())
        nic.guest.spawn(f"{shutil.which('busybox')} udhcpd -f -a 1 {file}")


@pytest.mark.parametrize("tools", ["cirros", "tiny"])
@pytest.mark.parametrize("daemons", [["-M mgmt net1 net2"], ["mgmt", "net1"]], ids=str)
def test_each_nic_is_left_alone_and_the_management_nic_keeps_its_lease(make_world, tools, daemons):
    world = make_world(middle=tools)
    (world.folder / tools / "dhcpcd").symlink_to(shutil.which("dhcpcd"))
    guest = world.guests["middle"]
    guest.run("mount -t proc proc /proc; mount -t tmpfs run /run; mount -t tmpfs lib /var/lib")
    guest.run("mount -t tmpfs hooks /usr/lib/dhcpcd")  # they would write the host's resolv.conf
    serve_dhcp(world)
    for nics in daemons:
        guest.run(f"dhcpcd -b -f {guest.file(SETTINGS.encode())} {nics} >/dev/null 2>&1")
    leased = [address for net, address in LEASES.items() if net in str(daemons)]
    waiting.until(
        "leases", lambda: guest.run("ip address"), 30, lambda s: all(a in s for a in leased), 0.1
    )

    nics = [
        Nic(guest, Port(net, mac, net, netns.MTU, f"{LEASES[net]}/24"))
        for net, mac in zip(["net1", "net2"], world.macs[1:3], strict=True)
    ]
    for nic in nics:
        nic.pin(f"{nic.ip}0", "02:00:00:00:00:99")
    # A dhcpcd that still had a NIC would ask for a lease as soon as it came up.
    before = [nic.counters()[1] for nic in nics]
    for _ in waiting.ticks(2, 0.2):
        assert [nic.verify() for nic in nics] == [None, None]
    assert [nic.counters()[1] for nic in nics] == before
    assert "dynamic" not in guest.run("ip address show dev net1; ip address show dev net2")

    (management,) = (line for line in guest.run("ip -o address").splitlines() if leased[0] in line)
    is_paused = "T (stopped)" in guest.run("cat /proc/[0-9]*/status || :")
    assert ("dynamic" in management) != is_paused  # it is renewed, or it never expires
