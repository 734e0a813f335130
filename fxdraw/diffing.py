"""fxdraw.diff: what a pass did."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from typing_extensions import Unpack

from fxdraw.analysis.compiled.overview import joined
from fxdraw.drawing import draw
from fxdraw.errors import InputTypeError
from fxdraw.graph.model import Program
from fxdraw.loading import load
from fxdraw.results.diff import Diff
from fxdraw.results.drawing import Drawing
from fxdraw.results.recording import Recording
from fxdraw.support.garbage import collector_paused
from fxdraw.views.options import ViewOptions


def diff(before: Any, after: Any, **view: Unpack[ViewOptions]) -> Diff:
    """Compare two graphs by structure, whatever their nodes are called.

    Args:
        before: A GraphModule, an ExportedProgram, a Drawing, a Recording, or a path for `load`.
            For a pass that works in place, take `fxdraw.draw(gm)` before it runs.
        after: The same.
        **view: Any of the `ViewOptions`.

    Raises:
        InputError: A side is not a graph, or its file cannot be read.

    Example:
        >>> gm = torch.fx.symbolic_trace(lambda x: x.relu() + 1)
        >>> before = fxdraw.draw(gm)
        >>> gm.graph.find_nodes(op="call_method", target="relu")[0].target = "tanh"
        >>> print(fxdraw.diff(before, gm))
        1 added, 1 removed, 0 changed.
        ...
    """
    sides = [
        load(side) if isinstance(side, str | os.PathLike) else side for side in (before, after)
    ]
    if isinstance(sides[0], Recording) and isinstance(sides[1], Recording):
        return Diff(*_all_graphs(sides[0], sides[1]), view)
    with collector_paused():
        return Diff(_program(sides[0]), _program(sides[1]), view)


def _all_graphs(before: Recording, after: Recording) -> tuple[Program, Program]:
    """Put first the graphs whose names both sides have, since roots pair up in order."""
    olds, news = (
        {each.name: each for each in side._history().programs} for side in (before, after)
    )
    shared = [name for name in news if name in olds]
    first, second = (
        joined([side[name] for name in dict.fromkeys([*shared, *side])]) for side in (olds, news)
    )
    return _with_cards(first, before), _with_cards(second, after)


def _with_cards(program: Program, recording: Recording) -> Program:
    return replace(program, breaks=recording._history().cards)


def _program(side: Any) -> Program:
    if isinstance(side, Drawing):
        return side._program
    if not hasattr(side, "graph"):
        raise InputTypeError(
            f"diff takes GraphModules, ExportedPrograms, Drawings or paths, not a "
            f"{type(side).__name__}. For a model, give fxdraw.draw(model, inputs)."
        )
    return draw(side)._program
