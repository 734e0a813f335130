"""Has Graphviz measure nodes and labels, each kind only once."""

from __future__ import annotations

import re
from collections.abc import Sequence

from fxdraw.render import cgraph
from fxdraw.render.cgraph import EDGE, NODE, Handle
from fxdraw.render.positions.structure import Structure

#: Width and height in points, as on the page.
Size = tuple[float, float]

_FONT = ("fontname", "fontsize")
_SHAPE = (
    *("shape", "margin", "width", "height", "fixedsize", "peripheries", "regular", "sides"),
    *("skew", "distortion", "orientation", "image", "shapefile", "nojustify", "penwidth"),
)
#: Graphviz finds better places for long xlabels, in a time that is quadratic in the whole graph.
_SHORT_LABEL, _FEW_EDGES = 40, 1000
_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_MARKUP_OR_DIGITS = re.compile(rb"(<[^>]*>|&#?\w+;)|\d+")
_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_GRAPH_SETTINGS = ("rankdir", "charset", "imagepath")
_MAX_KNOWN = 5000

#: The graph's settings, the names of attributes, a label and their values, and whether it is HTML.
_Sample = tuple[tuple[bytes, ...], tuple[str, ...], tuple[bytes, ...], bool]
#: The graphs before and after a pass have mostly the same labels. A process that has seen an
#: image, whose file may change, is not used again.
_known: dict[_Sample, Size] = {}


class Ruler:
    def __init__(self, structure: Structure, source: bytes) -> None:
        self._structure, self._source = structure, source

    def nodes(self) -> list[Size]:
        graph, nodes = self._structure.graph, self._structure.nodes
        labels = [
            _with_names(label, {b"\\N": name, b"\\G": cgraph.name(graph)})
            for label, name in zip(
                cgraph.column(graph, NODE, nodes, "label"), self._structure.names
            )
        ]
        columns = {name: cgraph.column(graph, NODE, nodes, name) for name in _FONT + _SHAPE}
        return self._measure(labels, {name: c for name, c in columns.items() if any(c)})

    def edge_labels(self) -> dict[int, Size]:
        structure = self._structure
        every = cgraph.column(structure.graph, EDGE, structure.edges, "label")
        labelled = [edge for edge, label in enumerate(every) if label]
        labels = []
        for edge in labelled:
            tail, head = (structure.names[ends[edge]] for ends in self._ends())
            names = {b"\\T": tail, b"\\H": head, b"\\E": tail + b"->" + head}
            labels.append(_with_names(every[edge], names))
        return dict(zip(labelled, self._texts(labels, [structure.edges[e] for e in labelled])))

    def labels_at_heads(self) -> list[Size]:
        """Measure each edge's headlabel or else its short xlabel. Neither gives 0 by 0."""
        graph, edges = self._structure.graph, self._structure.edges
        texts = cgraph.column(graph, EDGE, edges, "headlabel")
        for edge, text in enumerate(cgraph.column(graph, EDGE, edges, "xlabel")):
            if not texts[edge] and (len(text) <= _SHORT_LABEL or len(edges) > _FEW_EDGES):
                texts[edge] = text
        labelled = [edge for edge, text in enumerate(texts) if text]
        owners = [edges[edge] for edge in labelled]
        fonts = {name: cgraph.column(graph, EDGE, owners, name) for name in _FONT}
        shapes = {"shape": [b"plain"] * len(owners)}
        found = self._measure([texts[edge] for edge in labelled], fonts | shapes)
        sizes: list[Size] = [(0, 0)] * len(edges)
        for edge, size in zip(labelled, found):
            sizes[edge] = size
        return sizes

    def cluster_labels(self) -> list[Size]:
        clusters = self._structure.clusters
        labels = [_with_names(cgraph.get(c, "label"), {b"\\G": cgraph.name(c)}) for c in clusters]
        return [
            size if text else (0, 0) for text, size in zip(labels, self._texts(labels, clusters))
        ]

    def _ends(self) -> tuple[list[int], list[int]]:
        return self._structure.problem.tail, self._structure.problem.head

    def _texts(self, labels: list[bytes], owners: Sequence[Handle]) -> list[Size]:
        fonts = {name: [cgraph.get(owner, name) for owner in owners] for name in _FONT}
        return self._measure(labels, {**fonts, "shape": [b"plain"] * len(labels)})

    def _measure(self, labels: list[bytes], columns: dict[str, list[bytes]]) -> list[Size]:
        if not labels:
            return []
        # Digits are equally wide, and the labels of repeated blocks differ in little else.
        blanked = {label: _without_digits(label) for label in set(labels)}
        kinds = list(zip(map(blanked.__getitem__, labels), *columns.values()))
        examples = dict(zip(kinds, labels))
        settings = tuple(cgraph.get(self._structure.graph, name) for name in _GRAPH_SETTINGS)
        if len(_known) > _MAX_KNOWN:
            _known.clear()
        keys = {
            kind: (settings, tuple(columns), kind, self._is_html(label))
            for kind, label in examples.items()
        }
        if missing := [key for key in keys.values() if key not in _known]:
            _known.update(zip(missing, _sizes_of(missing)))
        sizes = {kind: _known[key] for kind, key in keys.items()}
        return [sizes[kind] for kind in kinds]

    def _is_html(self, label: bytes) -> bool:
        # The bindings do not tell. Text without tags measures the same either way.
        if not label.rstrip().endswith(b">") and b"</" not in label and b"/>" not in label:
            return False
        return b"<" + label + b">" in self._source or label.lstrip().lower().startswith(b"<table")


def _sizes_of(samples: list[_Sample]) -> list[Size]:
    with cgraph.parsed(b'digraph { splines=none; node [pos="0,0"] }') as scratch:
        for name, value in zip(_GRAPH_SETTINGS, samples[0][0]):
            cgraph.put(scratch, name, value)
        nodes = [cgraph.add_node(scratch, b"%d" % number) for number in range(len(samples))]
        for node, (_, names, (label, *values), is_html) in zip(nodes, samples):
            cgraph.put_label(node, label, html=is_html)
            for name, value in zip(names, values):
                cgraph.put(node, name, value)
        with cgraph.drawn(scratch, "nop2", "dot"):  # this format stores sizes as attributes
            inches = [(cgraph.get(node, "width"), cgraph.get(node, "height")) for node in nodes]
    return [(72 * float(width), 72 * float(height)) for width, height in inches]


def _with_names(label: bytes, names: dict[bytes, bytes]) -> bytes:
    if not any(escape in label for escape in names):
        return label
    return _ESCAPE.sub(lambda match: names.get(match[0], match[0]), label)


def _without_digits(label: bytes) -> bytes:
    if b"<" not in label and b"&" not in label:
        return label.translate(_ZEROS)
    return _MARKUP_OR_DIGITS.sub(lambda match: match[1] or b"0" * len(match[0]), label)
