import copy
import gc
import os
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import pydot
import pytest
import torch
from torch import fx, nn
from torch.ao.quantization import get_default_qconfig_mapping, quantize_dynamic, quantize_fx
from torch.fx.passes.shape_prop import ShapeProp

from fxdraw import FxGraphDrawer, InputError
from tests.support import hard_graphs
from tests.support.pictures import all_text, drawn, run_python, small_dot, small_module, texts


def test_a_label_has_one_fact_a_line():
    gm = small_module()
    ShapeProp(gm).propagate(torch.ones(5, 2))
    nodes = drawn(gm)
    assert nodes["_0"] == [
        "name=%_0",
        "op_code=call_module",
        "torch.nn.modules.linear.Linear",
        "target=0",
        "in_features: 2",
        "out_features: 3",
        "dtype=torch.float32",
        "shape=(5, 3)",
        "stride=(3, 1)",
    ]
    assert nodes["_0.bias"] == [
        "_0.bias",
        "op_code=get_parameter",
        "dtype=torch.float32",
        "shape=(3,)",
    ]


@pytest.mark.parametrize(
    ("function", "args", "numbers"),
    [
        (lambda x, y: x - y, "args=(in0, in1)", {"x": ["0"], "y": ["1"]}),
        (lambda x, y: y - x, "args=(in0, in1)", {"x": ["1"], "y": ["0"]}),
        (lambda x, y: x - x, "args=(in0, in1)", {"x": ["0,1"]}),
        (lambda x, y: x - 1, "args=(in0, 1)", {"x": []}),
        (lambda x, y: 1 - x, "args=(1, in0)", {"x": []}),
    ],
)
def test_operand_order_shows(function, args, numbers):
    gm = fx.symbolic_trace(function)
    assert args in drawn(gm)["sub"]
    edges = drawn(gm, "edge").items()
    assert {t[0]: "".join(text).split() for t, text in edges if t.endswith("sub")} == numbers


def test_operands_by_name():
    gm = fx.symbolic_trace(lambda x, y: torch.sub(y, other=x))
    assert drawn(gm, skip_node_names_in_args=False)["sub"][-2:] == [
        "args=(%y)",
        "kwargs={other: %x}",
    ]


def test_results_are_listed_by_path_and_shortened_visibly():
    gm = fx.symbolic_trace(lambda x: {"parts": x.unbind()})
    ShapeProp(gm).propagate(torch.ones(11, 2))
    lines = drawn(gm)["output"]
    assert "out['parts'][7]" in lines
    assert lines[-1] == "… 3 more results"


def test_ignored_nodes_are_counted_and_named_by_their_users():
    case = hard_graphs.case_ignore_getattr()
    svg = FxGraphDrawer(case.gm, "g", True, True).get_dot_graph().create_svg()
    assert set(texts(svg)) == {"x", "mul", "dense", "output"}
    assert "args=(in0, %gain)" in texts(svg)["mul"]
    assert "Not shown: 1 get_attr node and 2 weights" in all_text(svg)


def test_a_shared_weight_is_one_node():
    gm = hard_graphs.case_tied_weights_and_reuse().gm
    assert {edge for edge in drawn(gm, "edge") if "weight" in edge} == {
        f"encoder.weight->{user}" for user in ("encoder", "decoder", "encoder_1")
    }
    assert "tied=decoder.weight" in drawn(gm)["encoder.weight"]


def test_packed_weights_of_every_kind():
    quantized = torch.ao.nn.quantized
    lstm = quantize_dynamic(nn.Sequential(nn.LSTM(3, 5)), {nn.LSTM})[0]
    layers = {"conv": quantized.Conv2d(3, 4, 1), "table": quantized.Embedding(7, 4), "lstm": lstm}
    nodes = drawn(hard_graphs._chain(layers))
    assert {"dtype=torch.qint8", "shape=(4, 3, 1, 1)"} <= set(nodes["conv.weight"])
    assert "shape=(7, 4)" in nodes["table.weight"]
    assert {"dtype=torch.qint8", "shape=(20, 3)"} <= set(nodes["lstm.weight_ih_l0"])


def test_half_precision_packed_weights():
    gm = quantize_dynamic(small_module(), dtype=torch.float16)
    assert "dtype=torch.float16" in drawn(gm)["_0.weight"]
    assert "dtype=torch.float32" in drawn(gm)["_0.bias"]


def test_lifted_weights_say_what_they_are_tied_to_and_can_be_ignored():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    model[1].weight = model[0].weight
    program = torch.export.export(model, (torch.ones(2),), strict=False)
    assert "tied=0.weight" in drawn(program)["p_1_weight"]
    assert not any(n.startswith("p_") for n in drawn(program, ignore_parameters_and_buffers=True))


def test_packed_weight_of_a_functional_op():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.w = nn.Parameter(torch.randn(7, 4))

        def forward(self, x):
            return nn.functional.linear(x, self.w)

    x = torch.randn(2, 4)
    prepared = quantize_fx.prepare_fx(Net().eval(), get_default_qconfig_mapping(), (x,))
    prepared(x)
    lines = drawn(quantize_fx.convert_fx(prepared))["_packed_weight_0"]
    assert {"kind=packed", "shape=(7, 4)", "q_axis=0", "q_channels=7"} <= set(lines)


def test_exported_program_names_its_lifted_weights():
    program = torch.export.export(nn.Sequential(nn.BatchNorm1d(3)).eval(), (torch.ones(2, 3),))
    text = all_text(FxGraphDrawer(program, "g").get_dot_graph().create_svg())
    assert "parameter=0.weight" in text
    assert "buffer=0.running_mean" in text


def test_nested_graphs_are_named_and_found_by_path():
    drawer = FxGraphDrawer(hard_graphs.case_nested_name_collision().gm, "g")
    assert list(drawer.get_all_dot_graphs()) == ["g", "g_a_b", "g_a.b", "g_c_d", "g_c", "g_c_d~2"]
    assert "sigmoid" in drawer.get_dot_graph("c_d").to_string()
    assert "lgamma" in drawer.get_submod_dot_graph("c.d").to_string()
    assert "graph=g_c_d~2" in texts(drawer.get_dot_graph("c").create_svg())["d"]
    with pytest.raises(KeyError, match=r"no nested graph 'a_bb'. Nearest: 'a_b'"):
        drawer.get_dot_graph("a_bb")


def test_a_higher_order_op_names_its_graphs_even_without_get_attr_nodes():
    lines = drawn(hard_graphs.case_cond().gm, ignore_getattr=True)["cond"]
    assert {"graph=g_true_graph_0", "graph=g_false_graph_0"} <= set(lines)


def test_loops_have_graphs_of_their_own():
    from functorch.experimental.control_flow import map as map_op

    def forward(x):
        rows = map_op(lambda row: row.erfinv(), x)
        return rows, torch.while_loop(lambda v: v.sum() < 9, lambda v: (v.exp(),), (x,))

    dots = FxGraphDrawer(hard_graphs._exported(forward, torch.ones(2, 3)), "g").get_all_dot_graphs()
    nested = [dot.to_string() for dot in dots.values()][1:]
    assert [sum(f"aten.{op}." in text for text in nested) for op in ("erfinv", "lt", "exp")] == [
        1
    ] * 3


def test_nodes_in_clusters_and_with_keyword_names_can_be_looked_up():
    dot = FxGraphDrawer(hard_graphs.case_inductor_buffers().gm, "g").get_dot_graph()
    assert [node.get_name() for node in dot.get_node_list()] == [
        "x",
        "sin",
        "cos",
        "sum_1",
        "output",
    ]
    assert texts(dot.create_svg(), "cluster") == {"cluster_buf7": ["buf7"]}

    dot = FxGraphDrawer(hard_graphs.case_keyword_node_names().gm, "g").get_dot_graph()
    dot.get_node("node")[0].set("label", "edited")
    dot.set_node_defaults(color="red")
    assert texts(dot.create_svg())["node"] == ["edited"]
    assert len(dot.get_edge("strict", "add_1")) == 1


def test_the_drawer_is_a_snapshot():
    gm = small_module()
    drawer, weight = FxGraphDrawer(gm, "small"), weakref.ref(gm.get_parameter("0.weight"))
    next(iter(gm.graph.nodes)).name = "renamed"
    del gm
    gc.collect()
    assert weight() is None
    for twin in drawer, copy.deepcopy(drawer), pickle.loads(pickle.dumps(drawer)):
        assert twin.get_dot_graph().create_svg() == small_dot().create_svg()


@pytest.mark.parametrize("shape", ["record", "box"])
def test_subclass_styles_and_labels(shape):
    class Custom(FxGraphDrawer):
        def _get_node_style(self, node):
            return super()._get_node_style(node) | {"fillcolor": "#123456", "shape": shape}

        def _get_node_label(self, module, node, skip_node_names_in_args, parse_stack_trace):
            label = super()._get_node_label(
                module, node, skip_node_names_in_args, parse_stack_trace
            )
            return label[:-1] + f"|users={len(node.users)}}}"

    svg = Custom(small_module(), "g").get_dot_graph().create_svg()
    assert svg.count(b'fill="#123456"') == 4
    assert texts(svg)["_1"][0] == "name=%_1"
    assert texts(svg)["_1"][-1] == "users=1"


def test_a_subclass_may_build_its_own_pydot_graph(no_dot):
    class Custom(FxGraphDrawer):
        def _to_dot(self, graph_module, name, *flags):
            dot = pydot.Dot(name)
            for node in graph_module.graph.nodes:
                label = self._get_node_label(graph_module, node, True, False)
                dot.add_node(pydot.Node(node.name, label=label, shape=self.dot_graph_shape))
            return dot

    assert "target=1" in texts(Custom(small_module(), "g")._dot_graphs["g"].create_svg())["_1"]


def test_a_plain_module_is_told_how_to_become_a_graph():
    with pytest.raises(TypeError, match=r"not a Linear.*symbolic_trace") as caught:
        FxGraphDrawer(nn.Linear(1, 1), "g")
    assert isinstance(caught.value, InputError)


def test_threads_do_not_affect_each_other():
    gm = small_module()

    def draw(shape):
        return FxGraphDrawer(gm, "g", dot_graph_shape=shape).get_dot_graph().create_svg()

    shapes = ["record", "box", "ellipse"] * 4
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(draw, shapes)) == list(map(draw, shapes))


def test_same_bytes_in_every_process():
    code = """
        import hashlib
        from fxdraw import FxGraphDrawer
        from tests.support import hard_graphs as h
        layer = h._with_constants(tags={"a", "b", "c"}, thing=object(), act=lambda x: x)
        gm = h._chain({"layer": layer, "inner": h._call(h._tag, 1)})
        for dot in FxGraphDrawer(gm, "g").get_all_dot_graphs().values():
            for format in "svg", "png", "pdf":
                print(hashlib.md5(dot.create(format=format)).hexdigest())
    """
    first, second = (run_python(code, env=os.environ | {"PYTHONHASHSEED": s}) for s in "12")
    assert len(first.stdout.split()) == 6, first.stderr
    assert first.stdout == second.stdout
