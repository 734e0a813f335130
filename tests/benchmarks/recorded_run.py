"""draw(model, inputs).render("svg") beside torchview with dot's layout, and the first command.

pip install torchview
python -m tests.benchmarks.recorded_run
"""

import functools
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import torch
import torchview
import torchvision
import transformers

import fxdraw
from tests.benchmarks import measuring

IDS = torch.ones(1, 16, dtype=torch.long)


def llama(layers=32):
    config = transformers.LlamaConfig(num_hidden_layers=layers)
    with torch.device("meta"):
        return transformers.LlamaForCausalLM(config).eval(), IDS, "meta"


def vision(name):
    return torchvision.models.get_model(name).eval(), torch.zeros(1, 3, 224, 224), "cpu"


def bert():
    return transformers.BertModel(transformers.BertConfig()).eval(), IDS, "cpu"


#: How to make each, and how many rounds it gets.
MODELS = {
    "32-layer Llama, on the meta device": (llama, 7),
    "ResNet-50": (functools.partial(vision, "resnet50"), 21),
    "Swin-T": (functools.partial(vision, "swin_t"), 21),
    "BERT": (bert, 21),
}


def actions(model, x, device):
    def ours():
        return fxdraw.draw(model, x).render("svg")

    def torchviews():
        options = {"depth": 4, "expand_nested": True, "device": device}
        return torchview.draw_graph(model, x, **options).visual_graph.pipe(format="svg")

    return ours, torchviews


def first_command_and_import():
    command = [Path(sys.executable).with_name("fxdraw"), "figure"]
    command += ["torch.nn:TransformerEncoderLayer(512, 8)", "--input", "40x1x512", "-o", "e.svg"]
    with tempfile.TemporaryDirectory() as folder:
        run = functools.partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        pair = [lambda: run(command), lambda: run([sys.executable, "-c", "import torch"])]
        measuring.medians(pair, 1)  # Python compiles what it imports
        return measuring.medians(pair, 9)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(measuring.machine())
    measuring.print_row("Model", "fxdraw", "torchview", "Speed-up")
    for name, (make, rounds) in MODELS.items():
        pair = actions(*make())
        measuring.medians(pair, 1)  # imports and Graphviz start up
        ours, theirs = measuring.medians(pair, rounds)
        measuring.print_row(name, f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}×")
    short, deep = measuring.medians([actions(*llama(layers))[0] for layers in (32, 80)], 5)
    print(f"80 layers take {deep:.2f} s, which is {deep / short:.1f} times as long as 32.")
    ours, bare = first_command_and_import()
    print(f"The first command takes {ours:.2f} s, {ours / bare:.2f} times `import torch`.")
