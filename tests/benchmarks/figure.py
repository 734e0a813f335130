"""From a 32-layer Llama to its figure, and how a figure's time grows with a loop and a fan.

python -m tests.benchmarks.figure
"""

import warnings

import torch
from torch import nn

import fxdraw
from tests.benchmarks import measuring
from tests.benchmarks.recorded_run import llama


class Loop(nn.Module):
    def __init__(self, turns):
        super().__init__()
        self.cell, self.turns = nn.GRUCell(8, 8), turns

    def forward(self, x):
        state, states = torch.zeros(1, 8), []
        for step in x.expand(self.turns, 1, 8).unbind():
            state = self.cell(step, state).tanh()
            states.append(state)
        return torch.stack(states)


class Fan(nn.Module):
    def __init__(self, width):
        super().__init__()
        # No two branches are equal, so none fold.
        self.branches = nn.ModuleList(nn.Linear(8, 1 + index) for index in range(width))

    def forward(self, x):
        return torch.cat([branch(x).relu() for branch in self.branches], 1)


def seconds(model, format):
    return measuring.medians([lambda: fxdraw.figure(model, torch.ones(1, 8)).render(format)], 5)[0]


if __name__ == "__main__":
    model, ids, _ = llama(32)
    actions = (
        lambda: fxdraw.figure(model, ids).render("svg"),
        lambda: fxdraw.draw(model, ids).render("svg"),
    )
    print(measuring.machine())
    measuring.medians(actions, 1)  # imports and Graphviz start up
    figure, compact = measuring.medians(actions, 21)
    print(f"figure {figure:.3f} s, compact picture {compact:.3f} s, ratio {figure / compact:.2f}")

    warnings.filterwarnings("ignore", "On a page of")  # no page holds a fan this wide
    measuring.print_row("Model at 1×", "Format", "1×", "10×", "Time")
    for build, size in (Loop, 200), (Fan, 100):
        for format in "svg", "html":
            small, large = (seconds(build(size * scale), format) for scale in (1, 10))
            cells = f"{small:.2f} s", f"{large:.2f} s", f"{large / small:.1f}×"
            measuring.print_row(f"{build.__name__} of {size}", format, *cells)
