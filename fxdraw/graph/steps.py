"""A graph and those nested in it as one sequence, in the order in which their nodes run."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from fxdraw.graph.model import Graph, Node
from fxdraw.graph.ops import GraphSlot, op_of
from fxdraw.graph.values import Group, Ref, Value, refs


@dataclass(eq=False)
class Use:
    """One use of a graph. A graph that two nodes call has two."""

    graph: Graph
    #: None for the outermost.
    caller: Step | None = None
    #: What the table of ops calls it, if anything.
    title: str = ""
    #: The path of the module whose graph this is, with a final dot.
    prefix: str = ""
    #: Whether it is known where each of its inputs comes from.
    is_wired: bool = False
    steps: dict[str, Step] = field(default_factory=dict)
    output: Step | None = None


@dataclass(eq=False, slots=True)
class Step:
    """One node in one use of its graph."""

    node: Node
    use: Use
    #: One for each of `node.operands`.
    operands: list[Step] = field(default_factory=list)
    #: The graphs that it runs. Their steps come before it.
    nested: list[Use] = field(default_factory=list)
    #: For an input of a nested graph: the positions of the caller's operands that it gets.
    caller_positions: tuple[int, ...] = ()
    #: For such an input: its name, if the caller makes it and does not just hand it on.
    label: str = ""
    #: The positions of the operands that it hands to its nested graphs.
    passed_to_nested: set[int] = field(default_factory=set)

    def __repr__(self) -> str:
        # The dataclass's own would spell out every path to the inputs.
        return f"<Step {self.node.name}>"

    @property
    def caller_operand(self) -> Step | None:
        """The caller's operand that this input of a nested graph receives unchanged, if any."""
        if self.use.caller and len(self.caller_positions) == 1 and not self.label:
            return self.use.caller.operands[self.caller_positions[0]]
        return None


#: For each input of a nested graph: its `label`, and its `caller_positions`.
_Inputs = list[tuple[str, tuple[int, ...]]]


def steps_of(graph: Graph, nested: Mapping[str, Graph]) -> list[Step]:
    """List a graph's steps in running order, entering only the graphs in `nested`."""
    return list(_walk(Use(graph), nested, []))


def _walk(use: Use, nested: Mapping[str, Graph], inputs: _Inputs) -> Iterator[Step]:
    supply = iter(inputs)
    for node in use.graph.nodes:
        step = use.steps[node.name] = Step(node, use, [use.steps[name] for name in node.operands])
        if node.op == "placeholder":
            step.label, step.caller_positions = next(supply, ("", ()))
        elif node.op == "output":
            use.output = step
        elif node.op != "get_attr" and node.graphs and nested:
            yield from _enter(step, nested)
        yield step


def _enter(caller: Step, nested: Mapping[str, Graph]) -> Iterator[Step]:
    node, slots = caller.node, op_of(caller.node).graphs
    prefix = f"{caller.use.prefix}{node.target}." if node.layer else caller.use.prefix
    for index, name in enumerate(node.graphs):
        graph, slot = nested[name], slots[index] if index < len(slots) else None
        placeholders = [each for each in graph.nodes if each.op == "placeholder"]
        candidates = [_inputs_by_slot(node, slot)] if slot else []
        candidates += [_inputs_of_module(node, placeholders)] if node.layer else []
        candidates.append(_inputs_in_order(caller))
        fitting = [inputs for inputs in candidates if len(inputs) == len(placeholders)]
        use = Use(graph, caller, slot.title if slot else "", prefix, is_wired=bool(fitting))
        inputs = fitting[0] if fitting else []
        caller.nested.append(use)
        caller.passed_to_nested.update(position for _, gets in inputs for position in gets)
        yield from _walk(use, nested, inputs)


def _arguments(node: Node) -> dict[int | str, list[tuple[int, ...]]]:
    """Map each position or keyword to the operand positions in each item of that argument."""
    counter = itertools.count()
    found: dict[int | str, list[tuple[int, ...]]] = {}
    given: list[tuple[int | str, Value]] = [*enumerate(node.args), *node.kwargs]
    for key, value in given:
        is_sequence = isinstance(value, Group) and not value.keys
        items = value.items if isinstance(value, Group) and is_sequence else (value,)
        found[key] = [tuple(next(counter) for _ in refs(item)) for item in items]
    return found


def _inputs_by_slot(node: Node, slot: GraphSlot) -> _Inputs:
    arguments, names = _arguments(node), op_of(node).arguments
    inputs: _Inputs = []
    for each in slot.inputs:
        items = arguments.get(names.index(each.argument), []) if each.argument else [()]
        for index, operands in enumerate(items):
            label = f"{each.label}[{index}]" if each.label and len(items) > 1 else each.label
            inputs.append((label, operands))
    return inputs


def _inputs_of_module(node: Node, placeholders: list[Node]) -> _Inputs:
    """Bind a call's arguments as Python does. An input that is not given keeps its default."""
    arguments = _arguments(node)
    inputs: _Inputs = []
    for position, placeholder in enumerate(placeholders):
        items = arguments.pop(position, []) + arguments.pop(placeholder.target, [])
        inputs.append(("", tuple(itertools.chain(*items))))
    return [] if arguments else inputs


def _inputs_in_order(caller: Step) -> _Inputs:
    nodes = (operand.node for operand in caller.operands)
    return [("", (at,)) for at, n in enumerate(nodes) if not (n.op == "get_attr" and n.graphs)]


def returned_parts(output: Node) -> list[str]:
    """List the path in the result, such as "[1]", of each operand of an output node."""
    return list(_paths(output.args[0], "")) if output.args else []


def _paths(value: Value, path: str) -> Iterator[str]:
    if isinstance(value, Ref):
        yield path
    elif isinstance(value, Group):
        for index, item in enumerate(value.items):
            key = value.keys[index] if value.kind == "dict" else index
            if isinstance(key, Ref | Group):
                yield from (path for _ in refs(key))
            yield from _paths(item, f"{path}[{key}]")


def unpacked_part(step: Step) -> str | None:
    """Return a path such as "[1]", if the step takes one item of a tuple or dict of results."""
    node = step.node
    if node.target != "operator.getitem" or len(node.args) != 2 or len(step.operands) != 1:
        return None
    key = node.args[1]
    is_plain_key = isinstance(key, str) and (key.isdecimal() or key.startswith("'"))
    return f"[{key}]" if is_plain_key and _returns_a_container(step.operands[0]) else None


def _returns_a_container(step: Step) -> bool:
    if step.node.results:
        return bool(step.node.results[0].path)
    outputs = [use.output.node for use in step.nested if use.output and use.output.node.args]
    if step.node.layer and outputs:
        return isinstance(outputs[0].args[0], Group)
    return bool(step.node.graphs)
