# SPDX-License-Identifier: Apache-2.0
"""Reads a record, or an earlier report, from JSON that may come from anywhere."""

import contextlib
import json
from typing import Any, get_args, get_origin

from unaddressed_tempest_plugin.record import VERSION, Record

MAX_MIB, MAX_DEPTH = 32, 20


class OverLimit(ValueError):
    """JSON that is too large or too deep."""


def load(data: bytes) -> Any:
    if len(data) > MAX_MIB * 2**20:
        raise OverLimit(f"JSON may have at most {MAX_MIB} MiB")
    with contextlib.suppress(RecursionError):
        value = json.loads(data)
        level = [value]
        for _ in range(MAX_DEPTH + 1):
            nested = [each for each in level if isinstance(each, list | dict)]
            if not nested:
                return value
            level = [x for v in nested for x in (v if isinstance(v, list) else v.values())]
    raise OverLimit(f"JSON may be nested at most {MAX_DEPTH} deep")


def record(data: bytes) -> Record:
    """Keys are only ever added, so those that an earlier version lacks take their defaults.

    Raises ValueError for anything that is not a record.
    """
    value = load(data)
    if not isinstance(value, dict) or "checks" not in value:
        raise ValueError("it is not a record")
    if value.setdefault("version", 1) not in range(1, VERSION + 1):
        raise ValueError(f"its version is not 1 to {VERSION}")
    return _build(Record, value, "the record")


def _build(kind: Any, value: Any, name: str) -> Any:
    """The value of a field with this annotation, from its JSON."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin is list and isinstance(value, list):
        return [_build(inner[0], each, name) for each in value]
    if origin is dict and isinstance(value, dict):
        return {key: _build(inner[1], each, name) for key, each in value.items()}
    if isinstance(value, dict) and hasattr(kind, "__dataclass_fields__"):
        kinds = kind.__annotations__
        with contextlib.suppress(KeyError, TypeError):  # a key too many, or too few
            return kind(**{key: _build(kinds[key], each, key) for key, each in value.items()})
    if kind is str and not isinstance(value, list | dict):  # a test may give a figure as a number
        return "" if value is None else str(value)
    if kind is bool and isinstance(value, bool):
        return value
    if kind in (int, float) and isinstance(value, int | float) and abs(value) < 2**63:
        return value
    raise ValueError(f"{name} has the wrong shape")
