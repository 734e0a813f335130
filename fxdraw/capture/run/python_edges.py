"""Data that leaves torch, as through `.item()` or NumPy, and the calls by which it comes back.

Nothing watches Python's own arithmetic. A float, list or array is known by its identity. Any other
number is followed back through the syntax trees of the running functions, to the exits (calls such
as `.item()`) that it can have come from. Where that leaves doubt, the edge is unsure.
"""

from __future__ import annotations

import ast
import functools
import inspect
import numbers
from collections import ChainMap, Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from fxdraw.capture.run import data_flow
from fxdraw.capture.run.builder import GraphBuilder, array_text, is_array
from fxdraw.capture.run.call_stack import ActiveCall, CallStack
from fxdraw.capture.run.data_flow import Route, function_around
from fxdraw.capture.run.python_values import UNKNOWN, may_carry_data, python_data, value_of
from fxdraw.capture.user_code import is_users, running_expression
from fxdraw.graph.model import MAYBE_THROUGH_PYTHON, THROUGH_PYTHON, Result
from fxdraw.graph.values import Ref

#: The functions that give Python a tensor's values.
EXITS = frozenset(
    "item tolist numpy __array__ __dlpack__ __bool__ __int__ __float__ __complex__ __index__ "
    "__contains__ equal allclose is_nonzero _local_scalar_dense".split()
)
#: More floats than this get one edge together, where they can be traced.
_MAX_SEPARATE = 4
#: The nodes that a value may come from, each with whether that is sure.
Sources = dict[str, bool]
#: The expressions, innermost first, that were running in the functions which an exit has left.
_ReturnPath = tuple[ast.AST | CodeType, ...]


@dataclass
class Exits:
    """The nodes of the exits at one place in the code. A use joins several into one."""

    #: The exits since the last use.
    latest: list[str] = field(default_factory=list)
    every: list[str] = field(default_factory=list)
    is_used: bool = False

    def add(self, name: str) -> None:
        if self.is_used:
            self.latest = []
        self.latest.append(name)
        self.every.append(name)
        self.is_used = False


@dataclass
class _RunningFunction:
    """A running function of the user's, together with its comprehensions."""

    level: ActiveCall
    #: The expression that it is evaluating or, without its source, all of its code.
    node: ast.AST | CodeType
    variables: Mapping[str, Any]


@dataclass
class _Wanted:
    """Data whose source is sought in the function around the one that has it."""

    #: The variable that has it. Empty for the arguments of the recorded call itself.
    name: str
    #: Empty if it is not known.
    data: list[Any]
    route: Route
    #: False for a variable of a closure.
    is_argument: bool = True


class PythonEdges:
    """Tracks the values that leave torch and come back, within one graph.

    Attributes:
        arrays: The exits that gave an array, or DLPack's capsule.
    """

    def __init__(self, builder: GraphBuilder, call_stack: CallStack) -> None:
        self._builder, self._call_stack = builder, call_stack
        self.arrays = Exits()
        self._exits: dict[ActiveCall, dict[ast.AST | CodeType, dict[_ReturnPath, Exits]]] = {}
        #: The exits whose values the model may return.
        self._returned: dict[_ReturnPath, Exits] = defaultdict(Exits)
        #: What other functions see too: attributes, objects, and variables of an outer function.
        self._stored: dict[Hashable, Exits] = defaultdict(Exits)
        #: The expressions that gave tensors, since the first exit of their module's call.
        self._gave_tensors: set[ast.AST] = set()
        #: A float or list is one object wherever it goes.
        self._objects: dict[int, str] = {}
        #: The objects whose ids are keys, kept so that no id is reused.
        self._kept: list[object] = []

    @property
    def is_idle(self) -> bool:
        return not self._exits and not self._objects

    def note_exit(self, name: str, value: Any, *, is_test: bool) -> list[Exits]:
        """Note what a node gave Python, and return the places at which it is now listed.

        Args:
            is_test: Python asked for a truth value, most likely just to choose its way.
        """
        if is_test and not _keeps_the_truth_value(next(self._frames(), None)):
            return []
        noted: list[Exits] = []
        if isinstance(value, float | list):
            self._objects[id(value)] = name
            self._kept.append(value)
        elif not isinstance(value, numbers.Number):
            noted.append(self.arrays)
        path: _ReturnPath = ()
        for frame in self._frames():
            by_path = self._exits.setdefault(frame.level, {}).setdefault(frame.node, {})
            noted.append(by_path.setdefault(path, Exits()))
            path += (frame.node,)
            if isinstance(frame.node, ast.AST):
                noted += (self._stored[key] for key in self._keys_of_stores(frame, frame.node))
                if not _can_be_returned(frame.node):
                    break
        else:
            noted.append(self._returned[path])
        for exits in noted:
            exits.add(name)
        return noted

    def note_tensor_result(self) -> None:
        """Note that the running expression gives tensors, so that no number passes through it."""
        if self._call_stack.levels[-1] in self._exits:
            frame = next(self._frames(), None)
            if frame and isinstance(frame.node, ast.AST):
                self._gave_tensors.add(frame.node)

    def sources(self, arguments: Any, *, is_array_data: bool = False) -> Sources:
        """Find the exits that the Python data among a call's arguments may come from.

        Args:
            is_array_data: The call makes a tensor from data that is not among `arguments`.
        """
        if self.is_idle:
            return {}
        data = python_data(arguments)
        found = self.sources_by_identity(data)
        others = [each for each in data if id(each) not in self._objects]
        if len(found) > _MAX_SEPARATE:
            found = self._traced(data) or found
        elif others or is_array_data:
            found = self._traced([] if is_array_data else others) | found
        takes_an_array = is_array_data or any(map(is_array, data))
        if not found and takes_an_array and self.arrays.every and not self.arrays.is_used:
            found = {self.merge_into_one_node(self.arrays, is_summed=False): False}
        return found

    def sources_by_identity(self, values: list[Any]) -> Sources:
        return {self._objects[id(each)]: True for each in values if id(each) in self._objects}

    def source_of_output(self, value: Any, *, is_alone: bool) -> Ref | None:
        """Return the node of a result of the model that is no tensor, if it has one.

        Args:
            is_alone: The model returns no other such result.
        """
        if id(value) in self._objects:
            return Ref(self._objects[id(value)])
        found = self._sources_on_paths(self._returned, Route(is_summed=True), is_whole=is_alone)
        if list(found.values()) == [True]:
            return Ref(next(iter(found)))
        return Ref(self._builder.add_python_node((), keywords_of(found))) if found else None

    def merge_into_one_node(self, exits: Exits, *, is_summed: bool) -> str:
        """Join several exits in one node, so that a loop has no more edges than turns."""
        names = exits.every if is_summed else exits.latest
        if len(names) > 1:
            names[:] = [self._builder.add_python_node(tuple(map(Ref, names)))]
        exits.is_used = True
        return names[0]

    def _frames(self) -> Iterator[_RunningFunction]:
        inner: _RunningFunction | None = None
        for level, frame in self._call_stack.frames():
            code = frame.f_code
            if not is_users(code.co_filename) and code.co_filename != "<string>":
                continue
            node = running_expression(frame) or code
            own = frame.f_locals
            if inner and _are_one_function(inner.node, node):
                node, own = inner.node, {**own, **inner.variables}
            elif inner:
                yield inner
            inner = _RunningFunction(level, node, own)
            if not code.co_name.endswith(("comp>", "<genexpr>")):
                variables = ChainMap(own, frame.f_globals, frame.f_builtins)
                yield _RunningFunction(level, node, variables)
                inner = None

    def _keys_of_stores(self, frame: _RunningFunction, node: ast.AST) -> Iterator[Hashable]:
        """Yield the keys in `_stored` of whatever the running function may put a value into."""
        function = function_around(node)
        for assignment in _assignments_of(node):
            target = assignment.target
            if isinstance(target, ast.Name) and target.id in function.outer_names:
                yield target.id
            elif isinstance(target, ast.Attribute):
                self._kept.append(owner := value_of(target.value, frame.variables))
                yield id(owner), target.attr
            changed = UNKNOWN if assignment.replaces else value_of(target, frame.variables)
            is_local = isinstance(target, ast.Name) and not function.comes_from_outside(target)
            if (isinstance(changed, list | dict | set) or is_array(changed)) and not is_local:
                self._kept.append(changed)
                yield id(changed)

    def _traced(self, data: list[Any]) -> Sources:
        """Follow the running call's data back. Empty data stands for all of its arguments."""
        found: Sources = {}
        if not self._stored and not any(level in self._exits for level in self._call_stack.levels):
            return found
        wanted = [_Wanted("", data, Route())]
        for depth, frame in enumerate(self._frames()):
            if isinstance(frame.node, CodeType):
                wanted = self._search_without_source(frame, frame.node, wanted, found)
            else:
                wanted = self._search(frame, frame.node, wanted, found)
            # One call may hold an exit and its use, as that of a TorchScript function does.
            own = self._exits.get(frame.level, {}).get(frame.node, {}).get(())
            if own and not depth and any(isinstance(each, float) for each in data):
                found.setdefault(self.merge_into_one_node(own, is_summed=False), False)
            if not wanted:
                break
        return found

    def _search(
        self, frame: _RunningFunction, call: ast.AST, wanted: list[_Wanted], found: Sources
    ) -> list[_Wanted]:
        """Add the exits that flow into a call, and return what comes from the function's caller."""
        function, exits = function_around(call), self._exits.get(frame.level, {})
        starts = [
            start for each in wanted for start in _expressions_for(each, call, frame.variables)
        ]
        from_outside: dict[str, _Wanted] = {}
        for node, route in function.sources(starts, self._carrier_test(frame)).items():
            new = self._sources_on_paths(exits.get(node, {}), route)
            for key in self._keys_read(node, frame):
                is_attribute = isinstance(key, tuple)
                new[self.merge_into_one_node(self._stored[key], is_summed=not is_attribute)] = False
            for name, is_sure in new.items():
                found[name] = found.get(name, False) or is_sure
            if isinstance(node, ast.Name) and function.comes_from_outside(node):
                is_given = node.id in function.parameters
                data = python_data(frame.variables.get(node.id))
                from_outside[node.id] = _Wanted(node.id, data, route, is_argument=is_given)
        return list(from_outside.values())

    def _search_without_source(
        self, frame: _RunningFunction, code: CodeType, wanted: list[_Wanted], found: Sources
    ) -> list[_Wanted]:
        """Assume that any number but a constant comes from any exit of the module's call."""
        constants = set(map(id, python_data(code.co_consts)))
        if all(each.data and constants.issuperset(map(id, each.data)) for each in wanted):
            return []
        unsure = Route(is_summed=True, is_sure=False)
        for by_path in list(self._exits.get(frame.level, {}).values()):
            for name in self._sources_on_paths(by_path, unsure):
                found.setdefault(name, False)
        given = inspect.getargs(code)
        names = filter(None, [*given.args, given.varargs, given.varkw, *code.co_freevars])
        values = {name: python_data(frame.variables.get(name)) for name in names}
        return [_Wanted(name, data, unsure) for name, data in values.items() if data]

    def _carrier_test(self, frame: _RunningFunction) -> Callable[[ast.AST], bool]:
        def carries(node: ast.AST) -> bool:
            if node in self._gave_tensors:
                return False
            return may_carry_data(value_of(node, frame.variables))

        return carries

    def _keys_read(self, node: ast.AST, frame: _RunningFunction) -> list[Hashable]:
        if not self._stored or not isinstance(node, ast.Name | ast.Attribute):
            return []
        if isinstance(node, ast.Name):
            own: Hashable = node.id
        else:
            own = id(value_of(node.value, frame.variables)), node.attr
        return [key for key in (own, id(value_of(node, frame.variables))) if key in self._stored]

    def _sources_on_paths(
        self, by_path: dict[_ReturnPath, Exits], route: Route, *, is_whole: bool = False
    ) -> Sources:
        """Keep the exits whose value each function on their path can have returned.

        Args:
            is_whole: All that the last of those functions returned is taken.
        """
        found: Sources = {}
        for path, exits in by_path.items():
            routes = [route, *(self._route_to_result(node, is_whole) for node in path)]
            if all(routes):
                is_summed = any(each and each.is_summed for each in routes)
                name = self.merge_into_one_node(exits, is_summed=is_summed)
                found[name] = all(each and each.is_sure for each in routes)
        return found

    def _route_to_result(self, node: ast.AST | CodeType, is_whole: bool) -> Route | None:
        if isinstance(node, CodeType):
            return Route(is_sure=False)
        function = function_around(node)
        starts = [(each, Route(is_picked=not is_whole)) for each in function.results]
        return function.sources(starts, lambda each: each not in self._gave_tensors).get(node)


def keywords_of(sources: Sources) -> dict[str, list[Ref]]:
    """Return the keywords by which a node lists the sources of its constants."""
    sure = [Ref(name) for name, is_sure in sources.items() if is_sure]
    unsure = [Ref(name) for name, is_sure in sources.items() if not is_sure]
    keywords = {THROUGH_PYTHON: sure, MAYBE_THROUGH_PYTHON: unsure}
    return {key: refs for key, refs in keywords.items() if refs}


def results_of_exit(value: Any) -> tuple[Result, ...]:
    if isinstance(value, list):
        return (Result("", f"list of {len(value)}"),)
    if isinstance(value, float):
        return (Result("", f"{value:.4g}"),)
    if isinstance(value, numbers.Number):
        return (Result("", str(value)),)
    return (Result("", array_text(value).strip("<>")),) if is_array(value) else ()


def _keeps_the_truth_value(frame: _RunningFunction | None) -> bool:
    node = frame.node if frame else None
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and node.func.id in ("bool", "any", "all")
    return isinstance(node, ast.UnaryOp)


def _are_one_function(inner: ast.AST | CodeType, outer: ast.AST | CodeType) -> bool:
    if isinstance(inner, CodeType) or isinstance(outer, CodeType):
        return False
    return function_around(inner) is function_around(outer)


@functools.lru_cache(1024)
def _can_be_returned(node: ast.AST) -> bool:
    function = function_around(node)
    return node in function.sources([(each, Route()) for each in function.results], lambda _: True)


@functools.lru_cache(1024)
def _assignments_of(node: ast.AST) -> list[data_flow.Assignment]:
    """List the assignments that an expression's value may flow into."""
    function = function_around(node)
    return [
        each
        for each in function.assignments
        if node in function.sources([(each.value, Route())], lambda _: True)
    ]


def _expressions_for(
    wanted: _Wanted, call: ast.AST, variables: Mapping[str, Any]
) -> list[tuple[ast.AST, Route]]:
    """List the expressions in a function from which the data of its running call can have come."""
    if not wanted.is_argument:
        assignments = function_around(call).by_variable.get(wanted.name, ())
        return [(each.value, wanted.route.unsure()) for each in assignments]
    keywords = {each.arg: each.value for each in getattr(call, "keywords", ())}
    if wanted.name in keywords:
        return [(keywords[wanted.name], wanted.route)]
    operands = _operands_with(wanted.data, call, variables)
    is_in_doubt = bool(wanted.name) and len(operands) > 1
    return [(each, wanted.route.unsure() if is_in_doubt else wanted.route) for each in operands]


def _operands_with(data: list[Any], call: ast.AST, variables: Mapping[str, Any]) -> list[ast.AST]:
    """List a call's operands that hold `data` and, if some is left, those that may compute it."""
    unexplained = Counter(map(id, data))
    holding, others = [], []
    for operand in data_flow.operands_of(call):
        value = value_of(operand, variables)
        held = Counter(map(id, python_data(value)))
        if not held.keys().isdisjoint(map(id, data)):
            holding.append(operand)
            unexplained -= held
        elif may_carry_data(value) and not (held and data):
            others.append(operand)
    return holding if data and not unexplained else holding + others
