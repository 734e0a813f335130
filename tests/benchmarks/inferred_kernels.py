"""The kernels that are worked out for a trace, beside those that Inductor names, on the CPU.

python -m tests.benchmarks.inferred_kernels
"""

import dataclasses

import torch
import torchvision
from torch import nn

import fxdraw
from fxdraw.analysis.compiled.kernels import with_kernels
from fxdraw.graph.ops import op_of
from tests.benchmarks import measuring
from tests.support import workloads


def kernels_by_node(graph, generated):
    found = {}
    for kernel in with_kernels(graph, generated).kernels:
        for node in kernel.nodes:
            found.setdefault(node, set()).add(kernel.name)
    return found


def verdicts(graph, generated):
    """List the ops that Inductor places, less views: the right, the wrong and the unknown."""
    views = {node.name for node in graph.graphs[0].nodes if op_of(node).family == "shape"}
    told = kernels_by_node(graph, generated)
    inferred = kernels_by_node(graph, dataclasses.replace(generated, provenance=""))
    right = [node for node in told if told[node] & inferred.get(node, set()) and node not in views]
    wrong = [node for node in told if node in inferred and not told[node] & inferred[node]]
    return right, wrong, [node for node in told if node not in inferred and node not in views]


def compiled_part(step):
    torch.compiler.reset()
    with fxdraw.record() as run:
        step().square().sum().backward()
    return next(part for entry in run._collector.entries for part in getattr(entry, "parts", ()))


def steps():
    mlp = nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 32), nn.LayerNorm(32), nn.Linear(32, 4)
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    block = torchvision.models.resnet.Bottleneck(16, 4)
    squeezenet = torchvision.models.squeezenet1_1()
    return {
        "An MLP": lambda: torch.compile(nn.Sequential(*mlp))(torch.ones(8, 16)),
        "A transformer layer": lambda: torch.compile(layer)(torch.ones(2, 8, 32)),
        "A ResNet block": lambda: torch.compile(block)(torch.ones(2, 16, 8, 8)),
        "A Llama of two layers": lambda: (
            torch.compile(workloads.llama_model(2))(**workloads.TOKENS).logits
        ),
        "SqueezeNet 1.1": lambda: torch.compile(squeezenet)(torch.ones(1, 3, 64, 64)),
    }


if __name__ == "__main__":
    print(measuring.machine())
    for name, step in steps().items():
        part = compiled_part(step)
        counts = (map(len, verdicts(part.graphs[at], code)) for at, code in part.generated.items())
        measuring.print_row(name, *("{} right, {} wrong, {} unknown".format(*c) for c in counts))
