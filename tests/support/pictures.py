"""Reading pictures back, and small graphs to draw."""

import subprocess
import sys
import textwrap
from xml.etree import ElementTree

from torch import fx, nn

from fxdraw import FxGraphDrawer
from tests.support.svg_geometry import SVG, groups


def lines_of(element):
    return ["".join(text.itertext()).replace("\xa0", " ") for text in element.iter(SVG + "text")]


def texts(svg, kind="node"):
    """The visible lines of each node, edge or cluster, by its title."""
    return {title: lines_of(group) for title, group in groups(ElementTree.fromstring(svg), kind)}


def all_text(svg):
    return "\n".join(lines_of(ElementTree.fromstring(svg)))


def drawn(gm, kind="node", **options):
    return texts(FxGraphDrawer(gm, "g", **options).get_dot_graph().create_svg(), kind)


def small_module():
    return fx.symbolic_trace(nn.Sequential(nn.Linear(2, 3), nn.ReLU()))


def small_dot():
    return FxGraphDrawer(small_module(), "small").get_dot_graph()


def run_python(code, **options):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, timeout=200, **options)


def repeats(drawing):
    """What each folded repeat says of itself, such as "layers.0 … 2 ×3"."""
    picture = drawing._picture
    return [f"{each.name} {each.repeat}" for each in picture.frames + picture.boxes if each.repeat]


def titles(drawing):
    return [box.title for box in drawing._picture.boxes]


def edges(drawing):
    return {(link.tail, link.head) for link in drawing._picture.links}


def words(drawing):
    return all_text(drawing.render("svg"))
