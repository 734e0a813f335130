"""Assigns hidden nodes to boxes, so that a module's sum of values includes them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from fxdraw.analysis.module_calls import without_call_numbers
from fxdraw.analysis.nesting import Enclosure, Place
from fxdraw.views.blocks import Child
from fxdraw.views.hidden import Hidden
from fxdraw.views.view_graph import ViewNode

#: No box counts these, since the user asked to see another part.
_LEFT_OUT = (Hidden.OUTSIDE_FOCUS, Hidden.FAR_AWAY)


class HiddenCosts:
    """Attaches each hidden node to the first view node of its innermost module that has any.

    Args:
        lowered: The place of each FX node before any pass ran, by its key.
        first_operands: The first operand of each. An item of a tuple goes with the op that made it.
    """

    def __init__(
        self,
        nodes: Sequence[ViewNode],
        hidden: Iterable[tuple[str, Hidden]],
        lowered: Mapping[str, Place],
        first_operands: Mapping[str, str],
    ) -> None:
        owners: dict[Enclosure, tuple[ViewNode, int]] = {}
        for node in nodes:
            for depth, enclosure in enumerate(node.place):
                owners.setdefault(enclosure, (node, depth))
            if node.module:
                owners.setdefault(node.module, (node, len(node.place)))
        makers = {key: node for node in nodes for key in node.members}
        #: The keys that go with each node, and how deep the module lies that they are part of.
        self._attached: dict[ViewNode, list[tuple[str, int]]] = defaultdict(list)
        for key, reason in hidden:
            around = [each for each in lowered.get(key, ()) if each in owners]
            if reason is Hidden.UNPACKING and (maker := makers.get(first_operands.get(key, ""))):
                self._attached[maker].append((key, len(maker.place)))
            elif around and reason not in _LEFT_OUT:
                owner, depth = owners[around[-1]]
                self._attached[owner].append((key, depth))

    def within(self, child: Child, nodes: Iterable[ViewNode]) -> Iterator[str]:
        outermost = _depth(child)
        for node in nodes:
            yield from (key for key, depth in self._attached.get(node, ()) if depth >= outermost)


def modules_within(child: Child, nodes: Iterable[ViewNode]) -> tuple[str, ...]:
    """Return the paths of the modules that lie wholly in a box, which stands for `nodes`."""
    depth = _depth(child)
    found = dict.fromkeys(each for node in nodes for each in (*node.place[depth:], node.module))
    paths = (each.path for each in found if each and each.kind == "module")
    return tuple(dict.fromkeys(map(without_call_numbers, paths)))


def _depth(child: Child) -> int:
    """Count the enclosures around the child's box."""
    if isinstance(child, ViewNode):
        return len(child.place)
    is_made_up = child.enclosure.kind in ("repeat", "unchanged")
    return _depth(child.children[0]) - (0 if is_made_up else 1)
