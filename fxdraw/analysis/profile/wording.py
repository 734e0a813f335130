"""How a report names a node: by its module and line, or by its name in a graph of the user's."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from fxdraw.graph.model import Node, Program, Source
from fxdraw.graph.ops import op_name
from fxdraw.graph.training import is_backward, is_derivative

_MAX_LISTED = 5
_INDEX = re.compile(r"(?<![^.])\d+(?![^.])")


class Wording:
    """Words for the nodes of one program, by their keys."""

    def __init__(self, program: Program) -> None:
        self.nodes = program.nodes_by_key()
        #: Whether the user knows the nodes' names, as those of their own graph.
        self.uses_names = program.method != "run"

    def what(self, key: str) -> str:
        """Name a node, as in "head (Linear)", "log in head" or "the backward pass of head"."""
        node = self.nodes[key]
        op = key if self.uses_names else op_name(node)
        is_an_op = node.target != "raise"
        if is_derivative(node):
            module = f" of {node.module}" if node.module else ""
            return f"the backward pass{module}" + (f" ({op})" if is_an_op else "")
        if not is_an_op:
            return node.module or "the model"
        if node.layer:
            text = f"{node.module} ({op})"
        else:
            text = f"{op} in {node.module}" if node.module else op
        return f"{text}, recomputed" if is_backward(node) else text

    def where(self, key: str) -> str:
        """Name a node with its line."""
        return self.what(key) + at_line(self.nodes[key].source)

    def owner(self, key: str) -> str:
        """Name a node's module or, if it has none, its op and line."""
        node = self.nodes[key]
        if node.holds:
            return node.holds.path.rpartition(".")[0] or node.holds.path
        return node.module or _op_and_position(node, key if self.uses_names else "")

    def totals_by_owner(self, numbers: Mapping[str, float]) -> dict[str, float]:
        """Sum numbers by module, with layers that differ only in an index as one, largest first."""
        totals: dict[str, float] = defaultdict(float)
        for key, number in numbers.items():
            totals[self.owner(key)] += number
        joined = {name: sum(map(totals.__getitem__, own)) for name, own in families(totals).items()}
        return dict(sorted(joined.items(), key=lambda item: -item[1]))


def _op_and_position(node: Node, name: str) -> str:
    op = name or ("backward" if is_derivative(node) else op_name(node))
    return f"{op} at {node.source.position}" if node.source and not name else op


def at_line(source: Source | None) -> str:
    return f", at {source.position}: {source.code}".removesuffix(": ") if source else ""


def families(paths: Iterable[str], *, from_count: int = _MAX_LISTED + 1) -> dict[str, list[str]]:
    """Group many paths by a pattern such as "layers.*.mlp ×32". A few stay as they are."""
    every = list(dict.fromkeys(paths))
    groups: dict[str, list[str]] = defaultdict(list)
    for path in every:
        # Only the first index: a later one tells apart the layers of a Sequential.
        pattern = _INDEX.sub("*", path, count=1) if len(every) >= from_count else path
        groups[path if pattern == "*" else pattern].append(path)
    return {f"{pattern} ×{len(own)}" if own[1:] else own[0]: own for pattern, own in groups.items()}


def listed(items: Iterable[str]) -> str:
    every = list(items)
    rest = len(every) - _MAX_LISTED
    return ", ".join(every[:_MAX_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")
