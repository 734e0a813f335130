"""Against torch's own drawer, and inside torch's own debug tools."""

import pytest
import torch
from torch.fx.passes import graph_drawer, graph_transform_observer, operator_support, splitter_base

import fxdraw
from tests.support import workloads
from tests.support.pictures import all_text, small_module


def facts(dot):
    colors = {node.get_name(): node.get("fillcolor") for node in dot.get_node_list()}
    return colors, sorted((edge.get_source(), edge.get_destination()) for edge in dot.get_edges())


@pytest.mark.parametrize("model", ["resnet18", "mobilenet_v3_small", "llama"])
def test_ids_edges_and_colours_agree(model):
    gm = workloads.llama(2) if model == "llama" else workloads.vision(model)
    for flags in (), (True, True):
        ours = fxdraw.FxGraphDrawer(gm, model, *flags).get_dot_graph()
        assert facts(ours) == facts(graph_drawer.FxGraphDrawer(gm, model, *flags).get_dot_graph())


def test_patch_nests_and_is_undone_after_an_exception():
    original = graph_drawer.FxGraphDrawer
    with pytest.raises(ZeroDivisionError), fxdraw.patch_torch():
        with fxdraw.patch_torch():
            pass
        assert splitter_base.FxGraphDrawer is fxdraw.FxGraphDrawer
        raise ZeroDivisionError
    assert graph_drawer.FxGraphDrawer is splitter_base.FxGraphDrawer is original


def test_draw_graph(in_tmp, no_dot):
    from torch._functorch.partitioners import draw_graph
    from torch._inductor.debug import GRAPHVIZ_COMMAND_SCALABLE

    with fxdraw.patch_torch():
        draw_graph(small_module(), "g.svg", prog=GRAPHVIZ_COMMAND_SCALABLE)
    assert "in_features: 2" in all_text((in_tmp / "g.svg").read_bytes())


def test_transform_observer(tmp_path):
    gm = torch.fx.symbolic_trace(lambda x: [x.sin(), x.cos()][0])
    observer = graph_transform_observer.GraphTransformObserver
    with fxdraw.patch_torch(), observer(gm, "dce", log_url=str(tmp_path)):
        gm.graph.eliminate_dead_code()
    lines = next(tmp_path.glob("*input_graph.dot")).read_text().splitlines()
    (marked,) = (line for line in lines if "yellow" in line)
    assert r"name=%cos\l" in marked


def test_splitter(in_tmp):
    support = operator_support.create_op_support(lambda modules, node: node.name == "_0")
    settings = splitter_base._SplitterSettingBase()
    splitter = splitter_base._SplitterBase(small_module(), [torch.ones(2)], support, settings)
    with fxdraw.patch_torch():
        splitter.node_support_preview(dump_graph=True)
    lines = (in_tmp / "node_support.dot").read_text().splitlines()
    (supported,) = (line for line in lines if "chartreuse1" in line)
    assert r"name=%_0\l" in supported


def test_inductor_diagrams(in_tmp, cpp_compiler):
    from torch._inductor import config

    trace = {"enabled": True, "graph_diagram": True, "draw_orig_fx_graph": True}
    settings = {f"trace.{key}": value for key, value in trace.items()}
    settings |= {"force_disable_caches": True, "trace.debug_dir": str(in_tmp), "compile_threads": 1}
    with fxdraw.patch_torch(), config.patch(settings):
        torch.compile(lambda x: (x.sin().cos() @ x).relu())(torch.ones(4, 4))
    svgs = {file.name: file.read_bytes() for file in in_tmp.rglob("*.svg")}
    assert set(svgs) == {"graph_diagram.svg", "orig_fx_graph_diagram.svg"}
    assert all(b"Helvetica,Arial" in svg for svg in svgs.values())
    assert b'class="cluster"' in svgs["orig_fx_graph_diagram.svg"]
