"""Pictures of the test models under several views, to compare before and after a change.

    python -m tests.support.snapshots graphs before
    python -m tests.support.snapshots graphs after
    diff -r before after

The first run captures the models into the first folder. Any other saved graph may be put there.
"""

import copy
import sys
from pathlib import Path

import torch
import torchvision
from torch import fx, nn
from torch.ao.quantization import get_default_qconfig_mapping, quantize_fx
from torch.fx.experimental.optimization import fuse

import fxdraw
from tests.support import models, samples, workloads

VIEWS = {
    "default": {},
    "open": {"depth": None},
    "flat": {"scopes": False, "fold": False},
    "closed": {"depth": 1, "color": "dtype", "theme": "dark"},
    "weight-boxes": {"weights": "nodes", "depth": 2},
    "no-weights": {"weights": "none"},
    "full": {"detail": "full"},
    "around": {"around": "output", "hops": 5},
}


def small_models():
    x, image = torch.ones(2, 4), torch.ones(2, 3, 8, 8)
    blocks = models.Stack([models.Block(width) for width in (4, 4, 4, 5, 4, 4)], tap=1)
    for capture in "symbolic", "export", "dynamo", "make_fx":
        yield f"blocks-{capture}", fxdraw.draw(blocks, x, capture=capture)
    state = torch.ones(1, 3, 6), torch.ones(1, 3, 6)
    yield "recurrent", fxdraw.draw(models.Recurrent(), (torch.ones(3, 5, 4), state))
    yield "dict", fxdraw.draw(models.DictInput(), models.DictInput.inputs())
    yield "kmax", fxdraw.draw(models.KMax(), torch.ones(2, 3, 9))
    yield "break", fxdraw.draw(models.ValueBranch(), x, capture="dynamo")
    yield "cond", fxdraw.draw(models.Gate(), x)
    yield "sample", fxdraw.draw(samples.export())
    yield "backward", fxdraw.draw(models.ConvNet(), image, backward=True)
    yield "profile", fxdraw.profile(blocks, x)
    yield "fault", fxdraw.profile(lambda x: (x - 2).log().sum(), x)
    gm = fx.symbolic_trace(nn.Sequential(models.ConvNet()))
    parts = fx.passes.split_module.split_module(gm, gm, lambda node: int("fc" in node.name))
    yield "partitions", fxdraw.draw(parts, image)


def quantized_models():
    from torchao.quantization.pt2e import quantize_pt2e
    from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

    net, image = models.ConvNet().eval(), torch.randn(2, 3, 8, 8)
    prepared = quantize_fx.prepare_fx(copy.deepcopy(net), get_default_qconfig_mapping(), (image,))
    prepared(image)
    yield "observed", fxdraw.draw(prepared, image)
    reference = quantize_fx.convert_to_reference_fx(copy.deepcopy(prepared))
    yield "reference", fxdraw.draw(reference, image)
    yield "converted", fxdraw.draw(quantize_fx.convert_fx(prepared), image)
    config = x86.get_default_x86_inductor_quantization_config()
    exported = torch.export.export(net, (image,)).module()
    prepared = quantize_pt2e.prepare_pt2e(exported, x86.X86InductorQuantizer().set_global(config))
    prepared(image)
    yield "pt2e", fxdraw.draw(quantize_pt2e.convert_pt2e(prepared), image)


def large_models():
    resnet = torchvision.models.resnet18().eval()
    yield "resnet18", fxdraw.draw(resnet, torch.ones(1, 3, 64, 64))
    yield "fusion", fxdraw.diff(fx.symbolic_trace(resnet), fuse(resnet))
    llama, named = workloads.llama_model(3), {"input_ids": {1: "seq"}}
    yield "small-llama", fxdraw.draw(llama, workloads.TOKENS, dynamic_shapes=named)
    program = torch.export.export(llama, (), workloads.TOKENS)
    yield "decomposition", fxdraw.diff(program, program.run_decompositions())


def describe(drawing):
    """The DOT text, and which FX nodes each box stands for."""
    members = (f"{box.id}: {' '.join(sorted(box.members))}\n" for box in drawing._picture.boxes)
    return drawing.to_pydot().to_string() + "".join(members)


def main(graphs, pictures):
    if not graphs.exists():
        torch.manual_seed(0)
        for name, drawing in (*small_models(), *quantized_models(), *large_models()):
            drawing.save(graphs / f"{name}.json")
    pictures.mkdir(parents=True, exist_ok=True)
    for file in sorted(graphs.glob("*.json")):
        drawing = fxdraw.load(file)
        for name, view in VIEWS.items():
            text = describe(drawing.view(**view))
            (pictures / f"{file.stem}.{name}.txt").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
