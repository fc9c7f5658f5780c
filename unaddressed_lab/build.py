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


def system(cache: Cache) -> Path:
    return cache.built("rootfs", [rootfs.SOURCES], rootfs.build)


def image(cache: Cache, name: str) -> Path:
    make = functools.partial(guests.build, name)
    return cache.built(f"guest-{name}", [guests.SOURCES], make) / "disk.qcow2"


def databases(cache: Cache, root: Path) -> Path:
    """A /var with the services' databases and keys in it."""
    sources = [
        rootfs.SOURCES,
        sandbox.INSIDE / "databases.sh",
        render.TEMPLATES / "base/controller/etc",
        render.TEMPLATES / "macros.j2",
        Path(__file__).with_name("shape.py"),
    ]
    return cache.built("databases", sources, functools.partial(_sync, root)) / "hosts/host1/var"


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


def _sync(root: Path, folder: Path, log: Path) -> None:
    lay_out(folder, root, Shape())
    host.run(sandbox.command(root, folder, "sh", "/lab/inside/databases.sh"), log)
