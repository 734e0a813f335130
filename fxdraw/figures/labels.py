"""Writes the text of each box and frame of a figure."""

from __future__ import annotations

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fxdraw.analysis.module_tree import lineage
from fxdraw.figures.hierarchy import Hierarchy
from fxdraw.figures.layers import Layer, facts_of
from fxdraw.figures.sharing import Sharing
from fxdraw.figures.sketches import Part, Sketch, copy_count, tensors_of
from fxdraw.figures.stages import WRAPPERS, own_name
from fxdraw.figures.wire_labels import is_shown
from fxdraw.graph.formatting import amount, counted, shape_text
from fxdraw.graph.model import Tensor, Weight
from fxdraw.graph.parameters import count_parameters, parameters_of
from fxdraw.views import box_text
from fxdraw.views.blocks import Block, Child, enclosure_of, nodes_in, nodes_in_all_copies
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.families import family_of
from fxdraw.views.importance import is_container
from fxdraw.views.picture import Box, Frame, Line, LineStyle

_MAX_SHAPES = 2
_MAX_NAME, _MAX_OPS, _MAX_BOLD = 30, 4, 48
_NUMBERS = r"(?<!\w)\d[\d.e-]*"


class Labels:
    def __init__(self, tree: BoxTree, hierarchy: Hierarchy) -> None:
        self._tree, self._hierarchy = tree, hierarchy
        self._sharing, self._layer_names = Sharing(tree), functools.cache(_layer_names)
        #: By the id of a sketch, how many of its parts have a layer within each module.
        self._parts_within: dict[int, Counter[str]] = {}
        parameters = parameters_of(tree.program)
        #: The weights within each module, by its path. Empty if only the graph's weights are known.
        self._weights: dict[str, list[Weight]] = defaultdict(list)
        for weight in parameters.weights if parameters.is_complete else ():
            path = weight.path
            while path := path.rpartition(".")[0]:
                self._weights[path].append(weight)

    def box(self, part: Part, peers: Sequence[Part], sketch: Sketch, letter: str | None) -> Box:
        """Return the box of a part of a panel's sketch.

        Args:
            peers: The same part in each block of the panel.
            letter: The letter of the part's own panel, or "". None leaves room for either.
        """
        if part.kind == "in":
            return Box("port", part.name, "", _lines("note", _parted(part, sketch)), "io")
        if part.kind == "out":
            return self._out_port(part, sketch)
        if part.kind == "sign":
            return Box("sign", str(part.token), "", (), "arithmetic")
        if part.kind == "block":
            return self._block(part, peers, sketch, letter)
        if part.kind == "formula":
            return _formula(part, peers)
        return self._layers(part, peers, sketch) if part.kind == "layers" else self._other(part)

    def stage(self, stage: Block, own_id: str, parent: str) -> Frame:
        """Return a stage's frame, with its class and its parameters, and if those are shared."""
        enclosure, label = stage.enclosure, self._tree.edits.label_of(stage)
        name = own_name(stage) if enclosure.kind == "module" else enclosure.title
        name = name if not name.isdecimal() else ".".join(enclosure.path.split(".")[-2:])
        kind = self._hierarchy.class_names(enclosure.title)
        is_told = name.replace("_", "").lower() in kind.lower() or kind.endswith("Model")
        is_told = is_told or enclosure.kind != "module"
        total, shared = count_parameters(self._weights_of(stage)), self._sharing.of_blocks([stage])
        texts = (
            "" if is_told or label or is_container(stage) else kind,
            _amount(total) * (total > 0),
        )
        note = ", ".join(filter(None, [*texts, shared]))
        return Frame(
            own_id, parent, "stage", label or name, "", "", note=note, is_note_minor=not shared
        )

    def _out_port(self, part: Part, sketch: Sketch) -> Box:
        wires = (wire for (_, head), wire in sketch.wires.items() if head is part)
        variables = (read.flow.variable for wire in wires for read in wire.reads)
        names = ", ".join(dict.fromkeys(each.name for each in variables if each and is_shown(each)))
        shapes = _shapes(self._hierarchy.wiring.results_of(sketch.block, part.children))
        return Box("port", names or shapes or "output", "", _lines("minor", names and shapes), "io")

    def _other(self, part: Part) -> Box:
        node = next(nodes_in(part.children))
        box = box_text.node_box(node, "")
        lines = [line for line in box.lines if line[0] != "result"]
        shapes = _shapes(tensors_of(node)) if node.kind != "start" else ""
        title = self._tree.edits.label_of(node) or box.title
        return replace(
            box, title=title, name="", lines=(*_lines("detail", shapes), *lines), node=None
        )

    def _layers(self, part: Part, peers: Sequence[Part], sketch: Sketch) -> Box:
        describe = self._hierarchy.describe
        chain = [describe(child) for child in part.children[: part.chain_length]]
        titles = [
            "/".join(dict.fromkeys(describe(peer.children[at]).title for peer in (part, *peers)))
            for at in range(part.chain_length)
        ]
        first, last = chain[0], describe(part.children[-part.chain_length])
        properties = [
            self._container_name(part, sketch),
            _settings(first),
            first.shape,
            _features(first, last),
        ]
        others = dict.fromkeys(_settings(describe(peer.children[0])) for peer in peers)
        facts = dict.fromkeys(describe(peer.children[-1]).facts for peer in (part, *peers))
        is_told = any(
            not frame.copies and self._sharing.of_blocks([frame]) for frame in part.frames
        )
        lines = _lines("detail", ", ".join(filter(None, properties))) + _lines(
            "note",
            chain[-1].facts,
            _elsewhere([_difference(text, chain[-1].facts) for text in list(facts)[1:]]),
            _elsewhere([text for text in others if text != _settings(first)]),
            *([] if is_told else self._sharing.of_layers(peers)),
            _how_repeated(part),
        )
        differs = len(others) > 1 or len(facts) > 1 or titles != [layer.title for layer in chain]
        box = Box("op", " · ".join(titles), "", lines, first.family, repeat=_count(part))
        return replace(box, has_variants=differs)

    def _container_name(self, part: Part, sketch: Sketch) -> str:
        """Return a name such as "downsample", if the part is all of an open module."""
        container = _path(part.children[0]).rpartition(".")[0]
        name = container.rpartition(".")[2]
        around = [sketch.block, *part.frames]
        is_told = any(container == block.enclosure.path for block in around)
        is_told = is_told or name == self._hierarchy.describe(part.children[0]).title
        if is_told or name in WRAPPERS or not re.fullmatch(r"[A-Za-z_]+", name):
            return ""
        if id(sketch) not in self._parts_within:
            paths = ({p for c in each.children for p in lineage(_path(c))} for each in sketch.parts)
            self._parts_within[id(sketch)] = Counter(path for each in paths for path in each)
        return name if self._parts_within[id(sketch)][container] == 1 else ""

    def _block(self, part: Part, peers: Sequence[Part], sketch: Sketch, letter: str | None) -> Box:
        first, last = part.children[0], part.children[-1]
        assert isinstance(first, Block) and isinstance(last, Block)
        stages = [frame for frame in part.frames if not frame.copies]
        within = [sketch.block, *(s for s in stages if s.enclosure.kind == "module")][
            -1
        ].enclosure.path
        name = _name(part, within) if first.enclosure.kind == "module" else ""
        wiring = self._hierarchy.wiring
        is_a_stack = sketch.block is self._tree.root and part.count > 1
        leaving = list(wiring.leaving(last)) if is_a_stack else []
        staying = [node for node in leaving if node.mark != "removed"]
        shapes = _shapes(wiring.results_of(last, staying or leaving))
        is_told = any(self._sharing.of_blocks([stage]) for stage in stages)
        shared = self._sharing.of_blocks([child for peer in peers for child in peer.children])
        title, parameters = self._hierarchy.title_of(first), self._parameters(part)
        name = "" if self._tree.edits.label_of(first) else _without_wrappers(name)
        if _adds_to(title, name):
            lines = _lines("detail", name) + _lines("aside", parameters)
        else:
            lines = _lines("minor", ", ".join(filter(None, [name, parameters])))
        every = (child for peer in (part, *peers) for child in peer.children)
        facts = [] if letter else list(dict.fromkeys(facts_of(nodes_in([each])) for each in every))
        apart = "" if letter else self._what_sets_apart(first)
        others = _elsewhere([_difference(text, facts[0]) for text in facts[1:]])
        lines += _lines(
            "note", *facts[:1], others, apart, "" if is_told else shared, _how_repeated(part)
        )
        lines += _lines("minor", shapes and f"→ {shapes}")
        letter = "M" if letter is None else letter
        box = Box("block", f"{letter}  {title}".strip(), "", lines, "module", repeat=_count(part))
        return replace(box, has_variants=bool(others))

    def _what_sets_apart(self, block: Block) -> str:
        """Name the layers of a block without a panel that others of its class lack."""
        others = [peer for peer in self._hierarchy.peers(block) if peer is not block]
        own, usual = self._layer_names(block), map(self._layer_names, others)
        extra = max(
            ([name for name in own if name not in names] for names in usual), key=len, default=[]
        )
        return f"with {', '.join(extra[:2])}{', …' * (len(extra) > 2)}" if extra else ""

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
        nodes = [*nodes_in_all_copies(block.children), *self._tree.edits.hidden_in(block)]
        return [row.weight for node in nodes for row in node.weights]


def _parted(port: Part, sketch: Sketch) -> str:
    """Count the tensors of an input, if its wires carry different ones."""
    wires = (wire for (tail, _), wire in sketch.wires.items() if tail is port)
    loads = {frozenset((r.flow.source, r.flow.item) for r in wire.reads) for wire in wires}
    return f"{len(frozenset().union(*loads))} tensors" if len(loads) > 1 else ""


def _formula(part: Part, peers: Sequence[Part]) -> Box:
    formula, nodes = part.formula, list(nodes_in(part.children))
    assert formula
    kinds = list(dict.fromkeys(formula.ops))
    text = formula.text or ", ".join(kinds[:_MAX_OPS]) + (", …" if kinds[_MAX_OPS:] else "")
    numbers = re.findall(_NUMBERS, text)
    others = (peer.formula.text for peer in peers if peer.formula)
    differing = [other for other in dict.fromkeys(others) if re.findall(_NUMBERS, other) != numbers]
    title = formula.name if len(nodes) > 1 else ""
    title = title or (formula.ops[-1] if len(text) > _MAX_BOLD else "")
    lines = _lines(
        "note",
        text if title else "",
        _elsewhere(differing if formula.text else []),
        facts_of(nodes),
        _how_repeated(part),
    )
    family = family_of(nodes[0].fx_nodes[0]) if len(nodes) == 1 else "arithmetic"
    return Box(
        "op",
        title or text,
        "",
        lines,
        family,
        repeat=_count(part),
        has_variants=bool(differing and formula.text),
    )


def _layer_names(block: Block) -> dict[str, None]:
    """Return the names of the layers with weights that a module holds itself, in their order."""
    paths = (node.module.path for node in nodes_in([block]) if node.module and node.is_heavy)
    names = (path.removeprefix(f"{block.enclosure.path}.") for path in paths)
    return dict.fromkeys(name for name in names if name.isidentifier())


def _without_wrappers(path: str) -> str:
    *outer, last = path.split(".")
    return ".".join(
        [*itertools.dropwhile({"model", "base_model", "module"}.__contains__, outer), last]
    )


def _adds_to(title: str, path: str) -> bool:
    """Say whether a path has a word that its block's class lacks, such as "shared_experts"."""
    words = re.findall(r"[a-z]{4,}", path.lower())
    plain = {"layer", "layers", "block", "blocks", "self", "attn", *WRAPPERS}
    return any(word not in plain and word.removesuffix("s") not in title.lower() for word in words)


def _difference(facts: str, usual: str) -> str:
    own, others = facts.split(", "), usual.split(", ")
    new = [fact for fact in own if fact and fact not in others]
    return ", ".join(new) or "without " + ", ".join(fact for fact in others if fact not in own)


def _copies_of(child: Child) -> Iterator[Block]:
    if isinstance(child, Block):
        yield child
        yield from (block for (block, *_) in child.copies if isinstance(block, Block))


def short_count(count: int) -> str:
    """Shorten a count of parameters as papers do, with B for billions."""
    return amount(count).replace("G", "B")


def _amount(count: int) -> str:
    return short_count(count) if count >= 1000 else counted(count, "parameter")


def _lines(style: LineStyle, *texts: str) -> tuple[Line, ...]:
    return tuple((style, text) for text in texts if text)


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
    repeats = part.all_repeats
    if any(repeat.is_loop for repeat in repeats):
        return "in a loop"
    if part.is_parallel or any(repeat.parallel for repeat in repeats):
        return "side by side"
    variants = len(part.children) // part.chain_length
    if part.repeats and variants > 1 and part.kind == "block":
        period = sum(map(copy_count, part.children))
        how = "in turn" if period == variants else f"in a pattern of {period}"
        return f"{variants} variants {how}, ×{copy_count(part.repeats[-1])}"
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
    shorter = f"{found[1]}…{found[2]}" if found and len(path) > most else path
    return f"…{found[2]}" if found and len(shorter) > most + 6 else shorter
