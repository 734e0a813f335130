"""Constructor arguments, checkpoints and other people's DOT files."""

import argparse
import sys

import pytest
import torch
from torch import nn

from fxdraw.cli import main
from tests.support.pictures import all_text
from tests.support.samples import FOLDER

NET = """
from torch import nn

class Net(nn.Module):
    def __init__(self, width, depth=1, *, bias, note=""):
        super().__init__()
        self.layer = nn.Linear(4, width, bias=bias)
    def forward(self, x):
        return self.layer(x)

def make(width):
    return Net(width, bias=True)

ready = Net(2, bias=True)
"""


@pytest.fixture
def draw(in_tmp, capsys):
    (in_tmp / "net.py").write_text(NET)

    def draw(*arguments):
        return main(["draw", *map(str, arguments)]), *capsys.readouterr()

    yield draw
    sys.modules.pop("net", None)


@pytest.mark.parametrize(
    "source",
    [
        "net.py:Net(17, bias=False)",
        "net:Net (bias=False, width=17, note='a.py:b(',)",
        "torch.nn:Linear(4, 17, False)",
    ],
)
def test_literal_arguments(source, draw):
    status, printed, _ = draw(source, "-i", "1x4", "-o", "-")
    assert status == 0 and "f32 1×17" in printed and "Parameters: 68\n" in printed


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("net.py:Net", 'it needs width, bias. Write "net.py:Net(width=..., bias=...)".\n'),
        ("net.py:Net(3)", 'it needs bias. Write "net.py:Net(3, bias=...)".\n'),
        ("net.py:make", 'makes the model, write "net.py:make(width=...)"'),
        ("net.py:Net(3, bais=True)", "Nearest: 'bias'"),
        ("net.py:Net(1, 2, 3)", "It takes width, depth, bias, note."),
        ("net.py:Net(open('ran', 'w'), bias=1)", "open('ran', 'w') is not a literal"),
        ("net.py:Net(3, bias=1)(open('ran', 'w'))", "cannot read its arguments"),
        ("net.py:Net(**{})", "name each keyword"),
        ("net.py:Net(3", "cannot read its arguments"),
        ("net.py:Net(-3, bias=1)", "making the model fails at net.py:7: RuntimeError"),
        ("torch.nn.ReLU", "write torch.nn:ReLU"),
        ("torch.nn:Relu", "Nearest: 'ReLU'"),
        ("net.py:ready(3)", "takes no arguments"),
    ],
)
def test_arguments_that_do_not_fit(source, said, draw, in_tmp):
    status, _, errors = draw(source, "-i", "1x4")
    assert status == 1 and said in errors and not (in_tmp / "ran").exists()


@pytest.mark.parametrize("name", ["last.ckpt", "best.pth.tar"])
def test_a_model_in_a_checkpoint(name, draw):
    models = {"loss": nn.MSELoss(), "nets": {"big": nn.Linear(4, 9), "small": nn.Linear(4, 2)}}
    torch.save({"epoch": 3, "flags": argparse.Namespace(), **models}, name)
    assert "--trust-pickle" in draw(name)[2]
    flags = "--trust-pickle", "-i", "4", "-o", "-"
    status, printed, errors = draw(name, *flags)
    assert status == 0 and "f32 9" in printed and "'nets.big' is drawn" in errors
    status, printed, errors = draw(f"{name}:nets.small", *flags)
    assert (status, errors) == (0, "") and "f32 2" in printed
    assert "Nearest: 'nets.small'" in draw(f"{name}:nets.smal", *flags)[2]
    assert "holds 'nets.big', 'nets.small'" in draw(f"{name}:nets", *flags)[2]


def test_a_torchscript_archive(draw):
    archive = FOLDER / "torchscript" / "torch-2.6.pt"  # Linear(4, 3) and relu
    assert "--trust-pickle" in draw(archive)[2]
    assert "--input" in draw(archive, "--trust-pickle")[2]
    status, printed, _ = draw(archive, "--trust-pickle", "-i", "5x4", "-o", "-")
    assert status == 0 and "f32 5×3" in printed and "Parameters: 15\n" in printed


GRAPHS = """# }
digraph A { first [label="one \\" }"] /* } */ // }
}
graph B { subgraph { second [label=<<b>two } "</b>>] } };
digraph C { three }  // the end
"""


@pytest.mark.parametrize(("output", "stem"), [(".", "g"), ("m.svg", "m")])
def test_every_graph_of_a_dot_file(output, stem, draw, in_tmp):
    (in_tmp / "g.dot").write_text(GRAPHS)
    status, printed, errors = draw("g.dot", "-o", output)
    assert (status, printed.split(), errors) == (
        0,
        [f"{stem}{n}.svg" for n in ("", "-2", "-3")],
        "",
    )
    said = [all_text((in_tmp / name).read_bytes()) for name in printed.split()]
    assert said == ['one " }', 'two } "', "three"]


def test_a_later_graph_is_never_lost_without_a_word(draw, in_tmp):
    (in_tmp / "g.dot").write_text("digraph { a }\n\ndigraph { -> ")
    status, printed, errors = draw("g.dot")
    assert (status, printed) == (1, "g.svg\n") and "syntax error in line 3" in errors
    status, printed, errors = draw("g.dot", "-o", "-", "-f", "svg")
    assert (status, printed.count("<svg")) == (1, 1) and "only its first graph" in errors


@pytest.mark.parametrize("engine", ["bundled", "installed"])
def test_a_warning_on_a_dot_file_is_passed_on(engine, draw, in_tmp, installed_dot):
    (in_tmp / "g.dot").write_text("digraph { a [color=blurple] }")
    for _ in range(2):
        status, printed, errors = draw("g.dot", "--engine", engine)
        assert (status, printed) == (0, "g.svg\n")
        assert errors == "fxdraw: g.dot: warning: Graphviz says: blurple is not a known color.\n"


@pytest.mark.parametrize("key", ["", ":model"])
def test_a_stray_module_beside_a_state_dict_is_not_the_model(key, draw):
    torch.save({"model": nn.Linear(4, 4).state_dict(), "settings": {"act": nn.GELU()}}, "last.ckpt")
    status, printed, errors = draw(f"last.ckpt{key}", "--trust-pickle")
    assert (status, printed) == (1, "") and "(a state dict) but no graph" in errors
    assert draw("last.ckpt:settings.act", "--trust-pickle")[0] == 0


def test_flags_and_extensions_that_miss_their_aim_get_a_warning(draw, in_tmp):
    (in_tmp / "g.dot").write_text("digraph { a }")
    assert "view options have no effect" in draw("g.dot", "--theme", "dark")[2]
    assert "have no effect" in draw(FOLDER / "version-1.json", "-i", "3")[2]
    assert "Nearest: 'png'" in draw("g.dot", "-o", "g.pgn")[2]
