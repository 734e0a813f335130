"""The tree of modules as text, with totals and notes."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Iterator, Sequence

from fxdraw.analysis.module_tree import ModuleNode, ModuleTree
from fxdraw.export.text.rows import Row, RowMaker, is_frozen
from fxdraw.graph.formatting import tensor_text
from fxdraw.graph.model import Program, Tensor, Weight
from fxdraw.graph.parameters import Parameters, count_parameters, parameters_of
from fxdraw.support.terminal_text import aligned, to_bytes, width_of
from fxdraw.views.annotations import Counted, value_text
from fxdraw.views.options import COLORINGS, View

_NOTE_WIDTH = 88
_MAX_INPUTS = 8
#: The positions of the columns of numbers: the parameters, and an annotation.
_NUMBERS = (3, 4)


def to_summary(program: Program, view: View) -> bytes:
    """Return the text for every `detail` but "full".

    Raises:
        UnknownNameError: `focus` matches no module.
    """
    modules = ModuleTree(program)
    rows = RowMaker(program, modules, view).outermost()
    notes = [*program.notes, *_caveats(program, modules.root, modules.parameters)]
    if (annotation := _annotation(program, view)) and any(map(_has_a_repeat, rows)):
        notes.append(f"Within a repeat, {annotation} is that of all copies together.")
    paragraphs = [
        _table(program, view, rows),
        [*_inputs(program), *_totals(modules.parameters, modules.keys_in_use)],
        [line for note in notes for line in textwrap.wrap(note, _NOTE_WIDTH)],
    ]
    lines = [line for paragraph in paragraphs if paragraph for line in ("", *paragraph)]
    return to_bytes(lines[1:])


def _annotation(program: Program, view: View) -> str:
    """Return the annotation that gets a column. A diff's marks go in the notes instead."""
    return "" if view.color in COLORINGS or program.is_diff else view.color


def _table(program: Program, view: View, outermost: Sequence[Row]) -> list[str]:
    annotation = _annotation(program, view)
    cells = [["Name", "Type", "Output", "Parameters", annotation, ""]]
    for top in outermost:
        for row, lead, below in _with_guides(top, "", ""):
            first_output, *more_outputs = row.outputs or [""]
            name = f"{lead}{row.name} ×{row.copies}" if row.copies > 1 else lead + row.name
            count, notes = _count_and_notes(row)
            shown = value_text(program, annotation, Counted(row.node_keys, row.modules))
            cells.append([name, row.title, first_output, count, shown, notes])
            cells += [[below, "", output, "", "", ""] for output in more_outputs]
    heading, *body = aligned(cells, _NUMBERS)
    return [heading, "─" * width_of(heading), *body]


def _with_guides(row: Row, lead: str, indent: str) -> Iterator[tuple[Row, str, str]]:
    """Yield each row, the guide lines before its name, and those that go on beneath it."""
    yield row, lead, f"{indent}│" if row.children else indent
    for position, child in enumerate(row.children, 1):
        fork, stem = ("└─ ", "   ") if position == len(row.children) else ("├─ ", "│  ")
        yield from _with_guides(child, indent + fork, indent + stem)


def _has_a_repeat(row: Row) -> bool:
    return row.copies > 1 or any(map(_has_a_repeat, row.children))


def _count_and_notes(row: Row) -> tuple[str, str]:
    """Format the row's parameters in all copies, so that the column adds up, and its notes."""
    total = count_parameters(row.parameters)
    each = [f"{row.parameter_count:,} each"] if row.copies > 1 and total else []
    return f"{total:,}" if total else "", "; ".join([*each, *row.notes])


def _inputs(program: Program) -> Iterator[str]:
    first_graph = next(graph for graph in program.graphs if graph.name == program.roots[0])
    inputs = [
        f"{node.labels[0] if node.labels else node.name}{result.path}  {tensor_text(result.value)}"
        for node in first_graph.nodes
        if node.op == "placeholder" and not node.holds
        for result in node.results
        if isinstance(result.value, Tensor)
    ]
    if len(inputs) > _MAX_INPUTS + 1:
        inputs[_MAX_INPUTS:] = [f"… {len(inputs) - _MAX_INPUTS:,} more"]
    yield from (f"Input: {text}" for text in inputs)


def _totals(parameters: Parameters, keys_in_use: Collection[str]) -> Iterator[str]:
    weights = parameters.weights
    if not weights:
        return
    total = count_parameters(weights)
    yield f"Parameters{'' if parameters.is_complete else ' in the graph'}: {total:,}"
    if all(is_frozen(weight) or weight.tensor.requires_grad for weight in weights):
        frozen = count_parameters(filter(is_frozen, weights))
        yield f"  trainable: {total - frozen:,}"
        yield f"  frozen: {frozen:,}"
    if tied := count_parameters(_tied(weights)):
        yield f"  tied, and counted once: {tied:,}"
    if unused := count_parameters(weight for weight in weights if weight.key not in keys_in_use):
        yield f"  unused: {unused:,}"


def _tied(weights: Sequence[Weight]) -> list[Weight]:
    first_paths = {weight.key: weight.path for weight in reversed(weights)}
    return [weight for weight in weights if weight.path != first_paths[weight.key]]


def _caveats(program: Program, root: ModuleNode, parameters: Parameters) -> Iterator[str]:
    if program.is_diff:
        yield "A diff holds two models: no parameters are counted, and both sides' calls are."
    elif not parameters.is_complete and parameters.weights:
        yield "Only the parameters that the graph holds are known. The model may have more."
    if any(weight.tensor.shape is None for weight in parameters_of(program).weights):
        yield "Lazy parameters have no size yet, and are not counted."
    if len(program.roots) > 1:
        yield "A module that runs in several graphs counts as called once in each."
    if any(module.is_in_a_layer for module in root.walk()):
        yield "One of torch's layers is a single node, so the modules within it show no output."
