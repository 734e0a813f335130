"""What is known of each op. The table is ops.txt, with a row for each exact name.

| Column | Holds |
|---|---|
| name | `add` for an ATen op and for torch's function and method of that name. Else `nn.Linear`, `operator.add` or `prims::iota` |
| family | What kind of work it does, which gives it its colour |
| traits | The values of `Trait` |
| arguments | The names of its positional arguments, where a rule needs them |
| graphs | For each nested graph `title: inputs`, with `;` between. See `GraphInput` |
| aliases | The arguments whose memory the result shares, as `name@position` |
| writes | The arguments that it changes, likewise. One without a position is a keyword |
"""  # noqa: E501

from __future__ import annotations

import enum
import functools
from dataclasses import dataclass
from importlib import resources

from fxdraw.graph.model import Node
from fxdraw.graph.values import Value


class Trait(enum.Enum):
    """What an op does, beyond what its schema says."""

    __hash__ = object.__hash__  # Enum's own is Python code, and each node is asked for many traits

    #: A pure view or copy: the result has each element of the first argument, and no other.
    LOSSLESS = "lossless"
    #: The result shares the first argument's memory. These four overrule the column `aliases`.
    VIEW = "view"
    #: As `reshape` does, where the strides allow it.
    VIEW_IF_STRIDES = "view-if-strides"
    #: As `to` and `contiguous` do, where they have nothing to change.
    VIEW_IF_UNCHANGED = "view-if-unchanged"
    #: As dropout does, with p=0 or outside training.
    VIEW_IF_INACTIVE = "view-if-inactive"
    #: Python's square brackets, on a tensor or a tuple.
    INDEX = "index"
    #: Its arguments `index`, `start` and `end` do what an index in square brackets does.
    PICKS = "picks"
    ATTRIBUTE = "attribute"
    #: It changes its first argument, and has no schema that says so.
    WRITES_FIRST = "writes-first"
    #: In training, it updates running_mean and running_var.
    STATISTICS = "statistics"
    #: It reads only the shape or dtype of this argument.
    SHAPE_OF_FIRST = "shape-of-first"
    SHAPE_OF_SECOND = "shape-of-second"
    #: It does nothing if its result looks like its argument.
    MAYBE_NO_OP = "maybe-no-op"
    #: It returns its argument as it is: always, or with p=0 or outside training.
    IDENTITY = "identity"
    IDENTITY_IF_INACTIVE = "identity-if-inactive"
    #: It puts its operands end to end, so an empty one adds nothing.
    JOINS = "joins"
    #: It is no view, but only casts its argument or repeats its elements.
    COPIES = "copies"
    #: Its result is new noise, and no constant.
    RANDOM = "random"
    #: Part of how tracers spell torch.tensor(...).
    LITERAL = "literal"
    SIZE = "size"
    ASSERTION = "assertion"
    #: It only sets a mode of torch's, for the ops after it.
    BOOKKEEPING = "bookkeeping"
    #: It switches autocast or gradients on or off, for the ops after it.
    SETS_MODE = "sets-mode"
    #: Its result may have the other sign than an operand.
    TURNS_SIGN = "turns-sign"
    #: The order of its operands does not matter.
    COMMUTES = "commutes"
    QUANTIZES = "quantizes"
    DEQUANTIZES = "dequantizes"
    PER_CHANNEL = "per-channel"
    #: It just runs its one nested graph, so that graph's frame can stand for it.
    INLINE = "inline"


@dataclass(frozen=True)
class Argument:
    name: str
    #: None if it can only be a keyword.
    position: int | None = None

    def __str__(self) -> str:
        return self.name if self.position is None else f"{self.name}@{self.position}"


@dataclass(frozen=True)
class GraphInput:
    """Some inputs of a nested graph.

    `operands` hands on all that is in the argument of that name, as it is. `x=xs` gives the graph
    something derived from `xs`, called `x`. `score=` is one input that the op makes itself.
    """

    label: str
    argument: str


@dataclass(frozen=True)
class GraphSlot:
    title: str
    inputs: tuple[GraphInput, ...]


@dataclass(frozen=True)
class Op:
    #: Empty for an op that the table does not have.
    name: str = ""
    family: str = ""
    traits: frozenset[Trait] = frozenset()
    arguments: tuple[str, ...] = ()
    graphs: tuple[GraphSlot, ...] = ()
    aliases: tuple[Argument, ...] = ()
    writes: tuple[Argument, ...] = ()


_UNKNOWN = Op()
_UNPREFIXED_NAMESPACES = ("aten", "higher_order")
_PACKAGES_OF_TORCH = ("torch.", "torchvision.")


def op_of(node: Node) -> Op:
    """Return the row for what a node calls. An op without a row has no traits."""
    if node.layer:
        return op_of_class(node.layer.class_name)
    if node.op == "call_method":
        return table().get(node.target, _UNKNOWN)
    return _op_of_function(node.target) if node.op == "call_function" else _UNKNOWN


@functools.lru_cache(1024)
def op_of_class(class_name: str) -> Op:
    is_torchs = class_name.startswith("torch.")
    return table().get(f"nn.{short_class(class_name)}", _UNKNOWN) if is_torchs else _UNKNOWN


@functools.lru_cache(4096)
def _op_of_function(target: str) -> Op:
    steps = target.split(".")
    if steps[:2] == ["torch", "ops"] and len(steps) > 3:
        name = steps[3] if steps[2] in _UNPREFIXED_NAMESPACES else f"{steps[2]}::{steps[3]}"
    elif target.startswith(_PACKAGES_OF_TORCH):
        name = steps[-1]
    else:
        name = target if len(steps) > 1 else ""
    return table().get(name, _UNKNOWN)


def has_trait(node: Node, trait: Trait) -> bool:
    return trait in op_of(node).traits


def argument(node: Node, name: str) -> Value | None:
    for keyword, value in node.kwargs:
        if keyword == name:
            return value
    for names in [parameter.name for parameter in node.parameters], op_of(node).arguments:
        if name in names and names.index(name) < len(node.args):
            return node.args[names.index(name)]
    return None


def op_name(node: Node) -> str:
    """Return a short name: `Conv2d` for a module, `add` for torch.ops.aten.add.Tensor."""
    return short_class(node.layer.class_name) if node.layer else _short_target(node.target)


def short_class(class_name: str) -> str:
    return class_name.rpartition(".")[2].replace("GraphModuleImpl", "GraphModule")


@functools.lru_cache(4096)
def _short_target(target: str) -> str:
    if "(" in target:
        return target
    steps = target.split(".")
    if steps[:2] == ["torch", "ops"] and len(steps) > 3:
        is_plain = steps[2] in (*_UNPREFIXED_NAMESPACES, "prims", "quantized_decomposed")
        is_plain = is_plain or _op_of_function(target).family == "collective"
        return steps[3] if is_plain else f"{steps[2]}::{steps[3]}"
    return steps[-1]


@functools.cache
def table() -> dict[str, Op]:
    lines = resources.files(__package__).joinpath("ops.txt").read_text("utf-8").splitlines()
    ops = (_parse_row(line) for line in lines if not line.startswith("#"))
    return {op.name: op for op in ops}


def split_row(line: str) -> list[str]:
    """Return all seven cells, although a row leaves out the empty ones at its end."""
    cells = [cell.strip() for cell in line.split("|")]
    return cells + [""] * (7 - len(cells))


def _parse_row(line: str) -> Op:
    name, family, traits, arguments, graphs, aliases, writes = split_row(line)
    return Op(
        name,
        family,
        frozenset(map(Trait, traits.split())),
        tuple(arguments.split()),
        tuple(_parse_slot(slot) for slot in graphs.split(";") if slot),
        tuple(map(_parse_argument, aliases.split())),
        tuple(map(_parse_argument, writes.split())),
    )


def _parse_slot(text: str) -> GraphSlot:
    title, _, inputs = text.partition(":")
    pairs = (word.rpartition("=") for word in inputs.split())
    return GraphSlot(title.strip(), tuple(GraphInput(label, name) for label, _, name in pairs))


def _parse_argument(word: str) -> Argument:
    name, _, position = word.partition("@")
    return Argument(name, int(position) if position else None)
