"""Finding and naming the graphs inside a graph."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeGuard

from torch import fx, nn

MISSING = object()


@dataclass
class NestedGraphs:
    """A graph module and the ones nested in it, outermost first."""

    modules: dict[str, fx.GraphModule] = field(default_factory=dict)
    #: The name of each module's graph, by the module's id.
    names: dict[int, str] = field(default_factory=dict)
    #: The name of each nested graph, by every dotted path that reaches it.
    paths: dict[str, str] = field(default_factory=dict)


def has_graph(value: object) -> TypeGuard[fx.GraphModule]:
    """Say whether a value is a GraphModule, or a module from torch.export.unflatten."""
    return isinstance(value, nn.Module) and isinstance(getattr(value, "graph", None), fx.Graph)


def fetch(root: object, path: str) -> Any:
    """Return the attribute at a dotted path, or MISSING if a pass left it dangling."""
    for step in filter(None, path.split(".")):
        root = getattr(root, step, MISSING)
    return root


def find_graphs(root: fx.GraphModule, name: str) -> NestedGraphs:
    """Name the nested graphs, breadth first, so that an outer one wins a plain name."""
    nest = NestedGraphs({name: root}, {id(root): name})
    queue = [(root, "")]
    for parent, prefix in queue:
        for node in parent.graph.nodes:
            if node.op not in ("call_module", "get_attr"):
                continue
            child = fetch(parent, node.target)
            if not has_graph(child):
                continue
            if id(child) not in nest.names:
                wish = unique = f"{nest.names[id(parent)]}_{node.target}"
                count = 1
                while unique in nest.modules:
                    count += 1
                    unique = f"{wish}~{count}"
                nest.modules[unique], nest.names[id(child)] = child, unique
                queue.append((child, f"{prefix}{node.target}."))
            nest.paths.setdefault(prefix + node.target, nest.names[id(child)])
    return nest
