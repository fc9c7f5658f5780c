# SPDX-License-Identifier: Apache-2.0
"""Running programs on the host, and deleting from it, so that nothing is left or harmed."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

# A command behind this prefix dies with us, with all its children and mounts, even on kill -9.
TETHER = ["setpriv", "--pdeathsig=KILL", "unshare", "--pid", "--mount-proc", "--kill-child"]


class LabError(Exception):
    """A problem that the user can act on. It is printed without a traceback."""


def require_root() -> None:
    if os.geteuid() != 0:
        raise LabError("this needs root, to make namespaces: run it again with sudo")


def require_programs(packages: Mapping[str, str]) -> None:
    """Check for programs, given as {program: the Debian package that has it}."""
    missing = {name: package for name, package in packages.items() if not shutil.which(name)}
    if missing:
        fix = " ".join(sorted(set(missing.values())))
        raise LabError(f"cannot find {', '.join(missing)}: apt-get install {fix}")


def require_space(folder: Path, megabytes: int) -> None:
    free = shutil.disk_usage(folder).free // 2**20
    if free < megabytes:
        raise LabError(
            f"the disk of {folder} has {free} MB free and {megabytes} MB are needed: "
            "free some space, or move the cache with UNADDRESSED_LAB_CACHE"
        )


def tail(log: Path, lines: int = 20) -> str:
    last = log.read_text(errors="replace").splitlines()[-lines:]
    return "\n".join([f"Last lines of {log}:", *(f"  {line}" for line in last)])


def run(command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None) -> None:
    """Run a tethered command, with env added to ours, and append its output to log."""
    with log.open("ab") as output:
        code = subprocess.call(
            [*TETHER, *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**os.environ, **(env or {})},
            umask=0o022,
        )
    if code:
        require_space(log.parent, 50)
        raise LabError(f"{log.stem} failed with exit code {code}. {tail(log)}")


def remove(folder: Path) -> None:
    """Delete a folder of ours, if it exists. A mount in it is not ours, so refuse then."""
    for mount in psutil.disk_partitions(all=True):
        if Path(mount.mountpoint).is_relative_to(folder.resolve()):
            raise LabError(
                f"will not clear {folder}, since something is mounted on {mount.mountpoint}: "
                "unmount it"
            )
    if folder.exists():
        shutil.rmtree(folder)


def mmdebstrap(options: Sequence[str], target: Path, log: Path, suite: str) -> None:
    """Make a Debian root file system, from mmdebstrap's own mirror unless one is named."""
    mirror = os.environ.get("UNADDRESSED_LAB_MIRROR", "").split()
    run(["mmdebstrap", "--mode=root", *options, suite, target, *mirror], log)
