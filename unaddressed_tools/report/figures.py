"""The figures of a record that are measurements, such as "longest gap, maintenance": "0.40 s"."""

import re
from collections.abc import Mapping

_MEASURED = re.compile(r"(-?\d{1,15}(?:\.\d{1,15})?) ([^\d\s]\S*)")
_LIMIT = ", limited by"


def measured(figures: Mapping[str, object]) -> dict[str, str]:
    """Those that are a number and a unit."""
    return {name: str(value) for name, value in figures.items() if _MEASURED.fullmatch(str(value))}


def percent(before: str, after: str) -> float | None:
    """The change between two measured figures. None from zero, or to another unit."""
    (old, old_unit), (new, new_unit) = before.split(" "), after.split(" ")
    if old_unit != new_unit or (float(old) == 0 and float(new) != 0):
        return None
    return round(100 * (float(new) - float(old)) / abs(float(old) or 1), 1) or 0.0  # never -0.0


def change(percent: float | None) -> str:
    return "" if percent is None else f"{percent:+.1f}%" if percent else "0%"


def beside_a_claim(figures: Mapping[str, str]) -> dict[str, str]:
    """The measured ones, and what limited them."""
    return {n: v for n, v in figures.items() if _MEASURED.fullmatch(v) or n.endswith(_LIMIT)}


def by_subject(figures: Mapping[str, str]) -> dict[str, list[tuple[str, str]]]:
    """A figure named "TCP, ratio" is the detail "ratio" of the subject "TCP"."""
    subjects: dict[str, list[tuple[str, str]]] = {}
    for name, value in figures.items():
        subject, _, detail = name.partition(", ")
        subjects.setdefault(subject, []).append((detail, value))
    return subjects
