"""What drawing a model with 2 GB of real weights adds to peak memory.

python -m tests.benchmarks.draw_memory
"""

import json
import sys
from pathlib import Path

import torch
from torch import nn

from tests.benchmarks import measuring
from tests.support.looking import LOOKS

#: The width and number of layers: a few large weights, and very many small ones.
SHAPES = {"large": (4096, 30), "small": (512, 1904)}


class Net(nn.Module):
    """Each pass writes to its first weight, which must then be copied."""

    def __init__(self, width, layers):
        super().__init__()
        self.layers = nn.Sequential(*(nn.Linear(width, width) for _ in range(layers)))

    def forward(self, x):
        next(self.parameters()).data.clamp_(-1, 1)
        return self.layers(x)


def peak_megabytes():
    """Linux's own high-water mark, which misses no short peak."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e6


def figures(shape, look):
    width, layers = SHAPES[shape]
    LOOKS[look](Net(64, 2), torch.ones(1, 64))  # torch loads its tracers at their first use
    model = Net(width, layers)
    weights = sum(weight.nbytes for weight in model.parameters()) / 1e6
    before = peak_megabytes()
    LOOKS[look](model, torch.ones(1, width))
    return weights, peak_megabytes() - before


if __name__ == "__main__":
    if "--one" in sys.argv:
        print(json.dumps(figures(*sys.argv[-2:])))
    else:
        print(measuring.machine())
        for look in "auto", "export", "dynamo", "make_fx", "backward", "profile":
            found = [measuring.in_fresh_process(__spec__.name, shape, look) for shape in SHAPES]
            cells = (
                f"{added:.0f} MB of {weights:.0f}, {added / weights:.1%}"
                for weights, added in found
            )
            measuring.print_row(look, *cells)
