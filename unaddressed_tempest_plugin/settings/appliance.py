# SPDX-License-Identifier: Apache-2.0
"""The user's own appliance, as tempest.conf describes it."""

import codecs
import contextlib
import os
import re
import stat
from dataclasses import dataclass, field

from tempest import config

from unaddressed_tempest_plugin.causes import ConfigError
from unaddressed_tempest_plugin.cloud.vm import MAX_USER_DATA
from unaddressed_tempest_plugin.config import OPTIONS
from unaddressed_tempest_plugin.settings.configured import bad_values

CONF = config.CONF


@dataclass(frozen=True)
class Service:
    protocol: str  # icmp, tcp or udp
    port: int | None = None

    def __str__(self) -> str:
        return self.protocol if self.port is None else f"{self.protocol}/{self.port}"


@dataclass(frozen=True)
class Appliance:
    image: str
    flavor: str
    mode: str  # bridge or router
    user_data: bytes | None = field(repr=False)  # it may hold a password or a licence
    passes: list[Service]  # never empty
    blocks: list[Service]
    settle_time: float  # seconds for which all must pass, before a block is tried


_USUAL = Service("icmp"), Service("tcp", 443)


def configured() -> Appliance | None:
    """None if tempest.conf names no appliance."""
    ours = CONF.unaddressed
    if error := next(bad_values(), None):
        raise error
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
    blocks = _services("appliance_blocks")
    passes = _services("appliance_passes") or [each for each in _USUAL if each not in blocks]
    if both := [each for each in passes if each in blocks]:
        raise ConfigError(
            f"[unaddressed] appliance_blocks has {both[0]}, which must also pass",
            "list it as passed or as blocked, not both",
        )
    if not passes:
        raise ConfigError(
            "[unaddressed] appliance_passes is empty, and icmp and tcp/443 are blocked, so "
            "nothing would show that the appliance forwards",
            "list something that it must pass, like tcp/80",
        )
    flavor = ours.appliance_flavor_ref or ours.forwarder_flavor_ref or CONF.compute.flavor_ref
    user_data = _user_data(ours.appliance_user_data) if ours.appliance_user_data else None
    if user_data and not CONF.compute_feature_enabled.config_drive:
        raise ConfigError(
            "[compute-feature-enabled] config_drive is false, and an appliance with no address "
            "can get its user data in no other way",
            "turn that on, or give an image that is configured already and no user data",
        )
    return Appliance(
        ours.appliance_image_ref,
        flavor,
        ours.appliance_mode,
        user_data,
        passes,
        blocks,
        ours.appliance_settle_time,
    )


def _services(option: str) -> list[Service]:
    found = []
    for item in getattr(CONF.unaddressed, option):
        match = re.fullmatch(r"(tcp|udp)/([0-9]{1,5})", item)
        if item != "icmp" and not (match and 0 < int(match[2]) < 65536):
            raise ConfigError(
                f"[unaddressed] {option} has {item!r}",
                "write icmp, tcp/PORT or udp/PORT, with one port from 1 to 65535",
            )
        found.append(Service(match[1], int(match[2])) if match else Service(item))
    return list(dict.fromkeys(found))


def _user_data(path: str) -> bytes:
    """No error shows the path, in place of which someone may have put the data."""
    option = "[unaddressed] appliance_user_data"
    path = os.path.expanduser(path)
    try:
        # Each process reads it anew, and has its own /dev/stdin. To open a pipe could wait forever.
        if stat.S_ISFIFO(os.stat(path).st_mode) or path.startswith(("/dev/stdin", "/dev/fd/")):
            raise ConfigError(f"{option} is a pipe", "save the data in a file, and name that")
        with open(path, "rb") as file:
            data = _clean(file.read(2**20))
    except OSError as error:
        raise ConfigError(
            f"{option} cannot be read: {error.strerror}", "give the full path of a file"
        ) from None
    if not data.strip():
        raise ConfigError(f"{option} is an empty file", "fill it, or give no user data")
    if len(data) > MAX_USER_DATA:
        raise ConfigError(
            f"{option} is over {MAX_USER_DATA} bytes, which in base64 is the most that Nova takes",
            "shorten it, or compress it with gzip if the image can read that",
        )
    return data


def _clean(data: bytes) -> bytes:
    """Text, without the BOM and the CRLF that hide its first line. Other data, as it is."""
    text = data.removeprefix(codecs.BOM_UTF8)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        with contextlib.suppress(UnicodeDecodeError):
            text = data.decode("utf-16").encode()
    is_binary = re.search(rb"[\x00-\x06\x0e-\x1a\x1c-\x1f]", text)
    return data if is_binary else text.replace(b"\r\n", b"\n")
