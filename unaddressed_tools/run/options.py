"""What the options ask of a run. They are read as Tempest loads them, so that each acts the same
from a flag, a file and the environment."""

import os
from pathlib import Path
from typing import Any

from unaddressed_tempest_plugin.config import OPTIONS
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tempest_plugin.option import Option
from unaddressed_tempest_plugin.settings import appliance, configured
from unaddressed_tools import advice
from unaddressed_tools.check import conf
from unaddressed_tools.run import arguments, flags
from unaddressed_tools.run.arguments import Arguments
from unaddressed_tools.run.workspace import Workspace


def load(args: Arguments, config_file: Path | None, space: Workspace) -> set[str]:
    """Refuse what cannot work, without asking the cloud. Gives the claims that they require."""
    names = {"image": args.appliance_image, "flavor": args.appliance_flavor}  # ids come later
    given = {f"unaddressed.appliance_{n}_ref": name for n, name in names.items() if name}
    given |= args.options
    if config_file:
        space.config_file = conf.load(config_file)
        conf.override(given | ({"DEFAULT.log_file": "tempest.log"} if args.log_dir else {}))
    else:
        for name in given:
            os.environ.pop(conf.variable(name), None)  # it would outrank the flag
        space.write(given)
        conf.load(space.config_file)
    _anchor(set(arguments.FOLDER_BOUND) - set(given))
    asking = (each for each in OPTIONS if _is_on(each) and _value(each) != each.default)
    implied = {option.requires for option in asking if option.requires}
    try:
        configured.settings()
        appliance.configured()
        if not args.write_config:
            conf.require_tempest_can_start()
        for claim in args.requiring(*implied).required:
            enabling = [option for option in OPTIONS if option.enables == claim]
            if enabling and not any(map(_is_on, enabling)):
                named = " or ".join(f"[unaddressed] {option.name}" for option in enabling)
                problem = f"the required claim {claim} cannot be proved without {named}"
                raise BadInput(problem, "give a value other than 0, or do not require that claim")
    except BadInput as error:
        raise BadInput(advice.with_flags(str(error), flags.BY_OPTION)) from None
    return implied


def _anchor(names: set[str]) -> None:
    """Tempest runs in another folder, where these options must mean what they mean here."""
    fixed = {name: arguments.anchored(name, conf.get(name)) for name in names}
    log = conf.get("DEFAULT.log_file") or ""
    if os.path.dirname(log) and not conf.get("DEFAULT.log_dir"):
        fixed["DEFAULT.log_file"] = os.path.abspath(log)
    conf.override({name: value for name, value in fixed.items() if value != conf.get(name)})


def _value(option: Option) -> Any:
    return conf.get(f"unaddressed.{option.dest}")


def _is_on(option: Option) -> bool:
    """A bound has no default, and counts with any value. 0 turns the others off."""
    return _value(option) is not None if option.default is None else bool(_value(option))
