"""Finds what a selector names: a glob of paths, a class's name, or a function's name."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from fxdraw.analysis.nesting import Enclosure
from fxdraw.errors import UnknownNameError, nearest
from fxdraw.graph.ops import op_name, short_class
from fxdraw.views.view_graph import ViewNode

_NO_MODULES = 'The graph has no modules. If the model has some, try capture="run".'


@dataclass
class Selection:
    #: Those of calls of modules and helper functions.
    paths: set[str] = field(default_factory=set)
    #: Calls of torch's functions, and the model's inputs and outputs.
    ops: set[ViewNode] = field(default_factory=set)

    @property
    def keys(self) -> list[str | ViewNode]:
        return [*self.paths, *self.ops]

    def holds(self, node: ViewNode) -> bool:
        return node in self.ops or any(each.path in self.paths for each in modules_of(node))


def modules_of(node: ViewNode) -> list[Enclosure]:
    """Return the modules and helpers around a node, outermost first, then its own module."""
    around = [enclosure for enclosure in node.place if enclosure.is_call]
    return [*around, node.module] if node.module else around


def matching_paths(option: str, selectors: Sequence[str], nodes: Iterable[ViewNode]) -> set[str]:
    """Return the paths of the calls that selectors name, for an option that cannot take an op."""
    return select(option, selectors, nodes, takes_ops=False).paths


def select(
    option: str, selectors: Sequence[str], nodes: Iterable[ViewNode], *, takes_ops: bool = True
) -> Selection:
    """Find what some selectors name. A ModuleList is never called, so it stands for its modules.

    Raises:
        UnknownNameError: A selector matches nothing.
    """
    found, every = Selection(), list(nodes) if selectors else []
    calls = {module for node in every for module in modules_of(node)}
    called = {each.path for each in calls}
    named = {node: name for node in every if takes_ops and (name := _own_name(node))}
    for selector in selectors:
        paths = {
            p for p in called if any(matches_path(name, selector) for name in _names(p, called))
        }
        paths |= {each.path for each in calls if selector in (each.title, short_class(each.title))}
        classes = shortened_to(selector, {each.title for each in calls})
        paths = paths or {each.path for each in calls if each.title in classes}
        ops = (
            set()
            if paths
            else {
                node for node, name in named.items() if selector in (name, name.removesuffix("_"))
            }
        )
        if not paths and not ops:
            known = {name for path in called for name in _names(path, called)}
            known.update(named.values(), (short_class(each.title) for each in calls))
            hint = f"Nearest: {nearest(selector, sorted(known))}." if known else _NO_MODULES
            raise UnknownNameError(f"{option}={selector!r} matches no module. {hint}")
        found.paths |= paths
        found.ops |= ops
    return found


def _own_name(node: ViewNode) -> str:
    if node.kind in ("input", "output"):
        return node.port_name
    return op_name(node.fx_nodes[0]) if node.kind == "op" and not node.module else ""


def _names(path: str, called: set[str]) -> list[str]:
    names = [path]
    while (parent := names[-1].rpartition(".")[0]) and parent not in called:
        names.append(parent)
    return names


def matches_path(path: str, glob: str) -> bool:
    # "*.mlp" also means an "mlp" at the top.
    return path == glob or fnmatch.fnmatchcase(path, glob) or fnmatch.fnmatchcase(f".{path}", glob)


def shortened_to(selector: str, classes: set[str]) -> set[str]:
    """Return the classes that have this name without a prefix which their whole file shares."""
    found = set()
    for name in classes:
        if selector[:1].isupper() and name.endswith(selector) and not name.startswith("torch."):
            file, start = name.rpartition(".")[0], name.removesuffix(selector)
            others = [each for each in classes if each.rpartition(".")[0] == file]
            if len(others) > 1 and all(each.startswith(start) for each in others):
                found.add(name)
    return found
