# SPDX-License-Identifier: Apache-2.0
"""Setting a NIC up: addresses that it already has, DHCP clients, and later changes by the guest."""

import shutil

import netns
import pytest
from scenes import A1, IP1, running_nat

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.appliances.bridge import Bridge
from unaddressed_tempest_plugin.guest import daemons
from unaddressed_tempest_plugin.guest.nic import AddressError, Nic, Port
from unaddressed_tempest_plugin.guest.shell import GuestError

pytestmark = pytest.mark.root
PEER = "02:00:00:00:00:99"


def left(world, address=None, ipv6=False):
    port = Port("middle-net1", world.macs[1], "net1", netns.MTU, address)
    return Nic(world.guests["middle"], port, ipv6)


@pytest.mark.parametrize(
    "given", ["192.0.2.9/24", "192.0.2.9/24 valid_lft 600 preferred_lft 600", "2001:db8::9/128"]
)
def test_an_address_from_the_cloud(world, given):
    world.inside("middle", f"ip address add {given} dev net1")
    for _ in range(2):  # it is not flushed, so the next test sees it too
        with pytest.raises(AddressError) as caught:
            left(world)
    first_line = str(caught.value).splitlines()[0]
    assert f"middle's NIC net1 on net1 got the address {given.split()[0]} " in first_line
    assert caught.value.network == "net1"


def test_a_prefix_from_a_router_advertisement(world):
    world.inside("middle", "echo 0 >/proc/sys/net/ipv6/conf/net1/accept_dad; ip link set net1 up")
    advertisement = bytes.fromhex(
        "86000000 40000000 00000000 00000000"  # from a router that offers no default route
        "030440c0 00000e10 00000e10 00000000 20010db8 00070000 00000000 00000000"  # 2001:db8:7::/64
    )
    first, middle = world.guests["first"], world.guests["middle"]
    first.run("echo 0 >/proc/sys/net/ipv6/conf/net1/accept_dad; ip link set net1 up")
    hop_limit = "setsockopt-int=41:18:255"
    send = (
        f"socat -u {first.file(advertisement)} 'IP6-SENDTO:[ff02::1]:58,if=net1,{hop_limit}' || :"
    )

    def advertise():
        first.run(send)
        return middle.run("ip address show dev net1")

    waiting.until("SLAAC", advertise, 20, lambda shown: "2001:db8:7:" in shown, 0.1)
    with pytest.raises(AddressError, match="2001:db8:7:"):
        left(world)


@pytest.mark.parametrize("tools", ["tiny", "cirros"])
def test_addresses_that_are_no_fault(make_world, tools):
    world = make_world(middle=tools)
    world.inside("middle", "for a in 169.254.3.4/16 fe80::9/64; do ip a add $a dev net1; done")
    nic = left(world, ipv6=True)
    assert nic.addresses() == []
    nic.add_address("192.0.2.7/24")
    nic.add_address("2001:DB8:0::7/64")
    assert left(world).addresses() == []
    left(world, "192.0.2.8/24")
    nic.guest.reset()
    assert left(world).addresses() == []


def test_our_address_is_no_excuse_once_it_was_flushed(world):
    left(world).add_address("192.0.2.7/24")
    left(world)
    world.inside("middle", "ip address add 192.0.2.7/24 dev net1")
    with pytest.raises(AddressError):
        left(world)


def test_an_addressed_port_may_have_its_address_already(world):
    world.inside("middle", "ip address add 192.0.2.7/24 dev net1")
    assert left(world, "192.0.2.7/24").addresses() == ["192.0.2.7/24"]


@pytest.mark.parametrize("tools", ["tiny", "cirros"])
def test_verify_names_what_the_guest_changed(make_world, tools):
    world = make_world(middle=tools)
    for change, words in [
        ("ip link set net1 down", "it was set down"),
        ("ip link set net1 mtu 1500", "its MTU is 1500, not 1400"),
        ("ip address flush dev net1", "the address 192.0.2.7/24 is gone"),
        ("ip address add 169.254.3.4/16 dev net1", "gave itself the address 169.254.3.4/16"),
        ("ip route del 198.51.100.2", "the route to 198.51.100.2/32 is gone"),
        ("ip route del 192.0.2.0/24", "the route to 192.0.2.0/24 is gone"),
        ("ip route del 2001:db8::2", "the route to 2001:db8::2/128 is gone"),
        (f"ip neigh del {IP1} dev net1", f"the static neighbour {IP1} at {PEER} is gone"),
        ("ip link set net1 down; ip link set net1 name ens4 up", "it was renamed to ens4"),
    ]:
        nic = left(world, "192.0.2.7/24", ipv6=True)
        nic.route("198.51.100.2", via=IP1)
        nic.route("2001:db8::2")
        nic.pin(IP1, PEER)
        nic.verify()
        world.inside("middle", change)
        with pytest.raises(GuestError, match=rf"in the guest middle.*NIC net1 \(net1\).*{words}"):
            nic.verify()


def test_verify_sees_a_lost_ipv6_neighbour(world):
    nic = left(world, ipv6=True)
    nic.pin("2001:db8:0::2", PEER)
    nic.verify()
    world.inside("middle", "ip neigh del 2001:db8::2 dev net1")
    with pytest.raises(GuestError, match="static neighbour 2001:db8::2"):
        nic.verify()


def test_verify_allows_what_the_cloud_and_the_tests_do(world):
    line = running_nat(world).line
    bridge = Bridge(line)
    for step in [
        lambda: line.first.unpin(A1),
        bridge.start,
        bridge.stop,
        lambda: world.switch("ip link set middle-net1 down; ip link set first-net1 down"),
        lambda: world.switch("ip link set middle-net1 up; ip link set first-net1 up"),
        lambda: world.inside("middle", "ip address add 192.0.2.9/24 dev net1"),  # as a lease would
        lambda: world.switch("ip link del middle-net2"),
        line.left.guest.reset,
    ]:
        step()
        assert [nic.verify() for nic in line] == [None] * 4


def test_only_the_dhcp_client_of_this_nic_is_stopped(world):
    guest = world.guests["middle"]
    (world.folder / "tiny/udhcpc").symlink_to(shutil.which("busybox"))
    guest.run("mount -t proc proc /proc; ip link set net1 up")  # with this guest's process ids

    def client(nic):
        job = guest.spawn(f"udhcpc -f -s /bin/true -i{nic}")
        waiting.until("udhcpc", lambda: daemons.managing(guest, nic), 20, interval=0.05)
        return job

    management, data = client("mgmt"), client("net1")
    nic = left(world)
    waiting.until("udhcpc to end", data.code, 20, interval=0.05)
    assert management.code() is None
    nic.verify()
    client("net1")
    with pytest.raises(GuestError, match="udhcpc manages it again"):
        nic.verify()
