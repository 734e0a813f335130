"""draw.io, TikZ and PowerPoint files, opened by real programs and compared with the SVG."""

import io
import itertools
import math
import re
from collections import Counter
from xml.etree import ElementTree

import pytest
import torch
import torchvision
from pptx import Presentation
from pptx.oxml.ns import qn

import fxdraw
from fxdraw.export.signatures import is_own, write_signed
from tests.support import editors
from tests.support.layout_quality import shapes
from tests.support.pictures import words

HOSTILE = r"a_b & 50% #1 $x$ \input{x} ^^5c ~ <b>--é 中 μ"


@pytest.fixture(scope="module", params=["figure", "compact", "sideways"])
def drawing(request):
    view = {"figure": {"detail": "figure"}, "compact": {}}
    options = view.get(request.param, {"direction": "LR", "depth": 0})
    model = torchvision.models.resnet18().eval()
    return fxdraw.draw(model, torch.zeros(1, 3, 64, 64), labels={"fc": HOSTILE}, **options)


def ascii_words(text):
    return set(re.findall(r"[A-Za-z][A-Za-z0-9]{3,}", text))


def assert_has_all_words(text, drawing):
    assert ascii_words(words(drawing)) - ascii_words(text) == set()
    assert r"50% #1 $x$ \input{x} ^^5c ~ <b>--é" in " ".join(text.split())


def test_tex_compiles_alone(drawing, tmp_path):
    pdf = editors.compile_tex(drawing.save(tmp_path / "figure.tex"))
    text = editors.words_of_pdf(pdf)
    assert_has_all_words(text, drawing)
    assert text.count("\f") == 1 and "U+4E2D" in text
    arrows = re.findall(
        r"\\draw\[fx arrow.*?\] \(.*?n\d+\.\w+\).*n\d+\.\w+\);",
        (tmp_path / "figure.tex").read_text(),
    )
    assert len(arrows) == len(drawing._picture.links)


def test_tex_goes_into_a_paper_twice(tmp_path):
    fxdraw.figure(torch.nn.Linear(4, 2), torch.ones(4), width="2in").save(tmp_path / "net.tex")
    paper = tmp_path / "paper.tex"
    paper.write_text(
        r"\documentclass[twocolumn]{article}\usepackage{tikz}\begin{document}"
        r"Before \begin{figure}\input{net}\caption{Ours}\end{figure}\input{net} After\end{document}"
    )
    text = editors.words_of_pdf(editors.compile_tex(paper))
    assert text.count("Not shown") == 2 and {"Before", "Ours", "After"} <= ascii_words(text)


def test_drawio_has_the_svgs_boxes_and_arrows_follow_them(drawing, browser):
    with browser.new_context() as context:
        page = context.new_page()
        cells = editors.open_in_maxgraph(page, drawing.render("drawio").decode())
        boxes = {cell["id"]: cell for cell in cells if "box" in cell}
        edges = [cell for cell in cells if "points" in cell]
        texts = page.evaluate("[...document.querySelectorAll('span')].map((s) => s.textContent)")
        assert_has_all_words(" ".join(texts), drawing)
        assert len(edges) == len(drawing._picture.links) and not page.locator("b b").count()

        drawn = shapes(drawing.render("svg"), "node")
        sizes = Counter((round(box["box"][2]), round(box["box"][3])) for box in boxes.values())
        for left, top, right, bottom in drawn.values():
            assert any(math.dist(size, (right - left, bottom - top)) < 2 for size in sizes)

        edge = edges[-1]
        move = "(id) => graph.moveCells([graph.getDataModel().getCell(id)], 20, 5) && cells()"
        moved = {cell["id"]: cell for cell in page.evaluate(move, edge["target"])}
        shift = [new - old for new, old in zip(moved[edge["id"]]["points"][-1], edge["points"][-1])]
        assert shift == pytest.approx([20, 5], abs=1)


def route_of(connector):
    """Work out a connector's corners as DrawingML defines its presets."""
    frame, preset = (connector.spPr.find(qn(tag)) for tag in ("a:xfrm", "a:prstGeom"))
    left, top, width, height = (
        int(value) / 12700 for each in frame for value in each.attrib.values()
    )
    shares = [int(guide.get("fmla")[4:]) / 100_000 for guide in preset.iter(qn("a:gd"))]
    points = [(0, 0), (1, 1)]
    if "bent" in preset.get("prst"):
        points, pieces = [(0, 0)], int(preset.get("prst")[-1])
        for at, share in enumerate([*shares, 1, 1][:pieces]):
            points.append((points[-1][0], share) if at % 2 else (share, points[-1][1]))
    for x, y in points:
        x = (x - 0.5) * width * (-1 if frame.get("flipH") == "1" else 1)
        y = (y - 0.5) * height * (-1 if frame.get("flipV") == "1" else 1)
        x, y = (-y, x) if frame.get("rot") else (x, y)
        yield left + width / 2 + x, top + height / 2 + y


def test_each_connector_runs_between_its_shapes_and_through_no_other(drawing):
    tree = Presentation(io.BytesIO(drawing.render("pptx"))).slides[0].shapes._spTree
    names = {box.id for box in drawing._picture.boxes}
    boxes = {
        str(each.shape_id): (
            each.shape_name,
            *(v / 12700 for v in (each.x, each.y, each.x + each.cx, each.y + each.cy)),
        )
        for each in tree.iter(qn("p:sp"))
        if each.shape_name in names or each.shape_name == "waypoint"
    }

    def depth(point, box):
        return min(point[0] - box[1], point[1] - box[2], box[3] - point[0], box[4] - point[1])

    found = []
    for connector in tree.iter(qn("p:cxnSp")):
        tail, head = (boxes[end.get("id")] for end in connector.nvCxnSpPr.cNvCxnSpPr)
        route = list(route_of(connector))
        assert abs(depth(route[0], tail)) < 2 and abs(depth(route[-1], head)) < 2
        for (x0, y0), (x1, y1) in itertools.pairwise(route):
            steps = [(x0 + (x1 - x0) * n / 20, y0 + (y1 - y0) * n / 20) for n in range(21)]
            assert max(depth(point, box) for point in steps for box in boxes.values()) < 2
        start = found.pop()[0] if tail[0] == "waypoint" else tail[0]
        found.append((start, head[0]))
    assert sorted(found) == sorted((link.tail, link.head) for link in drawing._picture.links)


@pytest.mark.parametrize("drawing", ["figure"], indirect=True)
def test_libreoffice_opens_the_slide_with_its_arrows_attached(drawing, tmp_path):
    root = ElementTree.parse(editors.convert_slides(drawing.save(tmp_path / "a.pptx"), "fodp"))
    assert_has_all_words(" ".join("".join(p.itertext()) for p in root.iterfind(".//{*}p")), drawing)
    connectors = list(root.iterfind(".//{*}connector"))
    written = Presentation(tmp_path / "a.pptx").slides[0].shapes._spTree.iter(qn("p:cxnSp"))
    assert len(connectors) == len(list(written)) >= len(drawing._picture.links)
    assert all(sum(key.endswith("-shape") for key in each.attrib) == 2 for each in connectors)


@pytest.mark.parametrize("format", ["pptx", "tex", "drawio"])
@pytest.mark.parametrize("drawing", ["figure"], indirect=True)
def test_an_edited_file_is_no_longer_fxdraws_own(format, drawing, tmp_path):
    file = tmp_path / f"a.{format}"
    write_signed(file, drawing.render(format))
    assert is_own(file)
    if format == "pptx":
        Presentation(file).save(file)
    else:
        file.write_text(file.read_text().replace("Overview", "Ours"))
    assert not is_own(file)


def test_tex_prints_greek_letters(tmp_path):
    drawing = fxdraw.figure(torch.nn.Sequential(torch.nn.Tanh()), torch.ones(2), labels={"0": "βθ"})
    assert "βθ" in editors.words_of_pdf(editors.compile_tex(drawing.save(tmp_path / "a.tex")))
