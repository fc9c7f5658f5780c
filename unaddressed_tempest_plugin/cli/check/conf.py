"""Loads tempest.conf, with no log file and no secret in an error."""

import logging
import os
import re
import sys
from pathlib import Path

from oslo_config import cfg
from tempest import config

from unaddressed_tempest_plugin.cli.errors import BadInput


def load(given: Path | None) -> Path:
    path = (given or _default()).absolute()
    if not path.is_file():  # Tempest would quietly go on with its defaults
        raise BadInput(f"{path} is not a file. Name a tempest.conf with --config-file")
    # Tempest opens its log as it loads. To oslo.config, the environment outranks the file.
    os.environ.update(OS_DEFAULT__LOG_FILE=os.devnull, OS_DEFAULT__LOG_CONFIG_APPEND="")
    logging.disable()
    config.CONF.set_config_path(str(path))
    try:
        config.CONF.auth  # noqa: B018 (the first use reads every option)
    except cfg.ConfigFileParseError as error:  # it quotes the line, which may hold a password
        line = "".join(re.findall(r":(\d+),", str(error))[:1])
        cure = "write each line as [section] or option = value, and save with no byte order mark"
        raise BadInput(f"{path}:{line}: {cure}") from None
    except cfg.NoSuchOptError:  # and this one quotes what follows the $
        raise BadInput(f"{path}: a value has a $ that names no option. Write it as $$") from None
    except UnicodeError:
        raise BadInput(f"{path} is not text. Save it as UTF-8") from None
    except cfg.Error as error:
        message = re.sub(r" from LocationInfo\(.*?\)(?= is)", "", str(error))
        raise BadInput(f"{path}: {message}") from None
    finally:
        sys.excepthook = sys.__excepthook__  # oslo.log's hook would hide a crash in that log
    return path


def _default() -> Path:
    path = Path(os.getenv("TEMPEST_CONFIG_DIR", "etc"), os.getenv("TEMPEST_CONFIG", "tempest.conf"))
    system = Path("/etc/tempest/tempest.conf")
    return system if system.is_file() and not path.is_file() else path
