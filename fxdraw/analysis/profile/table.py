"""A profile's numbers as tables: plain rows for a program, and the few that its report prints."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from fxdraw.analysis.metrics import METRICS, PLAIN
from fxdraw.analysis.module_tree import ModuleTree, lineage
from fxdraw.analysis.profile.wording import Wording, families
from fxdraw.graph.formatting import clipped
from fxdraw.graph.model import Program
from fxdraw.graph.ops import op_name
from fxdraw.support.terminal_text import aligned

_ROWS, _MAX_NAME = 10, 48
#: By the name of a metric, and the key of a node.
Values = Mapping[str, Mapping[str, float]]


def rows_by_node(program: Program, values: Values) -> list[dict[str, Any]]:
    return [{"node": key, **_totals(values, [key])} for key in Wording(program).nodes]


def rows_by_module(program: Program, values: Values) -> list[dict[str, Any]]:
    """Give each module that ran a row, parents first, with the numbers of all within it."""
    modules = (module for module in ModuleTree(program).root.walk() if module.node_keys)
    return [{"module": module.path, **_totals(values, module.node_keys)} for module in modules]


def _totals(values: Values, keys: Sequence[str]) -> dict[str, float | None]:
    """Combine the numbers of some nodes. A sum of none is 0, unless nothing was measured."""
    totals: dict[str, float | None] = {}
    for name, numbers in values.items():
        own, metric = [numbers[key] for key in keys if key in numbers], METRICS.get(name, PLAIN)
        is_zero = metric.combine == "sum" and (bool(numbers) or name != "time")
        totals[name] = metric.combined(own) if own else 0 if is_zero else None
    return totals


def table(program: Program, values: Values) -> list[str]:
    """Tabulate what costs most or, beside a reference that differs, what adds most noise."""
    wording = Wording(program)
    partial = {annotation.name: set(annotation.partial) for annotation in program.annotations}
    is_of_noise = "noise" in values
    columns = [name for name, found in values.items() if found or partial.get(name)]
    if is_of_noise:
        columns = ["noise", "sqnr", "error"]
    metric = next((name for name in ("noise", "time", "flops") if values.get(name)), "bytes")
    is_by_node = wording.uses_names and not is_of_noise
    groups = _by_node(wording) if is_by_node else _by_module(wording, joins_layers=not is_of_noise)
    ranking = values[metric]
    ranks = {
        name: METRICS[metric].combined(own)
        for name, keys in groups.items()
        if (own := [ranking[key] for key in keys if key in ranking])
    }
    shown = {name: groups[name] for name in sorted(ranks, key=lambda name: -ranks[name])[:_ROWS]}
    if not is_of_noise:
        shown["all", ""] = list(wording.nodes)
    rows = [[*(("node", "op") if is_by_node else ("module", "")), *columns]]
    for (name, kind), keys in shown.items():
        cells = (_cell(each, values[each], keys, partial.get(each, set())) for each in columns)
        rows.append([_shortened(name), clipped(kind, 28), *cells])
    return aligned(rows, right=range(2, len(rows[0])))


def _by_node(wording: Wording) -> dict[tuple[str, str], list[str]]:
    return {(key, op_name(node)): [key] for key, node in wording.nodes.items()}


def _by_module(wording: Wording, *, joins_layers: bool) -> dict[tuple[str, str], list[str]]:
    """Group the nodes by their innermost module. Many modules go by their pattern."""
    keys: dict[str, list[str]] = defaultdict(list)
    for key in wording.nodes:
        keys[wording.owner(key)].append(key)
    parents = {parent for owner in keys for parent in lineage(owner)[:-1]}
    return {
        (name, "its own ops" * (owners[0] in parents)): [
            key for each in owners for key in keys[each]
        ]
        for name, owners in families(
            keys, from_count=3 * _ROWS if joins_layers else len(keys) + 1
        ).items()
    }


def _shortened(name: str) -> str:
    # Cut from the left, to keep the last part of a path.
    return name if len(name) <= _MAX_NAME else f"…{name[1 - _MAX_NAME :]}"


def _cell(name: str, numbers: Mapping[str, float], keys: Sequence[str], partial: set[str]) -> str:
    own, is_partial = [numbers[key] for key in keys if key in numbers], not partial.isdisjoint(keys)
    if not own:
        return "?" if is_partial else ""
    return f"{'at least ' * is_partial}{METRICS[name].text(METRICS[name].combined(own))}"
