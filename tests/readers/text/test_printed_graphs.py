"""Graphs as torch prints them read back as the graphs that they are."""

import gzip
import io
import subprocess
import sys

import pytest
import torch
import torchvision
from torch import fx, nn

import fxdraw
from fxdraw.cli import main
from fxdraw.readers import decoding
from fxdraw.readers.text import graph_builder
from tests.support import hard_graphs, models, samples, workloads
from tests.support.pictures import all_text, texts

FORMS = {
    "listing": lambda gm: str(gm.graph),
    "code": lambda gm: gm.code,
    "readable": lambda gm: gm.print_readable(False, include_stride=True, include_device=True),
}


def outline(graph):
    """Code has all inputs first, wherever they stand in the graph."""
    nodes = sorted(graph.nodes, key=lambda node: node.op != "placeholder")
    return [(node.name, node.op, node.operands) for node in nodes]


def assert_reads_back(gm, form):
    live, read = fxdraw.draw(gm), fxdraw.loads(FORMS[form](gm))
    ours, theirs = ([outline(graph) for graph in each.graphs.values()] for each in (read, live))
    if form == "readable" or len(theirs) == 1:
        assert not (changes := fxdraw.diff(live, read)), str(changes)
    assert ours[0] == theirs[0]
    assert read.render()


#: The cases that torch cannot print in some forms, or of which its text loses a part.
NOT_IN_THE_TEXT = {
    # A listing has its strings without quotes.
    "case_arg_bar_and_angles": ["listing"],
    "case_arg_braces_quotes_spaces": ["listing"],
    "case_arg_control_characters": ["listing"],
    # It makes up names for these.
    "case_lambda_target": FORMS,
    "case_partial_target": FORMS,
    # It prints only the graphs of direct children.
    "case_nested_name_collision": ["readable"],
    # It raises.
    "case_quantized_per_tensor": ["readable"],
    "case_quantized_per_channel": ["readable"],
    "case_quantized_many_channels": ["readable"],
    "case_inductor_buffers": ["readable"],
    "case_empty_graph": FORMS,
}


@pytest.mark.parametrize(
    "name",
    [n for n in vars(hard_graphs) if n.startswith("case_") and NOT_IN_THE_TEXT.get(n) is not FORMS],
)
def test_hard_graphs(name):
    gm = getattr(hard_graphs, name)().gm
    for form in FORMS:
        if form not in NOT_IN_THE_TEXT.get(name, ()):
            assert_reads_back(gm, form)


def real_models():
    image = torch.ones(1, 3, 32, 32)
    yield fx.symbolic_trace(torchvision.models.resnet18())
    yield fx.symbolic_trace(torchvision.models.efficientnet_b0())
    yield torch.export.export(torchvision.models.mobilenet_v3_small().eval(), (image,)).module()
    yield workloads.llama(2)
    yield workloads.training(1)


def test_real_models():
    for gm in real_models():
        for form in FORMS:
            assert_reads_back(gm, form)


def test_what_python_writes_in_other_ways():
    def function(x, index, *, scale=2.5):
        y = -x[1:, ..., None] @ x.T % 2 + (x >= float("inf")).to(torch.device("cpu"), torch.half)
        y = y.new_zeros(x.shape)[: x.size(0) // 2]
        return {"a": [~y, None], "b": abs(y) ** scale + (-2) ** index}

    for form in FORMS:
        assert_reads_back(fx.symbolic_trace(function), form)


def test_a_program_has_its_weights_shapes_and_lines():
    program = samples.export()
    read = fxdraw.loads(str(program))
    assert not (changes := fxdraw.diff(program, read)), str(changes)
    assert len(read.graphs) == 3
    for ours, theirs in zip(read.graphs.values(), fxdraw.draw(program).graphs.values()):
        for node, live in zip(ours.nodes, theirs.nodes):
            assert (node.holds and (node.holds.path, node.holds.kind)) == (
                live.holds and (live.holds.path, live.holds.kind)
            )
            if node.op == "call_function" and len(live.results) == 1 and not live.results[0].path:
                assert getattr(node.results[0].value, "shape", 0) == getattr(
                    live.results[0].value, "shape", 0
                )
    (linear,) = (node for node in read.graphs["graph"].nodes if node.name == "linear")
    assert "F.linear(" in linear.source.code
    assert "weight 4×4" in texts(read.render())["linear"]


def test_strides_and_devices():
    gm = torch.export.export(models.Block(), (torch.ones(2, 4),)).run_decompositions().graph_module
    (graph,) = fxdraw.loads(FORMS["readable"](gm)).graphs.values()
    tensor = next(node for node in graph.nodes if node.name == "permute").results[0].value
    assert (tensor.dtype, tensor.shape, tensor.stride, tensor.device) == (
        "float32",
        (4, 4),
        (1, 4),
        "cpu",
    )


@pytest.fixture(scope="module")
def program():
    return samples.export()


def each_line(change):
    return lambda text: "".join(change(line) for line in text.splitlines(True))


def numbered(form):
    return lambda text: "".join(form.format(*row) for row in enumerate(text.splitlines(True), 98))


REPORT = """My model:

```python
class Net(torch.nn.Module):
    def forward(self, x):
        return self.dense(x.relu())
```

It exports as:

```
{}
```
Is that a bug? return (soon)
"""
AS_PEOPLE_PASS_IT_ON = {
    "indented": each_line(lambda line: f"\t  {line}"),
    "flush left": each_line(lambda line: line.lstrip(" ")),
    "with tabs": lambda text: text.replace("    ", "\t"),
    "from grep -n": numbered("{}:{}"),
    "from grep -Hn": numbered("logs/job.txt:{}:{}"),
    "from cat -n": numbered("{:6}\t{}"),
    "in a report": REPORT.format,
    "quoted": each_line(lambda line: f"> {line}"),
    "with a rank": each_line(lambda line: f"[rank3]:{line}"),
    "from srun": each_line(lambda line: f" 12: {line}"),
    "from CI": each_line(lambda line: f"2026-01-02T03:04:05.6789012Z {line}"),
    "in colour": each_line(lambda line: f"\x1b[34m{line[:9]}\x1b[0m{line[9:]}"),
    "from pytest": each_line(lambda line: f"E   {line}"),
    "from a web page": lambda text: text.replace("  ", "\xa0 "),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "with a mark": lambda text: text.encode("utf-8-sig"),
    "gzipped": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("way", AS_PEOPLE_PASS_IT_ON)
def test_as_people_pass_it_on(way, program, tmp_path):
    for text in str(program), str(program.graph):
        changed = AS_PEOPLE_PASS_IT_ON[way](text)
        (tmp_path / "graph").write_bytes(
            changed if isinstance(changed, bytes) else changed.encode()
        )
        read, plain = fxdraw.load(tmp_path / "graph"), fxdraw.loads(text)
        assert type(read) is fxdraw.Drawing
        assert dict(read.graphs) == dict(plain.graphs)


def test_two_ranks_at_once():
    texts_ = [fx.symbolic_trace(f).code for f in (lambda x: x.sin().cos(), lambda x: x.exp().neg())]
    rows = zip(*(text.splitlines() for text in texts_))
    read = fxdraw.loads("".join(f"[rank0]: {a}\n[rank1]: {b}\nstep 1\n" for a, b in rows))
    assert {name: [n.name for n in graph.nodes] for name, graph in read.graphs.items()} == {
        "graph_rank0": ["x", "sin", "cos", "output"],
        "graph_rank1": ["x", "exp", "neg", "output"],
    }


@pytest.mark.filterwarnings("ignore::fxdraw.FxDrawWarning")
@pytest.mark.parametrize("form", FORMS)
def test_a_graph_that_is_cut_anywhere_says_so_and_invents_nothing(form):
    gm = fx.symbolic_trace(lambda x, y: (x.sin() + 12345)[1:].mul(y).T * x)
    text = FORMS[form](gm).rstrip()
    (whole,) = fxdraw.loads(text).graphs.values()
    for end in range(text.index("12345"), len(text)):
        read = fxdraw.loads(text[:end])
        (graph,) = read.graphs.values()
        nodes = [node for node in graph.nodes if node.target != graph_builder.UNREADABLE]
        assert nodes == list(whole.nodes[: len(nodes)]) or nodes[-1].op == "output", end
        assert "cut off after line" in read.render("txt").decode() or nodes[-1].op == "output", end


def test_a_graph_without_its_beginning(program):
    for text in str(program), str(program.graph):
        read = fxdraw.loads(text[text.rindex("\n", 0, text.index("aten.relu")) :])
        assert texts(read.render())["linear"][:2] == ["linear", "input"]
        assert "cut off before line" in all_text(read.render())


@pytest.mark.parametrize("form", FORMS)
def test_a_line_that_cannot_be_read_is_reported_and_keeps_its_edges(form):
    rows = FORMS[form](fx.symbolic_trace(lambda x: x.sin().cos().exp())).splitlines()
    number = next(at for at, row in enumerate(rows, 1) if "cos" in row)
    rows[number - 1] = rows[number - 1].replace("(", "( Epoch 3: 50%|█ (", 1).replace("), k", " k")
    with pytest.warns(fxdraw.FxDrawWarning, match=f"Line {number} could not be read"):
        read = fxdraw.loads("\n".join(rows))
    assert f"Line {number} could not be read." in all_text(read.render())
    assert {"sin->cos", "cos->exp"} <= set(texts(read.render(), "edge"))


def test_nothing_runs_and_torch_stays_unloaded(program, in_tmp):
    trap = "def forward(self, x):\n    y = open('sprung', 'w');  x = None\n    return y\n"
    (in_tmp / "trap.py").write_text(trap)
    (in_tmp / "dump").write_text(str(program))
    code = "import sys, fxdraw.cli; fxdraw.cli.main(['draw', 'trap.py', 'dump'])\n"
    code += "assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert sorted(file.name for file in in_tmp.iterdir()) == [
        "dump",
        "dump.svg",
        "trap.py",
        "trap.svg",
    ]


def test_standard_input(program, in_tmp, monkeypatch, capsys):
    torch.export.save(program, "saved.pt2")
    for words, said in (
        (["draw", "-", "-o", "-"], "linear"),
        (["diff", "-", "saved.pt2"], "No differences"),
    ):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(str(program).encode())))
        assert main([*words, "--detail", "full"]) == 0
        assert said in capsys.readouterr().out


def test_texts_without_a_graph_and_past_the_limits(monkeypatch):
    for text in (
        "",
        "Some prose.",
        REPORT.format("")[:90] + "\n)",
        b"\x00\xff" * 50,
        b"\x1f\x8b damaged",
    ):
        with pytest.raises(fxdraw.InputError, match=r"holds no graph|damaged gzip"):
            fxdraw.loads(text)
    code = fx.symbolic_trace(nn.Sequential(*(nn.ReLU() for _ in range(20)))).code
    for module, limit in (
        (decoding, "MAX_LINE"),
        (decoding, "MAX_TEXT"),
        (graph_builder, "MAX_NODES"),
    ):
        with monkeypatch.context() as patch, pytest.raises(fxdraw.InputError, match="the limit"):
            patch.setattr(module, limit, 10)
            fxdraw.loads(code)


@pytest.mark.parametrize("form", FORMS)
def test_a_line_that_was_left_out(form):
    rows = FORMS[form](fx.symbolic_trace(lambda x: x.sin() + x)).splitlines()
    rows.remove(next(row for row in rows if "sin" in row))
    with pytest.warns(fxdraw.FxDrawWarning, match="defines sin"):
        read = fxdraw.loads("\n".join(rows))
    assert "sin->add" in texts(read.render(), "edge")
