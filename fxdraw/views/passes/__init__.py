"""The rules of a view, in the order in which they run.

A pass is a function of a ViewGraph and the View. It may set a node's words and place. For edges,
and to remove a node, it uses the graph's operations.
"""

from __future__ import annotations

from collections.abc import Callable

from fxdraw.views.options import View
from fxdraw.views.passes.around import keep_around
from fxdraw.views.passes.assertions import hide_assertions
from fxdraw.views.passes.bookkeeping import hide_bookkeeping
from fxdraw.views.passes.dropouts import bypass_dropouts
from fxdraw.views.passes.empty_joins import bypass_empty_joins
from fxdraw.views.passes.focus import keep_focus
from fxdraw.views.passes.forward_only import keep_forward_pass
from fxdraw.views.passes.helpers import enclose_helpers
from fxdraw.views.passes.implied_edges import drop_implied_edges
from fxdraw.views.passes.loop_starts import hoist_loop_starts
from fxdraw.views.passes.nested_graphs import inline_nested_graphs
from fxdraw.views.passes.no_ops import bypass_no_ops
from fxdraw.views.passes.outputs import split_outputs
from fxdraw.views.passes.own_constants import move_own_constants
from fxdraw.views.passes.preludes import group_preludes
from fxdraw.views.passes.quantization import fold_quantization
from fxdraw.views.passes.reshapes import join_reshapes
from fxdraw.views.passes.saved_values import hide_saved_values
from fxdraw.views.passes.single_op_modules import name_after_modules
from fxdraw.views.passes.sizes import hide_sizes
from fxdraw.views.passes.unpacking import bypass_unpacking
from fxdraw.views.passes.weight_parts import bypass_weight_parts
from fxdraw.views.passes.weights import show_weights
from fxdraw.views.view_graph import ViewGraph

Pass = Callable[[ViewGraph, View], None]

#: For each value of the option `detail`. A figure begins as the compact view does.
PASSES: dict[str, tuple[Pass, ...]] = {
    "compact": (
        # First the passes that remove nodes, since the later ones count what is left.
        drop_implied_edges,
        inline_nested_graphs,
        hide_assertions,
        hide_bookkeeping,
        hide_sizes,
        bypass_no_ops,
        bypass_dropouts,
        bypass_empty_joins,
        bypass_unpacking,
        bypass_weight_parts,
        fold_quantization,
        split_outputs,
        show_weights,
        keep_forward_pass,
        hide_saved_values,
        # Weights are rows from here on, and these only name and group what stays.
        move_own_constants,
        hoist_loop_starts,
        name_after_modules,
        enclose_helpers,
        join_reshapes,
        group_preludes,
    ),
    "full": (show_weights,),
}
#: These come last, and keep only what the user asked to see.
SELECTIONS: tuple[Pass, ...] = (keep_focus, keep_around)
