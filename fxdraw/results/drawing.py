"""Drawing: captured graphs, and one way of looking at them."""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeVar

from typing_extensions import Unpack

from fxdraw.analysis.disclosure import SourceMode, disclosed
from fxdraw.display.notebook import picture_bundle
from fxdraw.dot.dot_graph import DotGraph
from fxdraw.dot.figure_graph import figure_to_dot
from fxdraw.dot.picture_graph import picture_to_dot
from fxdraw.errors import InputError, UnknownNameError, nearest
from fxdraw.export import formats
from fxdraw.figures.compose import compose_figure
from fxdraw.figures.fitting import warn_if_illegible
from fxdraw.graph import json_io
from fxdraw.graph.findings import Findings
from fxdraw.graph.model import Graph, Program
from fxdraw.graph.validation import check_program
from fxdraw.render.limits import check_size
from fxdraw.render.request import Settings
from fxdraw.results.saveable import Saveable
from fxdraw.support.garbage import collector_paused
from fxdraw.support.lookup import ByName
from fxdraw.support.terminal_text import visible
from fxdraw.viewer.document import Page
from fxdraw.views.annotations import annotated
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.compose import compose
from fxdraw.views.options import COLORINGS, NAMING_MODULES, View, ViewOptions
from fxdraw.views.picture import Picture
from fxdraw.views.training import GRAD, TRAINABLE, with_trainable

if TYPE_CHECKING:
    import graphviz

#: Unsets the options that name a module or a node.
UNNAMED = dict.fromkeys((*NAMING_MODULES, "around"))
#: The properties that a drawing works out from its view, and keeps.
_CACHED = ("_disclosed", "_tree", "_picture")
_Self = TypeVar("_Self", bound="Drawing")


class Drawing(Saveable):
    """Captured graphs, and one way of looking at them. Get one from `draw`, `figure` or `load`.

    It is a snapshot that holds no tensor or module, so it is small and can be pickled. At the end
    of a notebook's cell it shows the viewer.

    Attributes:
        graphs: Every captured `Graph` by name, whatever the view hides.

    Example:
        >>> drawing = fxdraw.draw(nn.Sequential(nn.Linear(4, 8), nn.ReLU()), torch.ones(4))
        >>> list(drawing.graphs)
        ['Sequential']
    """

    #: How much of the user's code its pictures and files hold.
    _source: SourceMode = "lines"

    # Release 1's pickles call this constructor, so it keeps these arguments.
    def __init__(
        self, program: Program, options: Mapping[str, Any], only: str | None = None
    ) -> None:
        check_size(nodes=check_program(program))
        self._program, self._view, self._only = program, View.of(options), only
        self._options = {name: getattr(self._view, name) for name in options}
        colorings = [*COLORINGS, *(annotation.name for annotation in program.annotations)]
        if self._view.color == TRAINABLE and TRAINABLE not in colorings:
            self._program = with_trainable(program)
        elif self._view.color == GRAD and GRAD not in colorings:
            raise InputError('color="grad" needs gradients: use fxdraw.profile with backward=True.')
        elif self._view.color not in colorings:
            raise UnknownNameError(
                f"color={self._view.color!r} is no colouring. "
                f"Nearest: {nearest(str(self._view.color), [*colorings, TRAINABLE])}."
            )
        if self._view.around is not None or self._view.names_modules:
            self._tree  # noqa: B018 - a name that matches nothing is an error here, not later

    @property
    def graphs(self) -> Mapping[str, Graph]:
        """Every captured graph by name, whatever the view hides."""
        graphs = {graph.name: graph for graph in self._program.graphs}
        return MappingProxyType(ByName("graph", graphs))

    def view(self: _Self, **view: Unpack[ViewOptions]) -> _Self:
        """Look at the same graphs in another way. Nothing is captured or compared again.

        Args:
            **view: The `ViewOptions` to change. The others stay as they are.

        Returns:
            A new drawing of the same class.

        Raises:
            InputError: An option does not exist, or names no module, node or colouring.

        Example:
            >>> drawing = fxdraw.draw(nn.Linear(4, 2), torch.ones(4))
            >>> drawing.view(direction="LR", theme="dark").save("dark.svg").name
            'dark.svg'
        """
        return self._redrawn(self._program, self._options | view)

    def annotate(self: _Self, name: str, values: Mapping[Any, Any]) -> _Self:
        """Put your own numbers or labels on nodes or modules. `view(color=name)` shows them.

        Args:
            name: What to call them. It replaces an annotation of the same name.
            values: A number or a string for each key, which is a node, its name or a module's path.
                A module's number stands in for the sum of the numbers within it.

        Returns:
            A new drawing of the same class.

        Raises:
            InputError: A key names nothing, or a value is neither a number nor a string.

        Example:
            >>> drawing = fxdraw.draw(lambda x: x.sin().exp(), torch.ones(4))
            >>> timed = drawing.annotate("ms", {"sin": 0.2, "exp": 1.5}).view(color="ms")
            >>> b"ms: 1.5" in timed.render("svg")
            True
        """
        return self._redrawn(annotated(self._program, name, values), self._options)

    def _redrawn(self: _Self, program: Program, options: Mapping[str, Any]) -> _Self:
        other = self._copy()
        Drawing.__init__(other, program, options, self._only)
        return other

    def _with_source(self: _Self, source: SourceMode) -> _Self:
        if source == self._source:
            return self
        other = self._copy()
        other._source = source
        return other

    def _copy(self: _Self) -> _Self:
        """Return a copy of the same class, so that a Diff or a Profile keeps its results."""
        other = object.__new__(type(self))
        vars(other).update({k: v for k, v in vars(self).items() if k not in _CACHED})
        return other

    def __copy__(self: _Self) -> _Self:
        """Keep the whole functions, which a pickle would leave out."""
        return self._copy()

    def __deepcopy__(self: _Self, memo: dict[int, Any]) -> _Self:
        other = self._copy()
        vars(other).update(copy.deepcopy(vars(other), memo))
        return other

    def to_pydot(self) -> DotGraph:
        """Make a new `pydot.Dot` of the picture, to edit before rendering.

        Example:
            >>> dot = fxdraw.draw(nn.Linear(4, 2), torch.ones(4)).to_pydot()
            >>> dot.set("label", "My own caption")
            >>> b"My own caption" in dot.create_svg()
            True
        """
        warn_if_illegible(self._picture, self._view)
        return (figure_to_dot if self._is_figure else picture_to_dot)(self._picture, self._view)

    def to_graphviz(self) -> graphviz.Source:
        """Give the picture to the `graphviz` package, which renders with an installed Graphviz.

        Example:
            >>> fxdraw.draw(nn.Linear(4, 2), torch.ones(4)).to_graphviz().source[:7]
            'digraph'
        """
        import graphviz

        return graphviz.Source(self.to_pydot().to_string())

    def to_tensorboard(self, writer_or_logdir: Any) -> None:
        """Add the graph, with every node, to the Graphs tab of a TensorBoard run.

        Args:
            writer_or_logdir: A `SummaryWriter`, or the folder of the run.

        Raises:
            ImportError: The extra `tensorboard` is not installed.

        Example:
            >>> fxdraw.draw(nn.Linear(4, 2), torch.ones(4)).to_tensorboard("runs/linear")
        """
        from fxdraw.export.tensorboard_log import write_graph  # an extra

        write_graph(self._disclosed, writer_or_logdir, scopes=self._options.get("scopes", True))

    def split(self) -> dict[str, Drawing]:
        """Make a drawing of each graph alone, such as each branch of a `cond`.

        Returns:
            The drawings by the names of their graphs. Each keeps the view options, except those
            that name a module or a node which it does not have.

        Example:
            >>> def gate(x):
            ...     return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
            >>> list(fxdraw.draw(gate, torch.ones(4)).split())
            ['gate', 'gate_true_graph_0', 'gate_false_graph_0']
        """
        parts: dict[str, Drawing] = ByName("graph", {})
        for name in self.graphs:
            try:
                parts[name] = Drawing(self._program, self._options, name)
            except UnknownNameError:
                parts[name] = Drawing(self._program, self._options | UNNAMED, name)
        return parts

    def _render(self, format: str, settings: Settings) -> bytes:
        content = formats.Content(
            self._disclosed.part(self._only) if self._only else self._disclosed,
            self._options_of_part() if self._only else self._options,
            self._view,
            lambda: self._tree,
            lambda: self._picture,
            self.to_pydot,
            lambda: Page(self._tree, self._only, findings=self._findings()),
            settings,
            self._findings,
        )
        return formats.write(format, content)

    def _findings(self) -> Findings | None:
        """Return what a Diff or a Profile holds beside its picture, as it may be saved."""
        return None

    def _take_findings(self, findings: Any) -> None:
        """Take back what `_findings` gave."""

    @classmethod
    def _restored(cls: type[_Self], saved: json_io.Saved) -> _Self:
        drawing = object.__new__(cls)
        drawing._take_findings(saved.findings)
        Drawing.__init__(drawing, saved.program, saved.view)
        return drawing

    def _options_of_part(self) -> dict[str, Any]:
        """Return the options that name no module or node, which one graph alone may lack."""
        return {name: value for name, value in self._options.items() if name == "scopes"}

    @property
    def _name(self) -> str:
        return self._program.name

    @functools.cached_property
    def _disclosed(self) -> Program:
        """The program as it may leave the process. Nothing is written from `_program` itself."""
        with collector_paused():
            return disclosed(self._program, self._source)

    @functools.cached_property
    def _tree(self) -> BoxTree:
        with collector_paused():
            return BoxTree(self._disclosed, self._view, self._only)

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
        document = json_io.dumps(self._disclosed, self._options, self._findings())
        return {"json": document, "only": self._only}

    def __setstate__(self, state: dict[str, Any]) -> None:
        saved = json_io.loads_document(state["json"])
        if saved.findings:
            self._take_findings(saved.findings)
        Drawing.__init__(self, saved.program, saved.view, state["only"])

    def __repr__(self) -> str:
        program = self._program.part(self._only) if self._only else self._program
        nodes = sum(len(graph.nodes) for graph in program.graphs)
        graphs = f" in {len(program.graphs)} graphs" if len(program.graphs) > 1 else ""
        return visible(f"<Drawing of {program.name}: {nodes:,} nodes{graphs} ({program.method})>")


def with_notes(drawing: Drawing, notes: Sequence[str]) -> Drawing:
    """Return the drawing with more sentences in its caption."""
    program = dataclasses.replace(drawing._program, notes=(*drawing._program.notes, *notes))
    return drawing._redrawn(program, drawing._options)
