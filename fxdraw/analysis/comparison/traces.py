"""What is kept of the tensors of a run, and of comparing two of them. It is all plain data."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from fxdraw.graph.model import Program

#: A result that uses more of its tolerance than this agrees, but may already carry a fault.
_CLEAR_MARGIN = 0.3
#: Ends the label of an output that is a gradient.
GRADIENT = ".grad"
#: The label for a group of gradients whose weights have other names on the other side.
ALL_GRADIENTS = "the norm of some renamed gradients"


class Address(NamedTuple):
    """Names a tensor in every run of one model."""

    #: The key of its visit, and how many visits had that key before.
    key: str
    turn: int
    #: Where it lies in what the visit gave.
    path: str


@dataclass(frozen=True, slots=True)
class Summary:
    """A few numbers that stand for a tensor's values, less its masked and non-finite ones."""

    norm: float
    #: The norm of the differences from the mean.
    spread: float
    #: Statistics that do not depend on the order of the elements.
    moments: tuple[float, ...]
    #: A random projection. Two sketches are about as far apart as their tensors are.
    sketch: tuple[float, ...]


@dataclass(slots=True)
class Activation:
    """A tensor that a run was given, made or changed."""

    address: Address
    shape: tuple[int, ...]
    dtype: str
    byte_count: int
    #: The positions, in the trace, of those that it was made from.
    parents: tuple[int, ...]
    #: A "part" is a view of some of its parent, and a "moved" one has all its parent's elements.
    origin: Literal["input", "computed", "part", "moved"]
    depends_on_input: bool
    #: None for a large constant, such as a transposed weight.
    summary: Summary | None
    #: The key of its node, and that of the node which made it. They differ for a tuple's item.
    node: str = ""
    maker: str = ""
    #: In a reference: how far rounding may move it, as a norm.
    allowance: float = 0.0

    @property
    def element_count(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype or "complex" in self.dtype or self.dtype.startswith("q")

    @property
    def signal(self) -> float:
        """The norm of what tells it from a constant."""
        if self.summary is None:
            return 0.0
        is_round = self.summary.norm.is_integer()  # as the 1 is from which a backward pass starts
        return (
            self.summary.norm if self.element_count == 1 and not is_round else self.summary.spread
        )


@dataclass
class Trace:
    """The activations of one run, in order. Each is known by its position."""

    program: Program
    activations: list[Activation]
    #: By label. One that no visit made, such as a Python number, has None.
    outputs: dict[str, int | None] = field(default_factory=dict)

    def __getitem__(self, position: int) -> Activation:
        return self.activations[position]

    def __iter__(self) -> Iterator[Activation]:
        return iter(self.activations)


@dataclass(frozen=True)
class Difference:
    """The difference between a result and the reference's. The default is for another shape."""

    #: As a multiple of the tolerance.
    tolerance_ratio: float = math.inf
    #: The largest absolute one, and the ratio of signal to noise in decibels.
    error: float | None = None
    sqnr: float | None = None
    #: The norm of all differences, and the largest that would have been within the tolerance.
    distance: float = math.inf
    allowance: float = 0.0
    #: Whether the result's axes were put in another order first.
    is_permuted: bool = False

    @property
    def agrees(self) -> bool:
        return self.tolerance_ratio <= 1

    @property
    def clearly_agrees(self) -> bool:
        return self.tolerance_ratio <= _CLEAR_MARGIN

    @property
    def relative_error(self) -> float:
        """The norm of the differences, as a share of the reference's."""
        return 0.0 if self.sqnr is None or not self.distance else 10 ** (-self.sqnr / 20)


#: Why two results may be the same: one op on the same operands, one place in the graph, the last
#: result of one module, or similar summaries.
Basis = Literal["same op", "graph", "module", "values"]


@dataclass(frozen=True)
class Candidate:
    """An activation of the model and one of the reference, by their positions."""

    model: int
    reference: int
    basis: Basis

    @property
    def is_by_graph(self) -> bool:
        return self.basis in ("same op", "graph")


@dataclass(frozen=True)
class Pair(Candidate):
    """A candidate whose elements were compared."""

    difference: Difference = Difference()
    #: Whether the two have the same values in an order that no change of axes explains.
    is_reordered: bool = False
    #: Whether it agrees, though the reference has these values in this shape in another order.
    has_wrong_order: bool = False


@dataclass(frozen=True)
class OutputPair:
    """An output and the reference's. A label is None where only the other side has the output."""

    label: str | None
    reference_label: str | None
    difference: Difference

    @property
    def is_gradient(self) -> bool:
        label = self.label or self.reference_label or ""
        return label.endswith(GRADIENT) or label == ALL_GRADIENTS
