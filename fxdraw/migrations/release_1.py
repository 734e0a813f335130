"""What release 1 stored differently."""

from __future__ import annotations

from typing import Any

from fxdraw.graph.history import History, PassStep
from fxdraw.graph.model import Break, Program

_METRICS = {"flops", "time", "bytes", "params", "range"}


def is_profile_without_units(program: Program) -> bool:
    """Return whether a program's annotations are the measurements of a profile of release 1."""
    names = {annotation.name for annotation in program.annotations}
    return names >= _METRICS and not any(annotation.unit for annotation in program.annotations)


def may_hide_a_tuple(program: Program) -> bool:
    """Return whether a program can be of release 1, which labelled `(x,)` and `x` alike."""
    return program.parameters is None and program.method == "given"


class RecordingLog:
    """What release 1's pickles of a recording hold."""

    programs: dict[str, Program]
    compiled: list[str]
    cards: dict[Break, None]
    recompilations: list[tuple[str, str]]
    steps: dict[str, Any]
    notes: list[str]

    def history(self) -> History:
        steps = (PassStep(name, d._sides[0], d._sides[1], name) for name, d in self.steps.items())
        return History(
            tuple(self.programs.values()),
            tuple(self.compiled),
            tuple(self.cards),
            tuple(self.recompilations),
            tuple(steps),
            tuple(self.notes),
        )
