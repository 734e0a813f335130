"""The user's own numbers and labels on nodes and modules, and what a box shows of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fxdraw.analysis.diff.merge import COLORING as DIFF_COLORING
from fxdraw.analysis.metrics import metric_of
from fxdraw.analysis.module_tree import ModuleNode, ModuleTree, lineage
from fxdraw.errors import InputError, InputTypeError, UnknownNameError, nearest
from fxdraw.graph.model import Annotation, ModuleNumber, Program
from fxdraw.views.options import COLORINGS
from fxdraw.views.training import TRAINABLE

#: A sum of squares hides a gradient that vanishes, so a group names one that is so much smaller.
_WIDE_RANGE = 1000


class Counted(NamedTuple):
    """The nodes and modules whose values make up that of a box or a row."""

    keys: Sequence[str]
    #: The paths of the modules that lie wholly within it.
    modules: Sequence[str] = ()
    #: Whether it has several ops. In a diff, a group is "added" or "removed" only if all of it is.
    is_group: bool = False


def annotated(program: Program, name: str, values: Mapping[Any, Any]) -> Program:
    """Return a program with one more annotation, which replaces any of the same name.

    Args:
        values: By a node, a node's key or a module's path. A node's key wins over an equal path.
    """
    if not isinstance(name, str) or not name or name in COLORINGS:
        raise InputError(f"An annotation needs a name other than {', '.join(COLORINGS)}.")
    if not isinstance(values, Mapping):
        raise InputTypeError("annotate takes a dict from nodes or modules to numbers or labels.")
    keys = {program.key(graph.name, node.name) for graph in program.graphs for node in graph.nodes}
    given = {str(getattr(node, "name", node)): value for node, value in values.items()}
    modules = {} if keys.issuperset(given) else _modules_by_path(program)
    for key in given:
        if key not in keys and key not in modules:
            close = nearest(key, [*keys, *modules])
            raise UnknownNameError(f"There is no node or module {key!r}. Nearest: {close}.")
    known = {key: _plain(key, value) for key, value in given.items() if value is not None}
    of_nodes = {key: value for key, value in known.items() if key in keys}
    of_modules = {modules[key]: value for key, value in known.items() if key not in keys}
    return program.with_annotations([_annotation(name, of_nodes, of_modules)])


def _modules_by_path(program: Program) -> dict[str, ModuleNode]:
    root = ModuleTree(program).root
    for path, _ in program.classes:  # also those that neither ran nor hold a weight
        root.descendant(path)
    return {module.path: module for module in root.walk()}


def _annotation(
    name: str, of_nodes: Mapping[str, float | str], of_modules: Mapping[ModuleNode, float | str]
) -> Annotation:
    """Give a module's label to each of its nodes. Its number cannot be shared out among them."""
    values: dict[str, float | str] = {}
    numbers = []
    for module, value in sorted(of_modules.items(), key=lambda item: len(item[0].path)):
        if isinstance(value, str):
            values |= dict.fromkeys(module.node_keys, value)
        else:
            inner = (key for key in module.node_keys if isinstance(of_nodes.get(key), int | float))
            numbers.append(ModuleNumber(module.path, value, tuple(inner)))
    return Annotation(name, {**values, **of_nodes}, modules=tuple(numbers))


def innermost_with_numbers(program: Program, name: str) -> set[str]:
    """Return the paths of the modules that have a number, and hold nothing else that has one."""
    modules = [one for each in program.annotations if each.name == name for one in each.modules]
    around = {path for module in modules for path in lineage(module.path)[:-1]}
    return {module.path for module in modules if module.path and not module.nodes} - around


def frame_line(program: Program, name: str, paths: Sequence[str]) -> str:
    """Return the line for the frame of some open modules, if they have numbers of their own."""
    modules = (one for each in program.annotations if each.name == name for one in each.modules)
    numbered = [module.path for module in modules if module.path in paths]
    return value_line(program, name, Counted((), numbered)) if numbered else ""


def value_of(program: Program, name: str, counted: Counted) -> float | str | None:
    """Return what some nodes have together under an annotation, such as their sum or one label."""
    found = _values(program, name, counted)
    numbers = [value for value in found if not isinstance(value, str)]
    if not found:
        return None
    if len(numbers) == len(found):
        return metric_of(program, name).combined(numbers)
    is_one_label = len(set(found)) == 1
    if counted.is_group and name == DIFF_COLORING and program.marks is not None:
        is_whole = is_one_label and (len(found) == len(counted.keys) or found[0] == "moved")
        return found[0] if is_whole else "changed"
    return str(found[0]) if is_one_label else "mixed"


def value_text(program: Program, name: str, counted: Counted) -> str:
    """Return a value with its unit, such as "54 µs" or "at least 2.3G", or "" if there is none."""
    value = value_of(program, name, counted)
    partial = next((each.partial for each in program.annotations if each.name == name), ())
    is_partial = bool(partial) and not set(partial).isdisjoint(counted.keys)
    if value is None:
        return "not counted" if is_partial else ""
    text = value if isinstance(value, str) else metric_of(program, name).text(value)
    return f"at least {text}" if is_partial else text


def value_line(program: Program, name: str, counted: Counted) -> str:
    """Return a value as a line of a box, such as "flops: 2.3G in all"."""
    text = value_text(program, name, counted)
    found = _values(program, name, counted)
    if len(found) > 1 and not any(isinstance(value, str) for value in found):
        metric = metric_of(program, name)
        text += f" {metric.group_suffix}"
        if metric.combine == "norm" and min(found) < max(found) / _WIDE_RANGE:  # type: ignore[operator]
            text += f", least {metric.text(min(found))}"  # type: ignore[arg-type]
    if name == TRAINABLE and text in ("frozen", "trainable", "no_grad", "mixed"):
        return ""  # the colour and the box's own note say it
    return f"{name}: {text}" if text else ""


def _values(program: Program, name: str, counted: Counted) -> list[float | str]:
    annotation = next((each for each in program.annotations if each.name == name), None)
    if annotation is None:
        return []
    modules = _outermost(annotation.modules, set(counted.modules))
    replaced = {key for module in modules for key in module.nodes}
    # A graph that runs twice has two boxes for a node, whose number is that of both runs.
    keys = dict.fromkeys(counted.keys) if annotation.unit else counted.keys
    own = (annotation.values[k] for k in keys if k in annotation.values and k not in replaced)
    return [*own, *(module.value for module in modules)]


def _outermost(modules: Sequence[ModuleNumber], paths: set[str]) -> list[ModuleNumber]:
    """List the numbers of the modules at some paths, less those within another of them."""
    found = {module.path: module for module in modules if module.path in paths}
    if "" in found:
        return [found[""]]
    return [each for path, each in found.items() if found.keys().isdisjoint(lineage(path)[:-1])]


def _plain(key: str, value: Any) -> float | str:
    if isinstance(value, str | bool):
        return str(value)
    try:
        return value if type(value) is int and abs(value) < 2**63 else float(value)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        raise InputTypeError(f"The value of {key!r} is neither one number nor a label.") from None
