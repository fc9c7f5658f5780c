"""The flags of `run`: their help, and how each value is read."""

import argparse
import os
import re
import shlex
from pathlib import Path
from typing import Any

from unaddressed_tools.run.arguments import FEATURES


class _Joined(argparse.Action):
    """Makes one list, with commas, of a flag that is repeated."""

    def __call__(self, parser: Any, parsed: Any, value: Any, flag: str | None = None) -> None:
        setattr(parsed, self.dest, ",".join(filter(None, (getattr(parsed, self.dest), value))))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("tests").add_argument
    add("--all", action="store_true", help="go on to the other tests, unless a core test failed")
    add(
        "--failing-builds",
        action="store_true",
        default=None,
        help="include the tests that fail a build on purpose, after which Nova avoids some hosts",
    )
    add(
        "--maintenance-command", type=_command, metavar="CMD", help="run this under traffic, for A7"
    )
    add(
        "--max-maintenance-gap", type=_amount, metavar="SECONDS", help="the longest silence allowed"
    )
    add("--write-config", type=path, metavar="DIR", help="only write and check a workspace")

    group = parser.add_argument_group("guest image")
    add = group.add_mutually_exclusive_group().add_argument
    add("--image", type=text, metavar="NAME", help="name or id of an image in the cloud")
    add("--image-file", type=path, metavar="F", help="upload this privately, and remove it after")
    add = group.add_argument
    add("--ssh-user", type=text, metavar="USER", help="the image's user, with passwordless sudo")
    add("--forwarder-image", type=text, metavar="NAME", help="another image for the middle VM")
    add("--forwarder-ssh-user", type=text, metavar="USER", help="that image's user")

    add = parser.add_argument_group("your appliance", "An image requires claim U1.").add_argument
    add("--appliance-image", type=text, metavar="NAME", help="boot this in the middle; no login")
    add("--appliance-mode", type=str.lower, choices=["bridge", "router"], help="how it forwards")
    add("--appliance-flavor", type=text, metavar="NAME", help="default: the smallest that suits")
    add("--appliance-user-data", type=path, metavar="F", help="its configuration")
    services: dict[str, Any] = {"action": _Joined, "type": text, "metavar": "LIST"}
    add("--appliance-pass", help="icmp, tcp/PORT or udp/PORT; default: icmp,tcp/443", **services)
    add("--appliance-block", help="what it must block, such as tcp/23", **services)

    add = parser.add_argument_group("speed", "Each of these requires claim A11.").add_argument
    add("--min-throughput", type=_amount, metavar="MBIT/S", help="of TCP through the forwarder")
    add("--min-packet-rate", type=_amount, metavar="N", help="small packets a second")
    add("--max-round-trip", type=_amount, metavar="MS", help="the longest round-trip time")

    add = parser.add_argument_group("in place of what is chosen for you").add_argument
    add("--flavor", type=text, metavar="NAME", help="default: the smallest that suits the image")
    add("--resize-flavor", type=text, metavar="NAME", help="default: the next larger one")
    add("--external-network", type=text, metavar="NAME", help="where floating IPs come from")
    add("--ssh-network", type=text, metavar="NAME", help="log in over this, with no floating IP")
    add("--hosts", type=count, metavar="N", help="compute hosts; only an admin can count them")
    add("--max-microversion", type=_microversion, metavar="2.N", help="default: Nova's newest")
    feature: dict[str, Any] = {
        "action": "append",
        "default": [],
        "type": lambda name: name.lower().replace("-", "_"),
        "choices": list(FEATURES),
        "metavar": "FEATURE",
    }
    add("--with", dest="features_on", help=f"the cloud has: {', '.join(FEATURES)}", **feature)
    add("--without", dest="features_off", help="the cloud lacks this feature", **feature)
    add(
        "--new-projects",
        action=argparse.BooleanOptionalAction,
        help="give each test class a new project, as only an admin can",
    )
    add(
        "--workers", type=count, metavar="N", help="default: what accounts and quota allow, up to 3"
    )
    add("--ssh-timeout", type=count, metavar="SECONDS", help="for a guest to boot; default: 600")
    add(
        "--set",
        action="append",
        default=[],
        type=_setting,
        metavar="SECTION.OPTION=VALUE",
        help="any other option of tempest.conf",
    )

    add = parser.add_argument_group("where to test").add_argument
    add("--zone", type=text, metavar="NAME", help="boot in this availability zone")
    add("--net1", type=text, metavar="NAME", help="an existing network, which is never changed")
    add("--net2", type=text, metavar="NAME", help="the other existing network")
    add("--jump-host", type=text, metavar="[USER@]HOST[:PORT]", help="reach guests through this")
    add("--jump-key", type=path, metavar="F", help="the private key for the jump host")
    add("--max-hosts", type=count, metavar="N", help="the most hosts for the every-host test")

    add = parser.add_argument_group("evidence").add_argument
    add("--keep-on-failure", action="store_true", default=None, help="leave a failed test's VMs")
    add("--artifacts", type=path, metavar="DIR", help="save a failed check's packet captures")
    add("--log-dir", type=path, metavar="DIR", help="save tempest.log and the subunit stream")
    add("--description", type=text, metavar="TEXT", help="words about the cloud, for the report")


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


def _amount(typed: str) -> float:
    if not re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][0-9]{1,2})?", typed.strip()):
        raise argparse.ArgumentTypeError(f"{typed!r} is not a number from 0 up, with no unit")
    return float(typed)


def _command(typed: str) -> str:
    """For this folder, because Tempest runs in another."""
    return f"cd {shlex.quote(str(Path.cwd()))} || exit; {text(typed)}"


def _microversion(typed: str) -> str:
    if not (match := re.fullmatch(r"v?(2\.\d+|latest)", typed.strip().lower())):
        raise argparse.ArgumentTypeError(f"write {typed!r} like 2.79")
    return match[1]


def _setting(typed: str) -> tuple[str, str]:
    if not (match := re.fullmatch(r"\s*([\w-]+)\.(\w+)\s*=(.*)", typed)):
        raise argparse.ArgumentTypeError("write it like validation.ping_timeout=60")
    section = match[1].lower()
    section = "DEFAULT" if section == "default" else section
    return f"{section}.{match[2]}", match[3].strip()
