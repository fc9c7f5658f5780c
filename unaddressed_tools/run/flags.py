# SPDX-License-Identifier: Apache-2.0
"""The flags of `run`. One that only sets an option of [unaddressed] is declared with the option."""

import argparse
import functools
import os
import re
from pathlib import Path
from typing import Any

from oslo_config import types

from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.config import OPTIONS
from unaddressed_tempest_plugin.option import BadValue, Option

# What a cloud's API does not tell, and whether it is assumed. All are in [compute-feature-enabled].
FEATURES = {
    "block_migration_for_live_migration": False,
    "cold_migration": True,
    "config_drive": True,
    "console_output": True,
    "interface_attach": True,
    "live_migration": False,
    "pause": True,
    "resize": False,
    "shelve": True,
    "suspend": True,
    "vnc_console": False,
}


def add_arguments(parser: argparse.ArgumentParser) -> dict[str, str]:
    """Returns the flags that change each option, by "section.option"."""
    by_option = {f"compute-feature-enabled.{name}": [f"--with {name}"] for name in FEATURES}
    by_option["identity.ca_certificates_file"] = ["--os-cacert"]
    titled = functools.cache(parser.add_argument_group)

    def add(usage: str, help: str, *changes: str, sets: str = "", **how: Any) -> None:
        """To the present group. changes: the options that follow from it. sets: the one it is."""
        flag, _, metavar = usage.partition(" ")
        how = ({"type": text, "metavar": metavar} if metavar else {}) | how
        group.add_argument(flag, help=help, **how, **({"dest": sets} if sets else {}))
        for option in filter(None, (*changes, sets)):
            by_option.setdefault(option, []).append(flag)

    group: Any = titled("tests")
    add("--all", "go on to the other tests, unless a core test failed", action="store_true")
    add("--write-config DIR", "only write and check a workspace", type=path)

    group = titled("guest image").add_mutually_exclusive_group()
    image, user = "unaddressed.forwarder_image_ref", "unaddressed.forwarder_ssh_user"
    add("--image NAME", "name or id of an image in the cloud", "compute.image_ref", image)
    add("--image-file F", "upload this privately, and remove it after", type=path)
    group = titled("guest image")
    add("--ssh-user USER", "its user, with passwordless sudo", "validation.image_ssh_user", user)
    add("--forwarder-image NAME", "another image for the middle VM", image)
    add("--forwarder-ssh-user USER", "that image's user", user)

    group = titled("in place of what is chosen for you")
    flavors = "compute.flavor_ref", "unaddressed.forwarder_flavor_ref"
    fixed = "validation.network_for_ssh", "validation.connect_method"
    add("--flavor NAME", "default: the smallest that suits the image", *flavors)
    add("--resize-flavor NAME", "default: the next larger", "unaddressed.forwarder_flavor_ref_alt")
    add("--external-network NAME", "where floating IPs come from", "network.public_network_id")
    add("--ssh-network NAME", "log in over this, with no floating IP", *fixed)
    add("--hosts N", "only an admin can count them", sets="compute.min_compute_nodes", type=count)
    add("--max-microversion 2.N", "default: Nova's", sets="compute.max_microversion", type=_version)
    add("--ssh-timeout SECONDS", "default: 600", sets="validation.ssh_timeout", type=count)
    add("--workers N", "default: what accounts and quota allow, up to 3", type=count)
    many: dict[str, Any] = {"action": "append", "default": []}
    feature: dict[str, Any] = {"choices": [*FEATURES], **many}
    feature["type"] = lambda name: name.lower().replace("-", "_")
    add("--with FEATURE", f"the cloud has: {', '.join(FEATURES)}", dest="features_on", **feature)
    add("--without FEATURE", "the cloud lacks this feature", dest="features_off", **feature)
    add(
        "--new-projects",
        "give each test class a new project, as only an admin can",
        action=argparse.BooleanOptionalAction,
    )
    add("--set SECTION.OPTION=VALUE", "any other option of tempest.conf", type=_setting, **many)

    group = titled(_title(""))
    add("--log-dir DIR", "save tempest.log and the subunit stream", "DEFAULT.log_dir", type=path)
    group = titled(_title("U1"))
    add("--appliance-image NAME", "boot this in the middle", "unaddressed.appliance_image_ref")
    add("--appliance-flavor NAME", "default: as for --flavor", "unaddressed.appliance_flavor_ref")
    for option in (each for each in OPTIONS if each.flag):
        group = titled(_title(option.requires))
        add(option.flag, str(option.help), sets=f"unaddressed.{option.name}", **_reading(option))
    return {option: " or ".join(names) for option, names in by_option.items()}


def options_decided_by(parsed: argparse.Namespace) -> list[str]:
    """Those for which a flag names something that is yet to be found in the cloud."""
    given = {f"--{name.replace('_', '-')}" for name, value in vars(parsed).items() if value}
    given |= {"--image"} if parsed.image_file else set()
    return [option for option, names in BY_OPTION.items() if given & set(names.split())]


def text(typed: str) -> str:
    if not typed.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return typed.strip()


def path(typed: str) -> Path:
    """Absolute, because Tempest runs in another folder."""
    text(typed)
    return Path(os.path.expanduser(typed)).absolute()  # Path's own raises for an unknown ~user


def count(typed: str) -> int:
    if not typed.strip().isdecimal() or int(typed) < 1:
        raise argparse.ArgumentTypeError(f"{typed!r} is not a whole number from 1 up")
    return int(typed)


class _Joined(argparse.Action):
    """Makes one list, with commas, of a flag that is repeated."""

    def __call__(self, parser: Any, parsed: Any, value: Any, flag: str | None = None) -> None:
        setattr(parsed, self.dest, ",".join(filter(None, (getattr(parsed, self.dest), value))))


def _title(claim: str) -> str:
    if not claim:
        return "where to test, and what to keep"
    return f"these require claim {claim} ({claims.text(claim)})"


def _reading(option: Option) -> dict[str, Any]:
    """How argparse reads an option's flag: as tempest.conf's value is read."""

    def read(typed: str) -> Any:
        if isinstance(value := option.type(text(typed)), BadValue):
            raise argparse.ArgumentTypeError(f"it {value.problem}; {value.fix}")
        return value

    if isinstance(option.kind, types.Boolean):
        return {"action": "store_true", "default": None}
    return {"action": _Joined} if option.repeats else {"type": read}


def _version(typed: str) -> str:
    if not (match := re.fullmatch(r"v?(2\.\d+|latest)", typed.strip().lower())):
        raise argparse.ArgumentTypeError(f"write {typed!r} like 2.79")
    return match[1]


def _setting(typed: str) -> tuple[str, str]:
    if not (match := re.fullmatch(r"\s*([\w-]+)\.(\w+)\s*=(.*)", typed)):
        raise argparse.ArgumentTypeError("write it like validation.ping_timeout=60")
    section = match[1].lower()
    section = "DEFAULT" if section == "default" else section
    return f"{section}.{match[2]}", match[3].strip()


BY_OPTION = add_arguments(argparse.ArgumentParser())
