"""Figures of random nested models, against real runs and the models' own counts."""

import random
import re

import networkx
import pytest
import torch
from torch import nn

import fxdraw
from fxdraw.graph.formatting import parameters_text
from tests.support.figures import boxes_in, check_edges, panels
from tests.support.random_models import example_inputs, random_model
from tests.support.svg_geometry import measure
from tests.support.truth import true_dependencies

pytestmark = pytest.mark.filterwarnings("ignore:On a page of")  # depth=None shows all, at any size


class Cell(nn.Module):
    """Layers that each read one or two earlier values. A variant lacks one, or is wider."""

    def __init__(self, plan, layers):
        super().__init__()
        self.plan, self.layers = plan, nn.ModuleDict(layers)

    def forward(self, x):
        values = [x]
        for name, back, sign in self.plan:
            value = self.layers[name](values[-1]) if name in self.layers else values[-1]
            other = values[-min(back, len(values))]
            values.append(value + other if sign == "+" else value * other if sign else value)
        return values[-1].view(2, 2, 2).flatten(1)


def random_class(rng, depth, name):
    """A function that makes instances of a new class."""
    kind = type(name, (Cell,), {})
    plan = [(f"l{at}", rng.randint(1, 3), rng.choice(["", "+", "*"])) for at in range(4)]
    inner = random_class(rng, depth - 1, f"{name}Inner") if depth else None
    counts = {name: rng.choice([0, 0, 1, 3]) if inner else 0 for name, _, _ in plan}

    def make():
        width = rng.choice([4, 4, 6])
        layers = {
            name: nn.Sequential(*(inner() for _ in range(count)))
            if count
            else nn.Sequential(nn.Linear(4, width), nn.Tanh(), nn.Linear(width, 4))
            for name, count in counts.items()
        }
        if rng.random() < 0.2:
            del layers["l2"]
        return kind(plan, layers)

    return make


def nested_model(seed):
    rng = random.Random(seed)
    kinds = [random_class(rng, rng.randint(0, 1), name) for name in ("First", "Second")]
    return nn.Sequential(*(rng.choice(kinds)() for _ in range(rng.randint(2, 6)))).eval()


def feeders(model):
    """For each linear layer, those whose NaNs reach it in a real run."""
    linears = {n: m for n, m in model.named_modules() if isinstance(m, nn.Linear)}
    found = {name: set() for name in linears}
    for source, layer in linears.items():
        hooks = [layer.register_forward_hook(lambda _, args, result: result * torch.nan)]
        for name, other in linears.items():

            def look(_, args, name=name, source=source):
                found[name] |= {source} if args[0].isnan().any() else set()

            hooks.append(other.register_forward_pre_hook(look))
        model(torch.ones(2, 4))
        for hook in hooks:
            hook.remove()
    return found


def test_the_random_models_have_shared_panels_and_dashed_parts():
    drawings = [fxdraw.figure(nested_model(seed), torch.ones(2, 4)) for seed in range(5)]
    assert any("sizes of" in note for each in drawings for _, note in panels(each).values())
    assert any(box.dashed for each in drawings for box in each._picture.boxes)


@pytest.mark.parametrize("seed", range(10))
def test_edges_and_counts_of_nested_blocks(seed):
    model = nested_model(seed)
    drawing = fxdraw.figure(model, torch.ones(2, 4), depth=None)
    assert measure(drawing.render("svg")).sound
    by_panel, drawn = check_edges(drawing)

    counts = {}
    for title, note in panels(drawing).values():
        counts[title] = counts.get(title, 0) + int((re.match(r"×(\d+)", note) or [0, 1])[1])
    for title, count in counts.items():
        assert count == sum(type(each).__name__ == title for each in model.modules())
    total = sum(parameter.numel() for parameter in model.parameters())
    assert drawing._picture.summary == parameters_text(total)

    # Whatever really feeds a layer of the same block is drawn before it in that block's panel.
    path_of = {node.name: node.target for node in drawing.graphs["Sequential"].nodes if node.layer}
    real = feeders(model)
    for letter in by_panel.keys() - {"overview", "overview+"}:
        boxes = [box for box in boxes_in(drawing, letter) if box.kind == "op"]
        owner = {path_of[key]: box.id for box in boxes for key in box.members if key in path_of}
        # Within the frame of a repeat, the way from one copy to the next is what its count says.
        repeated = {box.id for box in boxes if box.frame != letter}
        for head, sources in real.items():
            block = head.rpartition(".layers.")[0]
            for tail in sources & owner.keys() if head in owner else ():
                is_carried = repeated >= {owner[tail], owner[head]}
                if tail.rpartition(".layers.")[0] == block and not is_carried:
                    assert networkx.has_path(drawn, owner[tail], owner[head])


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("capture", ["run", "export"])
def test_no_dependency_of_an_output_is_lost(seed, capture):
    def make():
        return random_model(seed, depth=1 + seed % 2)

    drawing = fxdraw.figure(make(), example_inputs(), capture=capture, depth=None)
    _, drawn = check_edges(drawing)
    boxes = drawing._picture.boxes
    for end, start in ((a, b) for a in boxes for b in boxes if f"{a.id}+" == b.id):
        drawn.add_edge(end.id, start.id)  # where the overview is continued
    inputs = {box.title: box.id for box in boxes if box.kind == "input"}
    outputs = [box.id for box in boxes if box.kind == "output"]
    assert len(outputs) == 2
    for name, number in true_dependencies(make, example_inputs()):
        assert networkx.has_path(drawn, inputs[name], outputs[number])
