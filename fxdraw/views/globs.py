"""Finds the modules and helper functions that `collapse`, `expand` and `focus` name."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Sequence

from fxdraw.analysis.nesting import Enclosure
from fxdraw.errors import UnknownNameError, nearest
from fxdraw.graph.ops import short_class
from fxdraw.views.view_graph import ViewNode

_NO_MODULES = 'The graph has no modules. If the model has some, try capture="run".'


def modules_of(node: ViewNode) -> list[Enclosure]:
    """Return the modules and helpers around a node, outermost first, then its own module."""
    around = [enclosure for enclosure in node.place if enclosure.is_call]
    return [*around, node.module] if node.module else around


def matching_paths(option: str, globs: Sequence[str], nodes: Iterable[ViewNode]) -> set[str]:
    """Return the paths of the calls that the globs match.

    A ModuleList is never called, so it stands for its modules. A function's bare name stands for
    all its calls.

    Raises:
        UnknownNameError: A glob matches nothing.
    """
    calls = {module for node in nodes for module in modules_of(node)} if globs else set()
    called = {each.path for each in calls}
    found = set()
    for glob in globs:
        hits = {path for path in called if any(_match(p, glob) for p in _names(path, called))}
        hits |= {each.path for each in calls if each.kind != "module" and each.title == glob}
        if not hits:
            raise UnknownNameError(f"{option}={glob!r} matches no module. {_hint(glob, calls)}")
        found |= hits
    return found


def _hint(glob: str, calls: set[Enclosure]) -> str:
    if not calls:
        return _NO_MODULES
    if of_class := [each.path for each in calls if short_class(each.title) == glob]:
        return f"It is a class, and globs match paths, such as {min(of_class)!r}."
    called = {each.path for each in calls}
    known = sorted({name for path in called for name in _names(path, called)})
    return f"Nearest: {nearest(glob, known)}."


def _names(path: str, called: set[str]) -> list[str]:
    names = [path]
    while (parent := names[-1].rpartition(".")[0]) and parent not in called:
        names.append(parent)
    return names


def _match(path: str, glob: str) -> bool:
    # "*.mlp" also means an "mlp" at the top.
    return path == glob or fnmatch.fnmatchcase(path, glob) or fnmatch.fnmatchcase(f".{path}", glob)
