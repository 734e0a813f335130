"""A diff in a few lines, with equal rewrites counted together."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from fxdraw.analysis.diff.compare import GraphDiff
from fxdraw.graph.model import Node
from fxdraw.graph.ops import op_name

_MAX_LINES = 20
_MAX_OPS = 6
CAVEAT = "The values of weights are not compared."


def headline(diffs: Sequence[GraphDiff]) -> str:
    counts = {k: sum(len(getattr(d, k)) for d in diffs) for k in ("added", "removed", "changed")}
    found = ", ".join(f"{count:,} {word}" for word, count in counts.items())
    return f"{found}." if any(counts.values()) else "No differences."


def summary(diffs: Sequence[GraphDiff]) -> str:
    counts = Counter(line for diff in diffs for line in (*_rewrites(diff), *_changes(diff)))
    lines = [
        f"  {line}" + f" ×{count}" * (count > 1) for line, count in counts.most_common(_MAX_LINES)
    ]
    lines += [f"  … {len(counts) - _MAX_LINES} more kinds of change"] * (len(counts) > _MAX_LINES)
    return "\n".join([headline(diffs), *lines, CAVEAT])


def _name(node: Node) -> str:
    if node.op == "placeholder" and not node.holds:
        return f"input {next(iter(node.labels), node.name)}"
    return "weight" if node.holds else op_name(node) if node.op.startswith("call_") else node.op


def _changes(diff: GraphDiff) -> Iterator[str]:
    for node in diff.after.nodes:
        for change in diff.changed.get(node.name, ()):
            # The values of these differ from node to node, and would make each a line of its own.
            varies = (
                change.field.startswith(("shape", "quantization")) or "×" in change.old + change.new
            )
            gained = change.old == "none" and any(w.name == change.field for w in node.weights)
            detail = f"gains {change.field}" if gained else change.field if varies else change
            yield f"~ {_name(node)} {detail}"


def _rewrites(diff: GraphDiff) -> Iterator[str]:
    """What came and went in one place: linked nodes from one line of one module."""
    sides = [{node.name: node for node in nodes} for nodes in (diff.removed, diff.added)]
    leader: dict[Hashable, Hashable] = {}

    def find(member: Hashable) -> Hashable:
        while leader.setdefault(member, member) != member:
            leader[member] = leader[leader[member]]
            member = leader[member]
        return member

    def join(a: Hashable, b: Hashable) -> None:
        leader[find(a)] = find(b)

    for side, nodes in enumerate(sides):
        for node in nodes.values():
            for source in (nodes[name] for name in node.operands if name in nodes):
                if (source.scopes, source.source) == (node.scopes, node.source) or source.holds:
                    join((side, node.name), (side, source.name))
    # Two are the old and the new form of one thing if they have the same user.
    news = {node.name: node for node in diff.after.nodes}
    for node in diff.before.nodes:
        user = news.get(diff.partner.get(node.name, ""))
        for a, b in zip(node.operands, user.operands if user else ()):
            if a in sides[0] and b in sides[1]:
                join((0, a), (1, b))
    # Or if they are all that changed in one module.
    parts: dict[Hashable, tuple[set[Hashable], set[Hashable]]] = defaultdict(lambda: (set(), set()))
    for side, nodes in enumerate(sides):
        for node in (node for node in nodes.values() if node.scopes):
            parts[node.scopes, node.source][side].add(find((side, node.name)))
    for olds, fresh in parts.values():
        for member in fresh if len(olds) == 1 else ():
            join(member, next(iter(olds)))

    groups: dict[Hashable, tuple[list[Node], list[Node]]] = defaultdict(lambda: ([], []))
    for side, nodes in enumerate(sides):
        for node in nodes.values():
            groups[find((side, node.name))][side].append(node)
    for gone, come in groups.values():
        joint = " + " if gone and come else ", "
        old, new = (_listed(list(map(_name, side)), joint) for side in (gone, come))
        if old == new:
            old, new = (
                _listed([n.holds.path if n.holds else n.target for n in side], joint)
                for side in (gone, come)
            )
        yield f"{old} -> {new}" if gone and come else f"- {old}" if gone else f"+ {new}"


def _listed(ops: list[str], joint: str) -> str:
    return joint.join(ops[:_MAX_OPS]) + f"{joint}{len(ops) - _MAX_OPS} more" * (len(ops) > _MAX_OPS)
