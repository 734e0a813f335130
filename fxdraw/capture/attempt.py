"""Saying why a way of capture failed, or what it missed."""

from __future__ import annotations

import dataclasses
import traceback
from collections.abc import Iterable

from fxdraw.capture.user_code import is_users
from fxdraw.errors import one_line
from fxdraw.graph.model import Program

#: For a real run within a sandbox that `has_made_up_values`.
MADE_UP_VALUES = "No other rank was asked for its data: it ran on stand-ins for that."
ASSIGNED_DATA = "an assignment to a tensor's .data"


class Incomplete(Exception):
    """A capture that worked, but misses what its last note says. Another way may do better."""

    def __init__(self, program: Program) -> None:
        super().__init__(program.notes[-1])
        self.program = program

    @classmethod
    def missing(cls, program: Program, things: Iterable[str]) -> Incomplete:
        note = f"That misses {'; '.join(things)}."
        return cls(dataclasses.replace(program, notes=(*program.notes, note)))


def reason(error: BaseException) -> str:
    """The error in a line, and the innermost line of the user's code that led to it."""
    frames = [*traceback.extract_tb(error.__traceback__), *(getattr(error, "real_stack", ()) or ())]
    frame = next((frame for frame in reversed(frames) if is_users(frame.filename)), None)
    where = f"\n    at {frame.filename}:{frame.lineno}: {frame.line}" if frame else ""
    return one_line(error, limit=200) + where
