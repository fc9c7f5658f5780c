# SPDX-License-Identifier: Apache-2.0
"""How an option of [unaddressed] is declared, and how its value is read."""

import math
from dataclasses import dataclass
from typing import Any

from oslo_config import cfg, types


@dataclass(frozen=True)
class BadValue:
    """Takes the place of a value that cannot be read. configured.settings() refuses it."""

    problem: str
    fix: str


class _Tolerant(types.ConfigType):
    """An option's type that gives a BadValue where the plain type would raise an error.

    Tempest reads every option as it loads, so an error there would stop other plugins' tests too.
    """

    def __init__(self, plain: Any, default: Any) -> None:
        self.plain, self.default = plain, default
        super().__init__(self.plain.type_name)
        for limit in "min", "max", "choices":  # for oslo-config-generator
            setattr(self, limit, getattr(self.plain, limit, None))

    def __call__(self, value: Any) -> Any:
        if not isinstance(value, str):  # a default, or a BadValue
            return value
        text = value.strip()
        if isinstance(self.plain, types.List):  # here, empty means the empty list
            return text.lower().replace(",", " ").split()
        if text in ("", "<None>"):  # a sample file shows an unset option as <None>
            return self.default
        try:
            result = self.plain(text.lower() if getattr(self.plain, "choices", None) else text)
            if not isinstance(result, float) or math.isfinite(result):
                return result
        except ValueError:
            pass
        return BadValue(f"is {text!r}", f"write {self._wanted()}")

    def _wanted(self) -> str:
        if isinstance(self.plain, types.Boolean):
            return "true or false"
        if isinstance(self.plain, types.Number):
            top = "up" if self.plain.max is None else f"to {self.plain.max}"
            return f"only a number, from {self.plain.min} {top}, like {self.default or 10}"
        return f"one of {', '.join(self.plain.choices)}"

    def _formatter(self, value: Any) -> str:
        return str(self.plain.format_defaults(value)[0])


class Option(cfg.Opt):
    """An option, with what `unaddressed-tempest run` does with it, wherever its value comes from.

    flag: the flag that sets it, as --help shows it.
    is_path: whether it names a file or a folder.
    repeats: whether its flag may be repeated, as a list's may. The values are joined with commas.
    requires: the claim that a run must prove once this option differs from its default.
    enables: the same, for a claim that cannot be proved unless an option that enables it is on.
    """

    def __init__(
        self,
        name: str,
        kind: Any = None,
        flag: str = "",
        is_path: bool = False,
        requires: str = "",
        enables: str = "",
        repeats: bool = False,
        **more: Any,
    ) -> None:
        self.kind = kind or types.String()
        super().__init__(name, _Tolerant(self.kind, more.get("default")), **more)
        self.flag, self.is_path = flag, is_path
        self.repeats = repeats or isinstance(self.kind, types.List)
        self.requires, self.enables = requires or enables, enables
