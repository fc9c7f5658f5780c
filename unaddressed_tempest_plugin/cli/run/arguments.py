"""The flags of `run`, and the options of tempest.conf that they stand for."""

import argparse
import re
from pathlib import Path
from typing import Any

from unaddressed_tempest_plugin.errors import BadInput

Options = dict[str, Any]  # of tempest.conf, by "section.option"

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

# Flags whose value goes to one option, as it is.
_DIRECT = {
    "zone": "unaddressed.availability_zone",
    "net1": "unaddressed.net1_network",
    "net2": "unaddressed.net2_network",
    "jump_host": "unaddressed.ssh_jump_host",
    "jump_key": "unaddressed.ssh_jump_key_file",
    "keep_on_failure": "unaddressed.keep_on_failure",
    "artifacts": "unaddressed.artifacts_dir",
    "failing_builds": "unaddressed.failing_builds",
    "description": "unaddressed.cloud_description",
    "max_hosts": "unaddressed.max_hosts",
    "hosts": "compute.min_compute_nodes",
    "max_microversion": "compute.max_microversion",
    "ssh_timeout": "validation.ssh_timeout",
    "log_dir": "DEFAULT.log_dir",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("tests").add_argument
    add("--all", action="store_true", help="go on to the other tests, unless a core test failed")
    add(
        "--failing-builds",
        action="store_true",
        default=None,
        help="include the tests that fail a build on purpose, after which Nova avoids some hosts",
    )
    add("--write-config", type=_path, metavar="DIR", help="only write and check a workspace")

    group = parser.add_argument_group("guest image")
    add = group.add_mutually_exclusive_group().add_argument
    add("--image", type=text, metavar="NAME", help="name or id of an image in the cloud")
    add("--image-file", type=_path, metavar="F", help="upload this privately, and remove it after")
    add = group.add_argument
    add("--ssh-user", type=text, metavar="USER", help="the image's user, with passwordless sudo")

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
    add("--workers", type=count, metavar="N", help="default: what the accounts allow, up to 3")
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
    add("--jump-key", type=_path, metavar="F", help="the private key for the jump host")
    add("--max-hosts", type=count, metavar="N", help="the most hosts for the every-host test")

    add = parser.add_argument_group("evidence").add_argument
    add("--keep-on-failure", action="store_true", default=None, help="leave a failed test's VMs")
    add("--artifacts", type=_path, metavar="DIR", help="save a failed check's packet captures")
    add("--log-dir", type=_path, metavar="DIR", help="save tempest.log and the subunit stream")
    add("--description", type=text, metavar="TEXT", help="words about the cloud, for the report")


def refuse_conflicts(args: argparse.Namespace, config_file: Path | None) -> None:
    if args.external_network and args.ssh_network:
        raise BadInput("give --external-network or --ssh-network, not both")
    if both := set(args.features_on) & set(args.features_off):
        raise BadInput(f"{min(both)} is in --with and in --without. Give it once")
    if not config_file:
        if bool(args.net1) != bool(args.net2):
            raise BadInput("give --net1 and --net2 together")
        if args.jump_key and not args.jump_host:
            raise BadInput("--jump-key needs --jump-host")
        return
    for flag, given in {
        "--write-config": args.write_config,
        "--with": args.features_on,
        "--without": args.features_off,
        "--set": args.set,
        "--os-region-name": args.os_region_name,
        "--new-projects": args.new_projects is not None,
    }.items():
        if given:
            raise BadInput(f"{flag} is for a clouds.yaml. With {config_file}, edit that file")


def options(args: argparse.Namespace) -> Options:
    """What the flags set with no question to the cloud. It outranks what is chosen."""
    found = {option: getattr(args, flag) for flag, option in _DIRECT.items()}
    found |= {f"compute-feature-enabled.{name}": True for name in args.features_on}
    found |= {f"compute-feature-enabled.{name}": False for name in args.features_off}
    return {option: value for option, value in found.items() if value is not None} | dict(args.set)


def text(typed: str) -> str:
    if not typed.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return typed.strip()


def _path(typed: str) -> Path:
    """Absolute, because Tempest runs in another folder."""
    text(typed)
    return Path(typed).expanduser().absolute()


def count(typed: str) -> int:
    if not typed.strip().isdecimal() or int(typed) < 1:
        raise argparse.ArgumentTypeError(f"{typed!r} is not a whole number from 1 up")
    return int(typed)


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
