"""Which result of a reference each result of a model should equal, going by their graphs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from fxdraw.analysis.comparison.traces import Basis, Candidate, Trace
from fxdraw.analysis.diff.compare import GraphDiff, compare
from fxdraw.analysis.diff.fields import operand_pairs
from fxdraw.analysis.diff.flatten import FlatGraph
from fxdraw.analysis.diff.wrappers import with_paths_of
from fxdraw.graph.effects import only_tensor
from fxdraw.graph.model import Program
from fxdraw.graph.ops import Trait, has_trait, op_of

#: A layer may have taken over this many of the ops after it, as in convolution, norm, activation.
_MAX_FUSED = 4


@dataclass(frozen=True)
class Counterpart:
    #: The name of a node in the flat graph, or of the end of its own quantize and dequantize.
    measured: str
    #: The reference's nodes, of which the closest counts.
    candidates: tuple[str, ...]
    #: Whether both do the same to the same operands, so that another shape is a fault too.
    is_sure: bool = False


def candidates_by_graph(model: Trace, reference: Trace) -> list[Candidate]:
    """Pair results by a diff, if the two graphs have one source, and by the paths of modules."""
    before = with_paths_of(model.program, reference.program)
    diffs = compare(before, model.program)
    found = list(_by_diff(diffs, model, reference)) if _have_one_source(diffs) else []
    known = {each.model for each in found}
    ends = _ends_of_modules(reference, before)
    for path, own in _ends_of_modules(model, model.program).items():
        for new, old in zip(own, ends[path]) if len(own) == len(ends[path]) else ():
            if new not in known and model[new].shape == reference[old].shape:
                found.append(Candidate(new, old, "module"))
    return found


def _have_one_source(diffs: list[GraphDiff]) -> bool:
    """Return whether most calls and most weights of the smaller graph have a match."""
    olds = [(n, name in d.matches) for d in diffs for name, n in d.before.nodes.items()]
    added = {(id(d), name) for d in diffs for name in d.added}
    news = [(n, (id(d), name) not in added) for d in diffs for name, n in d.after.nodes.items()]
    calls = [
        [is_matched for n, is_matched in side if n.op.startswith("call_")] for side in (olds, news)
    ]
    weights = [
        [is_matched for n, is_matched in side if n.holds or n.weights] for side in (olds, news)
    ]
    return all(any(2 * sum(side) >= len(side) for side in kind) for kind in (calls, weights))


def _by_diff(diffs: list[GraphDiff], model: Trace, reference: Trace) -> Iterator[Candidate]:
    news, olds = _by_node(model), _by_node(reference)
    for diff in diffs:
        for each in _Pairing(diff).counterparts():
            basis: Basis = "same op" if each.is_sure else "graph"
            for candidate in each.candidates:
                own, other = news[diff.after.key(each.measured)], olds[diff.before.key(candidate)]
                # Each turn of a loop, and each item of a tuple, goes with its like.
                for new, old in zip(own, other) if len(own) == len(other) else ():
                    yield Candidate(new, old, basis)


def _by_node(trace: Trace) -> Mapping[str, list[int]]:
    found = defaultdict(list)
    for position, each in enumerate(trace):
        if each.summary:
            found[each.node].append(position)
    return found


def _ends_of_modules(trace: Trace, program: Program) -> Mapping[str, list[int]]:
    """Map each module's path to the last activation of each of its calls."""
    nodes = program.nodes_by_key()
    ends: dict[str, list[int]] = defaultdict(list)
    running: set[tuple[str, object]] = set()
    for position, each in enumerate(trace):
        if each.depends_on_input and each.node in nodes:
            node = nodes[each.node]
            calls: set[tuple[str, object]] = {(s.path, s.call) for s in node.scopes if s.path}
            calls.update([(node.target, each.maker)] if node.layer else [])
            for path, call in calls:
                ends[path][len(ends[path]) - ((path, call) in running) :] = [position]
            running = calls
    return ends


def _readers_of(flat: FlatGraph) -> dict[str, list[str]]:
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
        self._old_readers, self._new_readers = _readers_of(diff.before), _readers_of(diff.after)
        #: For each new node, the old ones that its readers read before.
        self._replaced: dict[str, list[str]] = defaultdict(list)
        for old, new in dict.fromkeys(diff.exchanges()):
            if diff.before.nodes[old].op.startswith("call_"):
                self._replaced[new].append(old)

    def counterparts(self) -> Iterator[Counterpart]:
        by_weights = self._replaced_by_weights()
        for name, node in self._after.nodes.items():
            old = self._originals.get(name)
            if not node.op.startswith("call_"):
                continue
            if old is None:
                if candidates := self._replaced.get(name) or by_weights.get(name):
                    yield Counterpart(name, tuple(candidates))
            elif not self._is_within_a_rewrite(name):
                yield self._of_pair(old, name)

    def _of_pair(self, old: str, new: str) -> Counterpart:
        end = self._end_of_quantization(new)
        removed = [name for name in self._replaced.get(end, ()) if name not in self._diff.matches]
        followers = self._removed_followers(old)
        is_absorbed = all(name not in self._diff.matches for name in self._old_readers[old])
        if removed and is_absorbed:  # its readers get it in place of the end of what it took over
            return Counterpart(end, tuple(removed))
        operands = operand_pairs(self._before.nodes[old], self._after.nodes[new])
        is_sure = not followers and all(self._diff.matches.get(a) == b for _, a, b in operands)
        return Counterpart(end, (old, *followers), is_sure)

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
