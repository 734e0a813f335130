"""The model's modules, for the outline and for search."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from fxdraw.graph.formatting import parameters_text
from fxdraw.graph.model import Program, Weight
from fxdraw.graph.ops import short_class
from fxdraw.graph.parameters import count_parameters, parameters_of
from fxdraw.views.annotations import value_text
from fxdraw.views.box_tree import BoxTree


class Modules:
    """Those in which some node or weight lies, and the containers around them. Parents come first.

    Attributes:
        numbers: Of each module, by its path.
        homes: The number of the innermost module around each FX node that has one, by its key.
    """

    def __init__(self, tree: BoxTree, keys: Iterable[str]) -> None:
        self._tree = tree
        self.numbers: dict[str, int] = {}
        self.homes: dict[str, int] = {}
        self._classes = dict(tree.program.classes)
        self._members: dict[str, list[str]] = defaultdict(list)
        owners = _owners_of_weights(tree.program)
        # Export lists the weights first, and the outline is in the order of the calls.
        for key in sorted(keys, key=lambda key: key in owners):
            around = [module for module in tree.modules_around(key) if module.path]
            self._classes |= {module.path: module.title for module in around if module.title}
            homes = [module.path for module in around]
            if owners.get(key):
                homes.append(owners[key])
            # A module may call one that is not among its own, and then counts that work too.
            for path in dict.fromkeys(path for home in homes for path in _lineage(home)):
                self.numbers.setdefault(path, len(self.numbers))
                self._members[path].append(key)
            if homes:
                self.homes[key] = self.numbers[homes[-1]]

    def rows(self) -> list[dict[str, Any]]:
        """data.js has their type."""
        program = self._tree.program
        parameters = parameters_of(program)
        weights: dict[str, list[Weight]] = defaultdict(list)
        for weight in parameters.weights if self._tree.summary else ():
            for path in _lineage(weight.path):
                weights[path].append(weight)
        rows = []
        for path in self.numbers:
            row: dict[str, Any] = {"path": path, "kind": short_class(self._classes.get(path, ""))}
            if count := count_parameters(weights[path]):
                row["parameters"] = parameters_text(count).split()[0]
            if program.annotations:
                keys = self._members[path]
                row["values"] = [
                    value_text(program, each.name, keys, is_group=True)
                    for each in program.annotations
                ]
            rows.append(row)
        return rows


def _owners_of_weights(program: Program) -> dict[str, str]:
    """The path of its module, for each node that is a weight of an outermost graph."""
    return {
        program.key(graph.name, node.name): node.holds.path.rpartition(".")[0]
        for graph in program.graphs
        if graph.name in program.roots
        for node in graph.nodes
        if node.holds
    }


def _lineage(path: str) -> Iterator[str]:
    """For "a.b.c": "a", "a.b" and "a.b.c"."""
    names = path.split(".")
    for end in range(len(names)):
        yield ".".join(names[: end + 1])
