"""Says which parts of a figure use the same weights."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from fxdraw.analysis.nesting import Enclosure
from fxdraw.figures.sketches import Part
from fxdraw.graph.model import Weight
from fxdraw.graph.parameters import element_count, is_learned
from fxdraw.views.blocks import Child, nodes_in
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.view_graph import ViewNode

SHARED = "shared weights"


class Sharing:
    def __init__(self, tree: BoxTree) -> None:
        self._folding = tree.folding
        #: By a weight's key, in the order in which they ran.
        self._users: dict[str, list[ViewNode]] = defaultdict(list)
        for node in tree.nodes:
            if weight := _main_weight(node):
                self._users[weight.key].append(node)

    def of_blocks(self, children: Sequence[Child]) -> str:
        """Return a note if all the weights of some blocks are used elsewhere too."""
        own = self._with_weights(children)
        keys = {weight.key for weight in own.values()}
        is_shared = keys and all(any(u not in own for u in self._users[key]) for key in keys)
        return SHARED if is_shared else ""

    def of_layers(self, peers: Sequence[Part]) -> list[str]:
        """Return the notes for a layer's box, which stands for the same part of several blocks."""
        own = self._with_weights([child for peer in peers for child in peer.children])
        notes = []
        for key, weight in {weight.key: weight for weight in own.values()}.items():
            users = self._users[key]
            mine = [user for user in users if user in own]
            # Two ops of one module may well read its weight.
            others = [u for u in users if u not in own and (u.module or _call(u) != _call(mine[0]))]
            if any(_owner(user) == _owner(mine[0]) for user in others):
                notes.append(f"shared: {_name(mine[0], weight)}")
            elif others and users[0] not in own:
                name, outer = _name(users[0], weight), _owner(users[0]).split(".")[-2:-1]
                is_clear = name != _name(mine[0], weight) or not outer
                notes.append(f"tied to {name}" if is_clear else f"tied to that of {outer[0]}")
            elif len({_modules_around(user) for user in mine}) > 1 or self._is_reused(mine):
                notes.append(SHARED)
        if not notes and any(map(self._runs_a_layer_again, peers)):
            notes.append(SHARED)
        return list(dict.fromkeys(notes))[:2]

    def _is_reused(self, users: list[ViewNode]) -> bool:
        """Say whether two copies of a repeat use one weight, though the repeat is no loop."""
        ways = (step for user in users for step in self._folding.way_to_drawn(user))
        known = set(users)
        return any(not repeat.is_loop and peer in known for repeat, _, peer in ways)

    def _runs_a_layer_again(self, part: Part) -> bool:
        keys = [weight.key for node in nodes_in(part.children) if (weight := _main_weight(node))]
        return part.count > 1 and len(set(keys)) < len(keys)

    def _with_weights(self, children: Iterable[Child]) -> dict[ViewNode, Weight]:
        nodes = (copy for node in nodes_in(children) for copy in self._folding.copies_of(node))
        return {node: weight for node in nodes if (weight := _main_weight(node))}


def _main_weight(node: ViewNode) -> Weight | None:
    weights = (row.weight for row in node.weights if is_learned(row.weight))
    return max(weights, key=lambda weight: element_count(weight.tensor), default=None)


def _owner(node: ViewNode) -> str:
    return node.module.path if node.module else node.fx_nodes[0].module if node.fx_nodes else ""


def _call(node: ViewNode) -> Enclosure | None:
    return next((each for each in reversed(node.place) if each.kind == "module"), None)


def _modules_around(node: ViewNode) -> tuple[str, ...]:
    """Return the paths of the node's own module, and of the one that calls it."""
    call = _call(node)
    return call.path if call else "", _owner(node)


def _name(node: ViewNode, weight: Weight) -> str:
    """Return a layer's last name, with any index after it, or else the weight's."""
    steps = (_owner(node) if weight.name == "weight" or node.module else weight.key).split(".")
    start = max((at for at, step in enumerate(steps) if not step.isdecimal()), default=0)
    return ".".join(steps[start:]) or weight.name
