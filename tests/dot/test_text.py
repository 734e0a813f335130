import pydot
from hypothesis import given, strategies as st

from fxdraw.dot.text import dot_text

WORDS = st.sampled_from(["a", "b_1", "node", "Graph", "a.b", "a:p", '"q"', "<b>", "1x", "é", ""])
LONG = st.tuples(st.sampled_from('{"<x'), st.text('a"\n\r\\', min_size=40), st.sampled_from('}">'))
VALUES = WORDS | LONG.map("".join) | st.integers() | st.booleans() | st.none()
ATTRIBUTES = st.dictionaries(st.sampled_from(["label", "color"]), VALUES)


@given(
    st.lists(st.tuples(st.sampled_from("nes"), WORDS, WORDS | st.just(3), ATTRIBUTES)), st.data()
)
def test_it_writes_what_pydot_writes(statements, data):
    flags = {flag: data.draw(st.booleans()) for flag in ("strict", "simplify")}
    kind = data.draw(st.sampled_from(["graph", "digraph"]))
    dot = pydot.Dot(data.draw(WORDS), graph_type=kind, **flags, **data.draw(ATTRIBUTES))
    for kind, first, second, attributes in statements:
        if kind == "n":
            dot.add_node(pydot.Node(first, **attributes))
        elif kind == "e":
            dot.add_edge(pydot.Edge(first, second, **attributes))
        else:
            dot.add_subgraph(pydot.Cluster(first, **attributes))
    assert dot_text(dot, {}) == dot.to_string()
