"""Peak memory of profiling ResNet-50 at batch 32, beside a plain no_grad forward pass.

python -m tests.benchmarks.profile_memory
"""

import json
import resource
import sys

import torch
import torchvision

import fxdraw
from tests.benchmarks import measuring


def figures(who):
    model, x = torchvision.models.resnet50().eval(), torch.randn(32, 3, 224, 224)
    before = measuring.resident_megabytes()
    with torch.no_grad():
        if who == "plain":
            model(x)
        else:
            fxdraw.profile(model, x, reference=model if who == "reference" else None)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6  # Linux counts KiB
    return peak, peak - before


if __name__ == "__main__":
    if "--one" in sys.argv:
        print(json.dumps(figures(sys.argv[-1])))
    else:
        print(measuring.machine())
        for name in "plain", "profile", "reference":
            peak, added = measuring.in_fresh_process(__spec__.name, name)
            measuring.print_row(name, f"{peak:.0f} MB", f"{added:.0f} MB added")
