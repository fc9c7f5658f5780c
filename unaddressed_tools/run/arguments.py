# SPDX-License-Identifier: Apache-2.0
"""What `run` was asked. Its options are read as Tempest loads them, so that each acts the same
from a flag, a file and the environment."""

import argparse
import dataclasses
import os
import shlex

from unaddressed_tempest_plugin.config import OPTIONS
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tempest_plugin.settings import appliance, appliance_files, configured
from unaddressed_tools import advice, credentials, require
from unaddressed_tools.check import conf
from unaddressed_tools.report import command as report
from unaddressed_tools.run import flags, selection, upload
from unaddressed_tools.run.workspace import Options, Workspace

_PATHS = (
    "DEFAULT.log_config_append",
    "DEFAULT.log_dir",
    "auth.test_accounts_file",
    "identity.ca_certificates_file",
    "oslo_concurrency.lock_path",
    *(f"unaddressed.{option.name}" for option in OPTIONS if option.is_path),
)


class Arguments(argparse.Namespace):
    """Each flag under its name, and these:

    options: what the flags set with no question to the cloud. It outranks any choice.
    features: those of --with and --without.
    tests: what follows --.
    outputs: the report's flags.
    appliance_upload: the appliance's image file, once the options are loaded.
    """

    def __init__(self, parsed: argparse.Namespace, outputs: report.Options) -> None:
        super().__init__(**vars(parsed))
        self.outputs, self.tests = outputs, selection.read(parsed.for_tempest)
        self.appliance_upload: upload.ImageFile | None = None
        self.workers = self.tests.workers or parsed.workers
        self.config_file = credentials.tempest_conf(parsed.os_cloud, parsed.config_file)
        self.features = dict.fromkeys(self.features_on, True)
        self.features |= dict.fromkeys(self.features_off, False)
        typed = {option: vars(parsed).get(option) for option in flags.BY_OPTION}
        typed |= {"DEFAULT.log_dir": self.log_dir, "identity.ca_certificates_file": self.os_cacert}
        typed |= {f"compute-feature-enabled.{name}": on for name, on in self.features.items()}
        typed |= dict(self.set)
        self.options: Options = {name: value for name, value in typed.items() if value is not None}
        self._refuse_conflicts()

    @property
    def required(self) -> list[str]:
        """The claims to prove beyond the core ones."""
        return [c for c in require.named(self.outputs.require) if c not in require.CORE]

    def require_too(self, claims: set[str]) -> None:
        wanted = [*self.outputs.require, *sorted(claims)]
        self.outputs = dataclasses.replace(self.outputs, require=wanted)

    def _refuse_conflicts(self) -> None:
        if both := set(self.features_on) & set(self.features_off):
            raise BadInput(f"{min(both)} is in --with and in --without. Give it once")
        if self.external_network and self.ssh_network:
            raise BadInput("give --external-network or --ssh-network, not both")
        if self.forwarder_ssh_user and not (self.forwarder_image or self.config_file):
            raise BadInput("--forwarder-ssh-user needs --forwarder-image. Or give --ssh-user")
        for flag, given in {
            "--write-config": self.write_config,
            "--with or --without": self.features,
            "--set": self.set,
            "--os-region-name": self.os_region_name,
            "--new-projects": self.new_projects is not None,
        }.items():
            if given and (file := self.config_file):
                raise BadInput(f"{flag} is for a clouds.yaml. With {file}, edit that file")


def load_options(args: Arguments, space: Workspace) -> set[str]:
    """Refuse what cannot work, without asking the cloud. Gives the claims that they require."""
    names = {"image": args.appliance_image, "flavor": args.appliance_flavor}  # ids come later
    given = {f"unaddressed.appliance_{n}_ref": name for n, name in names.items() if name}
    given |= args.options
    if args.config_file:
        args.config_file = space.config_file = conf.load(args.config_file)
        conf.override(given | ({"DEFAULT.log_file": "tempest.log"} if args.log_dir else {}))
    else:
        for name in *given, *flags.options_decided_by(args):
            os.environ.pop(conf.variable(name), None)  # it would outrank the flag
        space.write(given)
        conf.load(space.config_file)
    try:
        args.options |= (changed := _made_absolute() | _appliance_upload(args))
        conf.override(changed)
        if (log := conf.get("DEFAULT.log_file")) and not conf.get("DEFAULT.log_dir"):
            where = os.path.abspath(log) if os.path.dirname(log) else space.folder / log
            conf.override({"DEFAULT.log_file": where})
        configured.settings()
        appliance.configured()
        if not args.write_config:
            conf.require_tempest_can_start()
        return _implied_claims(args.required)
    except BadInput as error:
        raise BadInput(advice.with_flags(str(error), flags.BY_OPTION)) from None


def _made_absolute() -> Options:
    """Tempest runs in another folder, where these options must mean what they mean here."""
    paths = {name: str(flags.path(path)) for name in _PATHS if (path := conf.get(name))}
    changed = {name: path for name, path in paths.items() if path != conf.get(name)}
    if command := conf.get(name := "unaddressed.maintenance_command"):
        changed[name] = f"cd {shlex.quote(os.getcwd())} || exit; {command}"
    if files := appliance_files.names(conf.get(name := "unaddressed.appliance_files") or ""):
        changed[name] = ",".join(f"{path}={flags.path(file)}" for path, file in files.items())
    return changed


def _appliance_upload(args: Arguments) -> Options:
    """The tests get the id that the file will have in the cloud."""
    file, ref = "unaddressed.appliance_image_file", "unaddressed.appliance_image_ref"
    if not conf.get(file):
        return {}
    if args.appliance_image and file not in args.options:  # a flag outranks a file
        return {file: ""}
    if conf.get(ref) and (args.appliance_image or file not in args.options):
        raise BadInput(
            "[unaddressed] appliance_image_ref and [unaddressed] appliance_image_file both name "
            "the appliance's image",
            "give one of them",
        )
    found = upload.read(flags.path(conf.get(file)), "[unaddressed] appliance_image_file")
    args.appliance_upload = found
    return {file: "", ref: found.image.id} if found else {}


def _implied_claims(required: list[str]) -> set[str]:
    """Raises BadInput if one of these, or of those required, lacks the option that enables it."""
    values = {each.name: conf.get(f"unaddressed.{each.name}") for each in OPTIONS}
    # A bound has no default, and counts with any value. 0 turns the others off.
    given = (each for each in OPTIONS if values[each.name] is not None)
    on = [each for each in given if each.default is None or values[each.name]]
    implied = {each.requires for each in on if each.requires and values[each.name] != each.default}
    for claim in *required, *sorted(implied):
        enabling = [f"[unaddressed] {each.name}" for each in OPTIONS if each.enables == claim]
        if enabling and not any(each.enables == claim for each in on):
            raise BadInput(
                f"the required claim {claim} cannot be proved without {' or '.join(enabling)}",
                "give a value other than 0, or do not require that claim",
            )
    return implied
