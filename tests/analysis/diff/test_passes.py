import copy
import operator
import random

import pytest
import torch
import torchvision
from hypothesis import given, settings, strategies as st
from torch import fx, nn
from torch.ao.quantization import get_default_qconfig_mapping, quantize_fx
from torch.fx.experimental.optimization import fuse

import fxdraw
from fxdraw.cli import main
from tests.support import models, workloads
from tests.support.pictures import all_text, texts
from tests.support.svg_geometry import measure


def lists(diff):
    return diff.added, diff.removed, diff.changed


def compare(first, second, *inputs):
    return fxdraw.diff(fxdraw.draw(first, inputs), fxdraw.draw(second, inputs))


def test_conv_bn_fusion():
    model = torchvision.models.resnet18().eval()
    gm = fx.symbolic_trace(model)
    diff = fxdraw.diff(gm, fuse(model))
    layers = [n for n in gm.graph.nodes if n.op == "call_module"]
    norms, convs = (
        [n.name for n in layers if isinstance(model.get_submodule(n.target), kind)]
        for kind in (nn.BatchNorm2d, nn.Conv2d)
    )
    assert (lists(diff), len(norms)) == (([], norms, convs), 20)
    assert str(diff).splitlines()[:3] == [
        "0 added, 20 removed, 20 changed.",
        "  - BatchNorm2d ×20",
        "  ~ Conv2d gains bias ×20",
    ]
    svg = diff.render()
    assert measure(svg).sound
    assert texts(svg)["bn1"][0] == "\N{MINUS SIGN} BatchNorm2d"
    assert "bias: none -> f32 64" in texts(svg)["conv1"]
    assert {"conv1->bn1", "bn1->relu", "conv1->relu"} <= set(texts(svg, "edge"))
    assert "cluster_layer2.0" in texts(svg, "cluster")


def test_decompositions():
    program = torch.export.export(workloads.llama_model(2), (), workloads.TOKENS)
    lowered = program.run_decompositions()
    diff = fxdraw.diff(program, lowered)

    def names(side, *ops):
        return {
            n.name
            for n in side.graph.nodes
            if str(n.target).startswith(tuple(f"aten.{op}." for op in ops))
        }

    assert names(program, "linear", "silu") <= set(diff.removed)
    assert names(lowered, "mm", "sigmoid") <= set(diff.added)
    assert names(program, "embedding", "rsqrt", "neg", "pow", "mean").isdisjoint(diff.removed)
    assert "linear -> permute + view + mm + view ×15" in str(diff)
    assert "silu -> sigmoid + mul ×2" in str(diff)
    assert "×2" in all_text(diff.render())


def test_quantization():
    model, x = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 2)).eval(), torch.randn(3, 4)
    prepared = quantize_fx.prepare_fx(copy.deepcopy(model), get_default_qconfig_mapping(), (x,))
    prepared(x)
    diff = compare(fx.symbolic_trace(model), quantize_fx.convert_fx(prepared), x)
    added = ["_0_input_scale_0", "_0_input_zero_point_0", "quantize_per_tensor", "dequantize_2"]
    assert lists(diff) == (added, ["_1"], ["_0", "_2"])
    assert {"class: Linear -> LinearReLU", "dtype: f32 -> u8"} <= set(texts(diff.render())["_0"])


def test_dead_code_elimination_in_place():
    gm = fx.symbolic_trace(lambda x: [x.sin().exp(), x.sin().cos()][1])
    before = fxdraw.draw(gm)
    gm.graph.eliminate_dead_code()
    assert lists(fxdraw.diff(before, gm)) == ([], ["sin", "exp"], [])


def test_replace_pattern():
    gm = fx.symbolic_trace(lambda x: torch.neg(torch.relu(torch.neg(torch.relu(x)).sin())))
    before = fxdraw.draw(gm)
    fx.replace_pattern(gm, lambda x: torch.neg(torch.relu(x)), lambda x: torch.tanh(x))
    diff = fxdraw.diff(before, gm)
    assert lists(diff) == (["tanh", "tanh_1"], ["relu", "neg", "relu_1", "neg_1"], [])
    assert "relu + neg -> tanh ×2" in str(diff)


def test_one_op_in_a_deep_model_is_one_addition():
    gm = fx.symbolic_trace(models.Stack([models.Block() for _ in range(32)]))
    before = fxdraw.draw(gm)
    relu = next(node for node in gm.graph.nodes if node.name == "relu_17")
    with gm.graph.inserting_after(relu):
        added = gm.graph.call_function(operator.mul, (relu, 3))
    relu.replace_all_uses_with(added, lambda user: user is not added)
    diff = fxdraw.diff(before, gm)
    assert lists(diff) == ([added.name], [], [])
    assert len(texts(diff.render())) < 15


@pytest.mark.parametrize(
    ("second", "said"),
    [
        (lambda x, y: (y - x).sum(dim=0), "input 0: x -> y"),
        (lambda x, y: (x - x).sum(dim=0), "input 1: y -> x"),
        (lambda x, y: (x - y).sum(dim=1), "dim: 0 -> 1"),
        (lambda x, y: (x - y).sum(dim=1), "shape: 3 -> 2"),
    ],
)
def test_changed_fields(second, said):
    diff = compare(lambda x, y: (x - y).sum(dim=0), second, torch.ones(2, 3), torch.ones(2, 3))
    assert (diff.added, diff.removed, len(diff.changed)) == ([], [], 1)
    assert said in all_text(diff.render())


def test_changes_that_move_no_edge():
    def model(x):
        y = x.clone()
        early = y.sin()
        y.add_(1)
        return early

    gm = fx.symbolic_trace(model)
    before, nodes = fxdraw.draw(gm), {node.name: node for node in gm.graph.nodes}
    nodes["sin"].prepend(nodes["add_"])
    assert "~ add_ writes: after sin -> before sin" in str(fxdraw.diff(before, gm))

    gm = fx.symbolic_trace(nn.Sequential(nn.Linear(1, 1), nn.Dropout()))
    assert lists(fxdraw.diff(fxdraw.draw(gm), gm.eval())) == ([], [], ["_1"])
    one, two = (fx.symbolic_trace(lambda x: x + torch.tensor(n)) for n in (1.0, 2.0))  # noqa: B023
    assert "value: 1.0 -> 2.0" in str(fxdraw.diff(one, two))


def test_facts_of_one_side_are_no_change():
    diff = fxdraw.diff(fxdraw.draw(models.Block()), fxdraw.draw(models.Block(), torch.ones(4)))
    assert not diff
    assert str(diff) == "No differences.\nThe values of weights are not compared."


def test_nested_graphs():
    def gate(limit):
        torch.compiler.reset()  # or the limit would become dynamic when it changes
        return lambda x: torch.cond(x.sum() > 0, lambda v: v.sin(), lambda v: v.clamp(limit), (x,))

    diff = fxdraw.diff(*(fxdraw.draw(gate(limit), torch.ones(2)) for limit in (1, 2)))
    assert lists(diff) == ([], [], ["lambda_false_graph_0/clamp"])
    assert "min: 1 -> 2" in all_text(diff.render())
    gone = compare(gate(1), lambda x: x.exp(), torch.ones(2))
    assert "lambda_true_graph_0/sin" in gone.removed
    assert "\N{MINUS SIGN} sin" in all_text(gone.render())


def test_the_command(in_tmp, capsys):
    for name, scale in ("a", 2), ("b", 3):
        fxdraw.draw(models.Block(scale=scale)).save(f"{name}.json")
    lines = "a.json a.json", "a.json b.json -o d.json", "a.json missing.json"
    assert [main(["diff", *line.split()]) for line in lines] == [0, 1, 2]
    assert "~ mul argument 1: 2 -> 3" in capsys.readouterr().out
    assert "argument 1: 2 -> 3" in all_text(fxdraw.load("d.json").render())


def build(steps, rng):
    """A step is a function, two earlier results and a constant. Names are random."""
    graph = fx.Graph()
    names = iter(rng.sample(range(1000), len(steps) + 2))
    values = [graph.placeholder(f"n{next(names)}") for _ in range(2)]
    for function, a, b, constant in steps:
        values.append(
            graph.create_node(
                "call_function",
                function,
                (values[a], values[b]),
                {"alpha": constant},
                f"n{next(names)}",
            )
        )
    graph.output(values[-1])
    return fx.GraphModule(nn.Module(), graph)


def meaning(steps):
    """Every expression in the graph and the returned one, whatever their order."""
    values = ["x", "y"]
    for function, a, b, constant in steps:
        values.append(hash((function.__name__, values[a], values[b], constant)))
    uses = [sum(step[1:3].count(at) for step in steps) for at in range(2, len(values))]
    return sorted(zip(values[2:], uses)), values[-1]


@settings(max_examples=300)
@given(st.integers(), st.integers(0, 3))
def test_the_diff_is_empty_exactly_when_nothing_was_edited(seed, edits):
    rng = random.Random(seed)

    def step(at):
        return [
            rng.choice([torch.add, torch.sub]),
            rng.randrange(at + 2),
            rng.randrange(at + 2),
            rng.randint(1, 2),
        ]

    steps = [step(at) for at in range(rng.randint(1, 25))]
    edited = copy.deepcopy(steps)
    for _ in range(edits):
        at, field = rng.randrange(len(edited)), rng.randrange(5)
        if field == 4:
            edited = [*edited, step(len(edited))] if rng.random() < 0.5 or at == 0 else edited[:-1]
        else:
            edited[at][field] = step(at)[field]
    diff = fxdraw.diff(build(steps, rng), build(edited, rng))
    if edited == steps:
        assert not diff
    elif meaning(edited) != meaning(steps):  # two edits can undo each other up to order
        assert diff
    assert len(diff.added) - len(diff.removed) == len(edited) - len(steps)
    assert diff.to_pydot().get_nodes()


@pytest.mark.parametrize("view", [{"collapse": "0"}, {"collapse": "0", "detail": "figure"}])
def test_a_module_that_lost_one_op_is_changed_and_not_removed(view):
    def model(*last):
        return torch.nn.Sequential(
            torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Tanh(), *last)
        )

    changes = fxdraw.diff(fxdraw.draw(model(torch.nn.ReLU())), fxdraw.draw(model()), **view)
    dot = changes.render("dot").decode()
    changed = "\N{MINUS SIGN} ReLU" if "detail" in view else "change: changed"
    removed = ">removed<" if "detail" in view else "change: removed"
    assert changed in dot and removed not in dot
