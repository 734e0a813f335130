"""What each pause of Python's cycle collector gains, on an exported and a recorded Llama.

python -m tests.benchmarks.collector
"""

import gc
import statistics
import warnings
from unittest import mock

import torch
import torchvision
import transformers

import fxdraw
from tests.benchmarks import measuring

ROUNDS = 15


def actions():
    config = transformers.LlamaConfig(use_cache=False)
    with torch.device("meta"):
        model, ids = transformers.LlamaForCausalLM(config).eval(), torch.ones(1, 16).long()
    graph = torch.export.export(model, (ids,)).graph_module
    drawing = fxdraw.draw(model, ids)
    swin, image = torchvision.models.swin_t().eval(), torch.zeros(1, 3, 224, 224)
    return {
        "A recorded run": lambda: fxdraw.draw(model, ids),
        "A recorded run of Swin-T, with real weights": lambda: fxdraw.draw(swin, image),
        "A view": lambda: drawing.view().to_pydot(),
        "The viewer's page": lambda: drawing.view().render("html"),
        "The drawer": lambda: fxdraw.FxGraphDrawer(graph, "llama"),
        "diff": lambda: fxdraw.diff(drawing, drawing),
    }


def mean_seconds(action):
    """A full collection comes only now and then, so a median would miss it."""
    gc.collect()
    return statistics.mean(measuring.seconds(action) for _ in range(ROUNDS))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(measuring.machine())
    measuring.print_row("Step", "Paused", "Not paused", "Gain")
    for name, action in actions().items():
        action()
        paused = mean_seconds(action)
        with mock.patch("gc.disable"):
            plain = mean_seconds(action)
        measuring.print_row(name, f"{paused:.2f} s", f"{plain:.2f} s", f"{plain / paused:.2f}×")
