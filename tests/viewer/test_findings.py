"""The findings, the report and the legend of diffs, profiles and recordings."""

import contextlib
import copy

import torch
from playwright.sync_api import expect
from torch import fx, nn
from torch.fx.passes.split_module import split_module

import fxdraw
from tests.support.viewing import press, shape, title


def findings(page):
    return page.locator("#contents button b").all_text_contents()


def chain(x):
    for _ in range(6):
        x = x.relu().sin()
    return x


def test_moves_are_findings(visit):
    traced = fx.symbolic_trace(lambda x: x.sin().cos())
    split = split_module(traced, traced, lambda node: int(node.name == "cos"))
    page = visit(fxdraw.diff(traced, split), "#side=findings")
    assert findings(page) == ["moved", "moved"]
    press(page, "n")
    expect(title(page)).to_contain_text("sin")


def test_the_odd_one_among_equal_rewrites_comes_first_and_has_its_own_colour(visit):
    before = fx.symbolic_trace(chain)
    after = copy.deepcopy(before)
    for at, node in enumerate(after.graph.find_nodes(op="call_method", target="relu")):
        with after.graph.inserting_after(node):
            new = after.graph.call_function(torch.clamp_min, (node.args[0], int(at == 4)))
        node.replace_all_uses_with(new)
        after.graph.erase_node(node)
    page = visit(fxdraw.diff(before, after), "#side=findings")
    assert findings(page)[:2] == ["odd one out", "removed"]
    press(page, "n")
    expect(title(page)).to_have_text("clamp_min_4")
    expect(shape(page, "clamp_min_4")).to_contain_text("unlike 5 others")
    expect(page.locator("#legend")).to_contain_text("odd one out")


class Cut(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last, self.spare = nn.Linear(4, 64), nn.Linear(64, 2), nn.Linear(2, 2)

    def forward(self, x):
        return self.last(self.first(x).detach()).sum()


def test_a_training_step_has_its_dead_weights_and_its_budget(visit):
    step = fxdraw.profile(Cut(), torch.ones(8, 4), backward=True)
    page = visit(fxdraw.loads(step.render("json")), "#side=findings")
    expect(page.locator("#legend-title")).to_have_text("grad")
    said = page.locator("#contents").inner_text()
    assert all(name in said for name in (*step.no_gradient, "memory peak"))
    press(page, "n")
    expect(title(page)).to_have_text("first")
    expect(page.locator("#panel")).to_contain_text("cut off by detach")
    page.select_option("#coloring", "no_gradient")
    expect(shape(page, "first")).to_contain_text("no gradient")
    page.get_by_role("button", name="Report").click()
    expect(page.locator("#report")).to_contain_text("cut off by detach")
    weights = 4 * sum(each.numel() for each in Cut().parameters())
    expect(page.locator("#budget")).to_contain_text(f"weights {weights / 1000:.3g} kB")


def test_a_comparison_names_both_sides(visit):
    reference = nn.Sequential(nn.Linear(4, 4), nn.SiLU(), nn.Linear(4, 2))
    port = nn.Sequential(reference[0], nn.GELU(), reference[2])
    page = visit(fxdraw.profile(port, torch.ones(4), reference=reference), "#side=findings")
    assert findings(page) == ["fault", "last to agree"]
    expect(page.locator("#contents button").first).to_contain_text("there: 1 (SiLU)")


def test_a_recording_opens_on_its_failure(visit):
    def refuse(graph, inputs):
        raise RuntimeError("no lowering")

    with fxdraw.record() as run, contextlib.suppress(torch._dynamo.exc.BackendCompilerFailed):
        torch.compile(chain, backend=refuse)(torch.ones(2))
    page = visit(run)
    expect(page.locator("#panel")).to_contain_text("no lowering")
    expect(page.locator("#change")).to_have_text("1 of 1: compilation failed")
    page.get_by_role("button", name="Report").click()
    assert page.locator("#report div").all_text_contents() == str(run).splitlines()


def test_the_colours_of_ops_have_a_legend(visit):
    page = visit(fxdraw.draw(chain, torch.ones(2), fold=False), "#color=op")
    swatch = page.locator("#legend li", has_text="sin").locator("i")
    box = shape(page, "sin").locator("rect")
    script = "(element, name) => getComputedStyle(element)[name]"
    assert swatch.evaluate(script, "backgroundColor") == box.evaluate(script, "fill")


def test_the_header_cuts_no_word(llama, fused, visit):
    for drawing, address, width in (
        (llama, "#node=neg_1", 1280),
        (llama, "#node=neg_1", 400),
        (fused, "", 700),
    ):
        page = visit(drawing, address, width=width)
        script = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
        assert page.locator("#crumbs, #change").evaluate_all(script) == 0
        assert (page.locator("#crumbs button").first.inner_text() == "…") == (width == 400)
