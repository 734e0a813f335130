"""Redraw the pictures of the docs, in docs/images under the current folder."""

from pathlib import Path

import torch
import torchvision
import transformers
from torch import nn
from torch.ao.quantization import get_default_qconfig_mapping, quantize_fx
from torch.fx.experimental.optimization import fuse

import fxdraw

folder = Path("docs/images")
torch.manual_seed(0)
image, tokens = torch.zeros(1, 3, 224, 224), torch.zeros(1, 16, dtype=torch.long)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(64, 64)

    def forward(self, x):
        return x - self.dense(x)


class Gate(Residual):
    def forward(self, x):
        y = self.dense(x)
        return torch.cond(y.sum() > 0, lambda v: v.sin() - v, lambda v: 1 - v, (y,))


with torch.device("meta"):
    vit, resnet = torchvision.models.vit_b_16().eval(), torchvision.models.resnet50().eval()
    llama = transformers.LlamaForCausalLM(transformers.LlamaConfig(use_cache=False)).eval()

fxdraw.draw(vit, image).save(folder / "vit.svg")
fxdraw.draw(resnet, image, focus="layer2.0", theme="dark").save(folder / "resnet-block.svg")
named = {"input_ids": {0: "batch", 1: "seq"}}
fxdraw.draw(llama, tokens, dynamic_shapes=named).save(folder / "llama.svg")
fxdraw.draw(Gate(), torch.zeros(8, 64)).save(folder / "cond.svg")

net = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(288, 10)).eval()
images = torch.randn(4, 3, 8, 8)
fxdraw.draw(net, images, backward=True, name="ConvNet").save(folder / "backward.svg")

float_head = get_default_qconfig_mapping().set_module_name("3", None)
prepared = quantize_fx.prepare_fx(net, float_head, (images,))
prepared(images)
quantized = quantize_fx.convert_to_reference_fx(prepared)
fxdraw.draw(quantized, images, color="dtype", name="ConvNet").save(folder / "quantized.svg")

gm = torch.fx.symbolic_trace(Residual())
torch.fx.passes.shape_prop.ShapeProp(gm).propagate(torch.zeros(8, 64))
fxdraw.FxGraphDrawer(gm, "residual").get_dot_graph().write_svg(folder / "drawer.svg")

block = torchvision.models.resnet18().eval().layer2
fused = fxdraw.diff(torch.fx.symbolic_trace(block), fuse(block), focus="0")
fused.save(folder / "fusion.svg")


def clipped(x):
    x = x.sin()
    if x.sum() > 0:
        x = x.clamp(max=0.5)
    return x * 2


with fxdraw.record() as run:
    torch.compile(clipped, backend="eager")(torch.ones(8))
run.save(folder / "recording.svg")

fxdraw.profile(resnet, image, depth=0).save(folder / "flops.svg")
fxdraw.profile(quantized, images, reference=net).save(folder / "sqnr.svg")


def log_odds(x):
    p = x.relu()
    return torch.log(p / (1 - p)).mean()


fxdraw.profile(log_odds, torch.tensor([0.2, 0.7, 1.5])).save(folder / "nan.svg")
