"""What a paper's authors would say: stages, names, facts, scales and conditioning."""

import itertools

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import fxdraw
from tests.support.figures import boxes_in, check_edges, hub, labels, panels, printed_size, said
from tests.support.layout_quality import lines, shapes
from tests.support.models import OLD_TRANSFORMERS, module
from tests.support.pictures import words
from tests.support.svg_geometry import measure

X = torch.ones(2, 8)
TEXT = {"input_ids": torch.ones(1, 8, dtype=torch.long)}


def mlp(before=8, after=8):
    return nn.Sequential(nn.Linear(before, 16), nn.ReLU(), nn.Linear(16, after))


def test_stages_have_frames_and_a_loss_has_its_name():
    def forward(self, x):
        mu, logvar = self.encoder(x).chunk(2, 1)
        kl = -0.5 * (1 + logvar - mu.pow(2) - logvar.exp()).mean()
        return F.mse_loss(self.decoder(mu), x) + kl

    drawing = fxdraw.figure(module(forward, encoder=mlp(8, 4), decoder=mlp(2, 8)), X)
    assert [f.name for f in drawing._picture.frames if f.kind == "stage"] == ["encoder", "decoder"]
    (kl,) = (said(box) for box in boxes_in(drawing) if box.title == "kl")
    assert kl.replace("\N{MINUS SIGN}", "-") == "kl | -0.5 · mean(logvar + 1 - mu² - exp(logvar))"
    assert {"mu", "logvar, mu"} <= set(labels(drawing))
    assert "logvar" not in drawing.render("svg", source="none").decode()


def test_a_modules_results_are_named_in_the_order_of_its_return():
    def both(self, x):
        first, second = self.a(x).relu().sin(), self.b(x).tanh().cos()
        return second, first

    def forward(self, x):
        late, early = self.both(x)
        return self.left(late), self.right(early)

    inner = module(both, a=nn.Linear(8, 8), b=nn.Linear(8, 8))
    model = module(forward, both=inner, left=nn.Linear(8, 2), right=nn.Linear(8, 2))
    picture = fxdraw.figure(model, X, expand="both")._picture
    titles = {box.id: box.title for box in picture.boxes}
    edges = {(titles[link.tail], link.label, titles[link.head]) for link in picture.links}
    assert {("cos", "", "late"), ("A  Net", "late", "left"), ("A  Net", "early", "right")} <= edges


def test_a_helpers_results_get_no_name_that_might_be_the_others():
    def halves(x):
        first, second = x.chunk(2, 1)
        return second, first

    def forward(self, x):
        upper, lower = halves(self.dense(x))
        return self.left(upper), self.right(lower)

    model = module(forward, dense=nn.Linear(8, 8), left=nn.Linear(4, 2), right=nn.Linear(4, 2))
    assert not {"upper", "lower"} & set(labels(fxdraw.figure(model, X)))


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_heads_and_window_are_those_of_the_configuration(attention):
    sizes = {"num_attention_heads": 12, "num_key_value_heads": 3, "head_dim": 64}
    model = hub(
        "mistral", num_hidden_layers=2, sliding_window=5, attn_implementation=attention, **sizes
    )
    assert "12 heads of 64, 3 key-value heads, window 5" in words(fxdraw.figure(model, TEXT))


def test_attention_over_channels_states_no_width():
    def forward(self, x):
        q, k, v = self.qkv(x).view(1, 7, 3, 2, 4).permute(2, 0, 3, 4, 1)
        return (q @ k.mT).softmax(-1) @ v

    found = map(
        said, boxes_in(fxdraw.figure(module(forward, qkv=nn.Linear(8, 24)), torch.ones(1, 7, 8)))
    )
    assert any(text.endswith("| 2 heads") for text in found)


@pytest.mark.skipif(OLD_TRANSFORMERS, reason="its experts run only with real values")
def test_mixtrals_active_parameters():
    drawing = fxdraw.figure(hub("mixtral"), TEXT)
    assert drawing._picture.summary == "46.7B parameters, 12.9B active for a token"
    assert "top 2 of 8" in words(drawing)


def test_a_loop_over_experts_is_one_block():
    def forward(self, x):
        weights, chosen = self.router(x).softmax(-1).topk(2)
        out = torch.zeros_like(x)
        for number, expert in enumerate(self.experts):
            tokens, rank = torch.where(chosen == number)
            out[tokens] += weights[tokens, rank, None] * expert(x[tokens])
        return out

    torch.manual_seed(0)
    model = module(forward, router=nn.Linear(8, 6), experts=nn.ModuleList(mlp() for _ in range(6)))
    drawing = fxdraw.figure(model, torch.randn(40, 8))
    active = 8 * 6 + 6 + 2 * sum(each.numel() for each in mlp().parameters())
    assert drawing._picture.summary.endswith(f", {active} active for a token")
    assert len(boxes_in(drawing)) < 8 and "experts" in words(drawing)


def test_a_top_k_of_tokens_is_no_router():
    def forward(self, x):
        return self.layers(x[self.score(x)[:, 0].topk(2).indices])

    model = module(forward, score=nn.Linear(8, 1), layers=nn.Sequential(*(mlp() for _ in range(6))))
    assert "active" not in fxdraw.figure(model, torch.ones(6, 8))._picture.summary


class Level(nn.Module):
    """A U-Net as a class that holds itself."""

    def __init__(self, width, depth):
        super().__init__()
        self.down = nn.Conv2d(width, 2 * width, 3, 2, 1)
        self.inner = Level(2 * width, depth - 1) if depth else nn.Conv2d(2 * width, 2 * width, 1)
        self.up = nn.ConvTranspose2d(4 * width, width, 2, 2)

    def forward(self, x):
        x = self.down(x)
        return self.up(torch.cat([x, self.inner(x)], 1))


def test_a_u_net_has_a_row_for_each_resolution_and_straight_skips():
    drawing = fxdraw.figure(Level(2, 3), torch.zeros(1, 2, 32, 32))
    picture, svg = drawing._picture, drawing.render("svg")
    assert [text for _, text in picture.frames[0].rows] == ["32×32", "16×16", "8×8", "4×4", "2×2"]
    boxes, routes = shapes(svg, "node"), lines(svg)
    by_id = {box.id: box for box in picture.boxes}
    skips = [
        k for k in picture.links if by_id[k.head].title == "cat" and "stride" in said(by_id[k.tail])
    ]
    skips = [k for k in skips if by_id[k.tail].title == "Conv2d"][:0:-1]
    for link in skips:
        route = routes[link.tail, link.head]
        assert max(y for _, y in route) - min(y for _, y in route) < 1
    downs, ups = ([boxes[getattr(link, end)][0] for link in skips] for end in ("tail", "head"))
    assert all(a < b for a, b in itertools.pairwise([*downs, *ups[::-1]])) and len(skips) == 3
    assert (measure(svg).overlaps, measure(svg).pierced) == (0, 0) and printed_size(svg) >= 6
    check_edges(drawing)


class Conditioned(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        self.main, self.film, self.norm = (
            nn.Linear(before, after),
            nn.Linear(8, after),
            nn.LayerNorm(after),
        )

    def forward(self, x, timestep):
        return self.norm(self.main(x) + self.film(timestep))


def test_what_feeds_most_blocks_is_a_tag():
    def forward(self, x, t):
        embedded = self.time(t)
        for block in self.blocks:
            x = block(x, embedded)
        return x

    blocks = nn.ModuleList(Conditioned(size, size + 1) for size in range(8, 12))
    drawing = fxdraw.figure(module(forward, time=nn.Linear(8, 8), blocks=blocks), (X, X + 1))
    tagged = [box for box in boxes_in(drawing) if ("tag", "← timestep") in box.lines]
    assert len(tagged) == len(drawing._picture.tags) == 4 and "A" in panels(drawing)
    assert sum(link.head in {box.id for box in tagged} for link in drawing._picture.links) == 4
