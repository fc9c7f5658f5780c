"""Loads tempest.conf, with no log file and no secret in an error."""

import contextlib
import io
import logging
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from oslo_config import cfg, iniparser
from tempest import config

from unaddressed_tempest_plugin.cli.check.finding import SAVE_AS_UTF8
from unaddressed_tempest_plugin.cli.check.lines import Lines
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tempest_plugin.settings import configured

# Tempest opens its log as it loads. To oslo.config, the environment outranks the file.
_NO_LOG = {"OS_DEFAULT__LOG_FILE": os.devnull, "OS_DEFAULT__LOG_CONFIG_APPEND": ""}


def load(given: Path | None) -> Path:
    """Make this file, or else the one that Tempest would read, Tempest's configuration."""
    system, local = Path("/etc/tempest/tempest.conf"), in_workspace()
    path = (given or (system if system.is_file() and not local.is_file() else local)).absolute()
    if not path.is_file():  # Tempest would quietly go on with its defaults
        raise BadInput(f"{path} is not a file. Name a tempest.conf with --config-file")
    lines = _parse(path)
    _load_tempest(path, lines)
    errors = [f"{_at(path, lines.number(str(e)))}: {e}" for e in configured.bad_values()]
    if errors:
        raise BadInput("\n".join(errors))
    return path


def override(options: Mapping[str, object]) -> None:
    """Change the loaded configuration. options: by "section.option"."""
    for option, value in options.items():
        section, name = option.split(".")
        cfg.CONF.set_override(name, escape(value), None if section == "DEFAULT" else section)


def escape(value: object) -> str:
    r"""To oslo.config, $ starts an option's name. Unlike $$, \$ is safe after a backslash."""
    return str(value).lower() if isinstance(value, bool) else str(value).replace("$", r"\$")


def region(service: str) -> tuple[str, str]:
    """The option that gives this service's region, and its value."""
    own = getattr(config.CONF, service).region
    return f"[{service if own else 'identity'}] region", own or config.CONF.identity.region


def in_workspace() -> Path:
    return Path(os.getenv("TEMPEST_CONFIG_DIR", "etc"), os.getenv("TEMPEST_CONFIG", "tempest.conf"))


def _parse(path: Path) -> Lines:
    try:
        lines = Lines(path)
    except iniparser.ParseError as error:  # it quotes the line, which may hold a password
        fix = "write each line as [section] or option = value, with no indent or comment"
        if error.line.startswith("\ufeff"):
            fix = "Tempest cannot read a byte order mark. Save the file as UTF-8 without one"
        raise BadInput(f"{path}:{error.lineno}: {fix}") from None
    except UnicodeError:
        raise BadInput(f"{path} is not text in this locale. {SAVE_AS_UTF8}") from None
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}") from None
    if number := lines.indented():
        raise BadInput(f"{path}:{number}: remove the indent, which joins this to the line above")
    if lines.lines and not lines.lines[0].section:
        raise BadInput(f"{path}:{lines.lines[0].number}: put a [section] line above this one")
    return lines


def _load_tempest(path: Path, lines: Lines) -> None:
    before = {name: os.environ[name] for name in _NO_LOG if name in os.environ}
    os.environ.update(_NO_LOG)
    logging.disable()
    config.CONF.set_config_path(str(path))
    try:
        with contextlib.redirect_stderr(io.StringIO()) as complaint:
            config.CONF.auth  # noqa: B018 (the first use reads every option)
    except cfg.NoSuchOptError as error:  # it quotes what follows the $
        dollar = re.compile(rf"\$\{{?([\w-]+\.)?{re.escape(error.opt_name)}")
        number = next((line.number for line in lines.lines if dollar.search(line.value)), None)
        raise BadInput(
            f"{_at(path, number)}: a value has a $ that names no option. Write it as $$"
        ) from None
    except SystemExit:  # oslo.config exits on a bad option that is also a flag, such as debug
        raise _bad_value(path, lines, complaint.getvalue()) from None
    except (cfg.Error, ValueError, OSError, RecursionError) as error:
        raise _bad_value(path, lines, str(error)) from None
    finally:
        sys.excepthook = sys.__excepthook__  # oslo.log's hook would hide a crash in that log
        for name in _NO_LOG:  # a Tempest that this process starts must have its log
            del os.environ[name]
        os.environ.update(before)


def _bad_value(path: Path, lines: Lines, said: str) -> BadInput:
    """In oslo.config's words, at the line of the one option that they name."""
    named = set(re.findall(r"(?:option |--)(\w+)", said.replace("-", "_").replace("__", "--")))
    numbers = [line.number for line in lines.lines if line.option in named]
    said = re.sub(r" from LocationInfo\(.*?\)(?= is)", "", said.strip())
    return BadInput(f"{_at(path, numbers[0] if len(numbers) == 1 else None)}: {said}")


def _at(path: Path, number: int | None) -> str:
    return f"{path}:{number}" if number else str(path)
