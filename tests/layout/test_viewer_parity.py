"""The viewer's layout is a port of the Python one, and its page opens on the static picture."""

import dataclasses
import itertools
import json
import random
import re
from xml.etree import ElementTree

import pytest
import torch
import torchvision
from torch import nn

import fxdraw
from fxdraw.display.bundle import joined_scripts
from fxdraw.layout import strands
from fxdraw.layout.problem import ROOT, Cluster, Problem
from fxdraw.layout.rows import assign_rows
from fxdraw.layout.solve import solve
from tests.support import workloads
from tests.support.pictures import texts
from tests.support.svg_geometry import groups, outline

SOLVE = """text => {
    const problem = JSON.parse(text), row = assignRows(problem);
    if (!row) return "null";
    const layout = solve(problem, row);
    return JSON.stringify({row, ...layout, labels: Object.fromEntries(layout.labels)});
}"""


@dataclasses.dataclass(frozen=True)
class Recipe:
    seeds: int
    nodes: int
    #: How far back an edge may begin.
    reach: int
    clusters: int = 0
    #: The chance that a node goes to any cluster, so that paths leave clusters and come back.
    scatter: float = 0
    #: The chance that a node also reads one from anywhere before it.
    far: float = 0
    is_chain: bool = False


RECIPES = {
    "flat": Recipe(60, nodes=50, reach=6),
    "wide": Recipe(20, nodes=160, reach=160),
    "nested": Recipe(80, nodes=70, reach=5, clusters=12, far=0.1),
    "re-entered": Recipe(80, nodes=60, reach=8, clusters=8, scatter=0.3),
    "lanes": Recipe(6, nodes=300, reach=4, far=0.4, is_chain=True),
    "lanes in clusters": Recipe(6, nodes=400, reach=3, clusters=3, far=0.5, is_chain=True),
    "too large to sift": Recipe(2, nodes=1100, reach=5),
}


def random_cluster(rng, parent, depth):
    margins = [rng.choice([2, 10, 33.5]) for _ in range(4)]
    title = rng.choice([0, 60, 210])
    return Cluster(parent, depth, *margins, title, rng.choice([0, 0, 300]), rng.choice([0, title]))


def random_homes(rng, recipe):
    """A cluster is made for a node, so none is empty."""
    clusters, homes, home = [Cluster(ROOT, 0)], [], ROOT
    for _ in range(rng.randint(recipe.nodes * 9 // 10, recipe.nodes)):
        if rng.random() < recipe.clusters / recipe.nodes:
            home = clusters[home].parent
        while rng.random() < recipe.clusters / recipe.nodes:
            clusters.append(random_cluster(rng, home, clusters[home].depth + 1))
            home = len(clusters) - 1
        homes.append(home)
        if rng.random() < recipe.scatter:
            home = rng.randrange(len(clusters))
    return homes, clusters


def random_edges(rng, recipe, count):
    edges = []
    for head in range(1, count):
        tails = [head - 1] * recipe.is_chain + [rng.randrange(head)] * (rng.random() < recipe.far)
        near = range(max(0, head - recipe.reach), head)
        edges += [(tail, head) for tail in tails + rng.choices(near, k=rng.choice([0, 1, 1, 2, 3]))]
    rng.shuffle(edges)
    return edges


def random_problem(recipe, seed):
    """Sizes are multiples of a half, whose sums do not depend on how Python adds floats."""
    rng = random.Random(seed)
    problem = Problem(*random_homes(rng, recipe), row_gap=rng.choice([21.5, 36]))
    for _ in problem.home:
        problem.width.append(rng.choice([60, 60, rng.randint(40, 900) / 2]))
        problem.height.append(rng.randint(20, 70))
        problem.outline.append(rng.choice(["box", "box", "box", "ellipse", "other"]))
    for tail, head in random_edges(rng, recipe, len(problem.home)):
        label = rng.choice([0, 0, 0, 5, 48.5])
        problem.tail.append(tail)
        problem.head.append(head)
        problem.weight.append(rng.choice([1, 1, 1, 12]))
        problem.style.append(rng.choice([0, 0, 0, 1]))
        problem.label_width.append(label)
        problem.label_height.append(label and 11)
    return problem


def as_javascript(fields):
    return re.sub(r"_([a-z])", lambda match: match[1].upper(), json.dumps(fields, default=list))


def layout_from(text):
    """Without the last bits of its numbers, which Python's `sum` may round in another way."""
    return json.loads(text, parse_float=lambda number: round(float(number), 7))


@pytest.fixture(scope="module")
def solve_in_browser(browser):
    with browser.new_page() as page:
        page.add_script_tag(content=joined_scripts("viewer/page/layout/solve.js"))

        def run(problem):
            return layout_from(page.evaluate(SOLVE, as_javascript(dataclasses.asdict(problem))))

        yield run


@pytest.mark.parametrize("name", RECIPES)
def test_both_give_the_same_layout(name, solve_in_browser):
    for seed in range(RECIPES[name].seeds):
        problem = random_problem(RECIPES[name], seed)
        row = assign_rows(problem)
        expected = layout_from(as_javascript({"row": row, **vars(solve(problem, row))}))
        del expected["heights"]  # only figures have them
        assert solve_in_browser(problem) == expected, f"seed {seed}"


@pytest.mark.parametrize("name", ["lanes", "lanes in clusters"])
def test_the_fixtures_for_lanes_have_some(name, monkeypatch):
    problem = random_problem(RECIPES[name], 0)
    with_lanes = solve(problem, assign_rows(problem))
    monkeypatch.setattr(strands, "_TRUNK_ROWS", 10**9)
    assert solve(problem, assign_rows(problem)) != with_lanes


def test_both_refuse_a_cycle(solve_in_browser):
    problem = Problem([ROOT] * 3, [Cluster(ROOT, 0)], tail=[0, 1, 2], head=[1, 2, 1])
    assert (assign_rows(problem), solve_in_browser(problem)) == (None, None)


class Unrolled(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.out = nn.LSTMCell(4, 6), nn.Linear(6, 2)

    def forward(self, x):
        h, c, outputs = x.new_zeros(2, 6), x.new_zeros(2, 6), []
        for step in range(x.shape[1]):
            h, c = self.cell(x[:, step], (h, c))
            outputs.append(self.out(h))
        return torch.stack(outputs[::-1], 1)


@pytest.fixture(scope="module")
def drawings():
    googlenet = torchvision.models.googlenet(init_weights=False).eval()
    return {
        "googlenet": fxdraw.draw(googlenet, torch.zeros(1, 3, 224, 224)),
        "llama": fxdraw.draw(workloads.llama_model(3), workloads.TOKENS),
        "loop": fxdraw.draw(Unrolled(), torch.ones(2, 5, 4)),
    }


def saved_from_page(browser, path):
    """All that the page has laid out, whether or not it is on the screen."""
    with browser.new_page() as page:
        page.goto(path.as_uri())
        with page.expect_download() as download:
            page.click("#save")
        return ElementTree.parse(download.value.path()).getroot()


def page_boxes(picture):
    boxes = {}
    for group in picture.iterfind(".//{*}g[@class='box']"):
        x, y = map(float, group.get("transform").removeprefix("translate(")[:-1].split())
        width, height = (float(group[0].get(side)) for side in ("width", "height"))
        boxes[group.get("data-id")] = x, y, x + width, y + height
    return boxes


def page_labels(picture):
    edges = picture.iterfind(".//{*}path[@class='edge']/..")
    return {
        edge.findtext(".//{*}title").replace(" → ", "->"): [
            text.text for text in edge.iterfind("{*}text")
        ]
        for edge in edges
    }


def rows_of(boxes, direction):
    """The names in each row, in their order across the flow. Boxes in a row overlap along it."""
    across, along = (1, 0) if direction == "LR" else (0, 1)
    rows, end = [], -float("inf")
    for name, box in sorted(boxes.items(), key=lambda pair: pair[1][along]):
        if box[along] > end:
            rows.append([])
        rows[-1].append(name)
        end = max(end, box[along + 2])
    return [sorted(row, key=lambda name: boxes[name][across]) for row in rows]


@pytest.mark.parametrize(
    ("model", "options"),
    [
        *itertools.product(["googlenet", "llama", "loop"], [{}, {"direction": "LR"}]),
        ("googlenet", {"depth": 2}),
        ("llama", {"depth": 9}),
        ("loop", {"depth": 0}),
        ("loop", {"detail": "full"}),
    ],
    ids=str,
)
def test_the_page_opens_on_the_static_picture(model, options, drawings, browser, tmp_path):
    drawing = drawings[model].view(**options)
    static = drawing.render("svg")
    nodes = groups(ElementTree.fromstring(static), "node")
    static_boxes = {name: outline(group) for name, group in nodes}
    picture = saved_from_page(browser, drawing.save(tmp_path / "m.html"))

    direction = options.get("direction", "TB")
    assert rows_of(page_boxes(picture), direction) == rows_of(static_boxes, direction)
    assert page_labels(picture) == texts(static, "edge")
