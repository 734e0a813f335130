"""All that a recording holds."""

from __future__ import annotations

from dataclasses import dataclass

from fxdraw.graph.model import Break, Program

#: What stands between a function and the guard that made it compile again.
FAILED_GUARD = " again, because this no longer held: "


@dataclass(frozen=True, slots=True)
class PassStep:
    name: str
    before: Program
    after: Program
    #: The name of the program that its page comes after.
    follows: str = ""


@dataclass(frozen=True, slots=True)
class History:
    #: Each under a name of its own, in order.
    programs: tuple[Program, ...] = ()
    #: The programs that the overview shows: Dynamo's, as a rule.
    compiled: tuple[str, ...] = ()
    #: The breaks between those programs. One may stand after several graphs.
    cards: tuple[Break, ...] = ()
    #: The name of a function, and the guard that failed.
    recompilations: tuple[tuple[str, str], ...] = ()
    steps: tuple[PassStep, ...] = ()
    notes: tuple[str, ...] = ()
