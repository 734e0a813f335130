"""Gives the modules of one side the paths that they have on the other, within its wrappers.

PEFT turns `layers.0.q_proj` into `base_model.model.layers.0.q_proj.base_layer`, and it is still the
same layer.
"""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from fxdraw.analysis.module_tree import lineage
from fxdraw.graph.model import Graph, Node, Program, Scope, Weight

_MAX_WRAPPERS = 4
_Renaming = Callable[[str], str]


def classes_of(program: Program) -> dict[str, str]:
    """Map each module's path to its class, from the model's own table or else from its calls."""
    found: dict[str, str] = {}
    for node in _nodes(program):
        found |= {scope.path: scope.class_name for scope in node.scopes if scope.path}
        if node.layer:
            found[node.target] = node.layer.class_name
    return found | dict(program.classes)


def are_two_models(before: Program, after: Program) -> bool:
    """Return whether fxdraw captured both in one way, and most paths of one are the other's too."""
    if before.method != after.method or "given" in (before.method, after.method):
        return False
    olds, news = ({path for path, _ in side.classes} for side in (before, after))
    return 2 * len(olds & news) > min(len(olds), len(news))


def with_paths_of(after: Program, before: Program) -> Program:
    """Return `before` with the paths of `after`. The names of its nodes stay."""
    if any(node.layer and node.graphs for side in (before, after) for node in _nodes(side)):
        return before  # the paths within a partition are its own, which `flatten` deals with
    old_prefix, new_prefix = prefixes_of(before, after)
    moves = {old_prefix: new_prefix} if old_prefix != new_prefix else {}
    _add_wrapped_modules(moves, classes_of(before), classes_of(after))
    if not moves and not are_two_models(before, after):
        return before
    rename = functools.cache(functools.partial(_moved, moves))
    rescope = functools.cache(_Rescoping(after, before, (old_prefix, new_prefix), rename))
    graphs = tuple(_renamed_graph(graph, rename, rescope) for graph in before.graphs)
    weights = before.parameters and tuple(_renamed(each, rename) for each in before.parameters)
    classes = tuple((rename(path), kind) for path, kind in before.classes if rename(path))
    return replace(before, graphs=graphs, parameters=weights, classes=classes)


def prefixes_of(before: Program, after: Program) -> tuple[str, str]:
    """Return the module of each side within which most weights have equal paths."""
    olds, news = _roots(before), _roots(after)
    # In a graph, `encoder` in place of `decoder` is an edit.
    may_both_wrap = "given" not in (before.method, after.method)

    def are_alike(old: str, new: str) -> bool:
        holds_all = len(olds[old]) == len(olds[""]) and len(news[new]) == len(news[""])
        return not (old and new) or (may_both_wrap and holds_all)

    pairs = [(old, new) for old in olds for new in news if are_alike(old, new)]
    return max(pairs, key=lambda pair: len(olds[pair[0]] & news[pair[1]]))


def _roots(program: Program) -> dict[str, set[str]]:
    """Map each module that holds most weights to their paths within it, the model itself first."""
    weights = [w for n in _nodes(program) for w in n.all_weights]
    paths = {each.path for each in (*weights, *(program.parameters or ()))}
    counts = Counter(each for path in sorted(paths) for each in lineage(path)[:-1][:_MAX_WRAPPERS])
    roots = {"": paths}
    for root in (each for each, count in counts.items() if 2 * count > len(paths)):
        roots[root] = {p.removeprefix(f"{root}.") for p in paths if p.startswith(f"{root}.")}
    return roots


def _add_wrapped_modules(moves: dict[str, str], olds: dict[str, str], news: dict[str, str]) -> None:
    """Add each module that one side has in place, and the other as a wrapper's only such child."""
    old_children, new_children = _children_by_class(olds), _children_by_class(news)
    for path in sorted(olds):
        kind, place = olds[path], _moved(moves, path)
        if kind and news.get(place, kind) != kind and path not in moves:
            if len(new_children[place, kind]) == 1:
                moves[path] = new_children[place, kind][0]
            elif len(old_children[path, news[place]]) == 1:
                moves[old_children[path, news[place]][0]] = place


def _children_by_class(classes: dict[str, str]) -> dict[tuple[str, str], list[str]]:
    children = defaultdict(list)
    for path, kind in classes.items():
        children[path.rpartition(".")[0], kind].append(path)
    return children


def _moved(moves: dict[str, str], path: str) -> str:
    for old in (*reversed(lineage(path)), ""):
        if old in moves:
            return ".".join(filter(None, (moves[old], path[len(old) :].lstrip("."))))
    return path


class _Rescoping:
    """Gives a node the scopes that its module has on the other side, so that both share a frame."""

    def __init__(
        self, after: Program, before: Program, prefixes: tuple[str, str], rename: _Renaming
    ) -> None:
        self._old_wrappers, self._prefix = set(lineage(prefixes[0])) - {""}, prefixes[1]
        self._rename, news = rename, classes_of(after)
        #: The class that each one has become, so that a removed block is like those that stay.
        olds = classes_of(before).items()
        successors = {(kind, news[rename(path)]) for path, kind in olds if rename(path) in news}
        counts = Counter(old for old, _ in successors)
        self._classes = {old: new for old, new in successors if counts[old] == 1}
        self._chains: dict[tuple[str, int], tuple[Scope, ...]] = {}
        for scopes in dict.fromkeys(node.scopes for node in _nodes(after)):
            for at, scope in enumerate(scopes):
                if not scope.path:
                    break
                self._chains.setdefault((scope.path, scope.call), scopes[: at + 1])

    def __call__(self, scopes: tuple[Scope, ...]) -> tuple[Scope, ...]:
        inner = (scope for scope in scopes if scope.path not in self._old_wrappers)
        own = [self._renamed(each) if each.path else each for each in inner]
        chain, taken = self._chains.get((self._prefix, 0), ()), 0
        for scope in own:
            if (scope.path, scope.call) not in self._chains:
                break
            chain, taken = self._chains[scope.path, scope.call], taken + 1
        return (*chain, *own[taken:])

    def _renamed(self, scope: Scope) -> Scope:
        kind = self._classes.get(scope.class_name, scope.class_name)
        return Scope(self._rename(scope.path), kind, scope.call)


def _renamed_graph(
    graph: Graph, rename: _Renaming, rescope: Callable[[tuple[Scope, ...]], tuple[Scope, ...]]
) -> Graph:
    paths = {weight.path for node in graph.nodes for weight in node.all_weights}

    def is_of_a_weight(label: str) -> bool:
        return label.endswith(".grad") and label.removesuffix(".grad") in paths

    def renamed_node(node: Node) -> Node:
        is_a_path = node.op == "call_module" or (node.op == "get_attr" and node.holds)
        labels = (
            f"{rename(each.removesuffix('.grad'))}.grad" if is_of_a_weight(each) else each
            for each in node.labels
        )
        return replace(
            node,
            target=rename(node.target) if is_a_path else node.target,
            weights=tuple(_renamed(weight, rename) for weight in node.weights),
            holds=node.holds and _renamed(node.holds, rename),
            scopes=rescope(node.scopes) if node.op.startswith("call_") else node.scopes,
            labels=tuple(labels),
        )

    calls = tuple(replace(call, path=rename(call.path)) for call in graph.calls)
    return Graph(graph.name, tuple(map(renamed_node, graph.nodes)), calls)


def _renamed(weight: Weight, rename: _Renaming) -> Weight:
    storage = weight.storage and rename(weight.storage)
    return replace(weight, path=rename(weight.path), key=rename(weight.key), storage=storage)


def _nodes(program: Program) -> Iterator[Node]:
    return (node for graph in program.graphs for node in graph.nodes)
