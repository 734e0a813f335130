import os
import subprocess
import sys

import pytest
import torch

from fxdraw.cli import main
from tests.support.pictures import all_text, run_python, small_module, texts
from tests.support.waiting import wait_for

MODELS = """
import torch
from torch import fx, nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(5, 4)
    def forward(self, ids, gain):
        return self.table(ids) * gain

class Gate(nn.Module):
    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda v: v.sin(), lambda v: v.cos(), (x,)) * len(x)

def make():
    return nn.Sequential(nn.Linear(2, 3))

def needs(width): ...
def chatty(data): return print("hello") or data["a"].sin()
def quits(): raise SystemExit("no")
instance = make()
traced = fx.symbolic_trace(instance)
number = 3
"""


@pytest.fixture
def fxdraw(in_tmp, capsys):
    (in_tmp / "zoo.py").write_text(MODELS)

    def run(line):
        status = main(line.split())
        out, err = capsys.readouterr()
        return status, sorted(out.splitlines()), err.splitlines()

    yield run
    sys.modules.pop("zoo", None)


def test_every_kind_of_code_source(fxdraw, in_tmp):
    line = "draw zoo.py:make zoo:instance -o out zoo:traced -f svg,PNG -i 7x2 -j 2 --detail full"
    status, files, errors = fxdraw(line)
    names = [f"out/{n}.{f}" for n in ("instance", "make", "traced") for f in ("png", "svg")]
    assert (status, files, errors) == (0, names, [])
    assert all("(7, 3)" in all_text((in_tmp / name).read_bytes()) for name in names[1::2])


def test_named_inputs(fxdraw, in_tmp):
    assert fxdraw("draw zoo.py:Net --detail full --input gain=4 --input ids=1x8:int64")[0] == 0
    assert "shape=(1, 8, 4)" in texts((in_tmp / "Net.svg").read_bytes())["mul"]


def test_view_flags_and_a_compact_default(fxdraw, in_tmp):
    line = "draw zoo.py:Net -i ids=2x8:i64 -i gain=4 --dynamic ids:1=seq --weights nodes"
    assert fxdraw(f"{line} --theme dark --direction lr --depth all --no-fold")[0] == 0
    svg = (in_tmp / "Net.svg").read_bytes()
    assert texts(svg)["mul"] == ["mul", "f32 2×seq×4"]
    assert "table.weight" in [lines[0] for lines in texts(svg).values()]
    assert b"#0f1520" in svg
    assert fxdraw("draw zoo.py:make -i 3x2 --backward")[0] == 0
    assert "0.weight.grad" in all_text((in_tmp / "make.svg").read_bytes())


def test_a_function_with_a_dict_input(fxdraw, in_tmp):
    assert fxdraw("draw zoo.py:chatty -i data.a=3")[:2] == (0, ["chatty.svg"])
    assert "data['a']" in all_text((in_tmp / "chatty.svg").read_bytes())


def test_a_bad_view_option_is_a_usage_error(fxdraw):
    assert fxdraw("draw zoo.py:make --depth deep")[0] == 2


def test_a_model_that_fails_is_drawn_up_to_there(fxdraw, in_tmp):
    status, files, (error,) = fxdraw("draw zoo.py:make -i 5")
    assert (status, files) == (1, ["make.svg"])
    assert "make fails on these inputs, in 0: RuntimeError:" in error
    assert "shapes cannot be multiplied" in error
    assert "given f32 5" in all_text((in_tmp / "make.svg").read_bytes())


def test_split_writes_a_file_for_each_nested_graph(fxdraw):
    files = fxdraw("draw zoo.py:Gate -i 3 --split")[1]
    assert fxdraw("draw zoo.py:Gate -i 3")[1] == ["Gate.svg"]
    assert files == ["Gate.svg", "Gate_false_graph_0.svg", "Gate_true_graph_0.svg"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("missing.dot", "no such file"),
        ("godo.dot", "Nearest: 'good.dot'"),
        ("zo.py:Net", "Nearest: 'zoo.py'"),
        ("torch.nm:ReLU", "No module named 'torch.nm'"),
        ("torch.fxx:Net", "Nearest: 'fx'"),
        ("zoo.py", "say which model"),
        ("nowhere.at.all:Net", "No module named 'nowhere'"),
        ("zoo.py:Nett", "Nearest: 'Net'"),
        ("zoo.py:needs", "needs(width=...)"),
        ("zoo.py:make --focus nope", "matches no module"),
        ("hf://a/b/c/d", "hf://ORG/NAME"),
        ("zoo.py:number", "it gives a int"),
        ("zoo.py:quits", "SystemExit"),
        ("zoo.py:Gate", "--input"),
        ("zoo.py:Net -i 5", "gain"),
        ("broken.dot", "syntax error in line 1"),
        ("empty.dot", "no graph"),
    ],
)
def test_a_bad_source_gets_a_line_and_the_rest_render(words, said, fxdraw, in_tmp):
    for name, text in ("good", "digraph { a }"), ("broken", "digraph { -> }"), ("empty", ""):
        (in_tmp / f"{name}.dot").write_text(text)
    status, files, (error,) = fxdraw(f"draw {words} good.dot -f svg,png")
    assert (status, files) == (1, ["good.png", "good.svg"])
    assert error.startswith(f"fxdraw: {words.split()[0]}: ")
    assert said in error


def test_folders_encodings_and_names(fxdraw, in_tmp):
    (in_tmp / "d").mkdir()
    text = 'digraph {\r\n"größe"\r\n}'
    sources = {"g.DOT": text.encode("utf-8-sig"), "g.dot": text.encode("utf-16"), "note.txt": b""}
    for name, data in sources.items():
        (in_tmp / "d" / name).write_bytes(data)
    status, files, _ = fxdraw("draw d -o d -f svg,dot")
    assert (status, files) == (0, ["d/g-2.dot", "d/g-2.svg", "d/g-3.dot", "d/g-3.svg"])
    assert [all_text((in_tmp / file).read_bytes()) for file in files[1::2]] == ["größe"] * 2
    assert all((in_tmp / "d" / name).read_bytes() == data for name, data in sources.items())


def test_sources_keep_their_own_siblings(fxdraw, in_tmp):
    for folder, layer in ("a", "Tanh"), ("b", "GELU"):
        (in_tmp / folder).mkdir()
        (in_tmp / folder / "layers.py").write_text(f"from torch.nn import {layer} as L, Sequential")
        (in_tmp / folder / "model.py").write_text("from layers import *\nnet = Sequential(L())")
    assert fxdraw("draw a/model.py:net b/model.py:net")[0] == 0
    assert "Tanh" in (in_tmp / "net.svg").read_text()
    assert "GELU" in (in_tmp / "net-2.svg").read_text()


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_pickles(fxdraw, in_tmp):
    torch.save(small_module(), "model.pt")
    torch.save({"epoch": 3, "weights": small_module().state_dict()}, "weights.pth")
    torch.save(MakesFolder(), "code.pt")
    assert "--trust-pickle" in fxdraw("draw model.pt")[2][0]
    assert "--trust-pickle" in fxdraw("draw code.pt")[2][0]
    assert not (in_tmp / "ran").exists()
    assert fxdraw("draw model.pt --trust-pickle") == (0, ["model.svg"], [])
    for flag in "", "--trust-pickle":
        assert "no graph" in fxdraw(f"draw weights.pth {flag}")[2][0]


@pytest.mark.skipif(sys.platform != "linux", reason="stands in for xdg-open")
def test_open(fxdraw, in_tmp, no_dot):
    (in_tmp / "g.dot").write_text("digraph { a }")
    assert "no viewer opened it" in fxdraw("draw g.dot --open")[2][0]
    (in_tmp / "xdg-open").write_text('#!/bin/sh\necho "$1" > draft; /bin/mv draft opened')
    (in_tmp / "xdg-open").chmod(0o755)
    assert fxdraw("draw g.dot --open")[0] == 0
    wait_for((in_tmp / "opened").exists, seconds=30)
    assert (in_tmp / "opened").read_text() == "g.svg\n"


def test_progress_bar_on_a_terminal(in_tmp):
    termios = pytest.importorskip("termios")
    import fcntl
    import struct

    (in_tmp / "g.dot").write_text("digraph { a }")
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    subprocess.run([sys.executable, "-m", "fxdraw", "draw", "g.dot"], stderr=theirs, check=True)
    assert b"0/1" in os.read(ours, 4096)
    os.close(ours), os.close(theirs)


def test_dot_files_and_doctor_need_no_torch(in_tmp):
    (in_tmp / "g.dot").write_text("digraph { a }")
    code = """
        import sys
        from fxdraw.cli import main
        print(main(["draw", "g.dot"]), main(["doctor"]), "torch" in sys.modules)
    """
    said = " ".join(run_python(code).stdout.split())
    assert said.endswith("engine in use bundled fonts found 0 0 False")
    assert f"torch {torch.__version__.partition('+')[0]}" in said
