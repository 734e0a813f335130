"""A Program and a View make a Picture."""

from __future__ import annotations

import textwrap
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from fxdraw.graph.model import Program
from fxdraw.views import box_text, select
from fxdraw.views.diff.stretches import close_unchanged
from fxdraw.views.families import op_name
from fxdraw.views.flow import build_flow
from fxdraw.views.formatting import amount, counted
from fxdraw.views.items import LOST, Group, Item, build_tree, groups_in, items_in, users_of
from fxdraw.views.opening import open_groups
from fxdraw.views.options import View
from fxdraw.views.picture import Box, Frame, Link, Picture
from fxdraw.views.repeats import Folder
from fxdraw.views.tidy import tidy

_ANY_ORDER = frozenset(
    {"add", "iadd", "mul", "imul", "eq", "ne", "and", "or", "maximum", "minimum"}
)
_SIGNS = {"added": "+ ", "removed": "\N{MINUS SIGN} ", "changed": "~ ", "fault": "! "}
_PLURALS = {
    "cast or slice without effect": "casts or slices without effect",
    "node that only leads into or out of a nested graph": "nodes that only lead into or out of "
    "nested graphs",
    "node outside the focus": "nodes outside the focus",
    "node further away": "nodes further away",
    "node in a closed box": "nodes in closed boxes",
    "node in a folded copy": "nodes in folded copies",
    "folded quantize or dequantize node": "folded quantize and dequantize nodes",
}


class Scene:
    """The items of a view in their tree, with repeats folded, and which groups are open."""

    def __init__(self, program: Program, view: View, only: str | None = None) -> None:
        self.program, self.view, self.name = program, view, only or program.name
        self.flow = flow = build_flow(program, view, only)
        if view.compact:
            flow.items = tidy(flow.items)
        paths = {
            option: select.matching_paths(option, getattr(view, option), flow.items)
            for option in ("collapse", "expand", "focus")
        }
        if view.focus:
            select.keep_focus(flow, paths["focus"])
        self.centre = None
        if view.around is not None:
            operands = {
                program.key(graph.name, node.name): [
                    program.key(graph.name, o) for o in node.operands
                ]
                for graph in program.graphs
                for node in graph.nodes
            }
            self.centre = select.keep_around(flow, str(view.around), view.hops, operands)

        self.root, self.users = build_tree(flow.items), users_of(flow.items)

        def distinction(child: Item | Group) -> Hashable:
            level = child.level if isinstance(child, Group) else child.module
            chosen = tuple(level is not None and level.path in some for some in paths.values())
            return chosen, child is self.centre

        self.folder = Folder(flow.items, distinction)
        if view.fold:
            self.folder.fold(self.root)
        forced = _forced(self.root, paths["expand"] | paths["focus"], paths["collapse"])
        if program.marks and view.depth == "auto":
            forced = close_unchanged(self.root, self.resolve, gather=view.fold) | forced
        self.opened = open_groups(self.root, view.depth, forced, self.box, self.resolve)

    def resolve(self, item: Item) -> Item:
        """The item that is drawn for this one."""
        while item in self.folder.stand_in:
            item = self.folder.stand_in[item]
        return item

    def framed(self, group: Group) -> bool:
        """Whether it gets a frame when it is open."""
        return self.view.scopes or bool(group.copies) or group.level.kind in ("graph", "pass")

    def evaluate(self, box: Box, coloring: str | None = None, *, say: bool = True) -> None:
        """Give the box its members' value under an annotation: their sum, or their one label."""
        name = self.view.color if coloring is None else coloring
        values = next((each.values for each in self.program.annotations if each.name == name), {})
        found = [values[key] for key in box.members if key in values] if values else []
        numbers = [value for value in found if not isinstance(value, str)]
        least = bool(found) and self.program.takes_least(name)
        if not found:
            box.value = None
        elif len(numbers) == len(found):
            box.value = (min if least else sum)(numbers)
        else:
            box.value = str(found[0]) if len(set(found)) == 1 else "mixed"
        if (
            say
            and box.value is not None
            and not (self.program.marks and box.title.startswith((*_SIGNS.values(),)))
        ):
            text = box.value if isinstance(box.value, str) else amount(box.value)
            box.lines.append(
                (
                    "note",
                    f"{name}: {text}{(' at least' if least else ' in all') * (len(numbers) > 1)}",
                )
            )

    def box(self, child: Item | Group, within: str | None = None) -> Box:
        if within is None:  # for an estimate of its size
            level = child.level if isinstance(child, Group) else child.module
            within = level.path.rpartition(".")[0] if level else ""
        if isinstance(child, Group):
            return box_text.closed_box(child, within, self.users)
        box = box_text.item_box(child, within)
        box.emphasized = child is self.centre or child.mark in ("added", "changed", "fault")
        box.dashed = child.kind in ("outside", "break") or child.mark == "removed"
        box.fault = child.mark == "fault"
        box.title = _SIGNS.get(child.mark, "") + box.title
        return box


def _forced(root: Group, expand: set[str], collapse: set[str]) -> dict[Group, bool]:
    forced = {}
    for group in groups_in(root) if expand or collapse else ():
        levels = [group.level, *(inner.level for inner in groups_in(group))]
        levels += [item.module for item in items_in(group.children) if item.module]
        if group.level.kind == "module" and group.level.path in collapse:
            forced[group] = False
        elif any(level.path in expand for level in levels):
            forced[group] = True
    return forced


def compose(scene: Scene) -> Picture:
    picture = Picture(scene.name, [], [], [], {}, [])
    box_of: dict[Item, Box] = {}
    ids = Ids()

    def visit(group: Group, frame: str, within: str) -> None:
        for child in group.children:
            if isinstance(child, Item) or child not in scene.opened:
                box = scene.box(child, within)
                box.id, box.frame = ids.claim(child), frame
                picture.boxes.append(box)
                box_of.update(dict.fromkeys(items_in([child]), box))
            elif scene.framed(child):
                words = box_text.group_words(child, within)
                picture.frames.append(Frame(ids.claim(child), frame, child.level.kind, *words))
                inner = child.level.path if child.level.kind == "module" else within
                visit(child, picture.frames[-1].id, inner)
            else:
                visit(child, frame, within)

    visit(scene.root, "", "")
    for item in scene.flow.items:
        box_of[scene.resolve(item)].members += item.members
    for box in picture.boxes:
        scene.evaluate(box)
    shown = {key for box in picture.boxes for key in box.members}
    picture.hidden = {key: why for key, why in scene.flow.hidden.items() if key not in shown}
    picture.low_is_hot = scene.program.takes_least(scene.view.color)
    picture.links = _links(scene, box_of)
    picture.caption = _caption(scene, picture, box_of)
    return picture


class Ids:
    """Unique ids that mean something, since they show when hovering over an edge."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()
        self._taken: set[str] = set()

    def claim(self, child: Item | Group) -> str:
        wish = child.name if isinstance(child, Item) else child.level.path or child.level.title
        name = wish = wish or "repeat"
        while name in self._taken:
            self._uses[wish] += 1
            name = f"{wish}@{self._uses[wish]}"
        self._taken.add(name)
        return name


def _links(scene: Scene, box_of: dict[Item, Box]) -> list[Link]:
    """Only the first copy's edges: those from copy to copy are what the repeat's mark says."""
    links = []
    positions: dict[tuple[str, str], list[str]] = defaultdict(list)
    found: dict[tuple[str, str], Link] = {}
    for item, head in box_of.items():
        numbered = head.kind != "closed" and needs_numbers(item, scene.view)
        for position, source in item.sources:
            tail = box_of[scene.resolve(source)]
            if tail is head:
                continue
            ends = tail.id, head.id
            if ends not in found:
                found[ends] = Link(*ends, dashed=is_dashed(source, item, position, scene.view))
                links.append(found[ends])
            if numbered and position >= 0:
                positions[ends].append(str(position))
    for ends, numbers in positions.items():
        found[ends].label = ",".join(numbers[:4]) + "…" * (len(numbers) > 4)
    return links


def needs_numbers(item: Item, view: View) -> bool:
    if not item.nodes:
        return False
    if not view.compact:
        return len(item.nodes[0].operands) > 1
    operands = {position for position, _ in item.sources if position >= 0}
    ordered = op_name(item.nodes[0]).strip("_") not in _ANY_ORDER
    return item.kind == "op" and ordered and len(operands) > 1


def is_dashed(source: Item, user: Item, position: int, view: View) -> bool:
    if "break" in (source.kind, user.kind) or position == LOST or user.mark == "removed":
        return True
    return position < 0 and source.kind != "weight" and not view.compact


def _caption(scene: Scene, picture: Picture, box_of: dict[Item, Box]) -> list[str]:
    counts = Counter(picture.hidden.values())
    weights = {
        key: why
        for item in box_of
        if box_of[item].kind == "op"
        for key, why in item.hidden_weights.items()
    }
    counts.update(weights.values())
    for item in scene.flow.items:
        if item not in box_of:
            counts["node in a folded copy"] += len(item.members)
        elif box_of[item].kind == "closed":
            counts["node in a closed box"] += len(item.members)
        elif item.quantized:
            counts["folded quantize or dequantize node"] += sum(
                "quantize" in m for m in item.members
            )
    sentences = [*scene.program.notes, hidden_sentence(counts.elements())]
    return [line for sentence in sentences for line in textwrap.wrap(sentence, 88)]


def hidden_sentence(reasons: Iterable[str]) -> str:
    """From the reason for each hidden thing; empty if there is none."""
    parts = [
        f"{count:,} {_PLURALS[noun]}" if count > 1 and noun in _PLURALS else counted(count, noun)
        for noun, count in Counter(reasons).most_common()
    ]
    return f"Not shown: {', '.join(parts)}." if parts else ""
