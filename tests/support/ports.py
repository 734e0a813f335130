"""Random models, ports of them that compute the same in other ways, and bugs to plant in a port.

A port shares no name with its original. Each of its stages picks one of several right forms.
"""

import copy
import math
import random

import torch
from torch import nn
from torch.nn import functional as F

WIDTH, HEADS, STEPS = 24, 3, 10


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.gate, self.up = nn.Linear(WIDTH, 40), nn.Linear(WIDTH, 40)
        self.down = nn.Linear(40, WIDTH)

    def forward(self, x):
        h = self.norm(x)
        return x + self.down(F.silu(self.gate(h)) * self.up(h))


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.q, self.k, self.v, self.o = (nn.Linear(WIDTH, WIDTH) for _ in range(4))

    def forward(self, x):
        h = self.norm(x)
        heads = (p(h).unflatten(-1, (HEADS, -1)).transpose(1, 2) for p in (self.q, self.k, self.v))
        mixed = F.scaled_dot_product_attention(*heads, is_causal=True)
        return x + self.o(mixed.transpose(1, 2).flatten(2))


class Convolution(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv1d(WIDTH, WIDTH, 3, padding=1), nn.BatchNorm1d(WIDTH)
        self.norm.running_mean.normal_()
        self.norm.running_var.uniform_(0.5, 2)

    def forward(self, x):
        return x + F.gelu(self.norm(self.conv(x.transpose(1, 2)))).transpose(1, 2)


class _Stage(nn.Module):
    """A port of a block. `way` has its choices of form, and `bug` is one of its `BUGS` or None."""

    def __init__(self, block, rng, bug):
        super().__init__()
        self.way, self.bug = [rng.random() < 0.5 for _ in range(3)], bug
        self.scale, self.shift = map(_parameter, (block.norm.weight, block.norm.bias))

    def normalized(self, x):
        eps = 1e-2 if self.bug == "eps" else 1e-5
        if self.way[0] and self.bug != "unbiased":
            return F.layer_norm(x, (WIDTH,), self.scale, self.shift, eps)
        variance = x.var(-1, keepdim=True, unbiased=self.bug == "unbiased")
        return (x - x.mean(-1, keepdim=True)) / (variance + eps).sqrt() * self.scale + self.shift


class MlpStage(_Stage):
    BUGS = ("eps", "unbiased", "swapped", "activation", "no bias", "skip")

    def __init__(self, block, rng, bug):
        super().__init__(block, rng, bug)
        halves = [block.up, block.gate] if bug == "swapped" else [block.gate, block.up]
        self.wide = _parameter(torch.cat([each.weight for each in halves]).t())
        self.offset = _parameter(torch.cat([each.bias for each in halves]))
        self.narrow = copy.deepcopy(block.down)
        if bug == "no bias":
            self.narrow.bias = None

    def forward(self, x):
        h = self.normalized(x)
        rows = h.flatten(0, 1) if self.way[1] else h
        a, b = (rows @ self.wide + self.offset).chunk(2, -1)
        if self.bug == "activation":
            active = F.gelu(a) * b
        else:
            active = a * b * a.sigmoid() if self.way[2] else F.silu(a) * b
        return self.narrow(active).view_as(x) + (h if self.bug == "skip" else x)


class AttentionStage(_Stage):
    BUGS = ("eps", "swapped", "scale", "mask", "heads", "transposed")

    def __init__(self, block, rng, bug):
        super().__init__(block, rng, bug)
        parts = [block.k, block.q, block.v] if bug == "swapped" else [block.q, block.k, block.v]
        self.fused = nn.Linear(WIDTH, 3 * WIDTH)
        self.fused.weight = _parameter(torch.cat([each.weight for each in parts]))
        self.fused.bias = _parameter(torch.cat([each.bias for each in parts]))
        self.merge = copy.deepcopy(block.o)
        if bug == "transposed":
            self.merge.weight = _parameter(block.o.weight.t())

    def forward(self, x):
        q, k, v = self.fused(self.normalized(x)).unflatten(-1, (3, HEADS, -1)).unbind(2)
        scale = 1 / math.sqrt(WIDTH if self.bug == "scale" else WIDTH // HEADS)
        allowed = torch.ones(STEPS, STEPS).tril(1 if self.bug == "mask" else 0).bool()
        if self.way[1]:
            scores = torch.einsum("bqhd,bkhd->bhqk", q * scale, k)
            scores = scores.masked_fill(~allowed, -1e9 if self.way[2] else -math.inf)
            mixed = torch.einsum("bhqk,bkhd->bhqd", scores.softmax(-1), v)
        else:
            heads = (each.transpose(1, 2) for each in (q, k, v))
            mixed = F.scaled_dot_product_attention(*heads, allowed, scale=scale)
        mixed = mixed if self.bug == "heads" else mixed.transpose(1, 2)
        return x + self.merge(mixed.reshape(x.shape))


class ConvolutionStage(_Stage):
    BUGS = ("padding", "flipped", "tanh")

    def __init__(self, block, rng, bug):
        super().__init__(block, rng, bug)
        folded = nn.utils.fuse_conv_bn_eval(block.conv, block.norm)
        kernel = folded.weight.flip(-1) if bug == "flipped" else folded.weight
        self.kernel, self.offset = _parameter(kernel), _parameter(folded.bias)

    def forward(self, x):
        padded = F.pad(x, (0, 0, 2, 0) if self.bug == "padding" else (0, 0, 1, 1))
        if self.way[0]:
            h = F.linear(padded.unfold(1, 3, 1).flatten(2), self.kernel.flatten(1), self.offset)
        else:
            h = F.conv1d(padded.mT, self.kernel, self.offset).mT
        if self.bug == "tanh":
            return x + F.gelu(h, approximate="tanh")
        return x + (h * 0.5 * (1 + torch.erf(h / math.sqrt(2))) if self.way[1] else F.gelu(h))


_STAGES = {Mlp: MlpStage, Attention: AttentionStage, Convolution: ConvolutionStage}


class Port(nn.Module):
    def __init__(self, stages):
        super().__init__()
        self.stages = nn.ModuleList(stages)

    def forward(self, x):
        for stage in self.stages:
            x = stage(x)
        return {"hidden": x}


def _parameter(tensor):
    return nn.Parameter(tensor.detach().clone(memory_format=torch.contiguous_format))


def case_of(seed, *, has_a_bug, depth=None):
    """Return an original, its port, their input, and the path of the stage with the bug."""
    rng = random.Random(seed)
    torch.manual_seed(seed)
    kinds = rng.choices(list(_STAGES), k=depth or rng.randint(2, 6))
    original = nn.Sequential(*(kind() for kind in kinds)).eval()
    for block in original:
        nn.init.uniform_(block.norm.weight, 0.5, 1.5)
        nn.init.normal_(block.norm.bias, 0, 0.1)
    at = rng.randrange(len(kinds))
    bug = rng.choice(_STAGES[kinds[at]].BUGS)
    stages = (
        _STAGES[type(block)](block, rng, bug if has_a_bug and index == at else None)
        for index, block in enumerate(original)
    )
    return original, Port(stages).eval(), torch.randn(2, STEPS, WIDTH), f"stages.{at}"
