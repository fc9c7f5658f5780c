# SPDX-License-Identifier: Apache-2.0
"""The user data, run by BusyBox in a guest that has an /etc of its own."""

import shutil

import pytest

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.guest import user_data

pytestmark = pytest.mark.root
SHADOW = "root::1:0:::::\ncirros:$1$salt$hash:1:0:::::\n"
LOCKED = "root:*:1:0:::::\ncirros:*:1:0:::::\n"


@pytest.fixture
def guest(make_world):
    world = make_world("cirros")
    for name in "sed", "seq", "sleep", "sync", "chmod":
        (world.folder / "cirros" / name).symlink_to(shutil.which("busybox"))
    (world.folder / "etc/rc3.d").mkdir(parents=True)
    (world.folder / "etc/shadow").write_text(SHADOW)
    guest = world.guests["first"]
    assert guest.run(f"mount --bind {world.folder}/etc /etc; cat /etc/shadow") == SHADOW
    return guest


@pytest.mark.parametrize("is_cirros", [True, False])
def test_passwords_are_locked_and_the_way_out_is_kept(guest, is_cirros):
    (mac,) = guest.shell.peek("/sys/class/net/mgmt/address")
    script = user_data.for_image(is_cirros, mac).removeprefix("#cloud-boothook\n")
    guest.run("ip link set net1 up; ip address add 192.0.2.2/24 dev net1")
    guest.run("ip route add default via 192.0.2.1")
    file = guest.file(script.encode())
    guest.run(f"chmod +x {file}; {file}")
    guest.run("ip route add default via 198.18.0.254 metric 100")  # the lease comes late

    def ways_out():
        return guest.run("ip route get 100.64.0.1; ip route get 203.0.113.1")

    waiting.until("routes", ways_out, 10, lambda shown: shown.count("dev mgmt") == 2, 0.1)
    assert guest.run("cat /etc/shadow") == LOCKED
    assert bool(guest.run("for f in /etc/rc3.d/S*; do [ ! -x $f ] || echo $f; done")) == is_cirros


def test_a_login_locks_the_passwords(guest):
    user_data.lock_passwords(guest.shell)
    assert guest.run("cat /etc/shadow") == LOCKED
