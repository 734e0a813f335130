"""Writes the text of each box and edge of a figure."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fxdraw.figures.hierarchy import Hierarchy
from fxdraw.figures.layers import Layer
from fxdraw.figures.sketches import Part, Sketch, copy_count
from fxdraw.figures.wires import tensors_of
from fxdraw.graph.formatting import amount, counted, shape_text
from fxdraw.graph.model import Tensor, Weight
from fxdraw.graph.ops import short_class
from fxdraw.graph.parameters import count_parameters, parameters_of
from fxdraw.views import box_text
from fxdraw.views.blocks import Block, Child, enclosure_of, nodes_in, nodes_in_all_copies
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.picture import Box, Line

_MAX_SHAPES = 2
_MAX_NAME = 30


class Labels:
    def __init__(self, tree: BoxTree, hierarchy: Hierarchy) -> None:
        self._tree, self._hierarchy = tree, hierarchy
        parameters = parameters_of(tree.program)
        #: The weights within each module, by its path. Empty if only the graph's weights are known.
        self._weights: dict[str, list[Weight]] = defaultdict(list)
        for weight in parameters.weights if parameters.is_complete else ():
            path = weight.path
            while path := path.rpartition(".")[0]:
                self._weights[path].append(weight)

    def box(self, part: Part, peers: Sequence[Part], sketch: Sketch, letter: str) -> Box:
        """Return the box of a part of a panel's sketch.

        Args:
            peers: The same part in each block of the panel.
            letter: The letter of the part's own panel, if it has one.
        """
        if part.kind == "in":
            return Box("port", part.name, "", (), "io")
        if part.kind == "out":
            return Box(
                "port",
                _shapes(self._hierarchy.wiring.results_of(sketch.block, part.children)) or "output",
                "",
                (),
                "io",
            )
        if part.kind == "sign":
            return Box("sign", str(part.token), "", (), "arithmetic")
        if part.kind == "block":
            return self._block(part, sketch.block.enclosure.path, letter)
        return self._layers(part, peers, sketch) if part.kind == "layers" else self._other(part)

    def _other(self, part: Part) -> Box:
        node = next(nodes_in(part.children))
        box = box_text.node_box(node, "")
        lines = [line for line in box.lines if line[0] != "result"]
        shapes = _shapes(tensors_of(node)) if node.kind != "start" else ""
        return replace(box, name="", lines=(*_details(shapes), *lines), node=None)

    def _layers(self, part: Part, peers: Sequence[Part], sketch: Sketch) -> Box:
        describe = self._hierarchy.describe
        chain = [describe(child) for child in part.children[: part.chain_length]]
        titles = (
            "/".join(dict.fromkeys(describe(peer.children[at]).title for peer in (part, *peers)))
            for at in range(part.chain_length)
        )
        first, last = chain[0], describe(part.children[-part.chain_length])
        properties = [
            _container_name(part, sketch),
            _settings(first),
            first.shape,
            _features(first, last),
        ]
        others = dict.fromkeys(_settings(describe(peer.children[0])) for peer in peers)
        lines = _details(
            ", ".join(filter(None, properties)),
            _elsewhere([text for text in others if text != _settings(first)]),
            first.tied_to and f"tied to {first.tied_to}",
            _how_repeated(part),
        )
        return Box("op", " · ".join(titles), "", lines, first.family, repeat=_count(part))

    def _block(self, part: Part, within: str, letter: str) -> Box:
        first, last = part.children[0], part.children[-1]
        assert isinstance(first, Block) and isinstance(last, Block)
        name = _name(part, within) if first.enclosure.kind == "module" else ""
        wiring = self._hierarchy.wiring
        is_a_stage = not within and part.count > 1
        shapes = _shapes(wiring.results_of(last, wiring.leaving(last)[-1:])) if is_a_stage else ""
        properties = ", ".join(filter(None, [name, self._parameters(part)]))
        lines = _details(properties, _how_repeated(part), shapes and f"→ {shapes}")
        title = short_class(first.enclosure.title)
        return Box("block", f"{letter}  {title}".strip(), "", lines, "module", repeat=_count(part))

    def _parameters(self, part: Part) -> str:
        """Count the part's parameters, as in "202M each". Shared ones count once."""
        blocks = [block for child in part.children for block in _copies_of(child)]
        weights = list(map(self._weights_of, blocks))
        counts = set(map(count_parameters, weights))
        total = count_parameters(weight for each in weights for weight in each)
        if not total:
            return ""
        if len(blocks) == 1 or len({block.enclosure.path for block in blocks}) == 1:
            each = " each" if any(not repeat.is_loop for repeat in part.repeats) else ""
            return _amount(total) + each
        if len(counts) == 1 and total == sum(counts) * len(blocks):
            return f"{_amount(*counts)} each"
        return f"{_amount(total)} {'in each turn of the pattern' if part.repeats else 'in all'}"

    def _weights_of(self, block: Block) -> list[Weight]:
        if block.enclosure.kind == "module" and block.enclosure.path in self._weights:
            return self._weights[block.enclosure.path]
        return [row.weight for node in nodes_in_all_copies(block.children) for row in node.weights]

    def edge_labels(self, sketch: Sketch) -> dict[tuple[Part, Part], str]:
        """Label wires with operands' names, and with each new shape that no box states."""
        labels = {}
        incoming: dict[Part, list[Tensor]] = defaultdict(list)
        for (_, head), wire in sketch.wires.items():
            incoming[head] += wire.tensors
        arrivals = Counter(head for _, head in sketch.wires)  # among several there is no room
        stated: set[Part] = set()
        for (tail, head), wire in sketch.wires.items():
            label = ", ".join(dict.fromkeys(wire.arguments))
            may_have_shape = (
                head.kind not in ("out", "other") and arrivals[head] == 1 and tail not in stated
            )
            if (
                not label
                and may_have_shape
                and self._has_new_shape(tail, wire.tensors, incoming[tail], sketch)
            ):
                label = shape_text(wire.tensors[0])
                stated.add(tail)
            labels[tail, head] = f"{label} at first".strip() if wire.at_first else label
        return labels

    def _has_new_shape(
        self, tail: Part, out: list[Tensor], before: list[Tensor], sketch: Sketch
    ) -> bool:
        shapes = {tensor.shape for tensor in out}
        if len(shapes) != 1 or None in shapes or tail.kind in ("in", "other"):
            return False
        is_stated = sketch.block is self._tree.root and tail.kind == "block" and tail.count > 1
        shape = out[0].shape or ()
        has_features = tail.kind == "layers" and self._hierarchy.describe(tail.children[0]).features
        for old in (tensor.shape or () for tensor in before):
            changes = sum(a != b for a, b in zip(old, shape))
            if len(old) == len(shape) and changes <= (1 if has_features else 0):
                return False
        return not is_stated and bool(before)


def _copies_of(child: Child) -> Iterator[Block]:
    if isinstance(child, Block):
        yield child
        yield from (block for (block, *_) in child.copies if isinstance(block, Block))


def _amount(count: int) -> str:
    return amount(count).replace("G", "B") if count >= 1000 else counted(count, "parameter")


def _details(*texts: str) -> tuple[Line, ...]:
    return tuple(("detail", text) for text in texts if text)


def _shapes(tensors: list[Tensor]) -> str:
    texts = list(
        dict.fromkeys(shape_text(tensor) for tensor in tensors if tensor.shape is not None)
    )
    if len(texts) == 1 and len(tensors) > 1:
        return f"{len(tensors)} of {texts[0]}"
    return ", ".join(texts[:_MAX_SHAPES]) + (", …" if len(texts) > _MAX_SHAPES else "")


def _settings(layer: Layer) -> str:
    return ", ".join(filter(None, [layer.note, layer.window]))


def _elsewhere(settings: list[str]) -> str:
    if not settings:
        return ""
    return f"elsewhere {settings[0] or 'plain'}{' and more' if len(settings) > 1 else ''}"


def _features(first: Layer, last: Layer) -> str:
    """Format the widths in and out, with both steps if a run's first layer changes them."""
    if not (first.features and last.features):
        return ""
    sizes = (
        first.features if first.features == last.features else (*first.features, last.features[1])
    )
    return " → ".join(map(str, sizes))


def _count(part: Part) -> str:
    return f"×{part.count}" if part.count > 1 else ""


def _how_repeated(part: Part) -> str:
    repeats = [*part.repeats, *(c for c in part.children if isinstance(c, Block) and c.copies)]
    if any(repeat.is_loop for repeat in repeats):
        return "in a loop"
    if any(repeat.parallel for repeat in repeats):
        return "side by side"
    variants = len(part.children) // part.chain_length
    if part.repeats and variants > 1 and part.kind == "block":
        return f"{variants} variants in turn, ×{copy_count(part.repeats[-1])}"
    return "each reads all before it" if part.is_dense else ""


def _path(child: Child) -> str:
    enclosure = enclosure_of(child)
    return enclosure.path if enclosure and enclosure.kind == "module" else ""


def _name(part: Part, within: str) -> str:
    """Return a block's name or, for several blocks, their container's."""
    paths = {_path(block) for child in part.children for block in _copies_of(child)}
    path = _path(part.children[0])
    if len(paths) > 1 or any(not repeat.is_loop for repeat in part.repeats):
        path = path.rpartition(".")[0]
    return short_path(box_text.relative(path, within)) if path != within else ""


def short_path(path: str, most: int = _MAX_NAME) -> str:
    found = re.fullmatch(r"([^.]+(?:\.\d+)?)\..+\.([^.\d][^.]*(?:\.\d+)*)", path)
    return f"{found[1]}…{found[2]}" if found and len(path) > most else path


def _container_name(part: Part, sketch: Sketch) -> str:
    """Return a name such as "downsample", if the chain is a Sequential of its own."""
    container = _path(part.children[0]).rpartition(".")[0]
    others = (_path(c) for other in sketch.inner_parts if other is not part for c in other.children)
    is_whole = part.chain_length > 1 and not any(
        path.startswith(f"{container}.") for path in others
    )
    name = container.rpartition(".")[2]
    is_named = container != sketch.block.enclosure.path and re.fullmatch(r"[A-Za-z_]+", name)
    return name if is_whole and is_named and _path(part.children[0]).endswith(".0") else ""
