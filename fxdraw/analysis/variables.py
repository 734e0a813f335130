"""Finds the variables that the model's source assigns or unpacks each result to."""

from __future__ import annotations

import ast
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fxdraw.analysis.disclosure.statements import parsed_statement
from fxdraw.graph.functions import Function, function_at
from fxdraw.graph.model import CallSite, Graph, ModuleCall, Node, Program

#: Whatever is called so says nothing of what it is.
_GENERIC = frozenset("x y h _ o out output outputs res result results ret tmp temp".split())
#: These make their items in the order in which they return them.
_IN_ORDER = (ast.Tuple, ast.List, ast.ListComp, ast.GeneratorExp)


class Variable(NamedTuple):
    name: str
    #: Whether it is one of several results of its statement.
    is_unpacked: bool
    #: Whether it names just this value, and is neither generic nor assigned again.
    is_telling: bool


@dataclass(frozen=True, eq=False)
class _Assignment:
    function: Function
    #: "" for a target that is no plain name. Empty for a statement that assigns nothing.
    names: tuple[str, ...] = ()
    is_unpacking: bool = False
    is_in_order: bool = False
    is_a_call: bool = False


class Variables:
    """A result may have a variable in each function that it is returned through."""

    def __init__(self, program: Program) -> None:
        self._functions = program.functions
        self._by_site: dict[CallSite, _Assignment | None] = {}
        self._by_statement: dict[tuple[Function, int], _Assignment] = {}
        self._assigned: Counter[tuple[Function, str]] = Counter()
        self._found: dict[tuple[str, str, int], tuple[_Assignment, str, bool]] = {}
        for graph in program.graphs:
            for node, depth, *found in _GraphScan(graph, self).names():
                self._found[graph.name, node, depth] = tuple(found)  # type: ignore[assignment]

    def of(self, graph: str, node: Node, depth: int) -> Variable | None:
        """Return the variable that holds a node's result at one depth of the node's stack."""
        if (graph, node.name, depth) not in self._found:
            return None
        assignment, name, is_unpacked = self._found[graph, node.name, depth]
        is_reused = self._assigned[assignment.function, name] > 1
        # A module may hand back a value that was made outside it, with a shorter stack.
        is_given = any(name in site.parameters for site in node.stack[depth : depth + 1])
        return Variable(name, is_unpacked, not (is_reused or is_given or name in _GENERIC))

    def assignment_at(self, site: CallSite) -> _Assignment | None:
        """Return one object for all lines of a statement, or None if its source is not known."""
        if site not in self._by_site:
            source = site.source
            function = function_at(self._functions, source.file, source.line, source.code)
            self._by_site[site] = (
                self._read(function, source.line - function.line) if function else None
            )
        return self._by_site[site]

    def _read(self, function: Function, line: int) -> _Assignment:
        first, statement = parsed_statement(function.text, line)
        if (function, first) not in self._by_statement:
            found = self._by_statement[function, first] = _assignment(function, statement)
            self._assigned.update((function, name) for name in found.names)
        return self._by_statement[function, first]


def _assignment(function: Function, statement: ast.stmt | None) -> _Assignment:
    if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
        return _Assignment(function)
    target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
    items = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
    if any(isinstance(item, ast.Starred) for item in items):
        return _Assignment(function)
    value = statement.value
    called = getattr(value.func, "id", "") if isinstance(value, ast.Call) else None
    return _Assignment(
        function,
        tuple(getattr(item, "id", "") for item in items),
        is_unpacking=items != [target],
        is_in_order=isinstance(value, _IN_ORDER) or called in ("map", "tuple", "list"),
        is_a_call=called is not None,
    )


class _GraphScan:
    """Splits a graph into the runs of nodes that one statement made, at each depth of calls."""

    def __init__(self, graph: Graph, variables: Variables) -> None:
        self._graph, self._variables = graph, variables
        self._position = {node.name: at for at, node in enumerate(graph.nodes)}
        self._last_use = {name: at for at, n in enumerate(graph.nodes) for name in n.operands}
        self._calls: dict[tuple[int, str], list[ModuleCall]] = defaultdict(list)
        for call in graph.calls:
            for name in filter(None, call.outputs):
                self._calls[call.depth - 1, name].append(call)

    def names(self) -> Iterator[tuple[str, int, _Assignment, str, bool]]:
        return self._within([n for n in self._graph.nodes if n.stack and not n.holds], 0)

    def _within(
        self, nodes: list[Node], depth: int
    ) -> Iterator[tuple[str, int, _Assignment, str, bool]]:
        def statement(node: Node) -> _Assignment | CallSite | None:
            site = node.stack[depth] if depth < len(node.stack) else None
            return site and (self._variables.assignment_at(site) or site)

        for key, group in itertools.groupby(nodes, statement):
            run = list(group)
            if isinstance(key, _Assignment):
                results = self._results(key, run, depth)
                is_unpacked = sum(map(self._last_use.__contains__, results)) > 1
                for node, name in zip(results, key.names):
                    if node and name:
                        yield node, depth, key, name, is_unpacked
            if key:
                yield from self._within(run, depth + 1)

    def _results(self, assignment: _Assignment, run: list[Node], depth: int) -> Sequence[str]:
        """List the node for each of a statement's targets, or none if that is not certain."""
        end, count = self._position[run[-1].name], len(assignment.names)
        leaving = [node for node in run if self._last_use.get(node.name, 0) > end]
        if not assignment.is_unpacking or assignment.is_in_order:
            is_one_each = len(leaving) == count and leaving[-1:] == run[-1:]
            return [node.name for node in leaving] if is_one_each else ()
        if not assignment.is_a_call:
            return ()
        calls = (call for node in run[::-1] for call in self._calls.get((depth, node.name), ()))
        if call := next(calls, None):
            return call.outputs if len(call.outputs) == count else ()
        # A helper may return the items of an op in any order, so the op must be made right here.
        whole = next((node for node in run[::-1] if node.target != "operator.getitem"), run[0])
        items = {n.args[-1]: n.name for n in run if n.operands == [whole.name] and n.args}
        is_whole = len(whole.stack) == depth + 1 and whole.results[:1] != ()
        is_a_tuple = is_whole and whole.results[0].path.startswith("[")
        return [items.get(str(at), "") for at in range(count)] if is_a_tuple else ()
