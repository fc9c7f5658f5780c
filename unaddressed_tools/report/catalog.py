# SPDX-License-Identifier: Apache-2.0
"""The claims of the plugin's tests, read from their source: importing them would load Tempest."""

import ast
import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import unaddressed_tempest_plugin
from unaddressed_tempest_plugin.claims import ATTRIBUTE

Node = TypeVar("Node", bound=ast.AST)


class Declared(NamedTuple):
    """What a test gives to `checks`."""

    claims: Sequence[str]  # all, with those that it only touches
    proves: Sequence[str] = ()  # with those that it is part of
    part_of: Sequence[str] = ()


Catalog = Mapping[str, Declared]  # by the test's full name


@functools.cache
def read() -> Catalog:
    package, found = Path(unaddressed_tempest_plugin.__file__).parent, {}
    for path in package.glob("tests/*/test_*.py"):
        module = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for cls in _children(ast.parse(path.read_bytes()), ast.ClassDef):
            for method in _children(cls, ast.FunctionDef):
                for call in _children(method, ast.Call):  # its decorators
                    if ast.unparse(call.func) in ("checks", "claims.checks"):
                        found[f"{module}.{cls.name}.{method.name}"] = _declared(call)
    return dict(sorted(found.items()))


def claims_in(test_id: str) -> list[str]:
    """Those among its Tempest attributes, which a test of any package has."""
    return re.findall(rf"[\[,]{ATTRIBUTE}([^,\]]+)", test_id)


def _children(parent: ast.AST, kind: type[Node]) -> list[Node]:
    return [node for node in ast.iter_child_nodes(parent) if isinstance(node, kind)]


def _declared(call: ast.Call) -> Declared:
    named = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
    proves = [*map(ast.literal_eval, call.args), *named.get("part_of", ())]
    return Declared([*proves, *named.get("touches", ())], proves, named.get("part_of", ()))
