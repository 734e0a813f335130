import itertools
import random
import re
from xml.etree import ElementTree

import pydot
import pytest
from hypothesis import given, settings, strategies as st
from torch.fx.passes import graph_drawer

from fxdraw import FxGraphDrawer, InputError, RenderError, RenderTimeout
from fxdraw.cli import main
from fxdraw.dot.dot_graph import DotGraph
from fxdraw.render import limits
from fxdraw.render.engines import render
from fxdraw.render.request import Request, Settings
from tests.support import workloads
from tests.support.layout_quality import contains
from tests.support.pictures import small_dot, small_module, texts
from tests.support.svg_geometry import SVG, groups, measure, outline, overlap, trace

SHAPES = ["box", "record", "ellipse", "diamond"]


def draw(source, layout="bands", format="svg", **settings):
    return render(Request(source.encode(), format), Settings(layout=layout, **settings))


def boxes(svg, kind):
    return {name: outline(group) for name, group in groups(ElementTree.fromstring(svg), kind)}


def paths(svg):
    edges = groups(ElementTree.fromstring(svg), "edge")
    return {title: trace(group.find(SVG + "path").get("d")) for title, group in edges}


def random_graph(rng, direction):
    """DOT text, its edges, and each node's and cluster's enclosing clusters."""
    count, reach, scatter = rng.randint(1, 90), rng.choice([2, 6, 90]), rng.choice([0, 0.1, 1])
    around = {"": []}
    for number in range(rng.choice([0, 3, 12])):
        parent = rng.choice(list(around))
        around[f"cluster_{number}"] = [*around[parent], parent] if parent else []
    clusters, lines, edges = list(around), [], []
    home = rng.choice(clusters)
    for node in range(count):
        home = rng.choice(clusters) if rng.random() < scatter + 0.12 else home
        label = r"\n".join(["w" * rng.randint(1, 25)] * rng.randint(1, 4))
        nest = around[f"n{node}"] = [*around[home], home] if home else []
        opening = "".join(f'subgraph {name} {{ label="{name * 3}"; ' for name in nest)
        lines.append(
            f'{opening}n{node} [label="{label}", shape={rng.choice(SHAPES)}]' + "}" * len(nest)
        )
        for _ in range(rng.randint(0, 3) if node else 0):
            edges.append((f"n{rng.randrange(max(0, node - reach), node)}", f"n{node}"))
    styles = ["", "", "", "[label=some_text]", "[xlabel=1]", "[dir=both, weight=5]"]
    lines += [f"{tail} -> {head} {rng.choice(styles)}" for tail, head in edges]
    return f"digraph {{ rankdir={direction};\n" + ";\n".join(lines) + "}", edges, around


@settings(max_examples=120)
@given(st.integers(), st.sampled_from(["TB", "LR", "BT", "RL"]))
def test_random_graphs_with_clusters_are_sound(seed, direction):
    source, edges, around = random_graph(random.Random(seed), direction)
    svg = draw(source)
    geometry, nodes, clusters = measure(svg), boxes(svg, "node"), boxes(svg, "cluster")

    assert geometry.nodes == {name for name in around if name.startswith("n")}
    assert (geometry.edges, svg.count(b'class="edge"')) == (set(edges), len(edges))
    assert (geometry.overlaps, geometry.pierced, geometry.loose) == (0, 0, 0)
    assert svg.count(b">some_text<") == source.count("some_text")
    axis = direction in ("TB", "BT")
    for edge in edges:
        first, second = edge if direction in ("TB", "LR") else edge[::-1]
        assert nodes[first][axis + 2] < nodes[second][axis]
    assert set(clusters) == {name for node in nodes for name in around[node]}
    for cluster, (name, box) in itertools.product(clusters, (nodes | clusters).items()):
        if cluster in around[name]:
            assert contains(clusters[cluster], box)
        elif name != cluster and name not in around[cluster]:
            assert not overlap(clusters[cluster], box)


@pytest.mark.parametrize("name", ["densenet121", "llama8", "training4"])
def test_real_models_take_the_fast_path_by_themselves(name):
    dot = FxGraphDrawer(workloads.WORKLOADS[name](), name).get_dot_graph()
    dot.get_node("output")[0].set("label", "edited")
    svg = dot.create_svg()
    geometry = measure(svg)
    assert svg == dot.configure(layout="bands").create_svg()
    assert (geometry.sound, geometry.pierced) == (True, 0)
    assert geometry.nodes == {node.get_name() for node in dot.get_nodes()}
    assert geometry.edges == {(e.get_source(), e.get_destination()) for e in dot.get_edges()}
    assert texts(svg)["output"] == ["edited"]
    assert "pos=" not in dot.to_string()


def test_the_main_path_is_straight_and_short_edges_stay_short():
    svg = FxGraphDrawer(workloads.vision("resnet50"), "g").get_dot_graph()
    svg = svg.configure(layout="bands").create_svg()
    nodes = boxes(svg, "node")
    centres = [(box[0] + box[2]) / 2 for name, box in nodes.items() if "relu" in name]
    assert max(centres) - min(centres) < 1
    weights = [line for title, line in paths(svg).items() if ".weight->" in title]
    assert max(line[-1][1] - line[0][1] for line in weights) < 160


def test_the_main_path_is_straight_through_stacked_clusters():
    blocks = (f"subgraph cluster_{i} {{ w{i} -> a{i} -> b{i}; v{i} -> b{i} }}" for i in range(60))
    joints = (f"b{i} -> m{i} -> a{i + 1}" for i in range(59))
    nodes = boxes(draw(f"digraph {{ node [shape=box]; {';'.join([*blocks, *joints])} }}"), "node")
    centres = [(box[0] + box[2]) / 2 for name, box in nodes.items() if name[0] in "abm"]
    assert max(centres) - min(centres) < 1


def test_a_very_wide_graph():
    experts = (f"gate -> a{i} -> b{i} -> sum; w{i} -> a{i}; v{i} -> b{i}" for i in range(150))
    svg = draw(f"digraph {{ node [shape=box]; {';'.join(experts)} }}", "auto")
    geometry, nodes = measure(svg), boxes(svg, "node")
    assert (
        max(abs(nodes[f"{a}{i}"][0] - nodes[f"b{i}"][0]) for a in "awv" for i in range(150)) < 250
    )
    assert nodes["gate"][0] == pytest.approx(geometry.width / 2, rel=0.1)
    assert (geometry.sound, geometry.pierced, len(geometry.edges)) == (True, 0, 750)


def test_a_wide_graph_that_does_not_fall_apart():
    mesh = (
        f"n{r}_{i} -> n{r + 1}_{(i + d) % 120}"
        for r in range(4)
        for i in range(120)
        for d in (0, 1)
    )
    geometry = measure(draw(f"digraph {{ node [shape=box]; {';'.join(mesh)} }}"))
    assert (geometry.sound, geometry.pierced) == (True, 0)


def test_a_long_chain():
    chain = ";".join(f"{i} -> {i + 1}" for i in range(12_000))
    assert draw(f"digraph {{ {chain}; 0 -> 12000 }}", "auto").count(b'class="edge"') == 12_001


def test_html_labels_and_names_are_measured():
    table = '<<table><tr><td><font point-size="31">wide 123</font></td></tr></table>>'
    nodes = f"a [label={table}]; b [label={table}]; c [label=<<b>bold words here</b>>]"
    long = "a_very_long_name_indeed"
    source = f"digraph {{ node [shape=box]; {nodes}; top -> {{a b c {long} {long}2}} -> end }}"
    assert measure(draw(source)).sound


def test_other_formats_have_the_same_layout():
    dot = FxGraphDrawer(workloads.ladder(3), "g").get_dot_graph().configure(layout="bands")
    geometry = measure(dot.create_svg())
    page = re.search(rb"/MediaBox \[ 0 0 (\d+) (\d+)", dot.create_pdf()).groups()
    inside_margins = [int(side) - 72 for side in page]
    assert inside_margins == pytest.approx([geometry.width, geometry.height], abs=2)
    assert int.from_bytes(dot.create_png()[20:24], "big") == pytest.approx(
        geometry.height * 4 / 3, abs=2
    )
    repainted = measure(render(Request(dot.create_dot(), "svg", "nop2"), Settings()))
    assert (repainted.edges, repainted.height) == (geometry.edges, geometry.height)


def test_a_file_that_torch_dumped(in_tmp):
    graph_drawer.FxGraphDrawer(workloads.ladder(60), "g").get_dot_graph().write_raw("g.dot")
    assert main(["draw", "g.dot"]) == 0
    assert (in_tmp / "g.svg").read_bytes().startswith(draw((in_tmp / "g.dot").read_text(), "bands"))
    assert measure((in_tmp / "g.svg").read_bytes()).sound


def test_small_graphs_go_to_plain_dot():
    svgs = [small_dot().configure(layout=x).create_svg() for x in ("auto", "plain", "bands")]
    assert svgs[0] == svgs[1] != svgs[2]


@pytest.mark.parametrize(
    ("extra", "obstacle"),
    [
        ("3 -> 1", "a cycle"),
        ("{ rank=same; 1; x }", "a rank constraint"),
        ("1 -> 5 [constraint=false]", "constraint"),
        ("1:e -> 5", "tailport"),
        ("splines=line", "splines"),
    ],
)
def test_what_only_dot_can_honour_goes_to_dot(extra, obstacle):
    source = f"digraph {{ {';'.join(f'{i} -> {i + 1}' for i in range(700))}; {extra} }}"
    assert draw(source, "auto") == draw(source, "plain")
    with pytest.raises(RenderError, match=obstacle):
        draw(source, "bands")


def test_a_timeout_says_why_the_graph_went_to_dot():
    pick = random.Random(0).randrange
    source = "digraph {" + ";".join(f"{pick(500)} -> {pick(500)}" for _ in range(4000)) + "}"
    draw("digraph { a }")  # so that Graphviz need not start within the limit
    with pytest.raises(RenderTimeout, match="because the graph has a cycle"):
        draw(source, "auto", timeout=3)


def test_limits(monkeypatch):
    dot = inner = DotGraph("g")
    for depth in range(65):
        inner.add_subgraph(inner := pydot.Cluster(str(depth)))
    with pytest.raises(InputError, match="nest more than 64 deep"):
        dot.create_svg()
    with pytest.raises(RenderError, match="nest more than 64 deep"):
        draw(dot.to_string())
    monkeypatch.setattr(limits, "MAX_NODES", 3)
    with pytest.raises(InputError, match=r"has 4 nodes.*at most 3.*submodule"):
        FxGraphDrawer(small_module(), "g")


def test_edges_pass_a_title_on_its_right():
    source = "digraph { a -> b; subgraph cluster_x { label=wwwwwwwwww; labeljust=l; b } }"
    svg = draw(source)
    assert paths(svg)["a->b"][-1][0] - boxes(svg, "cluster")["cluster_x"][0] > 100
