"""What `run` was asked, as typed values. Nothing after this sees the parsed command line."""

import argparse
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from unaddressed_tempest_plugin.config import OPTIONS
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import require
from unaddressed_tools.report import command as report
from unaddressed_tools.run import flags, selection

Options = dict[str, Any]  # of tempest.conf, by "section.option"

_COMMAND = "unaddressed.maintenance_command"
# The options whose meaning depends on the current folder.
FOLDER_BOUND = (
    _COMMAND,
    "DEFAULT.log_config_append",
    "DEFAULT.log_dir",
    "auth.test_accounts_file",
    "identity.ca_certificates_file",
    "oslo_concurrency.lock_path",
    *(f"unaddressed.{option.name}" for option in OPTIONS if option.is_path),
)


@dataclass(frozen=True)
class Arguments:
    """But for the first four, each field is the flag of that name."""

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
    new_projects: bool | None
    workers: int | None
    log_dir: Path | None
    set: Sequence[tuple[str, str]]

    @property
    def required(self) -> list[str]:
        """The claims to prove beyond the core ones."""
        return [c for c in require.named(self.outputs.require) if c not in require.CORE]

    def requiring(self, *more: str) -> "Arguments":
        return replace(self, outputs=replace(self.outputs, require=[*self.outputs.require, *more]))


def read(
    parsed: argparse.Namespace, tests: selection.Selection, outputs: report.Options
) -> Arguments:
    if both := set(parsed.features_on) & set(parsed.features_off):
        raise BadInput(f"{min(both)} is in --with and in --without. Give it once")
    features = dict.fromkeys(parsed.features_on, True) | dict.fromkeys(parsed.features_off, False)
    typed = {option: vars(parsed).get(option) for option in flags.BY_OPTION}
    typed |= {"DEFAULT.log_dir": parsed.log_dir, "identity.ca_certificates_file": parsed.os_cacert}
    typed |= {f"compute-feature-enabled.{name}": on for name, on in features.items()}
    typed |= dict(parsed.set)
    options = {name: anchored(name, value) for name, value in typed.items() if value is not None}
    others = {each.name: getattr(parsed, each.name) for each in fields(Arguments)[4:]}
    others["workers"] = tests.workers or parsed.workers
    return Arguments(options, features, tests, outputs, **others)


def anchored(option: str, value: Any) -> Any:
    """A value that means in Tempest's folder what this one means in the user's."""
    if not value or option not in FOLDER_BOUND:
        return value
    if option == _COMMAND:
        return f"cd {shlex.quote(os.getcwd())} || exit; {value}"
    return str(flags.path(str(value)))


def refuse_conflicts(args: Arguments, config_file: Path | None) -> None:
    if args.external_network and args.ssh_network:
        raise BadInput("give --external-network or --ssh-network, not both")
    if args.forwarder_ssh_user and not (args.forwarder_image or config_file):
        raise BadInput("--forwarder-ssh-user needs --forwarder-image. Or give --ssh-user")
    for flag, given in {
        "--write-config": args.write_config,
        "--with or --without": args.features,
        "--set": args.set,
        "--os-region-name": args.os_region_name,
        "--new-projects": args.new_projects is not None,
    }.items():
        if given and config_file:
            raise BadInput(f"{flag} is for a clouds.yaml. With {config_file}, edit that file")
