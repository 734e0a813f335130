"""`-o -`, and `fxdraw figure`."""

import os
import subprocess
import sys

import pytest
import torch

import fxdraw
from fxdraw.cli import main
from tests.support.pictures import all_text

MODELS = """
import os
from torch import nn

def net():
    return nn.Sequential(nn.Linear(2, 3), nn.ReLU())

def wider():
    return nn.Sequential(nn.Linear(2, 5), nn.ReLU())

def noisy():
    print("from Python")
    os.write(1, b"from C")
    return net()
"""


@pytest.fixture
def run(in_tmp, capsysbinary):
    (in_tmp / "nets.py").write_text(MODELS)

    def run(line):
        status = main(line.split())
        out, err = capsysbinary.readouterr()
        return status, out, err.decode()

    yield run
    sys.modules.pop("nets", None)


def command(line, **options):
    words = [sys.executable, "-m", "fxdraw", *line.split()]
    return subprocess.run(words, stderr=subprocess.PIPE, timeout=200, **options)


@pytest.mark.parametrize(
    ("flag", "file"), [("", "net.txt"), ("-f mermaid", "net.mmd"), ("-f png", "net.png")]
)
def test_stdout_gets_what_the_file_would(flag, file, run, in_tmp):
    status, printed, errors = run(f"draw nets.py:net -i 7x2 -o - {flag}")
    assert not (in_tmp / "-").exists() and not (in_tmp / file).exists()
    assert run(f"draw nets.py:net -i 7x2 -o {file}")[1].split() == [file.encode()]
    assert (status, printed, errors) == (0, (in_tmp / file).read_bytes(), "")


def test_stdout_is_utf8_in_any_locale_and_holds_nothing_else(run):
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii", "LC_ALL": "C", "PYTHONUTF8": "0"}
    done = command("draw nets.py:noisy -i 7x2 -o -", stdout=subprocess.PIPE, env=ascii_only)
    assert done.stdout.startswith(b"Name") and b"from Python" not in done.stdout
    assert "f32 7×3" in done.stdout.decode()
    assert b"from Python" in done.stderr and b"from C" in done.stderr


def test_a_reader_that_stops_early_is_no_error(run):
    run("draw nets.py:net -f json")
    reading, writing = os.pipe()
    os.close(reading)
    done = command("draw net.json -o -", stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_terminal_takes_text_and_no_binary(run, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    status, printed, errors = run("draw nets.py:net -o - -f pdf")
    assert (status, printed) == (2, b"") and "stdout is a terminal" in errors
    assert run("draw nets.py:net -o - -f svg")[1].startswith(b"<?xml")


def test_a_model_that_fails_is_printed_up_to_there(run):
    status, printed, errors = run("draw nets.py:net -i 5 -o -")
    assert status == 1 and b"fault" in printed and "fails on these inputs" in errors


@pytest.mark.parametrize(
    ("line", "status", "summary"),
    [("diff nets.py:net nets.py:wider", 1, "changed"), ("profile nets.py:net", 0, "flops")],
)
def test_diff_and_profile_move_their_summary_to_stderr(line, status, summary, run):
    found, printed, errors = run(f"{line} -i 7x2 -o -")
    assert found == status and printed.startswith(b"Name") and summary in errors


@pytest.mark.parametrize(
    "line",
    [
        "draw nets.py:net nets.py:wider -o -",
        "draw nets.py:net -o - -f txt,md",
        "draw nets.py:net -o - --split",
        "draw nets.py:net -o - --open",
    ],
)
def test_one_place_takes_one_picture(line, run, in_tmp):
    status, printed, errors = run(line)
    assert (status, printed, errors.count("\n")) == (2, b"", 1)
    assert [file.name for file in in_tmp.iterdir()] == ["nets.py"]


@pytest.mark.parametrize(
    ("flags", "method", "detail"),
    [
        ("-i 7x2", "run", "figure"),
        ("", "symbolic", "figure"),
        ("-i 7x2 --dynamic 0=batch", "run", "figure"),
        ("-i 7x2 --backward", "run", "figure"),
        ("-i 7x2 --capture auto --detail compact", "run", "compact"),
    ],
)
def test_the_defaults_of_figure(flags, method, detail, run):
    assert run(f"figure nets.py:net {flags} -o out/m.json")[0] == 0
    drawing = fxdraw.load("out/m.json")
    assert (drawing._program.method, drawing._view.detail) == (method, detail)


@pytest.mark.parametrize("command", ["draw", "figure"])
def test_a_known_extension_names_a_file(command, run, in_tmp):
    (in_tmp / "there.svg").mkdir()
    written = {
        "-o m.PNG": "m.PNG",
        "-o m.mmd -f mermaid": "m.mmd",
        "-o v1.final": "v1.final/net.svg",
        "-o there.svg": "there.svg/net.svg",
        "-o new.svg/": "new.svg/net.svg",
    }
    for line, file in written.items():
        assert run(f"{command} {line} nets.py:net -i 7x2")[:2] == (0, f"{file}\n".encode())
    assert (in_tmp / "m.PNG").read_bytes().startswith(b"\x89PNG")


def test_figures_of_saved_graphs(run, in_tmp):
    model, x = torch.nn.Sequential(torch.nn.Linear(2, 3)), torch.ones(7, 2)
    saved = fxdraw.draw(model, x, detail="full").save("a.json").read_bytes()
    torch.export.save(torch.export.export(model, (x,)), "b.pt2")
    for source in "a.json", "b.pt2":
        assert run(f"figure {source} -o m.svg")[0] == 0
        svg = (in_tmp / "m.svg").read_bytes()
        assert svg == fxdraw.load(source, detail="figure").render() and "Linear" in all_text(svg)
    assert "is the source" in run("figure a.json -o a.json")[2]
    assert (in_tmp / "a.json").read_bytes() == saved


@pytest.mark.parametrize("output", ["a.json", "old/../a.json", "old/b.json"])
def test_diff_never_writes_over_a_source(output, run, in_tmp):
    run("draw nets.py:net -o a.json")
    run("draw nets.py:wider -o old/b.json")
    saved = (in_tmp / output).read_bytes()
    status, _, errors = run(f"diff a.json old -o {output}")
    assert status == 2 and "is the source" in errors
    assert (in_tmp / output).read_bytes() == saved
    status, _, errors = run("diff a.json old -o changes.json")
    assert (status, errors) == (1, "fxdraw: wrote changes.json\n")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("diff loud.py:net loud.py:net -o d.pgn", "Nearest: 'png'"),
        ("profile loud.py:net -o d.pgn", "Nearest: 'png'"),
        ("record -o d.htlm loud.py", "Nearest: 'html'"),
        ("record -o - loud.py", "Give a file as -o"),
    ],
)
def test_a_bad_output_is_refused_before_any_work(line, said, run, in_tmp):
    (in_tmp / "loud.py").write_text("open('ran', 'w').close()")
    status, _, errors = run(line)
    assert status == 2 and said in errors
    assert sorted(file.name for file in in_tmp.iterdir()) == ["loud.py", "nets.py"]
