"""A graph with its plain calls dissolved, so that an op is the same op in whichever partition.

A plain call is one of a GraphModule, or of a region such as `no_grad`. The graphs of `cond` and of
loops stay graphs of their own.
"""

from __future__ import annotations

import itertools
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace

from fxdraw.graph.aliasing import find_writes
from fxdraw.graph.model import Graph, Node, Program
from fxdraw.graph.ops import Trait, has_trait
from fxdraw.graph.steps import Step, Use, steps_of
from fxdraw.graph.values import Group, Ref, Value, substituted

#: In the place of an argument that is a nested graph.
_A_GRAPH = "<graph>"
#: Past this many, the nearest paired ancestors say no more about where an operand comes from.
_MAX_FRONTIER = 16


@dataclass(eq=False)
class FlatGraph:
    """A graph whose dissolved calls' nodes are named after their caller, as in "fused_0/relu"."""

    program: Program
    #: The use of the outermost graph.
    use: Use
    #: In the order in which they run.
    nodes: dict[str, Node] = field(default_factory=dict)
    #: Where each node came from.
    steps: dict[str, Step] = field(default_factory=dict)
    #: What each step stands for here, a dissolved one too.
    values: dict[Step, Value] = field(default_factory=dict)
    #: The graphs that each node runs.
    nested: dict[str, list[FlatGraph]] = field(default_factory=dict)
    #: Pairs of a node that writes and one that sees the write, with no operand between them.
    writes: list[tuple[str, str]] = field(default_factory=list)
    #: For each weight and layer, the path that it has on both sides of a diff.
    paths: dict[str, str] = field(default_factory=dict)

    @classmethod
    def empty(cls, program: Program) -> FlatGraph:
        return cls(program, Use(Graph("", ())))

    def key(self, name: str) -> str:
        step = self.steps[name]
        return self.program.key(step.use.graph.name, step.node.name)

    def callers(self, name: str) -> list[Step]:
        """List the dissolved calls that a node lay in, outermost first."""
        callers: list[Step] = []
        use = self.steps[name].use
        while use is not self.use and use.caller:
            callers.insert(0, use.caller)
            use = use.caller.use
        return callers

    def users(self) -> dict[str, list[str]]:
        users: dict[str, list[str]] = {name: [] for name in self.nodes}
        for name, node in self.nodes.items():
            for operand in dict.fromkeys(node.operands):
                users[operand].append(name)
        return users

    def dissolve(self, instead: Mapping[str, Value]) -> None:
        """Remove nodes, and give their readers the values in `instead`, whose nodes must stay."""
        if not instead:
            return

        def new_value(ref: Ref) -> Value:
            return instead.get(ref.node, ref)

        for name, node in list(self.nodes.items()):
            if name in instead:
                del self.nodes[name]
            elif any(operand in instead for operand in node.operands):
                self.nodes[name] = node.with_operands(new_value)
        self.values = {step: substituted(value, new_value) for step, value in self.values.items()}


def flatten(program: Program, root: str) -> FlatGraph:
    graphs = {graph.name: graph for graph in program.graphs}
    steps = steps_of(graphs[root], graphs)
    if not steps:
        return FlatGraph(program, Use(graphs[root]))
    flattening = _Flattening(program)
    flat = flattening.graph_of(steps[-1].use)
    for reader, writes in find_writes(steps).items():
        for write in writes:
            flattening.note_write(write.writer, reader)
    return flat


def frontiers(flat: FlatGraph, paired: Container[str]) -> dict[str, set[str]]:
    """Map each node to the nearest paired nodes at or above it."""
    found: dict[str, set[str]] = {}
    for name, node in flat.nodes.items():
        if name in paired:
            found[name] = {name}
        else:
            above = (each for operand in node.operands for each in sorted(found[operand]))
            found[name] = set(itertools.islice(dict.fromkeys(above), _MAX_FRONTIER))
    return found


class _Flattening:
    def __init__(self, program: Program) -> None:
        self._program = program
        #: The graph and name of each step that is still a node.
        self._homes: dict[Step, tuple[FlatGraph, str]] = {}

    def graph_of(self, use: Use) -> FlatGraph:
        flat = FlatGraph(self._program, use)
        for step in use.steps.values():
            flat.values[step] = self._add(flat, step, "")
        return flat

    def note_write(self, writer: Step, reader: Step) -> None:
        """Record a write in the innermost graph that holds both steps."""
        readers = self._stand_ins(reader)
        for flat, name in self._stand_ins(writer).items():
            if flat in readers:
                flat.writes.append((name, readers[flat]))
                return

    def _stand_ins(self, step: Step | None) -> dict[FlatGraph, str]:
        """Return the step's own node, and the nodes of the conds and loops around it."""
        found: dict[FlatGraph, str] = {}
        while step:
            if step in self._homes:
                found.setdefault(*self._homes[step])
            step = step.use.caller
        return found

    def _add(self, flat: FlatGraph, step: Step, prefix: str) -> Value:
        node = step.node
        if node.op == "get_attr" and node.graphs:
            return _A_GRAPH
        if any(flat.values[operand] != Ref(operand.node.name) for operand in step.operands):
            node = node.with_operands(lambda ref: flat.values[step.use.steps[ref.node]])
        if (inputs := _inputs_of_plain_call(flat, step, node)) is not None:
            return self._add_call(flat, step, inputs, f"{prefix}{node.name}/")
        if (item := _item_of_container(node)) is not None and _reads_a_call(flat, step):
            return item
        name = prefix + node.name
        flat.nodes[name] = replace(node, name=name) if prefix else node
        flat.steps[name], self._homes[step] = step, (flat, name)
        if step.nested:
            flat.nested[name] = [self.graph_of(use) for use in step.nested]
        return Ref(name)

    def _add_call(self, flat: FlatGraph, caller: Step, inputs: list[Value], prefix: str) -> Value:
        (use,), supply = caller.nested, iter(inputs)
        for step in use.steps.values():
            if step.node.op == "placeholder":
                flat.values[step] = next(supply)
            elif step.node.op != "output":
                flat.values[step] = self._add(flat, step, prefix)
        if use.output is None or not use.output.node.args:
            return "None"
        return substituted(use.output.node.args[0], lambda ref: flat.values[use.steps[ref.node]])


def _inputs_of_plain_call(flat: FlatGraph, step: Step, node: Node) -> list[Value] | None:
    """Return what each input of a plain call gets; None if unknown, or for any other node."""
    if len(step.nested) != 1 or not step.nested[0].is_wired:
        return None
    inputs = [each for each in step.nested[0].steps.values() if each.node.op == "placeholder"]
    if node.layer:
        return _bound_arguments(node, [each.node for each in inputs])
    given = [flat.values[operand] for each in inputs if (operand := each.caller_operand)]
    return given if has_trait(node, Trait.INLINE) and len(given) == len(inputs) else None


def _bound_arguments(call: Node, inputs: list[Node]) -> list[Value] | None:
    keywords, values = dict(call.kwargs), list(call.args)
    for each in inputs[len(values) :]:
        if each.target in keywords:
            values.append(keywords[each.target])
        else:
            values += each.args[:1]
    is_variadic = any(each.target.startswith("*") for each in inputs)
    return values if len(values) == len(inputs) and not is_variadic else None


def _reads_a_call(flat: FlatGraph, step: Step) -> bool:
    """Say whether a getitem's container is a node's result, and not a literal."""
    return isinstance(step.node.args[0], Ref) and isinstance(flat.values[step.operands[0]], Group)


def _item_of_container(node: Node) -> Value | None:
    if node.target != "operator.getitem" or len(node.args) != 2:
        return None
    container, key = node.args
    if not isinstance(container, Group) or not isinstance(key, str):
        return None
    if container.kind == "dict":
        return dict(zip(container.keys, container.items)).get(key)
    is_position = key.isdecimal() and len(key) < 10 and int(key) < len(container.items)
    return container.items[int(key)] if is_position else None
