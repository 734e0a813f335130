"""The code pane, the links between a recording's stages, and the figure."""

import dataclasses
import inspect

import pytest
import torch
from playwright.sync_api import expect
from torch import nn

import fxdraw
from tests.support import compiled_step, workloads
from tests.support.viewing import (
    assert_same_picture,
    find,
    links,
    lit,
    picture,
    press,
    saved_svg,
    selection_is_in_view,
    title,
)


def squashed(x):
    waves = x.sin() + x.cos()
    return waves.tanh()


class Inner(nn.Module):
    def forward(self, x):
        return squashed(x) * 2

    def never_called(self):
        return "a secret of the file's"


class Outer(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner, self.head = Inner(), nn.Linear(4, 2)

    def forward(self, x):
        hidden = self.inner(x)
        return self.head(hidden)


def line(page, text):
    return page.locator("#listings button", has_text=text)


@pytest.mark.parametrize("capture", ["run", "symbolic"])
def test_a_node_shows_its_stack_and_a_line_lights_its_nodes(capture, visit):
    drawing = fxdraw.draw(Outer(), torch.ones(4), capture=capture, depth=None)
    page = visit(fxdraw.loads(drawing.render("json")), "#node=tanh")
    page.locator('[data-properties="source"] button').click()
    functions = [Outer.forward, Inner.forward, squashed]
    lines = [inspect.getsourcelines(each)[1] + at for each, at in zip(functions, (1, 1, 2))]
    assert page.locator("#stack li").all_text_contents() == [
        f"{each.__qualname__} test_code.py:{number}" for each, number in zip(functions, lines)
    ]
    expect(page.locator('#listings [aria-current="true"]')).to_contain_text("return waves.tanh()")
    line(page, "waves = x.sin()").click()
    assert lit(page) == {"sin", "cos", "add"}
    assert selection_is_in_view(page)
    line(page, "hidden = self.inner(x)").click()
    assert lit(page) == {"sin", "cos", "add", "tanh", "mul"}


@pytest.mark.parametrize(
    ("source", "rows", "advice"),
    [
        ("lines", ["waves = x.sin() + x.cos()", "return waves.tanh()"], "only the statements"),
        ("none", ["made sin, cos, add", "made tanh"], "no code"),
        ("functions", inspect.getsource(squashed).splitlines(), None),
    ],
)
def test_the_pane_says_what_it_lacks_and_how_to_get_it(source, rows, advice, visit):
    drawing = fxdraw.draw(squashed, torch.ones(4))
    page = visit(drawing, "#code", source=source)
    assert page.locator("#listings code").all_text_contents() == rows
    said = page.locator("#listings p").all_text_contents()
    assert [advice in each and 'source="functions"' in each for each in said] == [True] * bool(
        advice
    )
    page.locator("#listings button").first.click()
    assert lit(page) == {"sin", "cos", "add"}


def test_a_file_holds_the_functions_that_ran_once_each_and_no_other():
    with fxdraw.record() as run:
        torch.compile(Outer(), backend="aot_eager")(torch.ones(4)).sum().backward()
    for drawing in run, fxdraw.draw(Outer(), torch.ones(4), capture="run"):
        page = drawing.render("html", source="functions").decode()
        assert page.count("def squashed(x):") == page.count("def forward(self, x):") - 1 == 1
        assert "a secret" not in page and "def __init__" not in page


def test_a_saved_graph_never_makes_fxdraw_read_a_file():
    program = fxdraw.draw(Outer(), torch.ones(4), capture="run")._program
    bare = fxdraw.Drawing(dataclasses.replace(program, functions=()), {})
    assert b"def squashed" not in fxdraw.loads(bare.render("json")).render(
        "html", source="functions"
    )


@pytest.mark.skipif(torch.__version__ < "2.8", reason="its backward ops have no origin")
def test_a_node_leads_to_the_same_op_in_the_other_stages(visit):
    with fxdraw.record() as run:
        torch.compile(squashed, backend="aot_eager")(
            torch.ones(4).requires_grad_()
        ).sum().backward()
    page = visit(run, "#page=1&node=cos")
    assert links(page, "same op in squashed_0.forward").all_text_contents() == ["cos"]
    derivative = links(page, "same op in squashed_0.backward")
    recomputed = {"sin", "cos"}
    names = {name.split("_")[0] for name in derivative.all_text_contents()}
    assert names - recomputed == {"neg", "mul"}
    derivative.first.click()
    assert links(page, "same op in squashed_0").all_text_contents() == ["cos"]


def test_in_a_log_it_leads_to_the_same_line_and_its_kernel(visit):
    run = fxdraw.load(compiled_step.FOLDER / "torch-2.14.trace.gz")
    page = visit(run, "#page=1&code")
    find(page, "sin call_method")
    expect(page.locator("#listings p")).to_contain_text("only the statements that made nodes")
    links(page, "same line in forward_0.forward").filter(has_text="sin in cpp_fused").click()
    links(page, "kernel").click()
    kernel = page.locator("#kernels")
    expect(kernel).to_contain_text('extern "C"')
    expect(kernel.locator("pre")).to_be_in_viewport()
    assert kernel.bounding_box()["width"] > 600
    page.click("#show-source")
    expect(page.locator('#listings [aria-current="true"]')).to_contain_text(".sin()")


@pytest.mark.chromium_only
def test_a_block_of_the_figure_leads_to_it_in_the_graph(llama, visit):
    page = visit(llama.view(detail="figure"))
    expect(page.locator("#toggle-figure")).to_have_attribute("aria-pressed", "true")
    assert b"Overview" in saved_svg(page)
    for words, name in ("MLP", "model.layers.0.mlp"), ("k_proj", "linear_1"):
        page.locator("[data-target]", has_text=words).click()
        expect(title(page)).to_have_text(name)
        assert selection_is_in_view(page)
        page.click("#back")
    page = visit(llama)
    page.click("#toggle-figure")
    expect(page.locator("#world")).to_contain_text("Overview")


def test_without_graphviz_the_page_has_no_figure(no_dot, monkeypatch):
    monkeypatch.setenv("FXDRAW_ENGINE", "installed")
    assert b'"hasFigure":false' in fxdraw.draw(Outer(), torch.ones(4)).render("html")


def test_the_graph_keeps_its_place_while_the_figure_shows(llama, visit):
    page = visit(llama, "#node=linear")
    press(page, "ArrowDown")
    before = picture(page)
    page.click("#toggle-figure")
    expect(page.locator("#panel")).to_be_hidden()
    page.reload()
    page.click("#toggle-figure")
    assert_same_picture(picture(page), before)


def test_a_graph_break_marks_its_line_also_in_a_narrow_window(recording, visit):
    page = visit(recording, "#code", width=600)
    press(page, "n")
    expect(page.locator('#listings [aria-current="true"]')).to_contain_text(
        recording.breaks[0].source.code
    )
    assert page.locator("#code").bounding_box()["width"] == 600


def test_a_highlight_says_that_a_focus_hides_some_of_it(llama, visit):
    page = visit(llama.view(focus="*.layers.0.mlp"), "#node=silu&descendants")
    expect(page.locator("#panel")).to_contain_text("only a part of the graph")


@pytest.mark.parametrize(
    ("start", "clicked", "expected"),
    [
        ("2_self_attn_k_proj", "self.v_proj(", "2_self_attn_v_proj"),
        ("2_mlp_down_proj", "self.q_proj(", "2_self_attn_q_proj"),
        ("2_self_attn_q_proj", "self.o_proj(", "2_self_attn_o_proj"),
    ],
)
def test_a_line_leads_to_its_nearest_call_and_on_to_the_others(start, clicked, expected, visit):
    drawing = fxdraw.draw(workloads.llama_model(4), workloads.TOKENS)
    page = visit(drawing, f"#node=model_layers_{start}&code")
    line(page, clicked).click()
    expect(title(page)).to_have_text(f"model_layers_{expected}")
    expect(page.locator("#call")).to_have_text("3 of 4")
    for layer in 3, 0:
        page.click("#next-call")
        expect(title(page)).to_have_text(f"model_layers_{layer}{expected[1:]}")
    press(page, "[")
    expect(page.locator("#call")).to_have_text("4 of 4")
    assert selection_is_in_view(page)


def test_a_narrow_window_has_room_for_code(llama, visit):
    page = visit(llama, "#node=linear_1&code", width=700, height=600)
    assert page.locator("#listings").bounding_box()["height"] > 10 * 17
    expect(page.locator('#listings [aria-current="true"]')).to_be_in_viewport()


@pytest.mark.parametrize("width", [1400, 700])
@pytest.mark.parametrize(("pane", "way"), [("side", 1), ("details", -1), ("code", -1)])
def test_a_pane_is_resized_by_its_bar(pane, way, width, llama, visit):
    page = visit(llama, "#node=linear_1&code&side=outline&detailsSize=40&codeSize=40", width=width)
    bar = page.locator(f"#{pane}-splitter")
    place = bar.bounding_box()
    length = "width" if place["height"] > place["width"] else "height"
    before = page.locator(f"#{pane}").bounding_box()[length]
    x, y = place["x"] + place["width"] / 2, place["y"] + place["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 100 * way, y + 100 * way, steps=3)
    page.mouse.up()
    page.reload()
    assert page.locator(f"#{pane}").bounding_box()[length] == pytest.approx(before + 100, abs=15)
    for _ in range(3):
        bar.press("ArrowLeft" if way > 0 else "ArrowRight")
    assert page.locator(f"#{pane}").bounding_box()[length] < before + 60


@pytest.mark.parametrize("capture", ["run", "export"])
def test_a_model_of_torchs_own_has_whole_statements_and_named_functions(capture, visit):
    layer = nn.TransformerEncoderLayer(8, 2, 16)
    page = visit(fxdraw.draw(layer, torch.ones(3, 1, 8), capture=capture), "#node=add&code")
    expect(page.locator("#stack")).to_contain_text("TransformerEncoderLayer.forward")
    code = " ".join(" ".join(page.locator("#listings code").all_text_contents()).split())
    assert "x + self._sa_block(x," in code


def test_the_line_of_a_break_leads_to_its_card(visit):
    def noisy(x):
        print(end="")
        return x.sin()

    with fxdraw.record() as run:
        torch.compile(noisy, backend="eager")(torch.ones(2))
    page = visit(run, "#code")
    line(page, "print(").click()
    expect(title(page)).to_have_text("graph break")


def test_the_file_link_and_the_keys_reach_the_marked_line(llama, visit):
    page = visit(llama, "#node=linear_1&code")
    marked = page.locator('#listings [aria-current="true"]')
    page.locator("#listings").evaluate("pane => pane.scrollTop = 0")
    expect(marked).not_to_be_in_viewport()
    page.locator('[data-properties="source"] button').click()
    expect(marked).to_be_in_viewport()
    expect(marked).to_be_focused()
    page.keyboard.press("ArrowDown")
    expect(line(page, "self.v_proj(")).to_be_focused()
    page.locator("#close-code").press("Tab")
    expect(marked).to_be_focused()


@pytest.mark.chromium_only
def test_the_keys_work_in_the_figure(llama, visit):
    page = visit(llama, "#node=linear_1")
    page.click("#toggle-figure")
    press(page, "Escape")
    page.click("#toggle-figure")
    expect(title(page)).to_have_text("linear_1")
    page.click("#toggle-figure")
    press(page, "Tab")
    assert page.evaluate("document.activeElement.hasAttribute('data-target')")
    page.locator("[data-target]", has_text="MLP").press("Enter")
    expect(title(page)).to_have_text("model.layers.0.mlp")


class Looping(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(Outer() for _ in range(3))
        self.tail = nn.Sequential(nn.Linear(2, 2), nn.Tanh())
        for block in self.blocks[:2]:
            block.head = nn.Linear(4, 4)

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return self.tail(x).sum()


@pytest.mark.parametrize("backward", [False, True])
def test_a_line_is_counted_as_often_as_it_ran(backward, visit):
    model = Looping()
    drawing = fxdraw.draw(lambda x: model(x) + 1, torch.ones(4), backward=backward)
    page = visit(drawing, "#node=sin_1&code")
    for text in "x = block(x)", "waves = x.sin()":
        line(page, text).click()
        expect(page.locator("#call")).to_have_text("2 of 3")
    for text in "self.tail(x)", "model(x) + 1":
        line(page, text).click()
        expect(page.locator("#calls")).to_be_hidden()
