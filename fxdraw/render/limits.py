"""The largest graphs that fxdraw takes on."""

from __future__ import annotations

from fxdraw.errors import InputError

MAX_NODES = 250_000
MAX_EDGES = 1_000_000
MAX_NESTING = 64


def check_size(*, nodes: int = 0, edges: int = 0, nesting: int = 0) -> None:
    for count, limit, noun in (nodes, MAX_NODES, "nodes"), (edges, MAX_EDGES, "edges"):
        if count > limit:
            raise InputError(
                f"The graph has {count:,} {noun}, and fxdraw draws at most {limit:,}. Draw a part "
                "of it: of a model, one submodule or a piece from torch.fx.passes.split_module."
            )
    if nesting > MAX_NESTING:
        raise InputError(
            f"The graph's subgraphs nest more than {MAX_NESTING} deep, which is fxdraw's limit. "
            "Remove some levels, or draw an inner one alone."
        )
