# SPDX-License-Identifier: Apache-2.0
"""The user's own appliance, as tempest.conf describes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tempest import config

from unaddressed_tempest_plugin.causes import ConfigError
from unaddressed_tempest_plugin.config import OPTIONS
from unaddressed_tempest_plugin.settings import appliance_files, policy
from unaddressed_tempest_plugin.settings.configured import bad_values
from unaddressed_tempest_plugin.settings.policy import Service

CONF = config.CONF
WIRES = ("sync", "spare")  # each such NIC is on a network of its own, which has no subnet
FILE_PROPERTY = "unaddressed_file"  # of an image that `run` uploaded: the name of its file


@dataclass(frozen=True)
class Appliance:
    image: str
    flavor: str
    mode: str  # bridge or router
    user_data: bytes | None = field(repr=False)  # it may hold a password or a licence
    passes: list[Service]  # never empty
    blocks: list[Service]
    settle_time: float  # seconds for which all must pass, before a block is tried
    nics: Sequence[str] = ("net1", "net2")
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # by path in the guest
    peer_user_data: bytes | None = field(default=None, repr=False)
    max_failover_gap: float = 0

    @property
    def nodes(self) -> dict[str, bytes | None]:
        """The user data of each, by its name."""
        peer = {"peer": self.peer_user_data} if self.peer_user_data else {}
        return {"appliance": self.user_data, **peer}


def configured() -> Appliance | None:
    """None if tempest.conf names no appliance."""
    ours = CONF.unaddressed
    if error := next(bad_values(), None):
        raise error
    if ours.appliance_image_file:  # `run` has put the id of its upload in the place of this
        raise ConfigError(
            "[unaddressed] appliance_image_file is set, and only `unaddressed-tempest run` "
            "uploads it",
            "use that command, or upload the image and name it in appliance_image_ref",
        )
    if not ours.appliance_image_ref:
        for option in OPTIONS:
            if option.requires == "U1" and getattr(ours, option.dest) != option.default:
                raise ConfigError(
                    f"[unaddressed] {option.name} is set, but appliance_image_ref is not",
                    "name the appliance's image, or remove this",
                )
        return None
    if not ours.appliance_mode:
        raise ConfigError(
            "[unaddressed] appliance_mode is not set, and an appliance's image is named",
            "write bridge or router",
        )
    if ours.net1_network or ours.net2_network:
        raise ConfigError(
            "[unaddressed] net1_network names an existing network, on which an appliance could "
            "make a loop or answer for others' addresses",
            "test the appliance in a run that makes its own networks",
        )
    user_data, peer_user_data = (
        appliance_files.user_data(option, path) if (path := getattr(ours, option)) else None
        for option in ("appliance_user_data", "appliance_peer_user_data")
    )
    longest = max(len(user_data or b""), len(peer_user_data or b""))
    found = Appliance(
        ours.appliance_image_ref,
        ours.appliance_flavor_ref or ours.forwarder_flavor_ref or CONF.compute.flavor_ref,
        ours.appliance_mode,
        user_data,
        *policy.read(ours.appliance_passes, ours.appliance_blocks),
        ours.appliance_settle_time,
        _nics(ours.appliance_nics),
        appliance_files.files(ours.appliance_files or "", beside=longest),
        peer_user_data,
        ours.max_failover_gap,
    )
    if not CONF.compute_feature_enabled.config_drive:
        _require_no_config_drive(found)
    if peer_user_data:
        _require_testable_pair(found)
    return found


def _nics(nics: list[str]) -> list[str]:
    option, kinds = "[unaddressed] appliance_nics", ("management", "net1", "net2", *WIRES)
    fix = "list the NICs in order, like management,net1,net2,sync"
    for nic in nics:
        if nic not in kinds:
            raise ConfigError(f"{option} has {nic!r}, which is none of {', '.join(kinds)}", fix)
        if nics.count(nic) > 1 and nic not in WIRES:
            raise ConfigError(f"{option} has {nic} more than once", fix)
    if missing := [net for net in ("net1", "net2") if net not in nics]:
        raise ConfigError(f"{option} lacks {' and '.join(missing)}", fix)
    return nics


def _require_no_config_drive(found: Appliance) -> None:
    off = "[compute-feature-enabled] config_drive is false"
    if found.files:
        raise ConfigError(
            f"{off}, and {appliance_files.OPTION} reach the appliance in no other way",
            "turn that on, or put the files into the image",
        )
    if any(found.nodes.values()) and "management" not in found.nics:
        raise ConfigError(
            f"{off}, and an appliance with no address can get its user data in no other way",
            "turn that on, add management to [unaddressed] appliance_nics, or give an image that "
            "is configured already and no user data",
        )


def _require_testable_pair(found: Appliance) -> None:
    if found.mode == "bridge":
        raise ConfigError(
            "[unaddressed] appliance_peer_user_data makes a pair, and two bridges between the "
            "same networks can flood the cloud with a loop",
            "test the pair as routers, or one node as a bridge",
        )
    if not any(each.is_answered for each in found.passes):
        raise ConfigError(
            "[unaddressed] appliance_passes has nothing that can make the stream through a pair",
            "list icmp or a TCP port that it passes",
        )
