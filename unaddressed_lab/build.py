# SPDX-License-Identifier: Apache-2.0
"""What the lab builds once and keeps: the root file system, the databases, the guest images."""

import functools
import shutil
from pathlib import Path

from unaddressed_lab import guests, host, render, rootfs, sandbox
from unaddressed_lab.cache import Cache
from unaddressed_lab.shape import Shape

PROGRAMS = {
    "mmdebstrap": "mmdebstrap",
    "nsenter": "util-linux",
    "setpriv": "util-linux",
    "unshare": "util-linux",
    **guests.PROGRAMS,
}


def system(cache: Cache, release: str) -> Path:
    make = functools.partial(rootfs.build, release=release)
    return cache.built(f"rootfs-{release}", rootfs.sources(release), make)


def image(cache: Cache, name: str) -> Path:
    make = functools.partial(guests.build, name)
    sources = [guests.SOURCES, Path(host.__file__)]
    return cache.built(f"guest-{name}", sources, make) / "disk.qcow2"


def databases(cache: Cache, root: Path, release: str) -> Path:
    """A /var with the services' databases and keys in it."""
    shape = Shape(release=release)
    settings = render.Renderer(shape).etc(shape.machines[0])
    sources = [
        *rootfs.sources(release),
        *(sandbox.INSIDE / name for name in ("databases.sh", "enter.sh")),
        *(Path(file) for file in (__file__, sandbox.__file__)),
        repr(sorted(settings.items())),
    ]

    def make(folder: Path, log: Path) -> None:
        lay_out(folder, root, shape)
        make_databases(folder, root, log)

    return cache.built(f"databases-{release}", sources, make) / "hosts/host1/var"


def make_databases(state: Path, root: Path, log: Path) -> None:
    """Fill the first host's /var, in a folder that lay_out() made."""
    host.run(sandbox.command(root, state, "sh", "/lab/inside/databases.sh"), log)


def lay_out(state: Path, root: Path, shape: Shape) -> None:
    """Make the folder that is /lab in the sandbox, and holds each host's /etc and /var."""
    host.require_space(state.parent, 1000)
    for folder in "logs", "ready":
        (state / folder).mkdir(parents=True)
    shutil.copytree(sandbox.INSIDE, state / "inside")
    for machine in shape.machines:
        home = state / "hosts" / machine.name
        shutil.copytree(root / "etc", home / "etc", symlinks=True)
        for folder in "cache", "log", "tmp", "lib/nova/instances", "lib/neutron":
            (home / "var" / folder).mkdir(parents=True)
        (home / "var/run").symlink_to("../run")
    render.Renderer(shape).write_cloud(state)
