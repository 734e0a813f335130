"""Data that leaves torch, as through `.item()` or NumPy, and the calls by which it comes back.

Nothing watches Python's own arithmetic. So a call that takes a number or an array gets an edge from
each exit that the variables in its expression can be traced to. In doubt, there is an edge.
"""

from __future__ import annotations

import numbers
import weakref
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import torch

from fxdraw.capture.isolation.storages import storage_of, unobserved
from fxdraw.capture.methods.run import data_flow
from fxdraw.capture.methods.run.builder import GraphBuilder, array_text, is_array
from fxdraw.capture.methods.run.position import Level, Position
from fxdraw.capture.user_code import is_users
from fxdraw.graph.model import OUTSIDE, Alias, Effects, Node, Result
from fxdraw.graph.values import Ref

#: The functions that give Python a tensor's values.
EXITS = frozenset(
    "item tolist numpy __array__ __dlpack__ __bool__ __int__ __float__ __complex__ __index__ "
    "__contains__ equal allclose is_nonzero _local_scalar_dense".split()
)
#: More floats than this get one edge together, where they can be traced.
_MAX_SEPARATE = 4
_WRITES_FIRST = Effects(writes=(0,), aliases=(Alias("", 0),))


@dataclass
class _Exits:
    """The nodes of the exits within one statement. A use joins several into one."""

    #: Since the last use, and ever.
    latest: list[str] = field(default_factory=list)
    every: list[str] = field(default_factory=list)
    is_used: bool = False
    #: Of the instructions that led to them, each with whether it was the exit itself.
    offsets: dict[int, bool] = field(default_factory=dict)

    def add(self, names: list[str]) -> None:
        if self.is_used:
            self.latest = []
        self.latest += names
        self.every += names
        self.is_used = False


class Outside:
    """For one graph."""

    def __init__(self, builder: GraphBuilder, position: Position) -> None:
        self._builder, self._position = builder, position
        self._exits: dict[tuple[Level, data_flow.Statement], _Exits] = defaultdict(_Exits)
        self._within: dict[Level, list[str]] = defaultdict(list)
        #: A float is the same object wherever it is stored. It is kept, and so is its id.
        self._floats: dict[int, tuple[float, str]] = {}
        self._arrays = _Exits()
        #: For the memory that an array shares: the node of its tensor, and a checksum.
        self._shared: weakref.WeakKeyDictionary[Any, tuple[str, int]] = weakref.WeakKeyDictionary()

    def note_exit(self, name: str, tensor: torch.Tensor, value: Any) -> None:
        """`value` is what the node of that name gave Python."""
        innermost = next(self._frames(), None)
        if isinstance(value, bool) and innermost and data_flow.is_branching(innermost[1]):
            return
        self._note_in_frames([name], is_direct=True)
        if isinstance(value, float):
            self._floats[id(value)] = value, name
        elif is_array(value):
            self._arrays.add([name])
            if tensor.is_cpu and (storage := storage_of(tensor)) is not None:
                self._shared[storage] = self._builder.operand(tensor).node, _checksum(storage)

    def note_return(self, level: Level, result: Any) -> None:
        """After a module's call. If it returns only tensors, its exits end with it."""
        names = self._within.pop(level, [])
        if names and data_flow.python_data(result):
            self._note_in_frames(names, is_direct=False)

    def _note_in_frames(self, names: list[str], *, is_direct: bool) -> None:
        current = self._position.levels[-1]
        self._within[current] += names
        for level, frame in self._frames():
            if level is not current:
                return
            exits = self._exits[level, data_flow.statement_at(frame)]
            exits.add(names)
            exits.offsets[data_flow.offset_at(frame)], is_direct = is_direct, False

    def sources(self, arguments: Any, *, is_array_data: bool = False) -> list[Ref]:
        """The exits that the Python data among a call's arguments may come from.

        Args:
            is_array_data: The call makes a tensor from data that is not among `arguments`.
        """
        if not self._exits:
            return []
        data = data_flow.python_data(arguments)
        if not data and not is_array_data:
            return []
        names = [self._floats[id(each)][1] for each in data if id(each) in self._floats]
        if len(names) > _MAX_SEPARATE:
            names = list(self._traced(data)) or names
        elif len(names) < len(data) or is_array_data:
            names += self._traced(data)
        if not names and self._arrays.every and (is_array_data or any(map(is_array, data))):
            names = [] if self._arrays.is_used else [self._joined(self._arrays, every=False)]
        return [Ref(name) for name in dict.fromkeys(names)]

    def note_writes(self, tensors: list[torch.Tensor], *, by_torch: bool) -> None:
        """Before tensors are read, add a node for what was written to them through an array."""
        if not self._shared:
            return
        for storage in {storage_of(tensor) for tensor in tensors} & set(self._shared):
            assert storage is not None
            (name, before), now = self._shared[storage], _checksum(storage)
            self._shared[storage] = name, now
            if now != before and not by_torch:
                self._add("write", [name, self._joined(self._arrays, every=True)], _WRITES_FIRST)

    def _frames(self) -> Iterator[tuple[Level, FrameType]]:
        for level, frame in self._position.frames():
            file = frame.f_code.co_filename
            if is_users(file) or file == "<string>":
                yield level, frame

    def _traced(self, data: list[Any]) -> Iterator[str]:
        for level, frame in self._frames():
            found = data_flow.dependencies_of(frame)
            own = self._exits.get((level, found.statement))
            if own and _may_feed(own, found, data):
                yield self._joined(own, every=False)
            for statement, every in found.earlier.items():
                if exits := self._exits.get((level, statement)):
                    yield self._joined(exits, every=every)
            if not found.reads_a_parameter:
                return

    def _joined(self, exits: _Exits, *, every: bool) -> str:
        """One node for them all, which keeps the edges of a long loop as few as its turns."""
        names = exits.every if every else exits.latest
        if len(names) > 1:
            names[:] = [self._add("python", names)]
        exits.is_used = True
        return names[0]

    def _add(self, target: str, operands: list[str], effects: Effects | None = None) -> str:
        scopes, stack = self._position.here()
        name, args = self._builder.free_name(target), tuple(map(Ref, operands))
        facts: Any = {"scopes": scopes, "stack": stack, "effects": effects, "flags": (OUTSIDE,)}
        return self._builder.add(Node(name, "call_function", target, args, **facts))


def _may_feed(exits: _Exits, found: data_flow.Dependencies, data: list[Any]) -> bool:
    """For exits within the call's own statement. `block(x) * 2` takes nothing from `block`'s."""
    within = [is_direct for offset, is_direct in exits.offsets.items() if offset in found.offsets]
    constants = found.statement.constants
    are_literals = bool(data) and all(any(each is c for c in constants) for each in data)
    return any(within) or (bool(within) and not are_literals)


def _checksum(storage: torch.UntypedStorage) -> int:
    with unobserved():
        return zlib.crc32(torch.empty(0, dtype=torch.uint8).set_(storage).numpy())


def results_of_exit(value: Any) -> tuple[Result, ...]:
    if isinstance(value, list):
        return (Result("", f"list of {len(value)}"),)
    if isinstance(value, float):
        return (Result("", f"{value:.4g}"),)
    if isinstance(value, numbers.Number):
        return (Result("", str(value)),)
    return (Result("", array_text(value).strip("<>")),) if is_array(value) else ()
