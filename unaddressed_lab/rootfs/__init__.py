"""The Debian root file system that has OpenStack in it. The lab only ever reads it."""

import os
import shutil
from pathlib import Path

import uv

from unaddressed_lab import host

SOURCES = Path(__file__).parent


def build(folder: Path, log: Path) -> None:
    host.require_space(folder, 3500)
    packages = ",".join((SOURCES / "packages.txt").read_text().split())
    options = ["--variant=apt", f"--include={packages}", f"--dpkgopt={SOURCES / 'dpkg.cfg'}"]
    host.mmdebstrap([*options, "--skip=cleanup/apt/lists"], folder, log)

    trusted = os.environ.get("SSL_CERT_FILE") or "/etc/ssl/certs/ca-certificates.crt"
    shutil.copy(trusted, folder / "tmp/ca.pem")
    for file in uv.find_uv_bin(), SOURCES / "pins.txt", SOURCES / "install.sh":
        shutil.copy(file, folder / "tmp")
    env = {"PATH": "/usr/sbin:/usr/bin", "TMPDIR": "/tmp"}
    script = 'mount -t proc proc "$0/proc" && exec chroot "$0" sh /tmp/install.sh'
    host.run(["sh", "-c", script, folder], log, env)
