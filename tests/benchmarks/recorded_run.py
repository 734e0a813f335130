"""draw(model, inputs, capture="run").render("svg"), beside torchview with dot's layout.

pip install torchview
python -m tests.benchmarks.recorded_run
"""

import warnings

import torch
import torchview
import torchvision
import transformers

import fxdraw
from tests.benchmarks import measuring

ROUNDS = 7


def llama(layers):
    config = transformers.LlamaConfig(num_hidden_layers=layers)
    with torch.device("meta"):
        model = transformers.LlamaForCausalLM(config).eval()
    return model, torch.ones(1, 16, dtype=torch.long), "meta"


def resnet50():
    return torchvision.models.resnet50().eval(), torch.zeros(1, 3, 224, 224), "cpu"


def actions(model, x, device):
    def ours():
        return fxdraw.draw(model, x, capture="run").render("svg")

    def torchviews():
        options = {"depth": 4, "expand_nested": True, "device": device}
        return torchview.draw_graph(model, x, **options).visual_graph.pipe(format="svg")

    return ours, torchviews


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    models = {"Llama, 32 layers": llama(32), "Llama, 80 layers": llama(80), "ResNet-50": resnet50()}
    every = [action for each in models.values() for action in actions(*each)]
    measuring.medians(every, 1)  # imports and Graphviz start up
    times = measuring.medians(every, ROUNDS)
    print(measuring.machine())
    measuring.print_row("Model", "fxdraw", "torchview", "Speed-up")
    for name, ours, theirs in zip(models, times[::2], times[1::2]):
        measuring.print_row(name, f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}×")
