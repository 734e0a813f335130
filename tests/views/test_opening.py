import pytest
import torch
import torchvision
import transformers
from torch import nn

import fxdraw
from fxdraw.views.importance import Importance
from tests.support.growing_graphs import mixture
from tests.support.layout_quality import quality
from tests.support.models import OLD_TRANSFORMERS, module
from tests.support.pictures import titles, words
from tests.support.svg_geometry import measure

TEXT = {"input_ids": torch.ones(1, 8, dtype=torch.long)}
LATENTS = torch.zeros(1, 4, 64, 64), torch.tensor([1]), torch.zeros(1, 77, 768)
IMAGE = torch.zeros(1, 3, 224, 224)


def hub(kind, auto=transformers.AutoModelForCausalLM, **sizes):
    with torch.device("meta"):
        return auto.from_config(transformers.AutoConfig.for_model(kind, **sizes)).eval()


def stable_diffusion():
    diffusers = pytest.importorskip("diffusers")
    with torch.device("meta"):
        return diffusers.UNet2DConditionModel(cross_attention_dim=768).eval()


def opened(drawing):
    return [frame.title for frame in drawing._picture.frames]


def test_the_bottleneck_that_downsamples_opens_and_no_other():
    drawing = fxdraw.draw(torchvision.models.resnet50().eval(), IMAGE)
    assert opened(drawing).count("Bottleneck") == 1
    assert "downsample" in [frame.name for frame in drawing._picture.frames]


@pytest.mark.parametrize(
    ("make", "inputs", "main_blocks"),
    [
        (lambda: hub("mamba", num_hidden_layers=4), TEXT, {"MambaMixer"}),
        (stable_diffusion, LATENTS, {"ResnetBlock2D", "BasicTransformerBlock"}),
        (lambda: hub("gpt2"), TEXT, {"GPT2Attention", "GPT2MLP"}),
        (
            lambda: hub("clip", transformers.AutoModel),
            TEXT | {"pixel_values": IMAGE},
            {"CLIPSdpaAttention" if OLD_TRANSFORMERS else "CLIPAttention", "CLIPMLP"},
        ),
        (
            lambda: torchvision.models.optical_flow.raft_small().eval(),
            (torch.zeros(1, 3, 128, 128),) * 2,
            {"loop", "ConvGRU"},
        ),
    ],
)
def test_the_main_blocks_open_within_a_tidy_page(make, inputs, main_blocks):
    drawing = fxdraw.draw(make(), inputs, capture="run")
    svg = drawing.render("svg")
    geometry, tidiness = measure(svg), quality(svg)
    assert main_blocks <= set(opened(drawing))
    assert geometry.sound and geometry.width <= 1600 and geometry.height <= 4000
    assert (tidiness.trespasses, tidiness.through_titles) == (0, 0)
    assert tidiness.crossings <= len(geometry.edges) / 3


def test_the_gallerys_llama_is_few_boxes():
    drawing = fxdraw.draw(hub("llama", num_hidden_layers=3, use_cache=False), TEXT)
    assert {"LlamaAttention", "LlamaMLP"} <= set(opened(drawing))
    assert "apply_rotary_pos_emb" in titles(drawing)
    # transformers 4 also makes the query and the key contiguous.
    assert len(titles(drawing)) <= (30 if OLD_TRANSFORMERS else 28)


@pytest.mark.parametrize("capture", ["symbolic", "export", "run", "dynamo", "make_fx"])
def test_the_caption_counts_tied_and_unused_parameters_once(capture):
    first, second = nn.Linear(4, 4), nn.Linear(4, 4)
    second.weight = first.weight
    layers = {"first": first, "second": second, "spare": nn.Linear(10, 10), "n": nn.BatchNorm1d(4)}
    model = module(lambda self, x: self.n(self.second(self.first(x))), **layers).eval()
    count = sum(parameter.numel() for parameter in model.parameters())
    assert f"Net, {count} parameters\n" in words(
        fxdraw.draw(model, torch.ones(2, 4), capture=capture)
    )


def test_a_count_from_the_graph_alone_says_so():
    dense = nn.Linear(4, 4)
    assert "20 parameters in the graph" in words(fxdraw.draw(lambda x: dense(x), torch.ones(4)))


def test_the_work_on_many_closed_blocks_is_linear(monkeypatch):
    rated, unseen = [], Importance.unseen
    monkeypatch.setattr(Importance, "unseen", lambda *args: rated.append(1) or unseen(*args))
    assert titles(fxdraw.draw(mixture(100)[0])).count("Sequential") == 100
    assert len(rated) <= 300
