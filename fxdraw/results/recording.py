"""Recording: every graph that torch.compile and your own passes make.

A recording that was loaded needs no torch, so only a live one imports it.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from typing_extensions import Unpack

from fxdraw.analysis.compiled.collector import Collector, Snapshot
from fxdraw.analysis.compiled.history import compilations_of, history_of
from fxdraw.analysis.compiled.overview import overview_of
from fxdraw.analysis.compiled.report import distinct_breaks, failures_among, report_of
from fxdraw.analysis.disclosure import disclosed_history
from fxdraw.errors import InputError, one_line, warn
from fxdraw.export.formats import canonical
from fxdraw.graph import json_io
from fxdraw.graph.file_paths import with_short_paths
from fxdraw.graph.formatting import counted
from fxdraw.graph.history import History
from fxdraw.graph.model import Annotation, Break, Graph, Kernel
from fxdraw.render.request import Settings
from fxdraw.results.diff import Diff
from fxdraw.results.drawing import UNNAMED, Drawing
from fxdraw.support.lookup import ByName
from fxdraw.support.terminal_text import visible, visible_lines
from fxdraw.viewer.document import Page
from fxdraw.viewer.html_file import to_html
from fxdraw.views.annotations import annotated
from fxdraw.views.options import View, ViewOptions

if TYPE_CHECKING:
    from fxdraw.capture.compile.listener import Listener


def rank_suffix() -> str:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return f"_rank{distributed.get_rank()}"
    return ""


class Recording(Drawing):
    """What torch.compile did: within a `with fxdraw.record()` block, or according to a log.

    As a `Drawing` it is the overview: Dynamo's graphs, with the breaks between them. Saved as HTML
    or JSON it holds everything. Its `split()` gives each of `drawings` and `steps`. It prints as a
    report.

    Attributes:
        graphs: Each `Graph` by name, such as forward_0 and forward_0.backward.
        drawings: A `Drawing` for each of those.
        breaks: A `Break` for each place where a graph broke.
        failures: A `Break` for each compilation that raised, with its error as the `reason`.
        recompilations: For each, the function's name and the guard that came nearest to holding.
        kernels: By the name of a graph, Inductor's kernels and extern calls. Each has a `name`,
            its `code`, the names of its `nodes`, its number of `calls`, and `is_extern`.
        steps: The `Diff` of each step or pass that changed its graph, by name.
        notes: Sentences on what is missing, and why.

    Example:
        >>> def double(x):
        ...     return x * 2
        >>> with fxdraw.record() as run:
        ...     y = torch.compile(double, backend="aot_eager")(torch.ones(4))
        >>> dynamos, forward = run.drawings.values()
        >>> forward.view(color="memory").save("memory.svg").name
        'memory.svg'
    """

    def __init__(self) -> None:
        self._options, self._only = {}, None
        #: What it was loaded with, and what has been collected since.
        self._earlier, self._collector = History(), Collector()
        #: The user's own, on the overview.
        self._annotations: tuple[Annotation, ...] = ()
        self._listener: Listener | None = None
        self._exit = contextlib.ExitStack()
        self._cache: dict[str, Any] = {}

    @classmethod
    def _of(
        cls, history: History, options: Mapping[str, Any], annotations: tuple[Annotation, ...] = ()
    ) -> Recording:
        recording = cls()
        recording._earlier, recording._annotations = history, annotations
        view = View.of(options)
        recording._options = {name: getattr(view, name) for name in options}
        recording._overview()  # a name that matches nothing is an error here, not later
        return recording

    def __enter__(self) -> Recording:
        from fxdraw.capture.compile.hooks import listening
        from fxdraw.capture.compile.listener import Listener

        self._listener = self._listener or Listener(self._collector)
        self._exit.enter_context(listening(self._listener))
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()
        failures = self._listener.failures if self._listener else {}
        while failures:
            warn(f"Something was not recorded: {failures.popitem()[0]}")

    def step(self, name: str, graph_module: Any) -> None:
        """Add a snapshot of a graph, to compare with the step before. It warns if it cannot.

        Args:
            name: What to call the step, such as the name of the pass that has just run.
            graph_module: A GraphModule or an ExportedProgram.

        Example:
            >>> gm = torch.fx.symbolic_trace(lambda x: (x.sin(), x.cos())[0])
            >>> with fxdraw.record() as run:
            ...     run.step("traced", gm)
            ...     changed = gm.graph.eliminate_dead_code()
            ...     run.step("pruned", gm)
            >>> run.steps["pruned"].removed
            ['cos']
        """
        from fxdraw.capture.entry_point import capture_program

        try:
            if not hasattr(graph_module, "graph"):
                raise InputError(f"step {name!r} is a {type(graph_module).__name__}, not a graph.")
            program = Drawing(capture_program(graph_module, name=str(name)), {})._program
        except Exception as error:
            warn(f"Something was not recorded: {one_line(error)}")
        else:
            self._collector.entries.append(Snapshot(str(name), program, is_step=True))

    @property
    def graphs(self) -> Mapping[str, Graph]:
        programs = self._history().programs
        return MappingProxyType(ByName("graph", {each.name: each.graphs[0] for each in programs}))

    @property
    def drawings(self) -> Mapping[str, Drawing]:
        programs = self._history().programs
        if "drawings" not in self._cache:
            self._cache["drawings"] = {
                each.name: self._page(Drawing(each, {})) for each in programs
            }
        return MappingProxyType(ByName("graph", self._cache["drawings"]))

    @property
    def breaks(self) -> list[Break]:
        """The graph breaks. One in a callee ends each caller's graph too, and is listed once."""
        return distinct_breaks(self._history().cards)

    @property
    def failures(self) -> list[Break]:
        return failures_among(self._history().cards)

    @property
    def kernels(self) -> Mapping[str, tuple[Kernel, ...]]:
        programs = (each for each in self._history().programs if each.kernels)
        return MappingProxyType(ByName("graph", {each.name: each.kernels for each in programs}))

    @property
    def recompilations(self) -> list[tuple[str, str]]:
        return list(self._history().recompilations)

    @property
    def steps(self) -> dict[str, Diff]:
        steps = self._history().steps
        if "steps" not in self._cache:
            diffs = {step.name: Diff(step.before, step.after, {}, step.name) for step in steps}
            self._cache["steps"] = {name: self._page(each) for name, each in diffs.items() if each}
        return ByName("step that changed its graph", self._cache["steps"])

    @property
    def notes(self) -> list[str]:
        return list(self._history().notes)

    def view(self, **view: Unpack[ViewOptions]) -> Recording:
        """Return a copy with these options for the overview, and for each graph that they fit.

        Under the colourings "kernel", "saved" and "recomputed", the overview has the forward and
        backward graphs.
        """
        return Recording._of(self._history(), self._options | view, self._annotations)

    def annotate(self, name: str, values: Mapping[Any, Any]) -> Recording:
        """Return a copy with numbers or labels on some nodes of the overview."""
        others = (each for each in self._annotations if each.name != name)
        new = annotated(self._program, name, values).annotations[-1]
        return Recording._of(self._history(), self._options, (*others, new))

    def _history(self) -> History:
        collector = self._collector
        version = (
            len(collector.entries),
            len(collector.notes),
            self._listener and self._listener.version,
        )
        if self._cache.get("version") != version:
            is_new = collector.entries or collector.notes
            history = history_of(collector, self._earlier) if is_new else self._earlier
            self._cache = {"version": version, "history": history}
        return self._cache["history"]  # type: ignore[no-any-return]

    def _overview(self) -> Drawing:
        history = self._history()
        if "overview" not in self._cache:
            program = overview_of(history, self._options.get("color", ""))
            self._cache["overview"] = Drawing(
                program.with_annotations(self._annotations), self._options
            )._with_source(self._source)
        return self._cache["overview"]  # type: ignore[no-any-return]

    def _page(self, drawing: Any) -> Any:
        """Give a drawing the recording's options, less any that name what it does not have."""
        general = {k: v for k, v in self._options.items() if k not in _NAMING_OPTIONS}
        for options in self._options, general:
            with contextlib.suppress(InputError):
                return drawing.view(**options) if options else drawing
        return drawing

    # What a Drawing keeps, a recording has from its overview, since it may still grow.
    _program = property(lambda self: self._overview()._program)
    _disclosed = property(lambda self: self._overview()._disclosed)
    _view = property(lambda self: self._overview()._view)
    _tree = property(lambda self: self._overview()._tree)
    _picture = property(lambda self: self._overview()._picture)

    def _render(self, format: str, settings: Settings) -> bytes:
        if canonical(format) == "json":
            return self._as_json()
        if canonical(format) == "html":
            return to_html(self._viewer_pages(), settings)
        return self._overview()._render(format, settings)

    def _as_json(self) -> bytes:
        history = disclosed_history(self._history(), self._source)
        return json_io.dumps(self._disclosed, self._options, history)

    def _copy(self) -> Recording:
        other = super()._copy()
        other._cache = {}
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Recording:
        return self.view()

    def _viewer_pages(self) -> list[Page]:
        compilations = compilations_of(self._history())
        pages = []
        for drawing in self._overview(), *self._pages():
            is_a_stage = not isinstance(drawing, Diff)
            names = [name for name in drawing.graphs if is_a_stage and name in compilations]
            shown = drawing._with_source(self._source)
            stages = {name: compilations[name] for name in names}
            pages.append(Page(shown._tree, None, stages, shown._findings()))
        report = report_of(disclosed_history(self._history(), self._source))
        return [replace(pages[0], report=list(map(with_short_paths, report))), *pages[1:]]

    def _pages(self) -> list[Drawing]:
        """List each graph, and then its passes. A step's diff stands for its graph."""
        steps, follows = self.steps, {step.name: step.follows for step in self._history().steps}
        pages: dict[str, list[Drawing]] = {"": []}
        pages |= {name: [] if name in follows else [each] for name, each in self.drawings.items()}
        for name, changes in steps.items():
            pages.get(follows[name], pages[""]).append(changes)
        return [page for group in pages.values() for page in group]

    def split(self) -> dict[str, Drawing]:
        """Return each graph, and each step as "name.diff", with any rank in the name."""
        parts = {**self.drawings, **{f"{name}.diff": each for name, each in self.steps.items()}}
        suffix = "" if self._collector.is_empty else rank_suffix()
        return ByName("graph", {name + suffix: part for name, part in parts.items()})

    def __getstate__(self) -> dict[str, Any]:
        return {"json": self._as_json()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "json" in state:
            saved = json_io.loads_document(state["json"])
            loaded = Recording._of(saved.history or History(), saved.view, saved.own_annotations)
        else:
            loaded = Recording._of(state["_log"].history(), {})
        vars(self).update(vars(loaded))

    def __str__(self) -> str:
        return visible_lines(with_short_paths("\n".join(report_of(self._history()))))

    def __repr__(self) -> str:
        parts = {"graph": self.graphs, "break": self.breaks, "step": self.steps}
        parts |= {"failure": self.failures} if self.failures else {}
        counts = ", ".join(counted(len(each), noun) for noun, each in parts.items())
        return visible(with_short_paths(" ".join([f"<Recording: {counts}>", *self.notes])))


_NAMING_OPTIONS = ("color", *UNNAMED)
