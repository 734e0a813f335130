"""From a Program's graphs to one list of items, with the plumbing tucked away."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from fxdraw.graph.model import BACKWARD, Break, Graph, Mark, Node, Program, Result, Weight
from fxdraw.graph.values import Group, refs
from fxdraw.views.families import op_name
from fxdraw.views.formatting import argument_texts
from fxdraw.views.items import LOST, Item, Level, shared_place, users_of
from fxdraw.views.options import View
from fxdraw.views.roles import NO_OP, SIZE, Roles

Place = tuple[Level, ...]

_WIRING = "node that only leads into or out of a nested graph"
_UNUSED = "unused weight"
_WEIGHT = "weight"
#: These just run their one graph, so its box can stand for them.
_RUNS_ITS_GRAPH = re.compile(r"wrap.*|tag_activation_checkpoint|invoke_subgraph")
_GRAPH_TITLES = {"cond": ("if true", "if false"), "while_loop": ("condition", "body")}
_PLAIN_TITLES = {
    "wrap_with_set_grad_enabled(False)": "no_grad",
    "wrap_with_set_grad_enabled(True)": "enable_grad",
}
_MAX_SEPARATE_OUTPUTS = 8


@dataclass
class Flow:
    items: list[Item] = field(default_factory=list)
    #: Why each node that is in no item is hidden, by its key.
    hidden: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Value:
    """What the picture knows of a node's result."""

    sources: tuple[Item, ...] = ()
    #: Weights that will show as rows of the user, with their notes and the keys of their nodes.
    weights: tuple[tuple[Weight, str, tuple[str, ...]], ...] = ()
    #: The value of a tucked size.
    text: str | None = None
    #: The items of a tuple that a nested graph returned.
    parts: tuple[_Value, ...] = ()


def build_flow(program: Program, view: View, only: str | None = None) -> Flow:
    """All of the program or, with `only`, that graph without those nested in it."""
    flow = Flow()
    graphs = {graph.name: graph for graph in program.graphs}
    roots = program.roots if only is None else (only,)
    card: Item | None = None
    for name in roots:
        start = len(flow.items)
        place = (Level("graph", name, "graph"),) if len(roots) > 1 else ()
        _Walk(program, {} if only else graphs, view, flow, graphs[name], place).run()
        own = flow.items[start:]
        for item in own if card else ():
            if not item.sources and item.kind == "input" and card:
                item.sources.append((-1, card))
        breaks = [each for each in program.breaks if each.after == name]
        if only is None and (breaks or name != roots[-1]):
            card = _break_card(name, breaks, own)
            flow.items.append(card)
    _place_weights(flow.items)
    for key, why in flow.hidden.items():
        if why == _UNUSED and key.removesuffix("_").endswith("num_batches_tracked"):
            flow.hidden[key] = "batch counter"
    return flow


def _break_card(after: str, breaks: Sequence[Break], before: list[Item]) -> Item:
    card = Item("break", f"after {after}", (), title=breaks[0].kind if breaks else "back in Python")
    for each in breaks:
        card.notes.append(each.reason)
        if each.source:
            file = re.split(r"[/\\]", each.source.file)[-1]
            card.notes += [f"{file}:{each.source.line}", each.source.code]
    card.sources = [(-1, item) for item in before if item.kind == "output"]
    return card


def _place_weights(items: list[Item]) -> None:
    users = users_of(items)
    for item in items:
        if item.kind == "weight" and users[item]:
            item.place = shared_place([user.place for user in users[item]])


class _Walk:
    """One use of one graph."""

    def __init__(
        self,
        program: Program,
        graphs: dict[str, Graph],
        view: View,
        flow: Flow,
        graph: Graph,
        place: Place,
        prefix: str = "",
    ) -> None:
        self._program, self._graphs, self._view, self._flow = program, graphs, view, flow
        self._graph, self._place, self._prefix = graph, place, prefix
        self._roles = Roles(graph)
        self._values: dict[str, _Value] = defaultdict(_Value)
        self._weight_items: dict[str, Item] = {}

    def run(self, inputs: Sequence[_Value] | None = None) -> _Value:
        """With `inputs`, they stand for the placeholders, and the output becomes the result."""
        supply, returned = iter(inputs or ()), _Value()
        for node in self._graph.nodes:
            if inputs is not None and node.op == "placeholder":
                self._values[node.name] = self._hide(node, _WIRING, next(supply))
            elif inputs is not None and node.op == "output":
                returned = self._hide(node, _WIRING, self._returned(node))
            elif (
                node.op == "output"
                and self._view.compact
                and node.operands
                and not self._mark(node)
            ):
                self._add_outputs(node)
            else:
                self._values[node.name] = self._visit(node)
        return returned

    def _visit(self, node: Node) -> _Value:
        marked = self._mark(node) is not None  # what a diff found is never tucked away
        if node.holds and self._view.weights != "nodes" and not marked:
            inline = self._view.weights == "inline"
            rows = ((node.holds, "", (self._key(node),)),) if inline else ()
            return self._hide(node, _UNUSED if inline else _WEIGHT, _Value(weights=rows))
        tucked = self._tuck(node) if self._view.compact and not marked else None
        if tucked is not None:
            return tucked
        nested = self._enter(node) if node.op != "get_attr" and self._graphs else []
        runs_it = node.module or _RUNS_ITS_GRAPH.fullmatch(op_name(node))
        if len(nested) == 1 and runs_it and self._view.compact and not marked:
            return self._hide(node, _WIRING, nested[0])
        kinds = {"placeholder": "input", "output": "output"}
        item = self._add("weight" if node.holds else kinds.get(node.op, "op"), node)
        # What went into the nested graphs reaches this node through them.
        passed = self._handed(node) if nested and self._view.compact else 0
        self._connect(item, node.operands[: len(node.operands) - passed])
        for value in nested:
            self._take(item, -1, value)
        if node.graphs and not self._graphs:
            item.notes += [f"graph {name}" for name in node.graphs]
        if self._view.compact and item.mark != "removed":
            self._note_write(node, item)
        return _Value((item,))

    def _note_write(self, node: Node, item: Item) -> None:
        """FX has no edge from an in-place op to those who read the changed tensor later."""
        changed = self._roles.changed_in_place(node)
        for depth, name in enumerate(changed):
            if old := self._values[name].sources:
                self._values[name] = _Value((*old, item) if depth else (item,))

    def _tuck(self, node: Node) -> _Value | None:
        first = self._values[node.operands[0]] if node.operands else _Value()
        if role := self._roles.tucked.get(node.name):
            sizes = [str(result.value) for result in node.results]
            text = sizes[0] if len(sizes) == 1 else f"({', '.join(sizes)})"
            value = first if role == NO_OP else _Value(text=text if role == SIZE else None)
            return self._hide(node, role, value)
        if node.op == "get_attr" and node.graphs:
            return self._hide(node, _WIRING, _Value())
        if (index := self._roles.unpacks(node)) is not None:
            value = first.parts[index] if index < len(first.parts) else first
            return self._hide(node, "tuple unpacking", value)
        return self._fold_quantization(node, first)

    def _fold_quantization(self, node: Node, value: _Value) -> _Value | None:
        name = op_name(node)
        if "quantize" not in name or not node.operands:
            return None
        roles, source = self._roles, self._roles.nodes[node.operands[0]]
        note = roles.quantization_note(node)
        is_weight = len(value.weights) == 1 and not value.sources
        folded = name.startswith("dequantize") and roles.starts_a_pair(source)
        if folded:
            if not roles.quantization_note(source):
                return None
        elif not note or not (roles.starts_a_pair(node) or (is_weight and name.startswith("de"))):
            return None
        held = (
            key for o in node.operands[1:] for *_, keys in self._values[o].weights for key in keys
        )
        keys = (self._key(node), *held)
        if is_weight:
            weight, old_note, old_keys = value.weights[0]
            rows = ((weight, note or old_note, old_keys + keys),)
            return self._hide(node, _UNUSED, _Value(weights=rows))
        alone = len(value.sources) == 1 and value.sources[0].nodes[-1:] == [source]
        if folded and not value.sources:
            return self._hide(node, _WEIGHT, value)
        if folded or (alone and len(roles.users[source.name]) == 1):
            item = value.sources[0]
        else:
            item = self._add("op", node)
            item.title, item.arguments, item.members = "quantize, dequantize", [], []
            self._take(item, 0, value)
        item.quantized = item.quantized or note or ""
        self._claim(item, keys)
        return _Value((item,))

    def _enter(self, node: Node) -> list[_Value]:
        """Walk the graphs that the node leads to, and give what each returns."""
        returned = []
        titles = _GRAPH_TITLES.get(op_name(node), ())
        for index, name in enumerate(node.graphs):
            graph, place = self._graphs[name], self._place_of(node)
            if node.module:
                prefix = f"{self._prefix}{node.target}."
                level = Level("module", prefix[:-1], node.module.class_name, node.name)
            else:
                constants = argument_texts(node, {})
                title = titles[index] if index < len(titles) else op_name(node)
                title += f"({', '.join(constants)})" if constants and not titles else ""
                title = _PLAIN_TITLES.get(title, title.removeprefix("wrap_with_"))
                prefix, level = self._prefix, Level("graph", name, title, node.name)
            walk = _Walk(
                self._program, self._graphs, self._view, self._flow, graph, (*place, level), prefix
            )
            count, start = self._handed(node), len(self._flow.items)
            operands = node.operands[len(node.operands) - count :]
            ends = (n for n in graph.nodes if n.op in ("placeholder", "output"))
            plain = not any(map(walk._mark, ends))
            if self._view.compact and plain and (count or not _placeholders(graph)):
                returned.append(walk.run([self._values[operand] for operand in operands]))
                continue
            walk.run()
            own = [item for item in self._flow.items[start:] if item.place == (*place, level)]
            for item, operand in zip((i for i in own if i.kind == "input"), operands):
                self._take(item, -1, self._values[operand])
            returned.append(_Value(tuple(item for item in own if item.kind == "output")))
        return returned

    def _handed(self, node: Node) -> int:
        """How many of the node's last operands become the inputs of its graphs; 0 if unclear."""
        counts = {_placeholders(self._graphs[name]) for name in node.graphs}
        nodes = self._roles.nodes
        data = [o for o in node.operands if not (nodes[o].op == "get_attr" and nodes[o].graphs)]
        fits = {len(data) - (op_name(node) == "cond")} == counts and not (
            node.module and node.kwargs
        )
        return counts.pop() if fits else 0

    def _returned(self, node: Node) -> _Value:
        def merged(names: Sequence[str]) -> _Value:
            values = [self._values[name] for name in names]
            sources = dict.fromkeys(source for value in values for source in value.sources)
            return _Value(tuple(sources), tuple(row for value in values for row in value.weights))

        whole, result = merged(node.operands), node.args[0] if node.args else ""
        items = result.items if isinstance(result, Group) and result.kind != "dict" else ()
        parts = tuple(merged([ref.node for ref in refs(item)]) for item in items)
        return _Value(whole.sources, whole.weights, parts=parts)

    def _add_outputs(self, node: Node) -> None:
        """A box for each output, or for each family of them. A gradient joins its producer."""
        labels = node.labels or ("output",) * len(node.operands)
        families: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for label, operand in zip(labels, node.operands):
            sources = self._values[operand].sources
            is_backward = self._roles.nodes[operand].scopes[:1] == (BACKWARD,)
            if is_backward and sources and label.endswith(".grad"):
                sources[0].notes.append(label)
            else:
                families[re.split(r"[.\[]", label)[0]].append((label, operand))
        members = [self._key(node)]
        for family, outputs in families.items():
            many = len(outputs) > (_MAX_SEPARATE_OUTPUTS if family == "output" else 2)
            for part in [outputs] if many else [[output] for output in outputs]:
                title, operands = family if many else part[0][0], [name for _, name in part]
                item = Item("output", self._key(node), self._place, [node], members, title=title)
                item.results = tuple(r for o in operands for r in self._roles.nodes[o].results)
                self._connect(item, operands)
                self._flow.items.append(item)
                members = []
        if members:
            self._flow.hidden[members[0]] = "output"

    def _add(self, kind: str, node: Node) -> Item:
        key = self._key(node)
        place = self._place if kind in ("input", "output") else self._place_of(node)
        item = Item(kind, key, place, [node], [key], results=node.results)
        if kind == "op":
            sizes = {o: text for o in node.operands if (text := self._values[o].text) is not None}
            item.arguments = argument_texts(node, sizes)
            if node.module:
                item.module = Level("module", self._prefix + node.target, node.module.class_name)
        self._apply_mark(item, node)
        for weight in node.weights:
            self._add_module_weight(item, weight)
        self._flow.items.append(item)
        return item

    def _mark(self, node: Node) -> Mark | None:
        return (self._program.marks or {}).get(self._key(node))

    def _apply_mark(self, item: Item, node: Node) -> None:
        if mark := self._mark(node):
            item.mark = mark.kind
            item.notes += mark.changes
            item.sources += [
                (LOST, s) for name in mark.lost_inputs for s in self._values[name].sources
            ]

    def _add_module_weight(self, user: Item, weight: Weight) -> None:
        if self._view.weights == "none":
            user.hidden_weights[self._prefix + weight.key] = _WEIGHT
        elif self._view.compact and weight.name == "num_batches_tracked":
            user.hidden_weights[self._prefix + weight.key] = "batch counter"
        elif self._view.weights == "inline":
            user.weights.append((weight, ""))
        else:
            if weight.key not in self._weight_items:
                item = Item("weight", f"{user.name}.{weight.name}", user.place)
                item.weights, item.results = [(weight, "")], (Result("", weight.tensor),)
                self._weight_items[weight.key] = item
                self._flow.items.append(item)
            user.sources.append((-1, self._weight_items[weight.key]))

    def _connect(self, item: Item, operands: Sequence[str]) -> None:
        for position, operand in enumerate(operands):
            self._take(item, position, self._values[operand])

    def _take(self, item: Item, position: int, value: _Value) -> None:
        item.sources += [(position, source) for source in value.sources]
        for weight, note, keys in value.weights:
            item.weights.append((weight, note))
            self._claim(item, [key for key in keys if self._flow.hidden.get(key) == _UNUSED])

    def _claim(self, item: Item, keys: Sequence[str]) -> None:
        for key in keys:
            is_new = self._flow.hidden.pop(key, None) == _UNUSED or key == keys[0]
            item.members += [key] * is_new

    def _hide(self, node: Node, reason: str, value: _Value) -> _Value:
        self._flow.hidden[self._key(node)] = reason
        return value

    def _key(self, node: Node) -> str:
        return self._program.key(self._graph.name, node.name)

    def _place_of(self, node: Node) -> Place:
        # The scopes of a higher-order op's graph repeat those of its caller.
        outer = {level.path for level in self._place if level.kind == "module"}
        return self._place + tuple(
            Level("module", self._prefix + scope.path, scope.class_name, scope.call)
            if scope.path
            else Level("pass", title=scope.class_name)
            for scope in node.scopes
            if self._prefix + scope.path not in outer
        )


def _placeholders(graph: Graph) -> int:
    return sum(node.op == "placeholder" for node in graph.nodes)
