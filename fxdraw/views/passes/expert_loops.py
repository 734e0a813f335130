"""In a figure, the loop that sends tokens to each module of a mixture of experts is one block.

Its turns differ in their sizes, so they do not fold.
"""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict

from fxdraw.analysis.experts import routings
from fxdraw.analysis.nesting import Enclosure, Place
from fxdraw.graph.model import Program
from fxdraw.views.helper_calls import stack_of
from fxdraw.views.view_graph import ViewGraph, ViewNode


def enclose_expert_loops(graph: ViewGraph, program: Program) -> None:
    lists = {w.path: each.path for each in routings(program).values() for w in each.weights}
    users: dict[tuple[str, Place], list[ViewNode]] = defaultdict(list)
    for node in graph.nodes if any(lists.values()) else ():
        if path := next((lists[r.weight.path] for r in node.weights if r.weight.path in lists), ""):
            users[path, _outside(node.place, path)].append(node)
    within: dict[Place, list[ViewNode]] = defaultdict(list)
    for node in graph.nodes if users else ():
        for end in range(len(node.place) + 1) if node.kind == "op" else ():
            within[node.place[:end]].append(node)
    for (path, place), experts in users.items():
        loop = _loop_among(within[place])
        if set(experts) <= set(loop):
            enclosure = Enclosure("function", path, path.rpartition(".")[2])
            for node in loop:
                node.place = (*place, enclosure, *node.place[len(place) :])


def _outside(place: Place, path: str) -> Place:
    return tuple(itertools.takewhile(lambda each: not each.path.startswith(f"{path}."), place))


def _loop_among(ops: list[ViewNode]) -> list[ViewNode]:
    """Return the ops from the first to the last of the lines that run more than once."""
    stacks = list(map(stack_of, ops))
    depth = sum(1 for _ in itertools.takewhile(lambda sites: len(set(sites)) == 1, zip(*stacks)))
    lines = [stack[depth : depth + 1] for stack in stacks]
    runs = Counter(line for line, _ in itertools.groupby(lines))
    again = [at for at, line in enumerate(lines) if runs[line] > 1]
    return ops[again[0] : again[-1] + 1] if again else []
