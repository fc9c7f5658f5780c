"""The flags of `run`, and the options of tempest.conf that they stand for."""

import argparse
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.cli import report
from unaddressed_tempest_plugin.cli.run import selection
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
    "maintenance_command": "unaddressed.maintenance_command",
    "max_maintenance_gap": "unaddressed.max_maintenance_gap",
    "appliance_mode": "unaddressed.appliance_mode",
    "appliance_user_data": "unaddressed.appliance_user_data",
    "appliance_pass": "unaddressed.appliance_passes",
    "appliance_block": "unaddressed.appliance_blocks",
    "min_throughput": "unaddressed.min_throughput",
    "min_packet_rate": "unaddressed.min_packet_rate",
    "max_round_trip": "unaddressed.max_round_trip",
    "hosts": "compute.min_compute_nodes",
    "max_microversion": "compute.max_microversion",
    "ssh_timeout": "validation.ssh_timeout",
    "log_dir": "DEFAULT.log_dir",
    "os_cacert": "identity.ca_certificates_file",
}
# The claim that each of these flags requires.
_REQUIRES = {
    "maintenance_command": "A7",
    **dict.fromkeys(["min_throughput", "min_packet_rate", "max_round_trip"], "A11"),
    "appliance_image": "U1",
}
# The flag for each option that has one.
FLAGS = {
    **{option: f"--{name.replace('_', '-')}" for name, option in _DIRECT.items()},
    **{f"compute-feature-enabled.{name}": f"--with {name}" for name in FEATURES},
    "compute.image_ref": "--image",
    "unaddressed.forwarder_image_ref": "--image or --forwarder-image",
    "unaddressed.appliance_image_ref": "--appliance-image",
    "unaddressed.appliance_flavor_ref": "--appliance-flavor",
    **dict.fromkeys(["compute.flavor_ref", "unaddressed.forwarder_flavor_ref"], "--flavor"),
    "unaddressed.forwarder_flavor_ref_alt": "--resize-flavor",
    "network.public_network_id": "--external-network",
    "validation.network_for_ssh": "--ssh-network",
    "validation.connect_method": "--ssh-network",
}


@dataclass(frozen=True)
class Arguments:
    """What `run` was asked. But for the first four, each field is the flag of that name."""

    options: Options  # what the flags set with no question to the cloud; it outranks any choice
    features: dict[str, bool]  # --with and --without
    tests: selection.Selection  # what follows --
    outputs: report.Options
    os_cloud: str | None
    config_file: Path | None
    os_region_name: str | None
    os_cacert: Path | None
    all: bool
    write_config: Path | None
    image: str | None
    image_file: Path | None
    ssh_user: str | None
    forwarder_image: str | None
    forwarder_ssh_user: str | None
    appliance_image: str | None
    appliance_flavor: str | None
    flavor: str | None
    resize_flavor: str | None
    external_network: str | None
    ssh_network: str | None
    net1: str | None
    net2: str | None
    zone: str | None
    hosts: int | None
    new_projects: bool | None
    workers: int | None
    log_dir: Path | None
    set: Sequence[tuple[str, str]]

    @property
    def required(self) -> list[str]:
        """The claims to prove beyond the core ones."""
        named = claims.named(self.outputs.require, claims.CLAIMS)
        return [claim for claim in named if claim not in claims.CORE]

    def requiring(self, *more: str) -> "Arguments":
        return replace(self, outputs=replace(self.outputs, require=[*self.outputs.require, *more]))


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


def read(
    parsed: argparse.Namespace, tests: selection.Selection, outputs: report.Options
) -> Arguments:
    if parsed.external_network and parsed.ssh_network:
        raise BadInput("give --external-network or --ssh-network, not both")
    if both := set(parsed.features_on) & set(parsed.features_off):
        raise BadInput(f"{min(both)} is in --with and in --without. Give it once")
    features = dict.fromkeys(parsed.features_on, True) | dict.fromkeys(parsed.features_off, False)
    direct = {option: getattr(parsed, flag) for flag, option in _DIRECT.items()}
    options = {option: value for option, value in direct.items() if value is not None}
    options |= {f"compute-feature-enabled.{name}": on for name, on in features.items()}
    flags = {each.name: getattr(parsed, each.name) for each in fields(Arguments)[4:]}
    flags["workers"] = tests.workers or parsed.workers
    args = Arguments(options | dict(parsed.set), features, tests, outputs, **flags)
    return args.requiring(
        *(c for flag, c in _REQUIRES.items() if getattr(parsed, flag) is not None)
    )


def refuse_conflicts(args: Arguments, config_file: Path | None) -> None:
    if not config_file:
        if bool(args.net1) != bool(args.net2):
            raise BadInput("give --net1 and --net2 together")
        if _DIRECT["jump_key"] in args.options and _DIRECT["jump_host"] not in args.options:
            raise BadInput("--jump-key needs --jump-host")
        if args.forwarder_ssh_user and not args.forwarder_image:
            raise BadInput("--forwarder-ssh-user needs --forwarder-image. Or give --ssh-user")
        _refuse_half_an_appliance(args)
        return
    for flag, given in {
        "--write-config": args.write_config,
        "--with or --without": args.features,
        "--set": args.set,
        "--os-region-name": args.os_region_name,
        "--new-projects": args.new_projects is not None,
    }.items():
        if given:
            raise BadInput(f"{flag} is for a clouds.yaml. With {config_file}, edit that file")


def _refuse_half_an_appliance(args: Arguments) -> None:
    has_image = args.appliance_image or "unaddressed.appliance_image_ref" in args.options
    given = [FLAGS[each] for each in args.options if FLAGS.get(each, "").startswith("--appliance")]
    given += ["--appliance-flavor"] if args.appliance_flavor else []
    if given and not has_image:
        raise BadInput(f"{given[0]} needs --appliance-image")
    if has_image and "--appliance-mode" not in given:
        raise BadInput("--appliance-image needs --appliance-mode bridge, or router")


def text(typed: str) -> str:
    if not typed.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return typed.strip()


def path(typed: str) -> Path:
    """Absolute, because Tempest runs in another folder."""
    text(typed)
    return Path(typed).expanduser().absolute()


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
