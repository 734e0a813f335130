"""Reads the nodes, edges and clusters of a parsed graph."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass

from fxdraw.layout.problem import ROOT, Cluster, Problem
from fxdraw.render import cgraph
from fxdraw.render.cgraph import EDGE, NODE, Handle

#: Attributes that steer dot's own layout, with the values that leave it as it is.
_GRAPH_NEUTRAL = {
    "layout": ("dot",),
    "splines": ("true", "spline", "yes"),
    "concentrate": ("false", "no"),
    "clusterrank": ("local",),
    "ordering": (),
    "ratio": (),
}
_NODE_NEUTRAL: dict[str, tuple[str, ...]] = {"ordering": ()}
_EDGE_NEUTRAL = {
    "constraint": ("true", "yes"),
    "minlen": ("1",),
    "headclip": ("true", "yes"),
    "tailclip": ("true", "yes"),
} | dict.fromkeys(("headport", "tailport", "lhead", "ltail", "samehead", "sametail"), ())


class Unsuited(Exception):
    """The graph has something that only plain dot can honour; the message says what."""


@dataclass
class Structure:
    """Graphviz's objects, numbered as in the problem."""

    graph: Handle
    nodes: list[Handle]
    names: list[bytes]
    edges: list[Handle]
    clusters: list[Handle]
    problem: Problem


def read_structure(graph: Handle) -> Structure:
    nodes = list(cgraph.nodes(graph))
    names = list(map(cgraph.name, nodes))
    number = {name: index for index, name in enumerate(names)}
    if not cgraph.is_directed(graph) or not nodes:
        raise Unsuited("no directed edges")
    problem = Problem([ROOT] * len(nodes), [Cluster(ROOT, 0)])
    edges = []
    for tail, node in enumerate(nodes):
        for edge in cgraph.out_edges(graph, node):
            edges.append(edge)
            problem.tail.append(tail)
            problem.head.append(number[cgraph.head_name(edge)])
    weights = cgraph.column(graph, EDGE, edges, "weight")
    known = {text: int(to_number(text, 1)) for text in set(weights)}
    problem.weight = [known[text] for text in weights]
    styles = cgraph.column(graph, EDGE, edges, "style")
    numbers = {text: number for number, text in enumerate(sorted(set(styles)))}
    problem.style = [numbers[text] for text in styles]
    structure = Structure(graph, nodes, names, edges, [graph], problem)
    _read_clusters(structure, graph, ROOT, number)
    return structure


def require_plain_attributes(structure: Structure) -> None:
    graph = structure.graph
    found = [(name, {cgraph.get(graph, name)}, fine) for name, fine in _GRAPH_NEUTRAL.items()]
    for kind, members, neutral in (
        (NODE, structure.nodes, _NODE_NEUTRAL),
        (EDGE, structure.edges, _EDGE_NEUTRAL),
    ):
        found += [(n, set(cgraph.column(graph, kind, members, n)), f) for n, f in neutral.items()]
    for name, values, fine in found:
        if {value.decode(errors="replace").lower() for value in values} - {"", *fine}:
            raise Unsuited(f"the attribute {name}")


def to_number(text: bytes, default: float) -> float:
    """Return the first number of an attribute such as "0.4 equally" or "8,4"."""
    with contextlib.suppress(ValueError, IndexError):
        if abs(number := float(text.replace(b",", b" ").split()[0])) < 1e9:
            return number
    return default


def _read_clusters(
    structure: Structure, graph: Handle, cluster: int, number: dict[bytes, int]
) -> None:
    problem = structure.problem
    for subgraph in cgraph.subgraphs(graph):
        if cgraph.get(subgraph, "rank"):
            raise Unsuited("a rank constraint")
        inner = cluster
        marked = cgraph.get(subgraph, "cluster").lower() in (b"true", b"yes", b"1")
        if marked or cgraph.name(subgraph).lower().startswith(b"cluster"):
            members = [number[cgraph.name(node)] for node in cgraph.nodes(subgraph)]
            if not members:
                continue
            inner = len(problem.clusters)
            problem.clusters.append(Cluster(cluster, problem.clusters[cluster].depth + 1))
            structure.clusters.append(subgraph)
            for member in members:
                if problem.home[member] != cluster:
                    raise Unsuited("a node in two clusters")
                problem.home[member] = inner
        _read_clusters(structure, subgraph, inner, number)
