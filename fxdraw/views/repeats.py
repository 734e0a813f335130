"""Drawing repeated blocks once, where their ops, constants, shapes and wiring all match."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable

from fxdraw.graph.model import Node, Result, Tensor, Weight
from fxdraw.graph.values import unwired
from fxdraw.views.items import Group, Item, Level, items_in, users_of

Children = list[Item | Group]

_MAX_PERIOD = 32
_MIN_SAVED = 4
#: Bare ops repeat by chance, so it takes more of them to call it a block.
_MIN_BARE_COPIES = 4


class Folder:
    """`distinction` tells apart the modules or items that the view treats differently."""

    def __init__(self, items: list[Item], distinction: Callable[[Item | Group], Hashable]) -> None:
        #: For each item of a folded copy, the item that stands for it.
        self.stand_in: dict[Item, Item] = {}
        self._users = users_of(items)
        self._distinction = distinction
        self._kinds: dict[Hashable, int] = {}
        self._known: dict[Item | Group, int] = {}

    def fold(self, group: Group) -> None:
        children, kinds = group.children, [self._kind(child) for child in group.children]
        group.children, start = [], 0
        while start < len(children):
            period, count, parallel = self._best_run(children, kinds, start)
            units = [children[start + n * period :][:period] for n in range(count)]
            group.children.append(self._folded(units, parallel) if count > 1 else children[start])
            start += period * count
        for child in group.children:
            if isinstance(child, Group):
                self.fold(child)

    def _best_run(self, children: Children, kinds: list[int], start: int) -> tuple[int, int, bool]:
        best = 1, 1, False
        for period in range(1, min(_MAX_PERIOD, (len(children) - start) // 2) + 1):
            if kinds[start] != kinds[start + period] or (best[1] > 1 and period % best[0] == 0):
                continue
            count, parallel = self._copies(children, kinds, start, period)
            unit = children[start : start + period]
            bare = all(isinstance(child, Item) and not child.module for child in unit)
            saved = (count - 1) * sum(1 for _ in items_in(unit))
            worthwhile = saved >= _MIN_SAVED and count >= (_MIN_BARE_COPIES if bare else 2)
            if worthwhile and period * count > best[0] * best[1]:
                best = period, count, parallel
        return best

    def _copies(
        self, children: Children, kinds: list[int], start: int, period: int
    ) -> tuple[int, bool]:
        """How many true copies begin at `start`, and whether they stand side by side."""
        first = previous = _numbered(children[start : start + period])
        carried: dict[tuple[int, int], int] | None = None
        exits, count = None, 1
        while kinds[(at := start + count * period) : at + period] == kinds[start : start + period]:
            unit = _numbered(children[at : at + period])
            passed_on = _wiring(first, previous, unit)
            leaving = self._exits(previous, unit)
            if (
                passed_on is None
                or carried not in (None, passed_on)
                or exits not in (None, leaving)
            ):
                break
            # What every copy hands out, the last must too, since one edge will stand for all.
            if not leaving <= self._exits(unit, {}) or (
                not passed_on and leaving != self._exits(unit, {})
            ):
                break
            carried, exits, previous, count = passed_on, leaving, unit, count + 1
        return count, not carried

    def _exits(self, unit: dict[Item, int], following: dict[Item, int]) -> set[tuple[int, Item]]:
        return {
            (number, user)
            for item, number in unit.items()
            for user in self._users[item]
            if user not in unit and user not in following
        }

    def _folded(self, units: list[Children], parallel: bool) -> Group:
        first = list(items_in(units[0]))
        for unit in units[1:]:
            self.stand_in |= zip(items_in(unit), first)
        last = _numbered(units[-1])
        for number, user in self._exits(last, {}):  # so that inner folds see what leaves this one
            self._users[first[number]].append(user)
        only = units[0][0]
        if len(units[0]) == 1 and isinstance(only, Group):
            return Group(only.level, only.children, units[1:], parallel)
        return Group(Level("repeat"), units[0], units[1:], parallel)

    def _kind(self, child: Item | Group) -> int:
        """Equal for children that match in all but wiring and numbering."""
        if child not in self._known:
            if isinstance(child, Group):
                inner = tuple((self._kind(c), _last_step(c)) for c in child.children)
                facts: Hashable = child.level.kind, child.level.title, inner
            else:
                facts = _facts(child)
            name = re.sub(r"\d+", "", _last_step(child))
            key = facts, name, self._distinction(child)
            self._known[child] = self._kinds.setdefault(key, len(self._kinds))
        return self._known[child]


def _numbered(unit: Children) -> dict[Item, int]:
    return {item: number for number, item in enumerate(items_in(unit))}


def _wiring(
    first: dict[Item, int], previous: dict[Item, int], unit: dict[Item, int]
) -> dict[tuple[int, int], int] | None:
    """Which operands of `unit` read which items of `previous`; None if it differs from `first`."""
    carried = {}
    replaces: dict[Item, Item] = {}
    for model, item in zip(first, unit):
        for slot, ((_, expected), (_, source)) in enumerate(zip(model.sources, item.sources)):
            if expected in first:
                if unit.get(source) != first[expected]:
                    return None
            elif replaces.setdefault(expected, source) is not source:
                return None
            elif source in previous:
                carried[unit[item], slot] = previous[source]
            elif source is not expected:
                return None
    return carried


def _last_step(child: Item | Group) -> str:
    level = child.level if isinstance(child, Group) else child.module
    return level.path.rpartition(".")[2] if level and level.kind == "module" else ""


def _facts(item: Item) -> Hashable:
    if item.kind not in ("op", "weight"):
        return item  # an input, output or break equals only itself
    return (
        tuple(map(_node_facts, item.nodes)),
        item.module and item.module.title,
        tuple((position, _seen(source.results)) for position, source in item.sources),
        tuple((_unnumbered(weight), _drawn(weight.tensor), note) for weight, note in item.weights),
        (_seen(item.results), item.quantized, item.mark, *item.arguments, *item.notes),
    )


def _node_facts(node: Node) -> Hashable:
    target = node.module or (_unnumbered(node.holds) if node.holds else node.target)
    arguments = tuple(map(unwired, node.args)), tuple((k, unwired(v)) for k, v in node.kwargs)
    return node.op, target, arguments, _seen(node.results)


def _seen(results: tuple[Result, ...]) -> Hashable:
    return tuple(_drawn(r.value) if isinstance(r.value, Tensor) else r.value for r in results)


def _drawn(tensor: Tensor) -> Hashable:
    """Without what no compact box shows, such as whether it needs a gradient."""
    return tensor.dtype, tensor.shape, tensor.device, tensor.layout, tensor.quantization


def _unnumbered(weight: Weight) -> str:
    """Tracers number the constants that they find, so those go by their value, if it is known."""
    return str(weight.number) if weight.kind == "constant" else weight.name
