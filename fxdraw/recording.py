"""fxdraw.record: every graph that torch.compile and your own passes make."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Container, Iterator, Mapping
from types import MappingProxyType
from typing import Any

import torch
from torch import fx

from fxdraw.capture.compile import hooks as compile_hooks
from fxdraw.capture.compile.snapshot import snapshot
from fxdraw.diffing import Diff
from fxdraw.drawing import Drawing, draw
from fxdraw.errors import InputError, one_line, warn
from fxdraw.export.formats import canonical
from fxdraw.export.viewer.page import to_html
from fxdraw.graph.model import Break, Graph, Program, Source
from fxdraw.render.request import Settings
from fxdraw.saveable import Saveable


def record() -> Recording:
    """Use as `with fxdraw.record() as run:`, then `run.save("run.html")`."""
    return Recording()


def rank_suffix() -> str:
    distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
    return f"_rank{torch.distributed.get_rank()}" if distributed else ""


class Recording(Saveable):
    """What happened inside a `with fxdraw.record()` block.

    Attributes:
        breaks: Each graph break, with `reason` and `source` (`file`, `line`, `code`).
        recompilations: For each, the function's name and the reason.
        steps: For each step or pass that changed its graph, the Diff, by name.
        notes: Sentences on what a cache hid.
    """

    def __init__(self) -> None:
        self._log, self._exit = _Log(), contextlib.ExitStack()
        self.breaks, self.recompilations = self._log.breaks, self._log.recompilations
        self.steps, self.notes = self._log.steps, self._log.notes
        self._last_step: Program | None = None

    def __enter__(self) -> Recording:
        self._exit.enter_context(compile_hooks.listening(self._log))
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()
        self._log.settle_recompilation()
        self._log.warn_of_failures()

    @property
    def graphs(self) -> Mapping[str, Graph]:
        """In order, named after the function and stage: forward_0, forward_0.backward."""
        return MappingProxyType({name: p.graphs[0] for name, p in self._log.programs.items()})

    def step(self, name: str, graph_module: Any) -> None:
        """Add a snapshot of a GraphModule or an ExportedProgram, to compare with the one before."""
        with self._log.guarded():
            if not hasattr(graph_module, "graph"):
                raise InputError(f"step {name!r} is a {type(graph_module).__name__}, not a graph.")
            own = _unused(str(name), self._log.programs)
            program = self._log.programs[own] = draw(graph_module, name=own)._program
            if self._last_step:
                self._log.add_step(own, self._last_step, program)
            else:
                self._log.pages.append(Drawing(program, {}))
            self._last_step = program
        self._log.warn_of_failures()

    @property
    def _name(self) -> str:
        return "recording"

    def _overview(self) -> Drawing:
        """Dynamo's graphs with the breaks between them or, without any, the last step."""
        log = self._log
        programs = [log.programs[name] for name in log.compiled] or [*log.programs.values()][-1:]
        graphs = tuple(graph for each in programs for graph in each.graphs) or (Graph("", ()),)
        roots = tuple(each.name for each in programs) or ("",)
        notes = [*log.notes, *["Nothing was recorded."] * (not programs)]
        notes += ["Dashed arrows show the order of compilation."] * (len(roots) > 1)
        notes += [f"The last step, {roots[0]}."] * bool(programs and not log.compiled)
        notes += [f"Graph break before any graph: {b.reason}" for b in log.breaks if not b.after]
        if others := [page._name for page in log.pages if page._name not in roots]:
            more = f" and {len(others) - 12} more" * (len(others) > 12)
            notes.append(f"Also recorded: {', '.join(others[:12])}{more}.")
        return Drawing(Program(self._name, graphs, roots, "dynamo", (*notes,), (*log.cards,)), {})

    def _render(self, format: str, settings: Settings) -> bytes:
        if canonical(format) != "html":
            return self._overview()._render(format, settings)
        return to_html([page._document() for page in (self._overview(), *self._log.pages)])

    def _parts(self) -> dict[str, Drawing]:
        graphs = {name: Drawing(program, {}) for name, program in self._log.programs.items()}
        parts = graphs | {f"{name}.diff": step for name, step in self.steps.items()}
        return {name + rank_suffix(): part for name, part in parts.items()}

    def __repr__(self) -> str:
        counts = f"{len(self.graphs)} graphs, {len(self.breaks)} breaks, {len(self.steps)} steps"
        return " ".join([f"<Recording: {counts}>", *self.notes])


def _unused(wish: str, taken: Container[str]) -> str:
    name, count = wish, 1
    while name in taken:
        count += 1
        name = f"{wish} ({count})"
    return name


class _Log:
    """The listener. Whatever goes wrong in it must not reach the compiler."""

    def __init__(self) -> None:
        self.programs: dict[str, Program] = {}
        #: The names of Dynamo's own graphs.
        self.compiled: list[str] = []
        self.breaks: list[Break] = []
        #: What stands between the graphs of the overview.
        self.cards: dict[Break, None] = {}
        self.recompilations: list[tuple[str, str]] = []
        self.steps: dict[str, Diff] = {}
        self.notes: list[str] = []
        self.pages: list[Drawing] = []
        self._failures: dict[str, None] = {}
        self._before: dict[int, list[Program]] = {}
        self._subject = self._recompiling = ""

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._failures[one_line(error)] = None

    def warn_of_failures(self) -> None:
        """Not at once: where warnings are errors, that would stop the compiler."""
        failures, self._failures = self._failures, {}
        for failure in failures:
            warn(f"Something was not recorded: {failure}")

    def current(self) -> str:
        return self.compiled[-1] if self.compiled else "graph"

    def note(self, sentence: str) -> None:
        self.notes.append(sentence)

    def dynamo_graph(self, function: str, module: fx.GraphModule) -> None:
        count = sum(name.rpartition("_")[0] == function for name in self.compiled)
        name = _unused(f"{function}_{count}", self.programs)
        notes, self._recompiling = (self._recompiling,) * bool(self._recompiling), ""
        self._add(dataclasses.replace(snapshot(module, name), notes=notes))
        if notes and self.compiled:
            self.cards[Break(self.compiled[-1], notes[0], kind="recompiled")] = None
        self.compiled.append(name)

    def stage_graph(self, parent: str, stage: str, module: fx.GraphModule) -> None:
        self._add(snapshot(module, _unused(f"{parent}.{stage}", self.programs)))

    def _add(self, program: Program) -> None:
        self.pages.append(Drawing(program, {}))
        self.programs[program.name], self._subject = program, program.name

    def graph_break(self, reason: str, source: Source | None) -> None:
        card = Break(self.compiled[-1] if self.compiled else "", reason, source)
        self.cards[card] = None
        # A break in a callee ends the graph of each caller too, and comes again in a recompilation.
        if source is None or all(known.source != source for known in self.breaks):
            self.breaks.append(card)

    def recompiled(self, function: str, reason: str) -> None:
        self.settle_recompilation()
        self.recompilations.append((function, reason))
        self._recompiling = f"{function} again, because this no longer held: {reason}"

    def settle_recompilation(self) -> None:
        if self._recompiling:
            self._recompiling = ""
            function = self.recompilations[-1][0]
            self.note(f"A recompilation of {function} made no graph: it may have hit the limit.")

    def pass_begins(self, module: fx.GraphModule) -> None:
        self._before.setdefault(id(module), []).append(snapshot(module, "graph"))

    def pass_ends(self, name: str, module: fx.GraphModule) -> None:
        before, after = self._before[id(module)].pop(), snapshot(module, "graph")
        if before.graphs != after.graphs:
            self.add_step(f"{self._subject}: {name}" if self._subject else name, before, after)

    def add_step(self, name: str, before: Program, after: Program) -> None:
        name = _unused(name, self.steps)
        if changes := Diff(before, after, {}, name):
            self.steps[name] = changes
            self.pages.append(changes)
