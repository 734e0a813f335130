"""Diff: a drawing of two programs at once."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from fxdraw.analysis.diff.breaks import only_in
from fxdraw.analysis.diff.compare import compare, keys_of
from fxdraw.analysis.diff.merge import COLORING, merged
from fxdraw.analysis.diff.summary import summary
from fxdraw.analysis.diff.wrappers import with_paths_of
from fxdraw.graph import json_io
from fxdraw.graph.file_paths import with_short_paths
from fxdraw.graph.findings import DiffFindings
from fxdraw.graph.model import Program
from fxdraw.results.drawing import Drawing
from fxdraw.support.terminal_text import visible_lines


class Diff(Drawing):
    """What `diff` returns: a `Drawing` of both sides at once.

    It is true if they differ, and prints as a summary of the changes.

    Attributes:
        added: The names, in `after`, of the nodes that are new. Of two recordings, it also
            describes each new break, recompilation and failure, as `removed` does the old ones.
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
        self._sides, wrapped = (before, after), with_paths_of(after, before)
        diffs = compare(wrapped, after)
        keys = keys_of(diffs)
        self.added, self.removed = keys["added"], keys["removed"]
        self.changed, self.moved = keys["changed"], keys["moved"]
        come, gone = only_in(after, before), only_in(before, after)
        self.added, self.removed = self.added + come, self.removed + gone
        self._summary = with_short_paths(summary(diffs, before, come, gone))
        name = name or " -> ".join(dict.fromkeys((before.name, after.name)))
        super().__init__(merged(wrapped, after, diffs, name), {"color": COLORING, **options})

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed or self.moved)

    def __repr__(self) -> str:
        return visible_lines(self._summary)

    def _findings(self) -> DiffFindings:
        keys = map(tuple, (self.added, self.removed, self.changed, self.moved))
        added, removed, changed, moved = keys
        return DiffFindings(added, removed, changed, moved, tuple(self._summary.split("\n")))

    def _take_findings(self, findings: DiffFindings) -> None:
        self.added, self.removed = list(findings.added), list(findings.removed)
        self.changed, self.moved = list(findings.changed), list(findings.moved)
        self._summary = "\n".join(findings.lines)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "sides" in state:  # release 2 stored both, in place of the findings
            (before, _), (after, _) = map(json_io.loads, state["sides"])
            Diff.__init__(self, before, after, {}, state["name"])
        super().__setstate__(state)
