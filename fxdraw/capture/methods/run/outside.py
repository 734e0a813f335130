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
from fxdraw.capture.methods.run.position import ActiveCall, Position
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


@dataclass
class _Shared:
    """Memory that both a tensor and an array have."""

    node: str
    checksum: int
    #: Those through which the array left torch.
    exits: list[_Exits]


class Outside:
    """For one graph."""

    def __init__(self, builder: GraphBuilder, position: Position) -> None:
        self._builder, self._position = builder, position
        self._exits: dict[tuple[ActiveCall, data_flow.Statement], _Exits] = defaultdict(_Exits)
        self._within: dict[ActiveCall, list[str]] = defaultdict(list)
        #: By what other functions see too: attributes, and variables of an enclosing function.
        self._stored: dict[str, _Exits] = {}
        #: A float, list or array is one object wherever it goes. It is kept, and so is its id.
        self._objects: dict[int, tuple[object, str]] = {}
        self._arrays = _Exits()
        self._shared: weakref.WeakKeyDictionary[Any, _Shared] = weakref.WeakKeyDictionary()
        builder.from_outside = self._stray_tensor

    def note_exit(self, name: str, tensor: torch.Tensor, value: Any) -> None:
        """`value` is what the node of that name gave Python."""
        innermost = next(self._frames(), None)
        if isinstance(value, bool) and innermost and data_flow.is_branching(innermost[1]):
            return
        noted = self._note_in_frames([name], is_direct=True)
        if isinstance(value, float | list):
            self._objects[id(value)] = value, name
        elif not isinstance(value, numbers.Number):  # an array, or DLPack's capsule
            self._arrays.add([name])
            self.note_shared(tensor, [*noted, self._arrays])

    def note_shared(self, tensor: torch.Tensor, exits: list[_Exits]) -> None:
        """An array has the tensor's memory, so a write to either changes both."""
        if tensor.is_cpu and (storage := storage_of(tensor)) is not None:
            node = self._builder.operand(tensor).node
            self._shared[storage] = _Shared(node, _checksum(storage), exits)

    def source_of_output(self, value: Any) -> Ref | None:
        """For a result of the model that is no tensor."""
        if id(value) in self._objects:
            return Ref(self._objects[id(value)][1])
        names = self._within[self._position.levels[0]]
        return Ref(self._joined(_Exits(every=names), every=True)) if names else None

    def note_return(self, level: ActiveCall, result: Any) -> None:
        """After a module's call. If it returns only tensors, its exits end with it."""
        names = self._within.pop(level, [])
        if names and data_flow.python_data(result):
            self._note_in_frames(names, is_direct=False)

    def _note_in_frames(self, names: list[str], *, is_direct: bool) -> list[_Exits]:
        current, noted = self._position.levels[-1], []
        self._within[current] += names
        for level, frame in self._frames():
            if level is not current:
                break
            statement = data_flow.statement_at(frame)
            exits = self._exits[level, statement]
            exits.add(names)
            exits.offsets[data_flow.offset_at(frame)], is_direct = is_direct, False
            noted.append(exits)
            for name in statement.stores:
                if name.startswith(".") or name in frame.f_code.co_freevars:
                    self._stored[name] = exits
        return noted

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
        names = [ref.node for ref in self.sources_by_identity(data)]
        if len(names) > _MAX_SEPARATE:
            names = list(self._traced(data)) or names
        elif len(names) < len(data) or is_array_data:
            names += self._traced(data)
        if not names and self._arrays.every and (is_array_data or any(map(is_array, data))):
            names = [] if self._arrays.is_used else [self._joined(self._arrays, every=False)]
        return [Ref(name) for name in dict.fromkeys(names)]

    def sources_by_identity(self, values: list[Any]) -> list[Ref]:
        return [Ref(self._objects[id(each)][1]) for each in values if id(each) in self._objects]

    def note_writes(self, tensors: list[torch.Tensor], writer: str | None = None) -> None:
        """Call it before tensors are read, and with `writer` after a node may have changed them."""
        if not self._shared:
            return
        for storage in {storage_of(tensor) for tensor in tensors} & set(self._shared):
            assert storage is not None
            shared, checksum = self._shared[storage], _checksum(storage)
            if checksum != shared.checksum and writer:
                for exits in shared.exits:
                    exits.latest.append(writer)
                    exits.every.append(writer)
            elif checksum != shared.checksum and self._arrays.every:
                arrays = self._joined(self._arrays, every=True)
                self._add("write", [shared.node, arrays], _WRITES_FIRST)
            shared.checksum = checksum

    def _stray_tensor(self, results: tuple[Result, ...]) -> str | None:
        """`frombuffer` and `from_dlpack` make a tensor without any call that can be watched."""
        sources = self.sources((), is_array_data=True) if self._arrays.every else []
        if not sources:
            return None
        return self._add("python", [ref.node for ref in sources], results=results)

    def _frames(self) -> Iterator[tuple[ActiveCall, FrameType]]:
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
            for name in sorted(found.names & self._stored.keys()):
                yield self._joined(self._stored[name], every=True)
            if not found.reads_a_parameter:
                return

    def _joined(self, exits: _Exits, *, every: bool) -> str:
        """One node for them all, which keeps the edges of a long loop as few as its turns."""
        names = exits.every if every else exits.latest
        if len(names) > 1:
            names[:] = [self._add("python", names)]
        exits.is_used = True
        return names[0]

    def _add(
        self,
        target: str,
        operands: list[str],
        effects: Effects | None = None,
        results: tuple[Result, ...] = (),
    ) -> str:
        scopes, stack = self._position.here()
        name, args = self._builder.free_name(target), tuple(map(Ref, operands))
        properties: Any = {
            "scopes": scopes,
            "stack": stack,
            "effects": effects,
            "flags": (OUTSIDE,),
        }
        return self._builder.add(
            Node(name, "call_function", target, args, (), results, **properties)
        )


def _may_feed(exits: _Exits, found: data_flow.Dependencies, data: list[Any]) -> bool:
    """For exits within the call's own statement. `block(x) * 2` takes nothing from `block`'s."""
    within = [is_direct for offset, is_direct in exits.offsets.items() if offset in found.offsets]
    if found.offset in exits.offsets and any(isinstance(each, float) for each in data):
        return True  # within one call, as of a TorchScript function
    constants = found.statement.constants
    are_literals = bool(data) and all(any(each is c for c in constants) for each in data)
    return any(within) or (bool(within) and not are_literals)


def _checksum(storage: torch.UntypedStorage) -> int:
    with unobserved():
        return zlib.crc32(torch.empty(0, dtype=torch.uint8).set_(storage).numpy().data)


def results_of_exit(value: Any) -> tuple[Result, ...]:
    if isinstance(value, list):
        return (Result("", f"list of {len(value)}"),)
    if isinstance(value, float):
        return (Result("", f"{value:.4g}"),)
    if isinstance(value, numbers.Number):
        return (Result("", str(value)),)
    return (Result("", array_text(value).strip("<>")),) if is_array(value) else ()
