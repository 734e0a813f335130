"""A pydot graph that renders through fxdraw and shows itself in Jupyter."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

import pydot

from fxdraw.display.notebook import mime_bundle
from fxdraw.dot.escape import identifier
from fxdraw.dot.text import dot_text, with_defaults
from fxdraw.render.engines import render
from fxdraw.render.limits import check_size
from fxdraw.render.request import Engine, LayoutName, Request, Settings
from fxdraw.support.files import AnyPath, write_whole

# Kept in obj_dict, the only state that pydot carries through pickle and deepcopy.
_SETTINGS = "fxdraw_settings"
_DEFAULTS = "fxdraw_defaults"


class DotGraph(pydot.Dot):
    """A `pydot.Dot` whose `create_*` and `write_*` methods need no installed Graphviz."""

    @classmethod
    def adopt(cls, dot: pydot.Dot) -> DotGraph:
        """Wrap a pydot graph as a DotGraph. Edits to either show in both."""
        if isinstance(dot, cls):
            return dot
        adopted = cls(obj_dict=dot.obj_dict)
        adopted.prog, adopted.shape_files = dot.prog, dot.shape_files
        return adopted

    def configure(
        self,
        *,
        engine: Engine | None = None,
        timeout: float | None = None,
        layout: LayoutName | None = None,
    ) -> DotGraph:
        """Choose how this graph is rendered, as for `Drawing.render`, and return it.

        Raises:
            InputError: A value is not among the choices.
        """
        given = {"engine": engine, "timeout": timeout, "layout": layout}
        chosen = self.obj_dict.get(_SETTINGS, {}) | {
            k: v for k, v in given.items() if v is not None
        }
        Settings.resolve(**chosen)  # report a bad value here, not at the next render
        self.obj_dict[_SETTINGS] = chosen
        return self

    def set_base_style(self, *, node: dict[str, str], edge: dict[str, str]) -> None:
        """Set defaults that get_node_list() does not list, since callers expect only nodes."""
        self.obj_dict[_DEFAULTS] = {"node": node, "edge": edge}

    def to_string(self, indent: Any = "", indent_level: int = 0, inline: bool = False) -> str:
        defaults = self.obj_dict.get(_DEFAULTS, {})
        if indent or inline:
            text = super().to_string(indent, indent_level, inline)
            return with_defaults(text, defaults)
        return dot_text(self, defaults)

    def create(  # type: ignore[override]  # pydot declares str but returns bytes
        self,
        prog: Sequence[str] | str | None = None,
        format: str = "ps",
        encoding: str | None = None,
    ) -> bytes:
        """Render the graph as it now stands. DOT always reaches Graphviz as UTF-8."""
        check_size(**_size(self.obj_dict))
        folders = tuple(os.path.dirname(os.path.abspath(file)) for file in self.shape_files)
        request = Request.of(self.to_string().encode(), format, prog or self.prog, folders)
        return render(request, Settings.resolve(**self.obj_dict.get(_SETTINGS, {})))

    def write(
        self,
        path: AnyPath,
        prog: Sequence[str] | str | None = None,
        format: str = "raw",
        encoding: str | None = None,
    ) -> bool:
        """Write the file whole or not at all."""
        if format == "raw":
            write_whole(path, self.to_string().encode(encoding or "utf-8"))
        else:
            write_whole(path, self.create(prog, format))
        return True

    if TYPE_CHECKING:  # pydot makes create_svg, write_png and their kin at run time

        def __getattr__(self, name: str) -> Callable[..., Any]: ...

    def get_node(self, name: str) -> list[pydot.Node]:
        """Find nodes as pydot does, and also by the plain name of an id that was quoted."""
        return super().get_node(self._stored_id(name))

    def get_edge(self, src_or_list: Any, dst: Any = None) -> list[pydot.Edge]:
        ends = src_or_list if dst is None else (src_or_list, dst)
        return super().get_edge(ends) or super().get_edge([self._stored_id(end) for end in ends])

    def add_node(self, graph_node: pydot.Node) -> None:
        # pydot's own add_node goes through get_node, whose fallback would mislead it.
        pydot.Graph(obj_dict=self.obj_dict).add_node(graph_node)

    def _stored_id(self, name: Any) -> Any:
        known = name in self.obj_dict["nodes"] or not isinstance(name, str)
        return name if known else identifier(name)

    def __repr__(self) -> str:
        edges = sum(map(len, self.obj_dict["edges"].values()))
        return f"<dot graph {self.get_name()}: {len(self.obj_dict['nodes'])} nodes, {edges} edges>"

    def _repr_mimebundle_(
        self, include: Collection[str] | None = None, exclude: Collection[str] | None = None
    ) -> dict[str, str]:
        picture = str(self.get_name()), self.create(format="svg")
        return mime_bundle(repr(self), [picture], include, exclude)


def _size(graph: dict[str, Any]) -> dict[str, int]:
    """Count nodes, edges and nesting without recursion, before pydot recurses."""
    nodes, edges, nesting, level = set(), 0, -1, [graph]
    while level:
        nesting += 1
        for each in level:
            nodes.update(each["nodes"])
            edges += len(each["edges"])
        level = [inner for each in level for same in each["subgraphs"].values() for inner in same]
    return {"nodes": len(nodes), "edges": edges, "nesting": nesting}
