import functools

import pytest
import torch
from torch import nn

import fxdraw
from tests.support import workloads
from tests.support.models import Stack, module
from tests.support.pictures import repeats, titles, words

X = torch.ones(2, 4)
every_method = pytest.mark.parametrize("capture", ["symbolic", "export", "run", "make_fx"])


def rotate(x):
    return x.roll(1, -1).neg()


def twist(x):
    turned = rotate(x) * 2
    return turned + x


def logged(function):
    @functools.wraps(function)
    def wrapper(x):
        result = function(x.abs())
        return result.tanh()

    return wrapper


def forwarding(x):
    return twist(x)


def frames(drawing):
    return [frame.title for frame in drawing._picture.frames]


@every_method
def test_a_utility_is_closed_and_opens_on_request(capture):
    drawing = fxdraw.draw(lambda x: twist(x.sin()).cos(), X, capture=capture)
    assert titles(drawing) == ["x", "sin", "twist", "cos", "output"]
    assert frames(drawing.view(expand="twist")) == ["twist"]
    assert "rotate" in titles(drawing.view(expand="twist"))
    assert frames(drawing.view(expand="rotate")) == frames(drawing.view(depth=None))
    assert frames(drawing.view(depth=None)) == ["twist", "rotate"]
    assert "sin" in titles(drawing.view(focus="twist")) and "x" not in titles(
        drawing.view(focus="twist")
    )
    assert frames(drawing.view(scopes=False)) == frames(drawing.view(detail="full")) == []


@every_method
def test_wrappers_and_decorators_make_no_scope(capture):
    drawing = fxdraw.draw(lambda x: logged(forwarding)(x).cos(), X, capture=capture)
    assert titles(drawing) == ["x", "abs", "twist", "tanh", "cos", "output"]


@every_method
def test_two_calls_on_one_line_are_two(capture):
    drawing = fxdraw.draw(lambda x, y: twist(x) - twist(y), (X, X + 1), capture=capture)
    assert titles(drawing).count("twist") == 2


def test_a_loop_within_a_helper_is_one_call():
    def iterate(x):
        for _ in range(5):
            x = x.sin() + 1
        return x

    drawing = fxdraw.draw(lambda x: iterate(x).cos(), X, capture="run")
    assert (titles(drawing).count("iterate"), repeats(drawing)) == (1, [])


@every_method
def test_a_helper_with_layers_is_open(capture):
    def project(self, x):
        return self.up(self.down(x))

    layers = {"up": nn.Linear(2, 4), "down": nn.Linear(4, 2)}
    drawing = fxdraw.draw(module(lambda s, x: project(s, x) + x, **layers), X, capture=capture)
    assert "project" in frames(drawing)
    assert "project" in titles(drawing.view(collapse="project"))


@every_method
def test_a_helper_that_is_all_of_a_module_stays_within_each(capture):
    def forward(self, x):
        return twist(x)

    drawing = fxdraw.draw(
        Stack([module(forward) for _ in range(4)]), X, capture=capture, depth=None
    )
    assert repeats(drawing) == ["layers.0 … 3 ×4"]
    assert "twist" not in frames(drawing)


def test_a_given_program_shows_a_long_run_as_its_line():
    program = torch.export.export(workloads.llama_model(1), (), workloads.TOKENS, strict=False)
    drawing = fxdraw.draw(program)
    assert any(title.startswith("apply_rotary_pos_emb(") for title in titles(drawing))
    assert "neg" not in titles(drawing) and "neg" in words(drawing.view(depth=None))


def test_a_helper_may_have_wrap_in_its_name():
    def wrap_angle(x):
        return x.remainder(6.28) - 3.14

    assert "wrap_angle" in titles(fxdraw.draw(lambda x: wrap_angle(x).sin(), X))
