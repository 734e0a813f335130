"""Orders and cycles in directed graphs, without recursion."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

Neighbours = Sequence[Sequence[int]]


def neighbours(
    count: int, edges: Iterable[tuple[int, int]]
) -> tuple[list[list[int]], list[list[int]]]:
    """Return each node's predecessors and successors."""
    before: list[list[int]] = [[] for _ in range(count)]
    after: list[list[int]] = [[] for _ in range(count)]
    for tail, head in edges:
        before[head].append(tail)
        after[tail].append(head)
    return before, after


def topological(before: Neighbours, after: Neighbours) -> list[int]:
    """Order the nodes, producers first. Nodes on or after a cycle are left out."""
    waiting = list(map(len, before))
    order = [node for node, count in enumerate(waiting) if not count]
    for node in order:
        for user in after[node]:
            waiting[user] -= 1
            if not waiting[user]:
                order.append(user)
    return order


def on_cycles(before: Neighbours, after: Neighbours) -> set[int]:
    """Return the nodes in strongly connected components of two or more (Kosaraju's method)."""
    finished, seen = [], [False] * len(before)
    for start in range(len(before)):
        stack = [] if seen[start] else [(start, iter(after[start]))]
        seen[start] = True
        while stack:
            following = next((node for node in stack[-1][1] if not seen[node]), None)
            if following is None:
                finished.append(stack.pop()[0])
            else:
                seen[following] = True
                stack.append((following, iter(after[following])))
    cyclic: set[int] = set()
    free = [True] * len(before)
    for start in reversed(finished):
        component = [start] if free[start] else []
        free[start] = False
        for node in component:
            for source in before[node]:
                if free[source]:
                    free[source] = False
                    component.append(source)
        if len(component) > 1:
            cyclic.update(component)
    return cyclic
