# SPDX-License-Identifier: Apache-2.0
"""The guest images. Each is one qcow2 that boots by BIOS, made from Debian's packages.

The host only unpacks a tree of packages. The scripts here run inside that tree, with its tools:
they fill /target with the guest's root file system, and pack it into a disk.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

from unaddressed_lab import host

SOURCES = Path(__file__).parent
TOOLS_SUITE = "trixie"
PROGRAMS = {"mmdebstrap": "mmdebstrap", "qemu-img": "qemu-utils"}


@dataclass(frozen=True)
class Guest:
    user: str
    ram_mb: int
    disk_gb: int
    max_bytes: int | None = None
    systemd: bool = False  # a whole Debian system with cloud-init, in place of BusyBox
    packages: tuple[str, ...] = ()  # installed beside those of systemd.txt
    suite: str = TOOLS_SUITE  # of those packages. The kernel is always the tools' suite's


GUESTS = {
    "tiny": Guest("tiny", ram_mb=192, disk_gb=1, max_bytes=40_000_000),
    "busybox": Guest("cirros", ram_mb=192, disk_gb=1, max_bytes=40_000_000),
    "debian": Guest("debian", ram_mb=256, disk_gb=1, systemd=True),
    "networkd": Guest("debian", ram_mb=256, disk_gb=1, systemd=True),
    "networkmanager": Guest(
        "debian", ram_mb=256, disk_gb=1, systemd=True, packages=("network-manager",)
    ),
    "debian-12": Guest(
        "debian",
        ram_mb=384,
        disk_gb=1,
        systemd=True,
        packages=("iptables", "keepalived", "netplan.io", "socat", "tcpdump"),
        suite="bookworm",
    ),
}


def _include(listing: str, *more: str) -> str:
    return "--include=" + ",".join([*(SOURCES / listing).read_text().split(), *more])


def build(name: str, folder: Path, log: Path) -> None:
    """Make disk.qcow2 in an empty folder."""
    guest, tree, image = GUESTS[name], folder / "tree", folder / "disk.qcow2"
    host.require_space(folder, 2000 if guest.systemd else 600)
    try:
        host.mmdebstrap(["--variant=extract", _include("tools.txt")], tree, log, TOOLS_SUITE)
        for merged in "bin", "sbin", "lib", "lib64":
            if not (tree / merged).exists():
                (tree / merged).symlink_to(f"usr/{merged}")
        shutil.copytree(SOURCES, tree / "src")
        if guest.systemd:
            packages = _include("systemd.txt", *guest.packages)
            options = ["--variant=apt", packages, "--dpkgopt=force-unsafe-io"]
            host.mmdebstrap(options, tree / "target", log, guest.suite)
        env = {"PATH": "/usr/sbin:/usr/bin", "TMPDIR": "/tmp", "LC_ALL": "C"}
        host.run(["chroot", tree, "busybox", "sh", "/src/build.sh", name, guest.user], log, env)
        host.run(["qemu-img", "convert", "-cfraw", "-Oqcow2", tree / "disk.raw", image], log)
    finally:
        host.remove(tree)

    size = image.stat().st_size
    if guest.max_bytes and size > guest.max_bytes:
        image.unlink()
        raise host.LabError(
            f"the {name} image has {size} bytes, and {guest.max_bytes} is its limit"
        )
