"""In the picture of a diff, putting away what did not change."""

from __future__ import annotations

import itertools
from collections.abc import Callable

from fxdraw.views.items import Group, Item, Level, groups_in, items_in

_MIN_STRETCH = 3
_UNCHANGED = Level("unchanged", title="unchanged")


def close_unchanged(
    root: Group, resolve: Callable[[Item], Item], *, gather: bool
) -> dict[Group, bool]:
    """Which groups to open: those with a change. `gather` makes a group of each quiet run."""
    every = list(items_in(root.children))
    marked = {item for item in every if item.mark}
    near = marked | {resolve(source) for item in marked for _, source in item.sources}
    near |= {item for item in every if any(resolve(s) in marked for _, s in item.sources)}

    def is_quiet(child: Item | Group) -> bool:
        ends = isinstance(child, Item) and child.kind in ("input", "output", "break")
        return not ends and near.isdisjoint(items_in([child]))

    for group in [root, *groups_in(root)] if gather else ():
        if not marked.isdisjoint(items_in(group.children)):
            runs = [
                (quiet, list(run)) for quiet, run in itertools.groupby(group.children, is_quiet)
            ]
            group.children = []
            for quiet, run in runs:
                group.children += (
                    [Group(_UNCHANGED, run)] if quiet and len(run) >= _MIN_STRETCH else run
                )
    return {group: not marked.isdisjoint(items_in(group.children)) for group in groups_in(root)}
