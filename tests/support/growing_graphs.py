"""Graphs whose pictures could grow faster than they do. Each builder gives a graph and inputs."""

import operator

import torch
from torch import fx, nn

aten = torch.ops.aten


def loop_of_writes(steps):
    """`out[t] = tanh(out[t - 1]) + x`, as export writes it."""
    graph = fx.Graph()
    x = graph.placeholder("x")
    out = graph.call_function(aten.new_zeros.default, (x, [steps, 4]))
    for step in range(1, steps):
        previous = graph.call_function(aten.select.int, (out, 0, step - 1))
        value = graph.call_function(aten.tanh.default, (previous,))
        value = graph.call_function(aten.add.Tensor, (value, x))
        row = graph.call_function(aten.select.int, (out, 0, step))
        graph.call_function(aten.copy_.default, (row, value))
    graph.output(out)
    return fx.GraphModule(nn.Module(), graph), (torch.ones(4),)


def foreach_step(count):
    """A step of SGD with momentum, over this many tensors."""
    graph = fx.Graph()
    lists = [graph.placeholder(name) for name in ("weights", "grads", "momenta")]
    weights, grads, momenta = (
        [graph.call_function(operator.getitem, (each, at)) for at in range(count)] for each in lists
    )
    graph.call_function(aten._foreach_mul_.Scalar, (momenta, 0.9))
    graph.call_function(aten._foreach_add_.List, (momenta, grads))
    scaled = graph.call_function(aten._foreach_mul.Scalar, (momenta, -0.1))
    steps = [graph.call_function(operator.getitem, (scaled, at)) for at in range(count)]
    graph.call_function(aten._foreach_add_.List, (weights, steps))
    graph.output(weights)
    inputs = tuple([torch.ones(2 + at % 3) for at in range(count)] for _ in lists)
    return fx.GraphModule(nn.Module(), graph), inputs


class Mixture(nn.Module):
    def __init__(self, count):
        super().__init__()
        self.router = nn.Linear(4, count)
        self.experts = nn.ModuleList(
            nn.Sequential(nn.Linear(4, 8), nn.GELU(), nn.Linear(8, 4)) for _ in range(count)
        )

    def forward(self, x):
        scores, out = self.router(x).softmax(-1), torch.zeros_like(x)
        for index, expert in enumerate(self.experts):
            rows = scores[:, index].topk(2)[1]
            out.index_add_(0, rows, expert(x[rows]))
        return out


def mixture(experts):
    return fx.symbolic_trace(Mixture(experts)), (torch.ones(3, 4),)


def wide_cat(count):
    """No two of its inputs are alike, so nothing folds."""
    graph = fx.Graph()
    x = graph.placeholder("x")
    parts = [graph.call_function(torch.mul, (x, factor)) for factor in range(count)]
    graph.output(graph.call_function(torch.cat, (parts,)))
    return fx.GraphModule(nn.Module(), graph), (torch.ones(4),)


#: Each builder, with its size at 1×.
SHAPES = {
    "loop of writes": (loop_of_writes, 1000),
    "foreach step": (foreach_step, 1000),
    "mixture of experts": (mixture, 256),
    "wide cat": (wide_cat, 2000),
}
