"""Giving a program another name, which the keys of its nodes hold too."""

from __future__ import annotations

from dataclasses import replace

from fxdraw.graph.model import Node, Program


def renamed(program: Program, name: str) -> Program:
    """Rename a program with one root, and its nested graphs, whose names begin with the root's."""
    old = program.graphs[0].name
    if name == old == program.name:
        return program
    names = {graph.name: name + graph.name.removeprefix(old) for graph in program.graphs}

    def with_new_graphs(node: Node) -> Node:
        if not node.graphs:
            return node
        return replace(node, graphs=tuple(names[graph] for graph in node.graphs))

    graphs = tuple(
        replace(graph, name=names[graph.name], nodes=tuple(map(with_new_graphs, graph.nodes)))
        for graph in program.graphs
    )
    new = replace(program, name=name, graphs=graphs, roots=(name,))
    keys = {
        program.key(graph.name, node.name): new.key(names[graph.name], node.name)
        for graph in program.graphs
        for node in graph.nodes
    }
    return new.rekeyed(keys)
