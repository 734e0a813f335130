"""Finds the first result that is wrong, where many results have no counterpart.

A result that agrees *clears* all that it was made from, whether or not that has a counterpart. The
*suspects* are what is left on the way to a wrong output. Those that no other suspect leads to are
the *frontier*, and one of them is blamed. The reference has a frontier too.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from fxdraw.analysis.comparison.traces import ALL_GRADIENTS, GRADIENT, OutputPair, Pair, Trace
from fxdraw.graph.ops import Trait, has_trait, op_name
from fxdraw.graph.training import is_derivative

#: A result says little if rounding alone may move it by this share of its signal.
VAGUE = 0.3


@dataclass(frozen=True)
class Blame:
    """Positions in the two traces. With no `first`, only the outputs themselves are wrong."""

    first: int | None = None
    first_of_reference: int | None = None
    #: The last pair that agrees on the way there.
    last: Pair | None = None
    #: If `first` has no counterpart: the next suspect that has one.
    next_paired: int | None = None
    #: Whether anything ties `first` to the reference, so that it can be named.
    is_founded: bool = True


class Evidence:
    """All that is known of a model and its reference.

    Attributes:
        pairs: Those that say something. A result that differs and is cleared was a step of another
            way to the same end, so its pair is left out.
    """

    def __init__(
        self, model: Trace, reference: Trace, pairs: Mapping[int, Pair], outputs: list[OutputPair]
    ) -> None:
        self.model, self.reference, self.outputs, self._every = model, reference, outputs, pairs
        self._nodes = model.program.nodes_by_key()
        wrong = [each for each in outputs if not each.difference.agrees]
        #: Whether the forward pass gives the right outputs, and the backward pass does not.
        self._is_in_backward = bool(wrong) and all(each.is_gradient for each in wrong)
        agreeing = [pair for pair in pairs.values() if pair.difference.agrees]
        self._cleared = cleared = self._cleared_in_model(agreeing)
        self.pairs = {
            at: pair
            for at, pair in pairs.items()
            if pair.difference.agrees or pair.is_reordered or at not in cleared
        }

    def blame(self) -> Blame | None:
        """Return where the model goes wrong, or None if it does not."""
        wrong = [each for each in self.outputs if not each.difference.agrees]
        # A gradient is wrong if the forward pass is, and the latter says more.
        wrong = [each for each in wrong if not each.is_gradient] or wrong
        hidden = [
            pair
            for at, pair in self.pairs.items()
            if pair.basis == "same op" and _differs(pair)
            # The graphs of two backward passes are too alike to prove that two results are one.
            if not self._is_a_derivative(at)
        ]
        if not wrong and not hidden:
            return None
        starts = _positions(self.model, (each.label for each in wrong))
        other_starts = _positions(self.reference, (each.reference_label for each in wrong))
        if not wrong:
            starts, other_starts = [p.model for p in hidden], [p.reference for p in hidden]
        return self._blame_before(starts, other_starts)

    def _blame_before(self, starts: list[int], other_starts: list[int]) -> Blame:
        model, reference, pairs = self.model, self.reference, self._every
        anchors = [p for p in pairs.values() if p.difference.clearly_agrees or p.is_reordered]
        suspects = _suspects(model, starts, self._cleared_in_model(anchors))
        frontier = _frontier(model, suspects, self._may_be_first)
        others = self._frontier_of_reference(other_starts, anchors)
        shapes = {reference[at].shape for at in others}

        def weight(at: int) -> tuple[bool, bool, bool, int, int]:
            pair = pairs.get(at)
            is_by_graph = pair is not None and pair.is_by_graph
            return is_by_graph, pair is not None, model[at].shape in shapes, frontier[at], -at

        first = max(frontier, key=weight, default=None)
        reshape = self._wrong_reshape_among(starts if first is None else model[first].parents)
        first = first if reshape is None else reshape
        if first is None:
            return Blame()
        first = self._part_at_fault(first, suspects)
        last = self._last_agreeing(first)
        if first in pairs:
            return Blame(first, pairs[first].reference, last)
        shape = model[first].shape
        other = max(others, key=lambda at: (reference[at].shape == shape, others[at]), default=None)
        if other is not None and len(others) > 1 and reference[other].shape != shape:
            other = None
        later = _descendants(model, first, suspects)
        paired = next((at for at in later if at in pairs and _differs(pairs[at])), None)
        return Blame(first, other, last, paired, bool(anchors) or paired is not None)

    def _cleared_in_model(self, agreeing: list[Pair]) -> set[int]:
        roots = {p.model: p.difference.allowance for p in agreeing if self._is_telling(p)}
        ends = {pair.model for pair in agreeing}
        for each in self.outputs:
            at = self.model.outputs.get(each.label or "")
            other = self.reference.outputs.get(each.reference_label or "")
            if at is not None and other is not None and each.difference.clearly_agrees:
                ends.add(at)
                if self._is_telling(Pair(at, other, "same op", each.difference)):
                    roots[at] = each.difference.allowance
        hidden = {
            at: pair.difference.distance
            for at, pair in self._every.items()
            if pair.basis == "same op" and _differs(pair)
        }
        return ends | _ancestors(self.model, roots, hidden)

    def _is_telling(self, pair: Pair) -> bool:
        """Return whether a pair's agreement says something of what the results were made from."""
        other = self.reference[pair.reference]
        return other.is_float and pair.difference.allowance < VAGUE * other.signal

    def _is_a_derivative(self, at: int) -> bool:
        node = self._nodes.get(self.model[at].node)
        return node is not None and is_derivative(node)

    def _may_be_first(self, at: int) -> bool:
        own, pair = self.model[at], self._every.get(at)
        if pair and not _differs(pair):
            return False
        if pair and pair.is_by_graph:
            return True
        if self._is_in_backward and not pair and not self._is_a_derivative(at):
            return False
        if not pair and at in self._cleared:  # it leads to a result that agrees, if only just
            return False
        node = self._nodes.get(own.node)
        if node and has_trait(node, Trait.SHAPE_OF_FIRST) and op_name(node)[-1] != "_":  # new_zeros
            return False
        return own.depends_on_input and own.origin in ("computed", "part")

    def _frontier_of_reference(self, starts: list[int], anchors: list[Pair]) -> dict[int, int]:
        reference = self.reference
        roots = {pair.reference: 0.0 for pair in anchors if self._is_telling(pair)}
        cleared = {pair.reference for pair in anchors} | _ancestors(reference, roots, {})
        close = [pair for pair in self._every.values() if not _differs(pair)]
        agreeing = {pair.reference for pair in close}
        agreeing |= _ancestors(
            reference, {p.reference: 0.0 for p in close if self._is_telling(p)}, {}
        )

        def may_be_first(at: int) -> bool:
            own = reference[at]
            return (
                own.depends_on_input and own.origin in ("computed", "part") and at not in agreeing
            )

        return _frontier(reference, _suspects(reference, starts, cleared), may_be_first)

    def _wrong_reshape_among(self, positions: Iterable[int]) -> int | None:
        """Return the first reshape at or just before these that puts values in a wrong order."""
        model = self.model
        moves = [at for at in positions if model[at].origin == "moved"]
        for at in moves:
            moves += [each for each in model[at].parents if model[each].origin == "moved"]
        doubtful = (at for at in moves if at in self._every and self._every[at].has_wrong_order)
        return min(doubtful, default=None)

    def _part_at_fault(self, first: int, suspects: list[int]) -> int:
        """Narrow a fused op without a counterpart down to its part that differs from one."""
        views = {first}
        for at in () if first in self._every else suspects:
            own, pair = self.model[at], self._every.get(at)
            if own.origin in ("part", "moved") and not views.isdisjoint(own.parents):
                views.add(at)
                if pair and pair.is_by_graph and _differs(pair):
                    return at
        return first

    def _last_agreeing(self, first: int) -> Pair | None:
        ancestors = set(self.model[first].parents)
        for at in reversed(range(first)):
            if at in ancestors:
                pair = self._every.get(at)
                if pair and not _differs(pair) and self.model[at].depends_on_input:
                    return pair
                ancestors.update(self.model[at].parents)
        return None


def _differs(pair: Pair) -> bool:
    return not (pair.difference.agrees or pair.is_reordered)


def _positions(trace: Trace, labels: Iterable[str | None]) -> list[int]:
    wanted = set(labels)
    if ALL_GRADIENTS in wanted:
        wanted.update(label for label in trace.outputs if label.endswith(GRADIENT))
    found = (at for label, at in trace.outputs.items() if label in wanted)
    return [at for at in found if at is not None]


def _ancestors(trace: Trace, roots: Mapping[int, float], hidden: Mapping[int, float]) -> set[int]:
    """Return what agreeing results vouch for.

    Args:
        roots: The agreeing results, each with the largest difference that it would not show.
        hidden: The results that are known to differ, each with its distance. One that is too small
            for the next root to show is not vouched for, as when a tiny scale follows it.
    """
    blind_spots = dict(roots)
    found = set()
    for at in reversed(range(max(roots, default=-1) + 1)):
        if at in blind_spots and not (at in hidden and hidden[at] <= blind_spots[at]):
            found.add(at)
            # A part says nothing of the rest, nor does a constant of the tensor that shaped it.
            is_opaque = trace[at].origin == "part" or (trace[at].summary and not trace[at].signal)
            for parent in () if is_opaque else trace[at].parents:
                blind_spots.setdefault(parent, blind_spots[at])
    return found


def _suspects(trace: Trace, starts: Iterable[int], cleared: Collection[int]) -> list[int]:
    found = {at for at in starts if at not in cleared}
    for at in reversed(range(max(found, default=-1) + 1)):
        if at in found:
            found.update(each for each in trace[at].parents if each not in cleared)
    return sorted(at for at in found if trace[at].origin != "input")


def _frontier(
    trace: Trace, suspects: list[int], may_be_first: Callable[[int], bool]
) -> dict[int, int]:
    """Map each suspect that no other leads to, to the length of its longest way to the end."""
    followers: set[int] = set()
    first = []
    for at in suspects:
        if not followers.isdisjoint(trace[at].parents):
            followers.add(at)
        elif may_be_first(at):
            followers.add(at)
            first.append(at)
    lengths = dict.fromkeys(suspects, 0)
    for at in reversed(suspects):
        for parent in trace[at].parents:
            if parent in lengths:
                lengths[parent] = max(lengths[parent], lengths[at] + 1)
    return {at: lengths[at] for at in first}


def _descendants(trace: Trace, first: int, suspects: list[int]) -> list[int]:
    found = {first}
    for at in suspects:
        if not found.isdisjoint(trace[at].parents):
            found.add(at)
    return sorted(found)
