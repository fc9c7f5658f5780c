"""What the options ask of a run. They are read as Tempest loads them, so that each acts the same
from a flag, a file and the environment."""

import os
from pathlib import Path

from unaddressed_tempest_plugin.config import OPTIONS
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tempest_plugin.settings import appliance, configured
from unaddressed_tools import advice
from unaddressed_tools.check import conf
from unaddressed_tools.run import arguments, flags
from unaddressed_tools.run.arguments import Arguments, Options
from unaddressed_tools.run.workspace import Workspace


def load(args: Arguments, config_file: Path | None, space: Workspace) -> Arguments:
    """Refuse what cannot work, with no question to the cloud. Adds the claims that they require."""
    names = {"image": args.appliance_image, "flavor": args.appliance_flavor}  # ids come later
    given = {f"unaddressed.appliance_{n}_ref": name for n, name in names.items() if name}
    given |= args.options
    if config_file:
        space.config_file = conf.load(config_file)
        conf.override(given | ({"DEFAULT.log_file": "tempest.log"} if args.log_dir else {}))
    else:
        for option in given:
            os.environ.pop(conf.variable(option), None)  # it would outrank the flag
        space.write(given)
        conf.load(space.config_file)
    moved: Options = {}
    for option in arguments.FOLDER_BOUND:
        value = conf.get(option)
        if value and option not in given and (fixed := arguments.anchored(option, value)) != value:
            moved[option] = fixed
    log = conf.get("DEFAULT.log_file") or ""
    if os.path.dirname(log) and not conf.get("DEFAULT.log_dir"):
        moved["DEFAULT.log_file"] = os.path.abspath(log)
    conf.override(moved)
    values = {option.name: conf.get(f"unaddressed.{option.dest}") for option in OPTIONS}
    # An option with no default is on with any value. One with a default is turned off by 0.
    on = [
        o for o in OPTIONS if values[o.name] or (o.default is None and values[o.name] is not None)
    ]
    args = args.requiring(*(o.requires for o in on if o.requires and values[o.name] != o.default))
    try:
        configured.settings()
        appliance.configured()
        if not args.write_config:
            conf.require_tempest_can_start()
        for claim in args.required:
            enabling = [option for option in OPTIONS if option.enables == claim]
            if enabling and not any(option in on for option in enabling):
                named = " or ".join(f"[unaddressed] {option.name}" for option in enabling)
                problem = f"the required claim {claim} cannot be proved while {named} is off"
                raise BadInput(problem, "set it, or do not require that claim")
    except BadInput as error:
        raise BadInput(advice.with_flags(str(error), flags.BY_OPTION)) from None
    return args
