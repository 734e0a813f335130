"""Groups the nodes that came and went in one place into a rewrite."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from fxdraw.analysis.diff.compare import GraphDiff
from fxdraw.graph.model import Node, Scope

#: A removed or an added node: its side, which is 0 or 1, and its name.
_Member = tuple[int, str]


@dataclass
class Rewrite:
    removed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    #: Pairs of an old node and the new one that its readers get instead. One may be no member.
    exchanges: list[tuple[str, str]] = field(default_factory=list)


def rewrites_of(diff: GraphDiff) -> list[Rewrite]:
    sides = (
        {name: diff.before.nodes[name] for name in diff.removed},
        {name: diff.after.nodes[name] for name in diff.added},
    )
    if not any(sides):
        return []
    groups, exchanges = _Groups(), list(dict.fromkeys(diff.exchanges()))
    has_lines = any(node.source for node in diff.after.nodes.values())
    for side, nodes in enumerate(sides):
        for user, operand in _links(nodes, is_new_among_lines=side == 1 and has_lines):
            groups.join((side, user), (side, operand))
    for old, new in exchanges:
        if old in sides[0] and new in sides[1]:
            groups.join((0, old), (1, new))
    _join_by_line(groups, sides)
    _join_swallowed(groups, sides)

    rewrites: dict[_Member, Rewrite] = defaultdict(Rewrite)
    for name in diff.removed:
        rewrites[groups.leader((0, name))].removed.append(name)
    for name in diff.added:
        rewrites[groups.leader((1, name))].added.append(name)
    for old, new in exchanges:
        if old in sides[0] or new in sides[1]:
            member = (0, old) if old in sides[0] else (1, new)
            rewrites[groups.leader(member)].exchanges.append((old, new))
    return list(rewrites.values())


def scopes_around(nodes: list[Node]) -> tuple[Scope, ...]:
    """Return the scopes that all the calls among these nodes share."""
    shared = []
    for level in zip(*(node.scopes for node in nodes if node.op.startswith("call_"))):
        if len({(scope.path, scope.call) for scope in level}) > 1:
            break
        shared.append(level[0])
    return tuple(shared)


def _links(nodes: dict[str, Node], *, is_new_among_lines: bool) -> Iterator[tuple[str, str]]:
    """Yield users and operands that come from one line of one module, or from one pass."""
    for node in nodes.values():
        for source in (nodes[name] for name in node.operands if name in nodes):
            is_same_line = (source.scopes, source.source) == (node.scopes, node.source)
            is_made_by_pass = is_new_among_lines and None in (source.source, node.source)
            if is_same_line or is_made_by_pass or source.holds or node.target == "operator.getitem":
                yield node.name, source.name


def _join_by_line(groups: _Groups, sides: tuple[dict[str, Node], ...]) -> None:
    """Join what is new on a module's line to the one group that went from that line."""
    lines: dict[object, tuple[set[_Member], set[_Member]]] = defaultdict(lambda: (set(), set()))
    for side, nodes in enumerate(sides):
        for node in nodes.values():
            if node.scopes:
                place = node.scopes, node.source and node.source.position
                lines[place][side].add(groups.leader((side, node.name)))
    for olds, news in lines.values():
        if len(olds) == 1:
            for member in news:
                groups.join(member, *olds)


def _join_swallowed(groups: _Groups, sides: tuple[dict[str, Node], ...]) -> None:
    """Join removed nodes with no replacement to the replaced node that they fed in their module."""
    with_added = {groups.leader((1, name)) for name in sides[1]}
    for node in reversed(sides[0].values()):
        for source in (sides[0][name] for name in node.operands if name in sides[0]):
            own, other = groups.leader((0, node.name)), groups.leader((0, source.name))
            if own in with_added and other not in with_added and source.scopes == node.scopes:
                groups.join(other, own)


class _Groups:
    """A union-find structure."""

    def __init__(self) -> None:
        self._parents: dict[_Member, _Member] = {}

    def leader(self, member: _Member) -> _Member:
        parents = self._parents
        while parents.setdefault(member, member) != member:
            parents[member] = parents[parents[member]]
            member = parents[member]
        return member

    def join(self, a: _Member, b: _Member) -> None:
        # The leader of `b` leads both.
        self._parents[self.leader(a)] = self.leader(b)
