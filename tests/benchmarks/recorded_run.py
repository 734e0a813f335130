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

ROUNDS = {"Llama, 32 layers": 5, "ResNet-50": 21}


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
    print(measuring.machine())
    measuring.print_row("Model", "fxdraw", "torchview", "Speed-up")
    pairs = dict(zip(ROUNDS, (actions(*llama(32)), actions(*resnet50()))))
    for name, pair in pairs.items():
        measuring.medians(pair, 1)  # imports and Graphviz start up
        ours, theirs = measuring.medians(pair, ROUNDS[name])
        measuring.print_row(name, f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}×")
    short, deep = measuring.medians([actions(*llama(layers))[0] for layers in (32, 80)], 5)
    print(f"80 layers take {deep:.2f} s, which is {deep / short:.1f} times as long as 32.")
