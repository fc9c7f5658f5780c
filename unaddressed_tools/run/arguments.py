"""What `run` was asked, and the options of tempest.conf that its flags stand for."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import require
from unaddressed_tools.report import command as report
from unaddressed_tools.run import selection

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
# The claim that each of these options requires, if a flag or --set gives it.
_REQUIRES = {
    **dict.fromkeys(["maintenance_command", "max_maintenance_gap"], "A7"),
    **dict.fromkeys(["min_throughput", "min_packet_rate", "max_round_trip"], "A11"),
}
# The flag for each option that has one.
FLAGS = {
    **{option: f"--{name.replace('_', '-')}" for name, option in _DIRECT.items()},
    **{f"compute-feature-enabled.{name}": f"--with {name}" for name in FEATURES},
    "compute.image_ref": "--image",
    "validation.image_ssh_user": "--ssh-user",
    "unaddressed.forwarder_ssh_user": "--ssh-user or --forwarder-ssh-user",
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
        named = require.named(self.outputs.require, claims.CLAIMS)
        return [claim for claim in named if claim not in require.CORE]

    def requiring(self, *more: str) -> "Arguments":
        return replace(self, outputs=replace(self.outputs, require=[*self.outputs.require, *more]))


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
    more = [c for name, c in _REQUIRES.items() if args.options.get(_DIRECT[name], "") != ""]
    return args.requiring(*more, *[require.OWN_APPLIANCE] * (args.appliance_image is not None))


def refuse_conflicts(args: Arguments, config_file: Path | None) -> None:
    if not config_file:
        if bool(args.net1) != bool(args.net2):
            raise BadInput("give --net1 and --net2 together")
        if _DIRECT["jump_key"] in args.options and _DIRECT["jump_host"] not in args.options:
            raise BadInput("--jump-key needs --jump-host")
        if args.forwarder_ssh_user and not args.forwarder_image:
            raise BadInput("--forwarder-ssh-user needs --forwarder-image. Or give --ssh-user")
        gap, command = _DIRECT["max_maintenance_gap"], _DIRECT["maintenance_command"]
        if gap in args.options and command not in args.options:
            raise BadInput("--max-maintenance-gap needs --maintenance-command")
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
