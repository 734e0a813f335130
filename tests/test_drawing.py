"""Whole models, and what their default pictures say."""

import copy
from xml.etree import ElementTree

import pytest
import torch
import torchvision
import transformers
from torch.ao.quantization import get_default_qconfig_mapping, quantize_fx
from torch.fx.experimental.optimization import fuse

import fxdraw
from tests.support import models
from tests.support.pictures import all_text, texts
from tests.support.svg_geometry import SVG, groups, measure

IMAGE, IDS = torch.zeros(1, 3, 224, 224), torch.zeros(1, 16, dtype=torch.long)
new_transformers = pytest.mark.skipif(transformers.__version__ < "5", reason="too large off meta")


def page(drawing):
    """The SVG, which must be sound and fit a page."""
    svg = drawing.render("svg")
    geometry = measure(svg)
    assert (geometry.sound, geometry.pierced) == (True, 0)
    assert geometry.width <= 1600
    assert geometry.height <= 4000
    return svg


def frames(svg):
    return [" ".join(lines) for lines in texts(svg, "cluster").values()]


def titles(svg):
    return [lines[0] for lines in texts(svg).values()]


def test_dict_input_and_tuple_output():
    svg = page(fxdraw.draw(models.DictInput(), models.DictInput.inputs()))
    assert {"data['cat']", "data['num']", "data['extra']", "output[1]"} <= set(titles(svg))
    assert texts(svg)["dense"] == ["Linear", "dense", "weight 2×10", "bias 2", "f32 2×2"]
    assert "1 - x" in texts(svg)["sub"]


def test_k_max_pooling():
    svg = page(fxdraw.draw(models.KMax(), torch.randn(2, 3, 9)))
    assert sorted(titles(svg)) == ["gather", "output", "sort", "topk", "x"]
    assert "k=5  dim=2" in texts(svg)["topk"]
    assert "one run: only the path that these inputs took" in all_text(svg)


def test_a_branch_on_a_value():
    drawing = fxdraw.draw(models.ValueBranch(), torch.ones(2, 4), name="net", capture="dynamo")
    svg = page(drawing)
    assert list(drawing.graphs) == ["net_0", "net_1"]
    assert {"graph net_0", "graph net_1", "stem Sequential"} == set(frames(svg))
    assert "if x.sum() >= 0:" in texts(svg)["after net_0"]
    assert ("sin" in titles(svg), "cos" in titles(svg)) == (True, False)
    assert "Dynamo: only the path" in all_text(svg)


@pytest.mark.parametrize("capture", ["auto", "export", "run", "dynamo"])
def test_lstm_with_tuple_state(capture):
    if capture == "dynamo" and torch.__version__ < "2.7":
        pytest.skip("this Dynamo leaves recurrent layers to Python")
    inputs = torch.ones(3, 5, 4), (torch.ones(1, 3, 6), torch.ones(1, 3, 6))
    svg = page(fxdraw.draw(models.Recurrent(), inputs, capture=capture))
    assert {"state[0]", "state[1]", "LSTM", "output[1][0]"} <= set(titles(svg))
    assert "weight_hh_l0 24×6" in all_text(svg)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("vgg16", "weight 4096×25088"),
        ("resnet50", "layer3.1 … 5"),
        ("densenet121", "_DenseLayer"),
        ("vit_b_16", "×12"),
    ],
)
def test_torchvision(name, said):
    with torch.device("meta"):
        model = torchvision.models.get_model(name).eval()
    svg = page(fxdraw.draw(model, IMAGE))
    assert said in all_text(svg)
    assert texts(svg)["output"] == ["output", "f32 1×1000"]


def test_ssdlite():
    model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)
    drawing = fxdraw.draw(model.eval(), [torch.rand(3, 320, 320)])
    assert list(drawing.graphs) == ["SSD"]
    assert all(said in all_text(drawing.render()) for said in ("images[0]", "backbone", "'boxes'"))


def test_bert():
    model = models.on_meta(lambda: transformers.BertModel(transformers.BertConfig()))
    svg = page(fxdraw.draw(model, transformers.BatchEncoding({"input_ids": IDS})))
    assert "layer.0 … 11 BertLayer ×12" in frames(svg)
    assert {"input_ids", "last_hidden_state", "pooler_output"} <= set(titles(svg))


def test_gpt2_with_its_cache():
    model = models.on_meta(lambda: transformers.GPT2LMHeadModel(transformers.GPT2Config()))
    svg = page(fxdraw.draw(model, IDS))
    assert "h.0 … 11 GPT2Block ×12" in frames(svg)
    assert "24 × f32 1×12×16×64" in all_text(svg)


def test_t5_keeps_its_first_block_in_sight():
    model = models.on_meta(lambda: transformers.T5Model(transformers.T5Config()))
    text = all_text(page(fxdraw.draw(model, {"input_ids": IDS, "decoder_input_ids": IDS})))
    assert text.count("block.1 … 5") == text.count("block.0\n") == 2


@new_transformers
def test_llama_32_layers():
    model = models.on_meta(lambda: transformers.LlamaForCausalLM(transformers.LlamaConfig()))
    shapes = {"input_ids": {0: torch.export.Dim("batch"), 1: "seq"}}
    drawing = fxdraw.draw(model, IDS, dynamic_shapes=shapes)
    svg = page(drawing)
    assert {
        "layers.0 … 31 LlamaDecoderLayer ×32",
        "self_attn LlamaAttention",
        "mlp LlamaMLP",
    } <= set(frames(svg))
    assert ["logits", "output", "f32 batch×seq×32000"] in texts(svg).values()
    assert ["Linear", "k_proj", "weight 4096×4096", "f32 batch×seq×4096"] in texts(svg).values()
    assert "runtime assertions" in " ".join(all_text(svg).split())

    focused = page(drawing.view(focus="*.layers.17.self_attn"))
    assert frames(focused) == ["model.layers.17.self_attn LlamaAttention"]
    assert "in model.layers.17.input_layernorm" in all_text(focused)


def test_cond_branches_are_titled_boxes_with_shapes():
    svg = page(fxdraw.draw(models.Gate(), torch.ones(2, 4), name="g"))
    assert frames(svg) == ["if true g_true_graph_0", "if false g_false_graph_0"]
    assert texts(svg)["g_true_graph_0/sin"] == ["sin", "f32 2×5"]
    assert {"dense->g_true_graph_0/sin", "g_true_graph_0/sub->cond"} <= measure_edges(svg)


def measure_edges(svg):
    return {f"{tail}->{head}" for tail, head in measure(svg).edges}


def test_backward():
    model = models.ConvNet()
    drawing = fxdraw.draw(model, torch.ones(2, 3, 8, 8), backward=True)
    svg = page(drawing)
    assert frames(svg).count("block Sequential") == 2
    assert {"forward", "backward"} <= set(frames(svg))
    assert all(f"{name}.grad" in all_text(svg) for name, _ in model.named_parameters())


def fills(svg):
    nodes = groups(ElementTree.fromstring(svg), "node")
    return {title: group.find(SVG + "path").get("fill") for title, group in nodes}


def test_fx_mode_quantization():
    x = torch.randn(4, 3, 8, 8)
    qconfigs = get_default_qconfig_mapping().set_module_name("fc", None)
    prepared = quantize_fx.prepare_fx(models.ConvNet().eval(), qconfigs, (x,))
    prepared(x)
    reference = quantize_fx.convert_to_reference_fx(copy.deepcopy(prepared))
    note = f"u8 s={reference.block_0_input_scale_0.item():.3g} zp="
    for model in reference, quantize_fx.convert_fx(prepared):
        svg = page(fxdraw.draw(model, x, color="dtype"))
        fill = fills(svg)
        assert note.removeprefix("u8") in all_text(svg)
        assert fill["block_0"] == fill["mix"] != fill["fc"] == fill["x"]
    assert titles(fxdraw.draw(reference).render())[:3] == ["x", "ConvReLU2d", "Conv2d"]
    assert note in all_text(fxdraw.draw(reference).render())


def test_pt2e_quantization():
    pt2e = pytest.importorskip("torchao.quantization.pt2e.quantize_pt2e")
    from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

    x = torch.randn(4, 3, 8, 8)
    quantizer = x86.X86InductorQuantizer().set_global(
        x86.get_default_x86_inductor_quantization_config()
    )
    prepared = pt2e.prepare_pt2e(
        torch.export.export(models.ConvNet().eval(), (x,)).module(), quantizer
    )
    prepared(x)
    svg = page(fxdraw.draw(pt2e.convert_pt2e(prepared), x, color="dtype"))
    assert set(titles(svg)) == {"x", "Conv2d", "ReLU", "erf", "flatten", "Linear", "output"}
    assert texts(svg)["x"][-1].startswith("→ u8 s=0.0")
    assert "10×288 i8 per channel" in all_text(svg)
    assert fills(svg)["linear"] != fills(svg)["erf"]


def test_passes_keep_the_boxes():
    model, x = models.ConvNet().eval(), torch.ones(2, 3, 8, 8)
    program = torch.export.export(model, (x,), dynamic_shapes=({0: torch.export.Dim("batch")},))
    svg = page(fxdraw.draw(program.run_decompositions()))
    assert frames(svg) == frames(page(fxdraw.draw(fuse(model), x))) == ["block Sequential"]
    assert "f32 batch×10" in all_text(svg)

    gm = torch.fx.symbolic_trace(model)
    conv = next(node for node in gm.graph.nodes if node.name == "block_0")
    with gm.graph.inserting_after(conv):
        added = gm.graph.call_function(torch.neg, (conv,))
    conv.replace_all_uses_with(added, lambda user: user is not added)
    nodes = {node.name: node for node in fxdraw.draw(gm, name="g").graphs["g"].nodes}
    assert [scope.path for scope in nodes["neg"].scopes] == ["block"]
    assert nodes["erf"].scopes == ()
