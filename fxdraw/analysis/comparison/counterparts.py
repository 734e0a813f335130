"""Which result of a reference each result of a model should equal, going by their diff."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from fxdraw.analysis.diff.compare import GraphDiff
from fxdraw.analysis.diff.fields import operand_pairs
from fxdraw.analysis.diff.flatten import FlatGraph
from fxdraw.graph.effects import only_tensor
from fxdraw.graph.ops import Trait, has_trait, op_of

#: A layer may have taken over this many of the ops after it, as in convolution, norm, activation.
_MAX_FUSED = 4


class Site(NamedTuple):
    """A node in one use of its graph."""

    key: str
    use: int


@dataclass(frozen=True)
class Counterpart:
    #: The name, in the flat graph, of the node that the comparison is said of.
    name: str
    #: The node whose result is taken: that one, or the end of its own quantize and dequantize.
    measured: str
    #: The reference's nodes, of which the closest counts.
    candidates: tuple[str, ...]
    #: Whether both do the same to the same operands, so that another shape is a fault too.
    is_sure: bool = False


class Sites:
    def __init__(self, graphs: list[FlatGraph]) -> None:
        self.use_counts: Counter[str] = Counter()
        self._sites: dict[tuple[FlatGraph, str], Site] = {}
        #: For each site, the position of the node of the outermost graph in which it runs.
        self.positions: dict[Site, int] = {}
        outermost = {step: at for at, step in enumerate(graphs[0].use.steps.values())}
        for flat in graphs:
            for name in flat.nodes:
                key, step = flat.key(name), flat.steps[name]
                site = self._sites[flat, name] = Site(key, self.use_counts[key])
                self.use_counts[key] += 1
                while step.use.caller:
                    step = step.use.caller
                self.positions[site] = outermost[step]

    def of(self, flat: FlatGraph, name: str) -> Site:
        return self._sites[flat, name]


def counterparts_of(diff: GraphDiff) -> list[Counterpart]:
    """List the counterparts, given the diff from the reference to the model."""
    return list(_Pairing(diff).counterparts())


def readers_of(flat: FlatGraph) -> dict[str, list[str]]:
    """Map each node to the users that read its values, and not only its shape."""
    readers = {}
    for name, users in flat.users().items():
        nodes = (flat.nodes[user] for user in users)
        readers[name] = [
            node.name
            for node in nodes
            if not has_trait(node, Trait.ASSERTION)
            if not has_trait(node, Trait.SIZE) or only_tensor(node)
        ]
    return readers


class _Pairing:
    def __init__(self, diff: GraphDiff) -> None:
        self._diff, self._before, self._after = diff, diff.before, diff.after
        self._originals = {new: old for old, new in diff.matches.items()}
        self._old_readers, self._new_readers = readers_of(diff.before), readers_of(diff.after)
        #: For each new node, the old ones that its readers read before.
        self._replaced: dict[str, list[str]] = defaultdict(list)
        for old, new in dict.fromkeys(diff.exchanges()):
            if diff.before.nodes[old].op.startswith("call_"):
                self._replaced[new].append(old)

    def counterparts(self) -> Iterator[Counterpart]:
        by_weights = self._replaced_by_weights()
        for name, node in self._after.nodes.items():
            old = self._originals.get(name)
            if node.op == "output" and old and not self._after.use.caller:
                yield Counterpart(name, name, (old,), is_sure=True)
            elif not node.op.startswith("call_"):
                continue
            elif old is None:
                if candidates := self._replaced.get(name) or by_weights.get(name):
                    yield Counterpart(name, name, tuple(candidates))
            elif not self._is_within_a_rewrite(name):
                yield self._of_pair(old, name)

    def _of_pair(self, old: str, new: str) -> Counterpart:
        end = self._end_of_quantization(new)
        removed = [name for name in self._replaced.get(end, ()) if name not in self._diff.matches]
        followers = self._removed_followers(old)
        is_absorbed = all(name not in self._diff.matches for name in self._old_readers[old])
        if removed and is_absorbed:  # its readers get it in place of the end of what it took over
            return Counterpart(new, end, tuple(removed))
        operands = operand_pairs(self._before.nodes[old], self._after.nodes[new])
        is_sure = not followers and all(self._diff.matches.get(a) == b for _, a, b in operands)
        return Counterpart(new, end, (old, *followers), is_sure)

    def _is_within_a_rewrite(self, name: str) -> bool:
        # With only new nodes around it, a node may share just its op with its match.
        operands, readers = self._after.nodes[name].operands, self._new_readers[name]
        others = [self._after.nodes[each] for each in (*operands, *readers)]
        is_layer = bool(self._after.nodes[name].layer)
        is_new = (o.name not in self._originals and op_of(o).family != "quantize" for o in others)
        return bool(operands and readers) and not is_layer and all(is_new)

    def _end_of_quantization(self, name: str) -> str:
        # A layer's own quantize and dequantize are part of it. Any other op's are not.
        end, node = name, self._after.nodes[name]
        is_layer = node.layer or op_of(node).family == "linear"
        while is_layer and len(self._new_readers[name]) == 1:
            (name,) = self._new_readers[name]
            node = self._after.nodes[name]
            if name in self._originals or op_of(node).family != "quantize":
                break
            end = end if has_trait(node, Trait.QUANTIZES) else name  # its integers are no result
        return end

    def _removed_followers(self, name: str) -> list[str]:
        followers: list[str] = []
        while len(self._old_readers[name]) == 1 and len(followers) < _MAX_FUSED:
            (name,) = self._old_readers[name]
            if name in self._diff.matches:
                break
            followers.append(name)
        return followers

    def _replaced_by_weights(self) -> dict[str, list[str]]:
        # Where one replacement feeds the next, each ends at the last use of the same weights.
        old_sources, new_sources = self._diff.sources
        ends = {frozenset(old_sources[name]): name for name in self._diff.removed}
        found = {frozenset(new_sources[name]): name for name in self._diff.added}
        return {
            new: [ends[sources]]
            for sources, new in found.items()
            if sources in ends
            if {bool(self._after.nodes[name].holds) for name in sources} == {True, False}
        }
