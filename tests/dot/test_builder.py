import types

import torch

import fxdraw


def edge_styles(dot):
    return {
        (edge.get_source(), edge.get_destination()): (edge.get("xlabel"), edge.get("color"))
        for edge in dot.get_edges()
    }


def clusters(dot):
    return {
        c.get("label"): [node.get_name() for node in c.get_nodes()] for c in dot.get_subgraphs()
    }


def test_full_detail_has_the_drawers_operand_colours_and_buffers():
    gm = torch.fx.symbolic_trace(lambda x, y: torch.where(x > 0, x.sin().cos(), y))
    for node in gm.graph.nodes:
        if node.name in ("sin", "cos"):
            node.meta["buf_meta"] = types.SimpleNamespace(name="buf7", n_origin=2)
    drawers = fxdraw.FxGraphDrawer(gm, "g").get_dot_graph()
    ours = fxdraw.draw(gm, detail="full").to_pydot()
    assert edge_styles(ours) == edge_styles(drawers)
    assert len({color for _, color in edge_styles(ours).values()}) == 3
    assert clusters(ours) == clusters(drawers) == {'"buf7"': ["sin", "cos"]}
