"""Drawing: captured graphs, and one way of looking at them."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Collection, Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeVar

from fxdraw.analysis.profile.faults import fault_marks
from fxdraw.dot.dot_graph import DotGraph
from fxdraw.dot.figure_graph import figure_to_dot
from fxdraw.dot.picture_graph import picture_to_dot
from fxdraw.errors import CaptureError, InputError, UnknownNameError, nearest
from fxdraw.export import formats
from fxdraw.export.viewer.document import Page
from fxdraw.garbage import collector_paused
from fxdraw.graph import json_form
from fxdraw.graph.consistency import check_program
from fxdraw.graph.model import Graph, Program
from fxdraw.notebook import picture_bundle
from fxdraw.render.limits import check_size
from fxdraw.render.request import Settings
from fxdraw.saveable import Saveable
from fxdraw.views.annotations import annotated
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.compose import compose
from fxdraw.views.figure.compose import compose_figure
from fxdraw.views.options import COLORINGS, View
from fxdraw.views.picture import Picture

if TYPE_CHECKING:
    import graphviz

_UNNAMED = dict.fromkeys(("collapse", "expand", "focus", "around"))
#: The properties that a drawing works out from its view, and keeps.
_CACHED = ("_tree", "_picture")
_Self = TypeVar("_Self", bound="Drawing")


def draw(
    model: Any,
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    capture: str = "auto",
    dynamic_shapes: Any = None,
    backward: bool = False,
    **view: Any,
) -> Drawing:
    """Capture a model, without changing it, as a picture that fits a page.

        fxdraw.draw(model, torch.zeros(1, 3, 224, 224)).save("model.svg")

    Args:
        model: A module, a function, a GraphModule or an ExportedProgram.
        args: A tuple of positional inputs, a mapping of keyword inputs, or one input.
        kwargs: More keyword inputs.
        name: The drawing's name; by default the model's class.
        capture: "symbolic", "export", "run", "dynamo", "make_fx", or "auto" to try them in turn.
        dynamic_shapes: As torch.export takes it. A dimension may also be just its name.
        backward: Also draw the backward pass.
        **view: The options in docs/views.md.

    Raises:
        CaptureError: No method took the model. If the model fails, `.drawing` shows where.
    """
    from fxdraw.capture.automatic import capture_program  # saved graphs need no torch

    View.of(view)  # before the capture, which may take long
    with _drawn_up_to_failure(view):
        program = capture_program(
            model,
            args,
            kwargs,
            name=name,
            capture=capture,
            dynamic_shapes=dynamic_shapes,
            backward=backward,
        )
    return Drawing(program, view)


def figure(
    model: Any, args: Any = (), kwargs: Mapping[str, Any] | None = None, **options: Any
) -> Drawing:
    """An architecture diagram for a paper: an overview, and a panel for each kind of block.

        fxdraw.figure(model, torch.zeros(1, 3, 224, 224)).save("model.pdf")

    It is `draw` with `detail="figure"` and `capture="run"`, and takes the same arguments. What one
    run cannot give (no inputs, `dynamic_shapes`, `backward`) is captured as `draw` would.

    Raises:
        CaptureError: The model fails. `.drawing` shows where.
    """
    has_inputs = kwargs is not None or not (isinstance(args, tuple) and not args)
    can_run = has_inputs and options.get("dynamic_shapes") is None and not options.get("backward")
    is_a_graph = hasattr(model, "graph_signature") or hasattr(model, "recompile")
    options.setdefault("detail", "figure")
    options.setdefault("capture", "run" if can_run and not is_a_graph else "auto")
    return draw(model, args, kwargs, **options)


@contextlib.contextmanager
def _drawn_up_to_failure(view: Mapping[str, Any]) -> Iterator[None]:
    """Gives a CaptureError its drawing, if the model itself failed."""
    from fxdraw.capture.attempt import ModelFailed
    from fxdraw.capture.read.functions import with_functions

    try:
        yield
    except CaptureError as error:
        failed = error.__cause__
        if isinstance(failed, ModelFailed):
            marks = fault_marks(failed.program, failed.node, [str(failed)], {})
            notes = (*failed.program.notes, f"It ends at {failed.node}, where the model fails.")
            program = dataclasses.replace(with_functions(failed.program), marks=marks, notes=notes)
            # The view may name what comes after the failure, and a recursion nests too deeply.
            for options in view, {**view, **_UNNAMED, "color": "family"}:
                with contextlib.suppress(InputError):
                    error.drawing = error.drawing or Drawing(program, options)
            error.__cause__ = None  # the message says it, and a traceback would say it again
        raise


class Drawing(Saveable):
    """A snapshot that holds no tensor or module. Get one from `draw` or `load`."""

    # Release 1's pickles call this constructor, so it keeps these arguments.
    def __init__(
        self, program: Program, options: Mapping[str, Any], only: str | None = None
    ) -> None:
        check_size(nodes=check_program(program))
        self._program, self._view, self._only = program, View.of(options), only
        self._options = {name: getattr(self._view, name) for name in options}
        colorings = [*COLORINGS, *(annotation.name for annotation in program.annotations)]
        if self._view.color not in colorings:
            raise UnknownNameError(
                f"color={self._view.color!r} is no colouring. "
                f"Nearest: {nearest(str(self._view.color), colorings)}."
            )
        if self._view.around is not None or self._view.names_modules:
            self._tree  # noqa: B018 - a name that matches nothing is an error here, not later

    @property
    def graphs(self) -> Mapping[str, Graph]:
        """Every captured graph by name, whatever the view hides."""
        return MappingProxyType({graph.name: graph for graph in self._program.graphs})

    def view(self: _Self, **view: Any) -> _Self:
        """The same graphs with these options changed. Nothing is captured or compared again."""
        return self._redrawn(self._program, self._options | view)

    def annotate(self: _Self, name: str, values: Mapping[Any, Any]) -> _Self:
        """A drawing with numbers or labels on some nodes. `view(color=name)` shows them."""
        return self._redrawn(annotated(self._program, name, values), self._options)

    def _redrawn(self: _Self, program: Program, options: Mapping[str, Any]) -> _Self:
        """Another of its own class, so that a Diff or a Profile keeps its results."""
        other = object.__new__(type(self))
        vars(other).update({k: v for k, v in vars(self).items() if k not in _CACHED})
        Drawing.__init__(other, program, options, self._only)
        return other

    def to_pydot(self) -> DotGraph:
        """A new pydot graph, to edit before rendering."""
        return (figure_to_dot if self._is_figure else picture_to_dot)(self._picture, self._view)

    def to_graphviz(self) -> graphviz.Source:
        """For the `graphviz` package, which renders with an installed Graphviz."""
        import graphviz

        return graphviz.Source(self.to_pydot().to_string())

    def to_tensorboard(self, writer_or_logdir: Any) -> None:
        """Add the raw graph to a SummaryWriter's run, or to the run in a folder."""
        from fxdraw.export.tensorboard_log import write_graph  # an extra

        write_graph(self._program, writer_or_logdir, scopes=self._options.get("scopes", True))

    def _with_notes(self, notes: tuple[str, ...]) -> Drawing:
        program = dataclasses.replace(self._program, notes=(*self._program.notes, *notes))
        return Drawing(program, self._options, self._only)

    def _parts(self) -> dict[str, Drawing]:
        """Each graph alone. Those in which the view's globs match nothing go without them."""
        parts = {}
        for name in self.graphs:
            try:
                parts[name] = Drawing(self._program, self._options, name)
            except UnknownNameError:
                parts[name] = Drawing(self._program, self._options | _UNNAMED, name)
        return parts

    def _render(self, format: str, settings: Settings) -> bytes:
        content = formats.Content(
            self._program.part(self._only) if self._only else self._program,
            self._options_of_part() if self._only else self._options,
            self._view.compact,
            lambda: self._tree,
            lambda: self._picture,
            self.to_pydot,
            lambda: Page(self._tree, self._only),
            settings,
        )
        return formats.write(format, content)

    def _options_of_part(self) -> dict[str, Any]:
        """The others may name modules and nodes that one graph alone does not have."""
        return {name: value for name, value in self._options.items() if name == "scopes"}

    @property
    def _name(self) -> str:
        return self._program.name

    @functools.cached_property
    def _tree(self) -> BoxTree:
        with collector_paused():
            return BoxTree(self._program, self._view, self._only)

    @functools.cached_property
    def _picture(self) -> Picture:
        with collector_paused():
            return (compose_figure if self._is_figure else compose)(self._tree)

    @property
    def _is_figure(self) -> bool:
        return self._view.detail == "figure"

    def _repr_mimebundle_(
        self, include: Collection[str] | None = None, exclude: Collection[str] | None = None
    ) -> dict[str, str]:
        if self._is_figure:  # it is meant to be seen whole
            return picture_bundle(repr(self), self.render("svg"), include, exclude)
        return super()._repr_mimebundle_(include, exclude)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle carries the JSON form, so that it depends on no internal class."""
        return {"json": json_form.dumps(self._program, self._options), "only": self._only}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Drawing.__init__(self, *json_form.loads(state["json"]), state["only"])

    def __repr__(self) -> str:
        nodes = sum(len(graph.nodes) for graph in self._program.graphs)
        graphs = f" in {len(self.graphs)} graphs" if len(self.graphs) > 1 else ""
        return (
            f"<Drawing of {self._program.name}: {nodes:,} nodes{graphs} ({self._program.method})>"
        )
