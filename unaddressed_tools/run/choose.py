# SPDX-License-Identifier: Apache-2.0
"""Picks an image, a flavor and a network from what the cloud lists. It asks the cloud nothing."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import words
from unaddressed_tools.resources import Flavor, Image, Network

T = TypeVar("T", Image, Flavor, Network)

# The user that each distribution's cloud image comes with, by Glance's os_distro.
_USERS = {
    "almalinux": "almalinux",
    "cirros": "cirros",
    "debian": "debian",
    "fedora": "fedora",
    "rhel": "cloud-user",
    "rocky": "rocky",
    "ubuntu": "ubuntu",
}
# Extra specs that ask for scarce hardware: a GPU, a PCI device, a bare-metal node, huge pages.
_SCARCE = ("resources", "pci_passthrough:", "accel:", "trait", "hw:mem_page_size", "hw:cpu_policy")
_SMALL_IMAGE = 50 * 2**20  # bytes. A larger image is taken for a whole distribution


def named(flag: str, wanted: str, found: Sequence[T]) -> T:
    """The one resource with this id or name."""
    matches = [each for each in found if each.id == wanted]
    matches = matches or [each for each in found if each.name == wanted]
    if len(matches) > 1:
        ids = ", ".join(each.id for each in matches)
        raise BadInput(f"{flag} {wanted}: several have that name. Give one of their ids: {ids}")
    if not matches:
        raise BadInput(f"{flag} {wanted}: there is none of that name or id. {_offer(found)}")
    return matches[0]


def image(found: Sequence[Image]) -> Image:
    """Nothing shows from outside which image has the tools, so only a lone image is taken."""
    active = [each for each in found if each.status == "active"]
    if len(active) != 1:
        raise BadInput(
            "name a Linux image that has iptables or nft, with --image NAME or --image-file F, "
            f"and its user with --ssh-user. {_offer(active)}"
        )
    return active[0]


def ssh_user(image: Image, flag: str = "--ssh-user") -> str:
    if user := image.os_admin_user or _USERS.get(image.os_distro.lower()):
        return user
    raise BadInput(f"image {image.name} does not say who can log in. Name the user with {flag}")


def flavor(
    found: Sequence[Flavor], image: Image, volumes: bool = False, flag: str = "--flavor"
) -> Flavor:
    """The smallest with memory to spare; or else the one with the most memory.

    volumes: whether one with no disk can boot from a volume.
    """
    fitting = _fitting(found, image, volumes)
    if not fitting:
        raise BadInput(
            f"no flavor has the {image.disk} GB of disk and {image.min_ram} MB of memory that "
            f"image {image.name} needs. Use a smaller image, or name a flavor with {flag}"
        )
    # Few images declare min_ram, and a distribution stalls in the smallest flavors.
    roomy = [each for each in fitting if each.ram >= (256 if image.size <= _SMALL_IMAGE else 1024)]
    return roomy[0] if roomy else max(fitting, key=lambda each: each.ram)


def larger_flavor(
    found: Sequence[Flavor], image: Image, first: Flavor, volumes: bool = False
) -> Flavor | None:
    """One that a server of the first flavor can be resized to."""
    for each in _fitting(found, image, volumes):
        gains = each.ram - first.ram, each.disk - first.disk, each.vcpus - first.vcpus
        if any(gains) and min(gains) >= 0:
            return each
    return None


def external_network(found: Sequence[Network], in_use: Collection[str]) -> Network:
    """in_use: the ids of the networks to which the project's routers lead."""
    usable = [each for each in found if each.is_router_external and each.subnet_ids]
    if not usable:
        raise BadInput(
            "there is no external network with a subnet, so guests can get no floating IP. "
            "Name a network on which they can be reached from here, with --ssh-network"
        )
    for candidates in (
        usable,
        [each for each in usable if each.is_default],
        [each for each in usable if each.id in in_use],
    ):
        if len(candidates) == 1:
            return candidates[0]
    raise BadInput(
        "there are several external networks. Name one that can be reached from here, with "
        f"--external-network. {_offer(usable)}"
    )


def say(subject: str, choice: str, flags: str = "") -> None:
    print(words.printable(f"  {subject:10}{choice}{f'  [{flags}]' if flags else ''}"))


def _fitting(found: Sequence[Flavor], image: Image, volumes: bool) -> list[Flavor]:
    """Smallest first. Private flavors, and those for scarce hardware, only if no other fits."""
    fitting = [each for each in found if each.holds(image, volumes) and not each.is_disabled]
    ordinary = [
        each
        for each in fitting
        if each.is_public and not any(key.startswith(_SCARCE) for key in each.extra_specs)
    ]
    return sorted(
        ordinary or fitting,
        key=lambda each: (each.ram, not each.disk, each.vcpus, each.disk, each.id),
    )


def _offer(found: Sequence[T]) -> str:
    names = sorted({each.name or each.id for each in found})
    more = f", and {len(names) - 20} more" if len(names) > 20 else ""
    return f"This project sees: {', '.join(names[:20]) or 'none'}{more}"
