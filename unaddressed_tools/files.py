# SPDX-License-Identifier: Apache-2.0
"""Reads the user's files as Tempest and openstacksdk do. No error quotes one: it holds secrets."""

import os
from pathlib import Path
from typing import Any

import yaml

from unaddressed_tempest_plugin.errors import BadInput


def read_text(path: str | Path, option: str) -> str:
    """In the locale's encoding. option: what names this file."""
    try:
        return Path(path).read_text()
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}", f"name a readable file in {option}") from None
    except UnicodeError:
        fix = "save it as UTF-8, and use a UTF-8 locale, such as LC_ALL=C.UTF-8"
        raise BadInput(f"{path} is not text in this locale", fix) from None


def read_yaml(path: str, option: str) -> Any:
    try:
        return yaml.safe_load(read_text(path, option))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise BadInput(
            f"{path}{f':{mark.line + 1}' if mark else ''}: this is not valid YAML",
            "indent with spaces, and put each password in single quotes",
        ) from None


def why_unwritable(path: Path) -> str:
    """Empty if this file can be written."""
    if os.path.isdir(path):
        return "it is a folder"
    if not os.path.isdir(path.parent):
        return f"there is no folder {path.parent}"
    return "" if os.access(path if os.path.exists(path) else path.parent, os.W_OK) else "no access"
