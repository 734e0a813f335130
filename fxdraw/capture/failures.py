"""Saying why a method of capture failed, or what it missed."""

from __future__ import annotations

import dataclasses
import traceback
from collections.abc import Collection

from fxdraw.capture.user_code import is_users
from fxdraw.errors import InputError, one_line
from fxdraw.graph.model import ASSUMED, Program

#: The note for a run whose sandbox simulated collectives.
MADE_UP_VALUES = "No other rank was asked for its data: it ran on stand-ins for that."
ASSIGNED_DATA = "an assignment to a tensor's .data"


def with_gaps(program: Program, missed: Collection[str], *, must_be_whole: bool) -> Program:
    """Add a note on what a tracer missed, or raise InputError if the graph must be whole."""
    if not missed:
        return program
    note = f"That misses {'; '.join(missed)}."
    if must_be_whole:
        raise InputError(note)
    return dataclasses.replace(program, notes=(*program.notes, note))


def reason(error: BaseException) -> str:
    """Describe an error in a line, with the innermost line of user code that led to it."""
    frames = [*traceback.extract_tb(error.__traceback__), *(getattr(error, "real_stack", ()) or ())]
    frame = next((frame for frame in reversed(frames) if is_users(frame.filename)), None)
    where = f"\n    at {frame.filename}:{frame.lineno}: {frame.line}" if frame else ""
    return one_line(error, limit=200) + where


class ModelFailed(Exception):
    """The model itself raised, so no method of capture can take it.

    Attributes:
        program: What the model did until then.
        node: The name of the call that raised, which is the last node of the first graph.
        had_gradients: Whether autograd was on when the model was called.
        missed_activations: A gradient needed activations that the run had dropped.
        has_gone_backward: A backward pass has begun, with all that it needs.
    """

    def __init__(
        self,
        error: Exception,
        program: Program,
        node: str,
        *,
        is_on_meta: bool,
        had_gradients: bool,
        missed_activations: bool,
        has_gone_backward: bool,
    ) -> None:
        super().__init__(one_line(error))
        self.error, self.program, self.node, self.is_on_meta = error, program, node, is_on_meta
        self.had_gradients, self.missed_activations = had_gradients, missed_activations
        self.has_gone_backward = has_gone_backward

    @property
    def follows_an_assumption(self) -> bool:
        return any(ASSUMED in node.flags for node in self.program.graphs[0].nodes)
