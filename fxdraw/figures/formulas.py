"""Makes one part of each stretch of arithmetic without weights, and spells it as an expression."""

from __future__ import annotations

import itertools
import re
import string
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator

from fxdraw.analysis.variables import Variable, Variables
from fxdraw.figures.sketches import Flow, Formula, Part, Sketch, Slot
from fxdraw.graph.ops import Trait, op_name, op_of
from fxdraw.graph.values import Ref, Value, refs, spell
from fxdraw.views.blocks import nodes_in
from fxdraw.views.view_graph import ViewNode

#: Fewer ops, such as a gate and a residual sum, keep a box or a circle each.
_MIN_OPS = 3
_MAX_TEXT, _MAX_NAME = 110, 20
_MINOR = frozenset("dim axis keepdim dtype device layout eps _stacklevel pin_memory".split())
_MINUS = "\N{MINUS SIGN}"
#: Each operator's sign, and how tightly it binds.
_OPERATORS = {
    "gt": (">", 0),
    "ge": ("≥", 0),
    "lt": ("<", 0),
    "le": ("≤", 0),
    "add": ("+", 1),
    "sub": (_MINUS, 1),
    "mul": ("·", 2),
    "div": ("/", 2),
    "truediv": ("/", 2),
    "matmul": ("@", 2),
    "bmm": ("@", 2),
    "mm": ("@", 2),
    "pow": ("^", 4),
}
_NEGATION, _ATOM = 3, 5
#: Papers draw these by themselves.
_DRAWN_ALONE = re.compile(r".*pool.*|topk|sort|histc")
_NUMBER = re.compile(r"(?<![\w.])\d+\.\d+(e-?\d+)?")


def join_formulas(sketch: Sketch, variables: Variables) -> list[Part]:
    """Return the sketch's parts with its stretches joined. Each op must still be a part."""
    parts = []
    groups = _groups(sketch, variables)
    inputs = {part.name for part in sketch.parts if part.kind == "in"}
    others = (
        node for part in sketch.parts if part.kind == "other" for node in nodes_in(part.children)
    )
    inputs.update(label for node in others for op in node.fx_nodes for label in op.labels)
    joined = {part for group in groups.values() for part in group}
    for part in sketch.inner_parts:
        if part in groups:
            nodes = [_node(each) for each in groups[part]]
            formula, structure = _Speller(nodes, sketch, variables, inputs).formula()
            parts.append(
                Part("formula", list(nodes), part.frames, token=structure, formula=formula)
            )
        elif part not in joined:
            parts.append(part)
    return parts


def _node(part: Part) -> ViewNode:
    (node,) = part.children
    assert isinstance(node, ViewNode)
    return node


def _groups(sketch: Sketch, variables: Variables) -> dict[Part, list[Part]]:
    """Map the last part of each stretch to all of its parts. The others lead nowhere else."""
    heads: dict[Part, list[Part]] = defaultdict(list)
    for tail, head in sketch.wires:
        heads[tail].append(head)
    plain = [part for part in sketch.inner_parts if _is_plain_op(part) and not part.edits]
    last = {part: part for part in plain if _is_arithmetic(_node(part))}

    def join(may_join: Callable[[Part], bool]) -> dict[Part, list[Part]]:
        members: dict[Part, list[Part]] = defaultdict(list)
        for part in reversed(last):
            ends = {last.get(head) for head in heads[part]}
            end = ends.pop() if len(ends) == 1 else None
            if last[part] is not part:
                last[part] = last[last[part]]
            elif end and _are_together(part, end) and may_join(part):
                last[part] = end
            members[last[part]].append(part)
        return {end: group[::-1] for end, group in members.items()}

    statements = join(lambda part: not _own_variable(_node(part), variables))
    arrivals = Counter(head for _, head in sketch.wires)

    def is_a_mere_step(part: Part) -> bool:
        """Say whether a statement is short, or its one user only finishes it, as a mean does."""
        is_finished = all(arrivals[h] == 1 and statements.get(h) == [h] for h in heads[part])
        is_short = len(statements[part]) < _MIN_OPS
        return not any(map(_is_an_activation, [part, *heads[part]])) and (is_short or is_finished)

    stretches = join(is_a_mere_step)
    groups = {end: group for end, group in stretches.items() if len(group) >= _MIN_OPS}
    joined = {part for group in groups.values() for part in group}
    alone = (part for part in plain if part not in joined and _has_ordered_operands(part, sketch))
    return groups | {part: [part] for part in alone}


def _is_plain_op(part: Part) -> bool:
    node = part.children[0]
    if part.kind not in ("layers", "sign") or not isinstance(node, ViewNode):
        return False
    holders = (node, *(source for source in node.sources if not source.inputs))
    has_weights = any(each.has_learned_weights for each in holders)
    has_weights = has_weights and any(not each.module for each in holders if each.weights)
    return not (node.module or node.notes or node.is_marked or node.quantized or has_weights)


def _is_arithmetic(node: ViewNode) -> bool:
    op = node.fx_nodes[0]
    is_of_numbers = op_of(op).family in ("arithmetic", "activation", "reduce")
    is_noise = node.has(Trait.RANDOM) and not node.has(Trait.IDENTITY_IF_INACTIVE)
    return (is_of_numbers or is_noise) and not _DRAWN_ALONE.fullmatch(op_name(op))


def _is_an_activation(part: Part) -> bool:
    return op_of(_node(part).fx_nodes[0]).family == "activation"


def _are_together(first: Part, second: Part) -> bool:
    return first.frames == second.frames and _node(first).place == _node(second).place


def _has_ordered_operands(part: Part, sketch: Sketch) -> bool:
    node = _node(part)
    name, _ = _operator(node)
    arriving = sum(bool(sketch.flows.get((node, slot))) for slot in range(len(node.inputs)))
    return name not in ("", "add", "mul") and arriving > 0 and len(node.inputs) > 1


def _operator(node: ViewNode) -> tuple[str, bool]:
    """Return the name of the operator that an op is, or "", and whether its sides are swapped."""
    op = node.fx_nodes[0]
    name = op_name(op).strip("_")
    is_prefixed = name not in _OPERATORS and name[:1] in ("i", "r")
    plain = name[1:] if is_prefixed else name
    is_operator = plain in _OPERATORS and len(op.args) == 2 and not op.kwargs
    return plain if is_operator else "", is_prefixed and name[0] == "r"


def _own_variable(node: ViewNode, variables: Variables) -> Variable | None:
    op = node.fx_nodes[-1]
    return variables.of(node.step.use.graph.name, op, len(op.stack) - 1) if node.step else None


class _Speller:
    def __init__(
        self, nodes: list[ViewNode], sketch: Sketch, variables: Variables, taken: set[str]
    ) -> None:
        self._nodes, self._flows, self._variables = nodes, sketch.flows, variables
        #: Each op's text, in which the number of a symbol stands in braces, and how it binds.
        self._texts: dict[ViewNode, tuple[str, int]] = {}
        self._numbers: dict[Hashable, int] = {}
        self._names: list[str] = []
        self._slots: dict[Slot, int] = {}
        self._is_whole, self._taken = True, taken
        #: The ways by which each value arrives. Two, as in `z - z.T`, must not read the same.
        self._ways: dict[Hashable, set[Hashable]] = defaultdict(set)
        for node in nodes:
            for slot, edge in enumerate(node.inputs):
                for flow in self._flows.get((node, slot), ()):
                    self._ways[_value(flow)].add((flow.source, flow.item, flow.via, edge.part))

    def formula(self) -> tuple[Formula, Hashable]:
        """Return the formula, and what is equal for those that differ only in names and numbers."""
        for node in self._nodes:
            text, binding = self._op(node)
            self._is_whole = self._is_whole and len(text) <= 2 * _MAX_TEXT
            self._texts[node] = (text, binding) if self._is_whole else ("", _ATOM)
        template, names = self._texts[self._nodes[-1]][0], list(self._symbols())
        text = re.sub(r"\{(\d+)\}", lambda found: names[int(found[1])], template)
        text = _NUMBER.sub(lambda found: f"{float(found[0]):.4g}", text)
        if len(text) > _MAX_TEXT:
            text, names = "", self._names
        variables = (_own_variable(node, self._variables) for node in reversed(self._nodes))
        name = next((each.name for each in variables if each and each.is_telling), "")
        ops = tuple(op_name(node.fx_nodes[0]).strip("_") for node in self._nodes)
        symbols = {slot: (number, names[number]) for slot, number in self._slots.items()}
        structure = re.sub(r"(?<![{\w])[\d.]+(e-?\d+)?", "", template) if text else ops
        return Formula(name, text, ops, symbols), ("formula", structure)

    def _symbols(self) -> Iterator[str]:
        """Yield a different name for each input: its own, or else a letter."""
        letters = "x" * (self._names.count("") == 1) + string.ascii_lowercase
        reserved = self._taken.union(self._names)
        supply = itertools.chain(letters, (f"x{number}" for number in itertools.count()))
        used: set[str] = set()
        for name in self._names:
            if not name or name in used:
                name = next(each for each in supply if each not in used and each not in reserved)
            used.add(name)
            yield name

    def _op(self, node: ViewNode) -> tuple[str, int]:
        op, positions = node.fx_nodes[0], itertools.count()

        def argument(value: Value) -> tuple[str, int]:
            if isinstance(value, Ref):
                return self._operand(node, next(positions))
            text = spell(value, lambda _: self._operand(node, next(positions))[0])
            return re.sub(r"\{(?!\d+\})", "(", text) if any(refs(value)) else _plain(text), _ATOM

        given = list(map(argument, op.args))
        name, is_swapped = _operator(node)
        if name:
            left, right = given[::-1] if is_swapped else given
            if name == "mul" and isinstance(op.args[1], str):  # as it is written: 0.5 · x
                left, right = (re.sub("^-", _MINUS, right[0]), _ATOM), left
            sign, binding = _OPERATORS[name]
            if name == "pow" and right[0] in ("2", "2.0"):
                return f"{_bound(left, _ATOM)}²", binding
            return (
                f"{_bound(left, binding + (name == 'pow'))} {sign} {_bound(right, binding + 1)}",
                binding,
            )
        if op_name(op) == "neg" and given:
            return f"{_MINUS}{_bound(given[0], _NEGATION)}", _NEGATION
        texts = [text for text, _ in given[node.has(Trait.SHAPE_OF_FIRST) :]]
        for key, value in op.kwargs:
            if any(refs(value)) or (key not in _MINOR and value not in ("None", "False")):
                texts.append(f"{key}={argument(value)[0]}")
        return f"{_plain(op_name(op).strip('_'))}({', '.join(texts)})", _ATOM

    def _operand(self, node: ViewNode, position: int) -> tuple[str, int]:
        slots = [(node, at) for at, edge in enumerate(node.inputs) if edge.operand == position]
        flows = [flow for slot in slots for flow in self._flows.get(slot, ())]
        if not flows:
            return "const", _ATOM
        cut = "[…]" if any(map(self._is_changed, flows)) else ""
        inner = [flow for flow in flows if flow.source in self._texts]
        if inner:
            self._is_whole = self._is_whole and len(flows) == 1
            text = self._texts[inner[0].source]
            cut = cut or inner[0].item
            return (f"{_bound(text, _ATOM)}{cut}", _ATOM) if cut else text
        key = tuple(map(_value, flows))
        if key not in self._numbers:
            self._numbers[key] = len(self._names)
            self._names.append(_name_of(flows[0]) if len(flows) == 1 else "")
        self._slots.update(dict.fromkeys(slots, self._numbers[key]))
        is_an_item = flows[0].tail.kind == "layers" and not _own_name(flows[0])
        return f"{{{self._numbers[key]}}}{cut or flows[0].item * is_an_item}", _ATOM

    def _is_changed(self, flow: Flow) -> bool:
        """Say whether an operand is a slice of what its symbol names, or one of several forms."""
        is_one_of_several = len(self._ways[_value(flow)]) > 1
        is_cut = flow.is_slice or bool(flow.cut and not _own_name(flow))
        return is_cut or (is_one_of_several and (flow.via is not None or flow.tail.kind == "in"))


def _value(flow: Flow) -> Hashable:
    """Return what is equal for all flows that one symbol stands for."""
    made = () if flow.tail.kind == "in" else (flow.source, flow.item)
    return flow.tail, *made, _own_name(flow)


def _own_name(flow: Flow) -> str:
    variable = flow.variable
    is_good = variable and (variable.is_unpacked or variable.is_telling)
    return variable.name if variable and is_good and len(variable.name) <= _MAX_NAME else ""


def _plain(text: str) -> str:
    return text.replace("{", "(").replace("}", ")").replace("torch.", "")


def _bound(operand: tuple[str, int], binding: int) -> str:
    return operand[0] if operand[1] >= binding else f"({operand[0]})"


def _name_of(flow: Flow) -> str:
    labels = flow.source.fx_nodes[0].labels[:1] if flow.source.kind == "input" else ()
    name = _own_name(flow) or (flow.tail.name if flow.tail.kind == "in" else "".join(labels))
    return name if name.isidentifier() and len(name) <= _MAX_NAME else ""
