"""The tree of boxes that both the static picture and the viewer read, and neither can change."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from fxdraw.analysis.diff.merge import without_minor_marks
from fxdraw.graph.model import Program
from fxdraw.views import box_text, diff_context, repeats
from fxdraw.views.annotations import (
    Counted,
    frame_line,
    innermost_with_numbers,
    value_line,
    value_of,
)
from fxdraw.views.arrows import Arrow, arrows_into
from fxdraw.views.blocks import (
    Block,
    Child,
    blocks_in,
    build_blocks,
    enclosure_of,
    nodes_in,
    nodes_in_all_copies,
    place_around,
)
from fxdraw.views.edits import apply_edits, one_line
from fxdraw.views.equivalence import Equivalence
from fxdraw.views.folding import Folding
from fxdraw.views.hidden import Hidden
from fxdraw.views.hidden_costs import HiddenCosts, modules_within
from fxdraw.views.lower import lower
from fxdraw.views.opening import forced_by_globs, open_blocks
from fxdraw.views.options import View
from fxdraw.views.passes import PASSES, SELECTIONS, Pass
from fxdraw.views.passes.expert_loops import enclose_expert_loops
from fxdraw.views.picture import Box
from fxdraw.views.selectors import matching_paths
from fxdraw.views.size_estimate import SizeEstimate
from fxdraw.views.training import frozen_note, has_frozen_parts, no_grad_note
from fxdraw.views.view_graph import ViewGraph, ViewNode
from fxdraw.views.wiring import readers_of


class BoxTree:
    """A view of a program: its nodes in their blocks, with repeats folded and some blocks open.

    Every block can be drawn both closed and open, and every copy of a repeat by itself. The words
    of a box are worked out when they are first asked for, since most are never drawn.

    Args:
        only: The name of one graph, to leave out all others.
        more_passes: Passes to run after the view's own.

    Attributes:
        collapsed, expanded, focused: The paths that those options match.
        summary: How many parameters the model has.
        nodes: The view nodes of all copies, sources first.
        folding: Which node is drawn for which, and what goes from copy to copy.
        hidden: The key of each FX node that is in none of them, and why.

    Raises:
        UnknownNameError: A glob or `around` matches nothing.
    """

    def __init__(
        self,
        program: Program,
        view: View,
        only: str | None = None,
        more_passes: Sequence[Pass] = (),
    ) -> None:
        if view.detail == "figure" and program.is_diff:
            program = without_minor_marks(program)
        self.program, self.view, self.name = program, view, only or program.name
        self.summary = box_text.model_summary(program.part(only) if only else program)
        graph = lower(program, only)
        self._lowered_places = {node.name: node.place for node in graph.nodes}
        self._first_operands = graph.first_operands

        # A selector may name a module that a pass hides, or a helper that a pass finds.
        before = [replace(node) for node in graph.nodes] if view.names_modules else []
        for run_pass in (*PASSES["compact" if view.compact else "full"], *more_passes):
            run_pass(graph, view)
        if view.detail == "figure":
            enclose_expert_loops(graph, program)
        self.collapsed, self.expanded, self.focused = (
            matching_paths(option, getattr(view, option), [*before, *graph.nodes])
            for option in ("collapse", "expand", "focus")
        )
        self.edits = apply_edits(graph, view, before)
        _select(graph, view, self.focused)
        self.nodes: tuple[ViewNode, ...] = tuple(graph.nodes)
        self.hidden: tuple[tuple[str, Hidden], ...] = tuple(graph.hidden)
        self.hidden_edges = tuple(graph.hidden_edges)
        self._centre, self._users = graph.centre, graph.users()

        self._fold: Callable[[Block], Block] = functools.partial(
            repeats.fold, equivalence=Equivalence(self._distinction), readers=readers_of(self.nodes)
        )
        root = build_blocks(self.nodes)
        root = self._fold(root) if view.fold else root
        self.folding = Folding(root)
        self.root, forced = self._opened_at_marks(root)
        if view.depth == "auto":  # only a closed box can show a whole module's number
            numbered = self._drawn_paths(innermost_with_numbers(program, view.color))
            forced |= forced_by_globs(self.root, set(), numbered)
            forced |= self._opened_for_edits()
        forced |= forced_by_globs(self.root, self.expanded | self.focused, self.collapsed)
        estimate = SizeEstimate(self._box_in_its_parent, self.drawn_for)
        self._open = functools.partial(open_blocks, self.root, view.depth, forced, estimate)

    def _opened_for_edits(self) -> dict[Block, bool]:
        """Open the blocks around the author's edits, or those would not show."""
        has_edits = self.view.groups or self.view.highlight or self.edits.singled_out
        blocks = blocks_in(self.root) if has_edits else ()
        return {block: True for block in blocks if any(map(self.edits.must_show, block.children))}

    def _drawn_paths(self, paths: set[str]) -> set[str]:
        """Return the paths of the modules that are drawn for some, which may be folded copies."""
        pairs = (zip(node.place, self.drawn_for(node).place) for node in self.nodes if paths)
        return {drawn.path for pair in pairs for own, drawn in pair if own.path in paths}

    def _distinction(self, child: Child) -> Hashable:
        """Return how the options single out a child, so that it does not fold with others."""
        enclosure = enclosure_of(child)
        path = enclosure.path if enclosure else None
        is_centre = child is self._centre
        options = path in self.collapsed, path in self.expanded, path in self.focused
        return *options, is_centre, self.edits.distinction(child)

    def _opened_at_marks(self, root: Block) -> tuple[Block, dict[Block, bool]]:
        """Group a diff's unchanged parts. Return the new root, and which blocks marks open."""
        view = self.view
        if not self.program.marks or view.depth != "auto" or view.detail == "figure":
            return root, {}
        if view.fold and diff_context.is_diff(self.nodes):
            root = diff_context.gather_unchanged(root, self.drawn_for, self._users)
        return root, diff_context.open_where_marked(root)

    @functools.cached_property
    def _opened(self) -> frozenset[Block]:
        """The open blocks. They are chosen lazily, since a figure does not need them."""
        return self._open()

    def members_of(self, node: ViewNode) -> list[str]:
        """Return the keys of the FX nodes that a drawn node stands for, in all copies."""
        return self._members[node]

    def in_order(self, nodes: Iterable[ViewNode]) -> list[ViewNode]:
        return sorted(nodes, key=self._positions.__getitem__)

    def is_carried(self, child: Child) -> bool:
        """Say whether the next copy of a repeat around the child reads something in it."""
        repeats = {r for node in nodes_in([child]) for r in self.folding.carried.get(node, ())}
        if repeats and isinstance(child, Block):
            repeats.difference_update([child, *blocks_in(child)])
        return bool(repeats)

    @functools.cached_property
    def _positions(self) -> Mapping[ViewNode, int]:
        return {node: position for position, node in enumerate(self.nodes)}

    def is_open(self, child: Child) -> bool:
        return child in self._opened

    def drawn_for(self, node: ViewNode) -> ViewNode:
        return self.folding.drawn_for(node)

    def children(self, children: Iterable[Child]) -> Iterator[Child]:
        """Yield the children, with each open block that has no frame replaced by its own."""
        for child in children:
            if isinstance(child, Block) and self.is_open(child) and not self._has_frame(child):
                yield from self.children(child.children)
            else:
                yield child

    def copies(self, repeat: Block) -> list[tuple[Child, ...]]:
        """Return all copies of a repeat, each as it is drawn when they are unfolded."""
        is_one_block = repeat.enclosure.kind != "repeat"
        first = (Block(repeat.enclosure, repeat.children),) if is_one_block else repeat.children
        others = (
            tuple(self._fold(child) if isinstance(child, Block) else child for child in copy)
            for copy in repeat.copies
        )
        return [first, *others]

    def heading(self, block: Block, within: str) -> tuple[str, str, str]:
        """Return a frame's name, class and count. A label takes the place of the bold one."""
        name, title, repeat = box_text.block_heading(block, within)
        if label := one_line(self.edits.label_of(block) or ""):
            name, title = (label, title) if block.enclosure.kind == "module" else (name, label)
        return name, title, repeat

    def frame_line(self, block: Block) -> str:
        """Return the number that an annotation gives an open module, in all its copies, or ""."""
        has_numbers = any(annotation.modules for annotation in self.program.annotations)
        if not has_numbers or block.enclosure.kind != "module":
            return ""
        node = next(nodes_in([block]))
        depth = node.place.index(block.enclosure)
        paths = [copy.place[depth].path for copy in self.folding.copies_of(node)]
        return frame_line(self.program, self.view.color, paths)

    def box(self, child: Child, within: str, *, for_all_copies: bool) -> Box:
        """Return the box, with its value under the view's colouring."""
        box = self.box_without_value(child, within, for_all_copies=for_all_copies)
        if not self.program.annotations:
            return box
        box = replace(box, value=value_of(self.program, self.view.color, box.counted))
        line = value_line(self.program, self.view.color, box.counted)
        has_line = line and states_its_value(child)
        return replace(box, lines=(*box.lines, ("note", line))) if has_line else box

    def box_without_value(self, child: Child, within: str, *, for_all_copies: bool) -> Box:
        """Return a node's box or a block's closed one.

        Args:
            within: The path of the module in whose frame it stands.
            for_all_copies: Whether it also stands for its copies in the repeats around it.
        """
        if for_all_copies:
            nodes = [copy for node in nodes_in([child]) for copy in self.folding.copies_of(node)]
            box = self._box_of_all_copies(child, within)
        else:
            nodes, box = list(nodes_in_all_copies([child])), self._plain_box(child, within)
        notes = (("note", note) for note in self._training_notes(child) if note)
        box = replace(box, lines=(*box.lines, *notes))  # type: ignore[arg-type]
        box = replace(box, highlighted=self.edits.holds_a_highlight(child))
        if label := self.edits.label_of(child):
            box = replace(box, title=one_line(label), node=box.node if self.view.compact else None)
        box = replace(box, members=tuple(key for node in nodes for key in node.members))
        if not self.program.annotations:
            return box
        hidden = tuple(self._hidden_costs.within(child, nodes))
        return replace(box, hidden_members=hidden, modules=modules_within(child, nodes))

    def _training_notes(self, child: Child) -> list[str]:
        nodes = list(nodes_in([child]))
        frozen = frozen_note(nodes) if self.marks_frozen else ""
        own = (child.enclosure,) if isinstance(child, Block) else ()
        return [frozen, no_grad_note(nodes, (*place_around(child), *own))]

    @functools.cached_property
    def marks_frozen(self) -> bool:
        return has_frozen_parts(self.program)

    def counted_in(self, child: Child) -> Counted:
        """Return the hidden nodes and the modules that count for a box, in all copies."""
        copies = [copy for node in nodes_in([child]) for copy in self.folding.copies_of(node)]
        return Counted(
            tuple(self._hidden_costs.within(child, copies)), modules_within(child, copies)
        )

    @functools.cached_property
    def _hidden_costs(self) -> HiddenCosts:
        return HiddenCosts(self.nodes, self.hidden, self._lowered_places, self._first_operands)

    def arrows_into(self, node: ViewNode) -> list[Arrow]:
        return arrows_into(node, self.folding, compact=self.view.compact)

    @functools.cached_property
    def _members(self) -> Mapping[ViewNode, list[str]]:
        members: dict[ViewNode, list[str]] = defaultdict(list)
        for node in self.nodes:
            members[self.drawn_for(node)] += node.members
        return members

    def _has_frame(self, block: Block) -> bool:
        return self.view.scopes or bool(block.copies) or block.enclosure.kind in ("graph", "region")

    def _plain_box(self, child: Child, within: str) -> Box:
        if isinstance(child, Block):
            return box_text.closed_box(child, within, self._users, self.edits.hidden_in(child))
        box = box_text.node_box(child, within)
        return replace(box, emphasized=True) if child is self._centre else box

    def _box_of_all_copies(self, child: Child, within: str) -> Box:
        notes = []
        if isinstance(child, Block):
            box = self._plain_box(child, within)
            copies = map(self.folding.copies_of, _outside_inner_repeats(child))
            if any(map(box_text.index_range, copies)):
                notes.append("an index differs between turns")
        else:
            box = box_text.node_box(child, within, self.folding.copies_of(child))
            box = replace(box, emphasized=box.emphasized or child is self._centre)
        if self.is_carried(child):
            notes.append("carried to the next turn")
        return replace(box, lines=(*box.lines, *(("note", note) for note in notes)))

    def _box_in_its_parent(self, child: Child) -> Box:
        enclosure = enclosure_of(child)
        return self._box_of_all_copies(
            child, enclosure.path.rpartition(".")[0] if enclosure else ""
        )


def states_its_value(child: Child) -> bool:
    """Say whether the box shows its annotation. A change or a fault says more than that."""
    return isinstance(child, Block) or child.mark in ("", "noted")


def _outside_inner_repeats(block: Block) -> Iterator[ViewNode]:
    for child in block.children:
        if isinstance(child, ViewNode):
            yield child
        elif not child.copies:
            yield from _outside_inner_repeats(child)


class Ids:
    """Hands out unique ids. They are readable, since they show when hovering over an edge."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()
        self._taken: set[str] = set()

    def claim(self, child: Child) -> str:
        if isinstance(child, ViewNode):
            wish = child.name
        else:
            wish = child.enclosure.path or child.enclosure.title or "repeat"
        name = wish
        while name in self._taken:
            self._uses[wish] += 1
            name = f"{wish}@{self._uses[wish]}"
        self._taken.add(name)
        return name


def _select(graph: ViewGraph, view: View, focused: set[str]) -> None:
    # A figure shows the panels of the blocks in its focus, and needs their surroundings.
    paths = (enclosure.path for node in graph.nodes for enclosure in node.place)
    if view.detail == "figure" and not focused.isdisjoint(paths):
        view = replace(view, focus=())
    for select in SELECTIONS:
        select(graph, view)
