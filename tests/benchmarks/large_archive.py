"""Loading and drawing a 1 GB .pt2, beside a small one with the same graph.

python -m tests.benchmarks.large_archive
"""

import json
import sys
import tempfile
from pathlib import Path

import fxdraw
from tests.benchmarks import measuring


def figures(path):
    def draw():
        fxdraw.load(path).render("svg")

    return measuring.peak_megabytes(draw), measuring.medians([draw], 9)[0]


def main():
    import torch

    print(measuring.machine())
    with tempfile.TemporaryDirectory() as folder:
        for width in 16, 4096:
            model = torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(16)))
            path = Path(folder, f"{width}.pt2")
            torch.export.save(torch.export.export(model, (torch.zeros(width),)), path)
            peak, time = measuring.in_fresh_process(__spec__.name, str(path))
            size = f"{path.stat().st_size / 1e6:.2f} MB"
            measuring.print_row(size, f"{time * 1000:.1f} ms", f"{peak:.0f} MB")


if __name__ == "__main__":
    print(json.dumps(figures(sys.argv[-1]))) if "--one" in sys.argv else main()
