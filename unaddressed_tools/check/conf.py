# SPDX-License-Identifier: Apache-2.0
"""Loads tempest.conf, with no log file and no secret in an error."""

import logging
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fixtures import EnvironmentVariable
from oslo_config import cfg, iniparser
from tempest import config

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tempest_plugin.settings import configured
from unaddressed_tools.files import read_text, why_unwritable

Values = dict[tuple[str, str], list[str]]  # all that a file gives, by section and option


def load(given: Path | None) -> Path:
    """Make this file, or else the one that Tempest would read, Tempest's configuration."""
    system, local = Path("/etc/tempest/tempest.conf"), in_workspace()
    path = (given or (system if system.is_file() and not local.is_file() else local)).absolute()
    if not path.is_file():  # Tempest would quietly go on with its defaults
        raise BadInput(f"{path} is not a file. Name a tempest.conf with --config-file")
    values = parse(path)
    _refuse_indents(path, values)
    _load_tempest(path, values)
    if errors := [f"{path}: {error}" for error in configured.bad_values()]:
        raise BadInput("\n".join(errors))
    return path


def override(options: Mapping[str, object]) -> None:
    """Outrank the loaded file, here and in each Tempest that we start. Keys: "section.option"."""
    for option, value in options.items():
        os.environ[variable(option)] = escape(value)
    cfg.CONF.reload_config_files()


def variable(option: str) -> str:
    """The one through which the environment outranks a file's "section.option"."""
    return f"OS_{option.upper().replace('.', '__')}"


def get(option: str) -> Any:
    """The loaded value of "section.option"."""
    section, name = option.split(".")
    return cfg.CONF[name] if section == "DEFAULT" else cfg.CONF[section][name]


def require_tempest_can_start() -> None:
    """Tempest opens these files before any test, and dies with an error that names none."""
    if settings := get("DEFAULT.log_config_append"):  # it takes the place of the other log options
        read_text(settings, "[DEFAULT] log_config_append")
    elif (folder := get("DEFAULT.log_dir") or "") or get("DEFAULT.log_file"):
        file = Path(folder, get("DEFAULT.log_file") or "tempest.log")
        option = "log_dir" if folder and file.parent == Path(folder) else "log_file"
        if problem := why_unwritable(file):
            raise BadInput(
                f"[DEFAULT] {option}: Tempest cannot write its log {file}: {problem}",
                "make the folder, or name another",
            )
    if locks := get("oslo_concurrency.lock_path"):
        configured.creatable_folder("[oslo_concurrency] lock_path", locks)


def escape(value: object) -> str:
    r"""To oslo.config, $ starts an option's name. Unlike $$, \$ is safe after a backslash."""
    return str(value).lower() if isinstance(value, bool) else str(value).replace("$", r"\$")


def region(service: str) -> tuple[str, str]:
    """The option that gives this service's region, and its value."""
    own = getattr(config.CONF, service).region
    return f"[{service if own else 'identity'}] region", own or config.CONF.identity.region


def in_workspace() -> Path:
    return Path(os.getenv("TEMPEST_CONFIG_DIR", "etc"), os.getenv("TEMPEST_CONFIG", "tempest.conf"))


def parse(path: Path) -> Values:
    if read_text(path, "--config-file").startswith("\ufeff"):
        raise BadInput(f"{path}: Tempest cannot read a byte order mark", "save it without one")
    parser = cfg.ConfigParser(str(path), {})
    try:
        parser.parse()
    except iniparser.ParseError as error:  # it quotes the line, which may hold a password
        fix = "write a [section] first, and each option = value with no indent or comment"
        raise BadInput(f"{path}:{error.lineno}: {error.msg}", fix) from None
    found: Values = {}
    for title, options in parser.sections.items():
        section = title if title == "DEFAULT" else title.lower()
        for option, values in options.items():
            found.setdefault((section, option), []).extend(values)
    return found


def known_options() -> dict[str, set[str]]:
    """By section, those of Tempest and of every installed plugin, with their older names."""
    known: dict[str, set[str]] = {}
    for group, options in config.list_opts():
        section = getattr(group, "name", group) or ""  # [DEFAULT] is mostly oslo's
        for option in options:
            known.setdefault(section, set()).add(option.dest)
            for old in option.deprecated_opts:
                known.setdefault(old.group or section, set()).add(old.name or option.dest)
    return known


def _refuse_indents(path: Path, values: Values) -> None:
    """An indent joins its line to the value above, which a later error could then show."""
    known = known_options()
    names = {f"[{section}]" for section in known}.union(*known.values())
    for (section, option), given in values.items():
        joined = (line for value in given for line in value.split("\n")[1:])
        if any(line.partition("=")[0].strip() in names for line in joined):
            raise BadInput(f"{path}: remove the indent of the line after [{section}] {option}")


def _load_tempest(path: Path, values: Values) -> None:
    logging.disable()
    config.CONF.set_config_path(str(path))
    try:
        with (  # Tempest opens its log as it loads
            EnvironmentVariable("OS_DEFAULT__LOG_FILE", os.devnull),
            EnvironmentVariable("OS_DEFAULT__LOG_CONFIG_APPEND", ""),
        ):
            config.CONF.auth  # noqa: B018 (the first use reads every option)
        # Tempest loads only once, and `run` loads again when it has chosen the rest.
        cfg.CONF([], project="tempest", default_config_files=[str(path)])
    except cfg.NoSuchOptError as error:  # it quotes what follows the $
        dollar = re.compile(rf"\$\{{?([\w-]+\.)?{re.escape(error.opt_name)}")
        named = (f"[{s}] {o}" for (s, o), given in values.items() if dollar.search(given[-1]))
        problem = f"{path}: {next(named, 'a value')} has a $ that names no option"
        raise BadInput(problem, "write it as $$") from None
    except SystemExit:  # oslo.config exits on a bad option that is also a flag, such as debug
        raise BadInput(f"{path}: correct the option that is named above") from None
    except (cfg.Error, ValueError, OSError, RecursionError) as error:
        said = re.sub(r" from LocationInfo\(.*?\)(?= is)", "", str(error))
        raise BadInput(f"{path}: {said}") from None
    finally:
        sys.excepthook = sys.__excepthook__  # oslo.log's hook would hide a crash in that log
