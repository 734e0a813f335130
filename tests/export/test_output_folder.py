import io
import json
import os
import xml.etree.ElementTree as ElementTree

import onnx
import pytest
import torch
from PIL import Image
from torch import nn

import fxdraw
from fxdraw.cli import main
from fxdraw.export.formats import FORMATS
from fxdraw.export.output_folder import OutputFolder
from fxdraw.export.signatures import is_own, write_signed

ALL_FORMATS = [*FORMATS, "eps", "plain", "json0"]


@pytest.fixture
def draw(in_tmp, capsys):
    fxdraw.draw(nn.Sequential(nn.Linear(4, 2)), torch.ones(4)).save("saved/model.json")

    def draw(flags):
        status = main(["draw", "saved/model.json", *flags.split()])
        out, err = capsys.readouterr()
        return status, out.split(), err

    return draw


def test_names_are_safe_and_never_collide(tmp_path):
    wishes = ["../a/b", "Net", "net", "net-2", "", "..", "CON", "-rf", "x\0\ud800", "卷" * 300]
    folder = OutputFolder(tmp_path)
    stems = [folder.claim(wish, "svg")[0].stem for wish in wishes]
    assert stems[:-1] == ["_a_b", "Net", "net-2", "net-2-2", "graph", "graph-2", "_CON", "rf", "x_"]
    assert stems[-1] == "卷" * 50


@pytest.mark.parametrize("format", ALL_FORMATS)
def test_another_file_stays_and_a_second_run_updates_its_own(format, draw, in_tmp):
    theirs, ours = in_tmp / f"model.{format}", in_tmp / f"model-2.{format}"
    theirs.write_bytes(b'{"made by": "someone, with fxdraw"}')
    status, written, errors = draw(f"-f {format}")
    assert (status, written) == (0, [ours.name]) and f"{theirs.name} is a file that you" in errors
    os.utime(ours, (0, 0))
    assert draw(f"-f {format} --theme dark")[:2] == (0, [ours.name]) and ours.stat().st_mtime > 0
    assert theirs.read_bytes() == b'{"made by": "someone, with fxdraw"}'


def test_a_signed_file_is_still_of_its_format(draw, in_tmp):
    draw("-f svg,png,json0,dot,pdf -o out")
    drawing, out = fxdraw.load("saved/model.json"), in_tmp / "out"
    assert ElementTree.parse(out / "model.svg").getroot().tag.endswith("svg")
    Image.open(out / "model.png").verify()
    plain = Image.open(io.BytesIO(drawing.render("png")))
    assert Image.open(out / "model.png").tobytes() == plain.tobytes()
    assert json.loads((out / "model.json0").read_text())["objects"]
    assert main(["draw", "out/model.dot", "-o", "again.svg"]) == 0
    pdf = (out / "model.pdf").read_bytes()
    assert pdf.endswith(drawing.render("pdf").rpartition(b"\nstartxref")[2])


def test_an_edited_picture_and_a_readme_that_holds_one_stay(draw, in_tmp):
    draw("-f svg,md")
    svg, readme = in_tmp / "model.svg", in_tmp / "model.md"
    svg.write_bytes(svg.read_bytes().replace(b"Linear", b"Dense!"))
    readme.write_bytes(b"# My model\n\n" + readme.read_bytes())
    assert draw("-f svg,md")[1] == ["model-2.svg", "model-2.md"]
    assert b"Dense!" in svg.read_bytes() and readme.read_bytes().startswith(b"# My model")


def test_other_line_ends_are_no_edit(tmp_path):
    write_signed(file := tmp_path / "a.svg", b"<svg>\n</svg>\n")
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert is_own(file)


def test_a_real_onnx_model_stays_unless_it_is_named(draw, in_tmp):
    graph = onnx.helper.make_graph([], "fxdraw", [], [])
    onnx.save(onnx.helper.make_model(graph, producer_name="pytorch"), "model.onnx")
    assert draw("-f onnx")[1] == ["model-2.onnx"]
    assert draw("-o model.onnx")[1] == ["model.onnx"]
    assert onnx.load("model.onnx").producer_name == "fxdraw"


def test_a_folder_and_the_backend_keep_what_is_not_theirs(in_tmp):
    def wave(x):
        return x.sin()

    (in_tmp / "wave.svg").write_text("mine")
    with pytest.warns(fxdraw.FxDrawWarning, match="wave.svg is a file that you"):
        fxdraw.draw(wave).save(in_tmp)
    with pytest.warns(fxdraw.FxDrawWarning, match="wave.svg is a file that you"):
        torch.compile(wave, backend="fxdraw", options={"folder": "."})(torch.ones(2))
    assert sorted(os.listdir()) == ["wave-2.svg", "wave.svg"]
    assert (in_tmp / "wave.svg").read_text() == "mine"


@pytest.mark.parametrize("flags", ["", "-o model.svg"])
def test_a_read_only_file_is_refused(flags, draw, in_tmp):
    draw("")
    (in_tmp / "model.svg").chmod(0o444)
    before = (in_tmp / "model.svg").read_bytes()
    status, written, errors = draw(f"{flags} --theme dark")
    assert (status, written) == (1, []) and "read-only" in errors
    assert (in_tmp / "model.svg").read_bytes() == before


@pytest.mark.parametrize("flags", ["-f svg,png", "-f svg", "--split", "torch.nn:Tanh"])
def test_a_files_name_is_never_made_a_folder(flags, draw, in_tmp):
    status, _, errors = draw(f"{flags} -o net.png")
    assert status == 2 and "folder as -o" in errors and not (in_tmp / "net.png").exists()


@pytest.mark.parametrize("output", ["file/run.html", "file/graphs/", "file", "kept.html", "a.xyz"])
def test_record_finds_out_first_that_it_cannot_write(output, in_tmp):
    (in_tmp / "file").touch()
    (in_tmp / "kept.html").touch(0o444)
    (in_tmp / "train.py").write_text("open('ran', 'w').close()")
    assert main(["record", "-o", output, "train.py"]) == 2
    assert sorted(os.listdir()) == ["file", "kept.html", "train.py"]


def test_record_keeps_a_page_that_the_script_wrote(in_tmp):
    (in_tmp / "train.py").write_text("import pathlib; pathlib.Path('run.html').write_text('mine')")
    assert main(["record", "train.py"]) == main(["record", "train.py"]) == 0
    assert sorted(os.listdir()) == ["run-2.html", "run.html", "train.py"]
    assert (in_tmp / "run.html").read_text() == "mine"
