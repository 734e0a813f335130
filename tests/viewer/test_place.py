"""The viewer never loses the user's place."""

import pytest
import torch
import torchvision
from playwright.sync_api import expect
from torch import nn

import fxdraw
from tests.support import compiled_step, models
from tests.support.viewing import (
    action,
    assert_same_picture,
    edge_labels,
    find,
    links,
    picture,
    press,
    rectangles,
    selection_is_in_view,
    shape,
    title,
    wait_for_the_address,
)


def test_a_profile_opens_on_its_fault_and_n_returns_to_it(visit):
    model = torchvision.models.efficientnet_b0().eval()
    model.features[5][1].block[1][0].weight.data[0] = float("nan")
    found = fxdraw.profile(model, torch.ones(1, 3, 32, 32))
    for drawing in found, found.view(around=None):
        page = visit(drawing)
        expect(title(page)).to_have_text("features_5_1_block_1_0")
        assert selection_is_in_view(page)
        press(page, "Escape"), press(page, "Home"), press(page, "n")
        expect(title(page)).to_have_text("features_5_1_block_1_0")
        assert selection_is_in_view(page)


@pytest.mark.parametrize("by", ["Enter", "Close"])
def test_a_frame_whose_title_is_off_screen_stays_in_view_when_closed(by, llama, visit):
    page = visit(llama, "#box=model")
    press(page, "PageDown"), press(page, "PageDown")
    assert rectangles(page, "frame")["model"]["top"] < -500
    press(page, "Enter") if by == "Enter" else action(page, "Close").click()
    expect(shape(page, "model")).to_have_class("box")
    assert selection_is_in_view(page)


@pytest.mark.chromium_only
def test_a_double_click_opens_nothing_under_the_panel(llama, visit):
    page = visit(llama)
    name = "model.layers.0.input_layernorm"
    while rectangles(page, "box")[name]["left"] < 1100:
        press(page, "ArrowLeft")
    box = rectangles(page, "box")[name]
    page.mouse.dblclick(box["left"] + 60, box["bottom"] - 10)
    expect(shape(page, name)).to_have_class("frame")
    expect(title(page)).to_have_text(name)
    assert rectangles(page, "frame")[name]["left"] < page.locator("#panel").bounding_box()["x"] - 90


def test_a_reload_keeps_all_nodes_the_selection_the_highlight_and_the_colours(llama, visit):
    page = visit(llama)
    page.click("#whole")
    find(page, "layers.2.mlp.up_proj")
    action(page, "Ancestors").click()
    page.select_option("#coloring", "dtype")
    press(page, "t"), press(page, "-"), press(page, "ArrowUp")
    wait_for_the_address(page)
    before = picture(page)
    assert any("dimmed" in kind for kind, *_ in before["shapes"])
    page.reload()
    assert_same_picture(picture(page), before)


@pytest.mark.parametrize(
    "part", ["node=nope", "box=nope", "page=7", "color=nope", "opened=nope", "camera=1,2", "what=1"]
)
def test_an_unknown_address_is_reported(part, llama, visit):
    page = visit(llama, f"#theme=dark&{part}")
    expect(page.locator("#notice")).to_contain_text(f"does not have: {part}.")
    expect(shape(page, "input_ids")).to_be_in_viewport()
    assert page.url.endswith("#theme=dark")


def test_a_link_to_a_tucked_node_reveals_just_that_node(visit):
    inner = nn.Sequential(nn.Linear(4, 4), nn.Dropout(), nn.Linear(4, 4))
    model = nn.Sequential(inner, nn.Dropout(), nn.Tanh()).eval()
    page = visit(fxdraw.draw(model, torch.ones(4), capture="export", fold=False), "#node=linear_1")
    boxes = set(rectangles(page, "box"))
    links(page, "inputs").first.click()
    expect(title(page)).to_have_text("dropout")
    assert set(rectangles(page, "box")) == boxes | {"revealed dropout"}
    edges = {edge for edge in edge_labels(page) if "dropout" in edge or edge.startswith("linear->")}
    assert edges == {"linear->revealed dropout", "revealed dropout->linear_1"}
    assert page.locator("#crumbs button").all_text_contents() == ["Sequential", "0", "0.1"]
    expect(page.locator("#caption")).to_contain_text("1 revealed")
    action(page, "Tuck away").click()
    assert set(rectangles(page, "box")) == boxes


def test_among_all_nodes_a_linear_is_a_box_with_its_weight(llama, visit):
    page = visit(llama, "#whole&node=linear")
    expect(shape(page, "linear")).to_contain_text("Linearq_projweight")
    expect(shape(page, "model.layers.0.self_attn.k_proj")).to_have_count(0)


@pytest.mark.parametrize("by", ["browser", "button"])
def test_back_undoes_every_jump(by, recording, visit):
    page = visit(recording)
    jumps = [
        lambda: page.click("#next"),
        lambda: page.locator("#contents button", has_text="forward_1").first.click(),
        lambda: find(page, "sin"),
        lambda: links(page, "same op in forward_1.forward").first.click(),
        lambda: links(page, "inputs").first.click(),
    ]
    places = []
    for jump in jumps:
        places.append(picture(page))
        jump()
        assert picture(page) != places[-1]
    for place in reversed(places):
        address = page.url
        page.evaluate("history.back()") if by == "browser" else page.click("#back")
        page.wait_for_function("old => location.href !== old", arg=address)
        assert_same_picture(picture(page), place)
    expect(page.locator("#back")).to_be_disabled()


def test_links_lead_into_and_out_of_a_branch_and_back(visit):
    page = visit(fxdraw.draw(models.Gate(), torch.ones(2, 4), name="g"), "#node=cond")
    before = picture(page)
    action(page, "Open if true").click()
    page.click("#back")
    expect(title(page)).to_have_text("cond")
    assert_same_picture(picture(page), before)
    find(page, "g_true_graph_0/sin")
    for section, end in ("users", "cond"), ("inputs", "dense"):
        find(page, "g_true_graph_0/sin")
        while "/" in title(page).inner_text():
            links(page, section).first.click()
            assert selection_is_in_view(page)
        expect(title(page)).to_have_text(end)
        page.fill("#search", "")


def test_a_dynamo_graphs_crumb_is_its_name(recording, visit):
    page = visit(recording, "#node=forward_1/sin")
    assert page.locator("#crumbs button").all_text_contents() == ["recording", "forward_1", "sin"]


def test_turning_a_page_keeps_the_theme(recording, visit):
    page = visit(recording)
    press(page, "t")
    page.locator("#contents button", has_text="forward_0.backward").click()
    expect(page.locator("#crumbs")).to_contain_text("forward_0.backward")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 21, 32)")


@pytest.mark.chromium_only
def test_the_focus_stays_in_the_panel(llama, visit):
    page = visit(llama, "#node=linear")
    action(page, "Ancestors").press("Enter")
    expect(action(page, "Ancestors")).to_be_focused()
    links(page, "users").first.press("Enter")
    expect(title(page)).to_be_focused()
    action(page, "Close the panel").press("Enter")
    expect(page.locator("#canvas")).to_be_focused()


@pytest.mark.parametrize("width", [360, 780])
def test_in_a_narrow_window(width, fused, visit):
    page = visit(fused, width=width)
    page.fill("#search", "conv")
    listed = page.locator("#hits").bounding_box()
    assert listed["x"] >= 0 and listed["x"] + listed["width"] <= width
    page.press("#search", "Enter")
    assert selection_is_in_view(page)
    page.click("#legend-title")
    expect(page.locator("#legend li").first).to_be_visible()
    buttons = page.locator("#zoom").bounding_box()
    assert page.locator("#legend").bounding_box()["x"] > buttons["x"] + buttons["width"]
    action(page, "Close the panel").click()
    expect(page.locator("#panel")).to_be_hidden()


def test_a_jump_to_the_same_place_leaves_nothing_to_undo(llama, visit):
    page = visit(llama, "#box=model")
    for _ in range(3):
        page.locator('#crumbs [data-key="model"]').click()
    page.click("#back")
    expect(page.locator("#back")).to_be_disabled()


@pytest.mark.parametrize("button", ["the page's", "the browser's"])
def test_back_keeps_the_settings(button, llama, visit):
    page = visit(llama, "#node=linear_1")
    page.locator("#panel [data-section=users] button").first.click()
    for key in "t", "c", "o":
        press(page, key)
    page.select_option("#coloring", "dtype")
    page.click("#back") if button == "the page's" else page.go_back()
    expect(title(page)).to_have_text("linear_1")
    assert page.evaluate("location.hash").count("color=dtype&theme=dark&side=outline&code") == 1
    assert selection_is_in_view(page)
    page.evaluate("location.hash = 'node=linear_2'")  # an address that is typed says it all
    expect(page.locator("#code")).to_be_hidden()


def test_a_colouring_outlasts_a_page_without_it(visit):
    page = visit(fxdraw.load(compiled_step.FOLDER / "torch-2.14.trace.gz"), "#page=2&color=kernel")
    page.click('[data-key="page 1"]')
    page.reload()
    expect(page.locator("#coloring")).to_have_value("family")
    page.click('[data-key="page 3"]')
    expect(page.locator("#coloring")).to_have_value("kernel")
