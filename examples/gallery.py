"""Redraw the pictures of the docs, in docs/images under the current folder."""

from pathlib import Path

import torch
from torch import nn

import fxdraw

folder = Path("docs/images")
folder.mkdir(parents=True, exist_ok=True)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(64, 64)

    def forward(self, x):
        return x - self.dense(x)


gm = torch.fx.symbolic_trace(Residual())
torch.fx.passes.shape_prop.ShapeProp(gm).propagate(torch.zeros(8, 64))
dot = fxdraw.FxGraphDrawer(gm, "residual").get_dot_graph()
dot.write_svg(folder / "drawer.svg")
