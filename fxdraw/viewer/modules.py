"""The model's modules, for the outline and for search."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace
from typing import Any

from fxdraw.analysis.module_tree import ModuleTree
from fxdraw.graph.formatting import parameters_text
from fxdraw.graph.model import Program
from fxdraw.graph.ops import short_class
from fxdraw.graph.parameters import count_parameters
from fxdraw.views.annotations import Counted, value_text


class Modules:
    """The modules in which some node or weight of a page lies. Parents come first.

    Args:
        only: The name of the page's one graph, if it does not show all.
        keys: The keys of the page's nodes.

    Attributes:
        numbers: The number of each module, by its path.
        homes: The number of the innermost module around each node that has one, by its key.
    """

    def __init__(self, program: Program, only: str | None, keys: Container[str]) -> None:
        tree = ModuleTree(replace(program, roots=(only,)) if only else program)
        self._program, self._keys = program, keys
        modules = (each for each in tree.root.walk() if each.path)
        self._modules = [each for each in modules if any(key in keys for key in each.node_keys)]
        self.numbers = {module.path: number for number, module in enumerate(self._modules)}
        homes = ((key, home.path) for key, home in tree.homes.items() if key in keys)
        self.homes = {key: self.numbers[path] for key, path in homes if path}

    def rows(self) -> list[dict[str, Any]]:
        """List each module as the `Module` of data.js."""
        program, rows = self._program, []
        for module in self._modules:
            row: dict[str, Any] = {"path": module.path, "kind": short_class(module.class_name)}
            if count := count_parameters(module.parameters()):
                row["parameters"] = parameters_text(count).split()[0]
            if program.annotations:
                keys = [key for key in module.node_keys if key in self._keys]
                counted = Counted(keys, [each.path for each in module.walk()], is_group=True)
                row["values"] = [value_text(program, a.name, counted) for a in program.annotations]
            rows.append(row)
        return rows
