"""After each pass, every FX node is accounted for, and no dependency was lost or made up."""

import pytest
import torch

import fxdraw
from fxdraw.views.hidden import Hidden
from fxdraw.views.lower import lower
from fxdraw.views.options import View
from fxdraw.views.passes import PASSES
from tests.support import models
from tests.support.random_models import example_inputs, random_model

#: What is hidden for these reasons takes its edges with it, as docs/views.md says.
WITHOUT_EDGES = {Hidden.SIZE, Hidden.ASSERTION, Hidden.BOOKKEEPING, Hidden.WEIGHT}


def accounted_for(graph):
    shown = [key for node in graph.nodes for key in node.members]
    return sorted(shown + [key for key, _ in graph.hidden])


def ancestors(sources, ignored=()):
    found = {}
    for node, direct in sources.items():
        kept = [source for source in direct if source not in ignored]
        found[node] = set(kept).union(*(found[source] for source in kept))
    return found


def check_pass(run_pass, graph, view):
    keys, hidden_before = accounted_for(graph), len(graph.hidden)
    before = {node: node.sources for node in graph.nodes}
    run_pass(graph, view)
    assert accounted_for(graph) == keys, run_pass

    after = ancestors({node: node.sources for node in graph.nodes})  # so sources come first
    cut = {key for key, reason in graph.hidden[hidden_before:] if reason in WITHOUT_EDGES}
    expected = ancestors(before, ignored={node for node in before if node.name in cut})
    remaining = set(before) & set(after)
    for node in remaining:
        assert after[node] & remaining == expected[node] & remaining, (run_pass, node.name)
    for node in set(before) - remaining:
        pieces = [piece for piece in after if piece.name == node.name]
        if pieces:
            # A gradient has no box of its own: the one that makes it names it.
            gradients = [n for n in after if any(note.endswith(".grad") for note in n.notes)]
            behind = set(gradients).union(*(after[piece] for piece in pieces + gradients))
            assert behind & remaining == expected[node] & remaining, (run_pass, node.name)


def check_all_passes(drawing):
    for options in {}, {"weights": "nodes"}, {"weights": "none"}, {"detail": "full"}:
        view, graph = View.of(options), lower(drawing._program)
        assert len(accounted_for(graph)) == sum(len(g.nodes) for g in drawing.graphs.values())
        for run_pass in PASSES[view.detail]:
            check_pass(run_pass, graph, view)


@pytest.mark.parametrize("seed", range(8))
def test_random_models(seed):
    capture = ("auto", "export", "make_fx")[seed % 3]
    check_all_passes(fxdraw.draw(random_model(seed), example_inputs(), capture=capture))


def test_nested_graphs_and_sizes():
    x = torch.ones(2, 4)
    check_all_passes(fxdraw.draw(models.Gate(), x, dynamic_shapes=({0: "batch"},)))
    check_all_passes(fxdraw.draw(lambda x: x.view(x.size(0), 2, -1).sum(1), x))
    check_all_passes(fxdraw.draw(models.ValueBranch(), x, capture="dynamo"))


def test_quantization_and_gradients():
    x = torch.ones(2, 3, 8, 8)
    check_all_passes(fxdraw.draw(models.quantized_reference(models.ConvNet(), x), x))
    check_all_passes(fxdraw.draw(models.ConvNet(), x, backward=True))


@pytest.mark.parametrize(
    "faulty",
    [
        lambda graph, view: graph.nodes.pop(1),
        lambda graph, view: graph.hide(graph.nodes[2:3], Hidden.NO_OP),
        lambda graph, view: setattr(graph.nodes[2], "inputs", graph.nodes[-1].inputs[:1]),
    ],
)
def test_the_check_finds_a_faulty_pass(faulty):
    graph = lower(fxdraw.draw(lambda x: (x.sin(), x.cos().tan()), torch.ones(2))._program)
    with pytest.raises(AssertionError):
        check_pass(faulty, graph, View())
