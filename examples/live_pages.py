"""Write the viewer pages that the gallery links to, into the folder that is given."""

import sys
from pathlib import Path

import torch
import torchvision
import transformers
from torch import nn
from torch.fx.experimental.optimization import fuse

import fxdraw

folder = Path(sys.argv[1])
image, tokens = torch.zeros(1, 3, 224, 224), torch.ones(1, 16, dtype=torch.long)

with torch.device("meta"):
    llama = transformers.LlamaForCausalLM(transformers.LlamaConfig(use_cache=False)).eval()
    resnet = torchvision.models.resnet50().eval()
fxdraw.draw(llama, tokens).save(folder / "llama.html")
fxdraw.figure(resnet, image).save(folder / "resnet50.html")

traced = torch.fx.symbolic_trace(torchvision.models.resnet18().eval())
fxdraw.diff(traced, fuse(traced)).save(folder / "fusion.html")


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(8, 32), nn.Linear(32, 8)

    def forward(self, x):
        hidden = self.up(x)
        if hidden.abs().sum() > 0:
            hidden = hidden.sqrt()
        return x + self.down(hidden)


torch.manual_seed(0)
gate, x = Gate(), torch.randn(4, 8)
fxdraw.profile(gate, x).save(folder / "nan.html")
with fxdraw.record() as run:
    torch.compile(gate, backend="aot_eager")(x).sum().backward()
run.save(folder / "recording.html")
