"""What the viewer draws, and how it opens and closes."""

import dataclasses

import pytest
import torch
from playwright.sync_api import expect
from torch import nn

import fxdraw
from fxdraw.graph.model import Scope
from tests.support import models, workloads
from tests.support.pictures import all_text, texts
from tests.support.viewing import edge_labels, find, press, rectangles, saved_svg, settle, shape
from tests.support.waiting import wait_for


@pytest.mark.parametrize(
    "options", [{}, {"direction": "LR", "theme": "dark"}, {"focus": "*.1.mlp"}]
)
def test_it_opens_on_the_static_picture(options, llama, visit):
    drawing = llama.view(**options)
    page = visit(drawing)
    press(page, "f")
    shown = {
        box.get_attribute("data-id"): box.locator("text").all_text_contents()
        for box in page.locator(".box").all()
    }
    assert shown == texts(drawing.render())
    assert {f"cluster_{name}" for name in rectangles(page, "frame")} == set(
        texts(drawing.render(), "cluster")
    )
    boxes = list(rectangles(page, "box").values())
    assert all(box["left"] >= 0 and box["right"] <= 1400 and box["bottom"] <= 1000 for box in boxes)
    for index, a in enumerate(boxes):
        assert not any(
            a["left"] < b["right"]
            and b["left"] < a["right"]
            and a["top"] < b["bottom"]
            and b["top"] < a["bottom"]
            for b in boxes[:index]
        )
    assert edge_labels(page) == texts(drawing.render(), "edge")


def test_pan_zoom_and_fit(llama, visit):
    page = visit(llama)

    def place():
        settle(page)
        box = shape(page, "input_ids").locator("rect").bounding_box()
        return round(box["x"]), round(box["y"]), box["width"]

    x, y, width = place()
    page.mouse.move(20, 90), page.mouse.down(), page.mouse.move(70, 190), page.mouse.up()
    assert place()[:2] == (x + 50, y + 100)
    page.mouse.wheel(10, 30)
    assert wait_for(lambda: place()[:2] == (x + 40, y + 70))
    press(page, "ArrowUp")
    assert place()[1] == y + 150
    page.keyboard.down("Control"), page.mouse.wheel(0, -20), page.keyboard.up("Control")
    assert wait_for(lambda: place()[2] > width * 1.2)
    press(page, "Home"), press(page, "-")
    assert place()[2] == pytest.approx(width / 1.3, rel=0.01)


@pytest.mark.chromium_only
def test_modules_open_and_close_under_the_pointer(llama, visit):
    page = visit(llama)
    norm = shape(page, "model.layers.0.input_layernorm")
    for becomes, action in ("frame", "button"), ("box", "button"), ("frame", "double click"):
        box = norm.locator(".toggle rect").first.bounding_box()
        x, y = box["x"] + (10 if action == "button" else 70), box["y"] + 10
        (page.mouse.click if action == "button" else page.mouse.dblclick)(x, y)
        expect(norm).to_have_class(becomes)
        now = norm.locator(".toggle rect").first.bounding_box()
        assert (now["x"], now["y"]) == pytest.approx((box["x"], box["y"]), abs=1)
        page.wait_for_timeout(600)  # or the next click would make a double one
    expect(shape(page, "pow_1")).to_be_visible()


@pytest.mark.chromium_only
def test_repeats_unfold_and_runs_come_apart(llama, visit):
    page = visit(llama)
    shape(page, "model.layers.0").locator('[data-action="fold"]').click()
    expect(shape(page, "model.layers.3")).to_have_class("box")
    find(page, "layers.0 q_proj")
    shape(page, "view").dblclick()
    nodes = llama.graphs["LlamaForCausalLM"].nodes
    expect(shape(page, next(n.name for n in nodes if "view" in n.operands))).to_be_visible()
    expect(page.locator("#whole")).to_have_attribute("aria-pressed", "true")


def test_search_the_panel_and_the_fragment(llama, visit):
    page = visit(llama)
    find(page, "layers.2 K_PROJ")
    crumbs = page.locator("#crumbs button").all_text_contents()
    assert crumbs == [
        "LlamaForCausalLM",
        "model",
        "layers.0 … 3",
        "layers.2",
        "self_attn",
        "k_proj",
    ]
    panel = page.locator("#panel")
    for said in (
        "shape=(1, 8, 32)",
        "parameter model.layers.2.self_attn.k_proj.weight",
        "self.k_proj(hidden_states)",
    ):
        expect(panel).to_contain_text(said)
    name = panel.locator("h2").inner_text()
    assert f"#node={name}&" in page.url
    user = panel.locator('[data-section="users"] button').first
    following = user.inner_text()
    user.click()
    expect(panel.locator("h2")).to_have_text(following)
    page.locator("#crumbs button", has_text="layers.2").click()
    expect(panel.locator("h2")).to_have_text("model.layers.2")
    expect(visit(llama, f"#node={name}").locator("#panel h2")).to_have_text(name)


@pytest.mark.parametrize(
    ("query", "regex", "said"),
    [("1x8x100", False, "1 found"), ("(1, 8, 100)", False, "1 found"), ("^silu", True, "4 found"),
     ("(", True, "Invalid regular expression"), ("complex64", False, "0 found")],
)  # fmt: skip
def test_what_search_finds(query, regex, said, llama, visit):
    page = visit(llama)
    if regex:
        page.click("#regex")
    page.fill("#search", query)
    expect(page.locator("#hits p")).to_contain_text(said)


def test_a_tucked_node_is_found(visit):
    page = visit(fxdraw.draw(models.KMax(), torch.ones(2, 3, 9)))
    find(page, "getitem_1")
    expect(shape(page, "revealed getitem_1")).to_be_visible()


@pytest.mark.chromium_only
def test_nested_graphs_open_from_their_caller(visit):
    page = visit(fxdraw.draw(models.Gate(), torch.ones(2, 4), name="g"))
    shape(page, "cond").dblclick()
    expect(shape(page, "g_true_graph_0")).to_have_class("box")
    page.get_by_role("button", name="Open if true").click()
    expect(shape(page, "g_true_graph_0/sin")).to_be_visible()


def test_ancestors_and_descendants(visit):
    page = visit(fxdraw.draw(lambda x: x.sin().exp() + x.cos(), torch.ones(2)))
    shape(page, "exp").click()
    page.get_by_role("button", name="Ancestors").click()
    assert set(rectangles(page, "dimmed")) == {"cos", "add", "output"}
    page.get_by_role("button", name="Descendants").click()
    assert set(rectangles(page, "dimmed")) == {"cos"}


@pytest.mark.chromium_only
def test_colours_annotations_themes_and_saving(visit):
    drawing = fxdraw.draw(lambda x: x.sin().double().exp(), torch.ones(2))
    page = visit(drawing.annotate("cost", {"sin": 1, "exp": 6}))

    def fill(name):
        return shape(page, name).locator("rect").get_attribute("fill")

    page.select_option("#coloring", "dtype")
    assert page.locator("#legend li").all_text_contents() == ["f32", "f64"]
    assert fill("x") == fill("sin") != fill("exp")
    page.select_option("#coloring", "cost")
    assert page.locator("#legend li").all_text_contents() == ["1", "6"]
    assert (fill("sin"), fill("exp")) == ("#FFF7D6", "#7F1028")
    shape(page, "exp").click()
    expect(page.locator("[data-properties=annotations]")).to_have_text("cost6")
    press(page, "t")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 21, 32)")
    saved = saved_svg(page)
    assert {"sin", "f64 2"} <= set(all_text(saved).splitlines())
    assert b"#0F1520" in saved


def test_a_folded_repeat_shows_sums_until_it_is_unfolded(visit):
    drawing = fxdraw.draw(models.Stack([models.Block() for _ in range(3)]), torch.ones(4))
    page = visit(drawing.annotate("ms", {"relu": 1, "relu_2": 10}).view(color="ms"))
    expect(shape(page, "relu")).to_contain_text("ms: 11 in all")
    find(page, "relu_2")
    find(page, "layers.0 relu")
    expect(shape(page, "relu").locator("text").last).to_have_text("ms: 1")


def test_what_holds_for_all_turns_goes_when_the_loop_is_unfolded(visit):
    cell, head = nn.GRUCell(4, 6), nn.Linear(6, 2)

    def unrolled(x, h):
        outputs = []
        for step in range(4):
            h = cell(x[:, step], h)
            outputs.append(head(h))
        return torch.stack(outputs)

    page = visit(fxdraw.draw(unrolled, (torch.ones(2, 4, 4), torch.ones(2, 6)), capture="run"))
    phrases = ["at first", "all 4", " … ", "carried to the next turn"]

    def said():
        press(page, "f")
        text = page.locator("#world").text_content()
        return [phrase for phrase in phrases if phrase in text]

    assert said() == phrases
    page.locator('[data-action="fold"]').click()
    assert said() == []
    into_stack = [label for edge, label in edge_labels(page).items() if edge.endswith("->stack")]
    assert sorted(into_stack) == [["0"], ["1"], ["2"], ["3"]]


def test_a_helper_function_opens_and_closes(llama, visit):
    page = visit(llama)
    helper = page.locator('#world [data-id$="apply_rotary_pos_emb"]')
    for becomes in "frame", "box":
        press(page, "f")
        helper.locator('[data-action="toggle"]').click()
        expect(helper).to_have_class(becomes)
        page.wait_for_timeout(600)  # or the next click would make a double one


def test_the_edge_that_closes_a_cycle_runs_upwards(visit):
    program = fxdraw.draw(lambda x: x.sin().cos().exp().tanh().relu(), torch.ones(2))._program
    homes = {"sin": "a", "cos": "b", "exp": "b", "tanh": "a", "relu": "a"}
    scopes = {name: (Scope(path, path.upper()),) for name, path in homes.items()}
    (graph,) = program.graphs
    nodes = [dataclasses.replace(node, scopes=scopes.get(node.name, ())) for node in graph.nodes]
    graphs = (dataclasses.replace(graph, nodes=tuple(nodes)),)
    page = visit(fxdraw.Drawing(dataclasses.replace(program, graphs=graphs), {"depth": 0}))

    boxes = rectangles(page, "box")
    assert boxes["a"]["bottom"] < boxes["b"]["top"]
    down, up = (
        page.locator(f'.edge:has-text("{ends}") + .arrowhead').bounding_box()
        for ends in ("a → b", "b → a")
    )
    assert down["y"] + down["height"] == pytest.approx(boxes["b"]["top"], abs=2)
    assert up["y"] == pytest.approx(boxes["a"]["bottom"], abs=2)


@pytest.mark.parametrize("direction", ["TB", "LR"])
def test_a_shared_trunk_is_painted_once(direction, visit):
    def masked(x, mask):
        for _ in range(30):
            x = x * mask
        return x

    page = visit(fxdraw.draw(masked, (torch.ones(2),) * 2, fold=False, direction=direction))
    press(page, "f")
    side = "width" if direction == "LR" else "height"
    script = f"all => all.map(path => path.getBBox().{side})"
    pieces = page.locator(".edge", has_text="mask →").evaluate_all(script)
    whole = page.locator("#world > g").evaluate(f"picture => picture.getBBox().{side}")
    assert len(pieces) == 30
    assert 0.9 * whole < sum(pieces) < 2 * whole


def test_back_returns_from_a_link_and_whole_words_come_first(visit):
    page = visit(fxdraw.draw(lambda x: x.sinh().sin().exp(), torch.ones(2)))
    find(page, "sin")
    page.locator('[data-section="users"] button').click()
    page.go_back()
    expect(page.locator("#panel h2")).to_have_text("sin")


def test_names_stay_text(visit):
    name = "</script><img src=x onerror=alert(1)>{{script}}"
    heads = nn.ModuleDict({name: models.Block()})
    page = visit(fxdraw.draw(lambda x: heads[name](x), torch.ones(4), name=name))
    find(page, "onerror")
    assert page.title() == name
    expect(page.locator("#panel")).to_contain_text(name)
    assert page.locator("img").count() == 0
    assert "default-src 'none'" in page.locator("meta[http-equiv]").get_attribute("content")


def test_a_large_graph_keeps_only_what_is_near_in_the_page(visit):
    page = visit(fxdraw.draw(workloads.ladder(300)))
    assert 0 < page.locator(".box").count() < 200
    press(page, "f")
    expect(page.locator(".overview")).to_be_attached()
    find(page, "tanh_250")
    expect(shape(page, "tanh_250")).to_be_in_viewport()


def test_show_opens_a_browser(monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", lambda url: opened.append(url) or True)
    path = fxdraw.draw(nn.ReLU()).show()
    assert (opened, path.read_text()[:15]) == ([path.as_uri()], "<!doctype html>")


def test_the_pane_has_a_kernels_code_with_its_lines_unbroken(traced, visit):
    page = visit(traced.drawings["forward_0.forward"], "#node=sin&code&kernel")
    expect(page.locator("#kernels h4")).to_have_text("cpp_fused_mul_relu_sin_0")
    expect(page.locator("#kernels pre")).to_have_css("white-space", "pre")


def test_a_recording_lists_its_passes_and_steps_through_changes(visit):
    with fxdraw.record() as run:
        for name, scale in ("start", 2), ("rescale", 3):
            run.step(name, torch.fx.symbolic_trace(models.Stack([models.Block(scale=scale)] * 2)))
    page = visit(run)
    assert page.locator("#contents button").all_text_contents() == ["recording", "start", "rescale"]
    page.get_by_role("button", name="rescale").click()
    expect(page.locator("#change")).to_have_text("2 changed")
    for name in "mul", "mul_1", "mul":
        page.click("#next")
        expect(page.locator("#panel h2")).to_have_text(name)
    expect(page.locator("#panel")).to_contain_text("argument 1: 2 -> 3")
    assert "#page=2&node=mul&" in page.url
