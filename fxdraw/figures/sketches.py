"""A sketch is what a panel would show of one block: its parts, and the wires between them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from fxdraw.analysis.variables import Variable
from fxdraw.graph.model import Result, Tensor
from fxdraw.views.blocks import Block, Child
from fxdraw.views.view_graph import ViewNode

#: "layers" is one layer or op, or a chain such as convolution, norm and activation. "other" is a
#: node that is no op, such as an input of the model. The last two are the ports of a panel.
PartKind = Literal["block", "layers", "formula", "sign", "other", "in", "out"]
#: A node, and the index of one of its inputs.
Slot = tuple[ViewNode, int]


@dataclass(frozen=True)
class Formula:
    """A stretch of arithmetic without weights, spelled as one expression."""

    #: The variable that it is assigned to, if that says anything.
    name: str
    #: Empty if it would be too long.
    text: str
    ops: tuple[str, ...]
    #: For each input from outside: the number and the name of its symbol.
    symbols: Mapping[Slot, tuple[int, str]]


@dataclass(eq=False)
class Part:
    """One box of a sketch."""

    kind: PartKind
    #: What it stands for, in order. Of a folded repeat, that is the first copy.
    children: list[Child] = field(default_factory=list)
    #: The stages and repeats around it that get a frame, outermost first.
    frames: tuple[Block, ...] = ()
    #: The repeats that hold nothing else, and so are a part of its count.
    repeats: tuple[Block, ...] = ()
    #: How many children are one chain. For `Conv2d · ReLU ×2` it is 2, and there are 4 children.
    chain_length: int = 1
    #: Equal for parts that differ only in their sizes. For a block it is the Panel, and for a
    #: sign its symbol.
    token: Hashable = None
    name: str = ""  # of a port
    is_dense: bool = False
    #: Whether its chains stand side by side, and none reads another.
    is_parallel: bool = False
    formula: Formula | None = None
    #: The author's label and highlight. Parts that differ in them share no box.
    edits: Hashable = ()
    #: Whether it is frozen, and whether it is under no_grad. Only parts alike in that join.
    training: tuple[str, str] = ("", "")

    @property
    def count(self) -> int:
        """How many blocks or chains it is."""
        own = 1 if self.formula else sum(map(copy_count, self.children)) // self.chain_length
        for repeat in self.repeats:
            own *= copy_count(repeat)
        return own

    @property
    def all_repeats(self) -> list[Block]:
        """The repeats around its children, and those among them."""
        return [*self.repeats, *(c for c in self.children if isinstance(c, Block) and c.copies)]


class Flow(NamedTuple):
    """A value on its way from a part, through whatever is left out."""

    tail: Part
    #: The node that made it, in whichever copy of a repeat, and which item of its result it is.
    source: ViewNode
    item: str
    variable: Variable | None = None
    #: What tells it from other slices of that result, if it is one.
    cut: Hashable = None
    #: The last op that was left out on its way, if any.
    via: ViewNode | None = None
    #: Whether it was sliced after it got its name.
    is_slice: bool = False
    #: Whether it may or may not have come through Python.
    is_unsure: bool = False
    #: Whether only the first side of a diff has it.
    is_gone: bool = False
    #: The repeats in which only the first copy reads it. The others read the copy before.
    replaced_in: frozenset[Block] = frozenset()


class Read(NamedTuple):
    """A flow where it enters a part."""

    flow: Flow
    slot: Slot
    #: The operand or the parameter that it fills, where a reader could not tell.
    role: str
    #: The position, among the children of each part, of the one that it leaves or enters.
    tail_child: int
    head_child: int


@dataclass
class Wire:
    """All the edges from one part to another."""

    reads: list[Read] = field(default_factory=list)
    #: What the head reads through it, where that is one tensor of the tail's.
    tensors: list[Tensor] = field(default_factory=list)

    @property
    def is_unsure(self) -> bool:
        return all(read.flow.is_unsure for read in self.reads)

    @property
    def is_gone(self) -> bool:
        return all(read.flow.is_gone for read in self.reads)


Wires = dict[tuple[Part, Part], Wire]


@dataclass
class Sketch:
    block: Block
    #: In the order of the source, between the ports.
    parts: list[Part]
    wires: Wires
    #: What arrives at each input of the parts' nodes, also from within the same part.
    flows: Mapping[Slot, list[Flow]]

    @property
    def inner_parts(self) -> list[Part]:
        return [part for part in self.parts if part.kind not in ("in", "out")]


def copy_count(child: Child) -> int:
    return len(child.copies) + 1 if isinstance(child, Block) else 1


def tensors_of(node: ViewNode, item: str = "") -> list[Tensor]:
    results = node.results
    if item:
        index = item[1:-1]  # a search among thousands of items for each would be quadratic
        guess = results[int(index) : int(index) + 1] if index.isdecimal() else ()
        found = guess if [r.path for r in guess] == [item] else _starting_with(item, node)
        results = tuple(found) or results
    return [result.value for result in results if isinstance(result.value, Tensor)]


def _starting_with(item: str, node: ViewNode) -> Iterator[Result]:
    return (result for result in node.results if result.path.startswith(item))
