"""Which expressions of a function flow into which, read from its syntax tree."""

from __future__ import annotations

import ast
import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_LOOPS = (ast.For, ast.While)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Route(NamedTuple):
    """How the value of one expression gets into another."""

    #: The values of all its runs count, as in a sum or a list, and not just the last.
    is_summed: bool = False
    is_sure: bool = True
    #: Only a part of what lies on the way is taken, as by an index.
    is_picked: bool = False

    def unsure(self) -> Route:
        return self._replace(is_sure=False)


@dataclass(frozen=True, eq=False)
class Assignment:
    """A statement that gives a variable or attribute a value, or changes the object in it."""

    statement: ast.AST
    target: ast.expr
    value: ast.AST
    #: False if the old value lives on, as after `+=` or `append`.
    replaces: bool = True
    #: Whether the target gets one item of the value.
    unpacks: bool = False


def function_around(node: ast.AST) -> FunctionFlow:
    kinds = (*_FUNCTIONS, ast.Module)
    return _function(next(each for each in _ancestors(node) if isinstance(each, kinds)))


def operands_of(node: ast.AST) -> list[ast.AST]:
    """List the expressions whose values a call, an operator or an assignment to an item takes."""
    if isinstance(node, ast.Call):
        return [*node.args, *(keyword.value for keyword in node.keywords), node.func]
    operands: list[ast.AST] = [
        each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)
    ]
    if isinstance(getattr(node, "ctx", None), ast.Store):
        statement = next(each for each in _ancestors(node) if isinstance(each, ast.stmt))
        operands += [statement.value] if hasattr(statement, "value") else []
    return operands


class FunctionFlow:
    """The assignments of one function, without those of the functions within it.

    Attributes:
        results: The expressions that it returns or yields.
        outer_names: The variables that it declares `global` or `nonlocal`.
    """

    def __init__(self, definition: ast.AST) -> None:
        self.results: list[ast.AST] = []
        if isinstance(definition, ast.Lambda):
            self.results.append(definition.body)
        self.outer_names: set[str] = set()
        self.assignments: list[Assignment] = []
        given = ast.walk(definition.args) if isinstance(definition, _FUNCTIONS) else ()
        self.parameters = {each.arg for each in given if isinstance(each, ast.arg)}
        for node in _own_nodes(definition):
            self.assignments += _assignments_in(node)
            if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom) and node.value:
                self.results.append(node.value)
            elif isinstance(node, ast.Global | ast.Nonlocal):
                self.outer_names.update(node.names)
        self.by_variable: dict[str, list[Assignment]] = defaultdict(list)
        for each in sorted(self.assignments, key=lambda each: _end(each.value)):
            if isinstance(each.target, ast.Name):
                self.by_variable[each.target.id].append(each)
        self._reaching: dict[ast.Name, tuple[list[Assignment], bool]] = {}

    def sources(
        self, starts: Iterable[tuple[ast.AST, Route]], carries: Callable[[ast.AST], bool]
    ) -> dict[ast.AST, Route]:
        """Find all the expressions whose values may flow into `starts`.

        Args:
            carries: False for an expression that is known to hold no data, which ends the search.
        """
        pending, found = list(starts), dict[ast.AST, Route]()
        seen = set(pending)
        for node, route in pending:
            if not carries(node):
                continue
            old = found.get(node, route)
            found[node] = Route(old.is_summed or route.is_summed, old.is_sure or route.is_sure)
            for step in self._steps(node, route):
                if step not in seen:
                    seen.add(step)
                    pending.append(step)
        return found

    def comes_from_outside(self, name: ast.Name) -> bool:
        """Return whether a variable may still hold an argument, or another function's value."""
        return self._assignments_reaching(name)[1]

    def _steps(self, node: ast.AST, route: Route) -> Iterator[tuple[ast.AST, Route]]:
        if isinstance(node, ast.Name):
            yield from self._steps_from_variable(node, route)
        elif isinstance(node, ast.IfExp):  # its test only chooses the way
            yield from ((branch, route.unsure()) for branch in (node.body, node.orelse))
        elif isinstance(node, ast.comprehension):
            yield node.iter, route
        elif not isinstance(node, _FUNCTIONS):
            onward = _route_into(node, route)
            yield from ((child, onward) for child in ast.iter_child_nodes(node))

    def _steps_from_variable(self, name: ast.Name, route: Route) -> Iterator[tuple[ast.AST, Route]]:
        assignments, may_be_given = self._assignments_reaching(name)
        if sum(each.replaces for each in assignments) + may_be_given > 1:
            route = route.unsure()
        for each in assignments:
            is_summed = not each.replaces or _mentions(each.value, name.id)
            onward = Route(
                route.is_summed or is_summed, route.is_sure, route.is_picked or each.unpacks
            )
            is_in_doubt = not each.replaces and (
                route.is_picked or isinstance(each.statement, ast.Expr)
            )
            yield each.value, onward.unsure() if is_in_doubt else onward

    def _assignments_reaching(self, name: ast.Name) -> tuple[list[Assignment], bool]:
        """List the assignments that may reach a variable, and say whether none may have."""
        if name not in self._reaching:
            every, around = self.by_variable.get(name.id, []), set(_ancestors(name))
            before = [each for each in every if _precedes(each, name, around)]
            certain = [each for each in before if each.replaces and _always_runs(each, around)]
            since = before[before.index(certain[-1]) :] if certain else before
            # A later assignment counts in a loop, unless each turn starts afresh.
            loops = {each for each in around if isinstance(each, _LOOPS)}
            if certain:
                loops -= {certain[-1].statement, *_ancestors(certain[-1].statement)}
            later = [
                each
                for each in every
                if each not in before and loops & set(_ancestors(each.statement))
            ]
            is_outer = name.id in self.parameters or name.id in self.outer_names
            is_outer = is_outer or not any(each.replaces for each in every)
            self._reaching[name] = since + later, is_outer and not certain
        return self._reaching[name]


_function = functools.lru_cache(512)(FunctionFlow)


def _route_into(node: ast.AST, route: Route) -> Route:
    if isinstance(node, ast.Subscript | ast.Attribute):
        return route._replace(is_picked=True)
    if isinstance(node, _COMPREHENSIONS):
        return Route(True, route.is_sure and not route.is_picked)
    items = node.values if isinstance(node, ast.Dict) else getattr(node, "elts", ())
    return route.unsure() if route.is_picked and len(items) > 1 else route


def _assignments_in(node: ast.AST) -> Iterator[Assignment]:
    if isinstance(node, ast.Assign):
        for target in node.targets:
            yield from _assigned(node, target, node.value)
    elif isinstance(node, ast.AnnAssign | ast.NamedExpr) and node.value:
        yield from _assigned(node, node.target, node.value)
    elif isinstance(node, ast.AugAssign):
        yield Assignment(node, _container_of(node.target), node.value, replaces=False)
    elif isinstance(node, ast.For | ast.comprehension):
        yield from _assigned(node, node.target, node.iter, unpacks=True)
    elif isinstance(node, ast.withitem) and node.optional_vars:
        yield from _assigned(node, node.optional_vars, node.context_expr, unpacks=True)
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        # A call whose result is dropped is made to change something, as `seen.append(x)` is.
        call = node.value
        changed = [call.func.value] if isinstance(call.func, ast.Attribute) else []
        changed += [keyword.value for keyword in call.keywords if keyword.arg == "out"]
        changed += call.args[:1] if len(call.args) > 1 else []
        for target in map(_container_of, changed):
            yield Assignment(node, target, call, replaces=False)


def _assigned(
    statement: ast.AST, target: ast.expr, value: ast.expr, *, unpacks: bool = False
) -> Iterator[Assignment]:
    if isinstance(target, ast.Tuple | ast.List):
        items = value.elts if isinstance(value, ast.Tuple) and not unpacks else []
        are_paired = len(items) == len(target.elts)
        for at, part in enumerate(target.elts):
            source = items[at] if are_paired else value
            yield from _assigned(statement, part, source, unpacks=not are_paired)
    elif isinstance(target, ast.Starred):
        yield from _assigned(statement, target.value, value, unpacks=True)
    elif isinstance(target, ast.Subscript):
        yield Assignment(statement, _container_of(target), value, replaces=False)
    else:
        yield Assignment(statement, target, value, unpacks=unpacks)


def _container_of(target: ast.expr) -> ast.expr:
    while isinstance(target, ast.Subscript):
        target = target.value
    return target


def _precedes(assignment: Assignment, name: ast.Name, around: set[ast.AST]) -> bool:
    statement = assignment.statement
    if isinstance(statement, ast.comprehension):  # it is written after its users
        return _parent(statement) in around and assignment.value not in {name, *around}
    is_own_statement = statement in around and not isinstance(statement, ast.For)
    return not is_own_statement and _end(assignment.value) <= _start(name)


def _always_runs(assignment: Assignment, around: set[ast.AST]) -> bool:
    """Return whether an earlier assignment lies on every path to the use within `around`."""
    statement = assignment.statement
    if isinstance(statement, ast.For):
        return statement in around
    parent = _parent(statement)
    if isinstance(statement, ast.comprehension):
        return parent in around
    while isinstance(parent, ast.With) and parent not in around:
        statement, parent = parent, _parent(parent)
    blocks = (block for _, block in ast.iter_fields(parent) if isinstance(block, list))
    return any(statement in block and not around.isdisjoint(block) for block in blocks)


def _mentions(node: ast.AST, variable: str) -> bool:
    return any(isinstance(each, ast.Name) and each.id == variable for each in ast.walk(node))


def _own_nodes(definition: ast.AST) -> list[ast.AST]:
    nodes = list(ast.iter_child_nodes(definition))
    for node in nodes:
        if not isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            nodes += ast.iter_child_nodes(node)
    return nodes


def _parent(node: ast.AST) -> ast.AST:
    parent: ast.AST = vars(node)["parent"]  # `executing` adds it
    return parent


def _ancestors(node: ast.AST) -> Iterator[ast.AST]:
    while hasattr(node, "parent"):
        yield (node := _parent(node))


def _start(node: ast.expr) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _end(node: ast.AST) -> tuple[int, int]:
    return vars(node)["end_lineno"], vars(node)["end_col_offset"]
