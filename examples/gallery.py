"""Redraw the pictures of the docs, in docs/images under the current folder."""

import copy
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

costs = fxdraw.profile(resnet, image, depth=0)
costs.save(folder / "flops.svg")
costs.view(color="memory").save(folder / "memory.svg")
fxdraw.profile(quantized, images, reference=net).save(folder / "sqnr.svg")


def log_odds(x):
    p = x.relu()
    return torch.log(p / (1 - p)).mean()


fxdraw.profile(log_odds, torch.tensor([0.2, 0.7, 1.5])).save(folder / "nan.svg")


def distance(x):
    squares = (x - x.mean()).square()
    return squares.sum().sqrt()


fxdraw.profile(distance, torch.ones(3), backward=True, hops=2).save(folder / "gradient.svg")
torch.manual_seed(0)
deep = nn.Sequential(*(nn.Sequential(nn.Linear(64, 64), nn.Sigmoid()) for _ in range(12)))
sigmoids = fxdraw.profile(deep, torch.randn(32, 64), backward=True, name="Twelve sigmoids")
sigmoids.view(color="grad", depth=0).save(folder / "grad.svg")


@torch.library.custom_op("gallery::rms_norm", mutates_args=())
def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
    return weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + eps))


rms_norm.register_fake(lambda x, weight, eps: torch.empty_like(x))


class FusedNorm(nn.Module):
    def __init__(self, weight, eps):
        super().__init__()
        self.weight, self.eps = weight, eps

    def forward(self, x):
        return rms_norm(x, self.weight, self.eps)


sizes = {"hidden_size": 64, "intermediate_size": 128, "vocab_size": 100, "num_attention_heads": 4}
small = transformers.LlamaForCausalLM(
    transformers.LlamaConfig(num_hidden_layers=4, use_cache=False, **sizes)
).eval()
original = copy.deepcopy(small)
for path, norm in list(small.named_modules()):
    if path.endswith("norm"):
        eps = 1e-5 if path == "model.layers.2.post_attention_layernorm" else norm.variance_epsilon
        small.set_submodule(path, FusedNorm(norm.weight, eps))
fxdraw.profile(small, tokens, reference=original, hops=2).save(folder / "divergence.svg")


class FeedForward(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.down = nn.LayerNorm(64), nn.Linear(64, 256), nn.Linear(256, 64)

    def forward(self, x):
        return x + self.down(nn.functional.silu(self.up(self.norm(x))))


with torch._inductor.config.patch(force_disable_caches=True), fxdraw.record() as run:
    torch.compile(FeedForward())(torch.zeros(512, 64)).sum().backward()
forward = run.drawings["forward_0.forward"]
forward.view(color="kernel", collapse="norm").save(folder / "kernels.svg")
forward.view(color="saved", collapse="norm").save(folder / "saved.svg")
