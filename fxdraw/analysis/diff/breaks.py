"""The graph breaks, recompilations and failures that only one side has."""

from __future__ import annotations

import re
from collections import Counter

from fxdraw.analysis.compiled.report import distinct_breaks
from fxdraw.graph.model import FAILED, Break, Program


def only_in(program: Program, other: Program) -> list[str]:
    """Describe the cards of one side that the other lacks, wherever their lines have moved."""
    spare = Counter(map(_identity, _cards(other)))
    found = []
    for card in _cards(program):
        spare[_identity(card)] -= 1
        if spare[_identity(card)] < 0:
            place = f" at {card.source.position}" if card.source else ""
            found.append(f"{card.kind}{place}: {card.reason}")
    return found


def _cards(program: Program) -> list[Break]:
    others = (card for card in program.breaks if card.kind in ("recompiled", FAILED))
    return [*distinct_breaks(program.breaks), *others]


def _identity(card: Break) -> tuple[str, str]:
    # Addresses and ids differ from run to run, and a file may hide a guard's strings.
    reason = re.sub(r"0x[0-9a-f]+|\d{6,}|<hidden \w+>|'[^']*'|\S*[/\\]\S*", "", card.reason)
    return card.kind, reason
