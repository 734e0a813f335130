"""The charts, as the real Mermaid draws them."""

import dataclasses
from pathlib import Path

import pytest
import torch
from torch import nn

import fxdraw
from fxdraw.export.mermaid import MAX_CHARACTERS, MAX_EDGES, to_mermaid
from fxdraw.views.options import View
from fxdraw.views.picture import Box, Frame, Link, Picture
from tests.support import models
from tests.support.pictures import texts
from tests.support.programs import require

MERMAID = Path(__file__).parents[2] / "node_modules/mermaid/dist/mermaid.min.js"

#: Draws a chart, and reads back what a visitor sees and what Mermaid understood.
DRAW = """async (text) => {
    const { db } = await mermaid.mermaidAPI.getDiagramFromText(text);
    const edges = db.getEdges().map((edge) => [edge.start, edge.end, edge.stroke]);
    const members = Object.fromEntries(db.getSubGraphs().map((each) => [each.id, each.nodes]));
    const shapes = Object.fromEntries([...db.getVertices()].map(([id, each]) => [id, each.type]));
    const direction = db.getDirection();
    document.body.innerHTML = "";
    document.body.innerHTML = (await mermaid.render("chart", text)).svg;
    const all = (selector) => [...document.querySelectorAll(selector)];
    const idOf = (element) => element.id.match(/\\b([nf]\\d+|caption)\\b/)[1];
    const shown = (element) => element.innerText.replaceAll("\\u2060", "");  // a word joiner
    const words = (element) => shown(element.querySelector("foreignObject > div"));
    const byId = (query, read) => Object.fromEntries(all(query).map((e) => [idOf(e), read(e)]));
    const outline = (node) => getComputedStyle(node.querySelector("rect,circle,polygon,path"));
    return {
        edges, members, shapes, direction,
        boxes: byId("g.node", words),
        frames: byId("g.cluster", words),
        fills: byId("g.node", (element) => outline(element).fill),
        strokes: byId("g.node", (element) => outline(element).stroke),
        labels: all("g.edgeLabel foreignObject > div").map(shown),
        lines: all("path.flowchart-link").length,
        tags: [...new Set(all("foreignObject *").map((element) => element.localName))],
    };
}"""
HARD_TEXTS = [
    *('say "hi"', "it's", "a]b[c", "a)b(c", "{x}", "a|b", "`code`", "```", "#35;", "# title", "a;"),
    *("<b>x</b>", "<br>", "a < b > c", "&amp;", "%% note", '%%{init: {"theme": "dark"}}%%', "end"),
    *("**bold**", "_em_", "__init__", "a_b_", "x * y * z", "~~gone~~", "[a](b)", "![a](b)", "---"),
    *("- item", "+ added", "1. first", "2) second", "> quote", "===", "a --> b", "back\\nslash\\"),
    *("www.example.invalid", "a@example.invalid", "direction LR", "style a fill:#f00;", "größe 层"),
    *("fa:fa-user", "$$x^2$$", "@{ shape: circle }", ":::c0", "two\nlines", "\x1b[31m", "😀"),
]


@pytest.fixture(scope="module")
def in_mermaid(browser):
    require("Mermaid (npm install)", MERMAID.is_file())
    requests = []
    with browser.new_context() as context:
        context.route("**", lambda route: (requests.append(route.request.url), route.abort()))
        page = context.new_page()
        page.add_script_tag(path=MERMAID)
        page.evaluate("mermaid.initialize({ startOnLoad: false })")
        yield lambda text: page.evaluate(DRAW, text)
    assert not requests


def spaced(text):
    """HTML shows any run of spaces as one."""
    return " ".join(text.split())


def box(id, kind="op", title="relu", name="", lines=(), frame=""):
    return Box(kind, title, name, lines, "activation", id=id, frame=frame)


def chart(boxes, frames=(), links=(), name="Net", caption=()):
    return to_mermaid(Picture(name, boxes, [*frames], [*links], {}, [*caption]), View())


@pytest.mark.parametrize(
    ("name", "view"),
    [
        *((name, {}) for name in ("resnet18", "llama", "cond", "breaks", "backward")),
        ("cond", {"detail": "full"}),
        ("resnet18", {"detail": "figure"}),
    ],
)
def test_the_same_boxes_frames_and_edges_as_the_picture(name, view, drawings, in_mermaid):
    drawing = drawings[name].view(**view)
    picture, seen = drawing._picture, in_mermaid(drawing.render("mermaid").decode())
    ids = {each.id: f"n{at}" for at, each in enumerate(picture.boxes)}
    frame_ids = {each.id: f"f{at}" for at, each in enumerate(picture.frames)}
    assert set(seen["boxes"]) == {*ids.values(), "caption"}
    edges = [[ids[e.tail], ids[e.head], "dotted" if e.dashed else "normal"] for e in picture.links]
    assert [edge for edge in seen["edges"] if edge[2] != "invisible"] == edges
    for frame in picture.frames:
        inside = {ids[each.id] for each in picture.boxes if each.frame == frame.id}
        inside |= {frame_ids[each.id] for each in picture.frames if each.parent == frame.id}
        assert set(seen["members"][frame_ids[frame.id]]) == inside
        words = f"{frame.name} {frame.title} {frame.repeat} {frame.note}".split()
        assert sorted(seen["frames"][frame_ids[frame.id]].split()) == sorted(words)
    caption = spaced(seen["boxes"]["caption"])
    assert all(spaced(text) in caption for text in (picture.summary, *picture.caption))


@pytest.mark.parametrize(
    ("name", "detail"), [("resnet18", "compact"), ("llama", "compact"), ("cond", "full")]
)
def test_the_same_words_as_the_svg(name, detail, drawings, in_mermaid):
    drawing = drawings[name].view(detail=detail)
    seen, svg = in_mermaid(drawing.render("mmd").decode()), drawing.render("svg")
    del seen["boxes"]["caption"]
    assert sorted(map(spaced, seen["boxes"].values())) == sorted(
        spaced(" ".join(lines)) for lines in texts(svg).values()
    )
    labels = {spaced(line) for lines in texts(svg, "edge").values() for line in lines}
    assert {spaced(label) for label in seen["labels"]} - {""} == labels


def test_text_stays_text_in_every_place(in_mermaid):
    for text in HARD_TEXTS:
        boxes = [box("a", title=text, name=text, lines=(("detail", text),), frame="f")]
        boxes.append(box("b", "port", text))
        frames, links = [Frame("f", "", "module", text, text, "")], [Link("a", "b", label=text)]
        seen = in_mermaid(chart(boxes, frames, links, text, [text]))
        shown = text.replace("\n", "\\n").replace("\x1b", "\\x1b")
        assert seen["boxes"] == {
            "n0": f"{shown} {shown}\n{shown}",
            "n1": shown,
            "caption": f"{shown}\n{shown}",
        }
        assert seen["frames"] == {"f0": f"{shown} {shown}"}
        assert [label for label in seen["labels"] if label] == [
            shown[:31] + "…" * (len(shown) > 32)
        ]
        assert set(seen["tags"]) <= {"div", "span", "p", "b", "br"}


def test_a_models_names_cannot_end_the_fence(tmp_path, in_mermaid):
    name = "```\nend"
    model = nn.Sequential()
    model.add_module(name, nn.Linear(2, 2))
    drawing = fxdraw.draw(model, torch.ones(2), capture="run", name=name)
    first, *inside, last = drawing.save(tmp_path / "m.md").read_text("utf-8").splitlines()
    assert (first, last) == ("```mermaid", "```")
    assert inside == drawing.save(tmp_path / "m.mmd").read_text("utf-8").splitlines()
    assert not any("`" in line for line in inside)
    assert "Linear ```\\nend" in in_mermaid("\n".join(inside))["boxes"]["n1"]


def test_the_shapes_of_a_figure(in_mermaid):
    kinds = {"port": "x", "sign": "+", "block": "A Bottleneck", "closed": "Block", "op": "relu"}
    boxes = [box(kind, kind, title, frame="panel") for kind, title in kinds.items()]
    frames = [Frame("panel", "", "panel", "A", "Bottleneck", "×16; sizes are those of layer1.0")]
    seen = in_mermaid(chart(boxes, frames))
    shapes = [seen["shapes"][f"n{at}"] for at in range(5)]
    assert shapes == ["square", "circle", "square", "subroutine", "round"]
    assert seen["strokes"]["n0"] == "none" != seen["strokes"]["n2"]
    assert seen["boxes"]["n1"] == "+"
    assert seen["frames"] == {"f0": "A Bottleneck ×16; sizes are those of layer1.0"}


@pytest.mark.parametrize(("theme", "direction"), [("light", "TB"), ("dark", "LR")])
def test_direction_and_colours(theme, direction, in_mermaid):
    drawing = fxdraw.draw(models.Block(), torch.ones(4), theme=theme, direction=direction)
    seen, dot = in_mermaid(drawing.render("mmd").decode()), drawing.to_pydot()
    assert seen["direction"] == direction
    for at, each in enumerate(drawing._picture.boxes):
        fill = dot.get_node(each.id)[0].get("fillcolor").strip('"#')
        assert seen["fills"][f"n{at}"] == f"rgb{tuple(bytes.fromhex(fill))}"


def test_the_warning_begins_at_mermaids_own_limits(in_mermaid):
    boxes = [box(str(at)) for at in range(MAX_EDGES + 1)]
    links = [Link(str(at), str(at + 1)) for at in range(MAX_EDGES)]
    assert in_mermaid(chart(boxes[:-1], links=links[:-1]))["lines"] >= MAX_EDGES - 1
    with pytest.warns(fxdraw.FxDrawWarning, match="501 edges"):
        too_many = chart(boxes, links=links)
    with pytest.raises(Exception, match="Edge limit exceeded"):
        in_mermaid(too_many)

    lines = (("detail", "x" * 100),) * 25
    wordy = [dataclasses.replace(each, lines=lines) for each in boxes[: MAX_CHARACTERS // 2500]]
    assert len(in_mermaid(chart(wordy[:-2]))["boxes"]) == len(wordy) - 1
    with pytest.warns(fxdraw.FxDrawWarning, match="maxTextSize"):
        chart(wordy)
