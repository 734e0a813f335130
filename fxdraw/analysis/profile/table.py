"""The table that a profile prints."""

from __future__ import annotations

from collections.abc import Container, Mapping

from fxdraw.analysis.metrics import METRICS
from fxdraw.analysis.profile.faults import nodes_by_key
from fxdraw.graph.formatting import clipped
from fxdraw.graph.model import Program
from fxdraw.graph.ops import op_name
from fxdraw.support.terminal_text import aligned

_ROWS, _MAX_KEY = 10, 40
#: By the name of a metric, and the key of a node.
Values = Mapping[str, Mapping[str, float]]


def table(program: Program, values: Values, losses: Mapping[str, float]) -> list[str]:
    """Tabulate the nodes that cost most or, given `losses`, that lose most precision."""
    nodes = nodes_by_key(program)
    partial = {annotation.name: annotation.partial for annotation in program.annotations}
    columns = [name for name, found in values.items() if found or partial.get(name)]
    costs = values["time"] or values["flops"] or values["bytes"]
    ranking = losses if any(loss > 0 for loss in losses.values()) else costs
    rows = [["node", "op", *columns]]
    for key in sorted(ranking, key=lambda key: -ranking[key])[:_ROWS]:
        cells = (_cell(name, values[name], key, partial.get(name, ())) for name in columns)
        rows.append([_shortened(key), clipped(op_name(nodes[key][0]), 28), *cells])
    totals = (_total(name, values[name], bool(partial.get(name))) for name in columns)
    rows.append([f"all {len(nodes):,} nodes", "", *totals])
    return aligned(rows, right=range(2, len(rows[0])))


def _shortened(key: str) -> str:
    # Cut from the left, to keep the node's own name.
    return key if len(key) <= _MAX_KEY else f"…{key[1 - _MAX_KEY :]}"


def _cell(name: str, numbers: Mapping[str, float], key: str, partial: Container[str]) -> str:
    if key not in numbers:
        return "?" if key in partial else ""
    return f"{'at least ' if key in partial else ''}{METRICS[name].text(numbers[key])}"


def _total(name: str, numbers: Mapping[str, float], is_partial: bool) -> str:
    metric = METRICS[name]
    return f"{'at least ' if is_partial else ''}{metric.text(metric.combined(numbers.values()))}"
