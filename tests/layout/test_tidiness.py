"""What makes a picture easy to follow, measured in its SVG."""

import itertools
import random

import pytest
import torch
from torch import nn

import fxdraw
from fxdraw.render.engines import render
from fxdraw.render.request import Request, Settings
from tests.support import workloads
from tests.support.layout_quality import contains, lines, quality, shapes
from tests.support.models import Block, Stack
from tests.support.random_models import example_inputs, random_model


def draw(source, layout="bands"):
    return render(Request(source.encode(), "svg"), Settings(layout=layout))


def test_the_measure_finds_each_fault():
    fixed = 'a [pos="0,200"]; b [pos="200,0"]; c [pos="200,200"]; d [pos="0,0"]; m [pos="100,40"]'
    frame = 'subgraph cluster_f { bb="60,20,140,140"; label=WWWWWW; lp="100,100"; m }'
    source = f"digraph {{ splines=line; {fixed}; {frame}; a -> b; c -> d }}"
    svg = render(Request(source.encode(), "svg", "nop2"), Settings())
    found = quality(svg)
    assert (found.crossings, found.trespasses, found.through_titles) == (1, 2, 2)
    assert found.length == pytest.approx(2 * 283, rel=0.25)


def test_a_residual_forks_inside_its_repeat():
    svg = fxdraw.draw(Stack([Block() for _ in range(4)]), torch.ones(2, 4)).render("svg")
    (frame,) = shapes(svg, "cluster").values()
    entering = [line for (tail, _), line in lines(svg).items() if tail == "x"]
    assert len(entering) == 2
    for line in entering:
        assert all(abs(x - line[0][0]) < 0.1 for x, y in line if y < frame[1])
        assert all(contains(frame, (x, y, x, y)) for x, y in line if y > frame[1])


def test_parallel_branches_keep_the_order_of_the_source():
    nodes = shapes(
        fxdraw.draw(workloads.llama_model(2), workloads.TOKENS, capture="run").render("svg"), "node"
    )
    q, k, v = (next(b[0] for n, b in nodes.items() if f"{x}_proj" in n) for x in "qkv")
    assert q < k < v


def test_a_long_title_takes_the_side_that_has_room():
    model = nn.Sequential(nn.Linear(4, 4), Block(), nn.Linear(4, 4))
    svg = fxdraw.draw(model, torch.ones(2, 4)).render("svg")
    (frame,) = shapes(svg, "cluster").values()
    widest = max(box[2] - box[0] for box in shapes(svg, "node").values())
    assert frame[2] - frame[0] < widest + 70


@pytest.mark.parametrize("seed", range(6))
def test_edges_keep_out_of_other_frames_and_off_titles(seed):
    drawing = fxdraw.draw(random_model(seed), example_inputs(), capture="run", depth=None)
    found = quality(drawing.render("svg"))
    assert (found.trespasses, found.through_titles) == (0, 0)


def nested_branches(rng, tail, head, depth, count):
    """The edges of a series-parallel graph, which can always be drawn without crossings."""
    if not depth:
        return [f"{tail} -> {head}"]
    edges = []
    for _ in range(rng.randint(1, 3)):
        middle = f"n{next(count)}"
        edges += nested_branches(rng, tail, middle, rng.randrange(depth), count)
        edges += nested_branches(rng, middle, head, rng.randrange(depth), count)
    return edges


def test_crossings_and_edge_length_beside_dots():
    ours, dots = [], []
    for seed in range(12):
        edges = nested_branches(random.Random(seed), "a", "z", 4, itertools.count())
        source = f"digraph {{ node [shape=box]; {';'.join(edges)} }}"
        ours.append(quality(draw(source)))
        dots.append(quality(draw(source, "plain")))
    assert sum(each.crossings for each in ours) <= sum(each.crossings for each in dots) + 6
    # Straight strands and shared trunks take longer ways than dot's free curves.
    assert sum(each.length for each in ours) <= 2.5 * sum(each.length for each in dots)
