"""How much memory is alive at each node, from a timeline of one run."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

#: What memory is used for in a training step. "saved" is all that the forward pass made.
Use = Literal["gradients", "optimizer", "saved", "temporary"]
#: After two runs have gone separate ways, they count as back in step at this many equal events.
_IN_STEP = 3
#: How many events may be skipped in each run to find that.
_MAX_SKIPPED = 200


@dataclass(frozen=True)
class Event:
    """One call that gave a tensor. A layer's node may have several."""

    key: str
    #: Equal for the same call in another run.
    outline: Hashable


@dataclass
class Allocation:
    size: int
    #: The positions of the event that made it, and of the first that it did not live to see.
    born: int
    freed: int | None = None
    use: Use = "temporary"
    #: The position of the first event at which it is a weight's gradient, if it becomes one.
    gradient_from: int | None = None
    #: Whether an optimizer keeps it from step to step.
    is_state: bool = False
    #: Whether it was there before the run, so that no event made it.
    is_given: bool = False

    def is_alive_at(self, moment: int) -> bool:
        return self.born <= moment and (self.freed is None or moment < self.freed)


@dataclass
class Timeline:
    events: list[Event] = field(default_factory=list)
    allocations: list[Allocation] = field(default_factory=list)
    #: The position of the first event of each backward pass.
    backward_starts: list[int] = field(default_factory=list)

    def rekeyed(self, keys: Mapping[str, str]) -> Timeline:
        """Put the events under new keys. An event without one joins the event before it."""
        key = next((keys[event.key] for event in self.events if event.key in keys), "")
        events = []
        for event in self.events:
            key = keys.get(event.key, key)
            events.append(replace(event, key=key))
        return replace(self, events=events) if key else Timeline()


@dataclass(frozen=True)
class Peak:
    key: str
    size: int
    #: The bytes of each node whose result is alive there, largest first.
    alive: list[tuple[str, int]]
    by_use: Counter[Use]


def bytes_by_node(timeline: Timeline) -> dict[str, float]:
    """Return the most bytes that are alive during any event of each node."""
    found: dict[str, float] = {}
    for event, level in zip(timeline.events, _levels(timeline)):
        found[event.key] = max(found.get(event.key, 0), level)
    return found


def peak_of(timeline: Timeline) -> Peak | None:
    levels = _levels(timeline)
    if not any(levels):
        return None
    moment = levels.index(max(levels))
    alive: Counter[str] = Counter()
    by_use: Counter[Use] = Counter()
    for each in timeline.allocations:
        if each.is_alive_at(moment):
            is_gradient = each.gradient_from is not None and each.gradient_from <= moment
            by_use["gradients" if is_gradient else each.use] += each.size
            if not each.is_given:
                alive[timeline.events[each.born].key] += each.size
    return Peak(timeline.events[moment].key, levels[moment], alive.most_common(), by_use)


def saved_by_node(timeline: Timeline) -> dict[str, float]:
    """Return the bytes of each node that are alive when a backward pass begins: the fullest one."""
    if not timeline.backward_starts or not timeline.events:
        return {}
    saved = [each for each in timeline.allocations if each.use == "saved" and each.size]
    levels = [*_levels(replace(timeline, allocations=saved)), 0]
    start = max(timeline.backward_starts, key=levels.__getitem__)
    found: Counter[str] = Counter()
    for each in saved:
        if each.born < start and each.is_alive_at(start):
            found[timeline.events[each.born].key] += each.size
    return dict(found)


def peak_of_later_steps(timeline: Timeline) -> int:
    """Return the peak once the state that the optimizer has just made is there from the start."""
    later = [replace(each, born=0) if each.is_state else each for each in timeline.allocations]
    return max(_levels(replace(timeline, allocations=later)), default=0)


def _levels(timeline: Timeline) -> list[int]:
    steps = [0] * (len(timeline.events) + 1)
    for each in timeline.allocations:
        steps[each.born] += each.size
        steps[-1 if each.freed is None else each.freed] -= each.size
    return list(itertools.accumulate(steps[:-1]))


def in_terms_of(graph_run: Timeline, model_run: Timeline) -> Timeline:
    """Return the timeline of the model's own run, under the keys of its graph's run.

    A graph frees a tensor after its last use, and Python only when its variable goes, which makes
    a transformer's peak a third higher. An event that only one run has goes with its neighbour.
    """
    ours, theirs = graph_run.events, model_run.events
    if not ours or not theirs:
        return graph_run
    events: list[Event] = []
    #: For each of the model's events, and for the end, its position among `events`.
    positions: list[int] = []
    mine = 0
    for at, other in [*_matches(ours, theirs), (len(ours), len(theirs))]:
        stand_in = ours[min(at, len(ours) - 1)]
        while len(positions) < other:
            positions.append(len(events))
            events.append(stand_in)
        events += ours[mine:at]
        positions.append(len(events))
        events += ours[at : at + 1]
        mine = at + 1
    allocations = [
        replace(each, born=positions[each.born], freed=_moved(each.freed, positions))
        for each in model_run.allocations
    ]
    return Timeline(events, allocations)


def _moved(freed: int | None, positions: list[int]) -> int | None:
    # In the other run, a storage is freed right after the last event that it saw.
    return None if freed is None else positions[freed - 1] + 1


def _matches(ours: Sequence[Event], theirs: Sequence[Event]) -> list[tuple[int, int]]:
    """Pair the positions of events that are the same call, in linear time."""
    first, second = [each.outline for each in ours], [each.outline for each in theirs]
    matches = []
    a = b = 0
    while a < len(first) and b < len(second):
        if first[a] != second[b]:
            skipped = _skips_to_agreement(first, second, a, b)
            a, b = a + skipped[0], b + skipped[1]
        if a < len(first) and b < len(second) and first[a] == second[b]:
            matches.append((a, b))
            a, b = a + 1, b + 1
    return matches


def _skips_to_agreement(
    first: list[Hashable], second: list[Hashable], a: int, b: int
) -> tuple[int, int]:
    """Return the fewest events to skip in each run until they agree, or many if they never do."""
    starts: dict[Hashable, int] = {}
    for skip in reversed(range(_MAX_SKIPPED)):
        starts[tuple(second[b + skip : b + skip + _IN_STEP])] = skip
    options = (
        (skip, starts[window])
        for skip in range(_MAX_SKIPPED)
        if (window := tuple(first[a + skip : a + skip + _IN_STEP])) in starts
    )
    return min(options, key=sum, default=(_MAX_SKIPPED // 2, _MAX_SKIPPED // 2))
