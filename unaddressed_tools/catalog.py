# SPDX-License-Identifier: Apache-2.0
"""Every test of the plugin, with its claims and needs, without running any."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

from unaddressed_tempest_plugin import claims, tests
from unaddressed_tempest_plugin.tests import needs


@dataclass(frozen=True)
class Entry:
    cls: type
    method: Callable[..., None]

    @property
    def name(self) -> str:
        """The test's id, without its [attributes]."""
        return f"{self.cls.__module__}.{self.cls.__name__}.{self.method.__name__}"

    @property
    def claims(self) -> list[str]:
        return [claim for claim in claims.CLAIMS if claim in getattr(self.method, "claims", ())]

    @property
    def proves(self) -> list[str]:
        """Those of its claims that a pass proves. It only touches the others."""
        return list(getattr(self.method, "proves", ()))

    @property
    def is_smoke(self) -> bool:
        return "smoke" in getattr(self.method, "__testtools_attrs", ())

    def skip_reason(self) -> str | None:
        """Why tempest.conf makes it skip. What a guest lacks shows only once it has booted."""
        return needs.unmet(self.cls, self.method)


def entries() -> list[Entry]:
    found = []
    for info in pkgutil.walk_packages(tests.__path__, f"{tests.__name__}."):
        if ".test_" in info.name:
            for _, cls in inspect.getmembers(importlib.import_module(info.name), inspect.isclass):
                if cls.__module__ == info.name:
                    methods = inspect.getmembers(cls, inspect.isfunction)
                    found += [Entry(cls, m) for name, m in methods if name.startswith("test_")]
    return found
