"""The outline of modules, and weights that export lists apart from their layers."""

import torch
from playwright.sync_api import expect
from torch import nn

import fxdraw
from tests.support.viewing import hits, picture


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.steps = nn.ModuleList([nn.Linear(4, 4), nn.Linear(4, 4, bias=False)])

    def forward(self, x):
        return self.steps[1](self.steps[0](x))


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.block = nn.Embedding(9, 4), Block()
        self.head, self.spare = nn.Linear(4, 9, bias=False), nn.Linear(7, 7)
        self.head.weight = self.embed.weight

    def forward(self, ids):
        return self.head(self.block(self.embed(ids)).relu())


IDS = torch.zeros(3, dtype=torch.long)


def row(page, path):
    return page.locator(f'#contents [data-key="{path}"]')


def test_a_container_opens_and_closes(visit):
    page = visit(fxdraw.draw(Tied(), IDS, capture="export"), "#side=outline")
    row(page, "block.steps").click()
    expect(row(page, "block.steps.1")).to_be_visible()
    page.reload()
    row(page, "block.steps").click()
    expect(row(page, "block.steps.1")).to_be_hidden()


def test_exported_weights_count_for_their_modules(visit):
    found = fxdraw.profile(Tied(), IDS, capture="export")
    assert sum(found.values["params"].values()) == 36 + 20 + 16
    page = visit(found, "#side=outline&color=params")
    assert row(page, "block").locator("> span").all_text_contents()[1:] == ["36", "36"]
    assert row(page, "spare").locator("> span").all_text_contents()[1:] == ["56", ""]
    row(page, "spare").click()
    expect(page.locator("#panel")).to_contain_text("spare.weight")
    assert {"embedding", "linear_2"} <= set(hits(page, "embed.weight"))


def test_closing_a_row_leaves_the_picture_as_it_is(llama, visit):
    page = visit(llama, "#node=linear_1&side=outline")
    before = picture(page)
    for path in "model.layers.0.self_attn", "model.layers", "model":
        row(page, path).click()
        expect(page.locator(f'#contents [data-key^="{path}."]')).to_have_count(0)
    after = picture(page)
    assert (after["places"], after["panes"][:2]) == (before["places"], before["panes"][:2])
    page.locator("#panel [data-section=users] button").first.click()
    expect(row(page, "model.layers.0.self_attn.k_proj")).to_be_visible()
