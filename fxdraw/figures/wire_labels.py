"""Writes the words on a figure's wires: names from the source, roles, copies and new shapes."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict

from fxdraw.analysis.variables import Variable
from fxdraw.figures.copies import EACH, are_in_turn
from fxdraw.figures.hierarchy import Hierarchy
from fxdraw.figures.sketches import Part, Read, Sketch, Wire
from fxdraw.graph.formatting import shape_text
from fxdraw.graph.model import Tensor
from fxdraw.views.blocks import Block, enclosure_of, nodes_in

_MAX_NAMES, _MAX_LETTERS = 6, 14
#: Names that begin alike for so many letters are one, as "topk_indices" and "top_k_index" are.
_STEM = 7


class WireLabels:
    """The labels of one sketch. If it has a row for each resolution, they state no shapes."""

    def __init__(self, sketch: Sketch, hierarchy: Hierarchy, *, has_rows: bool) -> None:
        self._sketch, self._hierarchy, self._has_rows = sketch, hierarchy, has_rows
        self._arriving: dict[Part, list[Wire]] = defaultdict(list)
        for (_, head), wire in sketch.wires.items():
            self._arriving[head].append(wire)
        self._order = {part: at for at, part in enumerate(sketch.parts)}
        self._roles: dict[Part, set[str]] = {}
        self._main_roles: dict[Part, str] = {}
        self._names = set(map(self._input_name, sketch.parts))
        self._latest_roles = functools.cache(self._roles_of_latest)
        #: The roles of each part that tags fill.
        self._tagged: dict[Part, set[str]] = defaultdict(set)
        self._stated: set[Part] = set()

    def label(self, tail: Part, head: Part) -> str:
        wire = self._sketch.wires[tail, head]
        by_words: dict[str, list[Read]] = defaultdict(list)
        for read in wire.reads:
            by_words[self._words(tail, head, read)].append(read)
        if len(by_words) > 1 and "" in by_words:  # or the label would pass for all that it carries
            first = by_words[""][0]
            symbol = (
                head.formula.symbols.get(first.slot, (0, ""))[1] if head.formula else first.role
            )
            rest = by_words.pop("")
            by_words = {symbol or "…": rest} | by_words
        by_copies: dict[str, list[str]] = defaultdict(list)
        for words, reads in by_words.items():
            by_copies[", ".join(self._hierarchy.copy_words.words(tail, head, reads))].append(words)
        if len(by_copies) == len(by_words) > 2 and are_in_turn(list(by_copies)):
            return f"{_listed(list(by_words))}: one from each"
        pieces = (f"{_listed(names)} {copies}".strip() for copies, names in by_copies.items())
        return "; ".join(filter(None, pieces)) or _count_of_tensors(tail, head, wire)

    def name_of_value(self, tail: Part, heads: list[Part]) -> str:
        """Name what a part gives to several others, as their tags do."""
        if name := self._input_name(tail):
            return name
        first = next(nodes_in(tail.children))
        reads = [read for head in heads for read in self._sketch.wires[tail, head].reads]
        names = Counter(read.role for read in reads if read.role.isidentifier())
        variables = (read.flow.variable.name for read in reads if read.flow.variable)
        name = next(iter(names), "") or next(variables, first.name)
        while name in self._names:
            name += "'"
        self._names.add(name)
        return name

    def _input_name(self, part: Part) -> str:
        node = next(nodes_in(part.children), None)
        if node is None or node.kind != "input":
            return part.name
        return self._hierarchy.edits.label_of(node) or node.port_name

    def tag(self, name: str, tail: Part, head: Part) -> list[str]:
        """Return the words of a tag, which stands on every copy unless they say otherwise."""
        reads = self._sketch.wires[tail, head].reads
        copies = self._hierarchy.copy_words.words(tail, head, reads)
        self._tagged[head].update(read.role for read in reads)
        is_repeated = head.count > 1 or any(f.copies for f in head.frames if f not in tail.frames)
        words = [word for word in copies if word != EACH] + ["at first"] * (
            is_repeated and not copies
        )
        is_one_of_two = len(self._roles_of(head)) == 2
        roles = [
            role
            for role in dict.fromkeys(read.role for read in reads)
            if not _is_within(role, name) and (role == self._main_role(head) or not is_one_of_two)
        ]
        return [name, *(f"as {role}" for role in roles), *words]

    def _roles_of(self, head: Part) -> set[str]:
        if head not in self._roles:
            self._roles[head] = {each.role for wire in self._arriving[head] for each in wire.reads}
        return self._roles[head]

    def _words(self, tail: Part, head: Part, read: Read) -> str:
        if head.formula:
            _, symbol = head.formula.symbols.get(read.slot, (0, ""))
            return "" if symbol == "x" or _is_called(tail, symbol) else symbol
        name, role = self._variable(tail, head, read), self._role(tail, head, read)
        name = name or _item(tail, read)
        own, other = (word.replace("_", "") for word in (name, role))
        are_alike = _is_within(own, other) or _is_within(other, own) or own[:_STEM] == other[:_STEM]
        if name and role and not are_alike:
            is_needed = not read.flow.variable or read.flow.variable.is_unpacked
            return f"{name} as {role}" if is_needed or role.isdecimal() else role
        return min(name, role, key=len) if name and role else name or role

    def _role(self, tail: Part, head: Part, read: Read) -> str:
        """Return the operand or parameter that a read fills, unless a reader can tell it."""
        is_one_of_two = len(self._roles_of(head) - self._tagged[head]) == 2
        if _is_called(tail, read.role) or (is_one_of_two and read.role in ("0", "input")):
            return ""
        if head.kind != "block":
            return read.role
        if read.role == self._main_role(head):
            return ""
        # Of two inputs, the main one comes from the box just before, unless a label says otherwise.
        is_usual = is_one_of_two and self._latest_roles(head) == {self._main_role(head)}
        is_a_constant = is_one_of_two and tail.kind == "layers" and not self._arriving[tail]
        is_long = len(read.role) > _MAX_LETTERS and head.count == 1
        return "" if (is_usual and is_long) or is_a_constant else read.role

    def _roles_of_latest(self, head: Part) -> set[str]:
        latest = max(self._arriving[head], key=lambda wire: self._order[wire.reads[0].flow.tail])
        return {read.role for read in latest.reads}

    def _variable(self, tail: Part, head: Part, read: Read) -> str:
        variable = read.flow.variable
        if not variable or head.kind == "out" or _is_called(tail, variable.name):
            return ""
        is_the_stream = tail.kind == "block" and not variable.is_telling and len(variable.name) > 8
        if variable.is_unpacked and is_the_stream and variable.name == self._main_role(tail):
            return ""  # a block's main input, going on under the same name
        if variable.is_unpacked:
            return variable.name if tail.kind != "block" or is_shown(variable) else ""
        # In a plain chain, a name would only repeat what the box before it says.
        is_one_of_several = len(self._arriving[head]) > 1 and head.kind != "sign"
        is_wanted = variable.is_telling and is_one_of_several and len(variable.name) <= _MAX_LETTERS
        return variable.name if is_wanted else ""

    def _main_role(self, head: Part) -> str:
        """Return a block's first parameter, which needs no label."""
        if head not in self._main_roles:
            roles = [read.role for wire in self._arriving[head] for read in wire.reads]
            block = head.children[0]
            order = (
                self._hierarchy.wiring.port_names.in_order(block)
                if isinstance(block, Block)
                else []
            )
            self._main_roles[head] = next(
                (name for name in order if name in roles), "".join(roles[:1])
            )
        return self._main_roles[head]

    def new_shape(self, tail: Part, head: Part) -> str:
        """State a shape that changes on a wire, if no box states it."""
        wire = self._sketch.wires[tail, head]
        is_alone = len(self._arriving[head]) == 1  # among several there is no room
        if head.kind in ("out", "other") or not is_alone or tail in self._stated:
            return ""
        if self._has_rows or not self._has_new_shape(tail, wire.tensors):
            return ""
        self._stated.add(tail)
        return shape_text(wire.tensors[0])

    def _has_new_shape(self, tail: Part, out: list[Tensor]) -> bool:
        shapes = {tensor.shape for tensor in out}
        if len(shapes) != 1 or None in shapes or tail.kind in ("in", "other"):
            return False
        is_stated = (
            not self._sketch.block.enclosure.path and tail.kind == "block" and tail.count > 1
        )
        shape = out[0].shape or ()
        has_features = tail.kind == "layers" and self._hierarchy.describe(tail.children[0]).features
        before = [tensor.shape or () for wire in self._arriving[tail] for tensor in wire.tensors]
        for old in before:
            changes = sum(a != b for a, b in zip(old, shape))
            if len(old) == len(shape) and changes <= (1 if has_features else 0):
                return False
        return not is_stated and bool(before)


def is_shown(variable: Variable | None) -> bool:
    """Say whether a block's result has its name on its wires."""
    return bool(variable and variable.is_unpacked and len(variable.name) <= _MAX_LETTERS)


def _is_within(short: str, long: str) -> bool:
    """Say whether one name abbreviates another or is a part of it, unlike "k" in "mask"."""
    return long.startswith(short) or (len(short) > 2 and short in long)


def _item(tail: Part, read: Read) -> str:
    """Name a later result of an op with several, such as the indices of a `max`."""
    is_an_op = tail.kind == "layers" and read.flow.source in tail.children and tail.count == 1
    is_one_of_few = len(read.flow.source.results) <= _MAX_NAMES
    return read.flow.item if is_an_op and is_one_of_few and read.flow.item != "[0]" else ""


def _count_of_tensors(tail: Part, head: Part, wire: Wire) -> str:
    values = {(read.flow.source, read.flow.item) for read in wire.reads if _is_a_value(read)}
    is_told = tail.kind == "in" or tail.is_dense or head.kind in ("out", "other")
    return f"{len(values)} tensors" if len(values) > 1 and not is_told else ""


def _is_a_value(read: Read) -> bool:
    node, slot = read.slot
    return node.inputs[slot].kind == "value"


def _listed(names: list[str]) -> str:
    said = [name for name in names if name]
    return ", ".join(said) if len(said) <= _MAX_NAMES else f"{said[0]}, {said[1]} … {said[-1]}"


def _is_called(part: Part, name: str) -> bool:
    """Say whether a part's own box has that name already."""
    if part.kind == "in" or part.formula:
        own = part.formula.name if part.formula else part.name
        return own == name or (len(name) > 2 and own[1:] == name)  # as "temb" is an "emb"
    node = next(nodes_in(part.children))
    if node.kind == "input":
        return name in node.fx_nodes[0].labels
    enclosure = enclosure_of(part.children[0])
    return enclosure is not None and enclosure.path.rpartition(".")[2] == name
