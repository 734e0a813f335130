"""What each line of the module tree says, and which lines the view folds or leaves out."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from fxdraw.analysis.module_calls import CallSummary
from fxdraw.analysis.module_tree import ModuleNode, ModuleTree, lineage
from fxdraw.errors import UnknownNameError
from fxdraw.graph.formatting import result_lines, shape_text
from fxdraw.graph.model import Node, Program, Tensor, Weight
from fxdraw.graph.ops import op_name, short_class
from fxdraw.graph.parameters import count_parameters
from fxdraw.graph.steps import Step
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.options import View
from fxdraw.views.selectors import matches_path, shortened_to

_NUMBERED = re.compile(r"(.*?)(\d+)", re.DOTALL)
_MAX_OUTPUTS, _MAX_UNLIKE_CALLS = 4, 3


@dataclass(frozen=True)
class Row:
    """A module, a parameter or an op. Two rows are equal if they read alike but for their names."""

    name: str = field(compare=False)
    #: A module's class, an op's name, or a parameter's shape.
    title: str
    #: A line for each tensor, or why there is none.
    outputs: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    #: Of one copy.
    parameter_count: int = 0
    #: What else must match for two rows to fold.
    fold_key: Hashable = None
    children: tuple[Row, ...] = field(default=(), compare=False)
    #: How many rows it stands for.
    copies: int = 1
    #: The parameters and the keys of the nodes within it, in all copies.
    parameters: tuple[Weight, ...] = field(default=(), compare=False)
    node_keys: tuple[str, ...] = field(default=(), compare=False)
    #: The paths of its module and of those within it, in all copies.
    modules: tuple[str, ...] = field(default=(), compare=False)
    #: The keys of the ops of its forward pass, in the first copy.
    op_keys: tuple[str, ...] = field(default=(), compare=False)


class RowMaker:
    """Makes the rows of one tree under one view.

    Raises:
        UnknownNameError: `focus` matches no module.
    """

    def __init__(self, program: Program, modules: ModuleTree, view: View) -> None:
        root = self._root = modules.root
        self._program, self._view, self._keys_in_use = program, view, modules.keys_in_use
        self._drawn_for = _nodes_drawn_for(program) if view.fold else {}
        self._collapsed = _called_matches(root, view.collapse)
        expanded = _called_matches(root, view.expand)
        self._open_paths = {path for each in expanded for path in (each.path, *_ancestors(each))}
        self._focused = _matches(root, view.focus)
        if view.focus and not self._focused:
            raise UnknownNameError(
                f"focus={', '.join(view.focus)} matches no module, and the text lists only modules."
            )

    def outermost(self) -> list[Row]:
        """Return the model's row or, with `focus`, a row for each module in focus."""
        if not self._focused:
            return [replace(self._row(self._root, level=0), name=self._program.name, title="")]
        paths = {module.path for module in self._focused}
        tops = [module for module in self._focused if paths.isdisjoint(_ancestors(module))]
        rows = [replace(self._row(module, level=0), name=module.path) for module in tops]
        return list(self._folded(rows))

    def _row(self, module: ModuleNode, level: int) -> Row:
        """Return a module's row. `level` is 1 for a module that the model itself calls."""
        inner_level = level if module.is_container and level else level + 1
        inner = [self._row(child, inner_level) for child in module.children.values()]
        steps = [step for call in module.calls for step in call.own_steps]
        ops = (*map(self._key, steps), *(key for row in inner for key in row.op_keys))
        parameters = tuple(module.parameters())
        children = (*self._parameter_rows(module), *self._folded(inner or self._op_rows(module)))
        is_open = self._is_open(module, level)
        return Row(
            module.name,
            short_class(module.class_name),
            self._outputs(module),
            (*self._notes(module, parameters), *self._marks(ops)),
            count_parameters(parameters),
            _fold_key(module, children, is_open),
            children if is_open else (),
            parameters=parameters,
            node_keys=tuple(module.node_keys),
            modules=(module.path, *(path for row in inner for path in row.modules)),
            op_keys=ops,
        )

    def _is_open(self, module: ModuleNode, level: int) -> bool:
        if module in self._collapsed:
            return False
        if module.path in self._open_paths:
            return True
        depth = self._view.depth
        return not isinstance(depth, int) or level <= depth or module.is_container

    def _parameter_rows(self, module: ModuleNode) -> Iterator[Row]:
        """Yield own parameters, so that the sums add up. A leaf's are shown only on request."""
        is_wanted = module.children or not module.path or self._view.weights == "nodes"
        for weight in module.own_parameters if is_wanted and self._view.weights != "none" else ():
            notes = [*_frozen([weight]), *_ties([weight])]
            notes += ["unused"] if weight.key not in self._keys_in_use else []
            title, count = f"parameter {shape_text(weight.tensor)}", count_parameters([weight])
            name = weight.path.rpartition(".")[2]
            yield Row(name, title, (), tuple(notes), count, parameters=(weight,))

    def _op_rows(self, module: ModuleNode) -> Iterator[Row]:
        """Yield the ops of a model without modules, which would otherwise be one line."""
        for step in module.calls[0].own_steps if module is self._root else ():
            key, outputs = self._key(step), result_lines(step.node.results, _MAX_OUTPUTS)
            row = Row(key, op_name(step.node), tuple(outputs), self._marks([key]))
            yield replace(row, node_keys=(key,), op_keys=(key,))

    def _key(self, step: Step) -> str:
        return self._program.key(step.use.graph.name, step.node.name)

    def _outputs(self, module: ModuleNode) -> tuple[str, ...]:
        if module.calls:
            return tuple(_output_lines(module.calls))
        if module.is_in_a_layer or any(each.calls for each in module.walk()):
            return ()
        is_read = any(weight.key in self._keys_in_use for weight in module.parameters())
        return ("used elsewhere" if is_read else "never ran",)

    def _notes(self, module: ModuleNode, parameters: Sequence[Weight]) -> Iterator[str]:
        if len(module.calls) > 1:
            yield f"{len(module.calls):,} calls"
        yield from _frozen(parameters)
        if not module.children:
            yield from _ties(parameters)

    def _marks(self, keys: Iterable[str]) -> tuple[str, ...]:
        """Count what a diff or a profile found among these nodes, as in "2 added"."""
        marks = self._program.marks or {}
        kinds = Counter(marks[key].kind for key in keys if key in marks and marks[key].kind)
        return tuple(kind if kind == "fault" else f"{n} {kind}" for kind, n in kinds.items())

    def _folded(self, rows: Iterable[Row]) -> Iterator[Row]:
        runs: list[list[Row]] = []
        for row in rows:
            if self._view.fold and runs and self._is_next_copy(row, runs[-1][-1]):
                runs[-1].append(row)
            else:
                runs.append([row])
        for run in runs:
            last_name = run[-1].name.rpartition(".")[2]
            yield replace(_merged(run), name=f"{run[0].name} … {last_name}") if run[1:] else run[0]

    def _is_next_copy(self, row: Row, before: Row) -> bool:
        """Return whether two rows read alike, and the picture draws one for both."""
        if row != before or not _follows(row, before):
            return False
        own, others = ({*map(self._drawn_for.get, each.op_keys)} - {None} for each in (row, before))
        return own == others


def _nodes_drawn_for(program: Program) -> dict[str, str]:
    """Return the node that the default picture draws for each, which is another in a repeat."""
    tree = BoxTree(program, View())
    return {key: tree.drawn_for(node).name for node in tree.nodes for key in node.members}


def _fold_key(module: ModuleNode, children: Sequence[Row], is_open: bool) -> Hashable:
    nodes = (step.node for call in module.calls for step in call.own_steps)
    ops = tuple(node.layer or node.target for node in nodes if not _is_a_size(node))
    shapes = tuple((w.name, w.tensor.dtype, w.tensor.shape) for w in module.own_parameters)
    inner = tuple((row.name, row) for row in children)
    return module.class_name, ops, shapes, inner, is_open


def _is_a_size(node: Node) -> bool:
    """Say whether the node is a size, which export computes only in the first copy."""
    return bool(node.results) and not any(isinstance(r.value, Tensor) for r in node.results)


def _merged(run: Sequence[Row]) -> Row:
    """Merge equal rows into one, whose inner rows also stand for all copies."""
    parameters = tuple(weight for row in run for weight in row.parameters)
    return replace(_with_all_nodes(run), copies=len(run), parameters=parameters)


def _with_all_nodes(copies: Sequence[Row]) -> Row:
    children = tuple(map(_with_all_nodes, zip(*(row.children for row in copies))))
    keys = tuple(key for row in copies for key in row.node_keys)
    modules = tuple(path for row in copies for path in row.modules)
    return replace(copies[0], children=children, node_keys=keys, modules=modules)


def _follows(row: Row, before: Row) -> bool:
    """Say whether the names are consecutive, so that "first … last" names them all."""
    this, other = _NUMBERED.fullmatch(row.name), _NUMBERED.fullmatch(before.name)
    return bool(this and other and this[1] == other[1] and int(this[2]) == int(other[2]) + 1)


def _output_lines(calls: Sequence[CallSummary]) -> Iterator[str]:
    """Yield the outputs, with the calls that each is for if the calls differ."""
    each_call = (result_lines(call.outputs, _MAX_OUTPUTS) for call in calls)
    runs = [(lines, len(list(same))) for lines, same in itertools.groupby(each_call)]
    if len(runs) == 1:
        yield from runs[0][0]
        return
    done = 0
    for lines, count in runs[:_MAX_UNLIKE_CALLS]:
        which = f"call {done + 1}" if count == 1 else f"calls {done + 1}-{done + count}"
        yield from (f"{line} ({which})" for line in lines)
        done += count
    if done < len(calls):
        yield f"… {len(calls) - done:,} more"


def is_frozen(weight: Weight) -> bool:
    return weight.kind == "packed" or weight.tensor.requires_grad is False


def _frozen(parameters: Sequence[Weight]) -> list[str]:
    frozen = count_parameters(filter(is_frozen, parameters))
    if not frozen:
        return []
    return ["frozen" if frozen == count_parameters(parameters) else f"{frozen:,} frozen"]


def _ties(parameters: Sequence[Weight]) -> list[str]:
    """Name each tied parameter's first path, or just its module if all are shared."""
    firsts = [weight.key for weight in parameters if weight.key != weight.path]
    owners = {key.rpartition(".")[0] for key in firsts}
    if len(firsts) == len(parameters) > 1 and len(owners) == 1 and "" not in owners:
        firsts = list(owners)
    return [f"tied to {', '.join(firsts)}"] if firsts else []


def _ancestors(module: ModuleNode) -> list[str]:
    return lineage(module.path)[:-1]


def _matches(root: ModuleNode, selectors: Sequence[str]) -> list[ModuleNode]:
    classes = {module.class_name for module in root.walk()}
    named = set(selectors).union(*(shortened_to(each, classes) for each in selectors))

    def is_named(module: ModuleNode) -> bool:
        return module.class_name in named or any(matches_path(module.path, s) for s in selectors)

    return [module for module in root.walk() if module.path and is_named(module)]


def _called_matches(root: ModuleNode, globs: Sequence[str]) -> set[ModuleNode]:
    """Return the matching modules, with a ModuleList replaced by its modules."""
    found, waiting = set(), _matches(root, globs)
    while waiting:
        module = waiting.pop()
        if module.is_container:
            waiting += module.children.values()
        else:
            found.add(module)
    return found
