import json
import sys

import onnx
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import SummaryWriter

import fxdraw
from fxdraw.export.tensorboard_log import graph_def
from fxdraw.graph.model import Graph, Node, Program, Scope
from fxdraw.graph.values import Ref
from tests.support import hard_graphs, models


def as_onnx(drawing):
    model = onnx.load_from_string(drawing.render("onnx"))
    onnx.checker.check_model(model)
    return model


def every_node(body):
    for node in body.node:
        yield node
        for attribute in node.attribute:
            yield from every_node(attribute.g)


@pytest.mark.parametrize("scopes", [True, False])
@pytest.mark.parametrize("name", ["resnet18", "llama", "cond", "custom", "breaks", "backward"])
def test_onnx_has_one_node_for_each_operation(name, scopes, drawings):
    model = as_onnx(drawings[name].view(scopes=scopes))
    nodes = [node for body in (model.graph, *model.functions) for node in every_node(body)]
    graphs = drawings[name].graphs.values()
    expected = [
        node.name for graph in graphs for node in graph.nodes if node.op.startswith("call_")
    ]
    assert sorted(node.name for node in nodes if node.metadata_props) == sorted(expected)
    assert scopes or not model.functions


def test_onnx_names_shapes_and_weights(drawings):
    model = as_onnx(drawings["resnet18"])
    assert (model.graph.name, model.ByteSize() < 200_000) == ("ResNet", True)
    block = next(function for function in model.functions if function.overload == "layer2.0")
    assert (block.name, block.domain) == ("BasicBlock", "torchvision.models.resnet")
    shapes = {
        info.name: [d.dim_value for d in info.type.tensor_type.shape.dim]
        for info in block.value_info
    }
    assert shapes["layer2_0_conv1"] == [1, 128, 28, 28]
    attributes = {a.name: onnx.helper.get_attribute_value(a) for a in block.node[0].attribute}
    assert (attributes["stride"], attributes["padding_mode"]) == ([2, 2], b"zeros")
    metadata = {entry.key: entry.value for entry in block.node[0].metadata_props}
    assert (metadata["scope"], metadata["color"][0]) == ("layer2.0", "#")
    assert "self.conv1(x)" in metadata["source"]
    assert {w.values.name: list(w.dims) for w in model.graph.sparse_initializer}["fc.weight"] == [
        1000,
        512,
    ]

    assert (
        as_onnx(drawings["llama"]).graph.input[0].type.tensor_type.shape.dim[1].dim_param == "seq"
    )
    cond = next(node for node in as_onnx(drawings["cond"]).graph.node if node.name == "cond")
    assert [attribute.g.name for attribute in cond.attribute] == [
        "cond_true_graph",
        "cond_false_graph",
    ]
    assert as_onnx(fxdraw.draw(models.Block(), name="")).graph.name == "main_graph"


@pytest.mark.parametrize("name", [name for name in vars(hard_graphs) if name.startswith("case_")])
def test_hard_graphs_in_every_format(name, tmp_path):
    gm = getattr(hard_graphs, name)().gm
    drawing = fxdraw.draw(gm, name="a:b/c")
    as_onnx(drawing)
    assert json.loads(drawing.render("netron"))["signature"] == "netron:fxdraw"
    graph = graph_def(drawing._program, scopes=True)
    names = {node.name for node in graph.node}
    assert len(names) == len(graph.node)
    assert {source for node in graph.node for source in node.input} <= names
    loaded = fxdraw.load(drawing.save(tmp_path / "g.json"))
    assert loaded._program == drawing._disclosed and not fxdraw.diff(loaded, drawing)
    for detail in "compact", "full":
        assert loaded.view(detail=detail).render() == drawing.view(detail=detail).render()


def test_a_summary_writer_takes_what_add_graph_refuses(tmp_path):
    net = models.DictInput()

    def model(data, mask, flip):
        return {"scores": net(data)[0].flip(1) if flip else mask}

    with SummaryWriter(tmp_path) as writer:
        fxdraw.draw(model, (net.inputs(), None, True)).to_tensorboard(writer)
    nodes = {node.name: node for node in EventAccumulator(str(tmp_path)).Reload().Graph().node}
    dense = nodes["DictInput[net]/Linear[dense]/net_dense"]
    assert [dim.size for dim in dense.attr["_output_shapes"].list.shape[0].dim] == [2, 2]
    assert dense.attr["in_features"].s == b"10"
    assert "DictInput[net]/Linear[dense]/net_dense.weight" in dense.input
    assert nodes["output"].attr["labels"].s == b"scores"


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "fxdraw.export.onnx_file", raising=False)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match="pip install onnx"):
        fxdraw.draw(torch.nn.ReLU()).render("onnx")


def test_an_unknown_extension_lists_the_formats(tmp_path):
    drawing = fxdraw.draw(torch.nn.ReLU(), torch.ones(2))
    with pytest.raises(fxdraw.RenderError, match=r"Use svg, png, pdf, eps, html.*Nearest: 'onnx'"):
        drawing.save(tmp_path / "model.onx")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("dtype", "element", "ir_version"),
    [("float32", "FLOAT", 10), ("uint2", "UINT2", 13), ("float8_e8m0fnu", "FLOAT8E8M0", 12)],
)
def test_onnx_types_that_need_a_newer_format(dtype, element, ir_version):
    saved = fxdraw.draw(torch.nn.Linear(2, 2), torch.ones(2)).render("json")
    model = as_onnx(fxdraw.loads(saved.replace(b"float32", dtype.encode())))
    found = model.graph.input[0].type.tensor_type.elem_type
    assert (onnx.TensorProto.DataType.Name(found), model.ir_version) == (element, ir_version)


def test_onnx_groups_fewer_levels_past_the_checkers_limit():
    nodes = [Node("n0", "placeholder", "x")]
    for at in range(2 * 10_001):
        scopes = Scope(f"s{at // 200}", "Stage"), Scope(f"s{at // 200}.b{at // 2}", "Block")
        nodes.append(Node(f"n{at + 1}", "call_method", "sin", (Ref(f"n{at}"),), scopes=scopes))
    nodes.append(Node("output", "output", "output", (Ref(nodes[-1].name),)))
    drawing = fxdraw.Drawing(Program("g", (Graph("g", tuple(nodes)),), ("g",)), {})
    with pytest.warns(fxdraw.FxDrawWarning, match="below level 1 are not grouped"):
        model = as_onnx(drawing)
    assert len(model.functions) == 101 and "not grouped" in model.doc_string
    assert sum(len(function.node) for function in model.functions) == 2 * 10_001
