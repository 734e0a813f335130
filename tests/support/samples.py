"""The model behind tests/samples. `python -m tests.support.samples` saves it with this torch."""

import io
import re
import zipfile
from pathlib import Path

import torch
from torch import nn

FOLDER = Path(__file__).parents[1] / "samples"


class Sample(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 4), nn.ReLU())

    def forward(self, x, data, flag=True):
        y = self.body(x) + data["bias"]
        low, _ = y.split(2, 1)
        wide = torch.cat([low, low[1:]]).view(-1).clamp(max=float("inf")).to(torch.float16)
        chosen = torch.cond(y.sum() > 0, lambda v: v.sin(), lambda v: 1 - v, (y,))
        return {"chosen": chosen, "rest": (y.max(1)[0], wide)}


def export():
    shapes = {0: torch.export.Dim.AUTO}, {"bias": None}, None
    inputs = torch.ones(5, 4), {"bias": torch.ones(4)}, True
    return torch.export.export(Sample(), inputs, dynamic_shapes=shapes, strict=False)


if __name__ == "__main__":
    torch.export.save(export(), saved := io.BytesIO())
    version = ".".join(torch.__version__.split(".")[:2])
    with (
        zipfile.ZipFile(saved) as source,
        zipfile.ZipFile(FOLDER / f"torch-{version}.pt2", "w") as target,
    ):
        for name in source.namelist():
            data = source.read(name)
            if name.endswith(".json"):  # source lines keep their file's name, not its folder
                data = re.sub(rb'File \\"[^"]*/', rb'File \\"', data)
            target.writestr(name, data, zipfile.ZIP_DEFLATED)
