"""Metrics, legends, the outline and the list of findings."""

import dataclasses
import xml.etree.ElementTree as ET

import pytest
import torch
from playwright.sync_api import expect

import fxdraw
from fxdraw.graph.formatting import seconds_text
from tests.support import models, workloads
from tests.support.pictures import all_text, texts
from tests.support.viewing import (
    find,
    press,
    saved_svg,
    selection_is_in_view,
    shape,
    title,
)

SVG = "{http://www.w3.org/2000/svg}"


@pytest.mark.parametrize("metric", ["time", "flops", "memory"])
def test_boxes_have_the_words_and_shades_of_the_static_picture(metric, profiled, visit):
    page = visit(profiled)
    page.select_option("#coloring", metric)
    press(page, "f")
    static = profiled.view(color=metric).render()
    script = """all => all.map(box => [
        box.dataset.id, [...box.querySelectorAll("text")].map(text => text.textContent),
        box.firstChild.getAttribute("fill").toLowerCase(),
    ])"""
    shown = page.locator(".box").evaluate_all(script)
    assert {name: words for name, words, _ in shown} == texts(static)
    boxes = (g for g in ET.fromstring(static).iter(f"{SVG}g") if g.get("class") == "node")
    fills = {box[0].text: box[1].get("fill") for box in boxes}
    assert {name: fill for name, _, fill in shown} == fills


def test_an_open_frame_and_the_outline_have_a_modules_sum(profiled, visit):
    graph, *_ = profiled.graphs.values()
    outside = {n.name for n in graph.nodes if all(s.path != "model" for s in n.scopes)}
    times = profiled.values["time"]
    total = seconds_text(sum(time for name, time in times.items() if name not in outside))
    page = visit(profiled, "#color=time&side=outline")
    expect(shape(page, "model")).to_contain_text(f"time: {total} in all")
    count = sum(weight.numel() for weight in workloads.llama_model(2).model.parameters())
    cells = page.locator('#contents [data-key="model"] > span').all_text_contents()
    assert cells[1:] == [f"{count / 1000:.3g}k", total]


def test_the_outline_follows_the_selection_and_leads_to_modules(llama, visit):
    page = visit(llama)
    page.click("#toggle-side")
    for path in "model.layers", "model.layers.2", "model.layers.2.mlp":
        page.click(f'#contents [data-key="{path}"]')
        assert selection_is_in_view(page)
    expect(title(page)).to_have_text("model.layers.2.mlp")
    find(page, "layers.1 k_proj")
    current = page.locator('#contents [aria-current="true"]')
    expect(current).to_have_attribute("data-key", "model.layers.1.self_attn.k_proj")


@pytest.mark.chromium_only
def test_a_saved_heat_map_has_a_title_values_and_a_legend_in_the_fills(profiled, visit):
    page = visit(profiled, "#color=time")
    saved = saved_svg(page)
    lines = all_text(saved).splitlines()
    assert {"LlamaForCausalLM", "Coloured by time"} <= set(lines)
    assert any(line.startswith("time: ") for line in lines)
    groups = list(ET.fromstring(saved).iter(f"{SVG}g"))
    legend = {g[0].get("fill"): g[1].text for g in groups if g.get("class") == "legend"}
    timed = [g for g in groups if g.get("class") == "box" and "time: " in "".join(g.itertext())]
    assert set(legend) == {box[0].get("fill") for box in timed}
    assert list(legend.values()) == page.locator("#legend li").all_text_contents()


def test_a_diffs_header_counts_as_its_footer_does(fused, visit):
    page = visit(fused)
    counts = {f"{len(fused.removed)} removed", f"{len(fused.changed)} changed"}
    assert set(page.locator("#change").inner_text().split(", ")) == counts
    expect(page.locator("#caption")).to_contain_text("20 removed, 20 changed")
    page.click("#change")
    rows = page.locator("#contents button")
    expect(rows).to_have_count(40)
    rows.nth(7).click()
    press(page, "n")
    expect(rows.nth(8)).to_have_attribute("aria-current", "true")
    assert selection_is_in_view(page)


def test_the_panel_has_all_of_a_breaks_reason(visit):
    program = fxdraw.draw(models.ValueBranch(), torch.ones(2, 4), capture="dynamo")._program
    reason = " ".join(f"guard number {number} failed." for number in range(40))
    breaks = (dataclasses.replace(program.breaks[0], reason=reason),)
    page = visit(fxdraw.Drawing(dataclasses.replace(program, breaks=breaks), {}))
    press(page, "n")
    expect(page.locator("#panel")).to_contain_text(reason)


def test_long_names_do_not_make_the_legend_cover_the_canvas(visit):
    drawing = fxdraw.draw(lambda x: x.sin(), torch.ones(2))
    page = visit(drawing.annotate("long", {"sin": "x" * 300}), "#color=long")
    assert page.locator("#legend").bounding_box()["width"] < 250
