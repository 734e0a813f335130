"""Draw an exported program whose torch.cond has a graph for each branch."""

import torch

from fxdraw import FxGraphDrawer


class Gate(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = torch.nn.Linear(4, 4)

    def forward(self, x):
        y = self.dense(x)
        return torch.cond(y.sum() > 0, lambda v: v.sin() - v, lambda v: 1 - v, (y,))


program = torch.export.export(Gate(), (torch.ones(2, 4),))
for name, dot in FxGraphDrawer(program, "gate").get_all_dot_graphs().items():
    dot.write_svg(f"{name}.svg")
