"""Heavy ops may be left out only as long as nothing depends on their values."""

import pytest
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import fxdraw
from fxdraw.capture.call import Call
from fxdraw.capture.methods.run.method import run_once
from tests.support.models import module, needs_torchscript

X = torch.rand(8, 256)


def model_ending_in(end):
    torch.manual_seed(0)
    layers = nn.Sequential(*(nn.Linear(256, 256) for _ in range(4)))
    return module(lambda self, x: end(self.layers(x)), layers=layers)


def catching(h):
    try:
        return h * h.sum().item()
    except BaseException:
        return h


@pytest.mark.parametrize(
    "end",
    [
        torch.sin,
        lambda h: h.sin() if h.abs().sum() > 0 else h.cos(),
        lambda h: h[h > 0],
        lambda h: h[:2] * h.numpy().max(),
        lambda h: h.relu().nonzero(),
        lambda h: torch.zeros(8, 256).add_(h).unique(),
        lambda h: torch.linalg.cholesky(h @ h.T),
        lambda h: torch.quantize_per_tensor_dynamic(h, torch.qint8, False),
        lambda h: h.relu().to_sparse().indices(),
        catching,
    ],
)
def test_the_graph_is_that_of_a_run_in_earnest(end):
    model = model_ending_in(end)
    earnest = run_once(Call.of(model, X, None), "g")
    drawn = fxdraw.draw(model, X, capture="run", name="g").graphs["g"]
    assert [(n.name, n.results) for n in drawn.nodes] == [
        (n.name, n.results) for n in earnest.graphs[0].nodes
    ]


def test_an_error_that_only_true_values_cause_is_found():
    model = model_ending_in(lambda h: h[(h.abs() * 1e4).long()])
    with pytest.raises(fxdraw.CaptureError, match="out of bounds"):
        fxdraw.draw(model, X, capture="run")


def test_equal_layers_are_computed_once():
    with FlopCounterMode(display=False) as counter:
        fxdraw.draw(model_ending_in(torch.sin), X, capture="run")
    assert counter.get_total_flops() == 2 * 8 * 256 * 256


@needs_torchscript
def test_torchscript_gets_true_values():
    @torch.jit.script
    def counted(h):
        row: list[float] = h[0].tolist()
        return h[:, : int(abs(sum(row)) * 10)]

    test_the_graph_is_that_of_a_run_in_earnest(counted)
