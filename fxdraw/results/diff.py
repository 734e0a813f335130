"""Diff: a drawing of two programs at once."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from fxdraw.analysis.diff.compare import compare, keys_of
from fxdraw.analysis.diff.merge import COLORING, merged
from fxdraw.analysis.diff.summary import summary
from fxdraw.analysis.disclosure import disclosed
from fxdraw.graph import json_io
from fxdraw.graph.file_paths import with_short_paths
from fxdraw.graph.model import Program
from fxdraw.results.drawing import Drawing
from fxdraw.support.terminal_text import visible_lines


class Diff(Drawing):
    """What `diff` returns: a `Drawing` of both sides at once.

    It is true if they differ, and prints as a summary of the changes.

    Attributes:
        added: The names, in `after`, of the nodes that are new.
        removed: The names, in `before`, of the nodes that are gone.
        changed: The names, in `after`, of the nodes whose constants, wiring or results differ.
        moved: The names, in `after`, of the ops that went into or out of a partition or a region.

    Example:
        >>> before = fxdraw.draw(lambda x: x.sin() * 2)
        >>> after = fxdraw.draw(lambda x: x.sin() * 3)
        >>> changes = fxdraw.diff(before, after)
        >>> bool(changes), changes.changed
        (True, ['mul'])
    """

    # Release 1's pickles call this constructor, so it keeps these arguments.
    def __init__(
        self, before: Program, after: Program, options: Mapping[str, Any], name: str | None = None
    ) -> None:
        self._sides, diffs = (before, after), compare(before, after)
        keys = keys_of(diffs)
        self.added, self.removed = keys["added"], keys["removed"]
        self.changed, self.moved = keys["changed"], keys["moved"]
        self._summary = with_short_paths(summary(diffs))
        name = name or " -> ".join(dict.fromkeys((before.name, after.name)))
        super().__init__(merged(before, after, diffs, name), {"color": COLORING, **options})

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed or self.moved)

    def __repr__(self) -> str:
        return visible_lines(self._summary)

    def __getstate__(self) -> dict[str, Any]:
        sides = [json_io.dumps(disclosed(side, "lines"), {}) for side in self._sides]
        # The drawing is stored too, with the annotations that the user gave it.
        return {"sides": sides, "name": self._program.name, **super().__getstate__()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        (before, _), (after, _) = map(json_io.loads, state["sides"])
        Diff.__init__(self, before, after, {}, state["name"])
        super().__setstate__(state)
