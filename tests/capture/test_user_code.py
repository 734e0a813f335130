"""Every method of capture records the user's frames, and no others."""

import functools
import json
import traceback

import pytest
import torch
from torch import nn

import fxdraw

METHODS = ["symbolic", "export", "run", "dynamo", "make_fx"]
X = torch.ones(2, 4)


def decorated(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def rotate(
    values,
    angle=2,
):
    return (values * angle).sin()


class Inner(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(4, 4)

    @decorated
    def forward(self, hidden):
        hidden = self.dense(hidden)
        return rotate(hidden)


class Outer(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Inner()

    def forward(self, x):
        return self.inner(x).cos()


def nodes_of(drawing):
    return [node for graph in drawing.graphs.values() for node in graph.nodes]


def real_stack_of_sin():
    stacks = []

    class Spy(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function is torch.Tensor.sin:
                stacks.append(traceback.extract_stack())
            return function(*args, **kwargs or {})

    with Spy():
        Outer()(X)
    return [(f.name, f.lineno, f.line) for f in stacks[0] if f.name in ("forward", "rotate")]


@pytest.mark.parametrize("method", METHODS)
def test_the_stack_is_that_of_a_real_run(method):
    nodes = nodes_of(fxdraw.draw(Outer(), X, capture=method))
    (sin,) = (node for node in nodes if "sin" in node.target)
    assert [(s.function, s.source.line, s.source.code) for s in sin.stack] == real_stack_of_sin()
    names = [site.parameters for site in sin.stack]
    assert names == [("self", "x"), ("self", "hidden"), ("values", "angle")]
    lines = {node.source.code for node in nodes if node.op.startswith("call_")}
    assert lines == {"hidden = self.dense(hidden)", sin.source.code, "return self.inner(x).cos()"}


def test_a_program_of_the_users_and_its_file_point_at_the_model(tmp_path):
    program = torch.export.export(Outer(), (X,))
    torch.export.save(program, tmp_path / "m.pt2")
    for drawing in fxdraw.draw(program), fxdraw.load(tmp_path / "m.pt2"):
        (linear,) = (node for node in nodes_of(drawing) if node.name == "linear")
        assert linear.source.code == "hidden = self.dense(hidden)"


def test_a_file_has_each_stack_once(tmp_path):
    drawing = fxdraw.draw(nn.Sequential(*(Outer() for _ in range(9))), X)
    document = json.loads(drawing.render("json"))
    assert (len(document["stacks"]), len(document["sites"])) == (3, 4)
    assert fxdraw.load(drawing.save(tmp_path / "m.json"))._program == drawing._disclosed

    document["stacks"][0] = [4]
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(fxdraw.InputError, match='"stacks" is damaged'):
        fxdraw.load(tmp_path / "m.json")
