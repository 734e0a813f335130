"""A recording in words: its failures, breaks, recompilations, dynamic sizes and kernels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from fxdraw.analysis.compiled.kernels import calls_text
from fxdraw.graph.effects import only_tensor
from fxdraw.graph.formatting import clipped, counted, shape_text
from fxdraw.graph.history import FAILED_GUARD, History
from fxdraw.graph.model import FAILED, REFUSED, Break, Program

_MAX_ITEMS, _MAX_WIDTH = 20, 300


def distinct_breaks(cards: Iterable[Break]) -> list[Break]:
    """List the graph breaks. One in a callee ends each caller's graph too, and is listed once."""
    places: dict[object, Break] = {}
    for card in cards:
        place = card.source or card
        is_news = place not in places or (card.skipped and not places[place].skipped)
        if card.kind not in ("recompiled", FAILED) and is_news:
            places[place] = card
    return list(places.values())


def failures_among(cards: Iterable[Break]) -> list[Break]:
    return [card for card in cards if card.kind in (FAILED, REFUSED)]


def counts_text(history: History) -> str:
    counts = {
        "failure": len(failures_among(history.cards)),
        "graph break": len(distinct_breaks(history.cards)),
        "recompilation": len(history.recompilations),
    }
    return ", ".join(counted(count, noun) for noun, count in counts.items())


def report_of(history: History) -> list[str]:
    cards, programs = history.cards, history.programs
    again = [list(_recompilation(card)) for card in cards if card.kind == "recompiled"]
    if len(again) < len(history.recompilations):  # release 2 had no card for some
        again = [[f"{name}: {guard}"] for name, guard in history.recompilations]
    compiled = [program for program in programs if program.name in history.compiled]
    sections = {
        "Failures": [list(_card(card)) for card in failures_among(cards)],
        "Graph breaks": [list(_card(card)) for card in distinct_breaks(cards)],
        "Recompilations": again,
        "Dynamic sizes": [[text] for text in map(_dynamic_sizes, compiled) if text],
        "Kernels": [[f"{p.name}: {calls_text(p.kernels)}"] for p in programs if p.kernels],
    }
    lines = [f"{counted(len(programs), 'graph')}, {counts_text(history)}."]
    for title, items in sections.items():
        lines += [f"{title}:"] * bool(items)
        for first, *rest in items[:_MAX_ITEMS]:
            lines += [f"  {first}", *(f"    {line}" for line in rest)]
        if len(items) > _MAX_ITEMS:
            lines.append(f"  … and {len(items) - _MAX_ITEMS:,} more")
    return [*(clipped(line, _MAX_WIDTH) for line in lines), *history.notes]


def lines_below(card: Break) -> Iterator[str]:
    """Yield what a card says besides its reason and its line."""
    sites = [site.source for site in card.stack]
    at = max((at for at, source in enumerate(sites) if source == card.source), default=len(sites))
    for site in card.stack[at + 1 :][-3:]:
        yield f"within {site.function}, at {site.source.position}"
    for site in reversed(card.stack[:at][-3:]):
        yield f"called from {site.function}, at {site.source.position}"
    yield from card.details
    if card.skipped:
        yield f"All of {card.skipped} fell back to Python."


def _card(card: Break) -> Iterator[str]:
    yield card.reason + ", which fullgraph=True refuses" * (card.kind == REFUSED)
    if card.source:
        yield f"{card.source.position}: {card.source.code}".removesuffix(": ")
    yield from lines_below(card)


def _recompilation(card: Break) -> Iterator[str]:
    for at, line in enumerate(_card(card)):
        yield line if at else line.replace(FAILED_GUARD, ": ", 1)


def _dynamic_sizes(program: Program) -> str:
    found = []
    for node in program.graphs[0].nodes:
        tensor = only_tensor(node) if node.op == "placeholder" else None
        if tensor and any(isinstance(size, str) for size in tensor.shape or ()):
            found.append(f"{(*node.labels, node.name)[0]} is {shape_text(tensor)}")
    return f"{program.name}: {', '.join(found)}" if found else ""
