"""diff and profile on random edits, with real runs as the oracle."""

import os
import random

import networkx
import pytest
import torch
from torch.utils._pytree import tree_leaves

import fxdraw
from tests.support import edited_graphs

SEEDS = range(int(os.environ.get("FXDRAW_SEEDS", "120")))


def outputs_are_close(before, after, inputs):
    first, second = (tree_leaves(gm(*(x.clone() for x in inputs))) for gm in (before, after))
    try:
        torch.testing.assert_close(second, first)
    except AssertionError:
        return False
    return True


def test_an_edit_that_changes_the_outputs_is_found():
    differing = 0
    for seed in SEEDS:
        before, after, inputs = edited_graphs.case_of(seed)
        if outputs_are_close(before, after, inputs):
            continue
        differing += 1
        changes = fxdraw.diff(before, after)
        assert changes.added or changes.removed or changes.changed, seed
        links = [
            (edge.get_source(), edge.get_destination()) for edge in changes.to_pydot().get_edges()
        ]
        assert networkx.is_directed_acyclic_graph(networkx.DiGraph(links)), seed
        found = fxdraw.profile(after, inputs, reference=before, name="g")
        assert found.first_divergent == edited_graphs.key_of_edited(after, "g"), seed
    assert differing > len(SEEDS) / 4


@pytest.mark.parametrize("both", [False, True])
def test_a_partitioning_only_moves(both):
    for seed in SEEDS[: len(SEEDS) // 4]:
        rng, inputs = random.Random(seed), (torch.randn(4, 4), torch.randn(4, 4))
        whole = edited_graphs.random_graph(rng)
        before = edited_graphs.partitioned(whole, rng) if both else whole
        after = edited_graphs.partitioned(whole, rng)
        assert outputs_are_close(before, after, inputs)
        changes = fxdraw.diff(before, after)
        assert (changes.added, changes.removed, changes.changed) == ([], [], []), seed
        calls = sum(node.op.startswith("call_") for node in whole.graph.nodes)
        assert both or len(changes.moved) == calls, seed
        found = fxdraw.profile(after, inputs, reference=before)
        assert (found.first_divergent, set(found.values["error"].values())) == (None, {0}), seed
