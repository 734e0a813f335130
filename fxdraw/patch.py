"""Making torch's own debug drawings use fxdraw."""

from __future__ import annotations

import contextlib
import importlib

from fxdraw.drawer import FxGraphDrawer

# The last two import the class by name, so each holds its own reference.
_DRAWER_HOLDERS = (
    "torch.fx.passes.graph_drawer",
    "torch.fx.passes.graph_transform_observer",
    "torch.fx.passes.splitter_base",
)


def patch_torch() -> contextlib.AbstractContextManager[object]:
    """Make torch's own debug drawings use fxdraw's drawer.

    It lasts for the process or, in a `with` statement, until the block ends.

    Example:
        >>> from torch._functorch.partitioners import draw_graph
        >>> with fxdraw.patch_torch():
        ...     draw_graph(torch.fx.symbolic_trace(nn.ReLU()), "relu.svg")
    """
    swaps: list[tuple[str, str, object]] = [
        (holder, "FxGraphDrawer", FxGraphDrawer) for holder in _DRAWER_HOLDERS
    ]
    # Inductor skips its diagrams when it finds no `dot` on PATH.
    swaps.append(("torch._inductor.debug", "has_dot", lambda: True))
    # Import all before changing any, or a late import would take our class for the original.
    modules = [importlib.import_module(holder) for holder, _, _ in swaps]
    undo = contextlib.ExitStack()
    for module, (_, name, replacement) in zip(modules, swaps):
        undo.callback(setattr, module, name, getattr(module, name))
        setattr(module, name, replacement)
    return undo
