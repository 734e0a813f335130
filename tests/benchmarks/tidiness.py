"""Crossings and edge length of default pictures, beside dot's own layout of the same DOT.

python -m tests.benchmarks.tidiness
"""

import torch
import torchvision
import transformers

import fxdraw
from tests.benchmarks import measuring
from tests.support.layout_quality import quality

IMAGE, TEXT = torch.zeros(1, 3, 224, 224), {"input_ids": torch.ones(1, 8, dtype=torch.long)}


def drawings():
    for name in "resnet50", "densenet121", "googlenet", "swin_t":
        yield name, fxdraw.draw(torchvision.models.get_model(name).eval(), IMAGE)
    raft = torchvision.models.get_model("raft_small").eval()
    yield "raft", fxdraw.draw(raft, (torch.zeros(1, 3, 128, 128),) * 2)
    for name in "gpt2", "llama", "gemma2", "mixtral", "mamba":
        with torch.device("meta"):
            config = transformers.AutoConfig.for_model(name)
            model = transformers.AutoModelForCausalLM.from_config(config).eval()
        yield name, fxdraw.draw(model, TEXT)


def main():
    heads = "Crossings", "Length (pt)", "In others' frames", "Through titles"
    measuring.print_row("Model (fxdraw / dot)", *heads)
    for name, drawing in drawings():
        ours, dots = (
            vars(quality(drawing.to_pydot().configure(layout=layout).create_svg())).values()
            for layout in ("bands", "plain")
        )
        measuring.print_row(name, *(f"{a:,.0f} / {b:,.0f}" for a, b in zip(ours, dots)))


if __name__ == "__main__":
    main()
