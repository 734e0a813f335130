"""The longest path through a graph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence


def longest_path(inputs: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Map each node on the longest path to the one before it. `inputs` lists producers first."""
    depth: dict[str, int] = {}
    before: dict[str, str] = {}
    for name, sources in inputs.items():
        depth[name] = 0
        for source in sources:
            if source != name and depth.get(source, -1) >= depth[name]:
                depth[name], before[name] = depth[source] + 1, source
    path = {}
    last = max(depth, key=depth.__getitem__, default=None)
    while last in before:
        path[last] = before[last]
        last = before[last]
    return path
