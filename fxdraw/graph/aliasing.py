"""Which nodes share memory, and so which writes each node sees.

FX has an edge from a tensor to its readers, but none from `h.add_(b)` to a later reader of `h` or
of a view of it. `find_writes` gives those edges, to views and to diff alike.
"""

from __future__ import annotations

import bisect
import collections
from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from fxdraw.graph import regions
from fxdraw.graph.effects import effects_of, is_tuple, writes_anything, written_weights
from fxdraw.graph.model import Effects, Result, Tensor, Weight
from fxdraw.graph.ops import Trait, op_of
from fxdraw.graph.steps import Step, returned_parts, unpacked_part
from fxdraw.graph.values import Group

#: Up to this many writes to one storage, a reader sees just those to its own elements. With more,
#: as in a loop, each write follows the one before, so that the edges stay as few as the nodes.
MAX_SEPARATE_WRITES = 16
#: In place of an operand's position, for the weights of the module that a node calls.
OWN_WEIGHTS = -1


@dataclass(frozen=True)
class SeenWrite:
    """A write that a node sees when it reads one of its operands."""

    operand: int
    writer: Step
    #: Whether the writer was given this very tensor, so that its edge says all.
    replaces_operand: bool


@dataclass(frozen=True)
class _Memory:
    """The place of one tensor in memory."""

    storage: Hashable
    region: regions.Region | None
    #: Equal for an in-place op's result and its operand, which are one tensor.
    tensor: Hashable


@dataclass
class _Write:
    step: Step
    time: int
    memory: _Memory
    #: The earlier writes that reach this one, by their place in the storage's list.
    follows: set[int] = field(default_factory=set)


#: The tensors in a step's result, each with its path.
_Parts = list[tuple[str, _Memory]]


def find_writes(steps: Sequence[Step], inert: Container[Step] = ()) -> dict[Step, list[SeenWrite]]:
    """Map each step to the last writes that it sees, other than through an operand.

    Args:
        steps: From `steps_of`.
        inert: Steps whose writes do not count, such as those that a pass removed.
    """
    aliasing = Aliasing(steps, inert)
    return {step: seen for step in steps if (seen := list(aliasing.seen_by(step)))}


class Aliasing:
    """Tracks where each result lies and what is written there. See `find_writes`."""

    def __init__(self, steps: Sequence[Step], inert: Container[Step] = ()) -> None:
        self.steps = steps
        self._effects: dict[Step, Effects] = {}
        self._shared = {s.node.holds.storage for s in steps if s.node.holds}
        self._times: dict[Step, int] = {}
        self._parts: dict[Step, _Parts] = collections.defaultdict(list)
        self._parts_by_item: dict[Step, dict[str, _Parts]] = {}
        self._writes: dict[Hashable, list[_Write]] = collections.defaultdict(list)
        writers = [step for step in steps if writes_anything(step.node)]
        self._concerned = _sharing_memory_with(writers, steps)
        for step in steps if writers else ():
            self._times[step] = len(self._times)
            if step in self._concerned:
                self._add(step, writes=step not in inert)

    def seen_by(self, step: Step) -> Iterator[SeenWrite]:
        if not self._writes or step not in self._concerned:
            return
        for position, memory, since in self._reads(step):
            for write in self._last_writes(memory, since, self._times[step]):
                yield SeenWrite(position, write.step, write.memory.tensor == memory.tensor)

    def storages_written(self, step: Step) -> list[Hashable]:
        # The storage of a weight is the weight's key.
        return (
            [memory.storage for memory in self._written_by(step)] if step in self._effects else []
        )

    def _add(self, step: Step, *, writes: bool) -> None:
        self._effects[step] = _effects_of_step(step)
        self._parts[step] = self._locate(step)
        if not writes:
            return
        for memory in self._written_by(step):
            earlier = self._writes[memory.storage]
            write = _Write(step, self._times[step], memory)
            for index, other in enumerate(earlier if len(earlier) < MAX_SEPARATE_WRITES else ()):
                if regions.may_overlap(other.memory.region, memory.region):
                    write.follows |= {index, *other.follows}
            earlier.append(write)

    def _last_writes(self, memory: _Memory, since: int, now: int) -> list[_Write]:
        writes = self._writes.get(memory.storage, [])
        if len(writes) > MAX_SEPARATE_WRITES:
            count = bisect.bisect_left(writes, now, key=lambda write: write.time)
            return [writes[count - 1]] if count and writes[count - 1].time > since else []
        seen = {
            index: write
            for index, write in enumerate(writes)
            if since < write.time < now and regions.may_overlap(write.memory.region, memory.region)
        }
        implied = {index for write in seen.values() for index in write.follows}
        return [write for index, write in seen.items() if index not in implied]

    def _locate(self, step: Step) -> _Parts:
        node = step.node
        if node.holds:
            return [("", self._memory_of_weight(step, node.holds))]
        if given := step.caller_operand:
            return self._parts[given]
        if node.op == "output":
            paths = zip(returned_parts(node), step.operands)
            return [(at + path, m) for at, operand in paths for path, m in self._parts[operand]]
        if _returns_what_its_graphs_do(step):
            return [part for use in step.nested if use.output for part in self._parts[use.output]]
        if (item := unpacked_part(step)) is not None:
            return self._item(step.operands[0], item)
        if (items := _sliced_items(step)) is not None:
            located = (self._item(step.operands[0], f"[{item}]") for item in items)
            return [(f"[{at}]{path}", m) for at, parts in enumerate(located) for path, m in parts]
        return self._locate_results(step)

    def _memory_of_weight(self, step: Step, weight: Weight) -> _Memory:
        # Where weights share memory, it is not known where in it each one lies.
        storage = weight.storage or weight.key
        region = None if storage in self._shared else regions.region_of(weight.tensor)
        return _Memory(step.use.prefix + storage, region, step.use.prefix + weight.key)

    def _locate_results(self, step: Step) -> _Parts:
        node, effects = step.node, self._effects[step]
        parts: _Parts = []
        for alias in effects.aliases:
            operand = step.operands[alias.operand]
            for path, base in self._parts[operand]:
                if alias.operand in effects.writes:
                    parts.append((alias.path + path, base))
                elif alias.path or is_tuple(operand.node) or not node.results:
                    region = base.region and replace(base.region, is_exact=False)
                    parts.append((alias.path, _Memory(base.storage, region, (step, alias.path))))
                else:
                    found = zip(node.results, regions.regions_of_views(node, base.region))
                    parts += [
                        (r.path, _Memory(base.storage, at, (step, r.path))) for r, at in found
                    ]
        aliased = {alias.path for alias in effects.aliases}
        for result in node.results or [Result("", Tensor())]:
            if isinstance(result.value, Tensor) and not aliased & {"", result.path}:
                own = step, result.path
                parts.append((result.path, _Memory(own, regions.region_of(result.value), own)))
        return parts

    def _item(self, step: Step, item: str) -> _Parts:
        """Return the tensors in one item of a step's result. One without a path may be in any."""
        if step not in self._parts_by_item:
            by_item = self._parts_by_item[step] = collections.defaultdict(list)
            for path, memory in self._parts[step]:
                first, bracket, rest = path.partition("]")
                by_item[first + bracket if path.startswith("[") else ""].append((rest, memory))
        return self._parts_by_item[step][item] + self._parts_by_item[step][""]

    def _operand_memory(self, step: Step, position: int) -> list[_Memory]:
        """Return an operand's memory or, for `operand[index] = value`, the assigned part."""
        memories = [memory for _, memory in self._parts[step.operands[position]]]
        if position == 0 and Trait.INDEX in op_of(step.node).traits and len(step.node.args) > 1:
            index = step.node.args[1]
            return [replace(m, region=regions.indexed(m.region, index)) for m in memories]
        return memories

    def _written_by(self, step: Step) -> Iterator[_Memory]:
        if not step.nested:  # else the steps within it do the writing
            for position in self._effects[step].writes:
                yield from self._operand_memory(step, position)
        for key in written_weights(step.node):
            yield _Memory(step.use.prefix + key, None, step)

    def _reads(self, step: Step) -> Iterator[tuple[int, _Memory, int]]:
        """Yield each operand's position, its memory, and the time from which writes count."""
        caller = step.use.caller
        for given in (
            (caller.operands[position] for position in step.caller_positions) if caller else ()
        ):
            yield from ((0, memory, self._made_at(given)) for _, memory in self._parts[given])
        for position, operand in enumerate(step.operands):
            if _reads_values(step, position):
                since = self._made_at(operand)
                yield from ((position, m, since) for m in self._memory_read(step, position))
        updated = written_weights(step.node)
        for weight in step.node.weights:
            if weight.key not in updated:
                storage = step.use.prefix + (weight.storage or weight.key)
                yield OWN_WEIGHTS, _Memory(storage, None, None), -1

    def _made_at(self, operand: Step) -> int:
        # A weight was there from the start, whenever a node fetches it.
        return -1 if operand.node.holds else self._times[operand]

    def _memory_read(self, step: Step, position: int) -> list[_Memory]:
        # A view reads only the elements that it shows.
        if unpacked_part(step) is not None:
            return [memory for _, memory in self._parts[step]]
        effects, whole = self._effects[step], self._operand_memory(step, position)
        if position > 0 or effects.writes or step.nested:
            return whole
        if effects.aliases and len(whole) == len(self._parts[step]) == 1:
            shown = self._parts[step][0][1]
            if shown.storage == whole[0].storage:
                return [replace(whole[0], region=shown.region)]
        return whole


def _sharing_memory_with(writers: list[Step], steps: Sequence[Step]) -> set[Step]:
    """Find the steps whose results may lie in written memory, and those that read such results.

    Most steps are neither. Where weights or nested graphs are involved, all are taken.
    """
    if not writers:
        return set()
    if any(step.nested for step in steps) or any(written_weights(step.node) for step in writers):
        return set(steps)
    sharing = {*writers, *(operand for step in writers for operand in _written_operands(step))}
    for step in reversed(steps):
        if step in sharing:
            sharing.update(_aliased_operands(step))
    if any(step.node.holds for step in sharing):
        return set(steps)
    readers = set()
    for step in steps:
        if not sharing.isdisjoint(step.operands):
            readers.add(step)
            if not sharing.isdisjoint(_aliased_operands(step)):
                sharing.add(step)
    return sharing | readers


def _effects_of_step(step: Step) -> Effects:
    return effects_of(step.node, [operand.node for operand in step.operands])


def _written_operands(step: Step) -> list[Step]:
    return [step.operands[position] for position in _effects_of_step(step).writes]


def _aliased_operands(step: Step) -> list[Step]:
    if unpacked_part(step) is not None or _sliced_items(step) is not None:
        return step.operands
    return [step.operands[alias.operand] for alias in _effects_of_step(step).aliases]


def _sliced_items(step: Step) -> range | None:
    """Return the items that a step such as `pieces[:2]` takes from a tuple."""
    node = step.node
    if node.target != "operator.getitem" or len(step.operands) != 1:
        return None
    items = {result.path.partition("]")[0] for result in step.operands[0].node.results}
    is_slice = isinstance(node.args[-1], Group) and node.args[-1].kind == "slice"
    if is_slice and items and items == {f"[{index}" for index in range(len(items))}:
        return regions.picked(node.args[-1], len(items))
    return None


def _returns_what_its_graphs_do(step: Step) -> bool:
    return bool(step.nested) and bool(step.node.layer or Trait.INLINE in op_of(step.node).traits)


def _reads_values(step: Step, position: int) -> bool:
    traits = op_of(step.node).traits
    if Trait.SIZE in traits and not any(isinstance(r.value, Tensor) for r in step.node.results):
        return Trait.ATTRIBUTE in traits and not step.node.results
    if position < 2 and (Trait.SHAPE_OF_FIRST, Trait.SHAPE_OF_SECOND)[position] in traits:
        return False
    return position not in step.passed_to_nested
