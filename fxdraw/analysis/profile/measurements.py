"""What is kept of the runs of a model: plain data, and all of it by the key of a node."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from fxdraw.analysis.comparison.divergence import Divergence
from fxdraw.analysis.memory import Timeline
from fxdraw.graph.model import Scope, Source

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Range:
    """The range of some floating-point numbers. `low` and `high` ignore NaN."""

    low: float = math.inf
    high: float = -math.inf
    has_nan: bool = False
    #: Whether one is the lowest of its dtype, which masks use in place of -inf.
    has_mask: bool = False

    def __or__(self, other: Range) -> Range:
        return Range(
            min(self.low, other.low),
            max(self.high, other.high),
            self.has_nan or other.has_nan,
            self.has_mask or other.has_mask,
        )

    @property
    def is_finite(self) -> bool:
        return not self.has_nan and self.low != -math.inf and self.high != math.inf

    def __str__(self) -> str:
        parts = [f"{self.low:.3g} … {self.high:.3g}"] if self.low <= self.high else []
        return ", ".join([*parts, "NaN"] if self.has_nan else parts)


@dataclass(frozen=True)
class NonFinite:
    key: str
    result: Range
    #: The range of its operands, less parameters: a bad one is the fault of its first user.
    given: Range


@dataclass
class Gradients:
    """What the backward passes gave. All names of nodes are those of the outermost graph."""

    #: The trainable weights that a pass was asked for, by path.
    wanted: dict[str, None] = field(default_factory=dict)
    #: The trainable weights that a pass left out, since it was given `inputs`.
    unasked: set[str] = field(default_factory=set)
    #: The weights of the optimizers that made a step. `stepped` had a gradient at such a step, and
    #: `cleared` had lost theirs.
    in_optimizers: set[str] = field(default_factory=set)
    stepped: set[str] = field(default_factory=set)
    cleared: set[str] = field(default_factory=set)
    #: The norm for each weight that got a gradient, and for each input's node. None on meta.
    of_weights: dict[str, float | None] = field(default_factory=dict)
    of_inputs: dict[str, float | None] = field(default_factory=dict)
    #: The nodes of the losses, and those of the gradients.
    losses: set[str] = field(default_factory=set)
    results: set[str] = field(default_factory=set)
    #: The keys of the calls that read what needs a gradient, and made nothing that does.
    stops: dict[str, None] = field(default_factory=dict)
    #: The line on which each region begins.
    region_lines: dict[Scope, Source] = field(default_factory=dict)


@dataclass
class Measurements:
    flops: dict[str, float] = field(default_factory=dict)
    #: The heavy ops of each node that have no formula for their FLOPs.
    uncounted: dict[str, list[str]] = field(default_factory=dict)
    time: dict[str, float] = field(default_factory=dict)
    bytes: dict[str, float] = field(default_factory=dict)
    memory: Timeline = field(default_factory=Timeline)
    #: Whether `memory` is of the model's own run, in which Python's variables keep tensors alive.
    is_memory_of_model: bool = False
    ranges: dict[str, Range] = field(default_factory=dict)
    #: In the order in which they ran.
    nonfinite: list[NonFinite] = field(default_factory=list)
    #: The node that raised, and what it said.
    failure: tuple[str, str] | None = None
    #: The nodes that ran, but that fxdraw could not measure in full, each with the reason.
    unmeasured: dict[str, str] = field(default_factory=dict)
    #: Whether stand-ins took the place of other ranks' data, so that no value was looked at.
    has_made_up_values: bool = False
    divergence: Divergence | None = None
    #: None without a recorded backward pass.
    gradients: Gradients | None = None
    weight_bytes: int = 0
    is_on_meta: bool = False
    #: Whether the model holds an iterator that no copy can stand in for, so that it ran just once.
    has_an_iterator: bool = False

    def rekeyed(self, keys: Mapping[str, str]) -> Measurements:
        def moved(
            table: dict[str, _Value], combine: Callable[[_Value, _Value], _Value]
        ) -> dict[str, _Value]:
            new: dict[str, _Value] = {}
            for old, value in table.items():
                if key := keys.get(old):
                    new[key] = combine(new[key], value) if key in new else value
            return new

        gradients = self.gradients and replace(
            self.gradients, stops=moved(self.gradients.stops, lambda first, _: first)
        )
        return replace(
            self,
            gradients=gradients,
            flops=moved(self.flops, operator.add),
            uncounted=moved(self.uncounted, operator.add),
            time=moved(self.time, operator.add),
            bytes=moved(self.bytes, operator.add),
            memory=self.memory.rekeyed(keys),
            ranges=moved(self.ranges, operator.or_),
            nonfinite=[replace(e, key=keys[e.key]) for e in self.nonfinite if e.key in keys],
            failure=self.failure and (keys[self.failure[0]], self.failure[1]),
            unmeasured=moved(self.unmeasured, lambda first, _: first),
        )
