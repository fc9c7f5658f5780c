# SPDX-License-Identifier: Apache-2.0
"""The Debian root file system that has OpenStack in it. The lab only ever reads it."""

import os
import shutil
from pathlib import Path

import uv

from unaddressed_lab import host, releases

SOURCES = Path(__file__).parent


def sources(release: str) -> list[Path | str]:
    """All that build() depends on."""
    own = releases.FOLDER / release
    suite = releases.facts(release)["suite"]
    return [SOURCES, Path(host.__file__), own / "packages.txt", own / "pins.txt", suite]


def build(folder: Path, log: Path, release: str) -> None:
    host.require_space(folder, 3500)
    own = releases.FOLDER / release
    lists = SOURCES / "packages.txt", own / "packages.txt"
    packages = ",".join(name for file in lists for name in file.read_text().split())
    options = ["--variant=apt", f"--include={packages}", f"--dpkgopt={SOURCES / 'dpkg.cfg'}"]
    suite = releases.facts(release)["suite"]
    host.mmdebstrap([*options, "--skip=cleanup/apt/lists"], folder, log, suite)

    add_installer(folder / "tmp", release)
    shutil.copy(SOURCES / "install.sh", folder / "tmp")
    env = {"PATH": "/usr/sbin:/usr/bin", "TMPDIR": "/tmp"}
    script = 'mount -t proc proc "$0/proc" && exec chroot "$0" sh /tmp/install.sh'
    host.run(["sh", "-c", script, folder], log, env)


def add_installer(folder: Path, release: str) -> None:
    """Put uv, the host's trusted certificates (ca.pem) and the release's pins.txt in a folder."""
    trusted = os.environ.get("SSL_CERT_FILE") or "/etc/ssl/certs/ca-certificates.crt"
    shutil.copy(trusted, folder / "ca.pem")
    for file in uv.find_uv_bin(), releases.FOLDER / release / "pins.txt":
        shutil.copy(file, folder)
