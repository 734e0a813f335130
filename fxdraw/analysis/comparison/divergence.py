"""Finds the node to blame for the differences between a model and its reference."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from fxdraw.analysis.comparison.counterparts import readers_of
from fxdraw.analysis.diff.compare import GraphDiff
from fxdraw.analysis.diff.fields import operand_pairs
from fxdraw.analysis.diff.flatten import FlatGraph
from fxdraw.analysis.profile.measurements import Difference, Divergence
from fxdraw.graph.effects import effects_of, is_tuple
from fxdraw.graph.model import Program, Tensor
from fxdraw.graph.ops import op_of

#: The noise leaps at a node whose own is this many times that of its inputs, which is 20 dB.
_LEAP = 100
_MAX_LEAPS = 10
#: The most noise that a result which agrees is taken to have, which is 35 dB: that of bfloat16.
_ROUNDING = 3e-4


@dataclass(frozen=True)
class Comparison:
    """One node against its counterpart. For a node in a loop, the worst of all turns."""

    difference: Difference
    #: The name of the reference's node, in its flat graph.
    reference: str
    #: Counts the comparisons before the first in which it did not agree.
    moment: int


#: By a flat graph of the model, and the name of a node in it.
Comparisons = Mapping[tuple[FlatGraph, str], Comparison]


def divergence_of(diffs: Sequence[GraphDiff], comparisons: Comparisons) -> Divergence:
    differences: dict[str, Difference] = {}
    references: dict[str, tuple[str, str]] = {}
    suspects: list[tuple[int, GraphDiff, str]] = []
    noises: dict[str, tuple[float, float]] = {}
    for diff in diffs:
        flat = diff.after
        own = {name: comparisons[flat, name] for name in flat.nodes if (flat, name) in comparisons}
        for name in _made_up_for(diff, own):
            own.pop(name, None)
        for name, each in own.items():
            key = flat.key(name)
            differences[key] = worse(each.difference, differences.get(key))
            if diff.matches.get(each.reference) != name:
                module = diff.before.nodes[each.reference].module
                references[key] = diff.before.key(each.reference), module
            if not each.difference.agrees:
                suspects.append((each.moment, diff, name))
        noises |= _noises(flat, own)
    first = None
    if suspects:
        _, diff, name = min(suspects, key=lambda suspect: suspect[0])
        first = diff.after.key(_blamed(diff, name))
        differences.setdefault(first, differences[diff.after.key(name)])
    losses = {key: after - before for key, (before, after) in noises.items()}
    leaps = [k for k, (a, b) in noises.items() if b > _LEAP * a and not differences[k].agrees]
    leaps.sort(key=lambda key: -losses[key])
    gained = _narrow_formats(diffs[0].after.program) - _narrow_formats(diffs[0].before.program)
    return Divergence(differences, first, references, losses, leaps[:_MAX_LEAPS], bool(gained))


def worse(one: Difference, other: Difference | None) -> Difference:
    if other is None:
        return one
    if one.error is None or one.sqnr is None or other.error is None or other.sqnr is None:
        return Difference(agrees=False)  # no number says how wrong another shape is
    agrees = one.agrees and other.agrees
    return Difference(agrees, max(one.error, other.error), min(one.sqnr, other.sqnr))


def _blamed(diff: GraphDiff, name: str) -> str:
    """Return this node, or a new one just before it that had nothing to be compared with.

    That is a write which the node sees, or the op whose tuple it takes an item of, unless that op
    only cuts its operand into pieces.
    """
    nodes = diff.after.nodes
    for writer, reader in diff.after.writes:
        if reader == name and writer in diff.added and name not in diff.changed:
            return writer
    if nodes[name].target != "operator.getitem" or nodes[name].operands[0] not in diff.added:
        return name
    maker = nodes[nodes[name].operands[0]]
    operands = [nodes[each] for each in maker.operands]
    return maker.name if is_tuple(maker) and not effects_of(maker, operands).aliases else name


def _made_up_for(diff: GraphDiff, own: Mapping[str, Comparison]) -> set[str]:
    """Find the nodes that lead only to edits which agree again, as when a scale was moved.

    They are steps of a rewrite that is right, and no longer mean what their matches do.
    """
    readers, edited = readers_of(diff.after), set(_edited(diff))
    leading: set[str] = set()

    def settles(name: str) -> bool:
        agrees = name in own and own[name].difference.agrees
        return name in edited if agrees else name in leading

    for name in reversed(diff.after.nodes):
        if readers[name] and all(map(settles, readers[name])):
            leading.add(name)
    return {name for name in leading if name in own and not own[name].difference.agrees}


def _edited(diff: GraphDiff) -> Iterator[str]:
    yield from diff.added
    removed, readers = set(diff.removed), readers_of(diff.before)
    for old, new in diff.matches.items():
        pairs = operand_pairs(diff.before.nodes[old], diff.after.nodes[new])
        has_other_operands = any(diff.matches.get(a) != b for _, a, b in pairs)
        has_changed = any(change.kind != "result" for change in diff.changed.get(new, ()))
        if has_changed or has_other_operands or not removed.isdisjoint(readers[old]):
            yield new


def _noises(flat: FlatGraph, own: Mapping[str, Comparison]) -> dict[str, tuple[float, float]]:
    """Map each key to the worst noise that reaches its node and the node's own, per signal."""
    levels: dict[str, float] = {}
    found = {}
    for name, node in flat.nodes.items():
        levels[name] = max((levels[operand] for operand in node.operands), default=0)
        if name in own and (sqnr := own[name].difference.sqnr) is not None:
            # Against a reference of zeros, even rounding is all noise.
            noise = 10 ** (-sqnr / 10)
            noise = min(noise, _ROUNDING) if own[name].difference.agrees else noise
            # A view may pick a noisier part, but only a wrong one adds noise where there was none.
            is_view = op_of(node).family == "shape" and noise < _LEAP * levels[name]
            found[flat.key(name)] = noise if is_view else levels[name], noise
            levels[name] = noise
    return found


def _narrow_formats(program: Program) -> set[str | None]:
    formats: set[str | None] = set()
    for node in (node for graph in program.graphs for node in graph.nodes):
        weights = (node.holds,) if node.holds else node.weights
        values = (*(weight.tensor for weight in weights), *(each.value for each in node.results))
        for tensor in (value for value in values if isinstance(value, Tensor)):
            dtype = tensor.stored_dtype or tensor.dtype or ""
            if tensor.stored_dtype or dtype.startswith(("q", "bfloat", "float16", "float8")):
                formats.add(dtype)
        if op_of(node).family == "quantize":
            formats.add("quantized")
    return formats
