"""An 80-layer, 8192-wide Llama on the meta device: draw() and SVG, beside torch.export alone.

python -m tests.benchmarks.large_model
"""

import json
import statistics
import sys

import torch
import transformers

import fxdraw
from tests.benchmarks import measuring


def figures(who):
    config = transformers.LlamaConfig(
        num_hidden_layers=80,
        hidden_size=8192,
        intermediate_size=28672,
        num_attention_heads=64,
        num_key_value_heads=8,
        use_cache=False,  # export alone refuses the cache
    )
    with torch.device("meta"):
        model, ids = transformers.LlamaForCausalLM(config).eval(), torch.zeros(1, 16).long()
    actions = {
        "export": lambda: torch.export.export(model, (ids,)),
        "fxdraw": lambda: fxdraw.draw(model, ids).render("svg"),
    }
    times = []
    peak = measuring.peak_megabytes(lambda: times.append(measuring.seconds(actions[who])))
    return times[0], peak


if __name__ == "__main__":
    if "--one" in sys.argv:
        print(json.dumps(figures(sys.argv[-1])))
    else:
        names = ("export", "fxdraw")
        rounds = [[measuring.in_fresh_process(__spec__.name, n) for n in names] for _ in range(3)]
        print(measuring.machine())
        for name, runs in zip(names, zip(*rounds)):
            time, peak = map(statistics.median, zip(*runs))
            measuring.print_row(name, f"{time:.1f} s", f"{peak:.0f} MB")
