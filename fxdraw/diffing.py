"""fxdraw.diff: what a pass did."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from fxdraw.analysis.diff.compare import compare
from fxdraw.analysis.diff.merge import COLORING, merged
from fxdraw.analysis.diff.summary import summary
from fxdraw.drawing import Drawing, draw
from fxdraw.errors import InputTypeError
from fxdraw.graph import json_form
from fxdraw.graph.model import Program
from fxdraw.loading import load


def diff(before: Any, after: Any, **view: Any) -> Diff:
    """Compare two graphs by structure, whatever their nodes are called.

    Args:
        before: A GraphModule, an ExportedProgram, a Drawing, or the path of a saved graph.
            For a pass that works in place, take `fxdraw.draw(gm)` before it runs.
        after: The same.
        **view: The options in docs/views.md.
    """
    return Diff(_program(before), _program(after), view)


class Diff(Drawing):
    """A drawing of both sides at once. It is true if they differ.

    Attributes:
        added: The names, in `after`, of the nodes that are new.
        removed: The names, in `before`, of the nodes that are gone.
        changed: The names, in `after`, of the nodes whose constants, wiring or results differ.
    """

    # Release 1's pickles call this constructor, so it keeps these arguments.
    def __init__(
        self, before: Program, after: Program, options: Mapping[str, Any], name: str | None = None
    ) -> None:
        self._sides, diffs = (before, after), compare(before, after)
        self.added = [after.key(d.after.name, node.name) for d in diffs for node in d.added]
        self.removed = [before.key(d.before.name, node.name) for d in diffs for node in d.removed]
        self.changed = [after.key(d.after.name, node) for d in diffs for node in d.changed]
        self._summary = summary(diffs)
        name = name or " -> ".join(dict.fromkeys((before.name, after.name)))
        super().__init__(merged(before, after, diffs, name), {"color": COLORING, **options})

    def view(self, **view: Any) -> Diff:
        return Diff(*self._sides, self._options | view, self._program.name)

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed)

    def __repr__(self) -> str:
        return self._summary

    def __getstate__(self) -> dict[str, Any]:
        sides = [json_form.dumps(side, self._options) for side in self._sides]
        return {"sides": sides, "name": self._program.name}

    def __setstate__(self, state: dict[str, Any]) -> None:
        (before, options), (after, _) = map(json_form.loads, state["sides"])
        Diff.__init__(self, before, after, options, state["name"])


def _program(side: Any) -> Program:
    if isinstance(side, str | os.PathLike):
        side = load(side)
    if isinstance(side, Drawing):
        return side._program
    if not hasattr(side, "graph"):
        raise InputTypeError(
            f"diff takes GraphModules, ExportedPrograms, Drawings or paths, not a "
            f"{type(side).__name__}. For a model, give fxdraw.draw(model, inputs)."
        )
    return draw(side)._program
