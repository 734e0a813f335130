"""A program written against a release keeps working."""

import argparse
import contextlib
import functools
import inspect

import pytest
import torch
from torch import nn

import fxdraw
from fxdraw.cli import main
from tests.support import models
from tests.support.pictures import small_dot

SIGNATURES = {
    "draw": lambda model, args=(), kwargs=None, *, name=None, capture="auto", dynamic_shapes=None, backward=False, **view: 0,  # noqa: E501
    "figure": lambda model, args=(), kwargs=None, *, name=None, capture=None, dynamic_shapes=None, backward=False, **view: 0,  # noqa: E501
    "load": lambda path, **view: 0,
    "loads": lambda text, **view: 0,
    "diff": lambda before, after, **view: 0,
    "profile": lambda model, args=(), kwargs=None, *, reference=None, **view: 0,
    "record": lambda: 0,
    "patch_torch": lambda: 0,
    "FxGraphDrawer": lambda graph_module, name, ignore_getattr=False, ignore_parameters_and_buffers=False, skip_node_names_in_args=True, parse_stack_trace=False, dot_graph_shape=None, normalize_args=False: 0,  # noqa: E501
    "FxGraphDrawer.get_dot_graph": lambda self, submod_name=None: 0,
    "FxGraphDrawer.get_main_dot_graph": lambda self: 0,
    "FxGraphDrawer.get_submod_dot_graph": lambda self, submod_name: 0,
    "FxGraphDrawer.get_all_dot_graphs": lambda self: 0,
    "FxGraphDrawer._get_node_style": lambda self, node: 0,
    "FxGraphDrawer._get_node_label": lambda self, module, node, skip_node_names_in_args, parse_stack_trace: 0,  # noqa: E501
    "FxGraphDrawer._to_dot": lambda self, graph_module, name, ignore_getattr, ignore_parameters_and_buffers, skip_node_names_in_args, parse_stack_trace: 0,  # noqa: E501
    "Profile.table": lambda self, by="module": 0,
    "Recording": lambda: 0,
    "Recording.step": lambda self, name, graph_module: 0,
}  # fmt: skip
for kind in "Drawing", "Diff", "Profile", "Recording":
    SIGNATURES[f"{kind}.render"] = lambda self, format="svg": 0
    SIGNATURES[f"{kind}.save"] = lambda self, path: 0
    SIGNATURES[f"{kind}.show"] = lambda self: 0
    SIGNATURES[f"{kind}.view"] = lambda self, **view: 0
    SIGNATURES[f"{kind}.annotate"] = lambda self, name, values: 0
    SIGNATURES[f"{kind}.to_pydot"] = lambda self: 0
    SIGNATURES[f"{kind}.to_graphviz"] = lambda self: 0
    SIGNATURES[f"{kind}.to_tensorboard"] = lambda self, writer_or_logdir: 0
    SIGNATURES[f"{kind}.split"] = lambda self: 0

BASES = {
    "FxDrawError": [Exception],
    "InputError": [fxdraw.FxDrawError, ValueError],
    "CaptureError": [fxdraw.FxDrawError, RuntimeError],
    "RenderError": [fxdraw.FxDrawError, RuntimeError],
    "RenderTimeout": [fxdraw.RenderError, TimeoutError],
    "FxDrawWarning": [UserWarning],
    "Drawing": [object],
    "Diff": [fxdraw.Drawing],
    "Profile": [fxdraw.Drawing],
    "ViewOptions": [dict],
    "Graph": [object],
    "Node": [object],
    "Break": [object],
}


def assert_takes_the_same_calls(function, pinned):
    """It may gain optional keywords, and nothing else."""

    def outline(parameter):
        return parameter.name, parameter.kind, repr(parameter.default)

    now, then = inspect.signature(function).parameters, inspect.signature(pinned).parameters
    assert [outline(p) for p in now.values() if p.name in then] == list(map(outline, then.values()))
    for added in (p for p in now.values() if p.name not in then):
        assert (added.kind, added.default is added.empty) == (added.KEYWORD_ONLY, False)


@pytest.mark.parametrize("name", SIGNATURES)
def test_signatures_and_defaults(name):
    function = functools.reduce(getattr, name.split("."), fxdraw)
    assert_takes_the_same_calls(function, SIGNATURES[name])


def test_what_a_dot_graph_adds_to_pydots():
    dot = small_dot()
    assert_takes_the_same_calls(dot.configure, lambda *, engine=None, timeout=None, layout=None: 0)
    assert_takes_the_same_calls(dot.create, lambda prog=None, format="ps", encoding=None: 0)
    assert_takes_the_same_calls(dot.write, lambda path, prog=None, format="raw", encoding=None: 0)


@pytest.mark.parametrize("name", BASES)
def test_base_classes(name):
    assert set(BASES[name]) <= set(getattr(fxdraw, name).__mro__)


def test_every_public_name_is_marked():
    assert set(fxdraw.__all__) == {name for name in (*SIGNATURES, *BASES) if "." not in name}
    for kind in "Drawing", "Diff", "Profile", "Recording", "FxGraphDrawer":
        methods = inspect.getmembers(getattr(fxdraw, kind), inspect.isfunction)
        assert {f"{kind}.{name}" for name, _ in methods if name[0] != "_"} <= set(SIGNATURES)


#: For each view option, its default and then its other values.
VIEW_OPTIONS = {
    "detail": ["compact", "full", "figure"],
    "scopes": [True, False],
    "depth": ["auto", 0],
    "fold": [True, False],
    "collapse": [(), "layers.0", ["layers.*"]],
    "expand": [(), "layers.0", ["layers.0"]],
    "focus": [(), "layers.0", ["layers.1"]],
    "around": [None, "relu"],
    "weights": ["inline", "nodes", "none"],
    "color": ["family", "op", "dtype", "device"],
    "direction": ["TB", "LR"],
    "theme": ["light", "dark"],
}


def test_view_options_and_their_defaults():
    blocks = [models.Block(width) for width in (4, 4, 4, 5)]
    drawing = fxdraw.draw(models.Stack(blocks), torch.ones(2, 4))

    def picture(**view):
        return drawing.view(**view).to_pydot().to_string()

    for option, (default, *others) in VIEW_OPTIONS.items():
        assert picture(**{option: default}) == picture()
        assert all(picture(**{option: value}) != picture() for value in others), option
    assert picture(around="relu") == picture(around="relu", hops=2)
    assert picture(around="relu") != picture(around="relu", hops=1)
    assert picture(depth=None) == picture(depth=9)


UNSET = argparse.SUPPRESS
#: For each flag: how many words follow it, its default, and its choices.
VIEW_FLAGS = {
    "--detail": (1, UNSET, "compact full"),
    "--scopes --no-scopes": (0, UNSET, ""),
    "--fold --no-fold": (0, UNSET, ""),
    "--weights": (1, UNSET, "inline nodes none"),
    "--direction": (1, UNSET, "TB LR"),
    "--theme": (1, UNSET, "light dark gray"),
    "--width --height --labels --groups --highlight --hide --font": (1, UNSET, ""),
    "--caption --no-caption": (0, UNSET, ""),
    "--depth --collapse --expand --focus --around --hops --color": (1, UNSET, ""),
}
INPUT_FLAGS = {"-i --input": (1, [], ""), "--trust-pickle": (0, False, "")}
CAPTURE_FLAGS = {
    "--capture": (1, "auto", "auto symbolic export run dynamo make_fx"),
    "--dynamic": (1, [], ""),
    "--backward": (0, False, ""),
}
SOURCE_FLAG = {"--source": (1, "lines", "lines functions none")}
DRAW_FLAGS = SOURCE_FLAG | {
    "-o --output": (1, ".", ""),
    "-f --format --timeout --dpi": (1, None, ""),
    "--split --open": (0, False, ""),
    "-j --jobs": (1, 4, ""),
    "--engine": (1, None, "auto bundled installed"),
    "--layout": (1, None, "auto plain bands"),
}
OUTPUT_FILE = SOURCE_FLAG | {"-o --output": (1, None, "")}
PROFILE_FLAGS = {
    "--reference": (1, None, ""),
    "--rtol": (1, None, ""),
    "--atol": (1, None, ""),
    "--capture": (1, "auto", "auto symbolic export run make_fx"),
    "--backward": (0, False, ""),
}
FIGURE_DEFAULTS = {"--detail": (1, "figure", "compact full figure")}
COMMANDS = {
    "draw": (["+"], DRAW_FLAGS | INPUT_FLAGS | CAPTURE_FLAGS | VIEW_FLAGS),
    "diff": ([None, None], OUTPUT_FILE | INPUT_FLAGS | CAPTURE_FLAGS | VIEW_FLAGS),
    "profile": ([None], PROFILE_FLAGS | OUTPUT_FILE | INPUT_FLAGS | VIEW_FLAGS),
    "doctor": ([], {}),
    "figure": (["+"], DRAW_FLAGS | INPUT_FLAGS | CAPTURE_FLAGS | VIEW_FLAGS | FIGURE_DEFAULTS),
    "record": (["..."], OUTPUT_FILE | {"-m": (0, False, "")}),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_flags(command, monkeypatch):
    parsers = []
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr(argparse.ArgumentParser, "print_help", lambda self: parsers.append(self))
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
    actions = {flag: action for action in parsers[0]._actions for flag in action.option_strings}
    positional, flags = COMMANDS[command]
    assert [action.nargs for action in parsers[0]._get_positional_actions()] == positional
    assert set(actions) == {"-h", "--help", *" ".join(flags).split()}
    for names, (words, default, choices) in flags.items():
        for action in map(actions.get, names.split()):
            assert (action.nargs != 0, action.default, action.required) == (words, default, False)
            assert set(choices.split()) <= set(action.choices or ())


def test_the_version_flag(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"fxdraw {fxdraw.__version__}\n"


class Named(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.ReLU())
        self.scale, self.offset = nn.Parameter(torch.ones(4)), torch.ones(4)
        self.register_buffer("steps", torch.zeros(4))

    def forward(self, x, data):
        low, high = self.body(x).chunk(2)
        low = self.body[2](low) * self.scale + self.offset
        return {"sum": (low + high + self.steps).sum(), "rest": data["bias"] - torch.ones(4)}


SYMBOLIC_NAMES = """
    x data_bias body_0 body_1 body_2 chunk getitem getitem_1 body_3 scale mul offset add add_1
    steps add_2 sum_1 _tensor_constant0 sub output
"""
EXPORTED_NAMES = """
    p_scale p_body_0_weight p_body_0_bias p_body_1_weight p_body_1_bias b_steps
    b_body_1_running_mean b_body_1_running_var b_body_1_num_batches_tracked c_offset x data_bias
    linear batch_norm relu chunk getitem getitem_1 relu_1 mul add add_1 add_2 sum_1 ones sub
    output
"""


@pytest.mark.parametrize(
    ("method", "names"), [("symbolic", SYMBOLIC_NAMES), ("export", EXPORTED_NAMES)]
)
def test_node_names_under_the_tracers(method, names):
    """The upgrade step for those who keep names is to name the tracer."""
    drawing = fxdraw.draw(
        Named().eval(), (torch.ones(4, 4), {"bias": torch.ones(4)}), capture=method
    )
    assert [node.name for node in drawing.graphs["Named"].nodes] == names.split()
