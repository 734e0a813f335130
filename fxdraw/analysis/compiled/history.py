"""Builds a History from a Collector: names the graphs, and puts the breaks between them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container
from dataclasses import replace

from fxdraw.analysis.compiled.collector import Collector, Compilation, CompiledPart, Pass, Snapshot
from fxdraw.analysis.compiled.stages import explained_stages, with_memory
from fxdraw.graph.history import FAILED_GUARD, History, PassStep
from fxdraw.graph.model import FAILED, REFUSED, Break, Program, Source
from fxdraw.graph.renaming import renamed

FAILURE_NOTE = "Its compilation failed."
_CURE_FOR_CACHES = "TORCHINDUCTOR_FORCE_DISABLE_CACHES=1 shows them."
#: What `_add_graphs` puts after the name of Dynamo's graph.
_STAGE = re.compile(r"(\.bucket_\d+)?\.(forward|backward)$")


def history_of(collector: Collector, earlier: History) -> History:
    """Return `earlier`, the History of a loaded recording, with the collected entries added."""
    processes = {each.process for each in collector.entries if not isinstance(each, Pass)}
    writer = _HistoryWriter(earlier, names_processes=len(processes) > 1)
    for entry in collector.entries:
        if isinstance(entry, Compilation):
            writer.add_compilation(entry)
        elif isinstance(entry, Snapshot):
            writer.add_snapshot(entry)
        else:
            writer.add_pass(entry)
    return writer.history(collector.notes)


def compilations_of(history: History) -> dict[str, str]:
    """Map each graph's name to the name of the Dynamo graph that it belongs to."""
    return {
        graph.name: _STAGE.sub("", program.name)
        for program in history.programs
        for graph in program.graphs
    }


def _once_each(cards: list[Break]) -> list[Break]:
    """Drop a break that was reported twice. Two recompilations may well read alike."""
    distinct = {at if card.kind == "recompiled" else card: card for at, card in enumerate(cards)}
    return list(distinct.values())


def _unused(wish: str, taken: Container[str]) -> str:
    name, count = wish, 1
    while name in taken:
        count += 1
        name = f"{wish} ({count})"
    return name


class _HistoryWriter:
    def __init__(self, earlier: History, *, names_processes: bool) -> None:
        self._names_processes = names_processes
        self._programs = {program.name: program for program in earlier.programs}
        self._steps = {step.name: step for step in earlier.steps}
        self._compiled, self._cards = list(earlier.compiled), list(earlier.cards)
        self._recompilations, self._notes = list(earlier.recompilations), list(earlier.notes)
        self._lines: dict[tuple[str, int], Source] = {}
        self._last_step: Program | None = None
        self._counts: Counter[tuple[str, str]] = Counter()
        self._names: dict[Compilation | CompiledPart, str] = {}
        #: The graph that each process compiled last. The overview is of the first process alone.
        self._latest: dict[str, str] = {}

    def history(self, notes: list[str]) -> History:
        if len(self._latest) > 1:
            first, *others = self._latest
            notes = [
                *notes,
                f"The overview is of {first}. {len(others)} more have graphs of their own.",
            ]
        return History(
            tuple(self._programs.values()),
            tuple(self._compiled),
            tuple(
                sorted(_once_each(self._cards), key=lambda card: card.kind not in (FAILED, REFUSED))
            ),
            tuple(self._recompilations),
            tuple(self._steps.values()),
            tuple(dict.fromkeys([*self._notes, *notes])),
        )

    def add_snapshot(self, snapshot: Snapshot) -> None:
        name = self._add(
            snapshot.name + self._suffix(snapshot.process), with_memory(snapshot.program)
        )
        if snapshot.is_step:
            if self._last_step:
                self._add_step(name, self._last_step, self._programs[name], name)
            self._last_step = self._programs[name]

    def add_pass(self, each: Pass) -> None:
        compilation, part, stage = each.subject or (None, None, "")
        subject = self._names.get(part or compilation, "") if compilation else ""
        subject += f".{stage}" if subject and stage else ""
        self._add_step(
            f"{subject}: {each.name}" if subject else each.name, each.before, each.after, subject
        )

    def add_compilation(self, each: Compilation) -> None:
        function, before = each.function or "graph", self._latest.setdefault(each.process, "")
        if each.dynamo or each.parts:
            self._latest[each.process] = self._add_graphs(each, function) or before
        if each.guards:
            self._recompilations.append((function, each.guards[0].text))
            self._cards.append(_card_of_recompilation(each, before))
        if each.failure:
            self._add_failure(each, each.failure)
        if each.hit_limit:
            self._notes.append(
                f"{function} hit the limit on recompilations, and runs in Python from then on."
            )
        for found in () if each.hit_limit else map(self._with_its_line, each.breaks):
            is_skipped = each.dynamo is None and (each.is_skipped or bool(found.skipped))
            named = found.skipped.strip("?") or each.function or "the function"
            kind = REFUSED if each.is_refused else found.kind
            skipped = named if is_skipped and not each.is_refused else ""
            after = "" if each.is_refused else self._latest[each.process]
            self._cards.append(replace(found, after=after, kind=kind, skipped=skipped))

    def _add_failure(self, each: Compilation, failure: Break) -> None:
        """Add a card that comes before all graphs."""
        nodes = each.dynamo.graphs[0].nodes if each.dynamo else ()
        lines = (failure.source, each.definition, *(node.source for node in nodes))
        name = self._names.get(each) or each.function + self._suffix(each.process)
        reason = f"{name}: {failure.reason}" if name else failure.reason
        self._cards.append(replace(failure, reason=reason, source=next(filter(None, lines), None)))

    def _with_its_line(self, found: Break) -> Break:
        # A log leaves out the code of a line at which it has reported a break before.
        if found.source is None:
            return found
        source = self._lines.setdefault((found.source.file, found.source.line), found.source)
        return replace(found, source=source)

    def _add_graphs(self, each: Compilation, function: str) -> str:
        """Add a compilation's graphs, and return the name of the one for the overview, or ""."""
        count = self._counts[function, each.process]
        self._counts[function, each.process] += 1
        name = _unused(f"{function}_{count}{self._suffix(each.process)}", self._programs)
        self._names[each], added = name, []
        if each.dynamo:
            notes = (*each.dynamo.notes, *([_why_again(each)] if each.guards else []))
            notes += (f"{FAILURE_NOTE} {each.failure.reason}",) if each.failure else ()
            added.append(self._add(name, with_memory(replace(each.dynamo, notes=notes))))
        is_split = len(each.parts) > 1 or any(part.bucket for part in each.parts)
        for number, part in enumerate(each.parts):
            own = self._names[part] = f"{name}.bucket_{number}" if is_split else name
            stages = explained_stages(part, part.bucket if is_split else each.dynamo)
            added += [self._add(f"{own}.{stage}", program) for stage, program in stages.items()]
        if each.is_cached:
            self._notes.append(
                f"A cache hid the forward and backward graphs of {name}. {_CURE_FOR_CACHES}"
            )
        if added and each.process == next(iter(self._latest)):
            self._compiled.append(added[0])
        return added[0] if added else ""

    def _suffix(self, process: str) -> str:
        return f"_{process}" if self._names_processes and process else ""

    def _add(self, wish: str, program: Program) -> str:
        name = _unused(wish, self._programs)
        self._programs[name] = renamed(program, name)
        return name

    def _add_step(self, wish: str, before: Program, after: Program, follows: str) -> None:
        name = _unused(wish, self._steps)
        self._steps[name] = PassStep(name, before, after, follows)


def _why_again(each: Compilation) -> str:
    return f"{each.function or 'graph'}{FAILED_GUARD}{each.guards[0].text}"


def _card_of_recompilation(each: Compilation, after: str) -> Break:
    others = (
        f"or this: {guard.text}" + (f", at {guard.source.position}" if guard.source else "")
        for guard in each.guards[1:]
    )
    source = each.guards[0].source
    return Break(after, _why_again(each), source, "recompiled", details=tuple(others))
