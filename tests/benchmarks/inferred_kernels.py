"""How often the kernel that is inferred for an op is the one that Inductor names, on the CPU.

python -m tests.benchmarks.inferred_kernels
"""

import dataclasses

import torch
import torchvision

import fxdraw
from fxdraw.analysis.compiled.kernels import with_kernels
from tests.benchmarks import measuring
from tests.support import workloads


def agreement(graph, generated):
    told = with_kernels(graph, generated).kernels
    inferred = with_kernels(graph, dataclasses.replace(generated, provenance="")).kernels
    right = {(node, kernel.name) for kernel in told for node in kernel.nodes}
    known = {node for node, _ in right}
    guesses = {(node, kernel.name) for kernel in inferred for node in kernel.nodes if node in known}
    return len({node for node, _ in guesses & right}), len(known)


if __name__ == "__main__":
    print(measuring.machine())
    steps = {
        "llama2": lambda: torch.compile(workloads.llama_model(2))(**workloads.TOKENS).logits,
        "squeezenet": lambda: torch.compile(torchvision.models.squeezenet1_1())(
            torch.ones(1, 3, 64, 64)
        ),
    }
    for name, step in steps.items():
        with torch._inductor.config.patch(force_disable_caches=True), fxdraw.record() as run:
            step().sum().backward()
        part = next(
            part for entry in run._collector.entries for part in getattr(entry, "parts", ())
        )
        for stage, generated in part.generated.items():
            right, count = agreement(part.graphs[stage], generated)
            measuring.print_row(f"{name} {stage}", f"{right} of {count} ops")
