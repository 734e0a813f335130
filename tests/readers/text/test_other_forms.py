"""Tables, archives, folders of dumps and other projects' graphs."""

import gzip
import os
import shutil

import pytest
import torch
from torch import fx, nn

import fxdraw
from fxdraw.cli import main
from tests.readers.text.test_logs import GRAPHS, text_of
from tests.support import compiled_step, models
from tests.support.pictures import edges


def printed(*lines):
    body = "".join(f"        {line}\n" for line in lines)
    return f'class GraphModule(torch.nn.Module):\n    def forward(self, x: "f32[2, 8]"):\n{body}'


TANH = printed('y: "f32[2, 8]" = torch.ops.aten.tanh.default(x)', "return (y,)")


def test_a_printed_table(capsys):
    gm = fx.symbolic_trace(models.Block())
    gm.graph.print_tabular()
    (graph,) = fxdraw.loads(capsys.readouterr().out).graphs.values()
    assert [(node.op, node.name, node.operands) for node in graph.nodes] == [
        (node.op, node.name, [each.name for each in node.all_input_nodes])
        for node in gm.graph.nodes
    ]


def test_a_joint_graph_alone():
    run = fxdraw.loads(f"TRACED GRAPH\n ===== Joint graph 0 =====\n {TANH}")
    assert [len(graph.nodes) for graph in run.graphs.values()] == [3]


def test_a_trace_of_an_export(tmp_path):
    script = """import torch
class Net(torch.nn.Module):
    def forward(self, x):
        return x.tanh()
torch.export.export(Net(), (torch.ones(2),), strict=True)
"""
    compiled_step.run(tmp_path, script=script, TORCH_TRACE=str(tmp_path / "trace"))
    graphs = fxdraw.load(tmp_path / "trace").graphs.values()
    assert any("tanh" in node.target for graph in graphs for node in graph.nodes)


def test_a_folder_of_printed_graphs(tmp_path):
    for stage in "Captured_Graph", "Forward_graph":
        (tmp_path / f"__compiled_fn_1.{stage}.0.py").write_text(TANH)
    (tmp_path / "full_code_for_forward_0.py").write_text("def guards(): ...\n")
    assert len(fxdraw.load(tmp_path).graphs) == 2


def test_the_newest_run_of_a_folder_also_when_zipped(tmp_path):
    folder, trace = tmp_path / "trace", text_of("torch-2.14.trace")
    folder.mkdir()
    start = trace[: len("V0102")]
    older = trace.replace(start, "V0101").replace("aten.cos.", "aten.tan.")
    (folder / "dedicated_log_torch_trace_aaaa.log").write_text(trace.replace(start, "V0102"))
    (folder / "dedicated_log_torch_trace_zzzz.log").write_text(older)
    for file in folder.iterdir():
        os.utime(file, (1.75e9, 1.75e9))
    archive = shutil.make_archive(str(tmp_path / "report"), "zip", tmp_path, "trace")
    for run in fxdraw.load(folder), fxdraw.load(archive):
        assert list(run.graphs) == GRAPHS
        assert not fxdraw.diff(run, fxdraw.loads(trace))
        assert "dedicated_log_torch_trace_zzzz.log" in " ".join(run.notes)


def test_a_gzipped_json(tmp_path):
    drawing = fxdraw.loads(TANH)
    (tmp_path / "saved.json.gz").write_bytes(gzip.compress(drawing.render("json")))
    assert fxdraw.load(tmp_path / "saved.json.gz").graphs == drawing.graphs


def test_an_unknown_op_that_fills_a_buffer_leads_on():
    text = printed(
        'result: "f32[2, 8]" = torch.empty((2, 8))',
        "filled = torch.ops.serving.attend(x, result, 'block');  filled = None",
        'last: "f32[2, 8]" = torch.sigmoid(result)',
        "return (last,)",
    )
    assert ("filled", "last") in edges(fxdraw.loads(text))


def test_the_names_of_executorch():
    text = printed(
        'y: "f32[2]" = executorch_exir_dialects_edge__ops_aten_sum_dim_IntList(x, [1])',
        "return (y,)",
    )
    (graph,) = fxdraw.loads(text).graphs.values()
    assert graph.nodes[1].target == "torch.ops.aten.sum.dim_IntList"


def test_a_delegate_is_a_graph_of_its_own():
    listing = """graph():
  %x : [num_users=1] = placeholder[target=x]
  %part : [num_users=1] = get_attr[target=part]
    backend_id: SomeBackend
    lowered graph():
      %a : [num_users=1] = placeholder[target=a]
      %inner : [num_users=1] = call_function[target=torch.ops.aten.neg.default](args = (%a,))
      return (inner,)
  %ran : [num_users=1] = call_function[target=torch.ops.higher_order.call](args = (%part, %x))
  return (ran,)
"""
    graphs = fxdraw.loads(listing.replace("))\n", "), kwargs = {})\n")).graphs.values()
    assert [[node.name for node in graph.nodes] for graph in graphs] == [
        ["x", "part", "ran", "output"],
        ["a", "inner", "output"],
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (str(nn.Sequential(nn.ReLU())), "printed module"),
        (repr(TANH), "not its repr"),
        ("<!DOCTYPE html><title>trace</title>", "web page"),
        ("graph(%x : Tensor):\n  %1 : Tensor = aten::relu(%x)\n  return (%1)", "TorchScript"),
        ("W0102 03:04:05.678 7 torch/_dynamo/x.py:1] [0/0] slow", "graph_code"),
    ],
)
def test_a_text_without_a_graph_is_named(text, cause):
    with pytest.raises(fxdraw.InputError, match=cause):
        fxdraw.loads(text)


@pytest.mark.parametrize("name", ["model.pt", "model.pt2", "model.zip"])
def test_a_package_is_not_called_corrupted(name, in_tmp, capsys):
    with torch.package.PackageExporter(name) as exporter:
        exporter.extern("**")
        exporter.save_pickle("model", "model.pkl", nn.Tanh())
    assert main(["draw", name]) != 0
    assert "torch.package.PackageImporter" in capsys.readouterr().err
