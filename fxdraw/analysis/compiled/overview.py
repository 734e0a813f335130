"""Joins a recording's programs into one, with the breaks between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from fxdraw.analysis.compiled.history import FAILURE_NOTE
from fxdraw.analysis.compiled.report import counts_text
from fxdraw.graph.functions import all_functions
from fxdraw.graph.history import History
from fxdraw.graph.model import Annotation, Graph, Kernel, MethodName, Program

NAME = "recording"
#: Only forward and backward graphs have these annotations, so such an overview shows stages.
OF_STAGES = ("kernel", "saved", "recomputed")
_MAX_LISTED = 12
#: In nodes. A longer run's overview has its first graphs.
_MAX_SIZE = 50_000


def overview_of(history: History, color: str) -> Program:
    """Return Dynamo's graphs with their breaks or, if there are none, the last graph."""
    by_name = {program.name: program for program in history.programs}
    staged = [p for p in history.programs if color in OF_STAGES and _has_annotation(p, color)]
    programs = _first_that_fit(staged or [by_name[name] for name in history.compiled])
    counts = [f"{counts_text(history)}."] if history.cards else []
    notes = [*counts, *history.notes, *_what_shows(history, programs, are_stages=bool(staged))]
    programs = programs or list(history.programs[-1:])
    on_cards = set() if staged else {card.reason for card in history.cards}
    notes += [f"{p.name}: {note}" for p in programs for note in p.notes if _is_news(note, on_cards)]
    shown = {program.name for program in programs}
    notes += _what_does_not_show(history, shown)
    cards = () if staged else tuple(c for c in history.cards if c.after in shown or not c.after)
    method: MethodName = "given" if staged else "dynamo"
    return replace(joined(programs), method=method, notes=tuple(notes), breaks=cards)


def _is_news(note: str, on_cards: set[str]) -> bool:
    return note not in on_cards and not (on_cards and note.startswith(FAILURE_NOTE))


def _what_shows(history: History, programs: Sequence[Program], *, are_stages: bool) -> list[str]:
    if len(programs) > 1 and not are_stages:
        return ["Dashed arrows show the order of compilation."]
    if programs:
        return []
    if history.programs:
        return [f"The last {'step' if history.steps else 'graph'}, {history.programs[-1].name}."]
    return ["It holds no graph." if history.cards else "Nothing was recorded."]


def _what_does_not_show(history: History, shown: set[str]) -> list[str]:
    names = dict.fromkeys(each.name for each in history.programs)
    names |= dict.fromkeys(step.name for step in history.steps)
    others = [name for name in names if name not in shown]
    if not others:
        return []
    rest = f" and {len(others) - _MAX_LISTED} more" if len(others) > _MAX_LISTED else ""
    return [f"Also recorded: {', '.join(others[:_MAX_LISTED])}{rest}."]


def joined(programs: Sequence[Program]) -> Program:
    graphs = tuple(graph for program in programs for graph in program.graphs) or (Graph("", ()),)
    whole = Program(NAME, graphs, tuple(program.name for program in programs) or ("",))
    annotations: dict[str, Annotation] = {}
    kernels: list[Kernel] = []
    for program in programs:
        rekeyed = program.rekeyed(
            {
                program.key(graph.name, node.name): whole.key(graph.name, node.name)
                for graph in program.graphs
                for node in graph.nodes
            }
        )
        kernels += rekeyed.kernels
        for each in rekeyed.annotations:
            known = annotations.setdefault(each.name, replace(each, values={}, partial=()))
            known.values.update(each.values)
            annotations[each.name] = replace(known, partial=known.partial + each.partial)
    whole = replace(whole, annotations=tuple(annotations.values()), kernels=tuple(kernels))
    return replace(whole, functions=all_functions(program.functions for program in programs))


def _has_annotation(program: Program, name: str) -> bool:
    return any(annotation.name == name for annotation in program.annotations)


def _first_that_fit(programs: list[Program]) -> list[Program]:
    size = 0
    for count, program in enumerate(programs):
        size += sum(len(graph.nodes) for graph in program.graphs)
        if size > _MAX_SIZE and count:
            return programs[:count]
    return programs
