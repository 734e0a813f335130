"""A figure against real runs of random models, and against the figure of a twin that differs.

FXDRAW_SEEDS=2000 runs the long form.
"""

import os
from collections import defaultdict

import networkx
import pytest
import torch

import fxdraw
from fxdraw.figures import caption
from tests.support.figures import said
from tests.support.mutated_models import inputs, twins

pytestmark = pytest.mark.filterwarnings("ignore:On a page of")  # depth=None shows all, at any size


def content(drawing):
    """All that the figure shows, less its caption and the count of parameters."""
    picture = drawing._picture
    boxes = [(box.id, box.frame, said(box), box.dashed) for box in picture.boxes]
    return boxes, picture.frames, picture.links


def real_edges(model, units):
    """Link each of some modules to those whose results it gets with none between, by autograd.

    An edge is `needed` if the module's result depends on it.
    """
    leaves = {tensor.requires_grad_(): name for name, tensor in zip(("x", "side"), inputs())}
    given, real = tuple(leaves), networkx.DiGraph()

    def cut(path, args, result):
        for tensor in *args, result:
            found = torch.autograd.grad(
                tensor.sum(), list(leaves), allow_unused=True, retain_graph=True
            )
            tails = (tail for tail, grad in zip(leaves.values(), found) if grad is not None)
            real.add_edges_from(((tail, path) for tail in tails), needed=tensor is result)
        leaf = result.detach().requires_grad_()
        leaves[leaf] = path
        return leaf

    hooks = [
        module.register_forward_hook(lambda _, args, result, path=path: cut(path, args, result))
        for path, module in model.named_modules()
        if path in units
    ]
    cut("output", (), model(*given))
    for hook in hooks:
        hook.remove()
    return real


def block_of(path):
    return ".".join(path.split(".")[:2])


def check_edges(model, drawing):
    """Between the layers and blocks of one panel, the drawn paths are those of a real run."""
    picture, nodes = drawing._picture, {node.name: node for node in drawing.graphs["Net"].nodes}
    drawn = networkx.DiGraph((link.tail, link.head) for link in (*picture.links, *picture.tags))
    drawn.add_nodes_from(box.id for box in picture.boxes)
    drawn.add_edges_from([(name, f"{name}+") for name in drawn if f"{name}+" in drawn])
    parents = {frame.id: frame.parent for frame in picture.frames}
    repeats = {frame.id for frame in picture.frames if frame.kind == "repeat"}
    in_a_repeat = {box.id for box in picture.boxes if repeats & {box.frame, parents[box.frame]}}
    panels = defaultdict(lambda: defaultdict(set))
    for box in picture.boxes:
        for node in map(nodes.get, box.members):
            if node.layer or node.op in ("placeholder", "output"):
                path = block_of(node.module) if box.kind == "block" else node.module or node.name
                panels[box.id.partition(".")[0]][box.id].add(path)
    for panel, paths in panels.items():
        units = set().union(*paths.values())
        # Without the layers around a panel, paths from block to block would pass for its own.
        real = real_edges(
            model, units if panel == "overview" else units | set(map(block_of, units))
        )
        for tail, head, is_needed in real.subgraph(units).edges(data="needed"):
            pairs = [(a, b) for a in paths for b in paths if tail in paths[a] and head in paths[b]]
            is_excused = not is_needed or any(in_a_repeat >= set(pair) for pair in pairs)
            assert is_excused or any(networkx.has_path(drawn, *pair) for pair in pairs), (
                tail,
                head,
            )
        for tail in paths:
            between = drawn.subgraph({tail} | (drawn.nodes - paths.keys()))
            near = networkx.descendants(between, tail) | {tail}
            for head in {head for each in near for head in drawn[each] if head in paths}:
                pairs = ((a, b) for a in paths[tail] for b in paths[head])
                assert any(real.has_edge(*pair) for pair in pairs), (paths[tail], paths[head])


def may_be_left_out(kind, line, drawings):
    """Return the words of the caption that would excuse equal figures for this change."""
    words = {caption.VARIANTS} if kind == "which block" else set()
    if line.op == "cat" and kind != "sharing":
        words.add(caption.JOIN_ORDER)
    boxes = (box for drawing in drawings for box in drawing._picture.boxes)
    if kind in ("edge", "op", "order", "one block") and any(map(is_a_list_of_ops, boxes)):
        words.add(caption.STEPS)
    return words


def is_a_list_of_ops(box):
    return box.family == "arithmetic" and len(box.members) > 3 and not set("+·(") & set(said(box))


@pytest.mark.parametrize("seed", range(int(os.environ.get("FXDRAW_SEEDS", "32"))))
def test_one_change_shows_or_is_named_and_edges_are_real(seed, tmp_path):
    *models, kind, line = twins(seed, tmp_path)
    drawings = [fxdraw.figure(model, inputs(), depth=None) for model in models]
    if content(drawings[0]) == content(drawings[1]):
        text = " ".join(drawings[1]._picture.caption)
        assert any(words in text for words in may_be_left_out(kind, line, drawings)), (kind, line)
    for model, drawing in zip(models, drawings):
        check_edges(model, drawing)
