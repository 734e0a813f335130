"""Which groups are open: by depth, by the user's globs, or as many as stay readable."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping

from fxdraw.views.box_text import is_leaf
from fxdraw.views.items import Group, Item, groups_in, items_in
from fxdraw.views.picture import Box

#: A page, in points, less what the estimate may miss.
_PAGE_WIDTH, _PAGE_HEIGHT = 1400, 3500
#: With fewer boxes than this a picture says too little, whatever opening more costs.
_FEW = 8
_MAX_TRIES = 16
_ROW_GAP, _BOX_GAP, _FRAME_WIDTH, _FRAME_HEIGHT = 25, 20, 60, 42

Size = tuple[float, float]


def open_groups(
    root: Group,
    depth: str | int | None,
    forced: Mapping[Group, bool],
    box_of: Callable[[Item | Group], Box],
    resolve: Callable[[Item], Item],
) -> set[Group]:
    """`forced` holds the groups that the user's globs open or close."""
    opened = {root}

    def descend(group: Group, levels: float) -> None:
        for child in group.children:
            if isinstance(child, Group):
                costs = child.level.kind in ("module", "prelude")
                wanted = depth is None if child.level.kind == "prelude" else levels > 0 or not costs
                if forced.get(child, wanted):
                    opened.add(child)
                    descend(child, levels - costs)

    descend(root, float("inf") if depth is None else 0 if depth == "auto" else int(depth))
    if depth == "auto":
        _open_while_readable(root, opened, forced, _Estimate(root, box_of, resolve), descend)
    return opened


def _open_while_readable(
    root: Group,
    opened: set[Group],
    forced: Mapping[Group, bool],
    estimate: _Estimate,
    descend: Callable[[Group, float], None],
) -> None:
    """Level by level, all modules of a class together or else one of them."""
    refused = {group for group, state in forced.items() if not state}

    def shown(group: Group = root) -> list[Item | Group]:
        nested = (shown(c) if isinstance(c, Group) and c in opened else [c] for c in group.children)
        return list(itertools.chain.from_iterable(nested))

    def attempt(groups: list[Group], anyway: bool = False) -> bool:
        before, old_width = set(opened), estimate.size(root, opened)[0]
        for group in groups:
            opened.add(group)
            descend(group, 0)
            inner = [child for child in group.children if isinstance(child, Group)]
            # Closed, a block's one Sequential would say nothing.
            if len(inner) == 1 and inner[0].level.title.endswith("Sequential") and not anyway:
                opened.update(set(inner) - refused)
        width, height = estimate.size(root, opened)
        if anyway or (width <= max(_PAGE_WIDTH, old_width) and height <= _PAGE_HEIGHT):
            return True
        opened.intersection_update(before)
        return False

    passed_over: list[Group] = []
    while closed := [c for c in shown() if isinstance(c, Group) and c not in refused]:
        if len(shown()) < _FEW:
            attempt([max(closed, key=lambda group: len(list(items_in([group]))))], anyway=True)
            continue
        if estimate.size(root, opened)[1] > _PAGE_HEIGHT:
            return
        by_class = defaultdict(list)
        for group in closed:
            if not _is_detail(group):
                by_class[group.level.title].append(group)
        for same in by_class.values():
            if not attempt(same):
                # One example, opened all the way, tells more than many opened a little.
                ranked = sorted(same, key=lambda group: -len(group.copies))[:_MAX_TRIES]
                next((group for group in ranked if attempt([group])), None)
                passed_over += ranked
        refused.update(group for group in closed if group not in opened)
    for group in passed_over:
        attempt([group])


def _is_detail(group: Group) -> bool:
    """Closed, these say more: a norm, an activation or a torch layer, written out in ops."""
    words = ("Norm", "Activation", "Rotary", "GELU", "Conv1D", "Embedding", "torch.nn.modules")
    named = any(word in group.level.title for word in words)
    return group.level.kind == "prelude" or (named and is_leaf(group))


class _Estimate:
    """The size of a picture, from the longest path and the widest row within each group."""

    def __init__(
        self, root: Group, box_of: Callable[[Item | Group], Box], resolve: Callable[[Item], Item]
    ) -> None:
        self._box_of = box_of
        self._closed: dict[Item | Group, Size] = {}
        self._feeders: dict[Item | Group, set[Item | Group]] = defaultdict(set)
        for group in root, *groups_in(root):
            owner = {item: child for child in group.children for item in items_in([child])}
            for item, child in owner.items():
                feeders = (owner.get(resolve(source)) for _, source in item.sources)
                self._feeders[child].update(f for f in feeders if f and f is not child)

    def size(self, group: Group, opened: set[Group]) -> Size:
        bottoms: dict[Item | Group, float] = {}
        changes: dict[float, float] = defaultdict(float)
        for child in group.children:
            if isinstance(child, Group) and child in opened:
                width, height = self.size(child, opened)
                width, height = width + _FRAME_WIDTH, height + _FRAME_HEIGHT - _ROW_GAP
            else:
                width, height = self._closed_size(child)
            top = max((bottoms.get(feeder, 0) for feeder in self._feeders[child]), default=0)
            bottoms[child] = top + height + _ROW_GAP
            changes[top] += width + _BOX_GAP
            changes[bottoms[child]] -= width + _BOX_GAP
        widths = itertools.accumulate(change for _, change in sorted(changes.items()))
        return max(widths, default=0), max(bottoms.values(), default=0)

    def _closed_size(self, child: Item | Group) -> Size:
        if child not in self._closed:
            box = self._box_of(child)
            head = 7 * len(box.title + box.repeat) + 4.8 * len(box.name) + 12
            width = max([head, *(5.2 * len(text) for _, text in box.lines)]) + 20
            self._closed[child] = width, 24 + 13 * len(box.lines) + 8 * (box.kind == "closed")
        return self._closed[child]
