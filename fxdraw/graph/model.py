"""A graph, its nodes and what is known of their tensors.

Release 1's pickles name these classes and list their fields by position. So the classes stay in
this module, and a new field goes last, with a default and a row in json_schema.py.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from fxdraw.graph.file_paths import file_name
from fxdraw.graph.functions import Function
from fxdraw.graph.values import Ref, Value, refs, substituted

#: A number, or a symbolic expression such as "2*s0".
Size = int | str
OpCode = Literal["placeholder", "get_attr", "call_function", "call_method", "call_module", "output"]
#: "packed" is quantized, and "attribute" is one whose kind is not known.
WeightKind = Literal["parameter", "buffer", "packed", "constant", "attribute"]
#: The empty one is for a node that need not be opened to.
MarkKind = Literal["added", "removed", "changed", "fault", "noted", ""]
#: "recompiled" is where the next graph is another version of an earlier one.
BreakKind = Literal[
    "graph break",
    "graph break, which fullgraph=True refuses",
    "compilation failed",
    "recompiled",
    "back in Python",
]
REFUSED: BreakKind = "graph break, which fullgraph=True refuses"
FAILED: BreakKind = "compilation failed"
#: "given" is for a graph that the user made.
MethodName = Literal["symbolic", "export", "run", "dynamo", "make_fx", "given"]
#: What a group shows of its nodes' numbers. "norm" is the root of the sum of their squares.
Combination = Literal["sum", "greatest", "least", "norm"]


@dataclass(frozen=True, slots=True)
class Quantization:
    scheme: str
    #: One value for a whole tensor, or one for each channel.
    scales: tuple[float, ...]
    zero_points: tuple[float, ...]
    #: The channel axis; None for a whole tensor.
    axis: int | None = None


@dataclass(frozen=True, slots=True)
class Tensor:
    """A description of a tensor. None means not known."""

    #: Without the "torch." in front.
    dtype: str | None = None
    shape: tuple[Size, ...] | None = None
    stride: tuple[Size, ...] | None = None
    device: str | None = None
    #: Set only where it is not the ordinary strided one.
    layout: str | None = None
    requires_grad: bool | None = None
    quantization: Quantization | None = None
    #: The class of a tensor subclass, whose dtype may not be that of its data.
    subclass: str | None = None
    #: What such a subclass keeps its data as, such as "int4".
    stored_dtype: str | None = None
    #: What else it says of itself, by name: "group", "activations", "placement".
    subclass_properties: tuple[tuple[str, str], ...] = ()


#: The `subclass` of a weight that a .pt2 file keeps as a pickle, which fxdraw never opens.
UNKNOWN_SUBCLASS = "subclass"


@dataclass(frozen=True, slots=True)
class Result:
    """One leaf of what a node returns."""

    #: Where it lies in the node's value, such as "[0]['logits']"; empty for the value itself.
    path: str
    #: A tensor, or any other value as text.
    value: Tensor | str


@dataclass(frozen=True, slots=True)
class Weight:
    """A parameter, buffer or other stored tensor, as one node uses it."""

    #: Its name within the module that the node calls.
    name: str
    #: Its path from the graph's root module.
    path: str
    #: Equal for all uses of one tensor in a graph: the path under which it was first seen.
    key: str
    kind: WeightKind
    tensor: Tensor
    #: Its value, if it is one traced constant, quantization scale or zero point.
    number: float | None = None
    #: A checksum of the values of a constant, or of a buffer that is a setting.
    checksum: int | None = None
    #: If it shares memory with other weights: the key of the first of them.
    storage: str | None = None


@dataclass(frozen=True, slots=True)
class Module:
    """The module that a node calls."""

    class_name: str
    #: The attributes that its class lists in `__constants__`.
    constants: tuple[tuple[str, Value], ...] = ()
    #: The arguments of its constructor that differ from their defaults.
    options: tuple[tuple[str, Value], ...] = ()
    training: bool | None = None
    #: All other plain attributes, of the layers within it too, by dotted name.
    settings: tuple[tuple[str, Value], ...] = ()
    #: For a calibrated observer, the least and the greatest value that it saw.
    observed: tuple[float, float] | None = None
    #: Whether `settings` has checksums for all but arguments and constants. Not so in release 2.
    is_vetted: bool = False


@dataclass(frozen=True, slots=True)
class Scope:
    """One call of a module, within which a node was made.

    With an empty path it is a region, such as a checkpoint, and `class_name` is its title.
    """

    path: str
    #: Empty if not known.
    class_name: str
    #: Counts the module's calls from 0.
    call: int = 0


#: The outermost scopes of a graph that holds both passes.
FORWARD, BACKWARD = Scope("", "forward"), Scope("", "backward")


@dataclass(frozen=True, slots=True)
class Parameter:
    """The parameter that an argument of a node fills."""

    #: Empty if the target's signature is not known.
    name: str
    is_default: bool = False


@dataclass(frozen=True, slots=True)
class Source:
    file: str
    line: int
    code: str

    @property
    def position(self) -> str:
        """The file and line without the folder, such as "model.py:12"."""
        return f"{file_name(self.file)}:{self.line}"

    def is_same_line(self, other: Source) -> bool:
        """Compare two places. One may come from a file, which has less of its path and its code."""
        is_same_place = self.line == other.line and self.position == other.position
        return is_same_place and (self.code in other.code or other.code in self.code)


@dataclass(frozen=True, slots=True)
class CallSite:
    """A line of the user's code that was running, and the function that it is in."""

    source: Source
    function: str
    #: The function's parameters. Empty if they are not known.
    parameters: tuple[str, ...] = ()


#: Outermost first, without torch's own frames and without wrappers that only pass a call on.
Stack = tuple[CallSite, ...]


@dataclass(frozen=True, slots=True)
class Buffer:
    """The Inductor buffer that a node went into, and how many nodes did."""

    name: str
    origins: int


@dataclass(frozen=True, slots=True)
class Alias:
    """A result that shares memory with an operand."""

    #: The result's path; empty for all of a node's results.
    path: str
    #: The operand's position in `Node.operands`.
    operand: int


@dataclass(frozen=True, slots=True)
class Effects:
    #: The positions in `Node.operands` of those that it changes.
    writes: tuple[int, ...] = ()
    aliases: tuple[Alias, ...] = ()


#: The flag of a node that gives Python a tensor's values, or stands for what Python did with them.
OUTSIDE = "outside"
#: The flag of a node whose value or shape a stand-in decided, since a meta tensor has no values.
ASSUMED = "assumed"
#: The flag of the call in which a checkpoint stopped recomputing, since it had all that it needs.
UNFINISHED = "unfinished"
#: The last keywords of a node whose constants come from OUTSIDE nodes, or may. They list those.
THROUGH_PYTHON, MAYBE_THROUGH_PYTHON = "through_python", "maybe_through_python"


@dataclass(frozen=True, slots=True)
class Node:
    """One FX node, read-only. Only these attributes are public.

    Attributes:
        name: As `around` and `annotate` take it. In a nested graph they take "graph/name".
        op: FX's op code, such as "call_function".
        target: A function's qualified name, a method's name, or the path of a module or attribute.
        module: The path of the layer that it calls, or else of the innermost module that it ran in.
            It is empty for weights and the model's own ops, and if the graph has no modules.
        source: The line that made it, with `file`, `line` and `code`. None if that is not known.
        shapes: The shape of each tensor that it returns, or None for one that is not known. A
            dynamic size is a string.

    Example:
        >>> model = nn.Sequential(nn.Linear(4, 8), nn.ReLU())
        >>> node = fxdraw.draw(model, torch.ones(2, 4)).graphs["Sequential"].nodes[1]
        >>> node.op, node.module, node.shapes
        ('call_module', '0', ((2, 8),))
    """

    name: str
    op: OpCode
    target: str
    args: tuple[Value, ...] = ()
    kwargs: tuple[tuple[str, Value], ...] = ()
    results: tuple[Result, ...] = ()
    #: The module that it calls, if it is a call_module.
    layer: Module | None = None
    #: The weights of the module that it calls.
    weights: tuple[Weight, ...] = ()
    #: The weight that the node itself stands for: a get_attr, or an input lifted by export.
    holds: Weight | None = None
    #: The names of the nested graphs that it calls, fetches or is handed.
    graphs: tuple[str, ...] = ()
    source: Source | None = None
    buffer: Buffer | None = None
    #: Outermost first, without the root module and without the module that the node calls.
    scopes: tuple[Scope, ...] = ()
    #: One for each of `args`, then of `kwargs`; empty if not read.
    parameters: tuple[Parameter, ...] = ()
    #: The user's paths, such as "data['cat']": one for an input, one an operand for the output.
    labels: tuple[str, ...] = ()
    #: What a schema or a run showed, where the table of ops would say something else.
    effects: Effects | None = None
    #: `source` is that of its last site or, in a backward pass, that of the forward op.
    stack: Stack = ()
    #: The flags above, where they hold.
    flags: tuple[str, ...] = ()
    #: In a live recording: the name of the op of Dynamo's that it is, or was made for.
    origin: str = ""

    @property
    def operands(self) -> list[str]:
        """List the nodes that it reads, in argument order. One that is read twice comes twice."""
        names = []
        for value in self.args + tuple([value for _, value in self.kwargs]):
            if isinstance(value, Ref):  # most are, and every step of a view asks this
                names.append(value.node)
            elif not isinstance(value, str):
                names += [ref.node for ref in refs(value)]
        return names

    @property
    def all_weights(self) -> tuple[Weight, ...]:
        """The weight that it stands for, or else those of its layer."""
        return (self.holds,) if self.holds else self.weights

    @property
    def module(self) -> str:
        paths = [scope.path for scope in self.scopes if scope.path]
        return self.target if self.layer else "".join(paths[-1:])

    @property
    def shapes(self) -> tuple[tuple[Size, ...] | None, ...]:
        return tuple(each.value.shape for each in self.results if isinstance(each.value, Tensor))

    def named_arguments(self) -> list[tuple[str, Value]]:
        """List its arguments with their parameters' names, or "arg0" where one is not known."""
        names = [parameter.name for parameter in self.parameters] or [""] * len(self.args)
        positional = [(names[at] or f"arg{at}", value) for at, value in enumerate(self.args)]
        return [*positional, *self.kwargs]

    def with_operands(self, new_value: Callable[[Ref], Value]) -> Node:
        """Return the same node with something else for each node that it reads."""
        args = tuple(substituted(value, new_value) for value in self.args)
        kwargs = tuple((key, substituted(value, new_value)) for key, value in self.kwargs)
        return replace(self, args=args, kwargs=kwargs)


@dataclass(frozen=True, slots=True)
class ModuleCall:
    """What one call of a module got and gave. `path` and `call` are those of its Scope."""

    path: str
    call: int
    #: Each node, with the parameter of `forward` that it was passed in.
    inputs: tuple[tuple[str, str], ...]
    #: If it returned a tuple: the node of each item, or "" for one that is no tensor.
    outputs: tuple[str, ...] = ()
    #: With `outputs`: how many sites of its nodes' stacks lie outside it.
    depth: int = 0


@dataclass(frozen=True, slots=True)
class Graph:
    """One captured graph, read-only. Only these attributes are public.

    Attributes:
        name: Its key in `Drawing.graphs`.
        nodes: A tuple of each `Node`, in FX's order.

    Example:
        >>> graph = fxdraw.draw(nn.Tanh(), torch.ones(4)).graphs["Tanh"]
        >>> [node.op for node in graph.nodes]
        ['placeholder', 'call_function', 'output']
    """

    name: str
    nodes: tuple[Node, ...]
    #: The calls of modules, which only a recorded run knows.
    calls: tuple[ModuleCall, ...] = ()


@dataclass(frozen=True, slots=True)
class Break:
    """A place where torch.compile ended a graph or failed. Only these attributes are public.

    Attributes:
        reason: Dynamo's own words.
        source: Your line, with `file`, `line` and `code`. None if it is not known.
        stack: The calls around and within that line, outermost first, less torch's own. Each has a
            `source` and a `function`.
        skipped: The function that fell back to Python as a whole, as after a break in a loop or
            a `try`. Empty if none did.

    Example:
        >>> def clip(x):
        ...     return x.sin() if x.sum() > 0 else x
        >>> with fxdraw.record() as run:
        ...     y = torch.compile(clip, backend="eager")(torch.ones(4))
        >>> run.breaks[0].source.line
        2
    """

    #: The name of the graph that ends here, or that came last before it. Empty if none did.
    after: str
    reason: str
    source: Source | None = None
    kind: BreakKind = "graph break"
    skipped: str = ""
    stack: Stack = ()
    #: More lines, such as the other guards that failed.
    details: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ModuleNumber:
    """A number for a whole module. It stands in for the numbers of all that lies within it."""

    path: str
    value: float
    #: The keys of the nodes within it that have numbers of their own.
    nodes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Annotation:
    """Numbers or labels for some nodes and modules."""

    name: str
    #: By the key of a node.
    values: dict[str, float | str]
    combine: Combination = "sum"
    #: Such as "s" or "B". Empty for the user's own numbers.
    unit: str = ""
    #: The keys of the nodes whose number is missing or too low.
    partial: tuple[str, ...] = ()
    modules: tuple[ModuleNumber, ...] = ()


@dataclass(frozen=True, slots=True)
class Mark:
    """What a diff or a profile says of a node."""

    kind: MarkKind
    #: Lines for its box, such as "field: old -> new".
    changes: tuple[str, ...] = ()
    #: The nodes that it read before, and no longer does. One of another graph is "graph/node".
    lost_inputs: tuple[str, ...] = ()
    #: Whether other marks tell the story without it, as they do for a new shape. Figures skip it.
    is_minor: bool = False


@dataclass(frozen=True, slots=True)
class Kernel:
    """A kernel that Inductor generated, or one call of an extern kernel."""

    name: str
    code: str
    #: The keys of the nodes that it computes, as far as they are known.
    nodes: tuple[str, ...] = ()
    calls: int = 1
    is_extern: bool = False


@dataclass(frozen=True, slots=True)
class Bound:
    """The sizes that a dynamic dimension may have, with both ends."""

    symbol: str
    low: int
    high: int | None = None


@dataclass(frozen=True, slots=True)
class Program:
    """All that was captured of a model."""

    name: str
    #: All graphs, nested ones too, each after the graph that leads to it.
    graphs: tuple[Graph, ...]
    #: The names of the graphs that no other leads to, in the order in which they ran.
    roots: tuple[str, ...]
    method: MethodName = "given"
    #: Sentences on how it was captured, and what that leaves out.
    notes: tuple[str, ...] = ()
    breaks: tuple[Break, ...] = ()
    annotations: tuple[Annotation, ...] = ()
    #: For the picture of a diff or a fault, by the key of a node.
    marks: dict[str, Mark] | None = None
    #: All of the model's, used or not, under each of their paths. None if they are not known.
    parameters: tuple[Weight, ...] | None = None
    #: The path and class of each of the model's modules, also of those that are never called.
    classes: tuple[tuple[str, str], ...] = ()
    bounds: tuple[Bound, ...] = ()
    kernels: tuple[Kernel, ...] = ()
    functions: tuple[Function, ...] = ()

    @property
    def is_diff(self) -> bool:
        """Whether it holds both sides of a diff that found a change."""
        kinds = {mark.kind for mark in (self.marks or {}).values()}
        return bool(kinds & {"added", "removed", "changed"})

    def part(self, name: str) -> Program:
        """Return one graph, with those that it leads to."""
        graphs = {graph.name: graph for graph in self.graphs}
        reached = reached_from(name, graphs)
        part = Program(name, tuple(graphs[n] for n in reached), (name,), self.method, self.notes)
        keys = {self.key(g, n.name): part.key(g, n.name) for g in reached for n in graphs[g].nodes}
        own = self.rekeyed(keys)
        part = replace(part, annotations=own.annotations, marks=own.marks, kernels=own.kernels)
        return replace(part, functions=self.functions)

    def rekeyed(self, keys: Mapping[str, str]) -> Program:
        """Move annotations, marks and kernels to new keys, and drop those of other nodes."""

        def new(old: Iterable[str]) -> tuple[str, ...]:
            return tuple(keys[key] for key in old if key in keys)

        annotations = tuple(
            replace(
                each,
                values={keys[key]: value for key, value in each.values.items() if key in keys},
                partial=new(each.partial),
                modules=tuple(replace(module, nodes=new(module.nodes)) for module in each.modules),
            )
            for each in self.annotations
        )
        marks = self.marks and {keys[k]: mark for k, mark in self.marks.items() if k in keys}
        kernels = tuple(replace(each, nodes=new(each.nodes)) for each in self.kernels)
        return replace(self, annotations=annotations, marks=marks, kernels=kernels)

    def with_annotations(self, new: Sequence[Annotation]) -> Program:
        """Return a copy with more annotations. Each replaces one of the same name."""
        kept = (each for each in self.annotations if each.name not in {one.name for one in new})
        return replace(self, annotations=(*kept, *new))

    def nodes_by_key(self) -> dict[str, Node]:
        return {self.key(g.name, node.name): node for g in self.graphs for node in g.nodes}

    def key(self, graph: str, node: str) -> str:
        """Name a node among all graphs: by its own name in the first graph, else "graph/node"."""
        return node if graph == self.graphs[0].name else f"{graph}/{node}"


def _unpickle_fields(instance: Any, stored: list[Any]) -> None:
    """Restore a pickled object. Fields that are newer than the pickle get their defaults."""
    for index, field in enumerate(fields(instance)):
        value = stored[index] if index < len(stored) else field.default
        object.__setattr__(instance, field.name, value)


# Set from outside: on Python 3.10, @dataclass overwrites a __setstate__ in the class's body.
for _kind in list(globals().values()):
    if isinstance(_kind, type) and _kind.__module__ == __name__:
        _kind.__setstate__ = _unpickle_fields  # type: ignore[attr-defined]


def reached_from(name: str, graphs: dict[str, Graph]) -> list[str]:
    """List a graph and those that it leads to, each after its caller."""
    reached = [name]
    for each in reached:
        inner = dict.fromkeys(g for node in graphs[each].nodes for g in node.graphs)
        reached += [graph for graph in inner if graph not in reached]
    return reached
