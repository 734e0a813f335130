import pydot
import pytest
from hypothesis import example, given, strategies as st

from fxdraw.dot import escape
from fxdraw.dot.dot_graph import DotGraph
from tests.support.pictures import all_text, texts

PIECES = [*"\\\"'{}|<>&;:%# \n\t\0lnNGa1-", "&amp;", "&#65;", "&x;", "node", "\ud800", "\uffff"]
TEXT = st.lists(st.sampled_from(PIECES) | st.characters(), min_size=1, max_size=12).map("".join)


def test_unprintable_characters_are_spelled_out():
    assert escape.visible("a\n\0\x1b\ud800é") == r"a\n\x00\x1b\ud800é"


@pytest.mark.parametrize("shape", ["record", "box"])
@given(first=TEXT, second=TEXT)
@example(first="tail\\", second="  a  b ")
def test_label_text_reads_back(shape, first, second):
    dot = DotGraph("g")
    label = escape.label_for_shape(escape.record_label([[first], [second]]), shape)
    dot.add_node(pydot.Node("n", shape=shape, label=label))
    assert texts(dot.create_svg())["n"] == [escape.visible(first), escape.visible(second)]


@given(TEXT.map("x{}x".format))
@example("[a]]>&lt;\\N")
def test_html_text_reads_back(text):
    dot = DotGraph("g")
    dot.add_node(pydot.Node("n", label=f"<<b>{escape.html_text(text)}</b>>"))
    assert "".join(texts(dot.create_svg())["n"]) == escape.visible(text)


@given(TEXT)
def test_captions_and_graph_names_read_back(text):
    dot = DotGraph(escape.identifier(text), label=escape.text_label(text))
    assert all_text(dot.create_svg()) == escape.visible(text)


@given(st.lists(TEXT, min_size=2, max_size=5, unique=True))
@example(["a\n", "a\\n", "node", "a:b", "%1", "<b>", '"q"', "1a"])
def test_different_names_stay_different_nodes(names):
    dot = DotGraph("g")
    for index, name in enumerate(names):
        dot.add_node(pydot.Node(escape.identifier(name), label=str(index)))
        dot.add_edge(pydot.Edge(escape.identifier(names[0]), escape.identifier(name)))
    svg = dot.create_svg()
    assert svg.count(b'class="node"') == svg.count(b'class="edge"') == len(names)
    assert all(dot.get_node(escape.identifier(name)) for name in names)


def test_a_huge_label_says_what_it_drops(installed_dot):
    dot = DotGraph("g").configure(engine="installed")
    dot.add_node(pydot.Node("n", shape="record", label=escape.record_label([['"&' * 30] * 200])))
    *kept, last = texts(dot.create_svg())["n"]
    assert last == f"… {200 - len(kept)} more lines"
