"""The differences between two programs, graph by graph."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from fxdraw.analysis.diff.fields import ABSENT, Change, changed_fields, operand_pairs
from fxdraw.analysis.diff.flatten import FlatGraph, flatten, frontiers
from fxdraw.analysis.diff.matching import Hint, match_nodes
from fxdraw.analysis.diff.normalization import inputs_of, spell_alike, tie_key, tie_keys
from fxdraw.analysis.diff.order import changes_of_order
from fxdraw.analysis.diff.sizes import SYMBOL, Symbols
from fxdraw.analysis.diff.wrappers import are_two_models
from fxdraw.graph.model import Bound, Program, Tensor
from fxdraw.graph.ops import op_name
from fxdraw.graph.values import refs, spell


@dataclass
class GraphDiff:
    """The differences between two flat graphs. A side without such a graph has an empty one."""

    before: FlatGraph
    after: FlatGraph
    #: From the names of `before` to those of `after`.
    matches: dict[str, str]
    removed: list[str]
    added: list[str]
    #: By the name in `after`, as `moved` is.
    changed: dict[str, list[Change]] = field(default_factory=dict)
    #: The partition or region that the node lay in, and the one that it lies in now.
    moved: dict[str, tuple[str, str]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """The number of differences. Moves do not count, since a wrong pairing may have fewer."""
        return len(self.removed) + len(self.added) + len(self.changed)

    @functools.cached_property
    def sources(self) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
        """The nearest matched nodes at or above each node of each side, by their new names."""
        olds = frontiers(self.before, self.matches)
        renamed = {name: {self.matches[each] for each in found} for name, found in olds.items()}
        return renamed, frontiers(self.after, set(self.matches.values()))

    def exchanges(self) -> Iterator[tuple[str, str]]:
        """Yield each old operand with the different node that its reader now has in its place."""
        for old, new in self.matches.items():
            for _, a, b in operand_pairs(self.before.nodes[old], self.after.nodes[new]):
                if self.matches.get(a) != b:
                    yield a, b


def compare(before: Program, after: Program) -> list[GraphDiff]:
    """Compare graph by graph, outer first. Nested graphs pair up as their callers do."""
    olds, news = ([flatten(side, root) for root in side.roots] for side in (before, after))
    queue = list(itertools.zip_longest(olds, news))
    diffs = []
    for old, new in queue:
        diff = _compare_graphs(old or FlatGraph.empty(before), new or FlatGraph.empty(after))
        diffs.append(diff)
        unclaimed = dict(diff.after.nested)
        for name, graphs in diff.before.nested.items():
            queue += itertools.zip_longest(graphs, unclaimed.pop(diff.matches.get(name, ""), []))
        queue += [(None, graph) for graphs in unclaimed.values() for graph in graphs]
    return diffs


def _compare_graphs(before: FlatGraph, after: FlatGraph) -> GraphDiff:
    # A hint decides only where it gives no more differences.
    spell_alike(before, after)
    best = _differences(before, after, match_nodes(before, after, Hint.NONE))
    if best.size and are_two_models(before.program, after.program):
        return _differences(before, after, match_nodes(before, after, Hint.MODULES))
    if not (best.removed or best.added) and all(a == b for a, b in best.matches.items()):
        return best
    for hint in Hint.ORDER, Hint.NAMES:
        if best.size and (matches := match_nodes(before, after, hint)) != best.matches:
            best = min(_differences(before, after, matches), best, key=lambda diff: diff.size)
    return best


def _differences(before: FlatGraph, after: FlatGraph, matches: dict[str, str]) -> GraphDiff:
    originals = {new: old for old, new in matches.items()}
    removed = [name for name in before.nodes if name not in matches]
    added = [name for name in after.nodes if name not in originals]
    diff = GraphDiff(before, after, matches, removed, added)
    pairs = [(originals[name], name) for name in after.nodes if name in originals]

    changes: dict[str, list[Change]] = defaultdict(list)
    symbols = Symbols()
    for old, new in pairs:
        changes[new] += changed_fields(before.nodes[old], after.nodes[new], symbols)
    others = (
        *_rewirings(diff, pairs),
        *changes_of_order(before, after, matches),
        *_changed_ties(diff, pairs),
        *_changed_bounds(diff, symbols),
    )
    for name, change in others:
        changes[name].append(change)
    diff.changed = {name: found for name, found in changes.items() if found}

    for old, new in pairs:
        places = _place(before, old), _place(after, new)
        if places[0] != places[1] and after.nodes[new].op.startswith("call_"):
            diff.moved[new] = places
    return diff


def _place(flat: FlatGraph, name: str) -> str:
    """Name the dissolved calls around a node, such as "submod_0". Empty if there are none."""
    titles = []
    for caller in flat.callers(name):
        node = caller.node
        values = (*node.args, *(value for _, value in node.kwargs))
        constants = [spell(value) for value in values if not any(refs(value))]
        titles.append(node.target if node.layer else f"{op_name(node)}({', '.join(constants)})")
    return ".".join(titles)


def _rewirings(diff: GraphDiff, pairs: list[tuple[str, str]]) -> Iterator[tuple[str, Change]]:
    # An op that is put into an edge, or taken out of one, does not change the edge's user.
    before, after, matches = diff.before, diff.after, diff.matches
    originals, keys = {new: old for old, new in pairs}, (tie_keys(before), tie_keys(after))

    def is_one_weight(old: str, new: str) -> bool:
        was_one = _are_tied(before, old, originals.get(new, ""), keys[0])
        return was_one and _are_tied(after, matches.get(old, ""), new, keys[1])

    for old, new in pairs:
        expected = [matches.get(name) for name in before.nodes[old].operands]
        if expected == after.nodes[new].operands and not after.nodes[new].kwargs:
            continue
        for place, a, b in operand_pairs(before.nodes[old], after.nodes[new]):
            old_sources, new_sources = diff.sources[0][a], diff.sources[1][b]
            is_unrelated = old_sources and new_sources and old_sources.isdisjoint(new_sources)
            if is_unrelated and not is_one_weight(a, b):
                # In the names of `after`, or one name could mean two nodes.
                was = after.key(matches[a]) if a in matches else f"removed {before.key(a)}"
                yield new, Change(place, was, after.key(b), "wiring")


def _are_tied(flat: FlatGraph, first: str, second: str, keys: dict[str, str]) -> bool:
    weights = [
        (flat.nodes[name].holds, flat.steps[name]) for name in (first, second) if name in flat.nodes
    ]
    found = [
        tie_key(weight, step, keys) for weight, step in weights if weight and not weight.storage
    ]
    return len(found) == 2 and found[0] == found[1]


def _changed_ties(diff: GraphDiff, pairs: list[tuple[str, str]]) -> Iterator[tuple[str, Change]]:
    olds = _used_weights(diff.before, [old for old, _ in pairs])
    news = _used_weights(diff.after, [new for _, new in pairs])
    firsts: tuple[dict[str, str], dict[str, str]] = {}, {}
    for path, (name, field_name, key) in news.items():
        if path in olds:
            tied = firsts[0].setdefault(olds[path][2], path), firsts[1].setdefault(key, path)
            if tied[0] != tied[1]:
                was, now = (ABSENT if first == path else first for first in tied)
                yield name, Change(f"{field_name}tied to", was, now)


def _used_weights(flat: FlatGraph, names: list[str]) -> dict[str, tuple[str, str, str]]:
    """Map each weight's path to its node, its name there with a space, and its tie key."""
    keys, users = tie_keys(flat), flat.users()
    found: dict[str, tuple[str, str, str]] = {}
    for name in names:
        node, step = flat.nodes[name], flat.steps[name]
        if node.holds and node.holds.kind != "constant" and users[name]:
            found.setdefault(flat.paths[name], (name, "", tie_key(node.holds, step, keys)))
        for weight in node.weights:
            entry = name, f"{weight.name} ", tie_key(weight, step, keys)
            found.setdefault(f"{flat.paths[name]}.{weight.name}", entry)
    return found


def _changed_bounds(diff: GraphDiff, symbols: Symbols) -> Iterator[tuple[str, Change]]:
    """Yield each dynamic dimension's changed bounds, at the first input that has it."""
    olds, news = ({b.symbol: b for b in side.program.bounds} for side in (diff.before, diff.after))
    bounds = {b: (olds[a], news[b]) for a, b in symbols.pairs.items() if a in olds and b in news}
    for node in inputs_of(diff.after) if bounds and not diff.after.use.caller else ():
        tensors = [result.value for result in node.results if isinstance(result.value, Tensor)]
        for axis, size in (pair for tensor in tensors for pair in enumerate(tensor.shape or ())):
            for symbol in SYMBOL.findall(str(size)):
                texts = [_bound_text(bound) for bound in bounds.pop(symbol, ())]
                if len(set(texts)) > 1:
                    yield node.name, Change(f"bounds of dimension {axis}", texts[0], texts[1])


def _bound_text(bound: Bound) -> str:
    # Export takes every dynamic size to be 2 or more, and checks no lower bound below that.
    return f"{max(bound.low, 2)} … {'any' if bound.high is None else bound.high}"


def keys_of(diffs: list[GraphDiff]) -> Mapping[str, list[str]]:
    found: dict[str, dict[str, None]] = {"added": {}, "removed": {}, "changed": {}, "moved": {}}
    for diff in diffs:
        found["added"] |= dict.fromkeys(map(diff.after.key, diff.added))
        found["removed"] |= dict.fromkeys(map(diff.before.key, diff.removed))
        found["changed"] |= dict.fromkeys(map(diff.after.key, diff.changed))
        found["moved"] |= dict.fromkeys(map(diff.after.key, diff.moved))
    return {kind: list(keys) for kind, keys in found.items()}
