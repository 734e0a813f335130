"""A rewrite as a few lines of code, which read the same wherever the same thing was done.

t = split(linear(x, qkv), [8, 4, 4], dim=-1)
linear(x, q_proj.weight) -> t[0]
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from fxdraw.analysis.diff.compare import GraphDiff
from fxdraw.analysis.diff.flatten import FlatGraph
from fxdraw.analysis.diff.normalization import label_of
from fxdraw.analysis.diff.rewrites import Rewrite, scopes_around
from fxdraw.graph.model import Node
from fxdraw.graph.ops import Trait, has_trait, op_name
from fxdraw.graph.values import Ref, Value, spell

#: A longer expression gets a line and a name of its own.
_MAX_NESTED = 60
_MAX_ITEMS = 16
_INPUT_NAMES, _RESULT_NAMES = "xyzuvw", "tsrqp"


def module_of(diff: GraphDiff, rewrite: Rewrite) -> str:
    """Return the path of the module in which a rewrite happened; empty for the model."""
    flat, names = (diff.before, rewrite.removed) if rewrite.removed else (diff.after, rewrite.added)
    nodes = [flat.nodes[name] for name in names]
    scopes = scopes_around(nodes)
    layers = {node.target for node in nodes if node.layer}
    if len(layers) == 1 and all(node.layer or node.holds for node in nodes):
        return layers.pop()
    return scopes[-1].path if scopes else ""


def lines_of(diff: GraphDiff, rewrite: Rewrite) -> list[str]:
    names = _Names(diff, module_of(diff, rewrite))
    # That the readers of a removed node get what it was made from goes without saying.
    exchanges = [
        (a, b) for a, b in rewrite.exchanges if a in diff.matches or {b} != diff.sources[0][a]
    ]
    olds, news = ([pair[side] for pair in exchanges] for side in (0, 1))
    old = _Speller(diff.before, rewrite.removed, olds, names)
    new = _Speller(diff.after, rewrite.added, news, names)
    order = {name: position for position, name in enumerate(rewrite.removed)}
    exchanges.sort(key=lambda pair: order.get(pair[0], -1))
    return [
        *(f"- {line}" if rewrite.added else line for line in old.lines),
        *(f"+ {line}" if rewrite.removed else line for line in new.lines),
        *(f"{old.text(a)} -> {new.text(b)}" for a, b in exchanges),
    ]


class _Names:
    """The short names of one rewrite, which both of its sides share."""

    def __init__(self, diff: GraphDiff, module: str) -> None:
        self._diff, self._module = diff, module
        self._inputs: dict[object, str] = {}
        self._alike: dict[object, dict[str, int]] = {}
        self._results = 0

    def of_input(self, flat: FlatGraph, name: str) -> str:
        # An old and a new node that follow from the same matched nodes get one letter.
        side = 0 if flat is self._diff.before else 1
        sources = frozenset(self._diff.sources[side][name])
        alike = self._alike.setdefault((side, sources), {})
        identity = sources, alike.setdefault(name, len(alike))
        return self._inputs.setdefault(identity, _nth(_INPUT_NAMES, len(self._inputs)))

    def next_result(self) -> str:
        self._results += 1
        return _nth(_RESULT_NAMES, self._results - 1)

    def of_weight(self, path: str, *, is_member: bool) -> str:
        """Return a path from the module on, with * for the arbitrary numbers that a pass gives."""
        module = self._module
        while module and not path.startswith(f"{module}."):
            if is_member:
                return re.sub(r"\d+", "*", path)
            module = module.rpartition(".")[0]
        if module:
            return path.removeprefix(f"{module}.")
        return re.sub(r"\d+", "*", path) if is_member else path


def _nth(letters: str, number: int) -> str:
    return letters[number] if number < len(letters) else f"{letters[0]}{number}"


class _Speller:
    """Spells one side of a rewrite as code.

    Attributes:
        lines: A line for each member that is shared, long or never read.
    """

    def __init__(
        self, flat: FlatGraph, members: list[str], results: list[str], names: _Names
    ) -> None:
        self._flat, self._names = flat, names
        self._texts: dict[str, str] = {}
        self.lines: list[str] = []
        operands = Counter(operand for name in members for operand in flat.nodes[name].operands)
        uses = operands + Counter(results)
        for name in members:
            node = flat.nodes[name]
            text = self._spelled(node)
            is_call = node.op.startswith("call_") and not has_trait(node, Trait.ASSERTION)
            if is_call and not uses[name]:
                self.lines.append(text)
            elif is_call and operands[name] and (uses[name] > 1 or len(text) > _MAX_NESTED):
                short = names.next_result()
                self.lines.append(f"{short} = {text}")
                text = short
            self._texts[name] = text

    def text(self, name: str) -> str:
        if name in self._texts:
            return self._texts[name]
        if weight := self._flat.nodes[name].holds:
            return self._names.of_weight(weight.path, is_member=False)
        return self._names.of_input(self._flat, name)

    def _spelled(self, node: Node) -> str:
        if node.holds:
            if node.holds.number is not None:
                return f"{node.holds.number:g}"
            return self._names.of_weight(node.holds.path, is_member=True)
        if node.op == "placeholder":
            return label_of(node)
        if node.target == "operator.getitem" and len(node.args) == 2:
            return f"{self._value(node.args[0])}[{self._value(node.args[1])}]"
        title = op_name(node)
        if node.layer:
            title = f"{self._names.of_weight(f'{node.target}.', is_member=True)}{title}"
        return f"{title}({', '.join(self._arguments(node))})"

    def _arguments(self, node: Node) -> Iterator[str]:
        defaults = [each.is_default for each in node.parameters] or [False] * len(node.args)
        count = len(node.args)
        while count and defaults[count - 1]:
            count -= 1
        yield from map(self._value, node.args[:count])
        options = node.layer.options if node.layer else ()
        for name, value in *node.kwargs, *options:
            yield f"{name}={self._value(value)}"

    def _value(self, value: Value) -> str:
        def name_of(ref: Ref) -> str:
            return self.text(ref.node)

        return spell(value, name_of, items=_MAX_ITEMS).replace("torch.", "")
