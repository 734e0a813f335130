"""Search, and the highlight of ancestors and descendants."""

import pytest
import torch
import torchvision
from playwright.sync_api import expect
from torch import nn

import fxdraw
from tests.support import models
from tests.support.viewing import (
    action,
    find,
    hits,
    lit,
    press,
    rectangles,
    selection_is_in_view,
    shape,
    title,
)


def test_enter_takes_the_hit_that_the_arrows_chose(llama, visit):
    page = visit(llama)
    found = hits(page, "k_proj")
    for key in "ArrowDown", "ArrowDown", "ArrowDown", "Enter":
        page.press("#search", key)
    expect(title(page)).to_have_text(found[2])
    expect(page.locator("#crumbs")).to_contain_text("layers.2self_attnk_proj")
    expect(shape(page, "model.layers.1")).to_have_class("box")  # it was only passed
    page.press("#search", "Enter")
    expect(title(page)).to_have_text(found[3])


def test_slash_selects_the_old_query(llama, visit):
    page = visit(llama)
    find(page, "k_proj")
    press(page, "/")
    page.keyboard.type("mlp")
    expect(page.locator("#search")).to_have_value("mlp")


def test_modules_are_found_by_class_before_their_ops(llama, visit):
    with torch.device("meta"):
        resnet = torchvision.models.resnet50()
    blocks = [path for path, each in resnet.named_modules() if type(each).__name__ == "Bottleneck"]
    assert hits(visit(fxdraw.draw(resnet)), "Bottleneck") == blocks
    page = visit(llama)
    assert len(hits(page, "LlamaRMSNorm")) == 2 * 4 + 1
    assert hits(page, "layers.3 input_layernorm")[0] == "model.layers.3.input_layernorm"
    page.press("#search", "Enter")
    expect(title(page)).to_have_text("model.layers.3.input_layernorm")
    assert selection_is_in_view(page)


@pytest.mark.parametrize("capture", ["symbolic", "export", "run"])
def test_a_parameters_path_leads_to_its_layer(capture, visit):
    model = nn.Sequential(nn.Linear(4, 5), nn.Sequential(nn.Tanh(), nn.Linear(5, 6)))
    page = visit(fxdraw.draw(model, torch.ones(4), capture=capture))
    find(page, "1.1.weight")
    expect(page.locator('#world [aria-current="true"]')).to_contain_text("weight 6×5")


def test_a_graph_break_is_found(recording, visit):
    page = visit(recording)
    find(page, "graph break")
    expect(page.locator("#panel")).to_contain_text("if x.sum() >= 0:")


def test_descendants_in_a_folded_repeat_leave_the_ancestors_dark(visit):
    model = models.Stack([nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.ReLU()) for _ in range(3)])
    page = visit(fxdraw.draw(model, torch.ones(4)), "#node=layers_0_1&descendants")
    assert lit(page) == {"layers_0_1", "layers_0_2", "output"}
    expect(page.locator("#panel")).to_contain_text("6 more lie in folded copies")


def test_a_weight_has_no_ancestors_and_feeds_each_of_its_users(visit):
    layer = nn.Linear(4, 4, bias=False)
    twice = lambda x: layer(x.sin()) + layer(x.cos())  # noqa: E731
    drawing = fxdraw.draw(twice, torch.ones(4), capture="make_fx", fold=False, depth=None)
    (graph,) = drawing.graphs.values()
    weight = next(node.name for node in graph.nodes if node.holds)
    page = visit(drawing, f"#node={weight}&ancestors")
    assert len(lit(page)) == 1
    action(page, "Descendants").click()
    assert set(rectangles(page, "dimmed")) >= {"x", "sin", "cos"}
    assert len([name for name in lit(page) if name.startswith("mm")]) == 2


def test_what_is_pasted_from_python(llama, visit):
    page = visit(llama)
    expected = hits(page, "layers.2.self_attn.k_proj")
    assert len(expected) in (1, 2)
    for pasted in (
        "layers[2].self_attn.k_proj",
        "net.model.layers[2].self_attn.k_proj",
        "self.layers[2].self_attn.k_proj(x)",
        "'model.layers.2.self_attn.k_proj'",
    ):
        assert hits(page, pasted) == expected
    graph = max(llama.graphs.values(), key=lambda each: len(each.nodes))
    logits = graph.nodes[-2]
    for pasted in torch.Size(logits.shapes[0]), tuple(logits.shapes[0]):
        assert logits.name in hits(page, str(pasted))
    assert hits(page, "F.silu") == hits(page, "silu") != []
    assert hits(page, "layers[9].self_attn") == hits(page, "net.unused.weight") == []


def test_a_search_covers_every_graph_of_a_recording(recording, visit):
    page = visit(recording, "#page=1")
    find(page, "tangents_1")
    expect(page.locator("#crumbs")).to_contain_text(".backward")
    find(page, "graph break")
    expect(title(page)).to_have_text("graph break")
