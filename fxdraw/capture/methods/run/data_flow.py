"""Which earlier statements of a running function its current expression may depend on.

It reads bytecode, since not every model has its source at hand. It follows only variables that
hold plain Python data: what passes through a tensor has edges already.
"""

from __future__ import annotations

import bisect
import dis
import functools
import itertools
import numbers
from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from types import CodeType, FrameType, ModuleType
from typing import Any

import torch

from fxdraw.capture.methods.run.builder import is_array, tensors_in

_LOADS = ("LOAD_FAST", "LOAD_DEREF", "LOAD_CLOSURE", "LOAD_NAME", "LOAD_GLOBAL")
_LOADS_OF_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
#: A statement that ends in one of these may change the objects that it names.
_CHANGES = ("POP_TOP", "STORE_SUBSCR", "STORE_SLICE")
_BRANCHES = ("POP_JUMP", "JUMP_IF", "TO_BOOL", "UNARY_NOT")
_UNCHANGEABLE = (int, float, complex, str, tuple, range, type(None))


@dataclass(frozen=True, eq=False)
class Statement:
    """In all its sets, an attribute is a dot and its name, whichever object has it."""

    instructions: tuple[dis.Instruction, ...]
    loads: frozenset[str]
    stores: frozenset[str]
    #: What it may change in place, as `tokens.append(token)` does.
    changes: frozenset[str]

    @property
    def constants(self) -> list[object]:
        return [each.argval for each in self.instructions if each.opname.startswith("LOAD_")]


@dataclass
class Dependencies:
    statement: Statement
    #: That of the running instruction, and those of the ones that computed its operands.
    offset: int
    offsets: set[int]
    #: Each with whether all its runs count, as in a sum or a list, or just the last.
    earlier: dict[Statement, bool] = field(default_factory=dict)
    #: The variables and attributes through which data may flow.
    names: set[str] = field(default_factory=set)
    #: Whether data from the function's caller may flow in too.
    reads_a_parameter: bool = False


def statement_at(frame: FrameType) -> Statement:
    statements, starts = _statements(frame.f_code)
    return statements[bisect.bisect_right(starts, frame.f_lasti) - 1]


def offset_at(frame: FrameType) -> int:
    """Of the running instruction. During a call, `f_lasti` may lie a little after that."""
    return _current(statement_at(frame), frame).offset


def is_branching(frame: FrameType) -> bool:
    """Whether the frame is asking for a truth value just to choose its way."""
    return _current(statement_at(frame), frame).opname.startswith(_BRANCHES)


def dependencies_of(frame: FrameType) -> Dependencies:
    statement, code = statement_at(frame), frame.f_code
    variables = ChainMap(frame.f_locals, frame.f_globals, frame.f_builtins)
    expression = _expression(statement, _current(statement, frame))
    found = Dependencies(statement, offset_at(frame), {each.offset for each in expression})
    outer = {*code.co_varnames[: _parameter_count(code)], *code.co_freevars}
    pending = [(name, False) for name in _loads(expression)]
    seen = set(pending)
    for name, is_summed in pending:
        value = variables.get(name, [])  # an attribute may hold anything
        if not _may_carry_data(value):
            continue
        found.names.add(name)
        found.reads_a_parameter |= name in outer
        for other in _statements(code)[0]:
            changes = name in other.changes and not isinstance(value, _UNCHANGEABLE)
            if changes or name in other.stores:
                sums = is_summed or changes or name in other.loads
                found.earlier[other] = sums or found.earlier.get(other, False)
                new = {(each, sums) for each in other.loads} - seen
                seen |= new
                pending += sorted(new)
    return found


def python_data(*values: Any) -> list[Any]:
    """The numbers and arrays among them."""
    found = []
    for value in values:
        if isinstance(value, numbers.Number) or is_array(value):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += python_data(*value)
        elif isinstance(value, dict):
            found += python_data(*value.values())
        elif isinstance(value, slice):
            found += python_data(value.start, value.stop, value.step)
    return found


def _may_carry_data(value: object) -> bool:
    if isinstance(value, torch.Tensor | ModuleType) or callable(value):
        return False
    holds_only_tensors = bool(tensors_in(value)) and not python_data(value)
    return not holds_only_tensors


def _parameter_count(code: CodeType) -> int:
    variadic = bin(code.co_flags & 0b1100).count("1")  # *args and **kwargs
    return code.co_argcount + code.co_kwonlyargcount + variadic


def _current(statement: Statement, frame: FrameType) -> dis.Instruction:
    return [each for each in statement.instructions if each.offset <= frame.f_lasti][-1]


def _expression(statement: Statement, current: dis.Instruction) -> list[dis.Instruction]:
    """From Python 3.11 on, an instruction knows its place in the line."""
    before = [each for each in statement.instructions if each.offset < current.offset]
    whole = _extent(current)
    if whole is None or current.opname.startswith("STORE_"):
        return before
    extents = ((each, _extent(each) or whole) for each in before)
    return [each for each, (start, end) in extents if whole[0] <= start and end <= whole[1]]


def _extent(instruction: dis.Instruction) -> tuple[tuple[int, int], tuple[int, int]] | None:
    at = getattr(instruction, "positions", None)
    if at is None or None in at:
        return None
    return (at.lineno, at.col_offset), (at.end_lineno, at.end_col_offset)


@functools.lru_cache(512)
def _statements(code: CodeType) -> tuple[list[Statement], list[int]]:
    """And the offset at which each begins."""
    statements = [_statement(each) for each in _split(list(dis.get_instructions(code)))]
    return statements, [0, *(each.instructions[0].offset for each in statements[1:])]


def _split(instructions: list[dis.Instruction]) -> Iterator[list[dis.Instruction]]:
    start = 0
    for end, (each, following) in enumerate(itertools.pairwise(instructions), 1):
        stores_a_result = each.opname.startswith("STORE_") and "LOAD" not in each.opname
        is_last_store = stores_a_result and not following.opname.startswith(("STORE_", "UNPACK_"))
        if is_last_store or each.opname.startswith(("POP_TOP", "RETURN_", "RAISE_")):
            yield instructions[start:end]
            start = end
    yield instructions[start:]


def _statement(instructions: list[dis.Instruction]) -> Statement:
    stores: set[str] = set()
    for each in instructions:
        if each.opname == "STORE_ATTR":
            stores.add(f".{each.argval}")
        elif each.opname.startswith("STORE_") and each.opname not in _CHANGES:
            stores.update(_names(each)[:1] if "LOAD" in each.opname else _names(each))
    loads, changes = _loads(instructions), set()
    if instructions[-1].opname in _CHANGES:
        changes = {name for name in loads if not name.startswith(".")}
        for each, following in itertools.pairwise(instructions):  # as in self.seen.append(...)
            if each.opname == "LOAD_ATTR" and following.opname in _LOADS_OF_ATTRIBUTES:
                changes.add(f".{each.argval}")
    return Statement(tuple(instructions), frozenset(loads), frozenset(stores), frozenset(changes))


def _loads(instructions: Sequence[dis.Instruction]) -> list[str]:
    names: list[str] = []
    for each in instructions:
        if each.opname in _LOADS_OF_ATTRIBUTES:
            names.append(f".{each.argval}")
        elif each.opname.startswith(_LOADS):
            names += _names(each)
        elif each.opname == "STORE_FAST_LOAD_FAST":
            names += _names(each)[1:]
    return names


def _names(instruction: dis.Instruction) -> tuple[str, ...]:
    """Python 3.13 joins two instructions into one."""
    names = instruction.argval
    return names if isinstance(names, tuple) else (names,)
