# SPDX-License-Identifier: Apache-2.0
"""Which cloud to make, and its fixed addresses: all from documentation and benchmark ranges."""

import shlex
import uuid
from dataclasses import dataclass

from unaddressed_lab import backends, releases

# The lab cannot be reached from outside its namespaces, so its password guards nothing.
PASSWORD = "sealed-lab"
CONTROLLER = "198.18.254.1"
BALANCER = "198.18.254.100"
EXTERNAL = "203.0.113.0/24"
GATEWAY = "203.0.113.1/24"
ADMIN = {
    "OS_AUTH_URL": f"http://{CONTROLLER}:5000/v3",
    "OS_USERNAME": "admin",
    "OS_PASSWORD": PASSWORD,
    "OS_PROJECT_NAME": "admin",
    "OS_USER_DOMAIN_ID": "default",
    "OS_PROJECT_DOMAIN_ID": "default",
    "OS_REGION_NAME": "RegionOne",
    "OS_INTERFACE": "internal",
}


def fixed_id(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"unaddressed-lab/{name}"))


@dataclass(frozen=True)
class Host:
    name: str
    address: str
    tunnel: str
    uuid: str


@dataclass(frozen=True)
class Shape:
    backend: str = "ovn"
    hosts: int = 1
    connectivity: str = "l2"
    segments: bool = True
    guest: str = "tiny"
    forwarder: str | None = None
    release: str = ""  # by default the newest that has the backend
    sources: tuple[str, ...] = ()  # checkouts, by their absolute paths
    patches: tuple[str, ...] = ()  # patch files, likewise
    production: bool = False
    diskless: bool = False

    def __post_init__(self) -> None:
        if not self.release:
            newest = backends.facts(self.backend).get("only_release", releases.DEFAULT)
            object.__setattr__(self, "release", newest)

    @property
    def public(self) -> str:
        """How each public endpoint starts. The services call each other at the controller."""
        return f"https://{BALANCER}" if self.production else f"http://{CONTROLLER}"

    @property
    def machines(self) -> list[Host]:
        """The first is the controller too."""
        return [
            Host(f"host{n}", f"198.18.254.{n}", f"198.18.255.{n}", fixed_id(f"host{n}"))
            for n in range(1, self.hosts + 1)
        ]

    @property
    def images(self) -> list[str]:
        stock = ["debian-12"] if self.production else []
        return sorted({self.guest, self.forwarder or self.guest, *stock})

    def why_impossible(self) -> str | None:
        """What is wrong with these flags together, if anything."""
        release, backend = releases.facts(self.release), backends.facts(self.backend)
        if (only := backend.get("only_release", self.release)) != self.release:
            return f"--backend {self.backend} needs --release {only}: {self.release} lacks it"
        reason = release.get("only_one_host")
        if reason and self.hosts > 1 and "kernel_data_path" not in backend:
            return f"--release {self.release} needs --hosts 1, since {reason}"
        if self.diskless and "has_cinder" not in release:
            return f"--diskless needs --release {releases.DEFAULT}: {self.release} has no Cinder"
        return None

    def __str__(self) -> str:
        flags = [f"--backend {self.backend}", f"--hosts {self.hosts}"]
        flags += [f"--connectivity {self.connectivity}", f"--guest {self.guest}"]
        flags += [f"--forwarder {self.forwarder}"] if self.forwarder else []
        flags += ["--production"] if self.production else []
        flags += ["--diskless"] if self.diskless else []
        flags += [] if self.segments else ["--without-segments"]
        flags += [] if self.release == releases.DEFAULT else [f"--release {self.release}"]
        flags += [f"--source {shlex.quote(folder)}" for folder in self.sources]
        return " ".join(flags + [f"--patch {shlex.quote(file)}" for file in self.patches])
