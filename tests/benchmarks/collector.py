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

TURNS, ROUNDS = 3, 6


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
    """Time it with and without the pause. A median would miss the rare full collections.

    The two take turns, since the machine's speed drifts, and each turn has enough rounds to pay for
    its own garbage.
    """
    paused, plain = [], []
    for _ in range(TURNS):
        gc.collect()
        paused += [measuring.seconds(action) for _ in range(ROUNDS)]
        gc.collect()
        with mock.patch("gc.disable"):
            plain += [measuring.seconds(action) for _ in range(ROUNDS)]
    return statistics.mean(paused), statistics.mean(plain)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(measuring.machine())
    measuring.print_row("Step", "Paused", "Not paused", "Gain")
    for name, action in actions().items():
        action()
        paused, plain = mean_seconds(action)
        measuring.print_row(name, f"{paused:.2f} s", f"{plain:.2f} s", f"{plain / paused:.2f}×")
