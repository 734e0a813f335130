"""The author's edits: `labels`, `highlight`, `groups` and `hide`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from fxdraw.analysis.nesting import Enclosure, Place
from fxdraw.views.blocks import Block, Child, blocks_in, enclosure_of
from fxdraw.views.hidden import Hidden
from fxdraw.views.options import View
from fxdraw.views.selectors import Selection, select
from fxdraw.views.view_graph import ViewGraph, ViewNode

#: The `call` of a region that `groups` made.
_GROUP = "group"


@dataclass
class Edits:
    """The labels and highlights, by a call's path or by an op."""

    labels: dict[str | ViewNode, str] = field(default_factory=dict)
    highlighted: set[str | ViewNode] = field(default_factory=set)
    #: What has a label all to itself.
    singled_out: set[str | ViewNode] = field(default_factory=set)
    #: The hidden nodes within each call. They still count for its size.
    hidden: dict[Enclosure, list[ViewNode]] = field(default_factory=dict)

    def label_of(self, child: Child) -> str | None:
        return next((self.labels[key] for key in _keys(child) if key in self.labels), None)

    def is_highlighted(self, child: Child) -> bool:
        return not self.highlighted.isdisjoint(_keys(child))

    def holds_a_highlight(self, child: Child) -> bool:
        """Say whether the child is highlighted, or anything within it."""
        if not self.highlighted or self.is_highlighted(child):
            return bool(self.highlighted)
        return isinstance(child, Block) and any(map(self.holds_a_highlight, child.children))

    def must_show(self, child: Child) -> bool:
        """Say whether the child is or holds something that a closed box would keep from view."""
        if self.is_highlighted(child) or not self.singled_out.isdisjoint(_keys(child)):
            return True
        return isinstance(child, Block) and (
            is_group(child) or any(map(self.must_show, child.children))
        )

    def hidden_in(self, block: Block) -> list[ViewNode]:
        blocks = [block, *blocks_in(block)] if self.hidden else []
        return list(dict.fromkeys(n for b in blocks for n in self.hidden.get(b.enclosure, ())))

    def distinction(self, child: Child) -> Hashable:
        """Return what keeps a child from sharing a box with others that lack its edits."""
        return (self.label_of(child), self.is_highlighted(child)) if self.is_edited(child) else ()

    def is_edited(self, child: Child) -> bool:
        has_any = bool(self.labels or self.highlighted)
        return has_any and (self.label_of(child) is not None or self.is_highlighted(child))


def one_line(label: str) -> str:
    """Return a label for a place that cannot break its lines."""
    return " ".join(label.splitlines())


def is_group(block: Block) -> bool:
    return block.enclosure.kind == "region" and block.enclosure.call == _GROUP


def apply_edits(graph: ViewGraph, view: View, before: Sequence[ViewNode]) -> Edits:
    """Hide and group the graph's nodes, and return the other edits.

    Args:
        before: The nodes as they were before the passes. A selector may name what those hid.
    """
    edits, nodes = Edits(), [*before, *graph.nodes]
    for selectors, text in view.labels:
        keys = select("labels", selectors, nodes).keys
        edits.labels |= dict.fromkeys(keys, text)
        edits.singled_out.update(keys if len(keys) == 1 else ())
    edits.highlighted.update(select("highlight", view.highlight, nodes).keys)
    groups = [(title, select("groups", selectors, nodes)) for title, selectors in view.groups]
    if view.hide:
        selection = select("hide", view.hide, nodes)
        hidden = [node for node in graph.nodes if selection.holds(node) and not node.is_marked]
        graph.skip(hidden, Hidden.BY_OPTION)
        for node in hidden:
            for enclosure in node.place:
                edits.hidden.setdefault(enclosure, []).append(node)
    for title, selection in groups:
        _enclose(graph, title, selection)
    return edits


def _keys(child: Child) -> list[str | ViewNode]:
    enclosure = enclosure_of(child)
    paths = [enclosure.path] if enclosure and enclosure.is_call else []
    return [child, *paths] if isinstance(child, ViewNode) else [*paths]


def _enclose(graph: ViewGraph, title: str, selection: Selection) -> None:
    """Put a frame around what is selected in each module, and around all that lies between."""
    members: dict[Place, list[ViewNode]] = defaultdict(list)
    for node in filter(selection.holds, graph.nodes):
        depths = (
            at
            for at, each in enumerate(node.place)
            if each.is_call and each.path in selection.paths
        )
        members[node.place[: next(depths, len(node.place))]].append(node)
    position = {node: at for at, node in enumerate(graph.nodes)}
    group = Enclosure("region", title=one_line(title), call=_GROUP)
    for place in sorted(members, key=len, reverse=True):
        span = graph.nodes[position[members[place][0]] : position[members[place][-1]] + 1]
        inside = [node for node in span if node.place[: len(place)] == place]
        for node in _with_all_between(members[place], inside, len(place)):
            node.place = (*place, group, *node.place[len(place) :])


def _with_all_between(members: list[ViewNode], nodes: list[ViewNode], depth: int) -> list[ViewNode]:
    """Add the nodes on any path from one member to another, with the whole of their modules."""
    after, before = set(members), set(members)
    for node in nodes:
        after.update([node] if not after.isdisjoint(node.sources) else [])
    for node in reversed(nodes):
        before.update(node.sources if node in before else [])
    chosen = after & before
    modules = {node.place[depth] for node in chosen if len(node.place) > depth}
    return [n for n in nodes if n in chosen or (len(n.place) > depth and n.place[depth] in modules)]
