"""A sketch is what a panel would show of one block: its parts, and the wires between them."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Literal

from fxdraw.graph.model import Tensor
from fxdraw.views.blocks import Block, Child

#: "layers" is one layer or op, or a chain such as convolution, norm and activation. "other" is a
#: node that is no op, such as an input of the model. The last two are the ports of a panel.
PartKind = Literal["block", "layers", "sign", "other", "in", "out"]


@dataclass(eq=False)
class Part:
    """One box of a sketch."""

    kind: PartKind
    #: What it stands for, in order. Of a folded repeat, that is the first copy.
    children: list[Child] = field(default_factory=list)
    #: The repeats around it that get a frame, outermost first.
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

    @property
    def count(self) -> int:
        """How many blocks or chains it is."""
        own = sum(map(copy_count, self.children)) // self.chain_length
        for repeat in self.repeats:
            own *= copy_count(repeat)
        return own


@dataclass
class Wire:
    """All the edges from one part to another."""

    #: The names of the operands that it fills.
    arguments: list[str] = field(default_factory=list)
    #: What the head reads through it.
    tensors: list[Tensor] = field(default_factory=list)
    #: Whether only the first iteration of a loop reads it.
    at_first: bool = True
    #: Whether it rests only on values that may or may not have come through Python.
    is_unsure: bool = True


Wires = dict[tuple[Part, Part], Wire]


@dataclass
class Sketch:
    block: Block
    #: In the order of the source, between the ports.
    parts: list[Part]
    wires: Wires

    @property
    def inner_parts(self) -> list[Part]:
        return [part for part in self.parts if part.kind not in ("in", "out")]


def copy_count(child: Child) -> int:
    return len(child.copies) + 1 if isinstance(child, Block) else 1
